//! Policies: one generic [`Policy`], over a [`Learner`] that joins a model to a short rule.

mod any;
mod arguments;
mod batch;
mod generic;
mod ids;
mod index;
mod learner;
mod learners;
mod lineage;
mod load;
mod per_arm;
mod propensity;
mod recipe;
mod registry;
mod rule;
mod rules;

pub use any::{AnyPolicy, Names, Player};
pub use arguments::{ArgumentSource, Arguments, Kind};
pub use batch::{Availability, Requests};
pub use generic::Policy;
pub use ids::asymptotic::AsymptoticIds;
pub use ids::gaussian::Ids;
pub use index::finite_ts::{FiniteTs, is_bernoulli};
pub use index::finite_ucb::FiniteUcb;
pub use index::rule::IndexRule;
pub use index::three_phase::ThreePhase;
pub use learner::{Example, Examples, Learner, Merge, Work};
pub use learners::directed::Directed;
pub use learners::indexed::Indexed;
pub use learners::linear::Linear;
pub use learners::per_arm::{NamedArms, PerArm};
pub use load::load;
pub use per_arm::{named_arms, per_arm};
pub use propensity::PropensityOptions;
pub use recipe::{ArrayArgument, Recipe, Value};
pub use registry::{CLASSES, Registry};
