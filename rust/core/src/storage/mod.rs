//! The saved format, which `docs/format.md` describes.
//!
//! A policy is saved as its recipe and what it has learnt. Loading calls the constructor and then
//! checks every size and number, so even a forged file with a right checksum is refused or harmless.

mod index;
mod linear;
mod stored;

use std::fmt::Display;
use std::sync::Arc;

use rand::SeedableRng;
use serde::Deserialize;

pub use stored::{Input, Label};

use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::limits;
use crate::policy::recipe::{Array, Recipe, Value};
use crate::policy::{self, ArmPolicy, Built, FeaturePolicy, IndexPolicy};
use crate::random::Generator;
use stored::{Argument, File, Floats, Learnt};

const MAGIC: &[u8; 8] = b"\x89ELUDER\n";
const VERSION: u32 = 1;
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
    /// Whether it was given a seed.
    pub seeded: bool,
    /// The raw columns behind the features, for a per-arm policy that takes those.
    pub inputs: Option<Vec<Input>>,
}

/// The bytes of a saved policy.
pub fn encode(policy: Borrowed, names: Names) -> Vec<u8> {
    let (recipe, generator, learnt) = match policy {
        AnyKind::Feature(policy) => {
            (policy.recipe(), &policy.generator, linear::store_shared(policy))
        }
        AnyKind::PerArm(policy) => {
            (policy.recipe(), &policy.generator, linear::store_arms(policy.model(), names.arms))
        }
        AnyKind::Index(policy) => (policy.recipe(), &policy.generator, index::store(policy)),
    };
    let Recipe { class, arguments } = recipe;
    let file = File {
        class: (*class).to_owned(),
        arguments: arguments
            .iter()
            .map(|(name, value)| ((*name).to_owned(), store_argument(value)))
            .collect(),
        generator: generator.state().into(),
        seeded: names.seeded,
        columns: names.columns,
        learnt,
        inputs: names.inputs,
    };
    let mut bytes = vec![0; HEADER];
    rmp_serde::encode::write_named(&mut bytes, &file).expect("a vector takes any write");
    let (header, body) = bytes.split_at_mut(HEADER);
    let (length, checksum) = (body.len() as u64, crc32fast::hash(body));
    header.copy_from_slice(
        &[&MAGIC[..], &VERSION.to_le_bytes(), &length.to_le_bytes(), &checksum.to_le_bytes()]
            .concat(),
    );
    bytes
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
    if check_header(bytes, bytes.len() as u64)? != crc32fast::hash(&bytes[HEADER..]) {
        return Err(corrupt("its checksum does not match"));
    }
    let mut reader = rmp_serde::Deserializer::from_read_ref(&bytes[HEADER..]);
    reader.set_max_depth(16);
    restore(File::deserialize(&mut reader).map_err(corrupt)?, cancel).map_err(|error| match error {
        Error::Invalid(reason) | Error::Unsupported(reason) => corrupt(reason),
        other => other,
    })
}

fn corrupt(reason: impl Display) -> Error {
    Error::Invalid(format!("it is corrupt: {reason:.300}", reason = reason.to_string()))
}

fn restore(file: File, cancel: &Cancel) -> Result<(Owned, Names)> {
    let arguments = file
        .arguments
        .into_iter()
        .map(|(name, value)| Ok((name.clone(), restore_argument(&name, value)?)));
    let built = policy::build(&file.class, &arguments.collect::<Result<Vec<_>>>()?, 0, cancel)?;
    let generator = Generator::from_seed(file.generator.into_array());
    let mut names =
        Names { columns: file.columns, arms: Vec::new(), seeded: file.seeded, inputs: file.inputs };
    let (policy, dim) = match (built, file.learnt) {
        (Built::Feature(mut policy), Learnt::Shared(stored)) => {
            linear::restore_shared(&mut policy, *stored)?;
            policy.generator = generator;
            let dim = policy.model().dim();
            (AnyKind::Feature(policy), dim)
        }
        (Built::Feature(template), Learnt::PerArm(mut stored)) => {
            names.arms = std::mem::take(&mut stored.labels);
            let mut policy = linear::restore_arms(&template, *stored, names.arms.len())?;
            policy.generator = generator;
            let dim = policy.model().dim();
            (AnyKind::PerArm(Box::new(policy)), dim)
        }
        (Built::Index(mut policy), Learnt::Index(stored)) => {
            index::restore(&mut policy, *stored)?;
            policy.generator = generator;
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

fn store_argument(value: &Value) -> Argument {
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
            let read = || values.read(name, values.len(), f64::MIN..=f64::MAX);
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
