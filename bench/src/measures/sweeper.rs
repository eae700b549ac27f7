//! The sweeper over an empty table, a full one, and one whose messages were all lost.

use crate::lab::Lab;
use crate::report::{Report, ms, number};
use crate::stand_ins::latency::Latency;
use crate::workload::Custom;
use jiff::Timestamp;
use std::collections::HashSet;
use std::time::Duration;

/// Measures one sweep of each table: its time, CPU and memory, and the overdue blobs that it
/// leaves.
pub async fn measure(lab: &mut Lab, report: &mut Report) {
    let tables = [
        ("nothing_pending", 0, false),
        ("100000_pending", 100_000, false),
        ("1000_overdue", 1000, true),
        ("100000_overdue", 100_000, true),
    ];
    for (name, pending, are_overdue) in tables.repeat(3) {
        lab.reset(Latency::TYPICAL);
        let blobs = lab.new_blobs(pending, Custom::OneKey);
        let age = Duration::from_hours(are_overdue.into());
        let messages = lab.record(&blobs, Timestamp::now() - age);
        let mut sweeper = lab.function("sweeper").await;
        let reply = sweeper.invoke("{}".into()).await;

        // A run may leave some for the next, but sends nothing twice and nothing that is not due.
        let sent = lab.aws.lock().queues.take();
        let mut due: HashSet<_> = messages.iter().filter(|_| are_overdue).collect();
        assert!(sent.iter().all(|message| due.remove(message)));
        assert_eq!(sent.is_empty(), !are_overdue);
        for (figure, sample) in [
            ("ms", ms(reply.took)),
            ("cpu_ms", ms(sweeper.process.cpu())),
            ("peak_mib", sweeper.process.peak_mib()),
            ("left_for_the_next_run", number(due.len())),
        ] {
            report.add(format!("sweeper.{name}.{figure}"), sample);
        }
    }
}
