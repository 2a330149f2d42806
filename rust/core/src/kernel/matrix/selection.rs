//! Some rows of a matrix, by number.

use std::ops::Range;

/// Which rows of a matrix to take, in order.
#[derive(Clone, Copy, Debug)]
pub enum RowSelection<'a> {
    /// `len` consecutive rows.
    Range {
        /// The first row.
        start: usize,
        /// The number of rows.
        len: usize,
    },
    /// The listed rows.
    List(&'a [u32]),
}

impl<'a> RowSelection<'a> {
    /// The rows of a range.
    #[inline(always)]
    pub fn range(rows: Range<usize>) -> Self {
        Self::Range { start: rows.start, len: rows.len() }
    }

    /// How many rows are picked.
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Self::Range { len, .. } => len,
            Self::List(rows) => rows.len(),
        }
    }

    /// Whether no row is picked.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The row at a position.
    #[inline(always)]
    pub fn get(self, position: usize) -> usize {
        match self {
            Self::Range { start, .. } => start + position,
            Self::List(rows) => rows[position] as usize,
        }
    }

    /// At most `most` picks, from position `first` on.
    #[inline(always)]
    pub fn part(self, first: usize, most: usize) -> Self {
        let len = most.min(self.len() - first);
        match self {
            Self::Range { start, .. } => Self::Range { start: start + first, len },
            Self::List(rows) => Self::List(&rows[first..first + len]),
        }
    }

    /// The same rows, which must be in order, as a range if they are one. That is read faster.
    #[inline(always)]
    pub fn tightened(self) -> Self {
        match self {
            Self::List(rows @ &[first, .., last]) if (last - first) as usize + 1 == rows.len() => {
                Self::Range { start: first as usize, len: rows.len() }
            }
            _ => self,
        }
    }

    /// Consecutive parts of at most `most` picks.
    #[inline(always)]
    pub fn chunks(self, most: usize) -> impl ExactSizeIterator<Item = Self> + Send + 'a {
        (0..self.len().div_ceil(most)).map(move |index| self.part(index * most, most))
    }

    /// The rows.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = usize> + 'a {
        (0..self.len()).map(move |position| self.get(position))
    }
}
