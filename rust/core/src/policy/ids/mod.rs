//! Rules that mix two actions, by their regret and their information.

pub(super) mod asymptotic;
pub(super) mod gaps;
pub(super) mod gaussian;
pub(super) mod mix;
pub(super) mod screen;
