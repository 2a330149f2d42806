//! Policies against environments, without leaving Rust.
//!
//! Run `r` depends on the seed and `r` alone. The environment and the policy draw from separate
//! streams, so every policy meets the same instances and the same noise.

mod classification;
mod environment;
mod fixed_sets;
mod random_linear;
mod replay;
mod run;
mod template;

pub use classification::Classification;
pub use environment::{Environment, Episode, Outcome, check_choice};
pub use fixed_sets::{ActionMeans, FixedSets, RewardNoise};
pub use random_linear::RandomLinear;
pub use replay::{Log, Replays};
pub use run::Experiment;
pub use template::{Relabelled, Template};
