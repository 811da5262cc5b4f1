//! Conversion between matrices and tiles. A tile is `Lanes::LEN` consecutive rows, stored as one
//! `Lanes` per column, so each row occupies one SIMD lane.
//!
//! Every row passes through the same instructions at any row index, so its result cannot depend on
//! the batch. No kernel needs a horizontal sum or a remainder loop over columns.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Column, Matrix, ROWS_PER_BLOCK};
use crate::error::{Result, check_values};
use crate::simd::{Float, Lanes, MAX_VECTOR_LEN, VECTOR_COUNT, load_padded, prefetch_range};

pub struct TileReader<'a, S: Simd> {
    simd: S,
    matrix: &'a Matrix<'a>,
    /// The tiles of `buffered_rows`, for `Matrix::Columns`.
    buffered_tiles: Vec<Lanes<S>>,
    buffered_rows: Range<usize>,
    /// Rows converted to `f64`, for `Matrix::Strided`.
    conversion_buffer: Vec<f64>,
    /// The current tile of a row-major matrix, padded to a multiple of the native vector length.
    tile: Vec<Lanes<S>>,
}

impl<'a, S: Simd> TileReader<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, matrix: &'a Matrix<'a>) -> Self {
        Self {
            simd,
            matrix,
            buffered_tiles: Vec::new(),
            buffered_rows: 0..0,
            conversion_buffer: Vec::new(),
            tile: vec![
                Lanes::splat(simd, 0.0);
                matrix.column_count().next_multiple_of(S::f64s::LEN)
            ],
        }
    }

    /// Loads the tile at `start_row`, which must be a multiple of `Lanes::LEN`. Lanes past the end
    /// of the matrix repeat its last row. Returns `Error::InvalidValue` for NaN or infinity.
    #[inline(always)]
    pub fn load(&mut self, start_row: usize) -> Result<&mut [Lanes<S>]> {
        let simd = self.simd;
        let column_count = self.matrix.column_count();
        let tile = &mut self.tile;
        let is_finite = match self.matrix {
            Matrix::F64 { values, .. } => {
                transpose_rows(simd, &values[start_row * column_count..], column_count, tile)
            }
            Matrix::F32 { values, .. } => {
                transpose_rows(simd, &values[start_row * column_count..], column_count, tile)
            }
            Matrix::Strided { .. } => {
                // The extra rows cover the vector loads that extend past the end of the tile.
                let end_row = start_row + Lanes::<S>::LEN + MAX_VECTOR_LEN.div_ceil(column_count);
                let rows = start_row..end_row.min(self.matrix.row_count());
                let values = self.matrix.read(rows, &mut self.conversion_buffer);
                transpose_rows(simd, values, column_count, tile)
            }
            Matrix::Columns(columns) => {
                if !self.buffered_rows.contains(&start_row) {
                    let end_row = self
                        .matrix
                        .row_count()
                        .min(start_row + self.matrix.choose_rows_per_block());
                    self.buffered_rows = start_row..end_row;
                    fill_tiles(simd, columns, start_row..end_row, &mut self.buffered_tiles);
                }
                let tile_index = (start_row - self.buffered_rows.start) / Lanes::<S>::LEN;
                let tile = &mut self.buffered_tiles[tile_index * column_count..][..column_count];
                check_values(is_all_finite(simd, tile))?;
                return Ok(tile);
            }
        };
        check_values(is_finite)?;
        Ok(&mut tile[..column_count])
    }
}

