//! An owned matrix, laid out for reading rows in any order.

use super::chunks::Element;
use super::rows::{Rows, Values, typed};
use super::selection::RowSelection;
use crate::kernel::threads;
use crate::{Cancel, Result, limits};

/// A checked copy of a caller's rows, in the caller's precision.
#[derive(Debug)]
pub struct OwnedRows {
    values: Owned,
    len: usize,
    dim: usize,
}

#[derive(Debug)]
enum Owned {
    Double(Buffer<f64>),
    Single(Buffer<f32>),
}

/// The values start at the first cache line of the vector.
#[derive(Debug)]
struct Buffer<T>(Vec<T>, std::ops::Range<usize>);

impl OwnedRows {
    /// Checks and copies the rows.
    pub fn new(rows: &Rows, cancel: &Cancel) -> Result<Self> {
        let values = match rows.values {
            Values::Double(values) => Owned::Double(Buffer::new(rows, values, cancel)?),
            Values::Single(values) => Owned::Single(Buffer::new(rows, values, cancel)?),
        };
        Ok(Self { values, len: rows.len(), dim: rows.dim() })
    }

    /// The values, row after row.
    #[inline]
    pub fn values(&self) -> Values<'_> {
        match &self.values {
            Owned::Double(Buffer(values, used)) => Values::Double(&values[used.clone()]),
            Owned::Single(Buffer(values, used)) => Values::Single(&values[used.clone()]),
        }
    }

    /// The rows, which errors call `name`.
    #[inline]
    pub fn rows(&self, name: &'static str) -> Rows<'_> {
        Rows::new(name, self.values(), self.len, self.dim)
    }

    /// The number of rows and of columns.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        [self.len, self.dim]
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        typed!(self.values(), |values| size_of_val(values))
    }
}

impl<T: Element + Send + Sync> Buffer<T> {
    fn new(rows: &Rows, source: &[T], cancel: &Cancel) -> Result<Self> {
        let mut values: Vec<T> = limits::zeros("the copy of the features", &[source.len() + 16])?;
        let start = values.as_ptr().align_offset(64).min(16);
        let used = start..start + source.len();
        prefer_huge_pages(&mut values);
        let size = (1_usize << 15).div_ceil(rows.dim());
        let outs = values[used.clone()].chunks_mut(size * rows.dim());
        let parts = RowSelection::range(0..rows.len()).chunks(size).zip(outs);
        threads::split(parts, source.len() as f64, cancel, |(): &mut (), (picks, out)| {
            out.copy_from_slice(&source[picks.get(0) * rows.dim()..][..out.len()]);
            picks.iter().zip(out.chunks(rows.dim())).try_for_each(|(row, x)| rows.check_row(row, x))
        })?;
        Ok(Self(values, used))
    }
}

/// With 4 KiB pages, every row of a large matrix that is read out of order misses the TLB.
fn prefer_huge_pages<T>(_values: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE: usize = 2 << 20;
        let (start, bytes) = (_values.as_mut_ptr().cast::<u8>(), size_of_val(_values));
        let skipped = start.align_offset(HUGE);
        if bytes >= 2 * HUGE && skipped < HUGE {
            // SAFETY: the range lies inside the slice, and this advice changes no contents.
            unsafe {
                libc::madvise(
                    start.add(skipped).cast(),
                    (bytes - skipped) / HUGE * HUGE,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
    }
}
