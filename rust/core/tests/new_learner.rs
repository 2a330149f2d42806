//! A new model takes one trait and one line of a registry. This one gets every verb from them.

use std::sync::atomic::AtomicU64;

use eluder_core::format::{Floats, Label, counter, within};
use eluder_core::kernel::Rows;
use eluder_core::model::Quantity;
use eluder_core::policy::{
    AnyPolicy, Arguments, Availability, Example, Examples, Learner, Names, Policy,
    PropensityOptions, Registry, Requests, Value, Work, load,
};
use eluder_core::search::{Available, Call, Offer, Offers, Request};
use eluder_core::simulation::{Experiment, RandomLinear};
use eluder_core::{Cancel, Result, limits, random};
use serde::{Deserialize, Serialize};

/// Stochastic gradient descent on the squared error, which explores by adding noise to its scores.
#[derive(Clone)]
struct Sgd {
    step: f64,
    theta: Vec<f64>,
    count: u64,
}

#[derive(Serialize, Deserialize)]
struct StoredSgd<'a> {
    theta: Floats<'a>,
    count: u64,
}

fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let dim = limits::count("dim", arguments.count("dim")?, limits::MAX_DIM)?;
    let step = arguments.number("step", limits::probability)?;
    Policy::boxed(Sgd { step, theta: vec![0.0; dim], count: 0 }, arguments)
}

const REGISTRY: Registry = Registry(&[("SGD", build)]);

impl Sgd {
    fn mean(&self, x: &[f64]) -> f64 {
        x.iter().zip(&self.theta).map(|(x, theta)| x * theta).sum()
    }
}

impl Learner for Sgd {
    type Stored<'a> = StoredSgd<'a>;

    fn key(&self) -> &'static str {
        "sgd"
    }

    fn dim(&self) -> usize {
        self.theta.len()
    }

    fn actions(&self) -> Option<usize> {
        None
    }

    fn count(&self) -> u64 {
        self.count
    }

    fn bytes(&self) -> usize {
        8 * self.dim()
    }

    fn cost(&self, _: Work) -> f64 {
        0.0
    }

    fn predict(&self, rows: &Rows, _: Quantity, _: &Cancel) -> Result<Vec<f64>> {
        Ok(rows.to_vec()?.chunks(self.dim()).map(|x| self.mean(x)).collect())
    }

    fn scores(&mut self, call: &mut Call) -> Result<Vec<f64>> {
        let means = self.predict(&call.offer.rows(), Quantity::Mean, call.cancel)?;
        let scale = 1.0 / (1.0 + self.count as f64).sqrt();
        Ok(means.iter().map(|mean| mean + scale * random::normal(&mut call.generator)).collect())
    }

    fn learn(&mut self, example: Example) -> Result<()> {
        let mut x = vec![0.0; self.dim()];
        example.offer.rows().check_dim(self.dim())?;
        example.offer.rows().read(example.choice, &mut x)?;
        let error = limits::magnitude("reward", example.reward)? - self.mean(&x);
        self.theta.iter_mut().zip(x).for_each(|(theta, x)| *theta += self.step * error * x);
        self.count += 1;
        Ok(())
    }

    fn store(&self, _: Vec<Label>) -> Result<StoredSgd<'_>> {
        Ok(StoredSgd { theta: Floats::of(&self.theta), count: self.count })
    }

    fn restore(&mut self, stored: StoredSgd) -> Result<Vec<Label>> {
        self.theta = stored.theta.read("theta", self.dim(), within(1e100))?;
        self.count = counter("count", stored.count)?;
        Ok(Vec::new())
    }
}

const ACTIONS: [f64; 6] = [1.0, 0.0, 0.0, 1.0, -1.0, 0.0];

fn untrained() -> Box<dyn AnyPolicy> {
    let arguments = vec![("dim", Value::Count(2)), ("step", Value::Number(0.5))];
    REGISTRY.build("SGD", &arguments, Some(0), &Cancel::never()).unwrap()
}

fn teach(policy: &mut dyn AnyPolicy, rewards: &[f64]) -> Result<()> {
    let offers = Offers::Sets { rows: Rows::doubles("actions", &ACTIONS, 2), count: 3, height: 1 };
    policy
        .update_batch(&Examples { offers, choices: &[], rewards, weights: None }, &Cancel::never())
}

fn offer() -> Offer<'static> {
    Offer::Rows(Rows::doubles("actions", &ACTIONS, 2))
}

#[test]
fn it_decides_with_the_chances_that_it_reports() {
    let (mut policy, cancel) = (untrained(), &Cancel::never());
    teach(&mut *policy, &[1.0, 1.0, -1.0]).unwrap();
    let available = Available::listed("available", &[0, 1], 3).unwrap();
    let options = PropensityOptions::new(0.2, 100_000).unwrap();
    let request = Request { offer: &offer(), available: &available, cancel };
    let chances = policy.probabilities(request, options).unwrap();
    // The means are 0.75 and 0.5, and each has noise of 0.5, so the first wins Φ(0.25 / √0.5).
    assert!((chances[0] - (0.1 + 0.8 * 0.638_163)).abs() < 0.006 && chances[2] == 0.0);
    let decision = policy.decide(request, options).unwrap();
    assert_eq!(decision.probability, chances[decision.choice]);
}

#[test]
fn it_ranks_batches_and_changes_nothing_on_an_error() {
    let (mut policy, cancel) = (untrained(), &Cancel::never());
    let error = teach(&mut *policy, &[1.0, 1.0, f64::NAN]).unwrap_err();
    assert!(error.to_string().starts_with("reward must be") && policy.learner().count() == 0);
    teach(&mut *policy, &[100.0, 10.0, -100.0]).unwrap();
    let offers = Offers::Sets { rows: offer().rows(), count: 1, height: 3 };
    let available = &Availability::Same(Available::All);
    let best = policy.top_k_batch(Requests { offers, available, cancel }, 3);
    assert_eq!(best.unwrap(), [0, 1, 2]);
}

#[test]
fn it_is_saved_and_goes_on_identically() {
    let (mut policy, cancel) = (untrained(), &Cancel::never());
    teach(&mut *policy, &[1.0, 1.0, -1.0]).unwrap();
    let mut body = Vec::new();
    let mut write = |bytes: &[u8]| {
        body.extend_from_slice(bytes);
        Ok(())
    };
    let header = policy.save(Names::default(), &mut write).unwrap();
    let (mut loaded, _) = load(&[header, body].concat(), REGISTRY, cancel).unwrap();
    assert_eq!(loaded.learner().count(), 3);
    assert_eq!(loaded.scores(&offer(), cancel).unwrap(), policy.scores(&offer(), cancel).unwrap());
}

#[test]
fn it_learns_in_a_simulation() {
    let experiment = Experiment {
        environment: &RandomLinear::new(20, 2, 1.0, 0.1, false).unwrap(),
        steps: &[100, 1900, 2000],
        runs: 0..20,
        seed: 0,
        parallel: true,
        rounds: &AtomicU64::new(0),
    };
    let records = experiment.run(&[&untrained()], &Cancel::never()).unwrap();
    let total = |step: usize| records[0].regret.iter().skip(step).step_by(3).sum::<f64>();
    assert!(total(2) - total(1) < total(0) / 2.0);
}
