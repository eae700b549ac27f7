//! Lists an audit's findings one by one, as a table or as JSON.

use crate::summary::kind_style;
use crate::terminal::{Output, TextTable, name};
use anyhow::Result;
use blobsync_audit::compare::Findings;
use blobsync_audit::finding::Finding;

/// How many lines are aligned and printed at a time, since the findings may not fit in memory.
const LINES_PER_TABLE: usize = 1000;

/// Prints every finding, or stops early if standard output is closed.
pub fn print(findings: &Findings, output: &mut Output) -> Result<()> {
    let (mut findings, mut table) = (findings.read()?, None);
    while !output.is_closed()
        && let Some(finding) = findings.next().transpose()?
    {
        if output.wants_json {
            output.json(&finding.difference())?;
            continue;
        }
        let heading = ["KIND", "SERVICE", "KEY", "FIELD", "ACTUAL", "EXPECTED"];
        let table = table.get_or_insert_with(|| TextTable::with_heading(&heading));
        add_rows(table, &finding);
        if table.height() >= LINES_PER_TABLE {
            output.table(&std::mem::take(table))?;
        }
    }
    output.table(&table.unwrap_or_default())?;
    output.flush()
}

fn add_rows(table: &mut TextTable, finding: &Finding) {
    let style = kind_style(finding.kind);
    let (mut kind, service) = (name(finding.kind), finding.service_name.as_str());
    if finding.changed_since_export {
        kind.push_str(", changed since the export");
    }
    let difference = finding.difference();
    let Some(actual) = &difference.actual else {
        return table.styled_row(style, &[&kind, service, &finding.key]);
    };
    for ((field, expected), actual) in difference.expected.iter().zip(actual.values()) {
        let [actual, expected] = [actual, expected].map(|it| it.as_deref().unwrap_or("(none)"));
        let cells = [&kind, service, &finding.key, field, actual, expected];
        table.styled_row(style.clone(), &cells);
    }
}
