//! Rules over fixed, numbered actions, one to a file.

pub(super) mod beta_ts;
pub(super) mod finite_ts;
pub(super) mod finite_ucb;
pub(super) mod kl_ucb;
pub(super) mod rule;
pub(super) mod three_phase;
pub(super) mod ucb;
