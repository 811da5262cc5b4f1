//! A view of one numeric column with any native dtype and stride.

use std::marker::PhantomData;
use std::ops::Range;

use crate::simd::prefetch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    F64,
    F32,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
    /// One byte. As in NumPy, any nonzero value is true.
    Bool,
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// The address of row 0.
    pointer: *const u8,
    row_count: usize,
    /// The distance between consecutive rows. It may be zero or negative.
    byte_stride: isize,
    dtype: Dtype,
    lifetime: PhantomData<&'a [u8]>,
}

// SAFETY: a `Column` is read-only, like a shared slice.
unsafe impl Send for Column<'_> {}
// SAFETY: a `Column` is read-only, like a shared slice.
unsafe impl Sync for Column<'_> {}

impl<'a> From<&'a [f64]> for Column<'a> {
    fn from(values: &'a [f64]) -> Self {
        // SAFETY: for `'a`, the slice has `values.len()` elements of type `f64`, 8 bytes apart.
        unsafe { Self::from_raw(values.as_ptr().cast(), values.len(), 8, Dtype::F64) }
    }
}

impl<'a> From<&'a [f32]> for Column<'a> {
    fn from(values: &'a [f32]) -> Self {
        // SAFETY: for `'a`, the slice has `values.len()` elements of type `f32`, 4 bytes apart.
        unsafe { Self::from_raw(values.as_ptr().cast(), values.len(), 4, Dtype::F32) }
    }
}

impl<'a> Column<'a> {
    /// # Safety
    /// For all of `'a` and each `row < row_count`, a value of type `dtype` must be readable at
    /// `pointer + row * byte_stride`. It need not be aligned.
    pub unsafe fn from_raw(
        pointer: *const u8,
        row_count: usize,
        byte_stride: isize,
        dtype: Dtype,
    ) -> Self {
        Self { pointer, row_count, byte_stride, dtype, lifetime: PhantomData }
    }

    /// Broadcasts `value` to `row_count` rows.
    pub fn from_scalar(value: &'a f64, row_count: usize) -> Self {
        Self { row_count, byte_stride: 0, ..std::slice::from_ref(value).into() }
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns the view that NumPy writes as `column[start::step]`.
    pub(super) fn slice_with_step(self, start: usize, step: usize) -> Self {
        Self {
            pointer: self.pointer.wrapping_offset(start as isize * self.byte_stride),
            row_count: self.row_count.saturating_sub(start).div_ceil(step),
            byte_stride: self.byte_stride * step as isize,
            ..self
        }
    }

    /// Returns whether the dtype is an integer or boolean.
    pub fn is_integer(&self) -> bool {
        !matches!(self.dtype, Dtype::F64 | Dtype::F32)
    }

    /// Returns whether `f32` represents every value of the column's dtype exactly.
    pub fn is_exact_in_f32(&self) -> bool {
        matches!(
            self.dtype,
            Dtype::F32 | Dtype::I16 | Dtype::I8 | Dtype::U16 | Dtype::U8 | Dtype::Bool
        )
    }

    /// Returns the values of `rows`. They are borrowed if the column is contiguous, aligned `f64`,
    /// and otherwise converted into `buffer`.
    #[inline]
    pub fn read<'b>(&'b self, rows: Range<usize>, buffer: &'b mut [f64]) -> &'b [f64] {
        if let Some(values) = self.as_slice() {
            return &values[rows];
        }
        let buffer = &mut buffer[..rows.len()];
        self.copy_rows(rows, buffer, 1);
        buffer
    }

    pub fn get_value(&self, row: usize) -> f64 {
        self.read(row..row + 1, &mut [0.0])[0]
    }

    /// Prefetches `rows` if the range is in bounds and the column is contiguous, aligned `f64`.
    #[inline(always)]
    pub fn prefetch(&self, rows: Range<usize>) {
        prefetch(self.as_slice().and_then(|values| values.get(rows)).unwrap_or_default());
    }

    #[inline(always)]
    fn as_slice(&self) -> Option<&[f64]> {
        let pointer = self.pointer.cast::<f64>();
        let is_slice = self.dtype == Dtype::F64 && self.byte_stride == 8 && pointer.is_aligned();
        // SAFETY: the contract of `from_raw` and `is_slice` imply a valid slice of `f64`.
        is_slice.then(|| unsafe { std::slice::from_raw_parts(pointer, self.row_count) })
    }

    /// Converts the values of `rows` to `f64`, and writes the i-th to `output[i * output_step]`.
    pub fn copy_rows(&self, rows: Range<usize>, output: &mut [f64], output_step: usize) {
        assert!(rows.end <= self.row_count);
        macro_rules! dispatch_dtype {
            ($($dtype:ident => $type:ty),*) => {
                match self.dtype {
                    $(Dtype::$dtype => {
                        self.convert_rows(rows, output, output_step, |x: $type| x as f64)
                    })*
                    Dtype::Bool => {
                        self.convert_rows(rows, output, output_step, |x: u8| x.min(1).into())
                    }
                }
            };
        }
        dispatch_dtype!(F64 => f64, F32 => f32, I64 => i64, I32 => i32, I16 => i16, I8 => i8,
            U64 => u64, U32 => u32, U16 => u16, U8 => u8);
    }

    #[inline(always)]
    fn convert_rows<T>(
        &self,
        rows: Range<usize>,
        output: &mut [f64],
        output_step: usize,
        to_f64: fn(T) -> f64,
    ) {
        let read_value = |row: usize, byte_stride: isize| {
            let byte_offset = row as isize * byte_stride;
            // SAFETY: `copy_rows` checked the bounds of `rows` and selected the `T` of the dtype.
            to_f64(unsafe { self.pointer.offset(byte_offset).cast::<T>().read_unaligned() })
        };
        let item_size = size_of::<T>() as isize;
        if self.byte_stride == item_size && output_step == 1 {
            // Both strides are compile-time constants, so this loop vectorizes.
            output
                .iter_mut()
                .zip(rows)
                .for_each(|(value, row)| *value = read_value(row, item_size));
        } else if self.byte_stride == 0 && output_step == 1 && !rows.is_empty() {
            output[..rows.len()].fill(read_value(0, 0));
        } else {
            output
                .chunks_mut(output_step)
                .zip(rows)
                .for_each(|(chunk, row)| chunk[0] = read_value(row, self.byte_stride));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_unaligned_integers_with_negative_stride() {
        let mut bytes = vec![0u8];
        bytes.extend([-3i16, 4, 500].into_iter().flat_map(i16::to_ne_bytes));
        // SAFETY: an `i16` starts at each of the byte offsets 5, 3 and 1.
        let column = unsafe { Column::from_raw(bytes.as_ptr().add(5), 3, -2, Dtype::I16) };
        assert_eq!(column.read(0..3, &mut [0.0; 4]), [500.0, 4.0, -3.0]);
    }
}
