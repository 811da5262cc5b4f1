//! Quantization within a cell, and the proof that a score bounds the true length from below.
//!
//! Points x and queries u are measured from the cell's center. Every rounding error below is
//! measured, not assumed.
//!
//! **Euclidean.** Each vector has a step of its own, so an outlier costs no other row any
//! precision and a query may be arbitrarily far out: x = s a and u = t b, which round to the
//! integer vectors A and B. Let N and E be the largest |A| and |a - A| in the cell. Then
//!
//!   a·b = A·B + A·(b - B) + (a - A)·b <= A·B + C, where C = N |b - B| + E |b|,
//!
//! by Cauchy-Schwarz. The kernel's score is |x|²/2 - st (A·B + C), which is therefore at most
//! |x|²/2 - x·u = (|x - u|² - |u|²) / 2. It finishes in float32, with a relative error under 2^-21
//! in each of the two terms; the first is lowered, and C raised, by twice that.
//!
//! **Manhattan.** The cell has one step, and every rounded point X lies in a cube. Let v be u
//! moved into the cube: in each column, |X - u| = |X - v| + |v - u|. The score is |X - V| for the
//! rounded V, so by the triangle inequality |x - u| >= score + |v - u| - |v - V| - E.
//!
//! **Chebyshev.** Let t be how far u lies beyond a cube three times as wide, or 0. Move each
//! column of u toward the inner cube by t, but not into it, giving v. If t > 0, the column that
//! is furthest out still differs from every X by the inner cube's width, which no column that was
//! stopped at the cube can exceed; all others have lost exactly t. So |X - u| = |X - v| + t, and
//! as before |x - u| >= score + t - |v - V| - E.
//!
//! The float64 arithmetic that finds these terms has relative errors under `Space::margin`, by
//! which each bound is widened.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::cells::Cell;
use super::codes::Format;
use super::kernel::HEADER_WORD_COUNT;
use crate::models::neighbors::space::{L1, L2, Space};

const FLOAT32_ERROR: f64 = 1.0 / (1 << 20) as f64;

/// Steps are at least this, and queries at most its inverse, so that float32 has the range.
const MIN_STEP: f64 = 1e-17;

/// The N and E above.
#[derive(Clone, Copy, Default)]
pub struct MaxErrors {
    norm: f64,
    error: f64,
}

impl MaxErrors {
    pub fn max(self, other: Self) -> Self {
        Self { norm: self.norm.max(other.norm), error: self.error.max(other.error) }
    }
}

pub struct Quantizer {
    pub format: Format,
    center: Vec<f64>,
    /// The length that counts as 1: the cell's radius for `L2`, else the step.
    unit: f64,
    /// Half the width of the cube.
    extent: f64,
    pub max_errors: MaxErrors,
}

/// The relation between one query's scores in one cell and true lengths.
#[derive(Clone, Copy, Default)]
pub struct Bounds {
    /// Per unit of true length; zero for a query that is too far out to bound.
    scale: f64,
    margin: f64,
    is_squared: bool,
    /// The terms that a score omits: |u|², or those after the score in the bounds above.
    base: f64,
    /// The t and C above.
    pub step: f32,
    pub error_bound: i32,
    /// Raises a score to slightly above its exact value; for `L2`, per unit of the point's step.
    pub score_offset: f32,
}

impl Bounds {
    /// Returns the highest score that a point within `max_length` can have.
    #[inline(always)]
    pub fn compute_max_score(&self, max_length: f64) -> f32 {
        if self.scale == 0.0 {
            return f32::INFINITY;
        }
        let length = max_length * self.scale * self.margin;
        let score =
            if self.is_squared { (length * length - self.base) / 2.0 } else { length - self.base };
        // The small terms cover underflow, and the kernel's conversion of an integer score.
        (score + score.abs() * FLOAT32_ERROR + 1e-36) as f32
    }
}

impl Quantizer {
    pub fn for_cell(cell: &Cell, space: &Space) -> Self {
        // Differences of up to four times this must fit 16 bits, and their sum 31.
        let extent = (5e8 / space.feature_count() as f64).min(8000.0).floor();
        let unit = if space.norm() == L2 {
            cell.outer_radius.min(1e305)
        } else {
            cell.max_difference * space.rounding_margin() / extent
        };
        let center = cell.center.clone();
        let max_errors = MaxErrors::default();
        Self { format: cell.format, center, unit: unit.max(1e-300), extent, max_errors }
    }

    pub fn depth(&self) -> usize {
        self.format.depth(self.center.len())
    }

