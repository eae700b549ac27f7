//! The parts of a report that speak of the whole audit.

use super::{Report, text};
use crate::summary::{CallOut, download_counts};
use crate::terminal::{count, grouped, name};
use blobsync_audit::finding::Kind;
use maud::{Markup, html};

/// The title, the verdict, and what was audited.
pub fn header(report: &Report) -> Markup {
    html! {
        header {
            p.subject { "Storage audit of " strong { (text(&report.subject)) } }
            h1 { (verdict(report)) }
            dl.facts {
                @for (name, value) in &report.facts {
                    div { dt { (name) } dd { (text(value)) } }
                }
            }
        }
    }
}

/// The most serious thing that was found. It claims nothing of a kind that was not looked for.
fn verdict(report: &Report) -> String {
    match report.summary.findings {
        [0, 0, 0] if report.objects == 0 => "There were no objects to check".to_owned(),
        [0, 0, 0] if report.kinds.contains(&Kind::Unsafe) => {
            "No unsafe object was found".to_owned()
        }
        [0, 0, 0] => "Nothing of the chosen kinds was found".to_owned(),
        [0, 0, missing] => format!("{} could not be found", count(missing, "object")),
        [0, drifted, _] => format!("{} should have other metadata", count(drifted, "object")),
        [dangerous, ..] => format!("{} could run in a browser", count(dangerous, "object")),
    }
}

/// The number of objects and of each kind of finding, with what the kind means.
pub fn totals(report: &Report) -> Markup {
    let meanings = [
        (Kind::Unsafe, "A browser could run any script inside these."),
        (
            Kind::Drift,
            "Safe, but with a wrong type, name or other metadata.",
        ),
        (
            Kind::Missing,
            "Listed in the database, but not in the bucket.",
        ),
    ];
    html! {
        dl.totals {
            div {
                dt { "checked" }
                dd.number { (grouped(report.objects)) }
                dd { "The objects, or stored files, that the audit looked at." }
            }
            @for (kind, meaning) in meanings {
                @let found = report.summary.findings[kind as usize];
                div class=[(found > 0).then(|| name(kind))] {
                    dt { (name(kind)) }
                    @if found > 0 || report.kinds.contains(&kind) {
                        dd.number { (grouped(found)) }
                    } @else {
                        dd.number.unchecked { "not checked" }
                    }
                    dd { (meaning) }
                }
            }
        }
    }
}

/// What a repair would change in a browser, and how to go on.
pub fn repair(report: &Report) -> Markup {
    let summary = report.summary;
    html! {
        @if summary.planned > 0 {
            section #repair {
                h2 { "What a repair will do" }
                @for call_out in CallOut::all(&summary.effects) {
                    div.call-out.warning[call_out.is_warning] {
                        h3 { (call_out.headline) ": " (call_out.media) }
                        p { (with_code(&call_out.advice.join(" "))) }
                    }
                }
                p {
                    "A repair rewrites the metadata of " (count(summary.planned, "object"))
                    ", and never changes or deletes a file's content. "
                    (download_counts(&summary.effects, summary.planned).unwrap_or_default())
                }
                p { (report.next_step) }
            }
        }
    }
}

/// What the audit is, and what it left out.
pub fn method(report: &Report) -> Markup {
    html! {
        section #about {
            h2 { "About this audit" }
            p {
                "Google Cloud Storage serves each object with the headers that are stored \
                 beside it, "
                "and uploaders can often choose them. " code { "Content-Type" } " says what the file "
                "is, and " code { "Content-Disposition" } " says whether a browser shows it or saves "
                "it, and under what name. blobsync checks these headers, and can compare each \
                 object "
                "with its row in an export of the application's database. It opens no file, so "
                em { "unsafe" } " does not mean that a file is malicious."
            }
            @if !report.remarks.is_empty() {
                ul { @for remark in &report.remarks { li { (text(remark)) } } }
            }
        }
    }
}

/// Our own words, with what stands between backticks set as code.
fn with_code(words: &str) -> Markup {
    html! {
        @for (index, part) in words.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}
