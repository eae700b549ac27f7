//! Decides what follows a failed attempt: another one, giving up on the object, or the end of the
//! run.

use blobsync_core::model::storage_error::{Diagnosis, StorageError};
use std::time::Duration;

/// A bucket that denies this many objects in a row would deny the rest too.
const DENIALS_TO_STOP: u32 = 50;
/// How long every call to a bucket may fail before the run stops.
const OUTAGE: Duration = Duration::from_mins(10);
/// The same for a bucket that has never answered, and for a token that cannot be renewed. Either is
/// more likely a fault of the setup.
const SHORT_OUTAGE: Duration = Duration::from_secs(30);

/// What to do after a failed attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureAction {
    /// Try the object again after a backoff.
    Retry,
    /// Give up on this object, and go on with the others.
    GiveUp,
    /// End the run, since the other objects would fail too.
    Stop,
}

/// One bucket's recent failures, which tell one object's trouble from the whole bucket's.
#[derive(Debug, Default)]
pub struct FailureTracker {
    has_answered: bool,
    failing_since: Option<Duration>,
    denials_in_a_row: u32,
}

impl FailureTracker {
    /// Notes an attempt that did not fail.
    pub fn clear(&mut self) {
        *self = Self {
            has_answered: true,
            ..Self::default()
        };
    }

    /// Notes a failure at the time `now`. An object that an earlier run left unfinished was
    /// probably denied then too, so its denial does not count against the bucket.
    pub fn add(
        &mut self,
        error: &StorageError,
        was_left_unfinished: bool,
        now: Duration,
    ) -> FailureAction {
        match (error, error.diagnosis()) {
            (StorageError::Conflict(_), _) => FailureAction::Retry,
            (StorageError::Rejected(_), _) => FailureAction::GiveUp,
            (StorageError::Denied(_), None | Some(Diagnosis::Constraint))
            | (_, Some(Diagnosis::Intercepted)) => {
                self.denials_in_a_row += u32::from(!was_left_unfinished);
                if self.denials_in_a_row < DENIALS_TO_STOP {
                    FailureAction::GiveUp
                } else {
                    FailureAction::Stop
                }
            }
            (StorageError::Unavailable { .. }, _) if self.has_answered => {
                self.retry_for(OUTAGE, now)
            }
            (StorageError::Unavailable { .. }, _) => self.retry_for(SHORT_OUTAGE, now),
            (StorageError::Credentials(_), _) if self.has_answered => {
                self.retry_for(SHORT_OUTAGE, now)
            }
            _ => FailureAction::Stop,
        }
    }

    fn retry_for(&mut self, longest: Duration, now: Duration) -> FailureAction {
        if now < *self.failing_since.get_or_insert(now) + longest {
            FailureAction::Retry
        } else {
            FailureAction::Stop
        }
    }
}

/// The error, and what to do about it where that is known. Only a denial keeps the service's own
/// text, since any other may quote a custom value.
pub fn describe(error: &StorageError) -> String {
    let problem = match error {
        StorageError::Denied(_) => error.to_string(),
        _ => error.for_log(),
    };
    let advice = match (error, error.diagnosis()) {
        (StorageError::Credentials(_), _) | (_, Some(Diagnosis::TokenRefused)) => {
            "renew your Google credentials"
        }
        (_, Some(Diagnosis::RequesterPays)) => "blobsync does not support requester pays",
        (_, Some(Diagnosis::Intercepted)) => "check any proxy or firewall on the way to GCS",
        (_, Some(Diagnosis::Constraint)) => "ask the bucket's administrator to allow the write",
        (StorageError::Denied(_), _) => {
            "your Google identity needs storage.objects.get and storage.objects.update"
        }
        (StorageError::BucketMissing(_), _) => "check the plan's bucket and STORAGE_EMULATOR_HOST",
        _ => return problem,
    };
    format!("{problem} ({advice})")
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Duration = Duration::ZERO;

    #[test]
    fn only_denials_in_a_row_stop_a_run() {
        let (mut failures, denied) = (FailureTracker::default(), StorageError::Denied("no".into()));
        for _ in 0..3 {
            failures.clear();
            for _ in 1..DENIALS_TO_STOP {
                assert_eq!(failures.add(&denied, false, START), FailureAction::GiveUp);
            }
        }
        assert_eq!(failures.add(&denied, true, START), FailureAction::GiveUp);
        assert_eq!(failures.add(&denied, false, START), FailureAction::Stop);
    }

    #[test]
    fn an_outage_is_waited_out_for_longer_once_the_bucket_has_answered() {
        let (mut failures, down) = (FailureTracker::default(), StorageError::unavailable("down"));
        assert_eq!(failures.add(&down, false, START), FailureAction::Retry);
        assert_eq!(
            failures.add(&down, false, SHORT_OUTAGE),
            FailureAction::Stop
        );
        failures.clear();
        assert_eq!(failures.add(&down, false, OUTAGE), FailureAction::Retry);
        assert_eq!(
            failures.add(&down, false, OUTAGE + SHORT_OUTAGE),
            FailureAction::Retry
        );
        assert_eq!(failures.add(&down, false, OUTAGE * 2), FailureAction::Stop);
    }

    #[test]
    fn a_token_is_waited_for_only_if_there_has_been_one() {
        let (mut failures, error) = (
            FailureTracker::default(),
            StorageError::Credentials("no".into()),
        );
        assert_eq!(failures.add(&error, false, START), FailureAction::Stop);
        failures.clear();
        assert_eq!(failures.add(&error, false, START), FailureAction::Retry);
        assert_eq!(
            failures.add(&error, false, SHORT_OUTAGE),
            FailureAction::Stop
        );
    }
}
