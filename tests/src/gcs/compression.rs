//! Compresses replies on Google's terms: both `Accept-Encoding` and `User-Agent` must hold `gzip`.

use std::io::Write;

use axum::body::to_bytes;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::operations::Operation;

/// Compresses bytes with gzip.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let written = encoder.write_all(bytes).and_then(|()| encoder.finish());
    written.expect("memory can be written")
}

/// Whether the request has both of the headers that ask for a compressed reply.
pub(super) fn is_wanted(operation: &Operation) -> bool {
    [header::ACCEPT_ENCODING, header::USER_AGENT]
        .map(|name| operation.header(name).unwrap_or_default())
        .iter()
        .all(|value| value.contains("gzip"))
}

/// Compresses a response's body, and sets its `Content-Encoding`.
pub(super) async fn compress(response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.expect("it is in memory");
    let encoding = HeaderValue::from_static("gzip");
    head.headers.insert(header::CONTENT_ENCODING, encoding);
    Response::from_parts(head, gzip(&body).into())
}
