//! Views NumPy arrays as the core's input types, and allocates output arrays.

use bytemuck::Pod;
use numpy::ndarray::{Dimension, IntoDimension, Ix1};
use numpy::{
    Element, PY_ARRAY_API, PyArray, PyArray1, PyArray2, PyArrayDescrMethods, PyArrayMethods,
    PyReadwriteArrayDyn, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::runtime::run;
use crate::data::{Column, Dtype, Labels, Matrix, Weights};
use crate::error::{Result, check_argument};
use crate::math::linalg::Mat;
use crate::runtime::Job;
use crate::runtime::memory::check_memory_limit;

/// With fewer columns, rows that have gaps between them are faster to read column by column.
const MIN_STRIDED_ROW_LENGTH: usize = 8;

pub type Array<'py> = Bound<'py, PyUntypedArray>;
pub type FloatVector<'py> = Bound<'py, PyArray1<f64>>;
pub type FloatMatrix<'py> = Bound<'py, PyArray2<f64>>;
pub type MutableArray<'py, T = f64> = PyReadwriteArrayDyn<'py, T>;

pub fn get_dtype(array: &Array) -> PyResult<Dtype> {
    let dtype = array.dtype();
    Ok(match (dtype.kind(), dtype.itemsize(), dtype.is_native_byteorder().unwrap_or(true)) {
        (b'f', 8, true) => Dtype::F64,
        (b'f', 4, true) => Dtype::F32,
        (b'i', 8, true) => Dtype::I64,
        (b'i', 4, true) => Dtype::I32,
        (b'i', 2, true) => Dtype::I16,
        (b'i', 1, true) => Dtype::I8,
        (b'u', 8, true) => Dtype::U64,
        (b'u', 4, true) => Dtype::U32,
        (b'u', 2, true) => Dtype::U16,
        (b'u', 1, true) => Dtype::U8,
        (b'b', 1, true) => Dtype::Bool,
        _ => {
            return Err(PyTypeError::new_err(format!(
                "dtype {dtype} cannot be read without a copy"
            )));
        }
    })
}

pub fn get_data_pointer(array: &Array) -> *const u8 {
    // SAFETY: the pointer is to a live array object.
    unsafe {
        (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast_const().cast()
    }
}

/// Returns the buffer of a C-contiguous array as values of `T`, if it is aligned for them.
pub fn try_view_slice<'a, T: Pod>(array: &'a Array) -> Option<&'a [T]> {
    array.is_c_contiguous().then_some(())?;
    let byte_count = array.len() * array.dtype().itemsize();
    // SAFETY: a contiguous array owns that many bytes, and cannot be resized while it is borrowed.
    let bytes = unsafe { std::slice::from_raw_parts(get_data_pointer(array), byte_count) };
    bytemuck::try_cast_slice(bytes).ok()
}

/// Returns the items of a C-contiguous array whose dtype has the size of `T`.
pub fn view_items<'a, T: Pod>(array: &'a Array) -> PyResult<&'a [T]> {
    let items = try_view_slice(array).filter(|_| array.dtype().itemsize() == size_of::<T>());
    items.ok_or_else(|| {
        PyTypeError::new_err("the array has the wrong item size or is not contiguous")
    })
}

pub fn view_column<'a>(array: &'a Array, row_count: usize) -> PyResult<Column<'a>> {
    check_argument(array.shape() == [row_count], "the columns must be vectors of equal length")?;
    let (data, stride) = (get_data_pointer(array), array.strides()[0]);
    // SAFETY: NumPy guarantees the array's shape, strides and dtype while it is borrowed.
    Ok(unsafe { Column::from_raw(data, row_count, stride, get_dtype(array)?) })
}

pub fn view_optional_column<'a>(
    array: &'a Option<Array>,
    row_count: usize,
) -> PyResult<Option<Column<'a>>> {
    array.as_ref().map(|array| view_column(array, row_count)).transpose()
}

pub fn view_labels<'a>(codes: &'a Array) -> PyResult<Labels<'a>> {
    let labels = match get_dtype(codes)? {
        Dtype::U8 => try_view_slice(codes).map(Labels::U8),
        Dtype::U32 => try_view_slice(codes).map(Labels::U32),
        _ => None,
    };
    labels.ok_or_else(|| PyTypeError::new_err("codes must be contiguous uint8 or uint32"))
}

/// A two-dimensional array, or a list of columns.
pub enum Table<'py> {
    Array(Array<'py>),
    Columns(Vec<Array<'py>>),
}

// A derived implementation would build an error for the first variant before it tried the second.
impl<'py> FromPyObject<'_, 'py> for Table<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast() {
            Ok(array) => Ok(Self::Array(array.to_owned())),
            Err(_) => object.extract().map(Self::Columns),
        }
    }
}

impl Table<'_> {
    pub fn view(&self) -> PyResult<Matrix<'_>> {
        match self {
            Self::Array(array) => view_matrix(array),
            Self::Columns(arrays) => {
                check_argument(!arrays.is_empty(), "a table must have at least one column")?;
                let columns = arrays.iter().map(|array| view_column(array, arrays[0].len()));
                Ok(Matrix::Columns(columns.collect::<PyResult<_>>()?))
            }
        }
    }
}

