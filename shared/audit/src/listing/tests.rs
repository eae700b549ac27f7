//! The listing loop on buckets in memory, where every call takes one second of virtual time.

use super::*;
use async_trait::async_trait;
use blobsync_core::model::object::StoredObject;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::time::Instant;

struct Names {
    sorted: Vec<String>,
    calls: AtomicUsize,
}

#[async_trait]
impl Lister for Names {
    async fn list(
        &self,
        range: &NameRange,
        token: Option<&str>,
        max_results: usize,
    ) -> Result<ObjectPage, StorageError> {
        self.calls.fetch_add(1, Relaxed);
        tokio::time::sleep(Duration::from_secs(1)).await;
        let index = |name: &str| self.sorted.partition_point(|it| it.as_str() < name);
        let from = token.map_or(index(&range.start), |token| token.parse().unwrap());
        let end = if range.end.is_empty() {
            self.sorted.len()
        } else {
            index(&range.end)
        };
        let to = end.min(from + max_results);
        let object = |name: &String| ListedObject {
            name: name.clone(),
            object: StoredObject::default(),
        };
        Ok(ObjectPage {
            items: self.sorted[from..to].iter().map(object).collect(),
            next_page_token: (to < end).then(|| to.to_string()),
        })
    }
}

impl Progress for Names {
    fn advance(&self, _: u64) {}

    fn expect(&self, _: u64) {}

    fn warn(&self, message: &str) {
        panic!("{message}");
    }
}

/// Requires each name to be listed once. Gives the rounds of calls that it took, and the calls.
fn list(mut names: Vec<String>, page_size: usize) -> (u64, usize) {
    names.sort();
    names.dedup();
    let bucket = Arc::new(Names {
        sorted: names,
        calls: AtomicUsize::new(0),
    });
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let mut listed = Vec::new();
    let rounds = runtime.block_on(async {
        let (started, shared): (_, Arc<dyn Lister>) = (Instant::now(), bucket.clone());
        let mut listing = BucketListing::new(
            shared,
            vec![RemainingRange::default()],
            page_size,
            super::MAX_CALLS,
        );
        while let Some(page) = listing.next_page(&*bucket).await.unwrap() {
            listed.extend(page.into_iter().map(|object| object.name));
        }
        started.elapsed().as_secs()
    });
    listed.sort_unstable();
    assert!(
        listed == bucket.sorted,
        "a name was missed, or listed twice"
    );
    (rounds, bucket.calls.load(Relaxed))
}

#[test]
fn three_hundred_pages_take_few_rounds_and_few_extra_calls_whatever_the_names() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |radix, length| -> String { (0..length).map(|_| random.digit(radix)).collect() };
    let long = "x".repeat(200);
    for shape in 0..6 {
        let names = (0..60_000).map(|number| match shape {
            0 => text(36, 8),
            1 => format!("production/uploads/{}", text(36, 8)),
            2 => format!("{long}{}", text(16, 8)),
            3 => format!("blob-{number:09}.pdf"),
            4 => format!(
                "tenant-{}/2026/{:02}/{}",
                number % 37,
                number % 12,
                text(16, 8)
            ),
            _ => format!("請求書/{number}"),
        });
        let (rounds, calls) = list(names.collect(), 200);
        assert!(rounds <= 30 && calls <= 600, "{shape}: {rounds}, {calls}");
    }
}

#[test]
fn cuts_lose_no_name_and_repeat_none() {
    let mut random = fastrand::Rng::with_seed(2);
    let letters = [
        '\0',
        '\t',
        ' ',
        '/',
        'a',
        'b',
        '~',
        '\u{d7ff}',
        '\u{e000}',
        char::MAX,
    ];
    for _ in 0..300 {
        let names = (0..random.usize(1..200)).map(|_| {
            let length = random.usize(1..6);
            (0..length)
                .map(|_| random.choice(letters).unwrap())
                .collect()
        });
        list(names.collect(), random.usize(1..6));
    }
}
