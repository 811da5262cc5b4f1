//! Reads the columns of polars and Arrow without a copy, through Arrow's C stream interface.
//! Requesting each column from polars takes longer than scoring thousands of rows, as does
//! arrow-rs's importer.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::null_mut;
use std::slice::from_raw_parts;

use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::ffi::FFI_ArrowSchema;
use numpy::npyffi::{NpyTypes, get_type_object};
use numpy::{PY_ARRAY_API, PyArrayDescr, PyArrayDescrMethods, dtype};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::labels::{Factorization, factorize_keys};
use crate::data::arrow::{Bitmap, Chunk, Layout};
use crate::data::convert::Missing;
use crate::data::label_keys::{LabelKeys, StringViews};
use crate::data::{Column, Dtype};

/// The first two fields of an `ArrowArrayStream`.
#[repr(C)]
struct StreamCallbacks {
    get_schema: unsafe extern "C" fn(*mut c_void, *mut FFI_ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut c_void, *mut FFI_ArrowArray) -> c_int,
}

/// The schema and the nonempty arrays of a column, or the record batches of a frame.
pub struct ArrowStream {
    schema: FFI_ArrowSchema,
    arrays: Vec<FFI_ArrowArray>,
}

impl ArrowStream {
    /// Consumes the capsule that `__arrow_c_stream__` returned. Any other object gives `None`.
    pub fn import(capsule: &Bound<PyAny>) -> Option<Self> {
        let capsule = capsule.cast::<PyCapsule>().ok()?;
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream")).ok()?;
        let (mut schema, mut arrays) = (FFI_ArrowSchema::empty(), Vec::new());
        // SAFETY: a new capsule of that name holds a live stream, whose arrays outlive it.
        unsafe {
            let StreamCallbacks { get_schema, get_next } = stream.cast().read();
            (get_schema(stream.as_ptr(), &mut schema) == 0).then_some(())?;
            loop {
                let mut array = FFI_ArrowArray::empty();
                (get_next(stream.as_ptr(), &mut array) == 0).then_some(())?;
                if array.is_released() {
                    return Some(Self { schema, arrays });
                } else if !array.is_empty() {
                    arrays.push(array);
                }
            }
        }
    }

    pub fn row_count(&self) -> usize {
        self.arrays.iter().map(FFI_ArrowArray::len).sum()
    }

    /// Returns the column names of a frame.
    pub fn iterate_names(&self) -> impl Iterator<Item = Option<&str>> {
        self.schema.children().map(FFI_ArrowSchema::name)
    }

    /// Views each chunk of a column, or of the column `column_index` of a frame. An item is `None`
    /// if the type is not supported.
    pub fn iterate_chunks(
        &self,
        column_index: Option<usize>,
        missing: Missing,
    ) -> impl Iterator<Item = Option<Chunk<'_>>> {
        self.arrays.iter().map(move |array| match column_index {
            None => view_chunk(&self.schema, array, 0..array.len(), missing),
            Some(index) => {
                let rows = array.offset()..array.offset() + array.len();
                view_chunk(self.schema.child(index), array.child(index), rows, missing)
            }
        })
    }
}

pub fn export_stream<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    object.call_method0(intern!(object.py(), "__arrow_c_stream__"))
}

/// Returns the schema and the values of an object that has one nonempty chunk without nulls.
fn import_single_chunk(
    object: &Bound<PyAny>,
) -> PyResult<Option<(FFI_ArrowSchema, FFI_ArrowArray)>> {
    Ok(ArrowStream::import(&export_stream(object)?).and_then(|ArrowStream { schema, arrays }| {
        let [array] = <[_; 1]>::try_from(arrays).ok()?;
        (array.null_count() == 0).then_some((schema, array))
    }))
}

/// Returns the first `count` items of a buffer, if it is aligned for them.
///
/// # Safety
/// The buffer must have at least `count` items of type `T`.
unsafe fn view_buffer<T>(array: &FFI_ArrowArray, index: usize, count: usize) -> Option<&[T]> {
    if count == 0 {
        return Some(&[]);
    }
    let data = array.buffer(index).cast::<T>();
    // SAFETY: `array` keeps its buffers alive, and the caller guarantees the length.
    (!data.is_null() && data.is_aligned()).then(|| unsafe { from_raw_parts(data, count) })
}

