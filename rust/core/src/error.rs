//! The one error type.

use std::fmt::Display;

/// Why a call did nothing.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument has a wrong value or shape. The text starts with the argument's name.
    #[error("{0}")]
    Invalid(String),
    /// The operation does not apply to this kind of policy or environment.
    #[error("{0}")]
    Unsupported(String),
    /// Something is wrong with an arm, which only the caller knows the name of.
    #[error("the arm {0} {1}")]
    Arm(usize, &'static str),
    /// The system refused an allocation.
    #[error("not enough memory for {0}")]
    Memory(&'static str),
    /// The caller asked the job to stop.
    #[error("cancelled")]
    Cancelled,
    /// A policy or an environment from outside this crate failed.
    #[error(transparent)]
    Foreign(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// "`place` must be `requirement`, got `value`".
    #[cold]
    pub fn must_be(place: impl Display, requirement: impl Display, value: impl Display) -> Self {
        Self::Invalid(format!("{place} must be {requirement}, got {value}"))
    }
}
