//! A few named JSON documents beside the records, for state that belongs to no one blob.

use super::table::{Etag, TableError};
use async_trait::async_trait;

/// A document's text, with its version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredDocument {
    /// The document itself.
    pub json: String,
    /// The version that a write must expect in order to replace it.
    pub etag: Etag,
}

/// The store of documents: in production, the same table as the records.
#[async_trait]
pub trait Documents: Send + Sync {
    /// Reads a document with strong consistency. `None` if it has never been written.
    async fn read_document(&self, name: &str) -> Result<Option<StoredDocument>, TableError>;

    /// Compare-and-swap: stores `new` only if the document has the `expected` etag, and returns
    /// whether it did. `None` expects no document.
    async fn swap_document(
        &self,
        name: &str,
        expected: Option<Etag>,
        new: &StoredDocument,
    ) -> Result<bool, TableError>;
}
