//! A bucket with a plan for it, which the tests of `apply` and `revert` start from.

use super::{BUCKET, CommandOutput, EXPORTED, User, numbered, upload, upload_page};
use blobsync_tests::gcs::model::Preconditions;
use blobsync_tests::gcs::{Fields, Method, StandIn};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A `--rate` option too high to slow a test down.
pub const FAST: &str = "--rate 100000";

/// A user who has audited a bucket, and saved the plan as `fix.jsonl`.
pub struct Planned {
    /// The stand-in that holds the bucket.
    pub gcs: StandIn,
    /// The user whose home directory holds the plan.
    pub user: User,
    /// The metadata of every object at the time of the audit.
    pub before: BTreeMap<String, Fields>,
}

impl Planned {
    /// An empty bucket that lets an object be written again at once.
    pub fn bucket() -> StandIn {
        let gcs = StandIn::start(&[BUCKET]);
        gcs.configure(|behaviour| behaviour.write_interval_ms = 0);
        gcs
    }

    /// A plan that makes this many HTML objects downloads, with no deployment.
    pub async fn pages(count: usize) -> Self {
        Self::pages_for(User::at(""), count).await
    }

    /// Like [`Self::pages`], but audited by `user`.
    pub async fn pages_for(user: User, count: usize) -> Self {
        let gcs = Self::bucket();
        numbered(count).for_each(|key| upload_page(&gcs, &key));
        Self::audit(gcs, user, "").await
    }

    /// A plan that sets each object to its row, with no deployment.
    pub async fn rows(objects: impl IntoIterator<Item = (Fields, Value)>) -> Self {
        let (gcs, user, mut export) = (Self::bucket(), User::at(""), String::new());
        for (fields, row) in objects {
            upload(&gcs, row["key"].as_str().unwrap(), fields);
            export = export + &row.to_string() + "\n";
        }
        user.save("blobs.jsonl", export);
        Self::audit(gcs, user, &format!(" blobs.jsonl --as-of {EXPORTED}")).await
    }

    /// Audits the bucket and saves the plan. Any `options` must begin with a space.
    pub async fn audit(gcs: StandIn, user: User, options: &str) -> Self {
        let (user, before) = (user.listing(&gcs), metadata(&gcs));
        let audit = format!("audit --bucket {BUCKET} --plan fix.jsonl{options}");
        user.run(&audit).await.exits(1).says("Saved a plan");
        gcs.forget_calls();
        Self { gcs, user, before }
    }

    /// Runs `apply` or `revert` on the plan, with any options after it.
    pub async fn run(&self, words: &str) -> CommandOutput {
        self.user.run(&format!("{words} fix.jsonl")).await
    }

    /// The text of the plan's file.
    pub fn plan(&self) -> String {
        std::fs::read_to_string(self.user.home.path().join("fix.jsonl")).unwrap()
    }

    /// The object's current metadata.
    pub fn fields(&self, key: &str) -> Fields {
        self.gcs.object(BUCKET, key).unwrap().fields
    }

    /// Edits an object as someone else would.
    pub fn edit(&self, key: &str, patch: &Value) {
        self.gcs.with_bucket(BUCKET, |bucket| {
            bucket.patch(key, patch, Preconditions::default()).unwrap();
        });
    }

    /// How many calls of this method GCS has had since the audit.
    pub fn calls(&self, method: Method) -> u64 {
        self.gcs.counts().of_method(method)
    }

    /// Asserts that every object has the metadata that it had at the audit.
    #[track_caller]
    pub fn assert_as_before(&self) {
        assert_eq!(metadata(&self.gcs), self.before);
    }

    /// Requires that an audit without an export finds nothing.
    pub async fn assert_safe(&self) {
        let audit = format!("audit --bucket {BUCKET}");
        self.user.run(&audit).await.exits(0);
    }
}

/// The metadata of every object in the bucket, by name.
pub fn metadata(gcs: &StandIn) -> BTreeMap<String, Fields> {
    gcs.with_bucket(BUCKET, |bucket| {
        let all = blobsync_tests::gcs::model::ListFilter::default();
        let objects = bucket.list(&all);
        (objects.map(|(name, it)| (name.to_owned(), it.fields.clone()))).collect()
    })
}

/// An HTML object, and a row that also gives it the custom key `tenant`.
pub fn page_with_tenant(key: &str) -> (Fields, Value) {
    let row = json!({
        "key": key, "filename": "a.html", "content_type": "text/html",
        "metadata": {"custom": {"tenant": "secret-tenant"}},
    });
    (Fields::of_type("text/html"), row)
}

impl CommandOutput {
    /// The last line of `--json`.
    pub fn summary(&self) -> Value {
        self.lines().pop().unwrap()
    }

    /// The other lines, as each key's outcome.
    pub fn outcomes(&self) -> Value {
        let pair = |line: &Value| Some((line["key"].as_str()?.to_owned(), line["outcome"].clone()));
        Value::Object(self.lines().iter().filter_map(pair).collect())
    }
}