/// Views the `rows` of an array, which `field` describes.
fn view_chunk<'a>(
    field: &FFI_ArrowSchema,
    array: &'a FFI_ArrowArray,
    rows: Range<usize>,
    missing: Missing,
) -> Option<Chunk<'a>> {
    // An extension type, such as a pandas period, has the format of its storage type.
    let is_extension = field.metadata().ok()?.contains_key("ARROW:extension:name");
    (!is_extension && rows.end <= array.len()).then_some(())?;
    let (row_count, start) = (rows.len(), array.offset() + rows.start);
    let end = start + row_count;
    if row_count == 0 || field.format() == "n" {
        return Some(Chunk { row_count, validity: None, layout: Layout::Nulls, missing });
    }
    // SAFETY: the format specifies the buffers, each of which has an entry for `end` rows. A string
    // array has one more offset, whose value is the length of its data. The buffers of string views
    // are the validity bitmap, the views, any number of data buffers, and the sizes of those.
    unsafe {
        let view_bitmap = |index| {
            Some(Bitmap { bytes: view_buffer(array, index, end.div_ceil(8))?, offset: start })
        };
        let layout = match field.format() {
            "b" => Layout::Booleans(view_bitmap(1)?),
            "u" => {
                let offsets = &view_buffer::<i32>(array, 1, end + 1)?[start..];
                Layout::Strings { offsets, bytes: view_buffer(array, 2, offsets[row_count] as _)? }
            }
            "U" => {
                let offsets = &view_buffer::<i64>(array, 1, end + 1)?[start..];
                let bytes = view_buffer(array, 2, offsets[row_count] as _)?;
                Layout::LargeStrings { offsets, bytes }
            }
            "vu" => {
                let sizes_index = array.num_buffers() - 1;
                let sizes = view_buffer::<i64>(array, sizes_index, sizes_index - 2)?;
                let view_data = |(&size, index)| view_buffer(array, index, size as usize);
                Layout::StringViews(StringViews {
                    views: &view_buffer(array, 1, end)?[start..],
                    buffers: sizes.iter().zip(2..).map(view_data).collect::<Option<_>>()?,
                })
            }
            format => {
                let (dtype, item_size) = parse_number_format(format)?;
                let data = array.buffer(1).add(start * item_size);
                let column = Column::from_raw(data, row_count, item_size as isize, dtype);
                match field.dictionary().zip(array.dictionary()) {
                    None => Layout::Numbers(column),
                    Some((field, values)) => Layout::Dictionary {
                        indices: column,
                        categories: Box::new(view_chunk(field, values, 0..values.len(), missing)?),
                    },
                }
            }
        };
        // The bitmap may be absent if no row is null.
        let validity = if array.null_count() == 0 { None } else { view_bitmap(0) };
        Some(Chunk { row_count, validity, layout, missing })
    }
}

/// Returns the dtype of a numeric format string, and its item size.
fn parse_number_format(format: &str) -> Option<(Dtype, usize)> {
    Some(match format {
        "g" => (Dtype::F64, 8),
        "f" => (Dtype::F32, 4),
        "l" => (Dtype::I64, 8),
        "i" => (Dtype::I32, 4),
        "s" => (Dtype::I16, 2),
        "c" => (Dtype::I8, 1),
        "L" => (Dtype::U64, 8),
        "I" => (Dtype::U32, 4),
        "S" => (Dtype::U16, 2),
        "C" => (Dtype::U8, 1),
        _ => return None,
    })
}

fn get_numpy_dtype<'py>(
    py: Python<'py>,
    field: &FFI_ArrowSchema,
) -> Option<Bound<'py, PyArrayDescr>> {
    field.dictionary().is_none().then_some(())?;
    Some(match field.format() {
        "g" => dtype::<f64>(py),
        "f" => dtype::<f32>(py),
        "l" => dtype::<i64>(py),
        "i" => dtype::<i32>(py),
        "s" => dtype::<i16>(py),
        "c" => dtype::<i8>(py),
        "C" => dtype::<u8>(py),
        _ => return None,
    })
}

/// Returns `None` for nulls, other types or several chunks.
#[pyfunction]
pub fn try_view_arrow_columns<'py>(
    frame: &Bound<'py, PyAny>,
) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
    let py = frame.py();
    let Some((schema, batch)) = import_single_chunk(frame)? else { return Ok(None) };
    let locate_column = |(index, field)| {
        let column = batch.child(index);
        let dtype = get_numpy_dtype(py, field)?;
        let byte_offset = (batch.offset() + column.offset()) * dtype.itemsize();
        (column.null_count() == 0).then(|| (dtype, column.buffer(1).wrapping_add(byte_offset)))
    };
    let columns: Option<Vec<_>> = schema.children().enumerate().map(locate_column).collect();
    let Some(columns) = columns else { return Ok(None) };
    let mut row_count = batch.len() as _;
    let owner = PyCapsule::new_with_value(py, batch, c"oddsmith.columns")?;
    // SAFETY: Arrow guarantees `row_count` values at `data`, which `owner` keeps alive. NumPy
    // steals the references to the dtype and to `owner`. Without flags, the array is read-only.
    let make_view = |(dtype, data): (Bound<PyArrayDescr>, *const u8)| unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            get_type_object(py, NpyTypes::PyArray_Type),
            dtype.into_dtype_ptr(),
            1,
            &mut row_count,
            null_mut(),
            data.cast_mut().cast(),
            0,
            null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), owner.clone().into_ptr());
        Ok(array)
    };
    columns.into_iter().map(make_view).collect::<PyResult<_>>().map(Some)
}

/// Returns `None` for nulls, other types or several chunks.
#[pyfunction]
pub fn try_factorize_string_views<'py>(
    series: &Bound<'py, PyAny>,
) -> PyResult<Option<(Bound<'py, PyAny>, Vec<String>)>> {
    let Some((schema, array)) = import_single_chunk(series)? else { return Ok(None) };
    let chunk = view_chunk(&schema, &array, 0..array.len(), Missing::Null);
    let Some(Chunk { layout: Layout::StringViews(strings), .. }) = chunk else { return Ok(None) };
    let Factorization { codes, first_rows } =
        factorize_keys(series.py(), array.len(), &LabelKeys::Views(&strings))?;
    let decode_row = |row| String::from_utf8_lossy(strings.get_bytes(row)).into_owned();
    Ok(Some((codes, first_rows.into_iter().map(decode_row).collect())))
}
