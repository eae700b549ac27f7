//! Compares a bucket with an export of its blobs, and plans and applies the repairs. It prints
//! nothing and never ends the process, so both the command and a function can use it.
//!
//! [`gather`] reads the [`export`] and the [`listing`] of each bucket in the [`scope`] into two
//! sorted files, and [`compare`] walks through both at once. Each object that is wrong becomes a
//! [`finding`], and those that can be repaired make a [`plan`]. [`apply`] carries that out or
//! reverts it. [`scan`] is the deployment's daily check, which shares only the listing.

#![deny(clippy::exit, clippy::print_stderr, clippy::print_stdout)]

pub mod apply;
pub mod backoff;
pub mod compare;
pub mod export;
pub mod fields;
pub mod finding;
pub mod gather;
mod judge;
pub mod listing;
mod packing;
mod pairs;
pub mod plan;
pub mod progress;
pub mod scan;
pub mod scope;
pub mod sorter;
pub mod summary;
