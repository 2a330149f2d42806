//! What batched decisions have in common.

use crate::kernel::threads;
use crate::search::{Available, Call, Offers, Request};
use crate::{Cancel, Error, Generator, Result, random};

/// Which candidates may be chosen, in each decision of a batch.
#[derive(Clone, Debug)]
pub enum Availability<'a> {
    /// The same in all of them.
    Same(Available),
    /// A row of bytes for each.
    Masks(&'a [u8]),
    /// A subset for each.
    Each(Vec<Available>),
}

impl Availability<'_> {
    /// Checks that each of `decisions` can choose `k` of `len` candidates.
    pub(super) fn check(&self, decisions: usize, len: usize, k: usize) -> Result<()> {
        let masks = match self {
            Self::Same(available) => return available.check(len, k),
            Self::Masks(masks) => masks,
            Self::Each(subsets) => {
                crate::limits::length("available", subsets.len(), decisions)?;
                Available::All.check(len, k)?;
                let short = subsets
                    .iter()
                    .map(|subset| subset.count(len))
                    .enumerate()
                    .find(|(_, count)| *count < k);
                return short.map_or(Ok(()), |(decision, count)| {
                    let place = format_args!("the length of available[{decision}]");
                    Err(Error::must_be(place, format_args!("at least {k}"), count))
                });
            }
        };
        crate::limits::length("available", masks.len(), decisions * len)?;
        Available::All.check(len, k)?;
        for (decision, mask) in masks.chunks(len).enumerate() {
            let count = mask.iter().filter(|&&byte| byte != 0).count();
            if count < k {
                let place = format_args!("the number of true entries in available[{decision}]");
                return Err(Error::must_be(place, format_args!("at least {k}"), count));
            }
        }
        Ok(())
    }
}

/// The arguments of a batch of decisions.
#[derive(Clone, Copy)]
pub struct Requests<'a> {
    /// What each is shown.
    pub offers: Offers<'a>,
    /// What each may choose.
    pub available: &'a Availability<'a>,
    /// Checked between decisions.
    pub cancel: &'a Cancel<'a>,
}

/// The same, as a learner gets it: each decision has its own generator, whichever thread takes it.
pub struct Decisions<'a> {
    /// What they are shown and may choose.
    pub requests: Requests<'a>,
    /// The candidates in each.
    pub choices: usize,
    /// The candidates that each chooses.
    pub k: usize,
    pub(super) seed: u64,
}

impl Decisions<'_> {
    /// The generator of one of them.
    #[inline]
    pub fn generator(&self, index: usize) -> Generator {
        random::seeded(random::branch(self.seed, index as u64))
    }

    /// Calls `job` with what one of them may choose.
    #[inline]
    pub fn with_available<T>(
        &self,
        index: usize,
        job: impl FnOnce(&Available) -> Result<T>,
    ) -> Result<T> {
        match self.requests.available {
            Availability::Same(available) => job(available),
            Availability::Each(subsets) => job(&subsets[index]),
            Availability::Masks(masks) => {
                let available =
                    Available::mask(&masks[index * self.choices..][..self.choices], self.choices)?;
                // Another thread may have changed the mask since it was checked.
                available.check(self.choices, self.k)?;
                job(&available)
            }
        }
    }

    /// Runs `job` for each decision from `first` on that has `width` values in `out`.
    #[inline]
    pub fn each<T>(
        &self,
        first: usize,
        width: usize,
        out: &mut [T],
        mut job: impl FnMut(&mut Call, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let Requests { offers, cancel, .. } = self.requests;
        for (index, out) in (first..).zip(out.chunks_mut(width)) {
            if index % 64 == 63 {
                cancel.check()?;
            }
            self.with_available(index, |available| {
                let request = Request { offer: &offers.get(index), available, cancel };
                job(&mut request.call(self.generator(index)), out)
            })?;
        }
        Ok(())
    }

    /// [`each`](Self::each) for all decisions, on all cores if that is worth it.
    ///
    /// Each thread works with its own `fresh` state. A decision takes `each` nanoseconds.
    pub fn split<W: Send, T: Send>(
        &self,
        each: f64,
        width: usize,
        out: &mut [T],
        fresh: impl Fn() -> W + Sync,
        job: impl Fn(&mut W, &mut Call, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let size = threads::part_size(each, 1);
        let parts = out.chunks_mut(size * width).enumerate();
        let total = each * self.requests.offers.count() as f64;
        let part = |state: &mut W, (part, out): (usize, &mut [T])| {
            self.each(part * size, width, out, |call, out| job(state, call, out))
        };
        threads::split_with(parts, total, self.requests.cancel, &mut fresh(), &fresh, part)
            .map(drop)
    }
}
