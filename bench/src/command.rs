//! Runs the `blobsync` command, or one of its peers, in the scratch folder.

use crate::lab::{BUCKET, Lab};
use crate::process::{Finished, Process};
use crate::workload::{Blob, Custom};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::process::Command;

/// The name of the export that [`Lab::export`] writes in the scratch folder.
pub const EXPORT: &str = "export.csv";
const OUTPUT: &str = "output";

impl Lab {
    /// Builds a `blobsync` command. It cannot use federation, so this also stops the bucket from
    /// requiring a token.
    pub fn blobsync(&self, arguments: &[&str]) -> Command {
        (self.google.gcs).configure(|behaviour| behaviour.required_token = None);
        let mut command = self.program("blobsync");
        command
            .args(arguments)
            .current_dir(&self.folders.scratch)
            .env("TMPDIR", &self.folders.scratch)
            .env("STORAGE_EMULATOR_HOST", &self.google_url);
        command
    }

    /// Runs a command to its end, which must have this exit status.
    pub async fn finish(&self, mut command: Command, status: i32) -> io::Result<Finished> {
        command.stdout(File::create(self.folders.scratch.join(OUTPUT))?);
        let finished = Process::start(command).await.finish().await;
        assert_eq!(finished.status.code(), Some(status));
        Ok(finished)
    }

    /// What the last command printed.
    pub fn output(&self) -> io::Result<String> {
        fs::read_to_string(self.folders.scratch.join(OUTPUT))
    }

    /// The keys of the findings that the last command printed.
    pub fn keys_found(&self) -> io::Result<BTreeSet<String>> {
        let key = |line| {
            let finding: Value = serde_json::from_str(line)?;
            Ok(finding["key"].as_str().unwrap_or_default().to_owned())
        };
        self.output()?.lines().map(key).collect()
    }

    /// Fills the bucket and writes its export. The objects of the first `drifted` blobs need a
    /// write.
    pub fn fill_bucket(
        &mut self,
        count: usize,
        drifted: usize,
        prefix: &str,
    ) -> io::Result<Vec<Blob>> {
        let mut blobs = self.new_blobs(count, Custom::OneKey);
        for (index, blob) in blobs.iter_mut().enumerate() {
            blob.key.insert_str(0, prefix);
            let fields = if index < drifted {
                Blob::uploaded()
            } else {
                blob.synced()
            };
            self.google.gcs.put(BUCKET, &blob.key, fields);
        }
        self.export(&blobs)?;
        Ok(blobs)
    }

    /// Writes the blobs to [`EXPORT`] as PostgreSQL's CSV, not sorted by key.
    pub fn export(&self, blobs: &[Blob]) -> io::Result<()> {
        let mut file = BufWriter::new(File::create(self.folders.scratch.join(EXPORT))?);
        writeln!(file, "id,key,filename,content_type,metadata,service_name")?;
        for (blob, id) in blobs.iter().zip(1..) {
            let row = blob.change();
            let [key, filename, content_type] = ["key", "filename", "content_type"]
                .map(|name| row[name].as_str().unwrap_or_default());
            let metadata = row["metadata"].to_string().replace('"', "\"\"");
            writeln!(
                file,
                "{id},{key},{filename},{content_type},\"{metadata}\",google"
            )?;
        }
        file.flush()
    }
}
