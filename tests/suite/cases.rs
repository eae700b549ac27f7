//! The files in `tests/cases`.

use blobsync_core::model::policy::{Disposition, Filename};
use serde_json::Value;

/// Parses a JSON Lines file in `tests/cases`, which must not be empty.
pub fn read(name: &str) -> Vec<Value> {
    let path = blobsync_tests::stack::root().join("tests/cases").join(name);
    let text = std::fs::read_to_string(path).unwrap();
    let cases: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(!cases.is_empty());
    cases
}

// The other two files are played against the whole stack, in `pipeline`.
#[test]
fn headers_are_what_rails_writes() {
    for case in read("content-disposition.jsonl") {
        let filename = Filename::new(case["filename"].as_str().unwrap());
        assert_eq!(
            Disposition::Attachment.header(&filename),
            case["content_disposition"]
        );
    }
}
