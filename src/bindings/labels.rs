//! Converts between arrays of labels and their integer codes.

use bytemuck::Pod;
use numpy::{Element, PyArray1, PyArrayDescrMethods, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::arrays::{Array, MutableArray, OutputArray, try_view_slice, view_items};
use super::runtime::run;
use crate::data::encode::{self, LabelCode};
use crate::data::label_keys::{LabelKeys, TOO_MANY_LABELS};
use crate::error::check_argument;

type BinaryCodes<'py> = Option<Bound<'py, PyArray1<u8>>>;

pub struct Factorization<'py> {
    /// `uint8` if that suffices, otherwise `uint32`.
    pub codes: Bound<'py, PyAny>,
    /// The first row of each label.
    pub first_rows: Vec<usize>,
}

fn view_label_bytes<'a>(labels: &'a Array) -> PyResult<&'a [u8]> {
    try_view_slice(labels).ok_or_else(|| PyTypeError::new_err("labels must be contiguous"))
}

#[pyfunction]
pub fn try_encode_binary<'py>(labels: Array<'py>, classes: Array) -> PyResult<BinaryCodes<'py>> {
    fn encode_as<'py, T: Pod + Eq + Sync + Send>(
        labels: &Array<'py>,
        classes: &Array,
    ) -> PyResult<BinaryCodes<'py>> {
        let (Some(values), Some(&[first, second])) =
            (try_view_slice::<T>(labels), try_view_slice(classes))
        else {
            return Ok(None);
        };
        let mut array = OutputArray::new(labels.py(), values.len())?;
        let codes = array.as_mut_slice();
        let is_binary = run(labels.py(), values.len(), |job| {
            encode::try_encode_binary(job, values, [first, second], codes)
        })?;
        Ok(is_binary.then(|| array.into_array()))
    }
    match labels.dtype().itemsize() {
        1 => encode_as::<u8>(&labels, &classes),
        2 => encode_as::<u16>(&labels, &classes),
        4 => encode_as::<u32>(&labels, &classes),
        8 => encode_as::<u64>(&labels, &classes),
        _ => Ok(None),
    }
}

#[pyfunction]
#[pyo3(signature = (labels, offsets=None))]
pub fn factorize<'py>(
    labels: Array<'py>,
    offsets: Option<PyReadonlyArray1<i64>>,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyArray1<usize>>)> {
    let bytes = view_label_bytes(&labels)?;
    let (row_count, keys) = match &offsets {
        Some(offsets) => {
            (offsets.len() - 1, LabelKeys::Offsets { bytes, offsets: offsets.as_slice()? })
        }
        None => {
            (labels.len(), LabelKeys::FixedWidth { bytes, item_size: labels.dtype().itemsize() })
        }
    };
    let Factorization { codes, first_rows } = factorize_keys(labels.py(), row_count, &keys)?;
    Ok((codes, PyArray1::from_vec(labels.py(), first_rows)))
}

pub fn factorize_keys<'py>(
    py: Python<'py>,
    row_count: usize,
    keys: &LabelKeys,
) -> PyResult<Factorization<'py>> {
    match try_factorize_as::<u8>(py, row_count, keys)? {
        Some(factorization) => Ok(factorization),
        None => try_factorize_as::<u32>(py, row_count, keys)?.ok_or(TOO_MANY_LABELS.into()),
    }
}

fn try_factorize_as<'py, C: LabelCode + Element>(
    py: Python<'py>,
    row_count: usize,
    keys: &LabelKeys,
) -> PyResult<Option<Factorization<'py>>> {
    let mut array = OutputArray::<C>::new(py, row_count)?;
    let codes = array.as_mut_slice();
    let first_rows = run(py, row_count, |job| keys.factorize(job, codes))?;
    Ok(first_rows
        .map(|first_rows| Factorization { codes: array.into_array().into_any(), first_rows }))
}

#[derive(FromPyObject)]
pub enum MutableCodes<'py> {
    U8(MutableArray<'py, u8>),
    U32(MutableArray<'py, u32>),
}

#[pyfunction]
pub fn remap_codes(py: Python, codes: MutableCodes, new_codes: Array) -> PyResult<()> {
    fn remap<C: LabelCode + Element>(
        py: Python,
        mut codes: MutableArray<C>,
        new_codes: &[C],
    ) -> PyResult<()> {
        let codes = codes.as_slice_mut()?;
        run(py, codes.len(), |job| encode::remap_codes(job, codes, new_codes))
    }
    match codes {
        MutableCodes::U8(codes) => remap(py, codes, view_items(&new_codes)?),
        MutableCodes::U32(codes) => remap(py, codes, view_items(&new_codes)?),
    }
}

#[pyfunction]
#[pyo3(signature = (classes, indices, *, out_bytes))]
pub fn decode_labels(
    classes: Array,
    indices: Array,
    mut out_bytes: MutableArray<u8>,
) -> PyResult<()> {
    let (bytes, item_size) = (view_label_bytes(&classes)?, classes.dtype().itemsize());
    let (indices, output) = (view_items(&indices)?, out_bytes.as_slice_mut()?);
    let is_valid = item_size > 0 && output.len() == indices.len() * item_size;
    check_argument(is_valid, "out_bytes must have the size of one label for each index")?;
    run(classes.py(), indices.len(), |job| {
        encode::decode_labels(job, (bytes, item_size), indices, output)
    })
}
