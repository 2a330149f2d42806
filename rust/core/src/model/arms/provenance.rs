//! Where an arm's data came from, which decides how it may be merged.

use crate::{Error, Result};

const COPIED_TWICE: &str = "was copied from another in both policies, whose data would count twice: \
                            copy it before they part, and pass that state as base";
const RESTARTED: &str = "must have kept what it knew in base, but it has started afresh";

/// How an arm that has data came by its first.
#[derive(Clone, Copy, Debug)]
pub(in crate::model) struct Provenance {
    /// Whether it began as a copy of another arm.
    pub copied: bool,
    /// The whole model's count before the arm had data.
    pub since: u64,
}

impl Provenance {
    /// For an arm that learns its first row when the model has this count.
    pub fn fresh(since: u64) -> Self {
        Self { copied: false, since }
    }

    /// For one that is copied then.
    pub fn copy(since: u64) -> Self {
        Self { copied: true, since }
    }

    /// Whether this is the arm `start` of a model that had this count, and not a later one of its name.
    fn continues(self, start: Self, count: u64) -> bool {
        self.copied == start.copied
            && if self.copied { self.since == start.since } else { self.since < count }
    }
}

/// Where one arm of a merged model is, in each of the three that it is merged from.
#[derive(Clone, Copy, Debug)]
pub struct ArmMatch {
    /// In the model that is merged into.
    pub own: Option<usize>,
    /// In the model that is added.
    pub other: Option<usize>,
    /// In the state that both started from.
    pub base: Option<usize>,
}

/// What one arm of a merged model holds.
pub(in crate::model) enum MergedArm {
    /// What it has in the model that is merged into, which may be nothing.
    Own,
    /// What it has in the other.
    Added,
    /// Both, less what it had in the base.
    Sum(Provenance),
}

impl ArmMatch {
    /// What the arm number `at` holds, given its provenance wherever it has data.
    pub(in crate::model) fn merged(
        &self,
        at: usize,
        provenances: [Option<Provenance>; 3],
        base_count: u64,
    ) -> Result<MergedArm> {
        match provenances {
            _ if self.other.is_none() => Ok(MergedArm::Own),
            [_, None, None] => Ok(MergedArm::Own),
            [None, _, None] => Ok(MergedArm::Added),
            [Some(own), Some(added), None] if own.copied && added.copied => {
                Err(Error::Arm(at, COPIED_TWICE))
            }
            [Some(own), Some(added), None] => {
                Ok(MergedArm::Sum(Provenance { copied: own.copied || added.copied, ..own }))
            }
            [Some(own), Some(added), Some(start)] if added.continues(start, base_count) => {
                Ok(MergedArm::Sum(own))
            }
            _ => Err(Error::Arm(at, RESTARTED)),
        }
    }
}
