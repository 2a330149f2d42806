//! What a caller shows a policy, before it has been matched to the policy's columns.

use eluder_core::Error;
use eluder_core::search::{Offer, Offers};
use pyo3::prelude::*;

use crate::action_set::ActionSet;
use crate::arrays::{Array, FEATURES, MATRIX, STACK};
use crate::columns::{Columns, adopt, conflict};
use crate::errors::raise;
use crate::scalars::Any;

/// An argument that becomes an [`Offer`], or many of them.
pub enum Shown<'a, 'py> {
    /// One action, a set of them, or a stack of sets.
    Actions(Array<'py>),
    Prepared(&'a ActionSet),
    /// One context or many.
    Contexts(Array<'py>),
    Nothing,
}

impl<'a, 'py> Shown<'a, 'py> {
    #[inline(always)]
    pub fn actions(value: Any<'a, 'py>) -> PyResult<Self> {
        match value.cast_exact::<ActionSet>() {
            Ok(set) => Ok(Self::Prepared(set.get())),
            Err(_) => Array::read("actions", value, &[MATRIX]).map(Self::Actions),
        }
    }

    pub fn action_sets(name: &'static str, value: Any<'a, 'py>) -> PyResult<Self> {
        Array::read(name, value, &[STACK]).map(Self::Actions)
    }

    #[inline(always)]
    pub fn context(value: Any<'a, 'py>) -> PyResult<Self> {
        Array::read("context", value, &[FEATURES]).map(Self::Contexts)
    }

    pub fn contexts(value: Any<'a, 'py>) -> PyResult<Self> {
        Array::read("contexts", value, &[MATRIX]).map(Self::Contexts)
    }

    /// One context or many.
    pub fn any_contexts(value: Any<'a, 'py>) -> PyResult<Self> {
        Array::read("context", value, &[FEATURES, MATRIX]).map(Self::Contexts)
    }

    /// Whether it has the contexts of many decisions.
    pub fn has_many_contexts(&self) -> bool {
        matches!(self, Self::Contexts(array) if array.ndim() == 2)
    }

    /// Its rows, with their columns in the order of `known` if both have names.
    #[inline(always)]
    pub fn offer(&mut self, known: &Columns) -> PyResult<Offer<'_>> {
        match self {
            Self::Actions(array) => array.rows_like(known).map(Offer::Rows),
            Self::Contexts(array) => array.rows_like(known).map(Offer::Context),
            // Its rows carry no names, so `update(actions[i], ...)` could not follow a reordering.
            Self::Prepared(set) if conflict(known, &set.columns) => Err(raise(Error::Invalid(
                "an ActionSet must have the policy's columns in the policy's order: \
                 build it from frame[list(policy.columns)]"
                    .to_owned(),
            ))),
            Self::Prepared(set) => Ok(Offer::Catalogue(&set.catalogue)),
            Self::Nothing => Ok(Offer::Indices),
        }
    }

    /// The same for many decisions, `count` of them if it has no rows. A set of actions is one a row.
    pub fn offers(&mut self, known: &Columns, count: usize) -> PyResult<Offers<'_>> {
        let stack = match self {
            Self::Actions(array) if array.ndim() == 3 => Some(array.shape()),
            _ => None,
        };
        let offer = self.offer(known)?;
        let rows = offer.rows();
        let [sets, height, _] = stack.unwrap_or([rows.len(), 1, 0]);
        Ok(match offer {
            Offer::Rows(_) | Offer::Catalogue(_) => Offers::Sets { rows, count: sets, height },
            Offer::Context(_) => Offers::Contexts(rows),
            Offer::Indices => Offers::Indices(count),
        })
    }

    /// Gives its names to a policy that has none, and has learnt from it.
    #[inline]
    pub fn teach_columns(&self, known: &mut Columns) {
        match self {
            Self::Actions(array) | Self::Contexts(array) => adopt(known, array.columns()),
            _ => self.lend_columns(known),
        }
    }

    /// Gives a policy that has no names those of a prepared set, whose rows it will learn without them.
    #[inline]
    pub fn lend_columns(&self, known: &mut Columns) {
        if let Self::Prepared(set) = self {
            adopt(known, &set.columns);
        }
    }
}
