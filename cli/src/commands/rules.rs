//! `rules`: checks a file of rules.

use crate::exit::Exit;
use crate::terminal::note;
use anyhow::{Result, anyhow};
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
    let name = path.display();
    let unreadable = |error| anyhow!("the rules in {name} cannot be read: {error}. Check the path");
    let text = std::fs::read_to_string(path).map_err(unreadable)?;
    text.parse().map_err(|error| anyhow!("{name}, {error}"))
}
