//! The HTTP client that a process uses for all its calls, so that it has one TLS stack and one set
//! of root certificates.

mod resend;

use blobsync_core::model::settings::{SettingError, Settings};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use reqwest::Response;
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

const CA_FILE: &str = "BLOBSYNC_CA_FILE";
/// How long the pool keeps an idle connection. DynamoDB closes one after about a minute.
const IDLE_TIME: Duration = Duration::from_secs(30);

/// Builds the HTTP client. It trusts the Mozilla root certificates, and any in `BLOBSYNC_CA_FILE`.
/// It follows no redirect, so a token goes only to the host that it was meant for.
pub fn client(settings: &Settings) -> Result<reqwest::Client, SettingError> {
    // The roots are compiled in: reading the system's store would be a large part of a cold start.
    let mut roots: RootCertStore = webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect();
    if let Some(path) = settings.optional(CA_FILE) {
        add_roots(&mut roots, path)
            .map_err(|problem| SettingError::new(CA_FILE, format!("{path}: {problem}")))?;
    }
    let tls = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default protocol versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    let client = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(3))
        .pool_idle_timeout(IDLE_TIME)
        .retry(resend::policy())
        .user_agent(concat!("blobsync/", env!("CARGO_PKG_VERSION")))
        .build();
    Ok(client.expect("reqwest was built with this version of rustls"))
}

/// The cryptography for TLS: ring, with X25519 as the preferred key exchange.
pub fn crypto() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum exchange, but aws-lc starts slower"
    )]
    let defaults = ring::default_provider();
    Arc::new(CryptoProvider {
        // By default P-384 comes first, and takes most of a cold start's CPU.
        kx_groups: vec![X25519, SECP256R1, SECP384R1],
        ..defaults
    })
}

fn add_roots(roots: &mut RootCertStore, path: &str) -> Result<(), Box<dyn Error>> {
    let before = roots.len();
    for certificate in CertificateDer::pem_file_iter(path)? {
        roots.add(certificate?)?;
    }
    if roots.len() == before {
        return Err("holds no PEM certificate".into());
    }
    Ok(())
}

/// Percent-encodes a path segment or a query value in the way that both SigV4 and GCS require:
/// <https://cloud.google.com/storage/docs/request-endpoints#encoding>.
pub fn encode(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED)
}

/// Reads a body of at most `limit_bytes` into one buffer, sized by its `Content-Length`. Collecting
/// the chunks first would take three times the memory.
pub(crate) async fn read_body(reply: &mut Response, limit_bytes: usize) -> Result<Vec<u8>, String> {
    let stated = reply.content_length().and_then(|it| it.try_into().ok());
    let mut body = Vec::with_capacity(limit_bytes.min(stated.unwrap_or_default()));
    let cut_short = |error| format!("the reply was cut short: {}", describe_without_url(error));
    while let Some(chunk) = reply.chunk().await.map_err(cut_short)? {
        if body.len() + chunk.len() > limit_bytes {
            return Err(format!("the reply is over {limit_bytes} bytes"));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Like [`describe`], but leaves out the request's URL, which can hold an object's name.
pub(crate) fn describe_without_url(error: reqwest::Error) -> String {
    describe(&error.without_url())
}

/// Joins an error and its causes into one line. The outermost error of a failed request says little
/// by itself.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
