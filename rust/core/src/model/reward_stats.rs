//! Running sums of the rewards and residuals, from which the noise level is learnt.

/// Sums of products of standardised residuals: of the reward's regression with itself, with the
/// regression on the constant 1, and of that one with itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ResidualSums(pub(super) [f64; 3]);

impl ResidualSums {
    /// Adds `product(a, b)` for each pair of the `N` regressions.
    #[inline]
    pub(super) fn add<const N: usize>(&mut self, product: impl Fn(usize, usize) -> f64) {
        self.0[0] += product(0, 0);
        if N > 1 {
            self.0[1] += product(0, 1);
            self.0[2] += product(1, 1);
        }
    }

    /// Adds a multiple of another.
    #[inline]
    pub(super) fn merge(&mut self, other: Self, times: f64) {
        self.add::<2>(|a, b| times * other.0[a + b]);
    }
}

/// What a model knows about its rewards as a whole.
///
/// Centred statistics measure rewards from the first one, so that a large common part (a price of
/// 19.99 every time) cannot cancel into a negative variance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RewardStats {
    pub(super) centred: bool,
    pub(super) offset: f64,
    pub(super) count: u64,
    /// The count, less what has been forgotten.
    pub(super) remembered: f64,
    /// Welford's sums, of the rewards less the offset.
    pub(super) weight: f64,
    pub(super) mean: f64,
    pub(super) squares: f64,
    pub(super) residual_sums: ResidualSums,
}

impl RewardStats {
    pub(super) fn new(centred: bool) -> Self {
        Self { centred, ..Self::default() }
    }

    /// Counts a reward whose weight is above 0. Returns the reward less the offset.
    #[inline(always)]
    pub(super) fn record(&mut self, reward: f64, weight: f64) -> f64 {
        if self.centred && self.count == 0 {
            self.offset = reward;
        }
        let value = reward - self.offset;
        let deviation = value - self.mean;
        (self.count, self.remembered) = (self.count + 1, self.remembered + 1.0);
        self.weight += weight;
        self.mean += deviation * (weight / self.weight);
        self.squares += weight * deviation * (value - self.mean);
        value
    }

    /// Discounts all that has been counted.
    #[inline]
    pub(super) fn fade(&mut self, discount: f64) {
        let [own, cross, constant] = &mut self.residual_sums.0;
        for sum in [&mut self.remembered, &mut self.weight, &mut self.squares, own, cross, constant]
        {
            *sum *= discount;
        }
        // When rewards stop varying these die out. They must not linger where no digits are left.
        if self.squares < 1e-250 * self.weight {
            self.squares = 0.0;
        }
        if self.mean.abs() < 1e-125 {
            self.mean = 0.0;
        }
    }

    /// The same sums, measured from another offset.
    pub(super) fn measured_from(mut self, offset: f64) -> Self {
        if self.count > 0 {
            let (shift, [own, cross, constant]) = (self.offset - offset, self.residual_sums.0);
            self.residual_sums.0 = [
                own + shift * (2.0 * cross + shift * constant),
                cross + shift * constant,
                constant,
            ];
            self.mean += shift;
        }
        Self { offset, ..self }
    }

    /// Moves the offset to the mean, lest a first reward that is long forgotten cost every later one
    /// its digits. Returns what that adds to each reward.
    pub(super) fn recentre(&mut self) -> f64 {
        let before = self.offset;
        *self = self.measured_from(before + self.centre());
        before - self.offset
    }

    /// The sums over the rewards of this and `other`, with those of `base` counted once.
    ///
    /// The misfit still lacks what the regressions disagree by.
    pub(super) fn merged(self, other: Self, base: Option<Self>) -> Self {
        let offset = if self.count > 0 { self.offset } else { other.offset };
        let parts = [(self, 1.0), (other, 1.0), (base.unwrap_or_default(), -1.0)]
            .map(|(stats, sign)| (stats.measured_from(offset), sign));
        let total =
            |term: &dyn Fn(&Self) -> f64| parts.iter().map(|(t, sign)| sign * term(t)).sum::<f64>();
        let weight = total(&|part| part.weight).max(self.weight);
        let mean =
            if weight > 0.0 { total(&|part| part.mean * (part.weight / weight)) } else { 0.0 };
        Self {
            centred: self.centred,
            offset,
            count: self.count + other.count - parts[2].0.count,
            remembered: total(&|part| part.remembered),
            weight,
            mean,
            squares: total(&|part| part.squares + part.weight * (part.mean - mean).powi(2))
                .max(0.0),
            residual_sums: ResidualSums(
                [0, 1, 2].map(|at| total(&|part| part.residual_sums.0[at])),
            ),
        }
    }

    /// The observations seen, whatever their weights. A weight of 0 is no observation.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The count, less what has been forgotten.
    #[inline]
    pub fn remembered(&self) -> f64 {
        self.remembered
    }

    /// What is subtracted from every reward before it is learnt.
    #[inline]
    pub fn offset(&self) -> f64 {
        self.offset
    }

    /// Where the prior is centred, measured from the offset.
    #[inline]
    pub fn centre(&self) -> f64 {
        if self.centred { self.mean } else { 0.0 }
    }

    /// The mean square of the rewards around the centre; 1 while that is 0.
    #[inline]
    pub fn reward_power(&self) -> f64 {
        let bias = self.mean - self.centre();
        let power = self.squares / self.weight + bias * bias;
        if power > 0.0 { power } else { 1.0 }
    }

    /// The shape and the scale of the inverse-gamma posterior of the noise variance.
    #[inline]
    pub fn noise_posterior(&self) -> (f64, f64) {
        let (centre, [own, cross, constant]) = (self.centre(), self.residual_sums.0);
        let residual_squares = (own - centre * (2.0 * cross - centre * constant)).max(0.0);
        (1.0 + self.remembered / 2.0, self.reward_power() + residual_squares / 2.0)
    }
}
