//! An audit as one self-contained HTML page, for a reader who has never seen blobsync.
//!
//! Uploaders choose keys, types and file names. All such text goes through [`text`], and the page's
//! Content-Security-Policy allows nothing but its own style sheet and script.
//!
//! The page stays under 2 MB: [`groups`] has a budget of bytes, and every other part is cut to a
//! fixed number of items.

mod chart;
mod groups;
mod overview;
#[cfg(test)]
mod tests;

use crate::terminal::printable;
use base64::prelude::{BASE64_STANDARD, Engine};
use blobsync_audit::finding::Kind;
use blobsync_audit::summary::{Summary, shorten};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use ring::digest::{SHA256, digest};

/// The longest text that is shown whole, which is the longest name that GCS allows.
const MAX_TEXT_BYTES: usize = 1024;

/// Everything that a report shows.
pub struct Report<'a> {
    /// What was audited, in a few words, such as the bucket's name.
    pub subject: String,
    /// When and how it was audited, as names and values.
    pub facts: Vec<(&'static str, String)>,
    /// How many objects were listed.
    pub objects: u64,
    /// The kinds of finding that the audit looked for.
    pub kinds: Vec<Kind>,
    /// What it found.
    pub summary: &'a Summary,
    /// Sentences on what the audit left out or could not judge.
    pub remarks: Vec<String>,
    /// What has been done about the findings, and what to do next.
    pub next_step: Markup,
}

impl Report<'_> {
    /// The whole page.
    pub fn render(&self) -> String {
        // A browser hashes these with Unix line ends, whatever the checkout has.
        let style = include_str!("page.css").replace('\r', "");
        let script = include_str!("search.js").replace('\r', "");
        let sections = self.summary.sections();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(policy(&style, &script));
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="robots" content="noindex";
                    title { "Storage audit of " (plain(&self.subject)) }
                    style { (PreEscaped(&style)) }
                }
                body {
                    (overview::header(self))
                    main {
                        (overview::totals(self))
                        (chart::render(&sections))
                        (overview::repair(self))
                        (groups::render(&sections))
                        (overview::method(self))
                    }
                    footer {
                        "Made by blobsync " (env!("CARGO_PKG_VERSION")) ". This page names objects, "
                        "files and custom keys, but holds no file content and no custom value."
                    }
                    script { (PreEscaped(&script)) }
                }
            }
        };
        page.into_string()
    }
}

/// A Content-Security-Policy that allows this style sheet and this script, and nothing else.
fn policy(style: &str, script: &str) -> String {
    let [style, script] =
        [style, script].map(|it| BASE64_STANDARD.encode(digest(&SHA256, it.as_bytes())));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
}

/// Untrusted text as markup, isolated so that right-to-left letters cannot reorder what is around
/// it.
pub fn text(untrusted: &str) -> Markup {
    html! { bdi dir="ltr" { (plain(untrusted)) } }
}

/// Untrusted text at a bounded length, with its control characters spelt out.
fn plain(untrusted: &str) -> String {
    printable(&shorten(untrusted, MAX_TEXT_BYTES))
}
