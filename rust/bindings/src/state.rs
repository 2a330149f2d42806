//! A policy with the names that Python knows its parts by, and the one body of each verb on it.

use eluder_core::Error;
use eluder_core::model::Quantity;
use eluder_core::policy::PropensityOptions as Options;
use eluder_core::policy::{AnyPolicy, Example, Examples, Learner, Merge, Requests, Work};
use eluder_core::search::{Available, Offer, Offers, Request};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::arrays::{Feedback, output, vector};
use crate::available::Allowed;
use crate::columns::{self, Columns};
use crate::convert;
use crate::errors::{OrRaise, brief, raise};
use crate::guarded::{Inherited, run};
use crate::labels::Labels;
use crate::shown::Shown;

pub type Returned<'py> = PyResult<Bound<'py, PyAny>>;

pub struct State {
    pub policy: Box<dyn AnyPolicy>,
    pub columns: Columns,
    /// For a policy whose arms have names.
    pub labels: Option<Labels>,
}

impl Inherited for State {
    fn after_fork(&mut self) {
        self.policy.branch();
    }
}

/// The arguments of a decision, or of a batch of them.
pub struct Args<'a, 'py> {
    pub py: Python<'py>,
    pub shown: Shown<'a, 'py>,
    pub allowed: Allowed<'py>,
}

impl State {
    /// A copy that is still the same replica.
    pub fn snapshot(&self, py: Python) -> PyResult<Self> {
        Ok(Self {
            policy: self.policy.snapshot().or_raise()?,
            columns: self.columns.clone(),
            labels: self.labels.as_ref().map(|labels| labels.duplicate(py)).transpose()?,
        })
    }

    /// The labels of a policy that is known to have them.
    #[inline]
    pub fn labels(&self) -> &Labels {
        self.labels.as_ref().expect("a per-arm policy is installed with its labels")
    }

