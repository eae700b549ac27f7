//! Pages of the blobs that are not synced.

use crate::backend::Backend;
use crate::blob::BlobId;
use crate::record::Status;
use crate::table::{Listing, Position, SHARDS, TableError};
use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// One read call's worth.
pub const MAX_PAGE: u16 = 100;
/// Lambda refuses a reply over 6 MB, and a reply holds its JSON escaped once more.
const PAGE_BYTES: usize = 2 * 1024 * 1024;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cursor {
    shard: u8,
    after: Option<Position>,
    /// When the listing began. A blob that is retried and fails again is not met a second time.
    until: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BlobPage<Next> {
    pub blobs: Vec<Status>,
    /// Only its absence ends a listing: a page may be short, or empty.
    pub next: Option<Next>,
}

/// Gives the blobs in the order of their shards.
pub async fn list(
    backend: &Backend,
    listing: Listing,
    cursor: Option<Cursor>,
    limit: u16,
) -> Result<BlobPage<Cursor>, TableError> {
    let mut cursor = cursor.unwrap_or(Cursor {
        shard: 0,
        after: None,
        until: backend.host.now(),
    });
    let mut places = Vec::new();
    let mut room = limit;
    // One shard fills most pages of a long listing. If it has not, the rest are asked at once.
    let mut at_once = 1;
    while cursor.shard < SHARDS && room > 0 {
        let mut after = cursor.after.clone();
        let pages = (cursor.shard..SHARDS).take(at_once).map(|shard| {
            let after = after.take();
            async move { (backend.table.list(listing, shard, after.as_ref(), room)).await }
        });
        for page in try_join_all(pages).await? {
            let is_early = |position: &Position| position.since <= cursor.until;
            let positions = page.entries.into_iter().map(|entry| entry.position);
            let mut positions: Vec<Position> = positions.filter(is_early).collect();
            cursor.after = page.next.filter(is_early);
            if positions.len() > room.into() {
                positions.truncate(room.into());
                cursor.after = positions.last().cloned();
            }
            for position in positions {
                places.push((cursor.shard, position));
                room -= 1;
            }
            if cursor.after.is_some() {
                break;
            }
            cursor.shard += 1;
            if room == 0 {
                break;
            }
        }
        at_once = SHARDS.into();
    }

    // The index may lag, and so list a blob twice or in a state that it has left.
    let mut seen = BTreeSet::new();
    places.retain(|(_, position)| seen.insert(position.blob.clone()));
    let ids: Vec<BlobId> = places.iter().map(|(_, it)| it.blob.clone()).collect();
    let (mut blobs, mut bytes) = (Vec::new(), 0);
    for ((shard, position), stored) in places.into_iter().zip(backend.table.read(&ids).await) {
        let record = stored?.map(|stored| stored.record);
        if let Some(record) = record.filter(|it| Listing::of(it) == Some((listing, shard))) {
            let status = Status::from(&record);
            bytes += serde_json::json!(status).to_string().len();
            blobs.push(status);
        }
        if bytes > PAGE_BYTES {
            (cursor.shard, cursor.after) = (shard, Some(position));
            break;
        }
    }
    let next = (cursor.shard < SHARDS).then_some(cursor);
    Ok(BlobPage { blobs, next })
}
