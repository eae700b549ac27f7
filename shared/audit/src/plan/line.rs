//! Parses and checks one write of a plan, which a user may have edited.

use crate::fields::{CUSTOM_PREFIX, HEADERS, SAFETY_HEADERS};
use crate::finding::Finding;
use anyhow::{Result, anyhow, bail, ensure};
use blobsync_core::model::blob::ObjectKey;
use blobsync_core::model::services::{Service, Services};
use serde::Deserialize;
use serde_json::error::Category;
use serde_json::value::RawValue;

/// The write on this line. An error never quotes a value, which may be custom metadata.
pub fn parse(line: &[u8]) -> Result<Finding> {
    let finding = serde_json::from_slice(line).map_err(|error| match error.classify() {
        Category::Eof => anyhow!("it is cut off"),
        Category::Data => {
            // Only this message is sure to quote no value.
            let message = error.to_string();
            match message
                .strip_prefix("missing field ")
                .and_then(|it| it.split(' ').next())
            {
                Some(name) => anyhow!("a member is missing or wrong: it has no {name}"),
                None => anyhow!("a member is missing or wrong at column {}", error.column()),
            }
        }
        _ => anyhow!("it is not JSON at column {}", error.column()),
    })?;
    check_object(&finding)?;
    check_fields(&finding)?;
    Ok(finding)
}

fn check_object(finding: &Finding) -> Result<()> {
    if let Err(problem) = finding.key.parse::<ObjectKey>() {
        bail!("its `key` {problem}");
    }
    let service = Service {
        name: finding.service_name.clone(),
        bucket: finding.bucket.clone(),
    };
    Services::new(vec![service]).map_err(|problem| anyhow!(problem))?;
    ensure!(
        finding.is_planned() && finding.generation > 0,
        "it is a finding that no write repairs"
    );
    ensure!(
        (finding.row.as_deref()).is_none_or(|row| is_row_of(row, &finding.key)),
        "its `row` is not the row of its `key`"
    );
    Ok(())
}

fn is_row_of(row: &RawValue, key: &str) -> bool {
    #[derive(Deserialize)]
    struct RowKey {
        key: String,
    }

    row.get().starts_with('{')
        && serde_json::from_str(row.get()).is_ok_and(|it: RowKey| it.key == key)
}

/// A field with no old value could not be put back. Without both safety headers, `revert` could not
/// see that someone has changed how the object is served.
fn check_fields(Finding { old, new, .. }: &Finding) -> Result<()> {
    ensure!(
        old.keys().eq(new.keys()),
        "its `old` and `new` name different fields"
    );
    for name in SAFETY_HEADERS {
        ensure!(old.contains_key(name), "it has no `{name}`");
    }
    for name in old.keys() {
        let is_header = HEADERS.iter().any(|(field, _)| field == name);
        ensure!(
            is_header || name.starts_with(CUSTOM_PREFIX),
            "`{name:.60}` is not a field that blobsync writes"
        );
    }
    Ok(())
}
