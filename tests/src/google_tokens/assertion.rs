//! Checks the JWT that a service account signs with its key.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde::Deserialize;

#[derive(Deserialize)]
struct Claims {
    iss: String,
    aud: String,
    scope: String,
    iat: i64,
    exp: i64,
}

/// Checks a JWT's signature, lifetime and audience, and returns the scope that it asks for. `keys`
/// holds each account's public key, in PKCS #1 DER.
pub(super) fn verify(
    jwt: &str,
    token_uri: &str,
    keys: &HashMap<String, Vec<u8>>,
) -> Option<String> {
    let decode = |part: &str| URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok();
    let (signed, signature) = jwt.rsplit_once('.')?;
    let claims: Claims = serde_json::from_slice(&decode(signed.split_once('.')?.1)?).ok()?;
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, keys.get(&claims.iss)?)
        .verify(signed.as_bytes(), &decode(signature)?)
        .ok()?;
    let current = (claims.iat..claims.exp).contains(&Timestamp::now().as_second());
    (current && claims.exp - claims.iat <= 3600 && claims.aud == token_uri).then_some(claims.scope)
}
