//! The search for the best arms at a context.

pub(super) mod batched_argmax;
pub(super) mod cache;
pub(super) mod contexts;
