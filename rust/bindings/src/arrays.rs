//! Arrays from Python: read in place where possible, and matched by column name.

use eluder_core::kernel::{Rows, Values};
use eluder_core::{Error, limits};
use numpy::npyffi::{NPY_BYTEORDER_CHAR, NPY_TYPES};
use numpy::{
    Element, PyArray1, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::intern;
use pyo3::prelude::*;

use pyo3::types::{PyFloat, PyInt, PyList};

use crate::columns::{self, Columns};
use crate::convert::{as_tuple, inputs, row_labels};
use crate::errors::raise;
use crate::scalars::Any;

/// A float array of up to three dimensions.
pub struct Array<'py> {
    name: &'static str,
    source: Source<'py>,
    /// Padded in front with ones.
    shape: [usize; 3],
    ndim: usize,
    columns: Columns,
}

enum Source<'py> {
    Double(Bound<'py, PyUntypedArray>),
    Single(Bound<'py, PyUntypedArray>),
    Copied(Vec<f64>),
}

impl<'py> Source<'py> {
    /// Accepts only what can be read in place. Subclasses, such as masked arrays, are not.
    #[inline]
    fn borrow(value: Any<'_, 'py>) -> Option<Self> {
        let array = value.cast_exact::<PyUntypedArray>().ok()?;
        let dtype = array.dtype();
        let native = dtype.byteorder() == NPY_BYTEORDER_CHAR::NPY_NATIVE as u8;
        if !(native && array.is_c_contiguous() && array.is_aligned()) {
            None
        } else if dtype.num() == NPY_TYPES::NPY_DOUBLE as i32 {
            Some(Self::Double(array.clone()))
        } else {
            (dtype.num() == NPY_TYPES::NPY_FLOAT as i32).then(|| Self::Single(array.clone()))
        }
    }

    /// A list of plain numbers, or of such lists, which NumPy would take longer to convert than a
    /// decision takes. Returns its shape too.
    fn copy_list(value: Any) -> Option<(Self, Vec<usize>)> {
        fn extend(values: &mut Vec<f64>, list: &Bound<PyList>) -> Option<()> {
            values.reserve(list.len());
            for item in list {
                values.push(match item.cast::<PyFloat>() {
                    Ok(float) => float.value(),
                    Err(_) => item.cast_exact::<PyInt>().ok()?.extract::<i64>().ok()? as f64,
                });
            }
            Some(())
        }
        let (list, mut values) = (value.cast_exact::<PyList>().ok()?, Vec::new());
        let Some(first) =
            list.get_item(0).ok().and_then(|first| first.cast_into_exact::<PyList>().ok())
        else {
            extend(&mut values, list)?;
            return Some((Self::Copied(values), vec![list.len()]));
        };
        let shape = vec![list.len(), first.len()];
        (shape[0].saturating_mul(shape[1]) <= limits::MAX_VALUES).then_some(())?;
        for row in list {
            let row = row.cast_exact::<PyList>().ok().filter(|row| row.len() == shape[1])?;
            extend(&mut values, row)?;
        }
        Some((Self::Copied(values), shape))
    }

    /// A plain array of integers or bools, as rewards often are.
    fn cast_array(value: Any<'_, 'py>) -> Option<Self> {
        let array = value.cast_exact::<PyUntypedArray>().ok()?;
        (b"biu".contains(&array.dtype().kind()) && array.len() <= limits::MAX_VALUES)
            .then_some(())?;
        let py = value.py();
        let arguments = (numpy::dtype::<f64>(py), intern!(py, "C"));
        Self::borrow(&array.call_method1(intern!(py, "astype"), arguments).ok()?)
    }

    /// Anything else, with its shape and the names of its columns.
    #[cold]
    fn convert(
        name: &str,
        value: Any<'_, 'py>,
        is_row: bool,
    ) -> PyResult<(Self, Vec<usize>, Columns)> {
        if let Some((source, shape)) = Self::copy_list(value) {
            return Ok((source, shape, None));
        }
        if let Some(source) = Self::cast_array(value) {
            return Ok((source, Vec::new(), None));
        }
        let converted = inputs(value.py())?
            .call_method1(intern!(value.py(), "as_floats"), (value, name, is_row))?;
        let (array, names): (Bound<PyAny>, Option<Vec<Option<String>>>) = converted.extract()?;
        let unreadable = || crate::errors::bad_type(name, "an array of numbers", value);
        Ok((Self::borrow(&array).ok_or_else(unreadable)?, Vec::new(), names.map(Into::into)))
    }
}

/// The values of an aligned, C-contiguous array whose type is `T`.
///
/// This skips rust-numpy's borrow flags, whose global table costs more than a small decision. They
/// guard only against writers in Rust, and nothing here writes to a caller's array.
#[inline]
pub unsafe fn contents<'a, T>(array: &'a Bound<PyUntypedArray>, len: usize) -> &'a [T] {
    if len == 0 {
        return &[];
    }
    // SAFETY: the caller vouches for the type, layout and length, and the reference that `array`
    // holds keeps the buffer alive and stops NumPy from resizing it.
    unsafe { std::slice::from_raw_parts((*array.as_array_ptr()).fields.data.cast(), len) }
}

