//! The search for the best arms at a context.
//!
//! A few arms are scored one by one. Many are first bounded together in float32, from a copy of
//! their models that is brought up to date when a search needs it.

use rand::Rng;

use super::Ranking;
use super::available::{Available, uniform_scores};
use super::leaders::Leaders;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{self, Isa, Padded, Panel, PanelQuery, Rows};
use crate::model::{ArmsModel, Spread};
use crate::random::{self, Generator};

/// From this many scores on, the float32 copy saves more than it costs to keep up.
const WORTH_SCREENING: usize = 20;

/// What is remembered about each arm until it learns. None of it affects an answer.
#[derive(Clone, Debug, Default)]
pub struct ArmsSearch {
    /// Each arm's multiplier under an optimistic ranking, and the model's clock at the time.
    alphas: (Vec<f64>, u64),
    /// The float32 copy, and the model's clock at the time.
    panel: (Panel, u64),
    /// Whether the copy can bound widths, and not only means.
    with_roots: bool,
    screening: bool,
}

impl ArmsSearch {
    /// Gets ready to rank the arms at this many contexts, in ways like `ranking`.
    #[inline]
    pub fn prepare(&mut self, model: &ArmsModel, ranking: Ranking, contexts: usize) {
        if let Ranking::Optimistic(radius) = ranking {
            let (alphas, seen) = &mut self.alphas;
            alphas.resize(model.arms(), 0.0);
            if model.prior().discount() < 1.0 {
                *seen = 0;
            }
            let scale = model.inflation().sqrt();
            model.each_changed(seen, |arm, ridge| alphas[arm] = scale * radius.alpha(ridge));
        }
        self.screening = model.arms() >= 4 && model.arms() * contexts >= WORTH_SCREENING;
        if self.screening {
            let ((panel, seen), with_roots) = (&mut self.panel, &mut self.with_roots);
            let needs_roots = !matches!(ranking, Ranking::Mean | Ranking::Uniform);
            if *seen == 0 || (needs_roots && !*with_roots) || panel.capacity() < model.arms() {
                (*seen, *with_roots) = (0, needs_roots);
                *panel = Panel::new(model.arms(), model.coefficients());
            }
            model.each_changed(seen, |arm, ridge| {
                panel.set(arm, ridge.factor(), ridge.estimates(), *with_roots)
            });
        }
    }
}

/// One thread's workspace: some contexts, each with the random draws of its decision.
#[derive(Clone, Debug, Default)]
pub struct Slate {
    entries: Vec<Entry>,
    queries: Vec<PanelQuery>,
    len: usize,
    leaders: Leaders,
}

/// An arm's score is `mean + lift·sqrt(variance·(even + steep·variance / |x|²))`.
///
/// For a Thompson draw, `variance² / |x|²` stands in for `xᵀV⁻²x`, at no cost.
#[derive(Clone, Debug, Default)]
struct Entry {
    x: Padded,
    norm: f64,
    order: Order,
    /// Each arm's lift, under `Order::Drawn`.
    draws: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Order {
    #[default]
    Mean,
    Optimistic,
    Drawn {
        even: f64,
        steep: f64,
    },
    Uniform {
        seed: u64,
    },
}

impl Entry {
    /// The lifts, `even` and `steep`.
    #[inline]
    fn bonus<'a>(&'a self, search: &'a ArmsSearch) -> (&'a [f64], f64, f64) {
        match self.order {
            Order::Optimistic => (&search.alphas.0, 1.0, 0.0),
            Order::Drawn { even, steep } => (&self.draws, even, steep),
            Order::Mean | Order::Uniform { .. } => (&[], 1.0, 0.0),
        }
    }

    #[inline]
    fn over_squared_norm(&self, steep: f64) -> f64 {
        if steep > 0.0 && self.norm > 1e-150 { steep / (self.norm * self.norm) } else { 0.0 }
    }

    /// The exact score of any arm, less the model's baseline.
    #[inline]
    fn scorer<'a>(
        &'a self,
        search: &'a ArmsSearch,
        model: &'a ArmsModel,
    ) -> impl FnMut(usize) -> f64 {
        let (lifts, even, steep) = self.bonus(search);
        let steep = self.over_squared_norm(steep);
        let mut untrained = None;
        move |arm| {
            let Some(lift) = lifts.get(arm) else { return model.mean(arm, &self.x) };
            let (mean, variance) = match model.arm(arm).count() {
                0 => *untrained.get_or_insert_with(|| model.moments(arm, &self.x)),
                _ => model.moments(arm, &self.x),
            };
            mean + lift * deviation(variance, even, steep)
        }
    }
}

#[inline]
fn deviation(variance: f64, even: f64, steep: f64) -> f64 {
    (variance * (even + steep * variance)).sqrt()
}

impl Slate {
    /// How many contexts to screen together: enough to share the reading of the panel.
    pub fn capacity(model: &ArmsModel) -> usize {
        ((1 << 16) / model.arms()).clamp(8, 64) / 8 * 8
    }

    /// Drops the contexts.
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Adds one of `contexts`, and draws whatever `ranking` needs for it.
    #[inline]
    pub fn push(
        &mut self,
        model: &ArmsModel,
        (contexts, row): (&Rows, usize),
        (ranking, generator): (Ranking, &mut Generator),
    ) -> Result<()> {
        if self.entries.len() == self.len {
            self.entries.push(Entry::default());
            self.queries.push(PanelQuery::default());
        }
        let entry = &mut self.entries[self.len];
        model.read_context(contexts, row, &mut entry.x)?;
        entry.norm = entry.x.norm();
        entry.order = match ranking {
            Ranking::Sampled(spread) if spread.noise + spread.prior > 0.0 => {
                let spread = spread.inflated(model.inflation());
                let scale = spread.noise.max(spread.prior);
                entry.draws.resize(model.arms(), 0.0);
                entry.draws.iter_mut().for_each(|draw| *draw = scale * random::normal(generator));
                let (even, steep) = (spread.noise / scale, spread.prior / scale);
                Order::Drawn { even: even * even, steep: steep * steep }
            }
            Ranking::Mean | Ranking::Sampled(_) => Order::Mean,
            Ranking::Optimistic(_) => Order::Optimistic,
            Ranking::Uniform => Order::Uniform { seed: generator.next_u64() },
        };
        self.len += 1;
        Ok(())
    }

