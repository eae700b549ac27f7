//! The words for what a plan changes in a browser, shared by the terminal and the report.

use crate::terminal::{count, grouped};
use blobsync_audit::summary::{Effects, Media, MediaCounts};

/// Something that a reader must know before a plan is applied.
pub struct CallOut {
    /// Whether something that works today would stop working, or begin to run.
    pub is_warning: bool,
    /// Such as `130 objects will stop displaying`.
    pub headline: String,
    /// Such as `30 images, 100 videos`.
    pub media: String,
    /// What that means and what to do about it, a sentence each.
    pub advice: Vec<&'static str>,
}

impl CallOut {
    /// What will stop displaying and what will begin to, leaving out either if there is nothing.
    pub fn all(effects: &Effects) -> Vec<Self> {
        let (stopped, begun) = (&effects.stop_displaying, &effects.begin_displaying);
        let mut call_outs = Vec::new();
        if !stopped.is_empty() {
            let mut advice = vec![
                "Browsers show these today, and will download them instead.",
                r#"A --rules file keeps a type displaying: `rule = [{inline = ["video/mp4"]}]`."#,
            ];
            if stopped.contains_key(&Media::Page) || stopped.contains_key(&Media::Image) {
                advice
                    .push("Pages and SVG can then run, so allow those only for trusted uploaders.");
            }
            call_outs.push(Self::new(true, stopped, "will stop displaying", advice));
        }
        if !begun.is_empty() {
            let can_run = effects.begin_running > 0;
            let mut advice = vec!["Browsers download these today, and will show them instead."];
            advice.extend(can_run.then_some("A page or an SVG that is shown can run its scripts."));
            call_outs.push(Self::new(can_run, begun, "will begin to display", advice));
        }
        call_outs
    }

    fn new(is_warning: bool, counts: &MediaCounts, verb: &str, advice: Vec<&'static str>) -> Self {
        let media = counts.iter().map(|(media, it)| count_of(*it, *media));
        Self {
            is_warning,
            headline: format!("{} {verb}", count(counts.values().sum(), "object")),
            media: media.collect::<Vec<_>>().join(", "),
            advice,
        }
    }
}

/// How many writes add an `attachment`, and how many remove one. `None` if no write does either.
pub fn download_counts(effects: &Effects, writes: u64) -> Option<String> {
    let (added, removed) = (effects.attachments_added, effects.attachments_removed);
    (added + removed > 0).then(|| {
        let (writes, added, removed) = (count(writes, "write"), grouped(added), grouped(removed));
        format!("Of {writes}, {added} will add a download header and {removed} will remove one.")
    })
}

fn count_of(number: u64, media: Media) -> String {
    let noun = match media {
        Media::Image => "image",
        Media::Video => "video",
        Media::Audio => "audio file",
        Media::Pdf => "PDF",
        Media::Page => "page",
        Media::Text => "text file",
        Media::Unknown => return format!("{} of unknown type", grouped(number)),
    };
    count(number, noun)
}
