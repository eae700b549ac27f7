//! Runs the production handler, worker and sweeper against simulated services that fail at random,
//! in virtual time. Every choice comes from one seed, so a failure can be replayed.

mod application;
mod export;
mod faults;
mod model;
mod oracle;
mod platform;
mod queue;
mod scenario;
mod storage;
mod table;
mod watch;
mod watchers;
mod world;

pub use faults::{Dependency, Faults};
pub use scenario::{SeedReport, run};
pub use world::{Sim, World};

/// A part of the protocol to disable, to show that the simulation fails without it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Without {
    /// Storage ignores the version that a write names.
    Precondition,
    /// The table forgets that a write may be in flight.
    Unsettled,
    /// A refused write is sent again with a fresh precondition.
    Restart,
    /// The sweeper never runs.
    Sweeper,
    /// The handler ignores `force`.
    Force,
    /// The handler drops `cache_control`.
    CacheControl,
    /// The handler drops the optional fields of a change that is older than its record.
    LateFields,
    /// A message that is moved back from the dead-letter queue does not give its blob fresh
    /// attempts.
    Redrive,
    /// Storage does not say when an object was last written.
    WriteTime,
    /// After a notification, an unsafe object is made a download directly, and not by the worker.
    GuardByProtocol,
    /// A listing shows each edit as a new upload.
    EditsApart,
    /// A notification or a scan undoes a harmless edit.
    SparingEdits,
    /// Every unsafe object that has no record is guarded, even after a revert.
    Reporting,
}

/// Runs a simulation on a clock that jumps ahead whenever every task waits.
pub fn in_virtual_time<T>(simulation: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build();
    tokio::task::LocalSet::new().block_on(&runtime.expect("a runtime"), simulation)
}

/// Runs the seeds on every core, and gives the report of each one that failed.
pub fn run_all(seeds: std::ops::Range<u64>, without: Option<Without>) -> Vec<SeedReport> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let share = |core| {
            let seeds = seeds.clone().skip(core).step_by(cores);
            let reports = seeds.map(move |seed| run(seed, without, false));
            scope.spawn(|| {
                reports
                    .filter(|it| it.violation.is_some())
                    .collect::<Vec<_>>()
            })
        };
        let threads: Vec<_> = (0..cores).map(share).collect();
        let reports = threads
            .into_iter()
            .map(|thread| thread.join().expect("no panic"));
        reports.flatten().collect()
    })
}
