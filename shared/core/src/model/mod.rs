//! Plain data and pure functions. Nothing here calls a service or reads a clock.
//!
//! A [`change`] is merged into a blob's [`fields`], which its [`record`] holds. The [`policy`]
//! turns those fields into a write to the [`object`].

pub mod backoff;
pub mod blob;
pub mod change;
pub mod custom_metadata;
pub mod edit;
pub mod fields;
pub mod json_members;
pub mod message;
pub mod object;
pub mod policy;
pub mod record;
pub mod services;
pub mod settings;
pub mod storage_error;
