//! The `available` argument: a mask, or a list of rows.

use eluder_core::Error;
use eluder_core::policy::Availability;
use eluder_core::search::Available;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrays::{contents, integers};
use crate::convert::{as_tuple, inputs, row_labels};
use crate::errors::{OrRaise, raise};
use crate::scalars::Any;

/// What the caller passed, before it is held against the number of candidates.
pub enum Allowed<'py> {
    All,
    /// A C-contiguous array of bool.
    Mask(Bound<'py, PyUntypedArray>),
    Listed(Vec<i64>),
    /// A list for each decision of a batch.
    Lists(Vec<Vec<i64>>),
}

impl<'py> Allowed<'py> {
    /// For a decision among the rows of `actions`, or for `None` among numbered actions.
    #[inline]
    pub fn read(value: Option<Any<'_, 'py>>, actions: Any) -> PyResult<Self> {
        let Some(value) = value else { return Ok(Self::All) };
        Self::mask(value).map_or_else(|| Self::convert(&Self::aligned(value, actions)?), Ok)
    }

    /// The same for a batch, which may have a list for each decision.
    pub fn read_each(value: Option<Any<'_, 'py>>, action_sets: Any) -> PyResult<Self> {
        let Some(value) = value.filter(|value| Self::mask(value).is_none()) else {
            return Self::read(value, action_sets);
        };
        let value = &row_labels(value.py())?
            .call_method1("aligned_masks", (value, action_sets.as_unbound()))?;
        let lists = inputs(value.py())?.call_method1("as_row_lists", (value,))?;
        lists
            .extract::<Option<_>>()?
            .map_or_else(|| Self::convert(value), |lists| Ok(Self::Lists(lists)))
    }

    fn aligned(value: Any<'_, 'py>, actions: Any) -> PyResult<Bound<'py, PyAny>> {
        if value.is_exact_instance_of::<PyList>() || value.is_exact_instance_of::<PyUntypedArray>()
        {
            return Ok(value.clone());
        }
        row_labels(value.py())?.call_method1("aligned_mask", (value, actions.as_unbound()))
    }

    /// Reads it by position.
    pub fn convert(value: Any<'_, 'py>) -> PyResult<Self> {
        if let Some(mask) = Self::mask(value) {
            return Ok(mask);
        }
        let array = inputs(value.py())?.call_method1("as_available", (value,))?;
        match Self::mask(&array) {
            Some(mask) => Ok(mask),
            None => integers(&array).map(Self::Listed),
        }
    }

    /// `value`, if it is a mask that can be read in place.
    pub fn mask(value: Any<'_, 'py>) -> Option<Self> {
        let array = value.cast_exact::<PyUntypedArray>().ok()?;
        (array.dtype().kind() == b'b' && array.is_c_contiguous()).then(|| Self::Mask(array.clone()))
    }

    /// For one decision among `len` candidates.
    #[inline]
    pub fn among(&self, len: usize) -> PyResult<Available> {
        match self {
            Self::All => Ok(Available::All),
            Self::Mask(mask) => Available::mask(bytes(mask, &[len])?, len).or_raise(),
            Self::Listed(rows) => Available::listed("available", rows, len).or_raise(),
            Self::Lists(_) => {
                Err(raise(Error::must_be("available", "flat for one decision", "a list of lists")))
            }
        }
    }

    /// For a batch of decisions, each among `len` candidates.
    pub fn among_each(&self, decisions: usize, len: usize) -> PyResult<Availability<'_>> {
        match self {
            Self::Mask(mask) if mask.ndim() > 1 => {
                Ok(Availability::Masks(bytes(mask, &[decisions, len])?))
            }
            Self::Lists(lists) => {
                let subset = |(at, rows): (usize, &Vec<i64>)| {
                    Available::listed(format_args!("available[{at}]"), rows, len)
                };
                lists
                    .iter()
                    .enumerate()
                    .map(subset)
                    .collect::<Result<_, _>>()
                    .map(Availability::Each)
                    .or_raise()
            }
            _ => self.among(len).map(Availability::Same),
        }
    }
}

fn bytes<'a>(mask: &'a Bound<PyUntypedArray>, shape: &[usize]) -> PyResult<&'a [u8]> {
    if mask.shape() != shape {
        let got = as_tuple(mask.shape());
        return Err(raise(Error::must_be("the shape of available", as_tuple(shape), got)));
    }
    // SAFETY: `Allowed::mask` checked that this is a contiguous array of bool, a byte each.
    Ok(unsafe { contents(mask, mask.len()) })
}
