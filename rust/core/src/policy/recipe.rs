//! A policy's class and the arguments of its constructor: all that it is, but for what it has learnt.
//!
//! Users' calls and saved files both make policies through here, and so pass the same checks.

use std::sync::Arc;

use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::kernel::{Rows, Values};
use crate::limits;
use crate::model::Prior;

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
    Array(Arc<Array>),
}

/// Row-major values, with a shape of one or two lengths.
#[derive(Debug, PartialEq)]
pub struct Array {
    shape: Vec<usize>,
    values: Vec<f64>,
}

impl Array {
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

/// What an argument must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A real number.
    Number,
    /// A whole number.
    Count,
    /// The name of an option.
    Text,
    /// A value for each feature.
    Features,
    /// A value for each row.
    Column,
    /// Rows of features.
    Matrix,
    /// A row for each function, and a column for each action.
    Table,
}

/// Where arguments come from.
pub trait Source: Sync {
    /// One argument, which should be of this kind unless it is optional and not given.
    fn get(&self, name: &'static str, kind: Kind, is_optional: bool) -> Result<Value>;
}

/// Arguments by name. One that is not listed is not given.
impl<S: AsRef<str> + Sync> Source for Vec<(S, Value)> {
    fn get(&self, name: &'static str, _: Kind, _: bool) -> Result<Value> {
        let found = self.iter().find(|(own, _)| own.as_ref() == name);
        Ok(found.map_or(Value::None, |(_, value)| value.clone()))
    }
}

/// A class, with its checked arguments.
#[derive(Debug)]
pub struct Recipe {
    /// The name that users know the class by.
    pub class: &'static str,
    /// All but the seed.
    pub arguments: Vec<(&'static str, Value)>,
}

impl Recipe {
    /// Checks that `other`, which errors call `name`, was made alike. `dim` is left to the caller,
    /// as it can grow.
    pub(super) fn check_same(&self, name: &str, other: &Self) -> Result<()> {
        if self.class != other.class {
            return Err(Error::Unsupported(format!(
                "{name} must be a {}, got a {}",
                self.class, other.class
            )));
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

/// Hands a constructor its arguments, and notes them.
pub struct Arguments<'a> {
    source: &'a dyn Source,
    taken: Vec<(&'static str, Value)>,
    pub(super) cancel: &'a Cancel<'a>,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(source: &'a dyn Source, cancel: &'a Cancel<'a>) -> Self {
        Self { source, taken: Vec::new(), cancel }
    }

    pub(super) fn into_recipe(self, class: &'static str) -> Arc<Recipe> {
        Arc::new(Recipe { class, arguments: self.taken })
    }

    fn take<T>(
        &mut self,
        (name, kind, is_optional): (&'static str, Kind, bool),
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T> {
        let value = self.source.get(name, kind, is_optional)?;
        let wrong = || Error::Invalid(format!("{name} must be of the kind {kind:?}"));
        let result = read(&value).ok_or_else(wrong)?;
        self.taken.push((name, value));
        Ok(result)
    }

    /// A number that passes `check`.
    pub(super) fn number(&mut self, name: &'static str, check: Check) -> Result<f64> {
        let read =
            |value: &Value| if let Value::Number(number) = value { Some(*number) } else { None };
        check(name, self.take((name, Kind::Number, false), read)?)
    }

    /// The noise level, or `None` to learn it.
    pub(super) fn noise_sd(&mut self) -> Result<Option<f64>> {
        let given = self.take(("noise_sd", Kind::Number, true), |value| match value {
            Value::Number(number) => Some(Some(*number)),
            other => (*other == Value::None).then_some(None),
        })?;
        given.map(|sd| limits::positive("noise_sd", sd)).transpose()
    }

    pub(super) fn count(&mut self, name: &'static str) -> Result<usize> {
        self.take((name, Kind::Count, false), |value| match value {
            Value::Count(count) => Some(usize::try_from(*count).unwrap_or(usize::MAX)),
            _ => None,
        })
    }

    pub(super) fn text(&mut self, name: &'static str) -> Result<String> {
        let read =
            |value: &Value| if let Value::Text(text) = value { Some(text.clone()) } else { None };
        self.take((name, Kind::Text, false), read)
    }

    pub(super) fn array(&mut self, name: &'static str, kind: Kind) -> Result<Arc<Array>> {
        self.take((name, kind, false), |value| as_array(value, kind))
    }

    pub(super) fn optional_array(
        &mut self,
        name: &'static str,
        kind: Kind,
    ) -> Result<Option<Arc<Array>>> {
        self.take((name, kind, true), |value| match value {
            Value::None => Some(None),
            _ => as_array(value, kind).map(Some),
        })
    }

    /// The prior that `dim` and `ridge` give.
    pub(super) fn prior(&mut self) -> Result<Prior> {
        Prior::ridge(self.count("dim")?, self.number("ridge", limits::positive)?)
    }

    /// `prior`, with the `discount`.
    pub(super) fn discounted(&mut self, prior: Prior) -> Result<Prior> {
        prior.with_discount(self.number("discount", |_, discount| Ok(discount))?)
    }
}

type Check = fn(&'static str, f64) -> Result<f64>;

fn as_array(value: &Value, kind: Kind) -> Option<Arc<Array>> {
    let lengths = if matches!(kind, Kind::Matrix | Kind::Table) { 2 } else { 1 };
    let Value::Array(array) = value else { return None };
    (array.shape.len() == lengths).then(|| array.clone())
}
