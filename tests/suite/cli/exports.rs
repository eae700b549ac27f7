//! Exports as the command reads them. The reader's own tests cover each format in depth.

use super::scripted_api::ScriptedApi;
use super::{BUCKET, CommandOutput, EXPORTED, User, upload_page};
use blobsync_tests::gcs::StandIn;
use serde_json::json;

/// Audits a bucket that has the page `k` against this export, with no deployment.
async fn audit(export: &str, flags: &[&str]) -> CommandOutput {
    let gcs = StandIn::start(&[BUCKET]);
    upload_page(&gcs, "k");
    let mut user = User::at("").listing(&gcs);
    user.variables.remove("BLOBSYNC_URL");
    user.save("blobs", export);
    let args = [&["audit", "--bucket", BUCKET, "blobs", "--json"], flags].concat();
    user.run_with(&args, b"").await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_needs_a_format_names_it_and_then_reads_as_a_clean_one() {
    let header = "key,filename,metadata,content_type\n";
    let clean = audit(&format!("{header}k,\"\"\"a\"\"\",,text/html"), &[]).await;
    clean.exits(1).prints("filename*=UTF-8''-a-");
    let tabs = header.replace(',', "\t");
    for (format, header, row) in [
        ("escaped-tsv", &*tabs, "k\t\"a\"\t\\N\ttext/html"),
        ("quoted-tsv", &tabs, "k\t\"\"\"a\"\"\"\t\ttext/html"),
        ("escaped-csv", header, r#""k","\"a\"",\N,"text/html""#),
        ("cloud-sql-mysql", header, r#""k","""a""","N,"text/html""#),
    ] {
        let export = format!("{header}{row}\n");
        let refused = audit(&export, &[]).await;
        refused.exits(2).says("line 2");
        assert_eq!(refused.says(&format!("--format {format}")).stdout, "");
        let run = audit(&export, &["--format", format]).await;
        assert_eq!(run.exits(1).stdout, clean.stdout);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_with_unreadable_metadata_is_sent_with_invalid_custom_metadata() {
    let api = ScriptedApi::start();
    let user = User::at(api.url());
    let huge = "x".repeat(5_000_000);
    let rows = format!("key,filename,content_type,metadata\na,f,a/b,{{:a=>1}}\nb,f,a/b,{huge}\n");
    user.save("blobs.csv", rows);
    let command = format!("import blobs.csv --as-of {EXPORTED}");
    (user.run(&command).await.exits(1))
        .says("blobs.csv, line 2: `metadata` is not a JSON object")
        .says("blobs.csv, line 3: `metadata` is over 1 MiB")
        .says("2 with invalid custom metadata");
    let recorded = api.script().recorded.clone();
    let sent: Vec<_> = recorded.iter().map(|it| &it["metadata"]).collect();
    assert_eq!(sent, [&json!({"custom": false}); 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_is_no_export_is_named_with_a_command_that_makes_one() {
    let run = audit("--\n-- PostgreSQL database dump\n--\n", &[]).await;
    run.exits(2).says("it is SQL").says("psql -X --csv");
}
