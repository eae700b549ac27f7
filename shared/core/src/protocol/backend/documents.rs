//! Typed reads and atomic edits of the documents.

use super::Backend;
use super::contention::Contention;
use crate::traits::documents::StoredDocument;
use crate::traits::table::{Etag, TableError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

/// A type that is stored as one document. Until it is first written, it has its default value.
pub trait Document: Serialize + DeserializeOwned + Default + Clone + PartialEq {
    /// The name that it is stored under.
    const NAME: &'static str;
}

impl Backend {
    /// Reads a document, consistently.
    pub async fn document<D: Document>(&self) -> Result<D, TableError> {
        Ok(self.document_and_etag().await?.0)
    }

    /// Applies `edit` to a document atomically, and returns its result. `edit` may run again, even
    /// on its own result, so it must be idempotent. The caller must set a deadline.
    pub async fn update_document<D: Document, T>(
        &self,
        mut edit: impl FnMut(&mut D) -> T,
    ) -> Result<T, TableError> {
        let mut contention = Contention::new();
        loop {
            let (old, expected) = self.document_and_etag::<D>().await?;
            let mut document = old.clone();
            let result = edit(&mut document);
            if document == old {
                return Ok(result);
            }
            let new = StoredDocument {
                json: serde_json::to_string(&document).expect("a document is plain data"),
                etag: Etag(self.host.random()),
            };
            let sent = Instant::now();
            if self
                .documents
                .swap_document(D::NAME, expected, &new)
                .await?
            {
                return Ok(result);
            }
            contention.lost(sent.elapsed(), &*self.host).await;
        }
    }

    async fn document_and_etag<D: Document>(&self) -> Result<(D, Option<Etag>), TableError> {
        let Some(stored) = self.documents.read_document(D::NAME).await? else {
            return Ok((D::default(), None));
        };
        let malformed =
            |_| TableError::Unreadable(format!("the document `{}` is malformed", D::NAME));
        Ok((
            serde_json::from_str(&stored.json).map_err(malformed)?,
            Some(stored.etag),
        ))
    }
}
