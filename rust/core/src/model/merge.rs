//! Adding one regression's data to another's, without the data.
//!
//! With `R = U⁻¹`, a regression is equivalent to the `d` rows `R[j]`, with targets `R[j]·theta` and
//! weights `1 / D[j]`. Those of the other are added, and then those of what both started from are
//! taken out. In that order no step removes over half of what is known in any direction.

use super::prior::Prior;
use super::ridge::Ridge;
use crate::kernel::Padded;
use crate::{Cancel, Error, Result};

impl Prior {
    /// Refuses the models whose data a regression does not sum up exactly.
    pub fn check_mergeable(&self) -> Result<()> {
        if self.family().is_some() {
            let reason = "a generalised linear model is only approximated around its own estimate";
            return Err(Error::Unsupported(format!(
                "GLMUCB and GLMTS cannot be merged exactly: {reason}"
            )));
        }
        if self.discount() < 1.0 {
            let requirement = "1 to merge, as the order of the data is lost";
            return Err(Error::must_be("discount", requirement, self.discount()));
        }
        Ok(())
    }
}

/// The error for a base that one of the two did not start from.
pub fn not_a_base() -> Error {
    Error::Invalid(
        "base must be a state that both policies started from, but it has rows that one of them lacks"
            .into(),
    )
}

impl<const N: usize> Ridge<N> {
    /// Whether this could have come from `base` by learning, under which no `D[j]` grows.
    pub(super) fn may_follow(&self, base: &Self) -> bool {
        let mut pairs = self.factor.diagonal().iter().zip(base.factor.diagonal());
        self.count >= base.count && pairs.all(|(&now, &then)| now <= then * (1.0 + 1e-6))
    }

    /// Checks that taking rows out has left a regression.
    pub(super) fn check_sound(&self) -> Result<()> {
        let mut values = self.estimates.iter().flat_map(|estimate| estimate.iter());
        let is_sound = self.log_det_gain().is_finite()
            && self
                .factor
                .diagonal()
                .iter()
                .all(|variance| (0.0..f64::INFINITY).contains(variance))
            && values.all(|value| value.is_finite());
        let fault = "the merge would take out more than there is: either base is not what both \
                     started from, or the features are too large and collinear for float64";
        if is_sound { Ok(()) } else { Err(Error::Invalid(fault.into())) }
    }

    /// Shows `visit` each of the equivalent rows, with its weight and targets, in O(d³).
    pub(super) fn each_row(
        &self,
        cancel: &Cancel,
        mut visit: impl FnMut(&mut Padded, f64, [f64; N]),
    ) -> Result<()> {
        let (dim, diagonal) = (self.dim(), self.factor.diagonal());
        // A column with `D = 0` is one that the data do not reach, and takes no part.
        let live = |from: usize| (from..dim).filter(|&j| diagonal[j] > 0.0);
        let (mut upper, mut row) = (vec![0.0; dim * dim], Padded::zeros(dim));
        live(0).for_each(|j| (0..j).for_each(|i| upper[i * dim + j] = self.factor.upper(i, j)));
        for j in live(0) {
            if dim >= 64 {
                cancel.check()?;
            }
            row.fill(0.0);
            row[j] = 1.0;
            for i in live(j) {
                let (own, later) = (row[i], &upper[i * dim..][i + 1..dim]);
                row[i + 1..].iter_mut().zip(later).for_each(|(out, entry)| *out -= own * entry);
            }
            let target =
                |estimate: &Padded| row.iter().zip(estimate.iter()).map(|(a, b)| a * b).sum();
            let targets = self.estimates.each_ref().map(target);
            visit(&mut row, 1.0 / diagonal[j], targets);
        }
        Ok(())
    }
}
