//! One module for each command.

mod apply;
mod audit;
mod blob;
mod change;
mod describe;
mod doctor;
mod import;
mod retry;
mod rules;
mod scan;
mod scan_report;
mod status;

pub use apply::{ApplyArgs, PlanArgs, apply, revert};
pub use audit::{AuditArgs, audit};
pub use change::{ChangeArgs, PutArgs, delete, put};
pub use doctor::doctor;
pub use import::{ImportArgs, import};
pub use retry::{RetryArgs, retry};
pub use rules::check_rules;
pub use scan::{ScanArgs, scan};
pub use status::{StatusArgs, status};