    /// A choice as the caller knows it.
    #[inline]
    fn name<'py>(&self, py: Python<'py>, choice: usize) -> Bound<'py, PyAny> {
        match &self.labels {
            Some(labels) => labels.label(py, choice),
            None => PyInt::new(py, choice).into_any(),
        }
    }

    /// Choices as the caller knows them, with a shape of one or two lengths.
    fn names<'py>(&self, py: Python<'py>, choices: Vec<i64>, shape: &[usize]) -> Returned<'py> {
        let list = |choices: &[i64]| {
            PyList::new(py, choices.iter().map(|&arm| self.name(py, arm as usize)))
        };
        match (&self.labels, shape) {
            (None, _) => return output(py, choices, shape),
            (_, &[_, k]) => {
                PyList::new(py, choices.chunks(k).map(list).collect::<PyResult<Vec<_>>>()?)
            }
            _ => list(&choices),
        }
        .map(Bound::into_any)
    }

    /// Runs a verb on one decision's request. `cost` gives its rough nanoseconds.
    #[inline(always)]
    fn run<T: Send>(
        &mut self,
        args: &mut Args,
        cost: impl FnOnce(&dyn Learner, &Offer) -> f64,
        verb: impl FnOnce(&mut dyn AnyPolicy, Request) -> eluder_core::Result<T> + Send,
    ) -> PyResult<T> {
        let offer = &args.shown.offer(&self.columns)?;
        let learner = self.policy.learner();
        let available = &match args.allowed {
            Allowed::All => Available::All,
            _ => args.allowed.among(learner.actions().unwrap_or(offer.shape()[0]))?,
        };
        let policy = &mut *self.policy;
        run(args.py, cost(policy.learner(), offer), |cancel| {
            verb(policy, Request { offer, available, cancel })
        })
    }

    /// The same for a batch, of which each decision takes `each` nanoseconds besides its scores.
    fn run_batch<T: Send>(
        &mut self,
        args: &mut Args,
        each: f64,
        verb: impl FnOnce(&mut dyn AnyPolicy, Requests) -> eluder_core::Result<T> + Send,
    ) -> PyResult<(T, usize)> {
        let offers = args.shown.offers(&self.columns, 0)?;
        let policy = &mut *self.policy;
        let choices = policy.learner().actions().unwrap_or(offers.height());
        let available = &args.allowed.among_each(offers.count(), choices)?;
        let cost =
            policy.learner().cost(Work::Score(offers.rows().len())) + each * offers.count() as f64;
        let values =
            run(args.py, cost, |cancel| verb(policy, Requests { offers, available, cancel }));
        Ok((values?, offers.count()))
    }

    #[inline(always)]
    pub fn select<'py>(&mut self, args: &mut Args<'_, 'py>) -> Returned<'py> {
        let cost = |learner: &dyn Learner, offer: &Offer| learner.cost(Work::Select(offer));
        let choice = self.run(args, cost, |policy, request| policy.select(request))?;
        args.shown.lend_columns(&mut self.columns);
        Ok(self.name(args.py, choice))
    }

    pub fn decide<'py>(&mut self, args: &mut Args<'_, 'py>, options: Options) -> Returned<'py> {
        let cost =
            |learner: &dyn Learner, offer: &Offer| learner.cost(Work::Decide(offer, options));
        let decision = self.run(args, cost, |policy, request| policy.decide(request, options))?;
        args.shown.lend_columns(&mut self.columns);
        convert::decision(self.name(args.py, decision.choice), decision.probability)
    }

    pub fn probabilities<'py>(
        &mut self,
        args: &mut Args<'_, 'py>,
        options: Options,
    ) -> Returned<'py> {
        let cost =
            |learner: &dyn Learner, offer: &Offer| learner.cost(Work::Decide(offer, options));
        if !args.shown.has_many_contexts() {
            let values =
                self.run(args, cost, |policy, request| policy.probabilities(request, options));
            return Ok(vector(args.py, values?));
        }
        let each = cost(self.policy.learner(), &Offer::Indices);
        let (values, count) =
            self.run_batch(args, each, |policy, all| policy.probabilities_batch(all, options))?;
        output(args.py, values, &[count, self.labels().all().len()])
    }

    pub fn top_k<'py>(&mut self, args: &mut Args<'_, 'py>, k: usize) -> Returned<'py> {
        let cost = |learner: &dyn Learner, offer: &Offer| {
            learner.cost(Work::Select(offer)) + learner.cost(Work::Score(k.min(offer.shape()[0])))
        };
        let best = self.run(args, cost, |policy, request| policy.top_k(request, k))?;
        args.shown.lend_columns(&mut self.columns);
        self.names(args.py, best, &[k])
    }

    /// The best `k` of each decision or, for `None`, just the best.
    pub fn top_k_batch<'py>(
        &mut self,
        args: &mut Args<'_, 'py>,
        k: Option<usize>,
    ) -> Returned<'py> {
        let (best, count) =
            self.run_batch(args, 50.0, |policy, all| policy.top_k_batch(all, k.unwrap_or(1)))?;
        self.names(args.py, best, &Vec::from_iter([count].into_iter().chain(k)))
    }

    /// A quantity or, for `None`, the score: of each row on offer, or of each arm at each context.
    pub fn evaluate<'py>(
        &mut self,
        py: Python<'py>,
        mut shown: Shown,
        quantity: Option<Quantity>,
    ) -> Returned<'py> {
        let is_batch = shown.has_many_contexts();
        let offer = shown.offer(&self.columns)?;
        let rows = offer.rows();
        let policy = &mut self.policy;
        let cost = 4.0 * policy.learner().cost(Work::Score(rows.len()));
        let values = run(py, cost, |cancel| match quantity {
            Some(quantity) => policy.learner().predict(&rows, quantity, cancel),
            None if is_batch => policy.scores_batch(Offers::Contexts(rows), cancel),
            None => policy.scores(&offer, cancel),
        })?;
        let shape = [rows.len(), policy.learner().actions().unwrap_or(rows.len())];
        output(py, values, &shape[usize::from(!is_batch)..])
    }

    #[inline(always)]
    pub fn update(
        &mut self,
        py: Python,
        shown: &mut Shown,
        choice: usize,
        reward: f64,
        weight: f64,
    ) -> PyResult<()> {
        let offer = &shown.offer(&self.columns)?;
        let learner = self.policy.learner_mut();
        let cost = learner.cost(Work::Learn(choice));
        run(py, cost, move |_| learner.learn(Example { offer, choice, reward, weight }))?;
        shown.teach_columns(&mut self.columns);
        Ok(())
    }

    pub fn update_batch(
        &mut self,
        py: Python,
        mut shown: Shown,
        choices: &[i64],
        feedback: Feedback,
    ) -> PyResult<()> {
        let Feedback { rewards, weights } = &feedback;
        let offers = shown.offers(&self.columns, choices.len())?;
        let examples = &Examples { offers, choices, rewards, weights: weights.as_deref() };
        let policy = &mut self.policy;
        run(py, policy.learner().cost(Work::LearnBatch(examples)), |cancel| {
            policy.update_batch(examples, cancel)
        })?;
        shown.teach_columns(&mut self.columns);
        Ok(())
    }

    pub fn merge(&mut self, py: Python, other: &Self, base: Option<&Self>) -> PyResult<()> {
        let columns = columns::merged(&self.columns, "other", &other.columns)?;
        base.map(|base| columns::merged(&columns, "base", &base.columns)).transpose()?;
        let merged = |labels: &Labels| labels.merged(py, other.labels(), base.map(Self::labels));
        let (labels, arms) = self.labels.as_ref().map(merged).transpose()?.unzip();
        let merge = Merge {
            other: &*other.policy,
            base: base.map(|base| &*base.policy),
            arms: &arms.unwrap_or_default(),
        };
        let cost =
            self.policy.learner().cost(Work::Merge) + other.policy.learner().cost(Work::Merge);
        let policy = &mut self.policy;
        let fault = run(py, cost, |cancel| match policy.merge(merge, cancel) {
            Err(Error::Arm(arm, fault)) => Ok(Some((arm, fault))),
            outcome => outcome.map(|()| None),
        })?;
        if let (Some((arm, fault)), Some(labels)) = (fault, &labels) {
            let arm = brief(&labels.label(py, arm));
            return Err(raise(Error::Invalid(format!("the arm {arm} {fault}"))));
        }
        (self.labels, self.columns) = (labels, columns);
        Ok(())
    }
}
