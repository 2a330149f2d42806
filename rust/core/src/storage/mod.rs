//! The saved format, which `docs/format.md` describes.
//!
//! A policy is saved as its recipe and what it has learnt. Loading calls the constructor and then
//! checks every size and number, so even a forged file with a right checksum is refused or harmless.

mod floats;
mod index;
mod linear;
mod stored;
mod version_1;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use rand::SeedableRng;
use serde::Deserialize;

pub use stored::{Input, Label};

use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::limits;
use crate::policy::identity::Identity;
use crate::policy::lineage::{Lineage, ReplicaId, VersionVector};
use crate::policy::recipe::{Array, Recipe, Value};
use crate::policy::{self, ArmPolicy, Built, FeaturePolicy, IndexPolicy};
use crate::random::{self, Generator};
use floats::Floats;
use stored::{Argument, File, Learnt};

const MAGIC: &[u8; 8] = b"\x89ELUDER\n";
const VERSION: u32 = 2;
/// The magic bytes, the version, and the length and the checksum of the rest.
pub const HEADER: usize = 24;

/// A policy of any kind, owned or borrowed.
pub enum AnyKind<F, A, I> {
    /// Its actions are rows of features.
    Feature(F),
    /// It has a model for each arm.
    PerArm(A),
    /// Its actions are numbered.
    Index(I),
}

/// A policy to save.
pub type Borrowed<'a> = AnyKind<&'a FeaturePolicy, &'a ArmPolicy, &'a IndexPolicy>;
/// A policy that has been loaded.
pub type Owned = AnyKind<Box<FeaturePolicy>, Box<ArmPolicy>, IndexPolicy>;

/// What the caller knows of a policy, and the core does not.
#[derive(Debug, Default)]
pub struct Names {
    /// The features' names, if any has one.
    pub columns: Option<Vec<Option<String>>>,
    /// A label for each arm of a per-arm policy.
    pub arms: Vec<Label>,
    /// The raw columns behind the features, for a per-arm policy that takes those.
    pub inputs: Option<Vec<Input>>,
}

/// Hands the body of a file to `write`, a piece at a time. Returns the header that goes before it.
pub fn encode(
    policy: Borrowed,
    names: Names,
    write: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<Vec<u8>> {
    limits::reserve("saving the policy", 4 * BUFFER)?;
    let (recipe, generator, identity, count, learnt) = match policy {
        AnyKind::Feature(p) => {
            (p.recipe(), &p.generator, &p.identity, p.count(), linear::store_shared(p))
        }
        AnyKind::PerArm(p) => (
            p.recipe(),
            &p.generator,
            &p.identity,
            p.count(),
            linear::store_arms(p.model(), names.arms),
        ),
        AnyKind::Index(p) => (p.recipe(), &p.generator, &p.identity, p.count(), index::store(p)),
    };
    let Recipe { class, arguments } = recipe;
    let file = File {
        class: (*class).to_owned(),
        arguments: arguments
            .iter()
            .map(|(name, value)| ((*name).to_owned(), store_argument(value)))
            .collect(),
        generator: generator.state().into(),
        seeded: identity.seeded,
        columns: names.columns,
        learnt: learnt.map_err(|error| match error {
            Error::Invalid(reason) => Error::Invalid(format!(
                "cannot save a model whose numbers have overflowed: {reason}"
            )),
            other => other,
        })?,
        inputs: names.inputs,
        lineage: Some(store_lineage(identity.lineage.rows(count))),
    };
    let mut body = Body { write, length: 0, checksum: crc32fast::Hasher::new(), outcome: Ok(()) };
    let mut buffered = BufWriter::with_capacity(BUFFER, &mut body);
    let written = rmp_serde::encode::write_named(&mut buffered, &file);
    // This flushes it. The cause of any failure to write is kept in `body`.
    drop(buffered);
    body.outcome?;
    written.map_err(|error| Error::Foreign(error.into()))?;
    let (length, checksum) = (body.length.to_le_bytes(), body.checksum.finalize().to_le_bytes());
    Ok([&MAGIC[..], &VERSION.to_le_bytes(), &length, &checksum].concat())
}

/// The bytes that are written at once.
const BUFFER: usize = 1 << 20;

/// Measures what it passes on.
struct Body<'a> {
    write: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    length: u64,
    checksum: crc32fast::Hasher,
    outcome: Result<()>,
}

