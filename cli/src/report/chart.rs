//! A bar chart of the groups. Its labels are HTML and only its bars are SVG, so it reflows on a
//! phone and reads as a table.

use super::groups::label;
use super::text;
use crate::terminal::{count, grouped, name};
use blobsync_audit::finding::Kind;
use blobsync_audit::summary::{Group, Section};
use maud::{Markup, html};
use std::cmp::Reverse;

/// The most groups of one kind that get a bar. The others share one.
const BARS_PER_KIND: usize = 5;
/// A full bar's length, in the units of its `viewBox`.
const FULL_LENGTH: u64 = 1000;
/// The least length, so that one finding among millions can be seen.
const MIN_LENGTH: u64 = 6;

struct ChartBar {
    kind: Kind,
    label: Markup,
    count: u64,
}

/// The chart, or nothing if there are no findings.
pub fn render(sections: &[Section]) -> Markup {
    let has_many_buckets = sections.iter().any(|it| it.bucket != sections[0].bucket);
    let kinds = sections.chunk_by(|a, b| a.kind == b.kind);
    let kinds: Vec<_> = kinds.map(|it| bars(it, has_many_buckets)).collect();
    let Some(largest) = kinds.iter().flatten().map(|bar| bar.count).max() else {
        return html! {};
    };
    html! {
        section #chart {
            h2 { "What was found" }
            table {
                caption { "Objects by their type today, and by what a repair changes" }
                @for bars in &kinds {
                    tbody class=(name(bars[0].kind)) {
                        @for bar in bars { (row(bar, largest)) }
                    }
                }
            }
        }
    }
}

/// The bars for the sections of one kind.
fn bars(sections: &[Section], names_buckets: bool) -> Vec<ChartBar> {
    let kind = sections[0].kind;
    let mut groups: Vec<(&str, &Group)> = (sections.iter())
        .flat_map(|section| section.groups.iter().map(|group| (section.bucket, group)))
        .collect();
    groups.sort_by_key(|(_, group)| Reverse(group.count));
    let rest = groups.split_off(groups.len().min(BARS_PER_KIND));
    let largest = groups.into_iter().map(|(bucket, group)| ChartBar {
        kind,
        label: html! { (label(group)) @if names_buckets { " " small { "in " (text(bucket)) } } },
        count: group.count,
    });
    let others = (!rest.is_empty()).then(|| ChartBar {
        kind,
        label: html! { (count(rest.len() as u64, "more group")) },
        count: rest.iter().map(|(_, group)| group.count).sum(),
    });
    largest.chain(others).collect()
}

fn row(bar: &ChartBar, largest: u64) -> Markup {
    let length = (bar.count * FULL_LENGTH / largest).max(MIN_LENGTH);
    html! {
        tr {
            td { span.kind { (name(bar.kind)) } }
            th scope="row" { (bar.label) }
            td.count { (grouped(bar.count)) }
            td.bar {
                svg viewBox={ "0 0 " (FULL_LENGTH) " 1" } preserveAspectRatio="none" aria-hidden="true" {
                    rect width=(length) height="1" {}
                }
            }
        }
    }
}
