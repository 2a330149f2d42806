//! The time limit of a search.

use std::time::{Duration, Instant};

use crate::{Cancel, Error, Result};

/// When to settle for a bracket.
#[derive(Clone, Copy)]
pub(crate) struct Clock<'a> {
    end: Option<Instant>,
    pub(crate) cancel: &'a Cancel<'a>,
}

impl<'a> Clock<'a> {
    pub(crate) fn new(seconds: f64, cancel: &'a Cancel) -> Result<Self> {
        if seconds.is_nan() || seconds <= 0.0 {
            return Err(Error::must_be("time_limit", "above 0", format_args!("{seconds:?}")));
        }
        Ok(Self {
            end: Duration::try_from_secs_f64(seconds)
                .ok()
                .and_then(|limit| Instant::now().checked_add(limit)),
            cancel,
        })
    }

    /// A clock that runs out after this share of the time left.
    pub(super) fn share(&self, share: f64) -> Self {
        let now = Instant::now();
        Self {
            end: self.end.map(|end| now + end.saturating_duration_since(now).mul_f64(share)),
            ..*self
        }
    }

    /// Fails as cancelled when the time is up too. [`Self::allow`] tells the two apart.
    pub(crate) fn check(&self) -> Result<()> {
        self.cancel.check()?;
        if self.end.is_some_and(|end| Instant::now() >= end) {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    /// The result of a search, or `None` if it merely ran out of time.
    pub(crate) fn allow<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Error::Cancelled) => self.cancel.check().map(|()| None),
            other => other.map(Some),
        }
    }
}
