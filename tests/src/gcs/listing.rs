//! Pages of a bucket's objects.

use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::behaviour::Behaviour;
use super::model::{Bucket, ListFilter};
use super::reply::{GcsError, ObjectJson, Selection};

/// The query parameters that choose a page of a listing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageParameters {
    max_results: Option<usize>,
    page_token: Option<String>,
}

/// What a page token holds.
#[derive(Default, Deserialize, Serialize)]
struct PageToken {
    next_name: String,
    follows_empty_page: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_page_token: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    items: Vec<ObjectJson<'a>>,
}

/// Answers a listing request with one page, and a token for the next if objects remain.
pub(super) fn page(
    (bucket, objects): (&str, &Bucket),
    mut range: ListFilter,
    paging: &PageParameters,
    selection: &Selection,
    behaviour: &Behaviour,
) -> Result<Response, GcsError> {
    let cursor = match paging.page_token.as_deref() {
        None | Some("") => PageToken::default(),
        Some(token) => {
            PageToken::parse(token).ok_or_else(|| GcsError::new(400, "Invalid page token."))?
        }
    };
    let empty = behaviour.empty_pages && !cursor.follows_empty_page;
    let size = paging
        .max_results
        .unwrap_or(usize::MAX)
        .min(behaviour.page_size)
        .max(1);
    range.start_offset = range.start_offset.max(cursor.next_name);

    let mut listed = objects.list(&range);
    let items = listed
        .by_ref()
        .take(if empty { 0 } else { size })
        .map(|(name, object)| ObjectJson {
            bucket,
            name,
            object,
            selection,
        })
        .collect();
    let next_page_token = listed
        .next()
        .filter(|_| selection.has("nextPageToken"))
        .map(|(name, _)| {
            PageToken {
                next_name: name.to_owned(),
                follows_empty_page: empty,
            }
            .token()
        });
    Ok(Json(Page {
        kind: selection.has("kind").then_some("storage#objects"),
        next_page_token,
        items,
    })
    .into_response())
}

impl PageToken {
    fn parse(token: &str) -> Option<Self> {
        serde_json::from_slice(&STANDARD.decode(token).ok()?).ok()
    }

    fn token(&self) -> String {
        STANDARD.encode(serde_json::to_vec(self).expect("a cursor is plain data"))
    }
}
