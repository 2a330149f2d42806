//! Where a constructor's arguments come from: a user's call, or a file.

use std::sync::Arc;

use super::recipe::{ArrayArgument, Recipe, Value};
use crate::model::Prior;
use crate::{Cancel, Error, Result, limits};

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
pub trait ArgumentSource: Sync {
    /// One argument, which should be of this kind unless it is optional and not given.
    fn get(&self, name: &'static str, kind: Kind, is_optional: bool) -> Result<Value>;
}

/// Arguments by name. One that is not listed is not given.
impl<S: AsRef<str> + Sync> ArgumentSource for Vec<(S, Value)> {
    fn get(&self, name: &'static str, _: Kind, _: bool) -> Result<Value> {
        let found = self.iter().find(|(own, _)| own.as_ref() == name);
        Ok(found.map_or(Value::None, |(_, value)| value.clone()))
    }
}

/// Hands a constructor its arguments, and notes them.
pub struct Arguments<'a> {
    class: &'static str,
    source: &'a dyn ArgumentSource,
    taken: Vec<(&'static str, Value)>,
    pub(super) seed: Option<u64>,
    /// For a constructor that takes long.
    pub cancel: &'a Cancel<'a>,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(
        class: &'static str,
        source: &'a dyn ArgumentSource,
        seed: Option<u64>,
        cancel: &'a Cancel<'a>,
    ) -> Self {
        Self { class, source, taken: Vec::new(), seed, cancel }
    }

    pub(super) fn take_recipe(&mut self) -> Arc<Recipe> {
        Arc::new(Recipe { class: self.class, arguments: std::mem::take(&mut self.taken) })
    }

    fn take<T>(
        &mut self,
        name: &'static str,
        kind: Kind,
        is_optional: bool,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T> {
        let value = self.source.get(name, kind, is_optional)?;
        let wrong = || Error::Invalid(format!("{name} must be of the kind {kind:?}"));
        let result = read(&value).ok_or_else(wrong)?;
        self.taken.push((name, value));
        Ok(result)
    }

    /// A number that passes `check`.
    pub fn number(&mut self, name: &'static str, check: Check) -> Result<f64> {
        let read =
            |value: &Value| if let Value::Number(number) = value { Some(*number) } else { None };
        check(name, self.take(name, Kind::Number, false, read)?)
    }

    /// The noise level, or `None` to learn it.
    pub fn noise_sd(&mut self) -> Result<Option<f64>> {
        let given = self.take("noise_sd", Kind::Number, true, |value| match value {
            Value::Number(number) => Some(Some(*number)),
            other => (*other == Value::None).then_some(None),
        })?;
        given.map(|sd| limits::positive("noise_sd", sd)).transpose()
    }

    /// A whole number.
    pub fn count(&mut self, name: &'static str) -> Result<usize> {
        self.take(name, Kind::Count, false, |value| match value {
            Value::Count(count) => Some(usize::try_from(*count).unwrap_or(usize::MAX)),
            _ => None,
        })
    }

    /// The name of an option.
    pub fn text(&mut self, name: &'static str) -> Result<String> {
        let read =
            |value: &Value| if let Value::Text(text) = value { Some(text.clone()) } else { None };
        self.take(name, Kind::Text, false, read)
    }

    /// An array of this kind.
    pub fn array(&mut self, name: &'static str, kind: Kind) -> Result<Arc<ArrayArgument>> {
        self.take(name, kind, false, |value| as_array(value, kind))
    }

    /// The same, unless it is not given.
    pub fn optional_array(
        &mut self,
        name: &'static str,
        kind: Kind,
    ) -> Result<Option<Arc<ArrayArgument>>> {
        self.take(name, kind, true, |value| match value {
            Value::None => Some(None),
            _ => as_array(value, kind).map(Some),
        })
    }

    /// The prior that `dim` and `ridge` give.
    pub fn prior(&mut self) -> Result<Prior> {
        Prior::ridge(self.count("dim")?, self.number("ridge", limits::positive)?)
    }

    /// `prior`, with the `discount`.
    pub fn discounted(&mut self, prior: Prior) -> Result<Prior> {
        prior.with_discount(self.number("discount", |_, discount| Ok(discount))?)
    }
}

type Check = fn(&'static str, f64) -> Result<f64>;

fn as_array(value: &Value, kind: Kind) -> Option<Arc<ArrayArgument>> {
    let lengths = if matches!(kind, Kind::Matrix | Kind::Table) { 2 } else { 1 };
    let Value::Array(array) = value else { return None };
    (array.shape().len() == lengths).then(|| array.clone())
}
