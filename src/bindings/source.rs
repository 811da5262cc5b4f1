//! One column of a record set or a frame, in any container.

use std::ptr::null_mut;

use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyList;
use rustc_hash::FxHashSet;

use super::arrays::{Array, get_data_pointer, get_dtype};
use super::arrow::ArrowStream;
use super::objects::{compute_cache_index, read_cell};
use crate::data::Column;
use crate::data::convert::{Cell, Converter, Missing, decode_categories};

/// Entries in the direct-mapped cache of converted objects. A prime spreads the addresses evenly.
const OBJECT_CACHE_SIZE: usize = 509;
/// Whether to use that cache is decided from this many objects, in a column of enough rows.
const SAMPLED_OBJECT_COUNT: usize = 128;
const MIN_CACHED_ROWS: usize = 2048;

/// A NumPy vector, or one row or column of a NumPy matrix.
pub struct Vector<'py> {
    array: Array<'py>,
    data: *const u8,
    row_count: usize,
    byte_stride: isize,
}

impl<'py> Vector<'py> {
    pub fn new(object: &Bound<'py, PyAny>) -> Option<Self> {
        let array: &Array = object.cast_exact().ok()?;
        let (&[row_count], &[byte_stride]) = (array.shape(), array.strides()) else { return None };
        Some(Self { array: array.clone(), data: get_data_pointer(array), row_count, byte_stride })
    }

    /// Selects `index` along the `axis` of a matrix.
    pub fn from_matrix(array: &Array<'py>, axis: usize, index: usize) -> Option<Self> {
        let (shape, strides) = (array.shape(), array.strides());
        (shape.len() == 2 && index < shape[axis]).then(|| Self {
            array: array.clone(),
            data: get_data_pointer(array).wrapping_offset(index as isize * strides[axis]),
            row_count: shape[1 - axis],
            byte_stride: strides[1 - axis],
        })
    }

    fn view_numbers(&self) -> Option<Column<'_>> {
        let dtype = get_dtype(&self.array).ok()?;
        // SAFETY: NumPy guarantees the array's shape, strides and dtype while it is borrowed.
        Some(unsafe { Column::from_raw(self.data, self.row_count, self.byte_stride, dtype) })
    }

    fn convert(
        &self,
        converter: &impl Converter,
        none: Missing,
        start: usize,
        output: &mut [f64],
    ) -> Option<()> {
        let rows = start..start + output.len();
        (rows.end <= self.row_count).then_some(())?;
        if self.array.dtype().kind() != b'O' {
            let column = self.view_numbers()?;
            column.copy_rows(rows, output, 1);
            return converter.convert_numbers(output, column.is_integer());
        }
        // SAFETY: each of `rows` holds an object or null. `read_cell` runs Python code only on
        // failure, which ends the loop, so the array keeps its objects and no address is reused.
        let get_object = |row: usize| unsafe {
            let item = self.data.offset(row as isize * self.byte_stride);
            let pointer = item.cast::<*mut pyo3::ffi::PyObject>().read_unaligned();
            Borrowed::from_ptr_or_opt(self.array.py(), pointer)
        };
        // A long column often repeats a few objects. If they are distinct, a cache only costs time.
        let has_repeats = || {
            let addresses = rows
                .clone()
                .take(SAMPLED_OBJECT_COUNT)
                .map(|row| get_object(row).map(|object| object.as_ptr()));
            addresses.collect::<FxHashSet<_>>().len() <= SAMPLED_OBJECT_COUNT / 2
        };
        if output.len() < MIN_CACHED_ROWS || !has_repeats() {
            for (value, row) in output.iter_mut().zip(rows) {
                *value = converter.convert(read_cell(&*get_object(row)?, none)?)?;
            }
            return Some(());
        }
        let mut cache = [(null_mut(), 0.0); OBJECT_CACHE_SIZE];
        for (value, row) in output.iter_mut().zip(rows) {
            let object = get_object(row)?;
            let entry = &mut cache[compute_cache_index(&object, OBJECT_CACHE_SIZE)];
            if entry.0 != object.as_ptr() {
                *entry = (object.as_ptr(), converter.convert(read_cell(&object, none)?)?);
            }
            *value = entry.1;
        }
        Some(())
    }
}

pub enum Source<'a, 'py> {
    /// Numbers or objects, and the meaning of `None`.
    Vector(Vector<'py>, Missing),
    /// A list, and the meaning of `None`.
    List(Bound<'py, PyList>, Missing),
    /// A pandas nullable array.
    Masked { values: Vector<'py>, mask: Vector<'py> },
    /// A pandas category.
    Categorical { codes: Vector<'py>, categories: Box<Self> },
    /// An Arrow column, and the meaning of a null.
    Arrow(ArrowStream, Missing),
    /// An Arrow frame, and the index of a column.
    ArrowField(&'a ArrowStream, usize),
}

impl Source<'_, '_> {
    pub fn row_count(&self) -> usize {
        match self {
            Self::Vector(values, _) | Self::Masked { values, .. } => values.row_count,
            Self::List(list, _) => list.len(),
            Self::Categorical { codes, .. } => codes.row_count,
            Self::Arrow(stream, _) => stream.row_count(),
            Self::ArrowField(stream, _) => stream.row_count(),
        }
    }

    /// Fills `output` with the converted rows from `start` on, which must exist.
    pub fn convert<C: Converter>(
        &self,
        converter: &C,
        start: usize,
        output: &mut [f64],
    ) -> Option<()> {
        let rows = start..start + output.len();
        let convert_nan = || converter.convert(Cell::Missing(Missing::Nan));
        let chunks = match self {
            Self::Vector(vector, none) => return vector.convert(converter, *none, start, output),
            Self::List(list, none) => {
                return output.iter_mut().zip(rows).try_for_each(|(value, row)| {
                    *value = converter.convert(read_cell(&list.get_item(row).ok()?, *none)?)?;
                    Some(())
                });
            }
            Self::Masked { values, mask } => {
                let mask = mask.view_numbers().filter(|mask| rows.end <= mask.row_count())?;
                let column = values.view_numbers()?;
                column.copy_rows(rows.clone(), output, 1);
                for (value, row) in output.iter_mut().zip(rows) {
                    *value = if mask.get_value(row) == 0.0 { *value } else { f64::NAN };
                }
                return converter.convert_numbers(output, column.is_integer());
            }
            Self::Categorical { codes, categories } => {
                converter.accepts_categories().then_some(())?;
                codes.view_numbers()?.copy_rows(rows, output, 1);
                return decode_categories(output, categories.row_count(), convert_nan(), |index| {
                    let mut value = [0.0];
                    categories.convert(converter, index, &mut value).map(|()| value[0])
                });
            }
            Self::Arrow(stream, missing) => stream.iterate_chunks(None, *missing),
            Self::ArrowField(stream, index) => stream.iterate_chunks(Some(*index), Missing::Null),
        };
        let mut chunk_start = 0;
        for chunk in chunks {
            let chunk = chunk?;
            let (first, end) =
                (chunk_start.max(start), rows.end.min(chunk_start + chunk.row_count));
            if first < end {
                let output = &mut output[first - start..end - start];
                chunk.convert(converter, first - chunk_start, output)?;
            }
            chunk_start += chunk.row_count;
        }
        Some(())
    }

    pub fn convert_all(&self, converter: &impl Converter) -> Option<Vec<f64>> {
        let mut values = vec![0.0; self.row_count()];
        self.convert(converter, 0, &mut values).map(|()| values)
    }
}
