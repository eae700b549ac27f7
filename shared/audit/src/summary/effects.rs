//! What a plan's writes change for someone who opens the objects.

use super::browser_view::{BrowserView, Media, SVG_TYPE};
use std::collections::BTreeMap;

/// Numbers of objects, by what a browser shows them as. None is zero.
pub type MediaCounts = BTreeMap<Media, u64>;

/// The writes that add or remove a download. They are counted apart from the groups, so folding
/// groups together changes none of them.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// The writes that give an object an `attachment`, whatever its type.
    pub attachments_added: u64,
    /// The writes that take one away.
    pub attachments_removed: u64,
    /// The objects that browsers show today, and would then download.
    pub stop_displaying: MediaCounts,
    /// The objects that browsers download today, and would then show.
    pub begin_displaying: MediaCounts,
    /// The objects that could not run a script today, and then could.
    pub begin_running: u64,
}

impl Effects {
    /// Counts one write.
    pub(super) fn add(&mut self, before: &BrowserView, after: &BrowserView) {
        self.attachments_added += u64::from(!before.is_attachment && after.is_attachment);
        self.attachments_removed += u64::from(before.is_attachment && !after.is_attachment);
        self.begin_running += u64::from(!before.can_run() && after.can_run());
        // An `<img>` ignores `attachment`, so it shows an SVG for as long as that keeps its type.
        let loses_svg_type = before.type_name == SVG_TYPE && after.type_name != SVG_TYPE;
        let (counts, media) = match (before.shown_as, after.shown_as) {
            (Some(media), None) => (&mut self.stop_displaying, media),
            (None, None) if loses_svg_type => (&mut self.stop_displaying, Media::Image),
            (None, Some(media)) => (&mut self.begin_displaying, media),
            _ => return,
        };
        *counts.entry(media).or_default() += 1;
    }
}
