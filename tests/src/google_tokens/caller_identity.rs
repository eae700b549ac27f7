//! Checks the signed `GetCallerIdentity` request in a token exchange, as AWS would for Google.
//!
//! Signature Version 4 is implemented again here, so that the check is independent of the signer.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use ring::{digest, hmac};
use serde::Deserialize;

/// The signed AWS request that a token exchange carries as its subject token.
#[derive(Debug, Deserialize)]
pub struct CallerIdentity {
    /// The AWS STS URL that was signed, with its query.
    pub url: String,
    /// The HTTP method that was signed.
    pub method: String,
    headers: Vec<SignedHeader>,
}

#[derive(Debug, Deserialize)]
struct SignedHeader {
    key: String,
    value: String,
}

impl CallerIdentity {
    /// Decodes a subject token, which is percent-encoded JSON. `None` if it is malformed.
    pub fn parse(subject_token: &str) -> Option<Self> {
        serde_json::from_str(&percent_decode_str(subject_token).decode_utf8().ok()?).ok()
    }

    /// The request's headers, by lower-case name.
    pub fn headers(&self) -> BTreeMap<String, &str> {
        self.headers
            .iter()
            .map(|header| (header.key.to_lowercase(), header.value.as_str()))
            .collect()
    }

    /// Checks the signature, the STS host and the audience, and gives `None` if any is wrong.
    /// `secrets` holds the secret of each access key.
    pub(super) fn verify(&self, audience: &str, secrets: &HashMap<String, String>) -> Option<()> {
        let headers = self.headers();
        let authorization = headers
            .get("authorization")?
            .strip_prefix("AWS4-HMAC-SHA256 Credential=")?;
        let (credential, rest) = authorization.split_once(", SignedHeaders=")?;
        let (signed_headers, signature) = rest.split_once(", Signature=")?;
        let (access_key, scope) = credential.split_once('/')?;
        let region = scope.strip_suffix("/sts/aws4_request")?.split_once('/')?.1;

        let url = Url::parse(&self.url).ok()?;
        let query = url.query()?;
        let mut canonical = format!("{}\n{}\n{query}\n", self.method, url.path());
        for name in signed_headers.split(';') {
            writeln!(canonical, "{name}:{}", headers.get(name)?).ok()?;
        }
        write!(canonical, "\n{signed_headers}\n{}", sha256("")).ok()?;
        let to_sign = format!(
            "AWS4-HMAC-SHA256\n{}\n{scope}\n{}",
            headers.get("x-amz-date")?,
            sha256(&canonical)
        );
        let secret = format!("AWS4{}", secrets.get(access_key)?).into_bytes();
        let expected = scope
            .split('/')
            .chain([to_sign.as_str()])
            .fold(secret, |key, part| {
                hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes())
                    .as_ref()
                    .to_vec()
            });

        let host = format!("sts.{region}.amazonaws.com");
        (signature == hex(&expected)
            && query == "Action=GetCallerIdentity&Version=2011-06-15"
            && url.host_str()? == host
            && *headers.get("host")? == host
            && *headers.get("x-goog-cloud-target-resource")? == audience)
            .then_some(())
    }
}

fn sha256(text: &str) -> String {
    hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect::<Vec<_>>()
        .concat()
}
