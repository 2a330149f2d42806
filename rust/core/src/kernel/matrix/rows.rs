//! A caller's matrix, read in place.

use std::ops::Range;

use super::chunks::{Element, SelectedRows, each_chunk};
use super::selection::RowSelection;
use crate::kernel::simd::{Isa, Pack, Padded, prefetch};
use crate::kernel::threads;
use crate::{Cancel, Error, Result, limits};

/// Row-major values in either precision.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// Float64.
    Double(&'a [f64]),
    /// Float32, which is widened as it is read.
    Single(&'a [f32]),
}

/// Runs `$body` with the slice inside `$values`, whichever its precision.
macro_rules! typed {
    ($values:expr, |$slice:ident| $body:expr) => {
        match $values {
            $crate::kernel::Values::Double($slice) => $body,
            $crate::kernel::Values::Single($slice) => $body,
        }
    };
}
pub(crate) use typed;

/// A row-major matrix whose entries have not been checked yet.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    pub(crate) values: Values<'a>,
    len: usize,
    dim: usize,
    name: &'static str,
    layout: Layout,
}

/// Where the rows sit in the caller's argument, for error messages.
#[derive(Clone, Copy, Debug)]
enum Layout {
    Vector,
    Matrix,
    InStack(u32),
}

impl<'a> Rows<'a> {
    /// `len` rows of `dim` values, which errors call `name`.
    #[inline]
    pub fn new(name: &'static str, values: Values<'a>, len: usize, dim: usize) -> Self {
        assert_eq!(Some(typed!(values, |slice| slice.len())), len.checked_mul(dim));
        Self { values, len, dim, name, layout: Layout::Matrix }
    }

    /// Float64 rows of `dim` values, where `dim` is not 0.
    #[inline]
    pub fn doubles(name: &'static str, values: &'a [f64], dim: usize) -> Self {
        Self::new(name, Values::Double(values), values.len() / dim, dim)
    }

    /// No rows and no columns.
    #[inline]
    pub fn empty() -> Self {
        Self::new("nothing", Values::Double(&[]), 0, 0)
    }

    /// A single row that the caller sees as a vector.
    #[inline]
    pub fn vector(name: &'static str, values: Values<'a>) -> Self {
        let dim = typed!(values, |slice| slice.len());
        Self { values, len: 1, dim, name, layout: Layout::Vector }
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of columns.
    #[inline]
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The `index`-th matrix of a stack of matrices with `height` rows each.
    pub fn in_stack(&self, index: usize, height: usize) -> Self {
        let layout = Layout::InStack(index as u32);
        Self { layout, ..self.slice(index * height..(index + 1) * height) }
    }

    /// Some of the rows. Errors number them from 0.
    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let span = rows.start * self.dim..rows.end * self.dim;
        let values = match self.values {
            Values::Double(slice) => Values::Double(&slice[span]),
            Values::Single(slice) => Values::Single(&slice[span]),
        };
        Self { values, len: rows.len(), ..*self }
    }

    /// Checks that each row has `dim` features.
    #[inline]
    pub fn check_dim(&self, dim: usize) -> Result<()> {
        if self.dim == dim || (self.len, self.dim) == (0, 0) {
            return Ok(());
        }
        Err(Error::must_be(format_args!("the number of features in {}", self.name), dim, self.dim))
    }

    /// Checks that there is a row to choose.
    #[inline]
    pub fn check_not_empty(&self) -> Result<()> {
        let place = format_args!("the number of rows in {}", self.name);
        limits::count(place, self.len, limits::MAX_ROWS).map(drop)
    }

    /// Checks the shape of a table of functions, and returns its number of actions.
    pub fn check_table_shape(&self) -> Result<usize> {
        self.check_not_empty()?;
        limits::count("the number of columns in table", self.dim(), limits::MAX_ARMS)
    }

    /// Checks the entries of the picked rows, naming the first that is out of range.
    pub fn check(&self, picks: RowSelection) -> Result<()> {
        for row in picks.iter() {
            typed!(self.values, |slice| self.check_row(row, &slice[row * self.dim..][..self.dim]))?;
        }
        Ok(())
    }

