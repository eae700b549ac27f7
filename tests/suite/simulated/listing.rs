use super::pass;
use blobsync::admin;
use blobsync::change::Priority;
use blobsync::table::Listing;
use blobsync_tests::simulation::{Faults, Sim, in_virtual_time};
use serde_json::json;

#[test]
fn pages_of_any_size_give_each_blob_once() {
    let mut random = fastrand::Rng::with_seed(1);
    for seed in 0..40 {
        let (count, limit) = (random.usize(..250), random.u16(1..=admin::MAX_PAGE));
        in_virtual_time(async {
            let sim = Sim::new(seed, Faults::default());
            let keys: Vec<String> = (0..count).map(|number| format!("k{number:03}")).collect();
            let change = |key| json!({"key": key, "filename": "f", "content_type": null});
            let changes: Vec<_> = keys.iter().map(change).collect();
            let results = sim.submit(&changes).await;
            assert!(results.iter().all(Option::is_some));
            pass(1).await;

            let (backend, listing) = (sim.backend(), Listing::Pending(Priority::Live));
            let (mut listed, mut cursor) = (Vec::new(), None);
            loop {
                let page = admin::list(&backend, listing, cursor, limit).await.unwrap();
                assert!(page.blobs.len() <= limit.into());
                listed.extend(page.blobs.iter().map(|it| it.blob.key.to_string()));
                cursor = page.next;
                if cursor.is_none() {
                    break;
                }
            }
            listed.sort();
            assert_eq!(listed, keys, "pages of {limit}");
        });
    }
}
