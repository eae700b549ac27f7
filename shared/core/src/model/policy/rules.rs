//! Rules: exceptions to the policy by bucket and prefix, read from TOML. `docs/rules.md` describes
//! the file.

use super::CacheControl;
use super::lists::plain_type;
use crate::model::services::{is_bucket_name, not_a_bucket_name};
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// The rules of one file, in its order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules(Vec<Rule>);

/// Why a rules file was refused.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct RulesError {
    line: usize,
    problem: String,
}

/// What to do about an unsafe object that has no record, the strictest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unrecorded {
    /// Make it a download of opaque bytes.
    Guard,
    /// Count it, and leave it as it is.
    Report,
    /// Neither. It is meant to be a page.
    Ignore,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RulesFile {
    #[serde(default)]
    rule: Vec<Rule>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    bucket: Option<BucketName>,
    #[serde(default)]
    prefix: String,
    inline: Option<Vec<PlainType>>,
    cache_control: Option<CacheControl>,
    unrecorded: Option<Unrecorded>,
}

/// The combined settings of the rules that match one object.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RuleSettings<'a> {
    /// The types to show inline, whatever the lists say.
    pub inline: &'a [PlainType],
    /// The `Cache-Control` to give.
    pub cache_control: Option<&'a CacheControl>,
    /// What to do about an unsafe object that has no record.
    pub unrecorded: Option<Unrecorded>,
}

impl Rules {
    /// The buckets that rules name, so that a misspelt one can be pointed out.
    pub fn buckets(&self) -> impl Iterator<Item = &str> {
        (self.0.iter()).filter_map(|rule| Some(rule.bucket.as_ref()?.0.as_str()))
    }

    /// Applies every matching rule. A later one overrides an earlier one, setting by setting.
    pub(super) fn settings_for(&self, bucket: &str, key: &str) -> RuleSettings<'_> {
        let matching = self.0.iter().filter(|rule| {
            key.starts_with(&rule.prefix) && rule.bucket.as_ref().is_none_or(|it| it.0 == bucket)
        });
        matching.fold(RuleSettings::default(), |earlier, rule| RuleSettings {
            inline: rule.inline.as_deref().unwrap_or(earlier.inline),
            cache_control: rule.cache_control.as_ref().or(earlier.cache_control),
            unrecorded: rule.unrecorded.or(earlier.unrecorded),
        })
    }
}

impl FromStr for Rules {
    type Err = RulesError;

    fn from_str(text: &str) -> Result<Self, RulesError> {
        let file: RulesFile = toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            RulesError {
                line: 1 + before.filter(|byte| *byte == b'\n').count(),
                problem: with_advice(error.message()),
            }
        })?;
        Ok(Self(file.rule))
    }
}

/// The parser's message, with how to write rules and lists if it is about those.
fn with_advice(problem: &str) -> String {
    if problem.contains("expected a sequence") || problem.contains("`rule`") {
        return format!(
            "{problem}. Begin each rule with a line `[[rule]]`, and write a list as \
             `inline = [\"video/mp4\"]`"
        );
    }
    problem.to_owned()
}

/// A `type/subtype` in lower case, without wildcards or parameters.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct PlainType(String);

impl TryFrom<String> for PlainType {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        plain_type(&text).map(Self)
    }
}

impl AsRef<str> for PlainType {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct BucketName(String);

impl TryFrom<String> for BucketName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if is_bucket_name(&text) {
            Ok(Self(text))
        } else {
            Err(not_a_bucket_name(&text))
        }
    }
}
