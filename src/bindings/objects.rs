//! Converts Python objects: single cells, lists of numbers, and labels of any type.

use std::hash::Hasher;

use hashbrown::HashTable;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use rustc_hash::FxHasher;

use super::arrays::OutputArray;
use crate::data::convert::{Cell, Missing};
use crate::data::encode::ByteString;
use crate::data::label_keys::{MAX_LABEL_COUNT, TOO_MANY_LABELS};

/// Objects, and rows of objects, between two checks for signals.
const SIGNAL_INTERVAL: usize = 1 << 16;
const ROW_SIGNAL_INTERVAL: usize = 1 << 10;
/// Entries in the direct-mapped caches of objects by address. Primes spread the addresses evenly.
const INTEGER_CACHE_SIZE: usize = 7;
const LABEL_CACHE_SIZE: usize = 61;
/// The string cache starts with this capacity, and stops growing at this many labels.
const STRING_CACHE_CAPACITY: usize = 200;
const MAX_CACHED_LABEL_COUNT: usize = 4096;
/// The largest magnitude up to which `f64` represents every integer.
const MAX_EXACT_INTEGER: u64 = 1 << 53;

/// Returns a list item without the two calls that count its reference, which would dominate.
///
/// # Safety
/// No Python code may run while the item is in use, because it could remove the item from the list.
#[inline(always)]
unsafe fn borrow_item<'a, 'py>(
    list: &'a Bound<'py, PyList>,
    index: usize,
) -> PyResult<Borrowed<'a, 'py, PyAny>> {
    // SAFETY: this returns an item that the list keeps alive, or null with an error set.
    unsafe {
        Borrowed::from_ptr_or_err(list.py(), pyo3::ffi::PyList_GetItem(list.as_ptr(), index as _))
    }
}

/// Python aligns objects to 16 bytes, so the low bits of an address carry no information.
#[inline(always)]
pub fn compute_cache_index(object: &Bound<PyAny>, cache_size: usize) -> usize {
    object.as_ptr().addr() / 16 % cache_size
}

/// Returns the value of a built-in or NumPy scalar. `none` is the meaning of `None`.
#[inline(always)]
pub fn read_cell<'a>(object: &'a Bound<PyAny>, none: Missing) -> Option<Cell<'a>> {
    // A failed cast would count a reference to the type.
    if object.is_exact_instance_of::<PyFloat>() {
        Some(Cell::Number(object.cast_exact::<PyFloat>().ok()?.value()))
    } else if object.is_exact_instance_of::<PyString>() {
        Some(Cell::Text(object.cast_exact::<PyString>().ok()?.to_str().ok()?.into()))
    } else if object.is_exact_instance_of::<PyInt>() || object.is_exact_instance_of::<PyBool>() {
        Some(Cell::Integer(object.extract::<i64>().ok()? as f64))
    } else if object.is_none() {
        Some(Cell::Missing(none))
    } else {
        read_numpy_scalar(object)
    }
}

/// The addresses of the scalar types of `NUMPY_SCALAR_NAMES`, which NumPy never frees.
static NUMPY_SCALAR_TYPES: PyOnceLock<Vec<usize>> = PyOnceLock::new();
const NUMPY_SCALAR_NAMES: [&str; 12] = [
    "float64", "float32", "int64", "str_", "bool_", "int32", "int16", "int8", "uint64", "uint32",
    "uint16", "uint8",
];
/// The float types are the first of those.
const NUMPY_FLOAT_TYPE_COUNT: usize = 2;

/// Lets `read_cell` recognize NumPy's scalars. It must not run an import while it reads an array.
pub fn load_numpy_scalar_types(py: Python) -> PyResult<()> {
    let load = || {
        let numpy = py.import("numpy")?;
        NUMPY_SCALAR_NAMES.iter().map(|name| Ok(numpy.getattr(name)?.as_ptr().addr())).collect()
    };
    NUMPY_SCALAR_TYPES.get_or_try_init(py, load).map(drop)
}

fn read_numpy_scalar<'a>(object: &'a Bound<PyAny>) -> Option<Cell<'a>> {
    let address = object.get_type_ptr().addr();
    let type_index =
        NUMPY_SCALAR_TYPES.get(object.py())?.iter().position(|&each| each == address)?;
    match object.cast::<PyString>() {
        Ok(text) => Some(Cell::Text(text.to_str().ok()?.into())),
        Err(_) => {
            Some(Cell::from_number(object.extract().ok()?, type_index >= NUMPY_FLOAT_TYPE_COUNT))
        }
    }
}

/// Ordered by NumPy's type promotion.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NumberType {
    Boolean,
    Integer,
    Float,
}

#[pyfunction]
pub fn try_convert_list<'py>(values: &Bound<'py, PyList>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = values.py();
    let Ok(first_item) = values.get_item(0) else { return Ok(None) };
    let mut common_type = NumberType::Boolean;
    let array = match first_item.cast_exact::<PyList>().ok().map(|row| row.len()) {
        Some(0) => return Ok(None),
        Some(column_count) => {
            let mut array = OutputArray::new(py, [values.len(), column_count])?;
            for (index, output) in array.as_mut_slice().chunks_mut(column_count).enumerate() {
                if index % ROW_SIGNAL_INTERVAL == 0 {
                    py.check_signals()?;
                }
                let item = values.get_item(index)?;
                let row = item.cast_exact().ok();
                if row.and_then(|row| read_numbers(row, output, &mut common_type)).is_none() {
                    return Ok(None);
                }
            }
            array.into_array().into_any()
        }
        None => {
            let mut array = OutputArray::new(py, values.len())?;
            let Some(()) = read_numbers(values, array.as_mut_slice(), &mut common_type) else {
                return Ok(None);
            };
            array.into_array().into_any()
        }
    };
    let dtype = match common_type {
        NumberType::Boolean => numpy::dtype::<bool>(py),
        NumberType::Integer => numpy::dtype::<i64>(py),
        NumberType::Float => return Ok(Some(array)),
    };
    array.call_method1(pyo3::intern!(py, "astype"), (dtype,)).map(Some)
}

