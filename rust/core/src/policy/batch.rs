//! What batched decisions have in common.

use rand::Rng;

use crate::error::{Error, Result};
use crate::random::{self, Generator};
use crate::search::Available;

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

impl<'a> Availability<'a> {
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

    /// Calls `job` with one decision's candidates, out of `len`.
    #[inline]
    pub(super) fn with<T>(
        &self,
        (decision, len): (usize, usize),
        job: impl FnOnce(&Available) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Same(available) => job(available),
            Self::Each(subsets) => job(&subsets[decision]),
            Self::Masks(masks) => job(&Available::mask(&masks[decision * len..][..len], len)?),
        }
    }
}

/// An independent generator for each decision of a batch, whichever thread takes it.
pub(super) fn streams(generator: &mut Generator) -> impl Fn(usize) -> Generator + use<> {
    let seed = generator.next_u64();
    move |decision| random::seeded(random::branch(seed, decision as u64))
}

/// Writes the leaders, best first.
#[inline]
pub(super) fn write_leaders(leaders: &mut crate::search::Leaders, out: &mut [i64]) {
    out.iter_mut().zip(leaders.indices()).for_each(|(out, index)| *out = index as i64);
}
