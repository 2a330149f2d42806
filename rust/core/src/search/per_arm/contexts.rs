//! The search for the best arms at a context.
//!
//! A few arms are scored one by one. Many are first bounded together in float32, from a copy of
//! their models that is brought up to date when a search needs it.

use rand::Rng;

use super::cache::{ArmsCache, PreparedArms};
use crate::kernel::{self, ContextF32, Isa, Padded, Rows};
use crate::model::{ArmsModel, Spread};
use crate::search::available::{Available, uniform_scores};
use crate::search::call::Call;
use crate::search::envelope::Line;
use crate::search::ranking::{Draws, RandomOptimism, Ranking};
use crate::search::ties::{Ranked, write_with_random_ties};
use crate::search::top_k::TopK;
use crate::{Generator, Result, random};

/// One thread's workspace: some contexts, each with the random draws of its decision.
#[derive(Clone, Debug, Default)]
pub struct ContextBatch {
    entries: Vec<Entry>,
    queries: Vec<ContextF32>,
    len: usize,
    top: TopK,
}

/// An arm's score is `mean + multiplier·sqrt(variance·(noise_var + prior_var·variance / |x|²))`.
///
/// For a Thompson draw, `variance² / |x|²` stands in for `xᵀV⁻²x`, at no cost.
#[derive(Clone, Debug, Default)]
struct Entry {
    x: Padded,
    norm: f64,
    order: Order,
    /// Each arm's multiplier, under `Order::Drawn`.
    draws: Vec<f64>,
    /// If exact ties go at random.
    tie_seed: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Order {
    #[default]
    Mean,
    Optimistic,
    Drawn {
        noise_var: f64,
        prior_var: f64,
    },
    Uniform {
        seed: u64,
    },
}

impl Entry {
    /// The multipliers, `noise_var` and `prior_var`.
    #[inline]
    fn bonus<'a>(&'a self, cache: &'a ArmsCache) -> (&'a [f64], f64, f64) {
        match self.order {
            Order::Optimistic => (&cache.alphas, 1.0, 0.0),
            Order::Drawn { noise_var, prior_var } => (&self.draws, noise_var, prior_var),
            Order::Mean | Order::Uniform { .. } => (&[], 1.0, 0.0),
        }
    }

    #[inline]
    fn over_squared_norm(&self, prior_var: f64) -> f64 {
        if prior_var > 0.0 && self.norm > 1e-150 {
            prior_var / (self.norm * self.norm)
        } else {
            0.0
        }
    }

    /// The exact score of any arm, less the model's baseline.
    #[inline]
    fn scorer<'a>(&'a self, arms: PreparedArms<'a>) -> impl FnMut(usize) -> f64 {
        let (multipliers, noise_var, prior_var) = self.bonus(arms.cache);
        let model = arms.model;
        let prior_var = self.over_squared_norm(prior_var);
        let mut untrained = None;
        move |arm| {
            let Some(multiplier) = multipliers.get(arm) else { return model.mean(arm, &self.x) };
            let (mean, variance) = match model.arm(arm).count() {
                0 => *untrained.get_or_insert_with(|| model.moments(arm, &self.x)),
                _ => model.moments(arm, &self.x),
            };
            mean + multiplier * deviation(variance, noise_var, prior_var)
        }
    }
}

#[inline]
fn deviation(variance: f64, noise_var: f64, prior_var: f64) -> f64 {
    (variance * (noise_var + prior_var * variance)).sqrt()
}

impl ContextBatch {
    /// How many contexts to screen together: enough to share the reading of the float32 copy.
    pub fn capacity(model: &ArmsModel) -> usize {
        ((1 << 16) / model.arms()).clamp(8, 64) / 8 * 8
    }

    /// Drops the contexts.
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Holds just the context of this call.
    #[inline]
    pub fn start(&mut self, model: &ArmsModel, ranking: Ranking, call: &mut Call) -> Result<()> {
        self.clear();
        self.push(model, &call.offer.rows(), 0, ranking, &mut call.generator)
    }

