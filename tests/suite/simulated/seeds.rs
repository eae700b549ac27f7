use blobsync_tests::simulation::{Without, run, run_all};

const SEEDS: std::ops::Range<u64> = 0..2000;

#[test]
fn the_guarantees_hold_under_faults() {
    let failures = run_all(SEEDS, None);
    assert!(
        failures.is_empty(),
        "replay with `scripts/simulate --replay SEED`: {failures:#?}"
    );
}

/// A worker's slow read gives it the object that an upload has replaced, after another worker has
/// forced a download on the new one.
#[test]
fn a_late_read_of_an_old_generation_does_not_make_a_forced_download_stay() {
    assert_eq!(run(197_851, None, false).violation, None);
}

#[test]
fn a_seed_replays_step_for_step() {
    for seed in 0..20 {
        let first = run(seed, None, true);
        assert!(!first.trace.is_empty());
        assert_eq!(first, run(seed, None, true));
    }
}

#[test]
fn taking_away_any_part_of_the_protocol_is_caught() {
    for (part, guarantee) in [
        (Without::Precondition, "guarantee 3"),
        (Without::Unsettled, "guarantee 3"),
        (Without::Restart, "guarantee 3"),
        (Without::Sweeper, "guarantee 2"),
        (Without::Force, "guarantee 2: the object has the wrong"),
        (
            Without::CacheControl,
            "guarantee 2: the record has the wrong cache_control",
        ),
        (Without::LateFields, "guarantee 2: the record has the wrong"),
        (Without::Redrive, "guarantee 2: not the state expected"),
        (Without::WriteTime, "export"),
        (
            Without::GuardByProtocol,
            "guarantee 6: the object is not as its record",
        ),
        (Without::EditsApart, "guarantee 6: a loop"),
        (Without::SparingEdits, "guarantee 6: an edit was undone"),
        (Without::Reporting, "guarantee 6: an edit was undone"),
    ] {
        // `seed % 5` picks the scenario, and each disabled part is caught by only one scenario.
        let scenario = match guarantee {
            "export" => 4..5,
            _ if guarantee.starts_with("guarantee 6") => 3..4,
            _ => 0..3,
        };
        let seeds = SEEDS.filter(|seed| scenario.contains(&(seed % 5)));
        let mut violations = seeds.filter_map(|seed| run(seed, Some(part), false).violation);
        assert!(violations.any(|it| it.starts_with(guarantee)), "{part:?}");
    }
}