impl Write for Body<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.outcome.is_ok() {
            self.length += bytes.len() as u64;
            self.checksum.update(bytes);
            self.outcome = (self.write)(bytes);
        }
        if self.outcome.is_ok() { Ok(bytes.len()) } else { Err(io::ErrorKind::Other.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn store_lineage(rows: VersionVector) -> stored::Lineage {
    let words = rows.replicas.iter().flat_map(|&(id, rows)| [id.born, id.tag, rows]);
    let replicas = words.flat_map(u64::to_le_bytes).collect::<Vec<_>>().into();
    stored::Lineage { replicas, horizon: rows.horizon, older: rows.older }
}

fn restore_lineage(stored: stored::Lineage) -> Result<VersionVector> {
    let entries = stored.replicas.as_chunks::<8>().0.as_chunks::<3>().0;
    let entries = entries.iter().map(|entry| entry.map(u64::from_le_bytes));
    let replicas: Vec<_> =
        entries.map(|[born, tag, rows]| (ReplicaId { born, tag }, rows)).collect();
    let is_whole = 24 * replicas.len() == stored.replicas.len();
    expect(is_whole && replicas.is_sorted_by(|a, b| a.0 < b.0), "lineage")?;
    Ok(VersionVector { replicas, horizon: stored.horizon, older: stored.older })
}

/// Checks the start of a file of `size` bytes, so that a wrong one need not be read. Returns the checksum.
pub fn check_header(start: &[u8], size: u64) -> Result<u32> {
    let refuse = |reason: String| Err(Error::Invalid(reason));
    if start.is_empty() {
        return refuse("it is empty".into());
    }
    if !start.iter().zip(MAGIC).all(|(own, magic)| own == magic) {
        return refuse("it is not a policy that eluder saved".into());
    }
    let Some(header) = start.get(..HEADER) else {
        return refuse(format!("it is truncated, to {size} bytes"));
    };
    let number = |at: std::ops::Range<usize>| {
        header[at].iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
    };
    let (version, whole) = (number(8..12), number(12..20).saturating_add(HEADER as u64));
    if version > u64::from(VERSION) {
        refuse(format!(
            "it has format version {version}, and this eluder reads up to {VERSION}: upgrade eluder"
        ))
    } else if size < whole {
        refuse(format!("it is truncated, to {size} bytes of {whole}"))
    } else if size > whole || version == 0 {
        Err(corrupt("its header does not describe it"))
    } else {
        Ok(number(20..24) as u32)
    }
}

/// The policy in these bytes. An error's text says what is wrong with "it", the file.
pub fn decode(bytes: &[u8], cancel: &Cancel) -> Result<(Owned, Names)> {
    let checksum = check_header(bytes, bytes.len() as u64)?;
    if checksum != crc32fast::hash(&bytes[HEADER..]) {
        return Err(corrupt("its checksum does not match"));
    }
    // The many short arrays of small arms take up to thrice their room in the file.
    limits::reserve("loading the policy", (3 * bytes.len()).min(bytes.len() + (1 << 29)))?;
    let fingerprint = (bytes.len() as u64) << 32 | u64::from(checksum);
    let mut reader = rmp_serde::Deserializer::from_read_ref(&bytes[HEADER..]);
    reader.set_max_depth(16);
    restore(File::deserialize(&mut reader).map_err(corrupt)?, fingerprint, cancel).map_err(
        |error| match error {
            Error::Invalid(reason) | Error::Unsupported(reason) => corrupt(reason),
            other => other,
        },
    )
}

fn corrupt(reason: impl Display) -> Error {
    Error::Invalid(format!("it is corrupt: {reason:.300}", reason = reason.to_string()))
}

fn restore(file: File, fingerprint: u64, cancel: &Cancel) -> Result<(Owned, Names)> {
    let arguments = file
        .arguments
        .into_iter()
        .map(|(name, value)| Ok((name.clone(), restore_argument(&name, value)?)));
    let built =
        policy::build(&file.class, &arguments.collect::<Result<Vec<_>>>()?, Some(0), cancel)?;
    let generator = Generator::from_seed(file.generator.into_array());
    let lineage = file.lineage.map(restore_lineage).transpose()?;
    // Version 1 notes a seed only for a feature policy, and only that of its constructor.
    let seeded = file.seeded
        || lineage.is_none()
            && version_1::had_small_seed(&generator)
                .unwrap_or(!matches!(file.learnt, Learnt::Shared(_)));
    let origin = |count| {
        let rows = lineage.unwrap_or_else(|| VersionVector::untraced(fingerprint, count));
        let generator = if seeded { generator } else { random::seeded(random::fresh_seed()) };
        (Identity { seeded, lineage: Lineage::new(rows, count) }, generator)
    };
    let mut names = Names { columns: file.columns, arms: Vec::new(), inputs: file.inputs };
    let (policy, dim) = match (built, file.learnt) {
        (Built::Feature(mut policy), Learnt::Shared(stored)) => {
            linear::restore_shared(&mut policy, *stored)?;
            (policy.identity, policy.generator) = origin(policy.count());
            let dim = policy.model().dim();
            (AnyKind::Feature(policy), dim)
        }
        (Built::Feature(template), Learnt::PerArm(mut stored)) => {
            names.arms = std::mem::take(&mut stored.labels);
            let mut policy = linear::restore_arms(&template, *stored, names.arms.len())?;
            (policy.identity, policy.generator) = origin(policy.count());
            let dim = policy.model().dim();
            (AnyKind::PerArm(Box::new(policy)), dim)
        }
        (Built::Index(mut policy), Learnt::Index(stored)) => {
            index::restore(&mut policy, *stored)?;
            (policy.identity, policy.generator) = origin(policy.count());
            (AnyKind::Index(policy), 0)
        }
        _ => return Err(mismatch("what it has learnt")),
    };
    if let Some(columns) = &names.columns {
        limits::length("columns", columns.len(), dim)?;
        let mut seen = std::collections::HashSet::new();
        expect(columns.iter().flatten().all(|name| seen.insert(name)), "columns")?;
    }
    if let Some(inputs) = &names.inputs {
        let width: usize = inputs.iter().map(|input| input.3.as_ref().map_or(1, Vec::len)).sum();
        let scales = inputs.iter().all(|input| input.1.is_finite() && input.2.is_normal());
        expect(matches!(policy, AnyKind::PerArm(_)) && width.max(1) == dim && scales, "inputs")?;
    }
    Ok((policy, names))
}

fn store_argument(value: &Value) -> Argument<'_> {
    match value {
        Value::None => Argument::None,
        Value::Number(number) => Argument::Number(*number),
        Value::Count(count) => Argument::Count(*count),
        Value::Text(text) => Argument::Text(text.clone()),
        Value::Array(array) => {
            Argument::Array { shape: array.shape().to_vec(), values: Floats::of(array.values()) }
        }
    }
}

fn restore_argument(name: &str, argument: Argument) -> Result<Value> {
    Ok(match argument {
        Argument::None => Value::None,
        Argument::Number(number) => Value::Number(number),
        Argument::Count(count) => Value::Count(count),
        Argument::Text(text) => Value::Text(text),
        Argument::Array { shape, values } => {
            let len = values.len();
            let read = || values.read(name, len, f64::MIN..=f64::MAX);
            Value::Array(Arc::new(Array::new(name, &shape, read)?))
        }
    })
}

fn mismatch(what: &str) -> Error {
    Error::Invalid(format!("{what} cannot be what this policy had"))
}

/// Checks something that holds of every policy that was really saved.
fn expect(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(mismatch(what)) }
}

/// Checks a count, leaving room to count on.
fn counter(what: &str, count: u64) -> Result<u64> {
    expect(count < 1 << 60, what).map(|()| count)
}