    /// The same for all rows, on all cores if they are many.
    pub fn check_all(&self, cancel: &Cancel) -> Result<()> {
        let each = 0.5 + self.dim as f64 / 6.0;
        let parts = RowSelection::range(0..self.len).chunks(threads::part_size(each, 1));
        threads::split(parts, each * self.len as f64, cancel, |(): &mut (), picks| {
            self.check(picks)
        })
    }

    /// A checked float64 copy.
    pub fn to_vec(&self) -> Result<Vec<f64>> {
        self.picked(RowSelection::range(0..self.len))
    }

    /// A checked float64 copy of the picked rows.
    pub fn picked(&self, picks: RowSelection) -> Result<Vec<f64>> {
        let mut values = limits::zeros(self.name, &[picks.len(), self.dim])?;
        for (out, row) in values.chunks_mut(self.dim.max(1)).zip(picks.iter()) {
            self.read(row, out)?;
        }
        Ok(values)
    }

    #[inline]
    pub(crate) fn check_row<E: Element>(&self, row: usize, values: &[E]) -> Result<()> {
        if values.iter().fold(true, |all, &x| all & (x.into().abs() <= limits::MAX_MAGNITUDE)) {
            return Ok(());
        }
        self.name_fault(row, values)
    }

    #[cold]
    fn name_fault<E: Element>(&self, row: usize, values: &[E]) -> Result<()> {
        let outer = match self.layout {
            Layout::Vector => String::new(),
            Layout::Matrix => format!("{row}, "),
            Layout::InStack(index) => format!("{index}, {row}, "),
        };
        for (column, &value) in values.iter().enumerate() {
            limits::magnitude(format_args!("{}[{outer}{column}]", self.name), value.into())?;
        }
        Ok(())
    }

    /// Copies one row to the start of `out`, and checks that copy, which no other thread can change.
    #[inline]
    pub fn read(&self, row: usize, out: &mut [f64]) -> Result<()> {
        let mut fits = true;
        typed!(self.values, |slice| {
            for (out, &value) in out.iter_mut().zip(&slice[row * self.dim..][..self.dim]) {
                *out = widen(value);
                fits &= out.abs() <= limits::MAX_MAGNITUDE;
            }
        });
        if fits { Ok(()) } else { self.name_fault(row, &out[..self.dim]) }
    }

    /// [`read`](Self::read) for the hot path, which overwrites every line that the row reaches.
    ///
    /// Whole-line stores can be forwarded to the whole-line loads that follow; scalar ones stall.
    #[inline(always)]
    pub fn load(&self, isa: Isa, row: usize, out: &mut Padded) -> Result<()> {
        let picks = RowSelection::range(row..row + 1);
        let lines = out.lines_mut();
        let suspect = typed!(self.values, |values| dispatch!(isa, |simd| {
            let mut squares = Pack::zero(simd);
            each_chunk::<_, _, 1>(
                simd,
                SelectedRows::new(values, self.dim, picks),
                #[inline(always)]
                |chunk, [x]| (lines[chunk], squares) = (x.line(), x.mul_add(x, squares)),
            );
            squares.not_below(Pack::splat(simd, SAFE_SQUARES)) != 0
        }));
        if suspect { self.check_row(row, &out[..self.dim]) } else { Ok(()) }
    }

    /// One entry, unchecked.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        match self.values {
            Values::Double(values) => values[row * self.dim + column],
            Values::Single(values) => values[row * self.dim + column].into(),
        }
    }

    /// Copies one row, unchecked, to the start of `out`.
    #[inline]
    pub fn copy(&self, row: usize, out: &mut [f64]) {
        typed!(self.values, |slice| {
            let values = &slice[row * self.dim..][..self.dim];
            out.iter_mut().zip(values).for_each(|(out, &value)| *out = widen(value));
        });
    }

    /// Starts to fetch a row that will be read soon.
    #[inline]
    pub fn prefetch(&self, row: usize) {
        typed!(self.values, |slice| prefetch(&slice[row * self.dim..][..self.dim.min(128)]));
    }
}

#[inline(always)]
fn widen<E: Element>(value: E) -> f64 {
    value.into()
}

/// A sum of squares below this proves that every entry in it is in range.
pub(crate) const SAFE_SQUARES: f64 = 0.99 * limits::MAX_MAGNITUDE * limits::MAX_MAGNITUDE;