impl<'py> Array<'py> {
    /// Reads an argument that must have one of the `shapes`.
    #[inline(always)]
    pub fn read(name: &'static str, value: Any<'_, 'py>, shapes: &[Shape]) -> PyResult<Self> {
        let (source, copied_shape, columns) = match Source::borrow(value) {
            Some(source) => (source, Vec::new(), None),
            None => Source::convert(name, value, shapes[0] == FEATURES)?,
        };
        let given = match &source {
            Source::Double(array) | Source::Single(array) => array.shape(),
            Source::Copied(_) => &copied_shape,
        };
        // An empty list is how an empty batch is usually written.
        let given = if given == [0] && shapes[0].0 == 2 { &[0, 0] } else { given };
        if !shapes.iter().any(|shape| shape.0 == given.len()) {
            return Err(wrong_shape(name, shapes, given));
        }
        let shape = match *given {
            [dim] => [1, 1, dim],
            [len, dim] => [1, len, dim],
            _ => [given[0], given[1], given[2]],
        };
        if shape[0].saturating_mul(shape[1]) > limits::MAX_ROWS {
            return Err(too_many_rows(name, shape[0].saturating_mul(shape[1])));
        }
        let ndim = given.len();
        Ok(Self { name, source, shape, ndim, columns })
    }

    /// The number of dimensions that the caller gave.
    pub fn ndim(&self) -> usize {
        self.ndim
    }

    /// The shape, padded in front with ones.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The names of the columns, if they have any.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    #[inline]
    fn values(&self) -> Values<'_> {
        let len = self.shape.iter().product();
        match &self.source {
            // SAFETY: `Source::borrow` checked the type and layout, and `len` is from the shape.
            Source::Double(array) => Values::Double(unsafe { contents(array, len) }),
            // SAFETY: as above.
            Source::Single(array) => Values::Single(unsafe { contents(array, len) }),
            Source::Copied(values) => Values::Double(values),
        }
    }

    /// All rows, in the caller's order of columns.
    #[inline(always)]
    pub fn rows(&self) -> Rows<'_> {
        match self.shape {
            _ if self.ndim == 1 => Rows::vector(self.name, self.values()),
            [sets, len, dim] => Rows::new(self.name, self.values(), sets * len, dim),
        }
    }

    /// All rows, with their columns in the order of `known` if both have names.
    #[inline(always)]
    pub fn rows_like(&mut self, known: &Columns) -> PyResult<Rows<'_>> {
        if self.columns.is_some()
            && let Some((copy, names)) =
                columns::reordered(self.name, &self.rows(), &self.columns, known)?
        {
            (self.source, self.columns) = (Source::Copied(copy), names);
        }
        Ok(self.rows())
    }

    /// An unchecked float64 copy, which no other thread can change between its check and its use.
    pub fn doubles(&self) -> PyResult<Vec<f64>> {
        match self.values() {
            Values::Double(values) => copy_of(self.name, values),
            Values::Single(values) => copy_of(self.name, values),
        }
    }
}

