//! A stand-in for Google's token services, which checks signatures, in front of the GCS stand-in.
//!
//! One URL serves both, as `BLOBSYNC_GOOGLE_ENDPOINT` expects, and the buckets take only its
//! tokens.

mod assertion;
mod caller_identity;
mod endpoints;

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::signature::RsaKeyPair;
use serde_json::{Value, json};

pub use self::caller_identity::CallerIdentity;
use crate::gcs::StandIn;

/// The only workload identity provider that the stand-in knows.
pub const AUDIENCE: &str = "//iam.googleapis.com/projects/123/locations/global/workloadIdentityPools/blobsync/providers/aws-worker";
/// The only service account that the stand-in knows.
pub const SERVICE_ACCOUNT: &str = "blobsync@example.iam.gserviceaccount.com";
/// How every token starts, for tests that look for a leak.
pub const TOKEN_PREFIX: &str = "stand-in-token.";

/// How the stand-in answers a request for a token.
#[derive(Clone, Default)]
pub enum Grant {
    /// Issues a token if the request is valid, as Google does.
    #[default]
    IfValid,
    /// Never answers.
    Hang,
    /// Answers with this HTTP status and JSON body, whatever the request.
    Reply(u16, Value),
}

/// A running stand-in for Google's token services, with a GCS stand-in that requires their tokens.
pub struct Google {
    /// The GCS stand-in, which is served at the same URL.
    pub gcs: StandIn,
    shared: SharedIssuer,
}

impl Google {
    /// Serves the token services and these empty buckets on a free loopback port.
    pub fn start(buckets: &[&str]) -> Self {
        let shared = SharedIssuer::default();
        let routes = endpoints::routes().with_state(shared.clone());
        let gcs = StandIn::beside(routes, 0, buckets).expect("a loopback port is free");
        shared.lock().token_uri = format!("{}/token", gcs.url());
        let google = Self { gcs, shared };
        google.set_token_lifetime(3600);
        google.revoke_tokens();
        google
    }

    /// The value for `BLOBSYNC_GOOGLE_ENDPOINT`.
    pub fn url(&self) -> &str {
        self.gcs.url()
    }

    /// Makes a key file for the service account, and stops trusting its earlier key.
    pub fn rotate_key(&self) -> Value {
        let output = Command::new(crate::stack::python())
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/google/new_key.py"))
            .output()
            .expect("Python runs");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let pem = String::from_utf8(output.stdout).expect("PEM is ASCII");
        let encoded: String = pem
            .lines()
            .filter(|line| !line.starts_with("-----"))
            .collect();
        let key =
            RsaKeyPair::from_pkcs8(&STANDARD.decode(encoded).expect("base64")).expect("an RSA key");
        let mut issuer = self.shared.lock();
        issuer
            .public_keys
            .insert(SERVICE_ACCOUNT.to_owned(), key.public().as_ref().to_vec());
        json!({
            "type": "service_account",
            "project_id": "example",
            "private_key": pem,
            "client_email": SERVICE_ACCOUNT,
            "token_uri": issuer.token_uri,
        })
    }

    /// Accepts token exchanges that are signed with this AWS access key.
    pub fn trust_aws_key(&self, access_key_id: &str, secret: &str) {
        self.shared
            .lock()
            .aws_secrets
            .insert(access_key_id.to_owned(), secret.to_owned());
    }

    /// Makes the buckets answer 401 to every token issued so far.
    pub fn revoke_tokens(&self) {
        let mut issuer = self.shared.lock();
        issuer.revocations += 1;
        self.gcs
            .configure(|behaviour| behaviour.required_token = Some(issuer.storage_token()));
    }

    /// Sets the lifetime that later tokens are said to have. The buckets do not enforce it.
    pub fn set_token_lifetime(&self, seconds: i64) {
        self.shared.lock().lifetime_seconds = seconds;
    }

    /// Sets how later requests for a token are answered.
    pub fn set_grant(&self, grant: Grant) {
        self.shared.lock().grant = grant;
    }

    /// The form or JSON of each request for a token so far.
    pub fn token_requests(&self) -> Vec<Value> {
        self.shared.lock().requests.clone()
    }
}

#[derive(Clone, Default)]
struct SharedIssuer(Arc<Mutex<Issuer>>);

impl SharedIssuer {
    fn lock(&self) -> MutexGuard<'_, Issuer> {
        self.0.lock().expect("no holder of the lock panicked")
    }
}

#[derive(Default)]
struct Issuer {
    token_uri: String,
    public_keys: HashMap<String, Vec<u8>>,
    aws_secrets: HashMap<String, String>,
    lifetime_seconds: i64,
    revocations: u64,
    grant: Grant,
    requests: Vec<Value>,
}
