//! A view of validated sample weights.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{Column, ROWS_PER_BLOCK, ROWS_PER_CHUNK};
use crate::error::{Result, check_values};
use crate::math::scaling::compute_scale_factor;
use crate::runtime::{Job, split_range};
use crate::simd::{Lanes, load_padded};

static ONES: [f64; ROWS_PER_BLOCK] = [1.0; ROWS_PER_BLOCK];

/// Finite, nonnegative sample weights.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    /// If `None`, every weight is 1.
    column: Option<Column<'a>>,
    /// The maximum weight before scaling.
    pub max_weight: f64,
    pub is_integer_valued: bool,
    /// The power of two by which `read` multiplies the weights, so that their products neither
    /// overflow nor underflow.
    pub scale: f64,
}

impl<'a> Weights<'a> {
    pub const UNWEIGHTED: Self =
        Self { column: None, max_weight: 1.0, is_integer_valued: true, scale: 1.0 };

    /// Validates `column`. Returns `Error::InvalidValue` if a weight is negative or not finite.
    pub fn new(job: &Job, column: Option<Column<'a>>) -> Result<Self> {
        let Some(values) = column else { return Ok(Self::UNWEIGHTED) };
        let summaries = job.map(
            split_range(0..values.row_count(), ROWS_PER_CHUNK),
            |rows| dispatch!(job.simd_level, simd => summarize_weights(simd, &values, rows)),
        )?;
        let max_weight = summaries.iter().map(|summary| summary.max_weight).fold(0.0, f64::max);
        Ok(Self {
            column,
            max_weight,
            is_integer_valued: summaries.iter().all(|summary| summary.is_integer_valued),
            scale: compute_scale_factor(max_weight),
        })
    }

    /// Like `new`, but also returns `Error::InvalidValue` if all weights are 0.
    pub fn with_positive_sum(job: &Job, column: Option<Column<'a>>) -> Result<Self> {
        let weights = Self::new(job, column)?;
        check_values(weights.max_weight > 0.0)?;
        Ok(weights)
    }

    pub fn is_unweighted(&self) -> bool {
        self.column.is_none()
    }

    /// Returns the weights of `rows` times `scale`. `rows.len()` must not exceed `ROWS_PER_BLOCK`.
    #[inline]
    pub fn read<'b>(&'b self, rows: Range<usize>, buffer: &'b mut [f64]) -> &'b [f64] {
        match &self.column {
            None => &ONES[..rows.len()],
            Some(column) if self.scale == 1.0 => column.read(rows, buffer),
            Some(column) => {
                let buffer = &mut buffer[..rows.len()];
                column.copy_rows(rows, buffer, 1);
                for weight in buffer.iter_mut() {
                    // A positive weight must not underflow to 0.
                    *weight = (*weight * self.scale).max(weight.min(f64::MIN_POSITIVE));
                }
                buffer
            }
        }
    }
}

struct WeightSummary {
    max_weight: f64,
    is_integer_valued: bool,
}

/// Validates and summarizes the weights of `rows`.
#[simd]
fn summarize_weights<S: Simd>(
    simd: S,
    column: &Column,
    rows: Range<usize>,
) -> Result<WeightSummary> {
    let mut buffer = [0.0; ROWS_PER_BLOCK];
    let mut max_weights = Lanes::splat(simd, 0.0);
    let mut max_fractional_parts = Lanes::splat(simd, 0.0);
    let mut is_valid = true;
    for block in split_range(rows, ROWS_PER_BLOCK) {
        for weights in column.read(block, &mut buffer).chunks(Lanes::<S>::LEN) {
            let weights = load_padded(simd, weights, 0.0);
            is_valid &= weights.is_all_in_range(0.0, f64::MAX);
            max_weights = max_weights.max(weights);
            max_fractional_parts = max_fractional_parts.max(weights - weights.floor());
        }
    }
    check_values(is_valid)?;
    Ok(WeightSummary {
        max_weight: max_weights.reduce_max(),
        is_integer_valued: max_fractional_parts.reduce_max() == 0.0,
    })
}