/// Transposes the first `Lanes::LEN` rows of the row-major `values` into `tile`, whose length is
/// `column_count` rounded up to a multiple of the native vector length.
///
/// Returns whether the values are finite. The check may include a few values after those rows.
#[simd]
fn transpose_rows<S: Simd, T: Float>(
    simd: S,
    values: &[T],
    column_count: usize,
    tile: &mut [Lanes<S>],
) -> bool {
    let vector_len = S::f64s::LEN;
    let element_count = column_count * Lanes::<S>::LEN;
    assert!(tile.len() < column_count + vector_len);
    // Vector loads extend past the end of a row, so the last rows of a matrix use scalar loads.
    if values.len() < element_count + vector_len {
        let row_count = values.len().min(element_count) / column_count;
        let last_row_start = values.len() - column_count;
        for (column, lanes) in tile[..column_count].iter_mut().enumerate() {
            *lanes = Lanes::splat(simd, values[last_row_start + column].into());
            for row in 0..row_count {
                let value = values[row * column_count + column];
                lanes.0[row / vector_len][row % vector_len] = value.into();
            }
        }
        return is_all_finite(simd, &tile[..column_count]);
    }
    // Sums of `0 * value`: they stay 0 while all values are finite, and are NaN otherwise.
    let mut zero_sums = [S::f64s::splat(simd, 0.0); MAX_VECTOR_LEN];
    for vector_index in 0..VECTOR_COUNT {
        let rows_start = vector_index * vector_len * column_count;
        for (square_index, columns) in tile.chunks_exact_mut(vector_len).enumerate() {
            let start_column = square_index * vector_len;
            let mut square = zero_sums;
            for row in 0..vector_len {
                let start = rows_start + row * column_count + start_column;
                // SAFETY: the row is in the tile and `start_column < column_count`, so
                // `start < element_count`, and `values.len() >= element_count + vector_len`.
                let segment = unsafe { values.get_unchecked(start..start + vector_len) };
                square[row] = T::load_exact(simd, segment);
                zero_sums[row] = square[row].mul_add(0.0, zero_sums[row]);
            }
            for (column, &vector) in columns.iter_mut().zip(&transpose_square(square)) {
                column.0[vector_index] = vector;
            }
            // Each square prefetches an equally large part of the next tile.
            let prefetch_start = element_count + rows_start + start_column * vector_len;
            prefetch_range(values, prefetch_start, vector_len * vector_len);
        }
    }
    let mut total = zero_sums[0];
    for &sum in &zero_sums[1..vector_len] {
        total += sum;
    }
    !total.is_nan().any_true()
}

/// Writes `tile` to the first rows of the row-major `output`, which may have fewer than
/// `Lanes::LEN` rows. A few elements after the tile's rows may be overwritten.
#[simd]
pub fn store_rows<S: Simd>(simd: S, tile: &[Lanes<S>], output: &mut [f64]) {
    let column_count = tile.len();
    let vector_len = S::f64s::LEN;
    if output.len() < column_count * Lanes::<S>::LEN + vector_len {
        for (column, lanes) in tile.iter().enumerate() {
            let output_column =
                output.iter_mut().skip(column).step_by(column_count).take(Lanes::<S>::LEN);
            output_column.zip(&lanes.to_array()).for_each(|(element, &value)| *element = value);
        }
    } else if let [column] = tile {
        column.store(output);
    } else if let [first, second] = tile {
        let output_chunks = output[..2 * Lanes::<S>::LEN].chunks_exact_mut(2 * vector_len);
        for (vector_index, chunk) in output_chunks.enumerate() {
            let (low, high) = first.0[vector_index].interleave(second.0[vector_index]);
            low.store_slice(&mut chunk[..vector_len]);
            high.store_slice(&mut chunk[vector_len..]);
        }
    } else {
        // The stores of the last square may extend into the next row, so that square is first.
        for (square_index, columns) in tile.chunks(vector_len).enumerate().rev() {
            for vector_index in 0..VECTOR_COUNT {
                let mut square = [S::f64s::splat(simd, 0.0); MAX_VECTOR_LEN];
                for (index, vector) in square[..vector_len].iter_mut().enumerate() {
                    *vector = columns[index.min(columns.len() - 1)].0[vector_index];
                }
                for (lane, vector) in transpose_square(square)[..vector_len].iter().enumerate() {
                    let row = vector_index * vector_len + lane;
                    let start = row * column_count + square_index * vector_len;
                    vector.store_slice(&mut output[start..][..vector_len]);
                }
            }
        }
    }
}

