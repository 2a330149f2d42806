//! The plain scan, which reads every row once.

pub(super) mod backoff;
pub(super) mod plain;
pub(super) mod spectral_bound;
pub(super) mod stages;