/// A float64 copy, unless memory is short.
pub fn copy_of<T: Copy + Into<f64>>(name: &'static str, values: &[T]) -> PyResult<Vec<f64>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(values.len()).map_err(|_| raise(Error::Memory(name)))?;
    copy.extend(values.iter().map(|&value| value.into()));
    Ok(copy)
}

/// A number of dimensions, and how to describe it.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape(usize, &'static str);

pub const FEATURES: Shape = Shape(1, "(features,)");
pub const COLUMN: Shape = Shape(1, "(rows,)");
pub const MATRIX: Shape = Shape(2, "(rows, features)");
pub const TABLE: Shape = Shape(2, "(functions, actions)");
pub const STACK: Shape = Shape(3, "(decisions, rows, features)");

#[cold]
fn wrong_shape(name: &str, shapes: &[Shape], given: &[usize]) -> PyErr {
    let shapes: Vec<_> = shapes.iter().map(|shape| shape.1).collect();
    raise(Error::must_be(format_args!("the shape of {name}"), shapes.join(" or "), as_tuple(given)))
}

#[cold]
fn too_many_rows(name: &str, count: usize) -> PyErr {
    let most = format_args!("at most {}", limits::MAX_ROWS);
    raise(Error::must_be(format_args!("the number of rows in {name}"), most, count))
}

/// The values of an int64 vector from `eluder._data.inputs`.
pub fn integers(array: Any) -> PyResult<Vec<i64>> {
    Ok(array.extract::<numpy::PyReadonlyArray1<i64>>()?.as_array().to_vec())
}

/// An optional vector of probabilities, unchecked.
pub fn chances(name: &'static str, value: Option<Any>) -> PyResult<Option<Vec<f64>>> {
    value.map(|value| Array::read(name, value, &[COLUMN])?.doubles()).transpose()
}

/// Hands `values` to NumPy, without a copy.
pub fn vector<T: Element>(py: Python, values: Vec<T>) -> Bound<PyAny> {
    PyArray1::from_vec(py, values).into_any()
}

/// The same, with a shape.
pub fn output<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let flat = PyArray1::from_vec(py, values);
    if shape.len() == 1 { Ok(flat.into_any()) } else { Ok(flat.reshape(shape)?.into_any()) }
}

/// `value`, in the order of the rows of `beside` if both have row labels, as pandas objects do.
pub fn aligned<'py>(name: &str, value: Any<'_, 'py>, beside: Any) -> PyResult<Bound<'py, PyAny>> {
    let is_plain = |value: Any| {
        value.is_exact_instance_of::<PyUntypedArray>() || value.is_exact_instance_of::<PyList>()
    };
    if is_plain(value) || is_plain(beside) {
        return Ok(value.clone());
    }
    row_labels(value.py())?
        .call_method1(intern!(value.py(), "aligned"), (value, name, beside.as_unbound()))
}

/// The rewards and weights of a batch.
pub struct Feedback {
    pub rewards: Vec<f64>,
    pub weights: Option<Vec<f64>>,
}

impl Feedback {
    /// Reads them for the rows of `beside`.
    pub fn read(rewards: Any, weights: Option<Any>, beside: Any) -> PyResult<Self> {
        let read =
            |name, value| Array::read(name, &aligned(name, value, beside)?, &[COLUMN])?.doubles();
        let rewards = read("rewards", rewards)?;
        Ok(Self { rewards, weights: weights.map(|weights| read("weights", weights)).transpose()? })
    }
}
