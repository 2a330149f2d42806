//! What is remembered about each arm until it learns.

use crate::kernel::ArmsF32;
use crate::model::ArmsModel;
use crate::search::ranking::Ranking;

/// From this many scores on, the float32 copy saves more than it costs to keep up.
const WORTH_SCREENING: usize = 20;

/// Each arm's multiplier, and a float32 copy of its model. None of it affects an answer.
#[derive(Debug, Default)]
pub struct ArmsCache {
    /// Under an optimistic ranking.
    pub(super) alphas: Vec<f64>,
    /// The model's clock when those were worked out.
    alphas_clock: u64,
    pub(super) arms_f32: ArmsF32,
    /// The model's clock when that was copied.
    f32_clock: u64,
    /// Whether the copy can bound widths, and not only means.
    with_roots: bool,
    pub(super) is_screening: bool,
}

/// A model, with a cache that is up to date.
#[derive(Clone, Copy)]
pub struct PreparedArms<'a> {
    pub(super) cache: &'a ArmsCache,
    /// The model.
    pub model: &'a ArmsModel,
}

impl ArmsCache {
    /// Gets ready to rank the arms at this many contexts, in ways like `ranking`.
    #[inline]
    pub fn prepare<'a>(
        &'a mut self,
        model: &'a ArmsModel,
        ranking: Ranking,
        contexts: usize,
    ) -> PreparedArms<'a> {
        if let Ranking::Optimistic(radius) = ranking {
            self.alphas.resize(model.arms(), 0.0);
            if model.prior().discount() < 1.0 {
                self.alphas_clock = 0;
            }
            let scale = model.variance_scale().sqrt();
            model.each_changed(&mut self.alphas_clock, |arm, ridge| {
                self.alphas[arm] = scale * radius.alpha(ridge)
            });
        }
        self.is_screening = model.arms() >= 4 && model.arms() * contexts >= WORTH_SCREENING;
        if self.is_screening {
            let needs_roots = !matches!(ranking, Ranking::Mean | Ranking::Uniform);
            if self.f32_clock == 0
                || (needs_roots && !self.with_roots)
                || self.arms_f32.capacity() < model.arms()
            {
                (self.f32_clock, self.with_roots) = (0, needs_roots);
                self.arms_f32 = ArmsF32::new(model.arms(), model.coefficients());
            }
            model.each_changed(&mut self.f32_clock, |arm, ridge| {
                self.arms_f32.set(arm, ridge.factor(), ridge.estimates(), self.with_roots)
            });
        }
        PreparedArms { cache: self, model }
    }
}
