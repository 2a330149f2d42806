//! A rule on one shared model: an action is a row of features.

use std::sync::Arc;

use super::batch::{Availability, streams, write_leaders};
use super::chances::{Decision, Logging};
use super::chooser::Chooser;
use super::identity::Identity;
use super::lineage::{Lineage, VersionVector};
use super::mix::Mix;
use super::per_arm::ArmPolicy;
use super::recipe::Recipe;
use super::{draws_nothing, on_success, spreads};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::kernel::{Rows, threads};
use crate::limits;
use crate::model::{
    ArmsModel, Draw, Footprint, Observations, Prior, Ridge, SharedModel, merge, width_nanoseconds,
};
use crate::random::Generator;
use crate::search::{Actions, Available, Field};

/// A policy over rows of features. After any error it is as it was.
///
/// Its state is the rule, the model and the generator. The search holds only caches.
#[derive(Clone, Debug)]
pub struct FeaturePolicy {
    recipe: Arc<Recipe>,
    pub(crate) chooser: Chooser,
    pub(crate) model: SharedModel,
    pub(crate) generator: Generator,
    pub(crate) identity: Identity,
}

impl Footprint for FeaturePolicy {
    fn bytes(&self) -> usize {
        self.model.bytes()
    }
}

impl FeaturePolicy {
    pub(super) fn new(
        recipe: Arc<Recipe>,
        (chooser, prior): (Chooser, Prior),
        seed: Option<u64>,
    ) -> Result<Self> {
        limits::reserve("the model", 2 * Ridge::<1>::bytes(prior.dim()))?;
        let mut identity = Identity::new(false);
        let generator = identity.reseed(seed);
        Ok(Self { recipe, chooser, model: SharedModel::new(prior), generator, identity })
    }

    /// What it was made from.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// This rule and prior with one model for each of `arms` arms.
    pub fn per_arm(&self, arms: usize, intercept: bool) -> Result<ArmPolicy> {
        let (Chooser::Ranks(rule, _), false) = (&self.chooser, self.model.prior().is_flat()) else {
            let name = self.recipe.class;
            return Err(Error::Unsupported(format!(
                "template must rank arms under a prior, which {name} does not"
            )));
        };
        if let count @ 1.. = self.model.tally().count() {
            return Err(Error::must_be(
                "template",
                "untrained",
                format_args!("a count of {count}"),
            ));
        }
        let model = ArmsModel::new(self.model.prior(), arms, intercept)?;
        let origin = (Identity::new(self.identity.seeded), self.generator.clone());
        let mut policy = ArmPolicy::new((self.recipe.clone(), rule.clone()), model, origin);
        policy.branch();
        Ok(policy)
    }

    /// Restarts the generator, from the operating system if there is no seed.
    pub fn reseed(&mut self, seed: Option<u64>) {
        self.generator = self.identity.reseed(seed);
    }

    /// Becomes a replica of its own, as a copy or a forked child must.
    pub fn branch(&mut self) {
        self.identity.branch(self.count(), &mut self.generator);
    }

    fn rows(&self) -> VersionVector {
        self.identity.lineage.rows(self.count())
    }

    /// What has been learnt.
    #[inline]
    pub fn model(&self) -> &SharedModel {
        &self.model
    }

    /// Roughly the most that a decision among this many actions takes.
    #[inline]
    pub fn nanoseconds(&self, actions: usize) -> f64 {
        (actions as f64 + 8.0) * width_nanoseconds(self.model.dim())
    }

    /// About how long a decision on these actions will take.
    #[inline]
    pub fn decision_nanoseconds(&self, actions: Actions) -> f64 {
        let most = self.nanoseconds(actions.rows().len());
        match &self.chooser {
            Chooser::Ranks(_, search) => search.nanoseconds(&self.model, actions).unwrap_or(most),
            Chooser::Mixes(..) => 3.0 * most,
        }
    }

    /// The memory held for the catalogues that this policy has searched.
    pub fn cache_bytes(&self) -> usize {
        if let Chooser::Ranks(_, search) = &self.chooser { search.bytes() } else { 0 }
    }

    /// The observations seen, with any that the rule chose to ignore.
    pub fn count(&self) -> u64 {
        let ignored =
            if let Chooser::Mixes(mixer, _) = &self.chooser { mixer.discarded() } else { 0 };
        self.model.tally().count() + ignored
    }

    /// The row to play.
    #[inline(always)]
    pub fn select(
        &mut self,
        actions: &Actions,
        available: &Available,
        cancel: &Cancel,
    ) -> Result<usize> {
        let row = self.consider(actions, available, cancel)?;
        self.note_play(actions, row);
        Ok(row)
    }