    /// Adds one of `contexts`, and draws whatever `ranking` needs for it.
    #[inline]
    pub fn push(
        &mut self,
        model: &ArmsModel,
        contexts: &Rows,
        row: usize,
        ranking: Ranking,
        generator: &mut Generator,
    ) -> Result<()> {
        if self.entries.len() == self.len {
            self.entries.push(Entry::default());
            self.queries.push(ContextF32::default());
        }
        let entry = &mut self.entries[self.len];
        model.read_context(contexts, row, &mut entry.x)?;
        entry.norm = entry.x.norm();
        entry.tie_seed = None;
        entry.order = match ranking {
            Ranking::Randomised(optimism) => {
                let drawn = optimism.arm_slope() * optimism.draw;
                let multiplier = |arm| optimism.arm_fixed(model.arm(arm).count()) + drawn;
                entry.draws.clear();
                entry.draws.extend((0..model.arms()).map(multiplier));
                entry.tie_seed = Some(optimism.tie_seed);
                Order::Drawn { noise_var: 1.0, prior_var: 0.0 }
            }
            Ranking::Sampled(spread) if spread.noise + spread.prior > 0.0 => {
                let spread = spread.scaled(model.variance_scale());
                let scale = spread.noise.max(spread.prior);
                entry.draws.resize(model.arms(), 0.0);
                entry.draws.iter_mut().for_each(|draw| *draw = scale * random::normal(generator));
                let (noise_var, prior_var) = (spread.noise / scale, spread.prior / scale);
                Order::Drawn { noise_var: noise_var * noise_var, prior_var: prior_var * prior_var }
            }
            Ranking::Mean | Ranking::Sampled(_) => Order::Mean,
            Ranking::Optimistic(_) => Order::Optimistic,
            Ranking::Uniform => Order::Uniform { seed: generator.next_u64() },
        };
        self.len += 1;
        Ok(())
    }

    /// Bounds every arm's score at every context. Call it before [`top_k`](Self::top_k).
    #[inline]
    pub fn screen(&mut self, arms: PreparedArms) {
        let PreparedArms { cache, model } = arms;
        if !cache.is_screening {
            return;
        }
        let (arms_f32, queries) = (&cache.arms_f32, &mut self.queries[..self.len]);
        for (entry, query) in self.entries.iter().zip(queries.iter_mut()) {
            // A context too short to normalise gives NaN bounds, which rule nothing out.
            let scale = if entry.norm > 1e-150 { 1.0 / entry.norm } else { f64::NAN };
            query.context.clear();
            query.context.extend(entry.x.iter().map(|value| (value * scale) as f32));
            let (multipliers, noise_var, prior_var) = entry.bonus(cache);
            query.multipliers.clear();
            query.multipliers.extend(multipliers.iter().map(|&multiplier| multiplier as f32));
            query
                .multipliers
                .resize(if multipliers.is_empty() { 0 } else { arms_f32.capacity() }, 0.0);
            (query.noise_var, query.prior_var) = (noise_var as f32, prior_var as f32);
            query.bounds.resize(arms_f32.capacity(), 0.0);
        }
        arms_f32.bound(Isa::active(), model.stats().centre(), queries);
    }

