//! Many callers on one blob. Each is an instance of the handler, and they share only the table.

use super::change;
use super::rig::Rig;
use async_trait::async_trait;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::{Change, Priority};
use blobsync_core::model::message::SyncMetadata;
use blobsync_core::model::policy::Policy;
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use blobsync_core::protocol::backend::Backend;
use blobsync_core::protocol::handler::Handler;
use blobsync_core::protocol::metrics::Metrics;
use blobsync_core::traits::host::Host;
use blobsync_core::traits::queue::{
    BatchResults, Depth, Queue, QueueError, QueueName, ReceivedMessage,
};
use blobsync_core::traits::table::{
    Etag, IndexPage, IndexPosition, Listing, ReadResult, StoredRecord, SwapOutcome, Table,
    TableError,
};
use blobsync_tests::simulation::{Faults, Sim};
use blobsync_tests::stack::Function::UpdateHandler;
use futures_util::future::join_all;
use jiff::Timestamp;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};

/// The handler's timeout, less what it keeps for the reply.
const TIME_FOR_A_CALL: Duration = Duration::from_millis(28_500);

/// One item of a healthy table, on paused time. A call takes 4 to 16 ms, and the item serves
/// 1,000 a second, refused writes included, as a DynamoDB partition does.
struct OneItem {
    item: Mutex<Option<StoredRecord>>,
    free_at: Mutex<Instant>,
    rng: Mutex<fastrand::Rng>,
}

impl OneItem {
    async fn call<T>(&self, action: impl FnOnce(&mut Option<StoredRecord>) -> T) -> T {
        let one_way = || sleep(Duration::from_millis(2 + self.random() % 7));
        one_way().await;
        let turn = {
            let mut free_at = self.free_at.lock().unwrap();
            let turn = Instant::now().max(*free_at);
            *free_at = turn + Duration::from_millis(1);
            turn
        };
        sleep_until(turn).await;
        let result = action(&mut self.item.lock().unwrap());
        one_way().await;
        result
    }
}

#[async_trait]
impl Table for OneItem {
    async fn read(&self, _: &[BlobId]) -> Vec<ReadResult> {
        self.call(|item| vec![Ok(item.clone())]).await
    }

    async fn swap(
        &self,
        expected: Option<Etag>,
        new: &StoredRecord,
    ) -> Result<SwapOutcome, TableError> {
        let swap = self.call(|item| {
            if item.as_ref().map(|it| it.etag) != expected {
                return SwapOutcome::Conflict(item.clone().map(Box::new));
            }
            *item = Some(new.clone());
            SwapOutcome::Done
        });
        Ok(swap.await)
    }

    async fn list(
        &self,
        _: Listing,
        _: u8,
        _: Option<&IndexPosition>,
        _: u16,
    ) -> Result<IndexPage, TableError> {
        unreachable!("the handler lists nothing")
    }
}

#[async_trait]
impl Queue for OneItem {
    async fn send(&self, _: Priority, messages: &[SyncMetadata]) -> Vec<Result<(), QueueError>> {
        vec![Ok(()); messages.len()]
    }

    async fn receive(&self, _: QueueName, _: Duration) -> Result<Vec<ReceivedMessage>, QueueError> {
        unreachable!("the handler only sends")
    }

    async fn delay(&self, _: QueueName, _: &[(&str, Duration)]) -> BatchResults {
        unreachable!("the handler only sends")
    }

    async fn delete(&self, _: QueueName, _: &[&str]) -> BatchResults {
        unreachable!("the handler only sends")
    }

    async fn depth(&self, _: QueueName) -> Result<Depth, QueueError> {
        unreachable!("the handler only sends")
    }
}

impl Host for OneItem {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }

    fn random(&self) -> u64 {
        self.rng.lock().unwrap().u64(..)
    }
}

/// Each caller sends its next change as soon as the last is answered, so contention stays constant.
async fn nobody_is_refused(callers: u64, changes_each: u64) {
    let world = Arc::new(OneItem {
        item: Mutex::default(),
        free_at: Mutex::new(Instant::now()),
        rng: Mutex::new(fastrand::Rng::with_seed(callers)),
    });
    let handler = Handler {
        backend: Backend {
            table: world.clone(),
            documents: Arc::new(Sim::new(1, Faults::default())),
            queue: world.clone(),
            host: world.clone(),
        },
        policy: Policy::default(),
    };
    let settings = Settings::from_iter([("BLOBSYNC_SERVICES", "google=uploads")]);
    let services = Services::from_settings(&settings).unwrap();
    let json = serde_json::value::to_raw_value(&change("hot")).unwrap();
    let mut change = Change::parse(&json, &services, world.now()).unwrap();
    change.force = true;
    let caller = async |_| {
        for _ in 0..changes_each {
            let (deadline, metrics) = (Instant::now() + TIME_FOR_A_CALL, Metrics::default());
            let mut results = handler.submit(&[&change], deadline, &metrics).await;
            results.remove(0).unwrap();
        }
    };
    join_all((0..callers).map(caller)).await;
    let stored = world.item.lock().unwrap().take().unwrap();
    assert_eq!(stored.record.revision.0, callers * changes_each);
}

#[tokio::test(start_paused = true)]
async fn forty_callers_who_never_pause_are_all_recorded() {
    nobody_is_refused(40, 50).await;
}

#[tokio::test(start_paused = true)]
async fn two_hundred_callers_who_never_pause_are_all_recorded() {
    nobody_is_refused(200, 10).await;
}

#[tokio::test]
async fn forty_real_handlers_all_record_their_changes() {
    let rig = Rig::start();
    let caller = async |caller| {
        let mut handler = rig.run(UpdateHandler);
        for round in 0..4 {
            let mut change = change("hot");
            change["filename"] = format!("{caller}-{round}").into();
            assert_eq!(handler.invoke(&change).await.unwrap()["outcome"], "queued");
        }
    };
    join_all((0..40).map(caller)).await;
    assert_eq!(rig.aws.lock().queues.count(), 160);
}