/// Fills `output` from `list`, and promotes `common_type` to cover its items.
fn read_numbers(
    list: &Bound<PyList>,
    output: &mut [f64],
    common_type: &mut NumberType,
) -> Option<()> {
    (list.len() == output.len()).then_some(())?;
    // Labels repeat a few objects, and extracting an integer mispredicts on its value.
    let mut cache = [(std::ptr::null_mut(), 0.0); INTEGER_CACHE_SIZE];
    for (index, value) in output.iter_mut().enumerate() {
        // SAFETY: reading these exact types runs Python code only on failure, which ends the loop.
        let item = unsafe { borrow_item(list, index) }.ok()?;
        if let Ok(float) = item.cast_exact::<PyFloat>() {
            *value = float.value();
            *common_type = NumberType::Float;
            continue;
        }
        let (address, cached_value) = &mut cache[compute_cache_index(&item, INTEGER_CACHE_SIZE)];
        if *address != item.as_ptr() {
            if item.is_exact_instance_of::<PyInt>() {
                *common_type = NumberType::Integer.max(*common_type);
            } else if !item.is_exact_instance_of::<PyBool>() {
                return None;
            }
            let integer = item.extract::<i64>().ok()?;
            (integer.unsigned_abs() <= MAX_EXACT_INTEGER).then_some(())?;
            (*address, *cached_value) = (item.as_ptr(), integer as f64);
        }
        *value = *cached_value;
    }
    Some(())
}

type CodesAndLabels<'py> = (Bound<'py, PyAny>, Bound<'py, PyList>);

#[pyfunction]
pub fn factorize_objects<'py>(labels: &Bound<'py, PyAny>) -> PyResult<CodesAndLabels<'py>> {
    let py = labels.py();
    if let Ok(list) = labels.cast::<PyList>() {
        // SAFETY: `assign_codes` fetches an item again after anything that may run Python code.
        return assign_codes(py, list.len(), |row| unsafe { borrow_item(list, row) });
    }
    let array = labels.extract::<PyReadonlyArray1<Py<PyAny>>>()?;
    let labels = array.as_slice()?;
    assign_codes(py, labels.len(), |row| Ok(labels[row].bind_borrowed(py)))
}

#[inline(always)]
fn get_utf8_bytes<'a>(label: &'a Bound<PyAny>) -> Option<&'a [u8]> {
    label.cast_exact::<PyString>().ok()?.to_str().ok().map(str::as_bytes)
}

#[inline(always)]
fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(bytes);
    hasher.finish()
}

/// A `dict` defines which labels are equal. Two caches, by address and by string, avoid most
/// lookups.
fn assign_codes<'a, 'py>(
    py: Python<'py>,
    row_count: usize,
    get_label: impl Fn(usize) -> PyResult<Borrowed<'a, 'py, PyAny>>,
) -> PyResult<CodesAndLabels<'py>> {
    let mut codes = OutputArray::<u32>::new(py, row_count)?;
    let codes_by_label = PyDict::new(py);
    let mut object_cache = [const { None::<(Bound<PyAny>, u32)> }; LABEL_CACHE_SIZE];
    let mut string_cache =
        HashTable::<(Box<[u8]>, u32)>::with_capacity(row_count.min(STRING_CACHE_CAPACITY));

    for (row, code) in codes.as_mut_slice().iter_mut().enumerate() {
        if row % SIGNAL_INTERVAL == 0 {
            py.check_signals()?;
        }
        let label = get_label(row)?;
        let cache_entry = &mut object_cache[compute_cache_index(&label, LABEL_CACHE_SIZE)];
        if let Some((_, cached_code)) = cache_entry.as_ref().filter(|(object, _)| object.is(label))
        {
            *code = *cached_code;
            continue;
        }
        let string_entry = get_utf8_bytes(&label).and_then(|bytes| {
            string_cache
                .find(hash_bytes(bytes), |(cached, _)| ByteString(cached) == ByteString(bytes))
        });
        if let Some(&(_, cached_code)) = string_entry {
            *code = cached_code;
            continue;
        }
        // If `get_utf8_bytes` failed, creating its error may have run the garbage collector.
        let label = get_label(row)?.to_owned();
        *code = match codes_by_label.get_item(&label)? {
            Some(existing_code) => existing_code.extract()?,
            None if codes_by_label.len() == MAX_LABEL_COUNT => return Err(TOO_MANY_LABELS.into()),
            None => {
                let new_code = codes_by_label.len() as u32;
                codes_by_label.set_item(&label, new_code)?;
                new_code
            }
        };
        if let Some(bytes) = get_utf8_bytes(&label)
            && codes_by_label.len() <= MAX_CACHED_LABEL_COUNT
        {
            let entry = (bytes.into(), *code);
            string_cache.insert_unique(hash_bytes(bytes), entry, |(cached, _)| hash_bytes(cached));
        }
        *cache_entry = Some((label, *code));
    }
    if codes_by_label.len() > usize::from(u8::MAX) + 1 {
        return Ok((codes.into_array().into_any(), codes_by_label.keys()));
    }
    let mut byte_codes = OutputArray::<u8>::new(py, row_count)?;
    byte_codes
        .as_mut_slice()
        .iter_mut()
        .zip(codes.as_mut_slice())
        .for_each(|(byte, code)| *byte = *code as u8);
    Ok((byte_codes.into_array().into_any(), codes_by_label.keys()))
}
