//! A prepared set of actions, whose search touches only those that could win.
//!
//! Rows are grouped by similarity, and each group holds its rows' offsets from its centre at four
//! bits a feature. A search then rules rows out at four levels, each dearer than the last:
//!
//! 1. a whole group, by the ball around its centre;
//! 2. all but a group's shortlist, if theta has moved little since that was drawn up;
//! 3. single rows, by their codes and the widths they had when last scored;
//! 4. the rest, by their exact scores.

pub(super) mod backoff;
pub(super) mod cache;
pub(super) mod group_search;
pub(super) mod grouping;
pub(super) mod index;
pub(super) mod quantised_query;
pub(super) mod shortlist;
