//! Each kind of model, joined to its rules and its search.

pub(super) mod directed;
pub(super) mod indexed;
pub(super) mod linear;
pub(super) mod per_arm;
pub(super) mod ranker;
pub(super) mod self_tuning;
