//! A policy's class and the arguments of its constructor: all that it is, but for what it has learnt.
//!
//! Users' calls and saved files both make policies through here, and so pass the same checks.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::format::{Floats, stored};
use crate::kernel::{Rows, Values};
use crate::{Error, Result, limits};

/// One argument.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Not given.
    None,
    /// A real number.
    Number(f64),
    /// A whole number.
    Count(u64),
    /// The name of an option.
    Text(String),
    /// A vector or a matrix.
    Array(Arc<ArrayArgument>),
}

/// Row-major values, with a shape of one or two lengths.
#[derive(Debug, PartialEq)]
pub struct ArrayArgument {
    shape: Vec<usize>,
    values: Vec<f64>,
}

impl ArrayArgument {
    /// Checks the size of an argument, and only then copies its values.
    pub fn new(
        name: &str,
        shape: &[usize],
        values: impl FnOnce() -> Result<Vec<f64>>,
    ) -> Result<Self> {
        let size = shape.iter().fold(1_usize, |size, &length| size.saturating_mul(length));
        let longest = shape.iter().fold(size, |most, &length| most.max(length));
        limits::count(format_args!("the size of {name}"), longest.max(1), limits::MAX_VALUES / 4)?;
        let values = values()?;
        limits::length(name, values.len(), size)?;
        Ok(Self { shape: shape.to_vec(), values })
    }

    /// Its lengths.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its values.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// A matrix, as rows that errors call `name`.
    pub(super) fn rows(&self, name: &'static str) -> Rows<'_> {
        Rows::new(name, Values::Double(&self.values), self.shape[0], self.shape[1])
    }
}

/// A class, with its checked arguments.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The name that users know the class by.
    pub class: &'static str,
    /// All but the seed.
    pub arguments: Vec<(&'static str, Value)>,
}

impl Recipe {
    /// The memory of its arrays.
    pub fn bytes(&self) -> usize {
        let bytes = |value: &Value| {
            if let Value::Array(array) = value { 8 * array.values.len() } else { 0 }
        };
        self.arguments.iter().map(|(_, value)| bytes(value)).sum()
    }

    pub(super) fn store(&self) -> BTreeMap<String, stored::Argument<'_>> {
        fn store(value: &Value) -> stored::Argument<'_> {
            match value {
                Value::None => stored::Argument::None,
                Value::Number(number) => stored::Argument::Number(*number),
                Value::Count(count) => stored::Argument::Count(*count),
                Value::Text(text) => stored::Argument::Text(text.clone()),
                Value::Array(array) => stored::Argument::Array {
                    shape: array.shape.clone(),
                    values: Floats::of(&array.values),
                },
            }
        }
        self.arguments.iter().map(|(name, value)| ((*name).to_owned(), store(value))).collect()
    }

    /// The arguments in a file, which the constructor has yet to check.
    pub(super) fn restore(
        stored: BTreeMap<String, stored::Argument>,
    ) -> Result<Vec<(String, Value)>> {
        let restore = |(name, argument): (String, stored::Argument)| {
            let value = match argument {
                stored::Argument::None => Value::None,
                stored::Argument::Number(number) => Value::Number(number),
                stored::Argument::Count(count) => Value::Count(count),
                stored::Argument::Text(text) => Value::Text(text),
                stored::Argument::Array { shape, values } => {
                    let len = values.count();
                    let read = || values.read(&name, len, f64::MIN..=f64::MAX);
                    Value::Array(Arc::new(ArrayArgument::new(&name, &shape, read)?))
                }
            };
            Ok((name, value))
        };
        stored.into_iter().map(restore).collect()
    }

    /// Checks that `other`, which errors call `name`, was made alike. `dim` is left to the caller,
    /// as it can grow.
    pub(super) fn check_same(&self, name: &str, other: &Self) -> Result<()> {
        if self.class != other.class {
            let fault = format!("{name} must be a {}, got a {}", self.class, other.class);
            return Err(Error::Unsupported(fault));
        }
        let mut pairs = self.arguments.iter().zip(&other.arguments);
        match pairs.find(|(own, theirs)| own != theirs && own.0 != "dim") {
            Some(((argument, own), (_, theirs))) => {
                let show = |value: &Value, array: &str| match value {
                    Value::None => "None".to_owned(),
                    Value::Number(number) => format!("{number:?}"),
                    Value::Count(count) => count.to_string(),
                    Value::Text(text) => format!("{text:?}"),
                    Value::Array(_) => array.to_owned(),
                };
                let place = format_args!("the {argument} of {name}");
                Err(Error::must_be(place, show(own, "this policy's"), show(theirs, "another")))
            }
            None => Ok(()),
        }
    }
}
