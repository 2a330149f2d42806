//! Running sums of the rewards and residuals, from which the noise level is learnt.

/// Sums of products of standardised residuals: of the reward's regression with itself, with the
/// regression on the constant 1, and of that one with itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Misfit([f64; 3]);

impl Misfit {
    /// Adds `product(a, b)` for each pair of the `N` regressions.
    #[inline]
    pub(super) fn add<const N: usize>(&mut self, product: impl Fn(usize, usize) -> f64) {
        self.0[0] += product(0, 0);
        if N > 1 {
            self.0[1] += product(0, 1);
            self.0[2] += product(1, 1);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.add::<2>(|a, b| other.0[a + b]);
    }
}

/// What a model knows about its rewards as a whole.
///
/// A centred tally measures rewards from the first one, so that a large common part (a price of
/// 19.99 every time) cannot cancel into a negative variance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    centred: bool,
    offset: f64,
    count: u64,
    /// Welford's sums, of the rewards less the offset.
    weight: f64,
    mean: f64,
    squares: f64,
    pub(super) misfit: Misfit,
}

impl Tally {
    pub(super) fn new(centred: bool) -> Self {
        Self { centred, ..Self::default() }
    }

    /// Counts a reward whose weight is above 0. Returns the reward less the offset.
    #[inline]
    pub(super) fn record(&mut self, reward: f64, weight: f64) -> f64 {
        if self.centred && self.count == 0 {
            self.offset = reward;
        }
        let value = reward - self.offset;
        let deviation = value - self.mean;
        self.count += 1;
        self.weight += weight;
        self.mean += deviation * (weight / self.weight);
        self.squares += weight * deviation * (value - self.mean);
        value
    }

    /// The observations seen, whatever their weights. A weight of 0 is no observation.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count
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
        let (centre, [own, cross, constant]) = (self.centre(), self.misfit.0);
        let residual_squares = (own - centre * (2.0 * cross - centre * constant)).max(0.0);
        (1.0 + self.count as f64 / 2.0, self.reward_power() + residual_squares / 2.0)
    }
}