    /// The half of [`select`](Self::select) that leaves the rule awaiting no feedback.
    #[inline(always)]
    pub(crate) fn consider(
        &mut self,
        actions: &Actions,
        available: &Available,
        cancel: &Cancel,
    ) -> Result<usize> {
        let Self { chooser, model, generator, .. } = self;
        on_success(
            generator,
            cancel,
            #[inline(always)]
            |generator| chooser.choose(model, (actions, available), generator, cancel),
        )
    }

    /// The other half.
    #[inline(always)]
    pub(crate) fn note_play(&mut self, actions: &Actions, row: usize) {
        if let Some(mixer) = self.chooser.mixer() {
            mixer.played(1, Some((&actions.rows(), row)));
        }
    }

    /// About how long a logged decision on these actions will take.
    #[inline]
    pub fn logging_nanoseconds(&self, actions: Actions, logging: Logging) -> f64 {
        let (dim, len) = (self.model.dim(), actions.rows().len());
        let draws = match &self.chooser {
            Chooser::Ranks(rule, _) if spreads(&**rule, self.model.tally()).is_none() => 0,
            _ => logging.samples(),
        };
        self.decision_nanoseconds(actions)
            + draws as f64 * (dim * (len + 8 * dim + 200)) as f64 / 50.0
    }

    /// The row to play, and the chance that it had.
    pub fn decide(
        &mut self,
        (actions, available): (&Actions, &Available),
        logging: Logging,
        cancel: &Cancel,
    ) -> Result<Decision> {
        let (Self { chooser, model, generator, .. }, rows) = (self, &actions.rows());
        let decision = on_success(generator, cancel, |generator| {
            let field = &Field { model, rows, available, cancel };
            let chances = chooser.chances((field, actions), logging, generator)?;
            Ok(chances.play((available, rows.len()), generator))
        })?;
        if let Some(mixer) = chooser.mixer() {
            mixer.played(1, (!decision.is_uniform).then_some((rows, decision.choice)));
        }
        Ok(decision)
    }

    /// The chance of each row in the next [`decide`](Self::decide).
    pub fn probabilities(
        &mut self,
        (actions, available): (&Actions, &Available),
        logging: Logging,
        cancel: &Cancel,
    ) -> Result<Vec<f64>> {
        let field = &Field { model: &self.model, rows: &actions.rows(), available, cancel };
        let chances =
            self.chooser.chances((field, actions), logging, &mut self.generator.clone())?;
        let mut values = limits::zeros("the result", &[field.rows.len()])?;
        chances.write(available, &mut values);
        Ok(values)
    }

    /// The mix that a decision would play from, and each row's information: NaN where it was not needed.
    pub fn trade_off(
        &mut self,
        rows: &Rows,
        available: &Available,
        cancel: &Cancel,
    ) -> Result<(Mix, Vec<f64>)> {
        let (field, mut information) =
            (Field { model: &self.model, rows, available, cancel }, vec![f64::NAN; rows.len()]);
        Ok((self.chooser.mix(&field, &mut information)?, information))
    }

    /// The best `k` rows of one decision, best first.
    pub fn top_k(
        &mut self,
        (actions, available, k): (&Actions, &Available, usize),
        cancel: &Cancel,
    ) -> Result<Vec<i64>> {
        let (model, (rule, search)) =
            (&self.model, self.chooser.ranker(self.recipe.class, "top_k")?);
        on_success(&mut self.generator, cancel, |generator| {
            let ranking = (rule.ranking(model.tally(), generator), generator);
            let leaders = search.top(model, (actions, available, k), ranking, cancel)?;
            Ok(leaders.indices().map(|row| row as i64).collect())
        })
    }

