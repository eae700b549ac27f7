//! The parts of AWS that the functions talk to, cheap enough not to be what is measured.
//!
//! They answer only the calls that blobsync and its peers make, and check no signature.

pub mod aws;
pub mod dynamodb;
pub mod gateway;
pub mod lambda;
pub mod latency;
pub mod sqs;
pub mod tls;