/// Selects the fastest layout that describes `array`: contiguous floats, strided rows, or columns.
fn view_matrix<'a>(array: &'a Array) -> PyResult<Matrix<'a>> {
    let (&[row_count, column_count @ (1..)], &[row_stride, column_stride]) =
        (array.shape(), array.strides())
    else {
        return Err(PyTypeError::new_err(
            "a table must have two dimensions and at least one column",
        ));
    };
    let dtype = get_dtype(array)?;
    let contiguous_floats = match dtype {
        Dtype::F64 => try_view_slice(array).map(|values| Matrix::F64 { values, column_count }),
        Dtype::F32 => try_view_slice(array).map(|values| Matrix::F32 { values, column_count }),
        _ => None,
    };
    if let Some(matrix) = contiguous_floats {
        return Ok(matrix);
    }

    let data = get_data_pointer(array);
    let item_size = array.dtype().itemsize() as isize;
    let is_contiguous = array.is_c_contiguous();
    let items_per_row =
        if is_contiguous { column_count } else { (row_stride / item_size).max(0) as usize };
    let has_contiguous_rows = column_stride == item_size
        && row_stride % item_size == 0
        && (MIN_STRIDED_ROW_LENGTH..=items_per_row).contains(&column_count);
    if row_count > 0 && (is_contiguous || has_contiguous_rows) {
        let item_count = (row_count - 1) * items_per_row + column_count;
        // SAFETY: these items run from the array's first value to its last, so all are in its
        // buffer.
        let cells = unsafe { Column::from_raw(data, item_count, item_size, dtype) };
        return Ok(Matrix::Strided { elements: cells, column_count, row_stride: items_per_row });
    }
    // SAFETY: NumPy guarantees the array's shape, strides and dtype while it is borrowed.
    let view_column_at = |index: usize| unsafe {
        let start = data.wrapping_offset(index as isize * column_stride);
        Column::from_raw(start, row_count, row_stride, dtype)
    };
    Ok(Matrix::Columns((0..column_count).map(view_column_at).collect()))
}

/// The features, the class code of each row, and any sample weights.
#[derive(FromPyObject)]
pub struct TrainingData<'py>(pub Table<'py>, pub Array<'py>, pub Option<Array<'py>>);

impl<'py> TrainingData<'py> {
    pub fn py(&self) -> Python<'py> {
        self.1.py()
    }

    /// Runs `work`, which reads each feature value about `pass_count` times.
    pub fn run<T: Send>(
        &self,
        pass_count: usize,
        work: impl FnOnce(&Job, &Matrix, Labels, Weights) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (x, labels) = (self.0.view()?, view_labels(&self.1)?);
        let weights = view_optional_column(&self.2, x.row_count())?;
        check_argument(
            labels.row_count() == x.row_count(),
            "codes must have one entry for each row",
        )?;
        run(self.py(), x.row_count() * x.column_count() * pass_count, |job| {
            work(job, &x, labels, Weights::new(job, weights)?)
        })
    }
}

/// An uninitialized array for a kernel to fill. NumPy's allocator requests huge pages, which makes
/// the first write several times faster, and it raises `MemoryError` where Rust's would abort.
pub struct OutputArray<'py, T, D = Ix1>(Bound<'py, PyArray<T, D>>);

impl<'py, T: Element + Copy, D: Dimension> OutputArray<'py, T, D> {
    pub fn new(py: Python<'py>, shape: impl IntoDimension<Dim = D>) -> PyResult<Self> {
        let mut shape = shape.into_dimension();
        check_memory_limit(shape.slice().iter().fold(size_of::<T>(), |a, &b| a.saturating_mul(b)))?;
        let axis_count = shape.ndim() as _;
        let lengths = shape.slice_mut().as_mut_ptr().cast();
        let dtype = T::get_dtype(py).into_dtype_ptr();
        // SAFETY: NumPy reads `axis_count` lengths, rejects any that is negative as a signed value,
        // and steals the reference to `dtype`. It returns such an array, or null with an error set.
        unsafe {
            let array = PY_ARRAY_API.PyArray_Empty(py, axis_count, lengths, dtype, 0);
            Ok(Self(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked()))
        }
    }

    pub fn as_mut_slice(&mut self) -> &mut [T]
    where
        T: Pod,
    {
        self.cast_mut_slice()
    }

    /// Returns the buffer as another type of the same size.
    pub fn cast_mut_slice<U: Pod>(&mut self) -> &mut [U] {
        const { assert!(size_of::<U>() == size_of::<T>() && align_of::<U>() <= align_of::<T>()) };
        // SAFETY: the array is contiguous and has no other reference, and any bits are a valid
        // `Pod`.
        unsafe { std::slice::from_raw_parts_mut(self.0.data().cast(), self.0.len()) }
    }

    pub fn into_array(self) -> Bound<'py, PyArray<T, D>> {
        self.0
    }
}

pub fn to_numpy<'py>(py: Python<'py>, matrix: &Mat) -> PyResult<FloatMatrix<'py>> {
    let (row_count, column_count) = matrix.shape();
    let mut array = OutputArray::new(py, [row_count, column_count])?;
    for (output, row) in array.as_mut_slice().chunks_mut(column_count.max(1)).zip(matrix.row_iter())
    {
        py.check_signals()?;
        output.iter_mut().zip(row.iter()).for_each(|(target, &value)| *target = value);
    }
    Ok(array.into_array())
}
