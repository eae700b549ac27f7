//! What each method of the JSON API does, once a call has got past the faults.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::calls::Method;
use super::model::{BucketError, Fields, Object};
use super::reply::{GcsError, ObjectJson, Selection};
use super::{SharedState, listing, notifications};

/// One request to the JSON API, with its route already matched.
pub(super) struct Operation {
    /// The operation requested.
    pub method: Method,
    /// The bucket's name.
    pub bucket: String,
    /// The object's name, from the path or from an upload's `name` parameter.
    pub key: Option<String>,
    /// The request's path and query.
    pub uri: Uri,
    /// The request's headers.
    pub headers: HeaderMap,
    /// A PATCH's JSON, or an upload's content.
    pub body: Bytes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    fields: Option<String>,
    alt: Option<String>,
    upload_type: Option<String>,
}

impl Operation {
    /// Carries out the request after the configured latency, enforcing the limits on writes.
    pub async fn perform(&self, shared: &SharedState) -> Result<Response, GcsError> {
        let latency = shared.lock().behaviour.latency(self.method);
        let admitted = self.admit(shared);
        pause(latency).await;
        admitted?;
        let result = self.apply(shared);
        if self.method == Method::Patch {
            shared
                .lock()
                .pacing
                .of(&self.bucket, self.name())
                .end(result.is_ok());
        }
        result
    }

    fn admit(&self, shared: &SharedState) -> Result<(), GcsError> {
        if self.method != Method::Patch {
            return Ok(());
        }
        let mut state = shared.lock();
        let found = state.bucket(&self.bucket)?.get(self.name(), self.query()?);
        found.map_err(|error| self.refused(error))?;
        let interval = Duration::from_millis(state.behaviour.write_interval_ms);
        state.pacing.of(&self.bucket, self.name()).begin(interval)
    }

    fn apply(&self, shared: &SharedState) -> Result<Response, GcsError> {
        let options: Options = self.query()?;
        let selection = Selection::new(options.fields.as_deref());
        let name = self.name();
        let describe = |object: &Object| {
            Json(ObjectJson {
                bucket: &self.bucket,
                name,
                object,
                selection: &selection,
            })
            .into_response()
        };
        let mut state = shared.lock();
        let behaviour = state.behaviour.clone();
        let bucket = state.bucket(&self.bucket)?;
        match self.method {
            Method::Get if options.alt.as_deref() == Some("media") => {
                bucket.get(name, self.query()?).map(download)
            }
            Method::Get => bucket.get(name, self.query()?).map(describe),
            Method::Patch => {
                let body = serde_json::from_slice(&self.body)
                    .map_err(|_| GcsError::new(400, "Parse Error"))?;
                bucket.patch(name, &body, self.query()?).map(describe)
            }
            Method::Upload
                if options
                    .upload_type
                    .as_deref()
                    .is_some_and(|kind| kind != "media") =>
            {
                Err(BucketError::Invalid(
                    "The stand-in takes only uploadType=media.".to_owned(),
                ))
            }
            Method::Upload => {
                let stored = bucket.upload(name, self.uploaded_fields(), self.body.to_vec());
                stored.cloned().map(|object| {
                    notifications::publish(shared, &mut state, (&self.bucket, name), &object);
                    describe(&object)
                })
            }
            Method::Delete => bucket
                .delete(name, self.query()?)
                .map(|()| StatusCode::NO_CONTENT.into_response()),
            Method::List => Ok(listing::page(
                (&self.bucket, bucket),
                self.query()?,
                &self.query()?,
                &selection,
                &behaviour,
            )?),
            Method::Bucket => {
                Ok(Json(json!({"kind": "storage#bucket", "name": self.bucket})).into_response())
            }
        }
        .map_err(|error| self.refused(error))
    }

    /// The metadata of an upload. Only one to a signed URL can leave an object without a type.
    fn uploaded_fields(&self) -> Fields {
        let content_type = self.header(header::CONTENT_TYPE);
        if !self.uri.path().starts_with("/signed/") {
            return Fields::of_type(content_type.unwrap_or("application/octet-stream"));
        }
        let custom = self.headers.iter().filter_map(|(name, value)| {
            let key = name.as_str().strip_prefix("x-goog-meta-")?;
            Some((key.to_owned(), value.to_str().ok()?.to_owned()))
        });
        Fields {
            content_type: content_type.map(str::to_owned),
            content_disposition: self.header(header::CONTENT_DISPOSITION).map(str::to_owned),
            cache_control: self.header(header::CACHE_CONTROL).map(str::to_owned),
            metadata: custom.collect(),
        }
    }

    /// A request header's value, if it is present and is ASCII.
    pub fn header(&self, name: header::HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn name(&self) -> &str {
        self.key.as_deref().unwrap_or_default()
    }

    fn query<T: DeserializeOwned>(&self) -> Result<T, GcsError> {
        let query = Query::try_from_uri(&self.uri)
            .map_err(|error| GcsError::new(400, error.body_text()))?;
        Ok(query.0)
    }

    fn refused(&self, error: BucketError) -> GcsError {
        GcsError::refused(error, &self.bucket, self.name())
    }
}

/// Sleeps, unless `duration` is zero. Tokio would wait for its next timer tick even then, which
/// would distort a benchmark.
pub(super) async fn pause(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}

fn download(object: &Object) -> Response {
    let fields = &object.fields;
    let headers: HeaderMap = [
        (header::CONTENT_TYPE, &fields.content_type),
        (header::CONTENT_DISPOSITION, &fields.content_disposition),
        (header::CACHE_CONTROL, &fields.cache_control),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name, value.as_ref()?.parse().ok()?)))
    .collect();
    (headers, object.content.clone()).into_response()
}
