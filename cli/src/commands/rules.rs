//! `rules`: checks a file of rules.

use crate::exit::Exit;
use crate::terminal::note;
use anyhow::{Context, Result, anyhow};
use blobsync_core::model::policy::Rules;
use std::path::Path;

/// Runs `rules`.
pub fn check_rules(path: &Path) -> Result<Exit> {
    read_rules(path)?;
    note("The rules are valid. To preview their effect, give them to `blobsync audit --rules`.");
    Ok(Exit::Clean)
}

/// Reads and checks a file of rules.
pub fn read_rules(path: &Path) -> Result<Rules> {
    let text = std::fs::read_to_string(path).with_context(|| {
        format!(
            "the rules in {} cannot be read. Check the path",
            path.display()
        )
    })?;
    text.parse()
        .map_err(|error| anyhow!("{}, {error}", path.display()))
}
