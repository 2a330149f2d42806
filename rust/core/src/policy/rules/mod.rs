//! Ranking rules, one to a file, for a shared model or for one an arm.

pub(super) mod ellipsoid_ucb;
pub(super) mod glm;
pub(super) mod lin_greedy;
pub(super) mod lin_ts;
pub(super) mod lin_ucb;
pub(super) mod oful;
pub(super) mod rand_ucb;
