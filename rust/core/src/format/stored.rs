//! What a file holds. Users' files depend on every name and type here.
//!
//! These are apart from the working structures, so that tuning those never changes the format.
#![allow(missing_docs, reason = "docs/format.md describes every field")]

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_bytes::{ByteArray, ByteBuf};

use super::floats::Floats;

#[derive(Serialize, Deserialize)]
pub struct File<'a, T> {
    pub class: String,
    pub arguments: BTreeMap<String, Argument<'a>>,
    pub generator: ByteArray<32>,
    pub seeded: bool,
    pub columns: Option<Vec<Option<String>>>,
    /// One entry, whose key names the kind of learner.
    pub learnt: BTreeMap<String, T>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Vec<Input>>,
    /// Version 1 has none.
    #[serde(default)]
    pub lineage: Option<Lineage>,
}

/// The same part alone, which is read once the rest has shown what `T` is.
#[derive(Deserialize)]
pub struct Learnt<T> {
    pub learnt: BTreeMap<String, T>,
}

#[derive(Serialize, Deserialize)]
pub struct Lineage {
    /// The time of birth, the tag and the rows of each replica, as little-endian 64-bit integers.
    pub replicas: ByteBuf,
    pub horizon: u64,
    pub older: u64,
}

/// A raw column that a caller turns into features: its name, centre and scale, and its levels if it is text.
pub type Input = (String, f64, f64, Option<Vec<String>>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Argument<'a> {
    None,
    Count(u64),
    Number(f64),
    Text(String),
    Array { shape: Vec<usize>, values: Floats<'a> },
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
pub struct Shared<'a> {
    pub model: Model<'a>,
    pub backlog: Option<Backlog>,
    pub schedule: Option<Schedule<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct Model<'a> {
    pub regression: Regression<'a>,
    pub tally: Tally,
    pub span: Option<Span<'a>>,
    pub history: Option<History<'a>>,
    pub rota: Option<Rota<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct Regression<'a> {
    pub count: u64,
    /// Above the diagonal, column by column.
    pub upper: Floats<'a>,
    pub diagonal: Floats<'a>,
    /// One after the other.
    pub estimates: Floats<'a>,
    pub log_growth: f64,
    pub growth: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Tally {
    pub count: u64,
    pub remembered: f64,
    pub weight: f64,
    pub offset: f64,
    pub mean: f64,
    pub squares: f64,
    pub misfit: [f64; 3],
}

#[derive(Serialize, Deserialize)]
pub struct Span<'a> {
    pub pivots: Vec<usize>,
    pub free: Vec<usize>,
    /// For each free column, an entry for each pivot.
    pub normals: Floats<'a>,
}

#[derive(Serialize, Deserialize)]
pub struct History<'a> {
    pub anchor: Regression<'a>,
    pub features: Floats<'a>,
    pub rewards: Floats<'a>,
    pub weights: Floats<'a>,
    pub capacity: usize,
    pub due: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Rota<'a> {
    pub ridges: Floats<'a>,
    pub cursor: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Backlog {
    pub outstanding: u64,
    pub decided_since_feedback: bool,
    pub pending: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Schedule<'a> {
    pub rate: f64,
    pub discarded: u64,
    pub exploited: Floats<'a>,
}

#[derive(Serialize, Deserialize)]
pub struct PerArm<'a> {
    pub dim: usize,
    pub intercept: bool,
    pub labels: Vec<Label>,
    /// Boxed, so that a long run of untrained arms takes little more room than it does in the file.
    pub arms: Vec<Option<Box<Arm<'a>>>>,
    pub tally: Tally,
    pub age: u64,
    pub inflation: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Arm<'a> {
    pub regression: Regression<'a>,
    pub history: Option<History<'a>>,
    pub copied: bool,
    pub since: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Tuning<'a> {
    pub arms: Vec<Option<Box<Moments<'a>>>>,
    /// Each column's lowest and highest distinct values, in ascending order.
    pub extremes: Vec<Floats<'a>>,
    pub centres: Floats<'a>,
    pub gains: Floats<'a>,
    pub baseline: f64,
    pub variances: Floats<'a>,
    pub count: u64,
    pub due: u64,
    pub weight_scale: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Moments<'a> {
    pub rows: f64,
    pub weight: f64,
    pub origin: Floats<'a>,
    pub mean: Floats<'a>,
    /// The lower triangle, row by row.
    pub scatter: Floats<'a>,
    pub copied: bool,
    pub since: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SelfTuning<'a, Scaled> {
    pub tuning: Tuning<'a>,
    pub intercept: bool,
    /// What a learner with a fixed prior holds, in the scaled units.
    pub scaled: Scaled,
}

#[derive(Serialize, Deserialize)]
pub struct Index<'a> {
    pub count: u64,
    pub pulls: Option<Pulls<'a>>,
    pub costs: Floats<'a>,
    pub phases: Option<Phases<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct Pulls<'a> {
    pub counts: Floats<'a>,
    pub sums: Floats<'a>,
}

#[derive(Serialize, Deserialize)]
pub struct Phases<'a> {
    pub spanner: Vec<usize>,
    pub model: Model<'a>,
    pub plan: Option<Plan<'a>>,
    pub recovering: bool,
    pub cursor: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Plan<'a> {
    pub plays: Floats<'a>,
    pub theta: Floats<'a>,
    pub tolerance: f64,
    pub longest: f64,
}
