//! Making a policy from a file: by its constructor, and then from what it had learnt.

use serde::de::IgnoredAny;

use super::any::{AnyPolicy, Names};
use super::per_arm::{KEYS, per_arm};

use super::recipe::Recipe;
use super::registry::Registry;
use crate::format::{self, Reader, expect, stored};
use crate::{Cancel, Error, Result, limits};

/// The policy in these bytes. An error's text says what is wrong with "it", the file.
pub fn load(
    bytes: &[u8],
    registry: Registry,
    cancel: &Cancel,
) -> Result<(Box<dyn AnyPolicy>, Names)> {
    restore(&Reader::new(bytes)?, registry, cancel).map_err(|error| match error {
        Error::Invalid(reason) | Error::Unsupported(reason) => format::corrupt(reason),
        other => other,
    })
}

fn restore(
    reader: &Reader,
    registry: Registry,
    cancel: &Cancel,
) -> Result<(Box<dyn AnyPolicy>, Names)> {
    let mut file: stored::File<IgnoredAny> = reader.parse()?;
    let recipe = Recipe::restore(std::mem::take(&mut file.arguments))?;
    let mut policy = registry.build(&file.class, &recipe, Some(0), cancel)?;
    let is_per_arm = KEYS.iter().any(|&key| file.learnt.contains_key(key));
    if is_per_arm {
        policy = per_arm(&*policy, 1, false)?;
    }
    let arms = policy.restore(&file, reader)?;

    let dim = policy.learner().dim();
    if let Some(columns) = &file.columns {
        limits::length("columns", columns.len(), dim)?;
        let mut seen = std::collections::HashSet::new();
        expect(columns.iter().flatten().all(|name| seen.insert(name)), "columns")?;
    }
    if let Some(inputs) = &file.inputs {
        let width: usize = inputs.iter().map(|input| input.3.as_ref().map_or(1, Vec::len)).sum();
        let scales = inputs.iter().all(|input| input.1.is_finite() && input.2.is_normal());
        expect(is_per_arm && width.max(1) == dim && scales, "inputs")?;
    }
    Ok((policy, Names { columns: file.columns, arms, inputs: file.inputs }))
}
