//! blobsync's table: items by `id`, writes conditional on `etag`, and the `by-listing` index.

use super::aws::Answer;
use blobsync_cloud::aws::item;
use blobsync_core::model::record::Record;
use blobsync_core::traits::table::{Etag, StoredRecord};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

/// The table's name, for `BLOBSYNC_TABLE`.
pub const NAME: &str = "blobs";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Attribute {
    S(String),
    N(String),
}

type AttributeMap = BTreeMap<String, Attribute>;
/// `listing`, `since` and `id`.
type IndexKey = (String, i64, String);

/// The contents of the DynamoDB table and its index.
#[derive(Default)]
pub struct DynamoItems {
    items: HashMap<String, AttributeMap>,
    /// Each entry's projection.
    index: BTreeMap<IndexKey, AttributeMap>,
}

/// The members of all four requests.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct DynamoRequest {
    key: AttributeMap,
    keys: Vec<AttributeMap>,
    item: AttributeMap,
    #[serde(rename = "RequestItems")]
    tables: BTreeMap<String, Self>,
    expression_attribute_values: AttributeMap,
    exclusive_start_key: AttributeMap,
    limit: Option<usize>,
    select: Option<String>,
}

impl DynamoItems {
    /// Stores a record directly, replacing any for the same blob. No call is counted.
    pub fn insert(&mut self, record: Record) {
        let etag = Etag(0);
        let attributes = item::encode(&StoredRecord { record, etag }).into_iter();
        let attributes = attributes.map(|(name, value)| match value.as_n() {
            Ok(number) => (name, Attribute::N(number.clone())),
            Err(_) => (name, Attribute::S(value.as_s().expect("text").clone())),
        });
        self.store(attributes.collect());
    }

    /// The record with this `id`. Panics if there is none.
    pub fn record(&self, id: &str) -> Record {
        serde_json::from_str(text(&self.items[id], "record")).expect("a record")
    }

    /// Answers `GetItem`.
    pub fn get_item(&self, body: &[u8]) -> Answer {
        let request: DynamoRequest = serde_json::from_slice(body)?;
        Ok(Ok(json!({"Item": self.find(&request.key)}).to_string()))
    }

    /// Answers `BatchGetItem`, never leaving a key unprocessed.
    pub fn batch_get_item(&self, body: &[u8]) -> Answer {
        let request: DynamoRequest = serde_json::from_slice(body)?;
        let keys = &request.tables[NAME].keys;
        let found: Vec<&AttributeMap> = keys.iter().filter_map(|key| self.find(key)).collect();
        let found = serde_json::to_string(&found)?;
        Ok(Ok(format!(r#"{{"Responses":{{"{NAME}":{found}}}}}"#)))
    }

    /// Answers `PutItem`. The stored `etag` must equal `:etag`, or both must be absent.
    pub fn put_item(&mut self, body: &[u8]) -> Answer {
        let request: DynamoRequest = serde_json::from_slice(body)?;
        let old = self.find(&request.item);
        if old.map(|item| &item["etag"]) != request.expression_attribute_values.get(":etag") {
            let refusal = json!({"__type": "ConditionalCheckFailedException", "Item": old});
            return Ok(Err(refusal.to_string()));
        }
        self.store(request.item);
        Ok(Ok("{}".to_owned()))
    }

    /// Answers `Query` with one page of the index entries for `:listing`.
    pub fn query(&self, body: &[u8]) -> Answer {
        let request: DynamoRequest = serde_json::from_slice(body)?;
        let listing = text(&request.expression_attribute_values, ":listing");
        let after = index_key(&request.exclusive_start_key)
            .unwrap_or_else(|| (listing.to_owned(), i64::MIN, String::new()));
        // DynamoDB ends a page at 1 MB, which is about this many entries.
        let limit = request.limit.unwrap_or(10_000);
        let entries = self.index.range((Bound::Excluded(after), Bound::Unbounded));
        let mut page: Vec<&AttributeMap> = entries
            .map_while(|(key, entry)| (key.0 == listing).then_some(entry))
            .take(limit)
            .collect();
        let (last, count) = (json!(page.get(limit - 1)), page.len());
        if request.select.as_deref() == Some("COUNT") {
            page.clear();
        }
        let page = serde_json::to_string(&page)?;
        Ok(Ok(format!(
            r#"{{"Items":{page},"Count":{count},"LastEvaluatedKey":{last}}}"#
        )))
    }

    fn find(&self, key: &AttributeMap) -> Option<&AttributeMap> {
        self.items.get(text(key, "id"))
    }

    fn store(&mut self, item: AttributeMap) {
        if let Some(key) = self.find(&item).and_then(index_key) {
            self.index.remove(&key);
        }
        if let Some(key) = index_key(&item) {
            let projection =
                ["id", "listing", "since", "due"].map(|name| (name.to_owned(), item[name].clone()));
            self.index.insert(key, projection.into());
        }
        self.items.insert(text(&item, "id").to_owned(), item);
    }
}

fn index_key(item: &AttributeMap) -> Option<IndexKey> {
    item.contains_key("listing").then(|| {
        let since = text(item, "since").parse().expect("a whole number");
        (text(item, "listing").into(), since, text(item, "id").into())
    })
}

fn text<'a>(item: &'a AttributeMap, name: &str) -> &'a str {
    let (Attribute::S(text) | Attribute::N(text)) = &item[name];
    text
}
