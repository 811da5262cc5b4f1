//! A view of a numeric matrix, in row-major order or as separate columns.

use std::ops::Range;

use super::{Column, ROWS_PER_BLOCK};
use crate::simd::MAX_LANE_COUNT;

/// The target number of elements in a converted block: 128 KiB of `f64`, which fits in L2 cache.
const ELEMENTS_PER_BLOCK: usize = 16_384;

pub enum Matrix<'a> {
    /// Contiguous, row-major `f64`.
    F64 { values: &'a [f64], column_count: usize },
    /// Contiguous, row-major `f32`.
    F32 { values: &'a [f32], column_count: usize },
    /// Row-major values of any other dtype, or with padding between rows. The entry (i, j) is
    /// `elements[i * row_stride + j]`.
    Strided { elements: Column<'a>, column_count: usize, row_stride: usize },
    /// One or more columns of equal length.
    Columns(Vec<Column<'a>>),
}

impl Matrix<'_> {
    pub fn column_count(&self) -> usize {
        match self {
            Self::F64 { column_count, .. } => *column_count,
            Self::F32 { column_count, .. } => *column_count,
            Self::Strided { column_count, .. } => *column_count,
            Self::Columns(columns) => columns.len(),
        }
    }

    pub fn row_count(&self) -> usize {
        match self {
            Self::F64 { values, column_count } => values.len() / column_count,
            Self::F32 { values, column_count } => values.len() / column_count,
            Self::Strided { elements, row_stride, .. } => {
                elements.row_count().div_ceil(*row_stride)
            }
            Self::Columns(columns) => columns[0].row_count(),
        }
    }

    pub fn get_column(&self, index: usize) -> Column<'_> {
        match self {
            Self::F64 { values, column_count } => {
                Column::from(*values).slice_with_step(index, *column_count)
            }
            Self::F32 { values, column_count } => {
                Column::from(*values).slice_with_step(index, *column_count)
            }
            Self::Strided { elements, row_stride, .. } => {
                elements.slice_with_step(index, *row_stride)
            }
            Self::Columns(columns) => columns[index],
        }
    }

    /// Returns whether `f32` represents every value of every column's dtype exactly.
    pub fn is_exact_in_f32(&self) -> bool {
        match self {
            Self::F64 { .. } => false,
            Self::F32 { .. } => true,
            Self::Strided { elements, .. } => elements.is_exact_in_f32(),
            Self::Columns(columns) => columns.iter().all(Column::is_exact_in_f32),
        }
    }

    /// Copies a row to `output`, which must have one element per column.
    #[inline(always)]
    pub fn copy_row(&self, row: usize, output: &mut [f64]) {
        match self {
            Self::F64 { values, column_count } => {
                output.copy_from_slice(&values[row * column_count..][..*column_count]);
            }
            Self::F32 { values, column_count } => {
                convert_to_f64(&values[row * column_count..], output);
            }
            _ => output.copy_from_slice(self.read(row..row + 1, &mut Vec::new())),
        }
    }

    /// Returns the bytes of a row of an `F64` or `F32` matrix, and an empty slice otherwise.
    #[inline(always)]
    pub fn get_row_bytes(&self, row: usize) -> &[u8] {
        match self {
            Self::F64 { values, column_count } => {
                bytemuck::cast_slice(&values[row * column_count..][..*column_count])
            }
            Self::F32 { values, column_count } => {
                bytemuck::cast_slice(&values[row * column_count..][..*column_count])
            }
            _ => &[],
        }
    }

    /// Chooses the number of rows to `read` at a time: enough for long sequential reads of each
    /// column, while the block stays in cache. It is a multiple of `MAX_LANE_COUNT`.
    pub fn choose_rows_per_block(&self) -> usize {
        (ELEMENTS_PER_BLOCK / self.column_count())
            .next_multiple_of(MAX_LANE_COUNT)
            .clamp(MAX_LANE_COUNT, ROWS_PER_BLOCK)
    }

    /// Returns the values of `rows` in row-major order. They are borrowed from an `F64` matrix, and
    /// otherwise converted into `buffer`.
    #[inline(always)]
    pub fn read<'b>(&'b self, rows: Range<usize>, buffer: &'b mut Vec<f64>) -> &'b [f64] {
        let column_count = self.column_count();
        let element_range = rows.start * column_count..rows.end * column_count;
        match self {
            Self::F64 { values, .. } => return &values[element_range],
            Self::F32 { values, .. } => {
                buffer.resize(element_range.len(), 0.0);
                convert_to_f64(&values[element_range], buffer);
            }
            Self::Strided { elements, row_stride, .. } => {
                buffer.resize(element_range.len(), 0.0);
                if *row_stride == column_count {
                    elements.copy_rows(element_range, buffer, 1);
                } else {
                    for (row, output) in rows.zip(buffer.chunks_exact_mut(column_count)) {
                        let start = row * row_stride;
                        elements.copy_rows(start..start + column_count, output, 1);
                    }
                }
            }
            Self::Columns(columns) => {
                buffer.resize(element_range.len(), 0.0);
                for (index, column) in columns.iter().enumerate() {
                    column.copy_rows(rows.clone(), &mut buffer[index..], column_count);
                }
            }
        }
        buffer
    }
}

/// Fills `output` with the first `output.len()` elements of `values`.
#[inline(always)]
fn convert_to_f64(values: &[f32], output: &mut [f64]) {
    output.iter_mut().zip(values).for_each(|(converted, &value)| *converted = value.into());
}
