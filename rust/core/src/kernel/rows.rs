//! A caller's matrix, read in place, and the batches in which kernels take its rows.

use std::ops::Range;

use bytemuck::{Pod, cast};

use super::aligned::{Line, Padded};
use super::isa::{Isa, Lanes, prefetch};
use super::pack::Pack;
use crate::error::{Error, Result};
use crate::limits;

/// The most rows that one kernel call takes: a bit of a `u64` each.
pub const BATCH: usize = 64;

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
pub(super) use typed;

/// A row-major matrix whose entries have not been checked yet.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    pub(super) values: Values<'a>,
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
        limits::count(
            format_args!("the number of rows in {}", self.name),
            self.len,
            limits::MAX_ROWS,
        )
        .map(drop)
    }

    /// Checks the shape of a table of functions, and returns its number of actions.
    pub fn check_table_shape(&self) -> Result<usize> {
        self.check_not_empty()?;
        limits::count("the number of columns in table", self.dim(), limits::MAX_ARMS)
    }

    /// Checks the entries of the picked rows, naming the first that is out of range.
    pub fn check(&self, picks: Picks) -> Result<()> {
        for row in picks.iter() {
            typed!(self.values, |slice| self.check_row(row, &slice[row * self.dim..][..self.dim]))?;
        }
        Ok(())
    }

    /// A checked float64 copy.
    pub fn to_vec(&self) -> Result<Vec<f64>> {
        self.picked(Picks::range(0..self.len))
    }

    /// A checked float64 copy of the picked rows.
    pub fn picked(&self, picks: Picks) -> Result<Vec<f64>> {
        let mut values = limits::zeros(self.name, &[picks.len(), self.dim])?;
        for (out, row) in values.chunks_mut(self.dim.max(1)).zip(picks.iter()) {
            self.read(row, out)?;
        }
        Ok(values)
    }

    #[inline]
    pub(super) fn check_row<E: Element>(&self, row: usize, values: &[E]) -> Result<()> {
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
        let picks = Picks::range(row..row + 1);
        let lines = out.lines_mut();
        let suspect = typed!(self.values, |values| dispatch!(isa, |simd| {
            let mut squares = Pack::zero(simd);
            each_chunk::<_, _, 1>(
                simd,
                (values, self.dim),
                picks,
                0,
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

/// Which rows of a matrix to take, in order.
#[derive(Clone, Copy, Debug)]
pub enum Picks<'a> {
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

impl<'a> Picks<'a> {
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

/// What a kernel found for up to [`BATCH`] rows.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(super) scores: [Line; BATCH / 8],
    pub(super) widths: [Line; BATCH / 8],
    /// A bit for each position whose score is not below the floor.
    pub passed: u64,
    /// Whether some row may hold an entry out of range, and so needs [`Rows::check`].
    pub suspect: bool,
}

impl Batch {
    /// The score, or the bound on it, at each position.
    #[inline(always)]
    pub fn scores(&self) -> &[f64; BATCH] {
        bytemuck::cast_ref(&self.scores)
    }

    /// The width at each position, after [`Tile::score`](super::Tile::score).
    #[inline(always)]
    pub fn widths(&self) -> &[f64; BATCH] {
        bytemuck::cast_ref(&self.widths)
    }

    /// Records the outcome for `len` rows, of which there is at least one.
    #[inline(always)]
    pub(super) fn conclude(&mut self, len: usize, passed: u64, suspect: bool) {
        (self.passed, self.suspect) = (passed & (u64::MAX >> (BATCH - len)), suspect);
    }
}

/// The positions of the ones in `bits`, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

#[inline(always)]
fn widen<E: Element>(value: E) -> f64 {
    value.into()
}

/// A sum of squares below this proves that every entry in it is in range.
pub(super) const SAFE_SQUARES: f64 = 0.99 * limits::MAX_MAGNITUDE * limits::MAX_MAGNITUDE;

/// A precision in which callers store rows.
pub(super) trait Element: Pod + Into<f64> {
    fn full<S: Lanes>(simd: S, values: [Self; 8]) -> S::Regs;
    fn head<S: Lanes>(simd: S, values: &[Self]) -> S::Regs;
}

impl Element for f64 {
    #[inline(always)]
    fn full<S: Lanes>(_: S, values: [Self; 8]) -> S::Regs {
        cast(values)
    }

    #[inline(always)]
    fn head<S: Lanes>(simd: S, values: &[Self]) -> S::Regs {
        simd.head_f64(values)
    }
}

impl Element for f32 {
    #[inline(always)]
    fn full<S: Lanes>(simd: S, values: [Self; 8]) -> S::Regs {
        simd.widen(values)
    }

    #[inline(always)]
    fn head<S: Lanes>(simd: S, values: &[Self]) -> S::Regs {
        simd.head_f32(values)
    }
}

/// The `count` rows that a sequential scan will want after the `count` from position `first`.
#[inline(always)]
pub(super) fn rows_after<'a, E: Element>(
    (values, dim): (&'a [E], usize),
    picks: Picks,
    first: usize,
    count: usize,
) -> &'a [u8] {
    let Picks::Range { start, .. } = picks else { return &[] };
    let rest = values.get((start + first + count) * dim..).unwrap_or_default();
    bytemuck::cast_slice(&rest[..rest.len().min(count * dim)])
}

/// The loop skeleton: calls `visit(chunk, packs)` for each 8 columns of `N` rows, zero padded.
///
/// The rows are the picks from position `first` on; past the end, the last pick is repeated.
#[inline(always)]
pub(super) fn each_chunk<S: Lanes, E: Element, const N: usize>(
    simd: S,
    (values, dim): (&[E], usize),
    picks: Picks,
    first: usize,
    mut visit: impl FnMut(usize, [Pack<S>; N]),
) {
    let mut starts = [values.as_ptr(); N];
    match picks {
        Picks::Range { start, len } if first + N <= len => {
            let block = &values[(start + first) * dim..][..N * dim];
            for (r, start) in starts.iter_mut().enumerate() {
                *start = block.as_ptr().wrapping_add(r * dim);
            }
        }
        Picks::List(rows) if first + N <= rows.len() => {
            for (start, &row) in starts.iter_mut().zip(&rows[first..][..N]) {
                *start = values[row as usize * dim..][..dim].as_ptr();
            }
        }
        _ => {
            for (r, start) in starts.iter_mut().enumerate() {
                *start =
                    values[picks.get((first + r).min(picks.len() - 1)) * dim..][..dim].as_ptr();
            }
        }
    }
    let mut packs = [Pack::zero(simd); N];
    for chunk in 0..dim / 8 {
        for r in 0..N {
            // SAFETY: each start heads `dim` values, by the slicing above, and this chunk is whole.
            let chunk = unsafe { starts[r].add(8 * chunk).cast::<[E; 8]>().read() };
            packs[r] = Pack::new(simd, E::full(simd, chunk));
        }
        visit(chunk, packs);
    }
    if dim % 8 != 0 {
        for r in 0..N {
            // SAFETY: each start heads `dim` values, and these are the last `dim % 8` of them.
            let rest = unsafe { std::slice::from_raw_parts(starts[r].add(dim / 8 * 8), dim % 8) };
            packs[r] = Pack::new(simd, E::head(simd, rest));
        }
        visit(dim / 8, packs);
    }
}
