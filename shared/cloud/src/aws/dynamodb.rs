//! The [`Table`] trait on DynamoDB.

use super::clients::dynamodb_client;
use super::error::describe;
use super::item::{self, Item};
use async_trait::async_trait;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::types::{KeysAndAttributes, ReturnValuesOnConditionCheckFailure};
use aws_types::SdkConfig;
use blobsync_core::model::blob::BlobId;
use blobsync_core::traits::table::{
    Etag, IndexPage, IndexPosition, Listing, ReadResult, StoredRecord, SwapOutcome, Table,
    TableError,
};
use futures_util::future::join_all;
use std::collections::HashMap;
use std::time::Duration;
use tokio::sync::Semaphore;

/// The global secondary index of the records that are pending, failed or missing.
const INDEX: &str = "by-listing";
/// The most keys that one `BatchGetItem` takes:
/// <https://docs.aws.amazon.com/amazondynamodb/latest/APIReference/API_BatchGetItem.html>.
const KEYS_PER_READ: usize = 100;
/// The most writes in flight. Each needs a connection, and more would be no faster.
const WRITES_AT_ONCE: usize = 100;
/// The backoff before asking again for unprocessed keys, which the SDK does not retry. DynamoDB
/// returns them when it throttles part of a batch, so these add up to as long as the SDK's retries.
const UNPROCESSED_WAITS_MS: [u64; 9] = [25, 100, 250, 500, 500, 500, 500, 500, 500];

/// The outcome of a conditional write.
pub(super) enum PutOutcome {
    Stored,
    /// The condition failed. This is the item that is there.
    Conflict(Option<Item>),
}

/// The DynamoDB table of blob records. [`item`] defines how each one is stored.
pub struct DynamoTable {
    client: Client,
    name: String,
    writes: Semaphore,
}

impl DynamoTable {
    /// Makes a client for the table called `name`, without contacting it.
    pub fn new(config: &SdkConfig, name: &str) -> Self {
        Self {
            client: dynamodb_client(config),
            name: name.to_owned(),
            writes: Semaphore::new(WRITES_AT_ONCE),
        }
    }

    /// Reads and decodes up to [`KEYS_PER_READ`] items, and gives a result for each key. A key that
    /// is never processed gets an error of its own.
    pub(super) async fn read_items<T>(
        &self,
        wanted: Vec<Item>,
        decode: fn(&Item) -> Result<T, TableError>,
    ) -> Vec<Result<Option<T>, TableError>> {
        let (mut found, mut keys) = (HashMap::new(), wanted.clone());
        let mut waits = UNPROCESSED_WAITS_MS.into_iter();
        let mut failure = TableError::Unavailable("the read was throttled".into());
        loop {
            match self.get(keys.clone()).await {
                Ok((items, unprocessed)) => {
                    let decode = |item: Item| by_id(&item, decode(&item).map(Some));
                    found.extend(items.into_iter().filter_map(decode));
                    keys = unprocessed;
                }
                Err(error) => {
                    failure = error;
                    break;
                }
            }
            match waits.next().filter(|_| !keys.is_empty()) {
                Some(wait) => tokio::time::sleep(Duration::from_millis(wait)).await,
                None => break,
            }
        }
        found.extend(
            keys.iter()
                .filter_map(|key| by_id(key, Err(failure.clone()))),
        );
        let read = |key| found.remove(item::text(key, "id")?).unwrap_or(Ok(None));
        wanted.iter().map(read).collect()
    }

    /// Stores an item if the one in its place has the `expected` etag.
    pub(super) async fn put(
        &self,
        expected: Option<Etag>,
        item: Item,
    ) -> Result<PutOutcome, TableError> {
        let request = (self.client.put_item())
            .table_name(&self.name)
            .set_item(Some(item))
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        let request = match expected {
            None => request.condition_expression("attribute_not_exists(id)"),
            Some(etag) => request
                .condition_expression("etag = :etag")
                .expression_attribute_values(":etag", item::etag(etag)),
        };
        let _turn = self.writes.acquire().await;
        let Err(error) = request.send().await else {
            return Ok(PutOutcome::Stored);
        };
        match error.as_service_error() {
            Some(PutItemError::ConditionalCheckFailedException(refusal)) => {
                Ok(PutOutcome::Conflict(refusal.item().cloned()))
            }
            _ => Err(TableError::Unavailable(describe(&error))),
        }
    }

    /// Makes one `BatchGetItem` call, and returns the items found and the unprocessed keys.
    async fn get(&self, keys: Vec<Item>) -> Result<(Vec<Item>, Vec<Item>), TableError> {
        let wanted = KeysAndAttributes::builder()
            .set_keys(Some(keys))
            .consistent_read(true);
        let request = (self.client.batch_get_item())
            .request_items(&self.name, wanted.build().expect("the keys are set"));
        let reply = request
            .send()
            .await
            .map_err(|error| TableError::Unavailable(describe(&error)))?;
        let items = reply.responses.unwrap_or_default().into_values().flatten();
        let unprocessed = reply.unprocessed_keys.unwrap_or_default().into_values();
        Ok((
            items.collect(),
            unprocessed.flat_map(|it| it.keys).collect(),
        ))
    }
}

fn by_id<T>(item: &Item, read: T) -> Option<(String, T)> {
    Some((item::text(item, "id").ok()?.to_owned(), read))
}

#[async_trait]
impl Table for DynamoTable {
    async fn read(&self, blobs: &[BlobId]) -> Vec<ReadResult> {
        let chunks = blobs
            .chunks(KEYS_PER_READ)
            .map(|chunk| self.read_items(chunk.iter().map(item::key).collect(), item::decode));
        join_all(chunks).await.into_iter().flatten().collect()
    }

    async fn swap(
        &self,
        expected: Option<Etag>,
        new: &StoredRecord,
    ) -> Result<SwapOutcome, TableError> {
        let PutOutcome::Conflict(found) = self.put(expected, item::encode(new)).await? else {
            return Ok(SwapOutcome::Done);
        };
        let found = found.as_ref().map(item::decode).transpose()?;
        Ok(SwapOutcome::Conflict(found.map(Box::new)))
    }

    async fn list(
        &self,
        listing: Listing,
        shard: u8,
        after: Option<&IndexPosition>,
        limit: u16,
    ) -> Result<IndexPage, TableError> {
        let start = after.map(|it| item::index_key(listing, shard, &it.blob, it.since));
        let request = (self.client.query())
            .table_name(&self.name)
            .index_name(INDEX)
            .key_condition_expression("listing = :listing")
            .expression_attribute_values(":listing", item::partition(listing, shard))
            .set_exclusive_start_key(start)
            .limit(limit.into());
        let reply = request
            .send()
            .await
            .map_err(|error| TableError::Unavailable(describe(&error)))?;
        let next = reply.last_evaluated_key().filter(|key| !key.is_empty());
        Ok(IndexPage {
            entries: reply
                .items()
                .iter()
                .map(item::listed)
                .collect::<Result<_, _>>()?,
            next: next.map(item::position).transpose()?,
        })
    }
}
