//! The samples of each figure, and their median and spread as a table or as JSON.

use crate::process::Finished;
use serde_json::{Map, Value, json};
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

#[derive(Clone, Copy)]
enum Threshold {
    AtLeast(f64),
    AtMost(f64),
}

const TARGETS: [(&str, Threshold); 10] = [
    ("throughput_vs_best_peer", Threshold::AtLeast(3.0)),
    ("cpu_vs_best_peer", Threshold::AtLeast(5.0)),
    ("audit_vs_best_peer", Threshold::AtLeast(4.0)),
    ("apply_vs_best_peer", Threshold::AtLeast(5.0)),
    ("hours_for_20_million", Threshold::AtMost(2.0)),
    ("upload_to_safe_vs_round_trips", Threshold::AtMost(1.2)),
    ("scan_dollars_per_million", Threshold::AtMost(0.03)),
    ("cold_start_vs_python", Threshold::AtLeast(50.0)),
    ("worker_peak_mib", Threshold::AtMost(64.0)),
    ("log_bytes_per_change", Threshold::AtMost(1000.0)),
];

/// The samples of every figure, in the order in which the figures were first measured.
#[derive(Default)]
pub struct Report(Vec<(String, Vec<f64>)>);

impl Report {
    /// Adds one sample to the figure of this name.
    pub fn add(&mut self, name: impl Into<String>, sample: f64) {
        let name = name.into();
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, samples)) => samples.push(sample),
            None => self.0.push((name, vec![sample])),
        }
    }

    /// Adds a command's time, CPU and memory, and the share of their core that the stand-ins used.
    pub fn add_finished(&mut self, name: &str, finished: &Finished) {
        let load = finished.stand_ins_cpu.div_duration_f64(finished.took);
        self.add(format!("{name}.seconds"), finished.took.as_secs_f64());
        self.add(format!("{name}.cpu_seconds"), finished.cpu.as_secs_f64());
        self.add(format!("{name}.peak_mib"), finished.peak_mib);
        self.add(format!("{name}.stand_ins_load"), load);
    }

    /// The median of each figure that has a target, by name, and every figure under `figures`.
    pub fn json(&self) -> Value {
        let (mut object, mut figures) = (Map::new(), Map::new());
        for (name, samples) in &self.0 {
            let [min, median, max] = spread(samples);
            if target(name).is_some() {
                object.insert(name.clone(), median.into());
            }
            let figure = json!({"median": median, "min": min, "max": max, "runs": samples.len()});
            figures.insert(name.clone(), figure);
        }
        object.insert("figures".into(), figures.into());
        object.into()
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let [name, median, min, max] = ["figure", "median", "min", "max"];
        writeln!(out, "{name:64}{median:>11}{min:>11}{max:>11}  runs  target")?;
        let mut figures = Vec::from_iter(&self.0);
        figures.sort_by_key(|(name, _)| target(name).is_some());
        for (name, samples) in figures {
            let ([min, median, max], runs) = (spread(samples), samples.len());
            let verdict = |holds| if holds { "holds" } else { "MISSED" };
            let target = match target(name) {
                Some(Threshold::AtLeast(limit)) => {
                    format!(">= {limit} {}", verdict(median >= limit))
                }
                Some(Threshold::AtMost(limit)) => {
                    format!("<= {limit} {}", verdict(median <= limit))
                }
                None => String::new(),
            };
            writeln!(
                out,
                "{name:64}{median:11.3}{min:11.3}{max:11.3}{runs:6}  {target}"
            )?;
        }
        Ok(())
    }
}

fn target(name: &str) -> Option<Threshold> {
    let found = TARGETS.iter().find(|(known, _)| *known == name);
    found.map(|(_, target)| *target)
}

fn spread(samples: &[f64]) -> [f64; 3] {
    [0, 50, 100].map(|percent| percentile(samples, percent))
}

/// By nearest rank, so it is always one of the samples.
fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100).saturating_sub(1)]
}

/// A duration in milliseconds.
pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// `amount` divided by `count`.
pub fn per(amount: f64, count: usize) -> f64 {
    amount / number(count)
}

/// A count as an `f64`. Panics if it is over `u32::MAX`.
pub fn number(count: usize) -> f64 {
    u32::try_from(count).expect("a modest count").into()
}
