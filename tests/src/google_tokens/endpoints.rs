//! Google's three ways of issuing a token: for a key, for an AWS identity, and for a service
//! account.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::post;
use axum::{Json, Router};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{AUDIENCE, CallerIdentity, Grant, Issuer, SERVICE_ACCOUNT, SharedIssuer, assertion};

const IAM: &str = "https://www.googleapis.com/auth/iam";
const FULL_CONTROL: &str = "https://www.googleapis.com/auth/devstorage.full_control";

type TokenResult = (StatusCode, Json<Value>);
type Form = BTreeMap<String, String>;

/// The token routes of OAuth, STS and IAM Credentials.
pub(super) fn routes() -> Router<SharedIssuer> {
    Router::new()
        .route("/token", post(for_key))
        .route("/v1/token", post(for_aws_identity))
        .route(
            "/v1/projects/-/serviceAccounts/{call}",
            post(for_service_account),
        )
}

async fn for_key(State(shared): State<SharedIssuer>, body: Bytes) -> TokenResult {
    let form = parse_form(&body);
    answer(&shared, json!(form), |issuer| {
        let scope = form
            .get("assertion")
            .filter(|_| {
                has_value(
                    &form,
                    "grant_type",
                    "urn:ietf:params:oauth:grant-type:jwt-bearer",
                )
            })
            .and_then(|jwt| assertion::verify(jwt, &issuer.token_uri, &issuer.public_keys));
        match scope {
            Some(scope) => oauth_token(issuer, &scope),
            None => oauth_error("invalid_grant", "Invalid JWT Signature."),
        }
    })
    .await
}

async fn for_aws_identity(State(shared): State<SharedIssuer>, body: Bytes) -> TokenResult {
    let form = parse_form(&body);
    answer(&shared, json!(form), |issuer| {
        if !has_value(
            &form,
            "grant_type",
            "urn:ietf:params:oauth:grant-type:token-exchange",
        ) || !has_value(
            &form,
            "requested_token_type",
            "urn:ietf:params:oauth:token-type:access_token",
        ) || !has_value(
            &form,
            "subject_token_type",
            "urn:ietf:params:aws:token-type:aws4_request",
        ) {
            return oauth_error("invalid_request", "Not an exchange of an AWS identity.");
        }
        if !has_value(&form, "audience", AUDIENCE) {
            return oauth_error("invalid_target", "The pool or provider does not exist.");
        }
        let caller = form
            .get("subject_token")
            .and_then(|token| CallerIdentity::parse(token));
        match caller.and_then(|caller| caller.verify(AUDIENCE, &issuer.aws_secrets)) {
            Some(()) => oauth_token(issuer, form.get("scope").map_or("", String::as_str)),
            None => oauth_error("invalid_grant", "AWS did not accept the signed request."),
        }
    })
    .await
}

async fn for_service_account(
    State(shared): State<SharedIssuer>,
    Path(call): Path<String>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> TokenResult {
    answer(&shared, request.clone(), |issuer| {
        let bearer = format!("Bearer {}", issuer.token(IAM));
        if call != format!("{SERVICE_ACCOUNT}:generateAccessToken")
            || headers
                .get(header::AUTHORIZATION)
                .is_none_or(|sent| *sent != bearer)
        {
            let message = "Permission 'iam.serviceAccounts.getAccessToken' denied on resource.";
            let error = json!({"code": 403, "message": message, "status": "PERMISSION_DENIED"});
            return (StatusCode::FORBIDDEN, Json(json!({"error": error})));
        }
        let token = issuer.token(request["scope"][0].as_str().unwrap_or_default());
        let expiry = Timestamp::now() + SignedDuration::from_secs(issuer.lifetime_seconds);
        (
            StatusCode::OK,
            Json(json!({"accessToken": token, "expireTime": format!("{expiry:.0}")})),
        )
    })
    .await
}

async fn answer(
    shared: &SharedIssuer,
    request: Value,
    check: impl FnOnce(&Issuer) -> TokenResult,
) -> TokenResult {
    let grant = {
        let mut issuer = shared.lock();
        issuer.requests.push(request);
        issuer.grant.clone()
    };
    match grant {
        Grant::IfValid => check(&shared.lock()),
        Grant::Hang => std::future::pending().await,
        Grant::Reply(status, body) => (
            StatusCode::from_u16(status).expect("an HTTP status"),
            Json(body),
        ),
    }
}

impl Issuer {
    /// Each scope has a token of its own, and the bucket takes only the one that may write
    /// metadata.
    fn token(&self, scope: &str) -> String {
        let name = scope.rsplit('/').next().unwrap_or_default();
        format!("{}{name}.{}", super::TOKEN_PREFIX, self.revocations)
    }

    /// The only token that the GCS stand-in currently accepts.
    pub(super) fn storage_token(&self) -> String {
        self.token(FULL_CONTROL)
    }
}

fn oauth_token(issuer: &Issuer, scope: &str) -> TokenResult {
    let token = json!({
        "access_token": issuer.token(scope),
        "token_type": "Bearer",
        "expires_in": issuer.lifetime_seconds,
    });
    (StatusCode::OK, Json(token))
}

fn oauth_error(error: &str, description: &str) -> TokenResult {
    (
        StatusCode::BAD_REQUEST,
        Json(json!({"error": error, "error_description": description})),
    )
}

fn parse_form(body: &[u8]) -> Form {
    form_urlencoded::parse(body).into_owned().collect()
}

fn has_value(form: &Form, name: &str, value: &str) -> bool {
    form.get(name).is_some_and(|sent| sent == value)
}
