//! A measured process. It has one core to itself, and the stand-ins have another.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};
use std::{fs, thread};

/// The core for the stand-ins, then the core for measured processes.
static CORES: LazyLock<[usize; 2]> = LazyLock::new(|| {
    let allowed = sched_getaffinity(None).expect("this thread's cores");
    let mut cores = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core));
    [cores.next(), cores.next_back()].map(|core| core.expect("the benchmark needs two cores"))
});

/// The cgroup from `--cgroup`, in which measured processes run, such as one with a CPU quota.
pub static CGROUP: OnceLock<PathBuf> = OnceLock::new();

/// Pins the calling thread, which runs the stand-ins, to their core.
pub fn pin_stand_ins() {
    pin_this_thread(CORES[0]);
}

fn pin_this_thread(core: usize) {
    let mut cores = CpuSet::new();
    cores.set(core);
    sched_setaffinity(None, &cores).expect("the core is allowed");
}

/// The CPU time in a `/proc` `stat` file: user and kernel, over all threads, to the nearest tick.
fn cpu_in(stat: &str) -> Duration {
    let (_, after_name) = stat.rsplit_once(") ").expect("the format of proc(5)");
    let user_and_kernel = after_name.split(' ').skip(11).take(2);
    let ticks: u64 = user_and_kernel.flat_map(str::parse::<u64>).sum();
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
}

/// The CPU time of the stand-ins, which run in this process.
pub fn stand_ins_cpu() -> Duration {
    cpu_in(&fs::read_to_string("/proc/self/stat").expect("Linux's /proc"))
}

/// A child process whose CPU time and memory can be read. It is killed when dropped.
pub struct Process {
    child: Child,
    /// The moment just before the process was spawned.
    pub started: Instant,
}

/// How a process ended, and what it used.
pub struct Finished {
    /// The exit status.
    pub status: ExitStatus,
    /// The wall-clock time from start to exit.
    pub took: Duration,
    /// The CPU time, in user and kernel mode.
    pub cpu: Duration,
    /// The peak resident memory, as last sampled before the exit.
    pub peak_mib: f64,
    /// The CPU time that the stand-ins used meanwhile.
    pub stand_ins_cpu: Duration,
}

impl Process {
    /// Starts a process on the measured core, and in [`CGROUP`] if that is set.
    pub async fn start(mut command: Command) -> Self {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        // A child inherits its thread's core. Using `taskset` would add to a cold start's time.
        thread::spawn(move || {
            pin_this_thread(CORES[1]);
            drop(sender.send(Self::on_this_core(&mut command)));
        });
        let process: Self = receiver.await.expect("the process starts");
        if let Some(cgroup) = CGROUP.get() {
            let joined = fs::write(cgroup.join("cgroup.procs"), process.child.id().to_string());
            joined.unwrap_or_else(|error| panic!("{}: {error}", cgroup.display()));
        }
        process
    }

    /// Starts a process on the calling thread's core, as for a server that is not measured.
    pub fn on_this_core(command: &mut Command) -> Self {
        let started = Instant::now();
        let child = (command.spawn())
            .unwrap_or_else(|error| panic!("{}: {error}", command.get_program().display()));
        Self { child, started }
    }

    /// The CPU time used so far.
    pub fn cpu(&self) -> Duration {
        cpu_in(&self.file("stat"))
    }

    /// The peak resident memory so far. An ended process reports 0.
    pub fn peak_mib(&self) -> f64 {
        let status = self.file("status");
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kib = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<f64>().ok());
        kib.unwrap_or_default() / 1024.0
    }

    /// Waits for the process to exit, sampling its CPU time and memory until then.
    pub async fn finish(mut self) -> Finished {
        let (mut peak_mib, stand_ins_before) = (0.0, stand_ins_cpu());
        loop {
            peak_mib = self.peak_mib().max(peak_mib);
            let cpu = self.cpu();
            if let Some(status) = self.child.try_wait().expect("the child's status") {
                return Finished {
                    status,
                    took: self.started.elapsed(),
                    cpu,
                    peak_mib,
                    stand_ins_cpu: stand_ins_cpu().saturating_sub(stand_ins_before),
                };
            }
            let pause = (self.started.elapsed() / 200).max(Duration::from_millis(2));
            tokio::time::sleep(pause.min(Duration::from_millis(50))).await;
        }
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.child.id())).expect("Linux's /proc")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}
