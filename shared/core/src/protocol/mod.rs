//! The sync protocol, written over the [traits](crate::traits). `docs/architecture.md` explains it.
//!
//! The [`handler`] records changes, the [`worker`] writes them to objects, and the [`sweeper`]
//! resends lost messages. [`admin`] serves operators.

pub mod accepted_change;
pub mod admin;
pub mod backend;
pub mod error_code;
pub mod handler;
pub mod metrics;
pub mod shared_buckets;
pub mod storages;
pub mod sweeper;
pub mod watch;
pub mod worker;
