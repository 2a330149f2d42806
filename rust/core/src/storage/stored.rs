//! What format version 1 holds. Users' files depend on every name and type here.
//!
//! These are apart from the working structures, so that tuning those never changes the format.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_bytes::{ByteArray, ByteBuf};

use crate::error::Result;

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    pub class: String,
    pub arguments: BTreeMap<String, Argument>,
    pub generator: ByteArray<32>,
    pub seeded: bool,
    pub columns: Option<Vec<Option<String>>>,
    pub learnt: Learnt,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Vec<Input>>,
}

/// A raw column that a caller turns into features: its name, centre and scale, and its levels if it is text.
pub type Input = (String, f64, f64, Option<Vec<String>>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Argument {
    None,
    Count(u64),
    Number(f64),
    Text(String),
    Array { shape: Vec<usize>, values: Floats },
}

/// The name of an arm.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Label {
    /// An integer from 0 up.
    Natural(u64),
    /// One below 0.
    Negative(i64),
    /// A string.
    Text(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Learnt {
    Shared(Box<Shared>),
    PerArm(Box<PerArm>),
    Index(Box<Index>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Shared {
    pub model: Model,
    pub backlog: Option<Backlog>,
    pub schedule: Option<Schedule>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Model {
    pub regression: Regression,
    pub tally: Tally,
    pub span: Option<Span>,
    pub history: Option<History>,
    pub rota: Option<Rota>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Regression {
    pub count: u64,
    /// Above the diagonal, column by column.
    pub upper: Floats,
    pub diagonal: Floats,
    /// One after the other.
    pub estimates: Floats,
    pub log_growth: f64,
    pub growth: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tally {
    pub count: u64,
    pub remembered: f64,
    pub weight: f64,
    pub offset: f64,
    pub mean: f64,
    pub squares: f64,
    pub misfit: [f64; 3],
}

#[derive(Serialize, Deserialize)]
pub(super) struct Span {
    pub pivots: Vec<usize>,
    pub free: Vec<usize>,
    /// For each free column, an entry for each pivot.
    pub normals: Floats,
}

#[derive(Serialize, Deserialize)]
pub(super) struct History {
    pub anchor: Regression,
    pub features: Floats,
    pub rewards: Floats,
    pub weights: Floats,
    pub capacity: usize,
    pub due: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Rota {
    pub ridges: Floats,
    pub cursor: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Backlog {
    pub outstanding: u64,
    pub decided_since_feedback: bool,
    pub pending: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Schedule {
    pub rate: f64,
    pub discarded: u64,
    pub exploited: Floats,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PerArm {
    pub dim: usize,
    pub intercept: bool,
    pub labels: Vec<Label>,
    /// Boxed, so that a long run of untrained arms takes little more room than it does in the file.
    pub arms: Vec<Option<Box<Arm>>>,
    pub tally: Tally,
    pub age: u64,
    pub inflation: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Arm {
    pub regression: Regression,
    pub history: Option<History>,
    pub copied: bool,
    pub since: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Index {
    pub count: u64,
    pub pulls: Option<Pulls>,
    pub costs: Floats,
    pub phases: Option<Phases>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pulls {
    pub counts: Floats,
    pub sums: Floats,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Phases {
    pub spanner: Vec<usize>,
    pub model: Model,
    pub plan: Option<Plan>,
    pub recovering: bool,
    pub cursor: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub plays: Floats,
    pub theta: Floats,
    pub tolerance: f64,
    pub longest: f64,
}

/// Little-endian float64 values, as one string of bytes.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Floats(ByteBuf);

impl FromIterator<f64> for Floats {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let words: Vec<_> = values.into_iter().map(f64::to_le_bytes).collect();
        Self(words.into_flattened().into())
    }
}

impl Floats {
    pub fn of(values: &[f64]) -> Self {
        values.iter().copied().collect()
    }

    pub fn len(&self) -> usize {
        self.0.len() / 8
    }

    /// The values, if there are `len` of them and all are in this range.
    pub fn read(&self, what: &str, len: usize, range: RangeInclusive<f64>) -> Result<Vec<f64>> {
        let (words, rest) = self.0.as_chunks::<8>();
        let values: Vec<_> = words.iter().copied().map(f64::from_le_bytes).collect();
        let fits = values.iter().fold(true, |all, value| all & range.contains(value));
        super::expect(rest.is_empty() && values.len() == len && fits, what).map(|()| values)
    }
}