    /// Fills `out` with the best available arms at the context in this position, best first.
    #[inline]
    pub fn write_top(
        &mut self,
        arms: PreparedArms,
        position: usize,
        available: &Available,
        out: &mut [i64],
    ) -> Result<()> {
        struct Arms<'a>(&'a mut ContextBatch, PreparedArms<'a>, usize, &'a Available);
        impl Ranked for Arms<'_> {
            fn best(&mut self, k: usize) -> Result<&mut TopK> {
                self.0.top_k(self.1, self.2, self.3, k)
            }
        }
        let Some(seed) = self.entries[position].tie_seed else {
            return self.top_k(arms, position, available, out.len()).map(|top| top.write(out));
        };
        let count = available.count(arms.model.arms());
        write_with_random_ties(&mut Arms(self, arms, position, available), count, seed, out)
    }

    /// The score of each available arm at the call's context, as a line in the draw.
    pub fn lines(
        &mut self,
        model: &ArmsModel,
        optimism: RandomOptimism,
        call: &mut Call,
    ) -> Result<Vec<Line>> {
        self.start(model, Ranking::Mean, call)?;
        let line = |arm| {
            let (mean, variance) = model.moments(arm, &self.entries[0].x);
            let intercept = mean + optimism.arm_fixed(model.arm(arm).count()) * variance.sqrt();
            Line { candidate: arm, intercept, slope: optimism.arm_slope() * variance.sqrt() }
        };
        Ok((0..model.arms()).filter(|&arm| call.available.contains(arm)).map(line).collect())
    }

    /// The best `k` available arms at the context in this position. Exact ties go to the lowest.
    #[inline]
    pub fn top_k(
        &mut self,
        arms: PreparedArms,
        position: usize,
        available: &Available,
        k: usize,
    ) -> Result<&mut TopK> {
        let model = arms.model;
        let (entry, top) = (&self.entries[position], &mut self.top);
        top.reset(k);
        if let Order::Uniform { seed } = entry.order {
            available.shuffle(model.arms(), &mut random::seeded(seed), top);
            return Ok(top);
        }
        let mut score = entry.scorer(arms);
        let mut offer = |top: &mut TopK, arm| {
            if available.contains(arm) {
                top.offer(score(arm), arm);
            }
        };
        if !arms.cache.is_screening {
            (0..model.arms()).for_each(|arm| offer(top, arm));
            return top.found();
        }

        // The arm with the highest bound goes first, and usually rules out all the others.
        let bounds = &self.queries[position].bounds[..model.arms()];
        let favourite = kernel::highest(Isa::active(), bounds);
        offer(top, favourite);
        for (block, bounds) in bounds.chunks(16).enumerate() {
            let threshold = (top.threshold() / entry.norm) as f32;
            if bounds.iter().fold(true, |all, &bound| all & (bound < threshold)) {
                continue;
            }
            for (arm, &bound) in (16 * block..).zip(bounds) {
                let ruled_out =
                    bound < threshold || f64::from(bound) * entry.norm < top.threshold();
                if !ruled_out && arm != favourite {
                    offer(top, arm);
                }
            }
        }
        top.found()
    }

    /// Shows `on_winner` the best available arm under each of some draws.
    pub fn win_counts(
        &mut self,
        model: &ArmsModel,
        draws: Draws,
        call: &mut Call,
        on_winner: &mut dyn FnMut(usize),
    ) -> Result<()> {
        let Draws { count: samples, spread } = draws;
        self.start(model, Ranking::Mean, call)?;
        let Call { available, generator, cancel, .. } = call;
        let entry = &self.entries[0];
        let offered = (0..model.arms()).filter(|&arm| available.contains(arm));
        let mut arms: Vec<_> = offered.map(|arm| (arm, model.moments(arm, &entry.x))).collect();
        arms.sort_by(|(_, (a, _)), (_, (b, _))| (b + 0.0).total_cmp(&(a + 0.0)));
        let widest = arms.iter().map(|(_, (_, variance))| *variance).fold(0.0, f64::max);
        for sample in 0..samples {
            if sample % 64 == 63 {
                cancel.check()?;
            }
            let Spread { noise, prior } = spread(generator).scaled(model.variance_scale());
            let (noise_var, prior_var) = (noise * noise, entry.over_squared_norm(prior * prior));
            // A normal draw exceeds 9 once in 1e19 times, so arms that far behind need none.
            let most_noise = 9.0 * deviation(widest, noise_var, prior_var);
            let mut best = (f64::NEG_INFINITY, arms[0].0);
            for &(arm, (mean, variance)) in &arms {
                if mean + most_noise < best.0 {
                    break;
                }
                let score =
                    mean + random::normal(generator) * deviation(variance, noise_var, prior_var);
                best = if score > best.0 { (score, arm) } else { best };
            }
            on_winner(best.1);
        }
        Ok(())
    }

    /// Writes what each arm is ranked by at the context in this position.
    pub fn scores(&self, arms: PreparedArms, position: usize, out: &mut [f64]) {
        let model = arms.model;
        let entry = &self.entries[position];
        if let Order::Uniform { seed } = entry.order {
            return uniform_scores(&mut random::seeded(seed), out);
        }
        let mut score = entry.scorer(arms);
        out.iter_mut().enumerate().for_each(|(arm, out)| *out = model.baseline() + score(arm));
    }
}
