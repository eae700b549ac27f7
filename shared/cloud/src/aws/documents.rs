//! The [`Documents`] trait on DynamoDB. A document is an item of the records' table, whose id has
//! no slash and so is no blob's.

use super::dynamodb::{DynamoTable, PutOutcome};
use super::item::{self, Item};
use async_trait::async_trait;
use aws_sdk_dynamodb::types::AttributeValue;
use blobsync_core::traits::documents::{Documents, StoredDocument};
use blobsync_core::traits::table::{Etag, TableError};

/// The version of the documents' format that this release writes, and the latest that it reads.
const FORMAT: u32 = 1;

fn key(name: &str) -> Item {
    Item::from([("id".into(), AttributeValue::S(format!("#{name}")))])
}

#[async_trait]
impl Documents for DynamoTable {
    async fn read_document(&self, name: &str) -> Result<Option<StoredDocument>, TableError> {
        let Some(item) = self
            .read_items(vec![key(name)], |item| Ok(item.clone()))
            .await
            .remove(0)?
        else {
            return Ok(None);
        };
        item::format(&item, FORMAT)?;
        Ok(Some(StoredDocument {
            json: item::text(&item, "document")?.to_owned(),
            etag: item::stored_etag(&item)?,
        }))
    }

    async fn swap_document(
        &self,
        name: &str,
        expected: Option<Etag>,
        new: &StoredDocument,
    ) -> Result<bool, TableError> {
        let mut item = key(name);
        item.insert("document".into(), AttributeValue::S(new.json.clone()));
        item.insert("format".into(), AttributeValue::N(FORMAT.to_string()));
        item.insert("etag".into(), item::etag(new.etag));
        Ok(matches!(
            self.put(expected, item).await?,
            PutOutcome::Stored
        ))
    }
}