/// Transposes the square matrix in the first `V::LEN` vectors, by swapping the off-diagonal blocks
/// of size 1, 2 and 4.
#[inline(always)]
fn transpose_square<S: Simd, V: SimdBase<S>>(
    mut square: [V; MAX_VECTOR_LEN],
) -> [V; MAX_VECTOR_LEN] {
    /// `lane_bitmask` selects the lanes of the upper right blocks.
    #[inline(always)]
    fn swap_blocks<S: Simd, V: SimdBase<S>, const SIZE: usize>(
        square: &mut [V],
        lane_bitmask: u64,
    ) {
        let mask = V::Mask::from_bitmask(square[0].token(), lane_bitmask);
        for pair_index in 0..V::LEN / (2 * SIZE) * SIZE {
            let upper_row = pair_index + pair_index / SIZE * SIZE;
            let upper = square[upper_row];
            let lower = square[upper_row + SIZE];
            square[upper_row] = mask.select(lower.rotate_elements_right::<SIZE>(), upper);
            square[upper_row + SIZE] = mask.select(lower, upper.rotate_elements_left::<SIZE>());
        }
    }
    swap_blocks::<S, V, 1>(&mut square, 0b1010_1010);
    swap_blocks::<S, V, 2>(&mut square, 0b1100_1100);
    swap_blocks::<S, V, 4>(&mut square, 0b1111_0000);
    square
}

#[inline(always)]
fn is_all_finite<S: Simd>(simd: S, tile: &[Lanes<S>]) -> bool {
    let mut is_nan = S::mask64s::splat(simd, false);
    for Lanes([a, b, c]) in tile {
        // `0 * x` is NaN if and only if x is not finite.
        is_nan |= c.mul_add(0.0, b.mul_add(0.0, *a * 0.0)).is_nan();
    }
    !is_nan.any_true()
}

/// Fills `tiles` with the consecutive tiles of `rows`, reading one column at a time.
#[simd]
fn fill_tiles<S: Simd>(simd: S, columns: &[Column], rows: Range<usize>, tiles: &mut Vec<Lanes<S>>) {
    let tile_count = rows.len().div_ceil(Lanes::<S>::LEN);
    tiles.resize(tile_count * columns.len(), Lanes::splat(simd, 0.0));
    let mut buffer = [0.0; ROWS_PER_BLOCK];
    for (column_index, column) in columns.iter().enumerate() {
        if let Some(next_column) = columns.get(column_index + 1) {
            next_column.prefetch(rows.clone());
        }
        let values = column.read(rows.clone(), &mut buffer);
        let last_value = values[values.len() - 1];
        for (tile_index, chunk) in values.chunks(Lanes::<S>::LEN).enumerate() {
            tiles[tile_index * columns.len() + column_index] = load_padded(simd, chunk, last_value);
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{dispatch, f64x8};

    use super::*;
    use crate::runtime::create_test_jobs;

    fn copy_by_tiles<S: Simd>(simd: S, x: &Matrix, output: &mut [f64]) {
        let mut reader = TileReader::new(simd, x);
        for start_row in (0..x.row_count()).step_by(Lanes::<S>::LEN) {
            store_rows(
                simd,
                reader.load(start_row).unwrap(),
                &mut output[start_row * x.column_count()..],
            );
        }
    }

    #[test]
    fn transposes_8_by_8_square_at_every_simd_level() {
        for job in create_test_jobs() {
            let transposed = dispatch!(job.simd_level, simd => {
                let create_row = |i| f64x8::from_fn(simd, |j| (8 * i + j) as f64);
                transpose_square(std::array::from_fn(create_row)).map(|column| column.to_array())
            });
            assert!((0..64).all(|index| transposed[index % 8][index / 8] == index as f64));
        }
    }

    #[test]
    fn load_and_store_round_trip_for_all_shapes() {
        for job in create_test_jobs() {
            for column_count in 1..=19 {
                for row_count in [1, 24, 25, 61] {
                    let values = Vec::from_iter((0..row_count * column_count).map(|i| i as f32));
                    let x = Matrix::F32 { values: &values, column_count };
                    let mut output = vec![0.0; values.len()];
                    dispatch!(job.simd_level, simd => copy_by_tiles(simd, &x, &mut output));
                    assert!(output.into_iter().eq(values.iter().map(|&value| f64::from(value))));
                }
            }
        }
    }
}
