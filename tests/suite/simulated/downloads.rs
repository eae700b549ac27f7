//! A download that blobsync forced is undone once its reason is gone. One that somebody chose
//! stays.

use super::object;
use blobsync_core::model::change::Priority;
use blobsync_tests::gcs::Fields;
use blobsync_tests::simulation::{Faults, Sim, in_virtual_time};
use serde_json::json;

fn upload_pdf(sim: &Sim, disposition: Option<&str>) {
    let fields = Fields {
        content_disposition: disposition.map(String::from),
        ..Fields::of_type("application/pdf")
    };
    sim.world().bucket.upload("k", fields, Vec::new()).unwrap();
}

async fn report(sim: &Sim, serving: &str) {
    let change = json!({"key": "k", "filename": "a.pdf", "content_type": "application/pdf", "serving": serving});
    assert!(sim.submit(&[change]).await[0].is_some());
}

async fn is_a_download_after(sim: &Sim, serving: &str) -> bool {
    report(sim, serving).await;
    assert!(sim.quiet().await);
    (object(sim, "k").content_disposition).is_some_and(|it| it.starts_with("attachment"))
}

#[test]
fn a_laxer_verdict_lifts_only_the_download_that_the_stricter_one_added() {
    for (uploaded, replaced, stays) in [
        (None, false, false),
        (Some("attachment"), false, true),
        (None, true, true),
    ] {
        in_virtual_time(async {
            let sim = Sim::new(1, Faults::default());
            sim.start_workers();
            upload_pdf(&sim, uploaded);
            assert!(is_a_download_after(&sim, "download").await);
            if replaced {
                upload_pdf(&sim, Some("attachment"));
            }
            assert_eq!(is_a_download_after(&sim, "inline").await, stays);
        });
    }
}

#[test]
fn a_worker_that_finds_another_s_download_does_not_take_it_for_a_chosen_one() {
    for seed in 0..200 {
        in_virtual_time(async {
            let sim = Sim::new(seed, Faults::default());
            upload_pdf(&sim, None);
            report(&sim, "download").await;
            let batch = sim.world().receive(Priority::Live);
            sim.world().faults = Faults {
                stalled: 0.3,
                unacknowledged: 0.3,
                ..Faults::default()
            };
            tokio::join!(
                sim.work(Priority::Live, &batch),
                sim.work(Priority::Live, &batch)
            );
            sim.world().faults = Faults::default();
            sim.start_workers();
            assert!(!is_a_download_after(&sim, "inline").await, "seed {seed}");
        });
    }
}
