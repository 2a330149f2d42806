//! What is plausible, given the data: means, widths and draws.

mod arms;
mod batch;
pub mod cost;
mod family;
mod finite;
mod footprint;
mod forgetting;
mod glm;
mod merge;
mod observations;
mod prior;
mod pulls;
mod reward_stats;
mod ridge;
mod saving;
mod shared;
mod span;
mod tuning;

pub use arms::{ArmMatch, ArmsModel};
pub use family::Family;
pub use finite::{Costs, FunctionTable};
pub use footprint::Footprint;
pub use merge::not_a_base;
pub use observations::Observations;
pub use prior::Prior;
pub use pulls::Pulls;
pub use reward_stats::RewardStats;
pub use ridge::{Draw, Quantity, Ridge, Spread};
pub use shared::{SharedModel, Version};
pub use span::Span;
pub use tuning::{LearntPrior, Posterior, Scaling, Tuning, Update};