    /// Encodes an embedded point, which it overwrites. The header is |x|²/2 and s.
    #[inline(always)]
    pub fn encode_point<S: Simd>(
        &self,
        simd: S,
        space: &Space,
        row: &mut [f64],
        words: &mut [i32],
    ) -> MaxErrors {
        let (length, step) = self.center_and_scale(simd, space, row);
        let (header, codes) = words.split_at_mut(HEADER_WORD_COUNT);
        let error = self.format.round(simd, space, row, step, codes);
        self.format.finish_point(codes);
        let half_square = length * length / 2.0 * (1.0 - FLOAT32_ERROR);
        header.copy_from_slice(bytemuck::cast_slice(&[half_square as f32, step as f32]));
        MaxErrors { norm: length / step + error, error }
    }

    /// Encodes an embedded query, which it overwrites.
    #[simd]
    pub fn encode_query<S: Simd>(
        &self,
        simd: S,
        space: &Space,
        query: &mut [f64],
        codes: &mut [i32],
    ) -> Bounds {
        let (length, step) = self.center_and_scale(simd, space, query);
        let margin = space.rounding_margin();
        if length > MIN_STEP.recip() {
            codes.fill(0);
            return Bounds::default();
        }
        let bounds = Bounds { scale: self.unit.recip(), margin, ..Bounds::default() };
        if space.norm() == L2 {
            let error = self.format.round(simd, space, query, step, codes);
            let MaxErrors { norm, error: max_error } = self.max_errors;
            let length_in_steps = length / step;
            let error_bound = norm * error + max_error * length_in_steps;
            let error_bound = (error_bound
                + (norm * (length_in_steps + error) + error_bound) * FLOAT32_ERROR)
                .ceil();
            // Errors in many columns mostly cancel, so the exact score is near the middle of its
            // range.
            let score_offset =
                (1.0 + (4.0 / (space.feature_count() as f64).sqrt()).min(1.0)) * error_bound * step;
            let base = length * length / margin;
            return Bounds {
                is_squared: true,
                base,
                step: step as f32,
                error_bound: error_bound as i32,
                score_offset: score_offset as f32,
                ..bounds
            };
        }

        let excess =
            if space.norm() == L1 { f64::INFINITY } else { (length - 3.0 * self.extent).max(0.0) };
        let mut total_excess = 0.0;
        for value in query.iter_mut().filter(|value| value.abs() > self.extent) {
            total_excess += value.abs() - self.extent;
            // The upper bound matters only if the cube is lost to rounding.
            *value = (value.abs() - excess).clamp(self.extent, 3.0 * self.extent).copysign(*value);
        }
        let error = self.format.round(simd, space, query, 1.0, codes) + self.max_errors.error;
        let slack = error + (margin - 1.0) * (length + self.max_errors.norm);
        let base = if space.norm() == L1 { total_excess } else { excess } - slack;
        Bounds { base, score_offset: (2.0 * slack + 4e-12 * length + 1.0) as f32, ..bounds }
    }

    /// Estimates how far beyond `length` from an embedded point another can be and still pass the
    /// screen.
    #[inline(always)]
    pub fn estimate_quantization_error<S: Simd>(
        &self,
        simd: S,
        space: &Space,
        point: &[f64],
        length: f64,
    ) -> f64 {
        let (norm, step) = self.center_and_scale(simd, space, &mut point.to_vec());
        let feature_count = space.feature_count() as f64;
        self.unit
            * match space.norm() {
                L2 => {
                    let length = length / self.unit;
                    let error = step * (feature_count / 12.0).sqrt();
                    (length * length + 4.5 * norm * error).sqrt() - length
                }
                L1 => feature_count / 2.0,
                _ => 1.0,
            }
    }

    /// Centers and scales an embedded row. Returns its length and its quantization step.
    #[inline(always)]
    fn center_and_scale<S: Simd>(&self, simd: S, space: &Space, row: &mut [f64]) -> (f64, f64) {
        let scale = self.unit.recip();
        for ((value, center), column) in row.iter_mut().zip(&self.center).zip(&space.scales) {
            *value = (*value - center) * column * scale;
        }
        let length = space.compute_unscaled_norm(simd, row);
        if space.norm() != L2 {
            return (length, 1.0);
        }
        // Rounded up, to a number that float32 holds exactly.
        let step = self.format.step(simd, row, length).max(MIN_STEP) * (1.0 + FLOAT32_ERROR);
        (length, f64::from(step as f32))
    }
}
