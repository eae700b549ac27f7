//! What the tests and the benchmark run blobsync against. Nothing here leaves loopback.
//!
//! | To test | Use |
//! | --- | --- |
//! | The protocol under faults, in virtual time | [`simulation::Sim`] |
//! | Calls to Cloud Storage | [`gcs::StandIn`] |
//! | Google credentials | [`google_tokens::Google`] |
//! | The deployed functions together, on the AWS emulator | [`stack::Stack`] |
//! | One function, without the emulator | [`stack::stand_ins`] |

pub mod gcs;
pub mod google_tokens;
pub mod loopback;
pub mod simulation;
pub mod stack;
pub mod waiting;
