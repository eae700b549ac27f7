//! An invalid setting stops the worker at startup, with an error that names it.

use blobsync_tests::google_tokens::{AUDIENCE, SERVICE_ACCOUNT};

use super::{assert_lacks, connect, read, start_google};

const FEDERATION: &str = "BLOBSYNC_GOOGLE_AUDIENCE";
const ACCOUNT: &str = "BLOBSYNC_GOOGLE_SERVICE_ACCOUNT";
const SECRET: &str = "BLOBSYNC_GOOGLE_KEY_SECRET";
const ENDPOINT: &str = "BLOBSYNC_GOOGLE_ENDPOINT";
const EMULATOR: &str = "STORAGE_EMULATOR_HOST";

#[tokio::test]
async fn an_absent_contradictory_or_malformed_setting_is_named_and_not_quoted() {
    let google = start_google();
    let project_id = AUDIENCE.replace("123", "hidden");
    let cases: [(&[(&str, &str)], &str); 12] = [
        (&[], FEDERATION),
        (&[(FEDERATION, " "), (SECRET, "")], FEDERATION),
        (&[(FEDERATION, AUDIENCE), (SECRET, "key")], SECRET),
        (&[(SECRET, "key"), (ACCOUNT, SERVICE_ACCOUNT)], ACCOUNT),
        (&[(FEDERATION, &project_id)], FEDERATION),
        (
            &[(
                FEDERATION,
                AUDIENCE.trim_end_matches("/providers/aws-worker"),
            )],
            FEDERATION,
        ),
        (
            &[(FEDERATION, AUDIENCE), (ACCOUNT, "a@b/../hidden?")],
            ACCOUNT,
        ),
        (&[(SECRET, r#"{"private_key": "hidden"}"#)], SECRET),
        (
            &[(SECRET, "key"), (ENDPOINT, "http://hidden.invalid")],
            ENDPOINT,
        ),
        (
            &[(SECRET, "key"), (ENDPOINT, "http://user:hidden@127.0.0.1")],
            ENDPOINT,
        ),
        (&[(SECRET, "key"), (ENDPOINT, "127.0.0.1")], ENDPOINT),
        (&[(EMULATOR, "ftp://127.0.0.1")], EMULATOR),
    ];
    for (settings, name) in cases {
        let error = connect(google.url(), settings).err().expect(name);
        assert_eq!(error.name, name, "{error}");
        assert_lacks(&error.to_string(), ["hidden"]);
    }
}

#[tokio::test]
async fn an_emulator_gets_no_credentials_however_its_address_is_written() {
    let google = start_google();
    google
        .gcs
        .configure(|behaviour| behaviour.required_token = None);
    let url = google.url();
    for address in [
        url,
        url.trim_start_matches("http://"),
        &format!("{url}/"),
        &format!("{url}/storage/v1/"),
    ] {
        let storages = connect(url, &[(EMULATOR, address), (FEDERATION, AUDIENCE)]).unwrap();
        storages.warm_up().await;
        read(&storages).await.unwrap();
    }
    let tokens: Vec<_> = google
        .gcs
        .calls()
        .into_iter()
        .map(|call| call.bearer_token)
        .collect();
    assert_eq!(tokens, [None, None, None, None]);
    assert!(google.token_requests().is_empty());
}
