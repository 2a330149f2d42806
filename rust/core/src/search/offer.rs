//! All that a decision can be shown.

use std::sync::Arc;

use super::catalogue::index::Catalogue;
use crate::kernel::Rows;
use crate::{Cancel, Result};

/// What one decision is shown.
#[derive(Clone, Copy)]
pub enum Offer<'a> {
    /// Actions as rows of features, which may never be seen again.
    Rows(Rows<'a>),
    /// Actions that are offered many times.
    Catalogue(&'a Arc<Catalogue>),
    /// One row of features, at which to choose one of the policy's own arms.
    Context(Rows<'a>),
    /// Nothing, as the actions are fixed and numbered.
    Indices,
}

impl<'a> Offer<'a> {
    /// The features, of which there may be none.
    #[inline(always)]
    pub fn rows(&self) -> Rows<'a> {
        match self {
            Self::Rows(rows) | Self::Context(rows) => *rows,
            Self::Catalogue(catalogue) => catalogue.rows(),
            Self::Indices => Rows::empty(),
        }
    }

    /// The number of rows and of features, which is quicker to find than the rows.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        match self {
            Self::Rows(rows) | Self::Context(rows) => [rows.len(), rows.dim()],
            Self::Catalogue(catalogue) => catalogue.features().shape(),
            Self::Indices => [0, 0],
        }
    }
}

/// What each of many decisions is shown.
#[derive(Clone, Copy)]
pub enum Offers<'a> {
    /// Equal sets of actions, one after another.
    Sets {
        /// The actions of all sets.
        rows: Rows<'a>,
        /// The number of sets.
        count: usize,
        /// The actions in each.
        height: usize,
    },
    /// A context each.
    Contexts(Rows<'a>),
    /// Nothing, this many times.
    Indices(usize),
}

impl<'a> Offers<'a> {
    /// The number of decisions.
    #[inline]
    pub fn count(&self) -> usize {
        match self {
            Self::Sets { count, .. } | Self::Indices(count) => *count,
            Self::Contexts(rows) => rows.len(),
        }
    }

    /// The rows that each is shown.
    pub fn height(&self) -> usize {
        match self {
            Self::Sets { height, .. } => *height,
            Self::Contexts(_) => 1,
            Self::Indices(_) => 0,
        }
    }

    /// The features of all decisions.
    #[inline]
    pub fn rows(&self) -> Rows<'a> {
        match self {
            Self::Sets { rows, .. } | Self::Contexts(rows) => *rows,
            Self::Indices(_) => Rows::empty(),
        }
    }

    /// The same decisions, with other features.
    pub fn with_rows<'b>(&self, rows: Rows<'b>) -> Offers<'b> {
        match *self {
            Self::Sets { count, height, .. } => Offers::Sets { rows, count, height },
            Self::Contexts(_) => Offers::Contexts(rows),
            Self::Indices(count) => Offers::Indices(count),
        }
    }

    /// Checks all features, naming a fault by its place in the caller's argument.
    pub fn check(&self, cancel: &Cancel) -> Result<()> {
        match self {
            Self::Sets { count, .. } => {
                (0..*count).try_for_each(|index| self.get(index).rows().check_all(cancel))
            }
            _ => self.rows().check_all(cancel),
        }
    }

    /// What one of them is shown.
    #[inline]
    pub fn get(&self, index: usize) -> Offer<'a> {
        match self {
            Self::Sets { rows, height, .. } => Offer::Rows(rows.in_stack(index, *height)),
            Self::Contexts(rows) => Offer::Context(rows.slice(index..index + 1)),
            Self::Indices(_) => Offer::Indices,
        }
    }
}