    /// Bounds every arm's score at every context. Call it before [`top`](Self::top).
    #[inline]
    pub fn screen(&mut self, search: &ArmsSearch, model: &ArmsModel) {
        if !search.screening {
            return;
        }
        let (panel, queries) = (&search.panel.0, &mut self.queries[..self.len]);
        for (entry, query) in self.entries.iter().zip(queries.iter_mut()) {
            // A context too short to normalise gives NaN bounds, which rule nothing out.
            let scale = if entry.norm > 1e-150 { 1.0 / entry.norm } else { f64::NAN };
            query.context.clear();
            query.context.extend(entry.x.iter().map(|value| (value * scale) as f32));
            let (lifts, even, steep) = entry.bonus(search);
            query.lifts.clear();
            query.lifts.extend(lifts.iter().map(|&lift| lift as f32));
            query.lifts.resize(if lifts.is_empty() { 0 } else { panel.capacity() }, 0.0);
            (query.even, query.steep) = (even as f32, steep as f32);
            query.bounds.resize(panel.capacity(), 0.0);
        }
        panel.bound(Isa::active(), model.tally().centre(), queries);
    }

    /// The best `k` available arms at the context in this position.
    #[inline]
    pub fn top(
        &mut self,
        (search, model): (&ArmsSearch, &ArmsModel),
        position: usize,
        (available, k): (&Available, usize),
    ) -> Result<&mut Leaders> {
        available.check(model.arms(), k)?;
        let (entry, leaders) = (&self.entries[position], &mut self.leaders);
        leaders.reset(k);
        if let Order::Uniform { seed } = entry.order {
            available.shuffle(model.arms(), &mut random::seeded(seed), leaders);
            return Ok(leaders);
        }
        let mut score = entry.scorer(search, model);
        let mut offer = |leaders: &mut Leaders, arm| {
            if available.contains(arm) {
                leaders.offer(score(arm), arm);
            }
        };
        if !search.screening {
            (0..model.arms()).for_each(|arm| offer(leaders, arm));
            return leaders.found();
        }

        // The arm with the highest bound goes first, and usually rules out all the others.
        let bounds = &self.queries[position].bounds[..model.arms()];
        let favourite = kernel::highest(Isa::active(), bounds);
        offer(leaders, favourite);
        for (block, bounds) in bounds.chunks(16).enumerate() {
            let floor = (leaders.floor() / entry.norm) as f32;
            if bounds.iter().fold(true, |all, &bound| all & (bound < floor)) {
                continue;
            }
            for (arm, &bound) in (16 * block..).zip(bounds) {
                let ruled_out = bound < floor || f64::from(bound) * entry.norm < leaders.floor();
                if !ruled_out && arm != favourite {
                    offer(leaders, arm);
                }
            }
        }
        leaders.found()
    }

    /// Shows `vote` the best available arm under each of `samples` draws, at one of `contexts`.
    pub fn poll(
        &mut self,
        (model, context, available): (&ArmsModel, (&Rows, usize), &Available),
        (samples, spread): (usize, impl Fn(&mut Generator) -> Spread),
        (generator, cancel): (&mut Generator, &Cancel),
        mut vote: impl FnMut(usize),
    ) -> Result<()> {
        self.clear();
        self.push(model, context, (Ranking::Mean, generator))?;
        available.check(model.arms(), 1)?;
        let (entry, offered) =
            (&self.entries[0], (0..model.arms()).filter(|&arm| available.contains(arm)));
        let mut arms: Vec<_> = offered.map(|arm| (arm, model.moments(arm, &entry.x))).collect();
        arms.sort_by(|(_, (a, _)), (_, (b, _))| (b + 0.0).total_cmp(&(a + 0.0)));
        let widest = arms.iter().map(|(_, (_, variance))| *variance).fold(0.0, f64::max);
        for sample in 0..samples {
            if sample % 64 == 63 {
                cancel.check()?;
            }
            let Spread { noise, prior } = spread(generator).inflated(model.inflation());
            let (even, steep) = (noise * noise, entry.over_squared_norm(prior * prior));
            // A normal draw exceeds 9 once in 1e19 times, so arms that far behind need none.
            let (reach, mut best) =
                (9.0 * deviation(widest, even, steep), (f64::NEG_INFINITY, arms[0].0));
            for &(arm, (mean, variance)) in &arms {
                if mean + reach < best.0 {
                    break;
                }
                let score = mean + random::normal(generator) * deviation(variance, even, steep);
                best = if score > best.0 { (score, arm) } else { best };
            }
            vote(best.1);
        }
        Ok(())
    }

    /// Writes what each arm is ranked by at the context in this position.
    pub fn scores(
        &self,
        (search, model): (&ArmsSearch, &ArmsModel),
        position: usize,
        out: &mut [f64],
    ) {
        let entry = &self.entries[position];
        if let Order::Uniform { seed } = entry.order {
            return uniform_scores(&mut random::seeded(seed), out);
        }
        let mut score = entry.scorer(search, model);
        out.iter_mut().enumerate().for_each(|(arm, out)| *out = model.baseline() + score(arm));
    }
}
