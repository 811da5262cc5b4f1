//! Reads the arrays behind pandas objects. pandas' public accessors take about 10 µs per column.
//!
//! The attributes are private. Each function returns `None` if one is absent or has another type,
//! and Python then uses the public interface, so only the speed depends on them.

use std::sync::Mutex;

use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{Array, try_view_slice};
use super::arrow::{ArrowStream, export_stream};
use super::source::{Source, Vector};
use crate::data::convert::{ColumnNames, Missing};

/// Follows a path of attributes, or returns `None` from the calling function.
macro_rules! get_attribute {
    ($object:expr, $($name:literal),+) => {{
        let py = $object.py();
        $object$(.getattr(pyo3::intern!(py, $name)).ok()?)+
    }};
}

/// Views a NumPy vector or an extension array.
pub fn view_array<'py>(array: &Bound<'py, PyAny>) -> Option<Source<'static, 'py>> {
    if let Some(vector) = Vector::new(array) {
        return Some(Source::Vector(vector, Missing::ObjectNone));
    }
    Some(match array.get_type().name().ok()?.to_str().ok()? {
        name @ ("ArrowStringArray" | "ArrowStringArrayNumpySemantics" | "ArrowExtensionArray") => {
            let column = get_attribute!(array, "_pa_array");
            if name == "ArrowExtensionArray" {
                // Some versions of pyarrow crash when they export string views.
                let arrow_type = get_attribute!(column, "type").str().ok()?;
                (!arrow_type.to_str().ok()?.contains("_view")).then_some(())?;
            }
            let capsule = export_stream(&column).ok()?;
            Source::Arrow(ArrowStream::import(&capsule)?, Missing::Nan)
        }
        "StringArray" | "StringArrayNumpySemantics" => {
            Source::Vector(Vector::new(&get_attribute!(array, "_ndarray"))?, Missing::Nan)
        }
        "Categorical" => Source::Categorical {
            codes: Vector::new(&get_attribute!(array, "_ndarray"))?,
            categories: view_array(&get_attribute!(array, "_dtype", "_categories", "_data"))?
                .into(),
        },
        "FloatingArray" | "IntegerArray" | "BooleanArray" => Source::Masked {
            values: Vector::new(&get_attribute!(array, "_data"))?,
            mask: Vector::new(&get_attribute!(array, "_mask"))?,
        },
        _ => return None,
    })
}

/// Returns the values of a series.
pub fn view_series<'py>(series: &Bound<'py, PyAny>) -> Option<Source<'static, 'py>> {
    view_array(&get_attribute!(
        get_attribute!(series, "_mgr", "blocks").get_item(0).ok()?,
        "values"
    ))
}

/// Finds a model's columns among those of a frame, or among the labels of a series.
pub struct ColumnLocator {
    pub names: ColumnNames,
    /// The last labels that were an Arrow array, and their result. Such an array is immutable and
    /// slow to export, and the slices of a frame share it.
    last_result: Mutex<Option<(Py<PyAny>, Vec<usize>)>>,
}

impl ColumnLocator {
    pub fn new(names: ColumnNames) -> Self {
        Self { names, last_result: Mutex::new(None) }
    }

    /// Returns the index of each name in `object`.
    pub fn locate(&self, object: &Bound<PyAny>) -> Option<Vec<usize>> {
        let index = get_attribute!(object, "_mgr", "axes").get_item(0).ok()?;
        // The `_data` of a `RangeIndex` would allocate its values.
        (index.get_type().name().ok()? == "Index").then_some(())?;
        let labels = get_attribute!(index, "_data");
        let search = || self.names.locate(view_array(&labels)?.convert_all(&self.names)?);
        let is_arrow = labels.get_type().name().ok()? == "ArrowStringArray";
        // Waiting for the lock could deadlock with the GIL, or in a forked child.
        let Some(mut last_result) = self.last_result.try_lock().ok().filter(|_| is_arrow) else {
            return search();
        };
        let arrow_labels = get_attribute!(labels, "_pa_array");
        if !last_result.as_ref().is_some_and(|(last_labels, _)| arrow_labels.is(last_labels)) {
            *last_result = Some((arrow_labels.unbind(), search()?));
        }
        last_result.as_ref().map(|(_, indices)| indices.clone())
    }
}

/// The columns of a frame that a model reads.
pub struct Frame<'py> {
    /// The values of each block: a matrix with a row for each column, or an extension array.
    blocks: Vec<Bound<'py, PyAny>>,
    /// The block of each column, and its index in that block.
    locations: Vec<(usize, usize)>,
}

impl<'py> Frame<'py> {
    pub fn select(frame: &Bound<'py, PyAny>, locator: &ColumnLocator) -> Option<Self> {
        let frame_indices = locator.locate(frame)?;
        let block_tuple = get_attribute!(frame, "_mgr", "blocks").cast_into::<PyTuple>().ok()?;
        let mut blocks = Vec::with_capacity(block_tuple.len());
        let mut frame_locations = vec![None; frame_indices.iter().max()? + 1];
        for block in block_tuple.iter_borrowed() {
            let placement: Array =
                get_attribute!(block, "_mgr_locs", "as_array").cast_into().ok()?;
            (placement.dtype().itemsize() == size_of::<usize>()).then_some(())?;
            let copy;
            let indices = match try_view_slice::<usize>(&placement) {
                Some(indices) => indices,
                None => {
                    copy = placement.call_method0("copy").ok()?.cast_into().ok()?;
                    try_view_slice(&copy)?
                }
            };
            for (index_in_block, &frame_index) in indices.iter().enumerate() {
                if let Some(location) = frame_locations.get_mut(frame_index) {
                    *location = Some((blocks.len(), index_in_block));
                }
            }
            blocks.push(get_attribute!(block, "values"));
        }
        let locations = frame_indices.iter().map(|&index| frame_locations[index]);
        Some(Self { blocks, locations: locations.collect::<Option<_>>()? })
    }

    pub fn view_column(&self, index: usize) -> Option<Source<'static, 'py>> {
        let (block, index_in_block) = self.locations[index];
        let values = &self.blocks[block];
        let Ok(matrix) = values.cast_exact() else { return view_array(values) };
        Some(Source::Vector(Vector::from_matrix(matrix, 0, index_in_block)?, Missing::ObjectNone))
    }

    /// Returns the numeric matrix whose rows are the columns in order, if there is one.
    pub fn get_single_block(&self) -> Option<&Array<'py>> {
        let (block, column_count) = (self.locations[0].0, self.locations.len());
        let matrix: &Array = self.blocks[block].cast_exact().ok()?;
        let is_in_order = self.locations.iter().copied().eq((0..column_count).map(|j| (block, j)));
        let has_shape = matches!(matrix.shape(), &[count, (1..)] if count == column_count);
        (is_in_order && has_shape && is_numeric(matrix)).then_some(matrix)
    }

    /// Returns NumPy's character for each numeric column, and that of `f64` for any other.
    pub fn get_type_codes(&self) -> String {
        let get_code = |&(block, _): &(usize, usize)| match self.blocks[block].cast_exact() {
            Ok(matrix) if is_numeric(matrix) => char::from(matrix.dtype().char()),
            _ => 'd',
        };
        self.locations.iter().map(get_code).collect()
    }
}

/// Returns whether the dtype is one that the core reads in place.
fn is_numeric(array: &Array) -> bool {
    let dtype = array.dtype();
    b"?bhilqBHILQfd".contains(&dtype.char()) && dtype.is_native_byteorder() != Some(false)
}
