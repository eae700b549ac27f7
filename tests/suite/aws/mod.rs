//! The functions and the template under AWS's faults and limits, such as throttling and freezes.

mod concurrency;
mod contention;
mod failures;
mod freezes;
mod proxy;
mod rig;
mod template;
mod throttles;

use serde_json::{Value, json};
use std::ops::Range;

fn change(key: &str) -> Value {
    json!({"key": key, "filename": "a.zip", "content_type": "application/zip"})
}

/// One change for each of the blobs with these numbers.
fn changes(numbers: Range<usize>) -> Value {
    numbers.map(|it| change(&format!("k{it}"))).collect()
}
