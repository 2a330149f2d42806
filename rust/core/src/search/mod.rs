//! Exact argmax and top-k.
//!
//! Every shortcut here yields an upper bound on a score. Whatever a bound cannot rule out is
//! scored in float64 by one routine, so the answer never depends on the shortcuts taken.

mod available;
mod call;
mod catalogue;
mod envelope;
mod offer;
mod per_arm;
mod query;
mod ranking;
mod rows;
mod scan;
mod ties;
mod top_k;
mod win_counts;

pub use available::{Available, uniform_scores};
pub use call::{Call, Request};
pub use catalogue::index::Catalogue;
pub use envelope::{Line, winning_chances};
pub use offer::{Offer, Offers};
pub use per_arm::batched_argmax::{ArgmaxWorkspace, BatchedArgmax};
pub use per_arm::cache::{ArmsCache, PreparedArms};
pub use per_arm::contexts::ContextBatch;
pub use query::{Query, evaluate};
pub use ranking::{Draws, Evidence, Radius, RandomOptimism, Ranking};
pub use rows::RowSearch;
pub use scan::spectral_bound::SpectralBound;
pub use top_k::TopK;