    /// The best `k` rows in each of `decisions` equal sets, which `rows` holds one after another.
    pub fn top_k_batch(
        &mut self,
        (rows, decisions, len): (Rows, usize, usize),
        (available, k): (&Availability, usize),
        cancel: &Cancel,
    ) -> Result<Vec<i64>> {
        rows.check_dim(self.model.dim())?;
        limits::count("the number of rows in each of action_sets", len, limits::MAX_ROWS)?;
        available.check(decisions, len, k)?;
        let mut chosen = limits::zeros("the result", &[decisions, k])?;
        let nanoseconds = 50.0 + self.nanoseconds(len) / 2.0;
        let size = threads::part_size(nanoseconds, 1);
        let Self { recipe, chooser, model, generator, .. } = self;
        let template = chooser.clone();
        on_success(generator, cancel, |generator| {
            let stream = streams(generator);
            let decide = |chooser: &mut Chooser, (part, out): (usize, &mut [i64])| {
                for (decision, out) in (part * size..).zip(out.chunks_mut(k)) {
                    let actions = &Actions::Fresh(rows.in_stack(decision, len));
                    let generator = &mut stream(decision);
                    available.with((decision, len), |available| {
                        if k == 1 {
                            out[0] =
                                chooser.choose(model, (actions, available), generator, cancel)?
                                    as i64;
                            return Ok(());
                        }
                        let (rule, search) = chooser.ranker(recipe.class, "top_k_batch")?;
                        let ranking = (rule.ranking(model.tally(), generator), generator);
                        write_leaders(
                            search.top(model, (actions, available, k), ranking, cancel)?,
                            out,
                        );
                        Ok(())
                    })?;
                }
                Ok(())
            };
            let (parts, total) =
                (chosen.chunks_mut(size * k).enumerate(), nanoseconds * decisions as f64);
            threads::split_with(parts, total, cancel, (chooser, || template.clone()), decide)
        })?;
        if let Some(mixer) = self.chooser.mixer() {
            mixer.played(decisions as u64, None);
        }
        Ok(chosen)
    }

    /// What one decision would rank each row by.
    pub fn scores(&mut self, rows: &Rows, cancel: &Cancel) -> Result<Vec<f64>> {
        let (model, (rule, search)) =
            (&self.model, self.chooser.ranker(self.recipe.class, "scores")?);
        on_success(&mut self.generator, cancel, |generator| {
            search.scores(model, rows, (rule.ranking(model.tally(), generator), generator), cancel)
        })
        .map(|scores| model.prior().to_rewards(scores))
    }

    /// `n` draws of theta, a row each.
    pub fn sample(&mut self, n: usize, cancel: &Cancel) -> Result<Vec<f64>> {
        let (rule, tally, ridge) = (
            self.chooser.ranker(self.recipe.class, "sample")?.0,
            self.model.tally(),
            self.model.ridge(),
        );
        let spread = spreads(rule, tally).ok_or_else(|| draws_nothing(self.recipe.class))?;
        let mut draws = limits::zeros("the result", &[n, ridge.dim()])?;
        on_success(&mut self.generator, cancel, |generator| {
            let mut draw = Draw::default();
            for (index, out) in draws.chunks_mut(ridge.dim()).enumerate() {
                if index % 32 == 31 {
                    cancel.check()?;
                }
                let spread = spread(generator);
                out.copy_from_slice(draw.around(
                    &ridge.estimates()[0],
                    ridge.factor(),
                    spread,
                    generator,
                ));
            }
            Ok(())
        })?;
        Ok(draws)
    }

    /// Learns that one of the rows paid `reward`.
    #[inline(always)]
    pub fn update(&mut self, action: (&Rows, usize), reward: f64, weight: f64) -> Result<()> {
        self.model.stage(action, reward, weight)?;
        self.model.reserve(1)?;
        let mut ignored = weight == 0.0;
        if let Some(mixer) = self.chooser.mixer() {
            ignored = ignored || mixer.discards(self.model.staged());
            mixer.fed(1);
        }
        if !ignored {
            self.model.learn_staged(reward, weight);
        }
        Ok(())
    }

    /// Learns many observations, as if one by one.
    pub fn update_batch(&mut self, data: Observations, cancel: &Cancel) -> Result<()> {
        self.model.update_batch(data, cancel)?;
        if let Some(mixer) = self.chooser.mixer() {
            mixer.fed(data.count() as u64);
        }
        Ok(())
    }

    /// Adds `count` features at the end.
    pub fn add_features(&mut self, count: usize) -> Result<()> {
        self.model.add_features(count)?;
        // A copy has no caches, which are sized by the features.
        self.chooser = self.chooser.clone();
        Ok(())
    }

    /// Adds what `other` has learnt since `base`, or since it was made.
    pub fn merge(&mut self, other: &Self, base: Option<&Self>, cancel: &Cancel) -> Result<()> {
        for (name, policy) in [("other", other)].into_iter().chain(base.map(|base| ("base", base)))
        {
            self.recipe.check_same(name, &policy.recipe)?;
            merge::check_dim(name, policy.model.dim(), self.model.dim())?;
        }
        merge::check_exact(self.model.prior())?;
        let rows = self.rows().merged(other.rows(), base.map(Self::rows))?;
        let ignored = |policy: &Self| policy.count() - policy.model.tally().count();
        let ignored = ignored(other).saturating_sub(base.map_or(0, ignored));
        self.model.merge(&other.model, base.map(|base| &base.model), cancel)?;
        if let Some(mixer) = self.chooser.mixer() {
            mixer.add_discarded(ignored);
        }
        self.identity.lineage = Lineage::new(rows, self.count());
        Ok(())
    }
}
