//! The names of features, by which frames are matched to a policy.

use std::collections::HashMap;
use std::sync::Arc;

use eluder_core::Error;
use eluder_core::kernel::Rows;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::convert::items;
use crate::errors::{OrRaise, bad_type, bad_value, raise};

use crate::scalars::{self, Any};

/// The names of the features, in the order in which a model holds them, if any has one.
///
/// A feature that was added by number has none until the policy next learns from a frame.
pub type Columns = Option<Arc<[Option<String>]>>;

/// [`Columns`] in Python.
pub type Names<'py> = Option<Bound<'py, PyTuple>>;

pub fn names<'py>(py: Python<'py>, columns: &Columns) -> PyResult<Names<'py>> {
    columns.as_deref().map(|names| PyTuple::new(py, names)).transpose()
}

/// Keeps the first names that a policy learns from. `given` has been matched to `known`.
#[inline]
pub fn adopt(known: &mut Columns, given: &Columns) {
    if given.is_some() && known.as_ref().is_none_or(|known| known.contains(&None)) {
        known.clone_from(given);
    }
}

/// Whether two lists of names differ wherever both have one.
#[inline]
pub fn conflict(known: &Columns, given: &Columns) -> bool {
    let Some((known, given)) = known.as_ref().zip(given.as_ref()) else { return false };
    let differ = |(a, b): (&Option<String>, &Option<String>)| a.is_some() && b.is_some() && a != b;
    !Arc::ptr_eq(known, given)
        && (known.len() != given.len() || known.iter().zip(given.iter()).any(differ))
}

/// The names of a policy that takes in the data of another, which errors call `name`.
pub fn merged(known: &Columns, name: &str, given: &Columns) -> PyResult<Columns> {
    let Some((own, theirs)) = known.as_ref().zip(given.as_ref()) else {
        return Ok(known.clone().or(given.clone()));
    };
    let both: Arc<[_]> =
        own.iter().zip(theirs.iter()).map(|(a, b)| a.clone().or(b.clone())).collect();
    if conflict(known, given) || repeated(&both).is_some() {
        let first = |names: &[Option<String>]| {
            format!("{:?}", names.iter().flatten().take(10).collect::<Vec<_>>())
        };
        let requirement = format!("this policy's, in order: {}", first(own));
        let place = format_args!("the columns of {name}");
        return Err(raise(Error::must_be(place, requirement, first(theirs))));
    }
    Ok(Some(both))
}

fn repeated(names: &[Option<String>]) -> Option<&String> {
    let mut seen = std::collections::HashSet::new();
    names.iter().flatten().find(|name| !seen.insert(*name))
}

/// The argument of `add_features`: a number, or names.
pub struct Growth {
    pub count: usize,
    names: Vec<Option<String>>,
}

impl Growth {
    pub fn read(value: Any) -> PyResult<Self> {
        if value.is_instance_of::<PyString>() {
            return Err(bad_type("n", "an integer or a list of names", value));
        }
        if value.len().is_err() {
            return Ok(Self { count: scalars::size("n", value)?, names: Vec::new() });
        }
        if value.len()? > eluder_core::limits::MAX_DIM {
            return Err(bad_value("n", "at most 4096 names", value));
        }
        let names =
            items("n", value)?.iter().map(|name| scalars::text("each name in n", &name).map(Some));
        let names = names.collect::<PyResult<Vec<_>>>()?;
        Ok(Self { count: names.len(), names })
    }

    /// Runs `grow`, if the names are new, and then adds them to those of a policy with `dim` features.
    pub fn apply(
        self,
        known: &mut Columns,
        dim: usize,
        grow: impl FnOnce(usize) -> PyResult<()>,
    ) -> PyResult<()> {
        let mut all = known.as_deref().map_or_else(|| vec![None; dim], <[_]>::to_vec);
        all.extend(self.names);
        if let Some(name) = repeated(&all) {
            return Err(raise(Error::must_be("each name in n", "new", format_args!("{name:?}"))));
        }
        grow(self.count)?;
        all.resize(dim + self.count, None);
        *known = all.iter().any(Option::is_some).then(|| all.into());
        Ok(())
    }
}

/// A copy of `rows` with its columns in the order of `known`, and their names, unless they already are.
///
/// The columns that `known` does not name take its unnamed places, in order.
pub fn reordered(
    name: &str,
    rows: &Rows,
    given: &Columns,
    known: &Columns,
) -> PyResult<Option<(Vec<f64>, Columns)>> {
    let (Some(own), Some(wanted), true) = (given, known, conflict(known, given)) else {
        return Ok(None);
    };
    let mut places: HashMap<_, _> = own.iter().zip(0..).collect();
    let order: Vec<Option<usize>> = wanted.iter().map(|column| places.remove(column)).collect();
    let missing: Vec<_> = wanted
        .iter()
        .zip(&order)
        .filter(|(_, at)| at.is_none())
        .flat_map(|(column, _)| column)
        .take(10)
        .collect();
    let mut rest = (0..own.len()).filter(|&at| places.contains_key(&own[at]));
    if !missing.is_empty() || own.len() != wanted.len() {
        let extra: Vec<_> = rest.flat_map(|at| &own[at]).take(10).collect();
        let unnamed = match wanted.iter().filter(|column| column.is_none()).count() {
            0 => String::new(),
            count => format!(", and {count} more for its added features"),
        };
        return Err(raise(Error::Invalid(format!(
            "{name} must have the columns that the policy learnt from{unnamed}: missing {missing:?}, unexpected {extra:?}"
        ))));
    }
    let order: Vec<_> = order.into_iter().flat_map(|at| at.or_else(|| rest.next())).collect();
    let (mut copy, mut row) = (rows.to_vec().or_raise()?, vec![0.0; order.len()]);
    for out in copy.chunks_mut(order.len()) {
        row.copy_from_slice(out);
        out.iter_mut().zip(&order).for_each(|(out, &column)| *out = row[column]);
    }
    Ok(Some((copy, Some(order.iter().map(|&at| own[at].clone()).collect()))))
}
