//! Carries out a rule's ranking over rows of features.

use std::sync::Arc;

use crate::model::{Draw, Quantity, SharedModel};
use crate::policy::propensity::Propensities;
use crate::policy::rule::Rule;
use crate::search::{
    Call, Draws, Line, Query, RandomOptimism, Ranking, RowSearch, evaluate, uniform_scores,
    winning_chances,
};
use crate::{Generator, Result};

/// A rule, with workspace and caches for searching under one shared model.
pub(crate) struct Ranker {
    pub(crate) rule: Arc<dyn Rule>,
    draw: Draw,
    pub(crate) search: RowSearch,
}

/// A copy starts with no caches.
impl Clone for Ranker {
    fn clone(&self) -> Self {
        Self::new(self.rule.clone())
    }
}

/// Draws whatever `ranking` needs. `None` stands for a uniform order.
#[inline(always)]
fn resolve<'a>(
    model: &'a SharedModel,
    ranking: &Ranking,
    draw: &'a mut Draw,
    generator: &mut Generator,
) -> Option<Query<'a>> {
    let mean = Query::mean(model);
    match *ranking {
        Ranking::Mean => Some(mean),
        Ranking::Optimistic(radius) => Some(Query::optimistic(model, radius.alpha(model.ridge()))),
        Ranking::Sampled(spread) => {
            let theta = draw.around(mean.estimate, model.ridge().factor(), spread, generator);
            Some(Query { theta, ..mean })
        }
        Ranking::Randomised(optimism) => Some(randomised(model, &optimism)),
        Ranking::Uniform => None,
    }
}

#[inline(always)]
fn randomised<'a>(model: &'a SharedModel, optimism: &RandomOptimism) -> Query<'a> {
    Query::optimistic(model, optimism.noise_sd * optimism.draw)
}

impl Ranker {
    pub(crate) fn new(rule: Arc<dyn Rule>) -> Self {
        Self { rule, draw: Draw::default(), search: RowSearch::default() }
    }

    #[inline(always)]
    pub(crate) fn best(&mut self, model: &SharedModel, call: &mut Call) -> Result<usize> {
        let ranking = self.rule.ranking(model.stats(), &mut call.generator);
        if let Ranking::Randomised(optimism) = &ranking {
            return self.best_with_random_ties(model, optimism, call);
        }
        match resolve(model, &ranking, &mut self.draw, &mut call.generator) {
            Some(query) => self.search.best(&query, call),
            None => Ok(self.search.shuffle(1, call)?.best()),
        }
    }

    /// Out of line, to keep it out of the rounds of other rules.
    #[inline(never)]
    fn best_with_random_ties(
        &mut self,
        model: &SharedModel,
        optimism: &RandomOptimism,
        call: &Call,
    ) -> Result<usize> {
        let (query, mut best) = (randomised(model, optimism), [0]);
        self.search.write_with_random_ties(query, call, optimism.tie_seed, &mut best)?;
        Ok(best[0] as usize)
    }

    pub(crate) fn top_k(
        &mut self,
        model: &SharedModel,
        call: &mut Call,
        out: &mut [i64],
    ) -> Result<()> {
        let ranking = self.rule.ranking(model.stats(), &mut call.generator);
        let top = match (resolve(model, &ranking, &mut self.draw, &mut call.generator), ranking) {
            (Some(query), Ranking::Randomised(optimism)) => {
                return self.search.write_with_random_ties(query, call, optimism.tie_seed, out);
            }
            (Some(query), _) => self.search.top_k(query, out.len(), call),
            (None, _) => self.search.shuffle(out.len(), call),
        };
        top.map(|top| top.write(out))
    }

    pub(crate) fn scores(&mut self, model: &SharedModel, call: &mut Call) -> Result<Vec<f64>> {
        let ranking = self.rule.ranking(model.stats(), &mut call.generator);
        let query = resolve(model, &ranking, &mut self.draw, &mut call.generator);
        let mut scores =
            query.unwrap_or(Query::mean(model)).scores(&call.offer.rows(), call.cancel)?;
        if query.is_none() {
            uniform_scores(&mut call.generator, &mut scores);
        }
        Ok(scores)
    }

    /// Adds the chance of each row, for a rule that decides with the chance `share`.
    pub(crate) fn add_propensities(
        &mut self,
        model: &SharedModel,
        share: f64,
        call: &mut Call,
        out: &mut Propensities,
    ) -> Result<()> {
        if let Some(spread) = &self.rule.spreads(model.stats()) {
            let posterior = Query::optimistic(model, 0.0);
            return out.add_wins(share, |count, on_winner| {
                self.search.win_counts(&posterior, Draws { count, spread }, call, on_winner)
            });
        }
        let (uniform, ranking) = self.rule.split_uniform(model.stats(), &mut call.generator);
        if let Ranking::Randomised(optimism) = ranking {
            let rows = call.offer.rows();
            let means = evaluate(model, &rows, Quantity::Mean, call.cancel)?;
            let widths = evaluate(model, &rows, Quantity::Width, call.cancel)?;
            let line = |row| Line {
                candidate: row,
                intercept: means[row],
                slope: optimism.noise_sd * widths[row],
            };
            let lines = (0..rows.len()).filter(|&row| call.available.contains(row)).map(line);
            winning_chances(lines.collect(), |row, chance| out.add(row, share * chance));
            return Ok(());
        }
        let query = resolve(model, &ranking, &mut self.draw, &mut call.generator);
        let best = self.search.best(&query.expect("the uniform part is split off"), call)?;
        out.add_uniform(share * uniform);
        out.add(best, share * (1.0 - uniform));
        Ok(())
    }
}
