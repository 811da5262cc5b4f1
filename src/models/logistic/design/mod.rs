//! The design matrix: a copy of the training rows in column-major blocks, for repeated passes.
//!
//! The terms are the intercept, the numeric columns, and then the levels of each factor
//! (categorical column). The intercept and the numeric columns are the dense terms. A factor is
//! stored as one code per row. A value has three forms:
//!
//! ```text
//! raw            x
//! stored         x * origin.unit - origin.center
//! standardized   stored * scale
//! ```
//!
//! The center is a median. Centering on the mean would let one outlier destroy the precision of all
//! other values.
//!
//! The factors are in ascending order of their level counts. If the last is large, it is the
//! diagonal factor, whose block of a Hessian is never stored densely: see `arrowhead`. The terms
//! before it are the corner terms.

mod block;
mod copies;
mod fill;
mod outliers;
mod training_data;

pub use block::Block;
pub use outliers::OUTLIER_RATIO_THRESHOLD;
pub use training_data::TrainingData;

use crate::data::{ROWS_PER_BLOCK, Weights};
use crate::error::{Result, check_values};
use crate::math::affine::ColumnScaler;
use crate::math::linalg::{Mat, MatRef, dot};
use crate::runtime::memory::{AlignedBuffer, check_available_memory};
use crate::runtime::{Job, split_range};
use crate::simd::MAX_LANE_COUNT;
use crate::simd::groups::ClassWeightAccumulator;

/// The minimum of term count times class count for a diagonal factor. Below it, a dense Hessian is
/// as fast.
const MIN_DIAGONAL_COEFFICIENTS: usize = 128;
/// The target number of dense values in a block: 128 KiB, which stays in cache.
const BLOCK_VALUE_COUNT: usize = 16_384;
/// The rows in a block of a wide design. Matrix products of fewer rows are inefficient.
const MIN_BLOCK_ROW_COUNT: usize = 96;
/// The work of a task that amortizes its scheduling, in values read or updated.
const MIN_TASK_WORK: usize = 100_000;
/// The maximum number of tasks in a pass. Their partial sums are merged serially.
const MAX_TASK_COUNT: usize = 64;
/// The maximum number of `f64` accumulators in all tasks of a pass together: 32 MiB.
const MAX_ACCUMULATOR_COUNT: usize = 4 << 20;
/// The rows per level of the diagonal factor that amortize the merging of a task's sums.
const MIN_TASK_ROWS_PER_LEVEL: usize = 4;

/// The scaling and the summary statistics of one column of the design matrix.
#[derive(Clone, Copy)]
pub struct Term {
    /// Maps a raw value to the stored value. The identity unless the term is a numeric column.
    pub origin: ColumnScaler,
    /// Maps a stored value to the standardized value. 0 for a term that is ignored.
    pub scale: f64,
    /// The weighted mean of the standardized values.
    pub mean: f64,
    /// The maximum magnitude of the standardized values.
    pub max_abs: f64,
    /// The median nonzero magnitude in a sample of the standardized values. It is insensitive to
    /// outliers, but depends on the order of the rows.
    pub robust_scale: f64,
    /// An approximate bound on the rounding error of a standardized value.
    pub rounding_error: f64,
}

pub struct Design {
    pub terms: Vec<Term>,
    pub has_intercept: bool,
    /// The number of terms in `values`, which come first.
    pub dense_term_count: usize,
    /// The number of terms of the diagonal factor, which come last; 0 without one.
    pub diagonal_term_count: usize,
    pub factor_count: usize,
    pub class_count: usize,
    pub block_row_count: usize,
    /// The stored values of the dense terms, indexed by block, term and row.
    values: AlignedBuffer<f64>,
    /// The term that is 1, indexed by block, factor and row. The null code, `term_count()`, marks
    /// a row whose level has no term.
    codes: Vec<u32>,
    /// Zero-weight rows pad the last block. The numeric values of every zero-weight row are 0.
    weights: Vec<f64>,
    labels: Vec<u32>,
    /// The sum of `weights` in each class.
    pub class_weights: Vec<f64>,
    /// The ratio of `weights` to the caller's sample weights.
    pub weight_scale: f64,
    pub has_integer_weights: bool,
}

impl Design {
    /// Returns `Error::BadValue` if a value is invalid or a class has no weight.
    pub fn new(job: &Job, data: &TrainingData, weights: &Weights) -> Result<Self> {
        let row_count = data.x.row_count();
        let numeric_columns = Vec::from_iter(data.iter_numeric_columns());
        let dense_term_count = numeric_columns.len() + usize::from(data.has_intercept);
        let factor_count = data.level_counts.len() - numeric_columns.len();
        let block_row_count = (BLOCK_VALUE_COUNT / dense_term_count.max(1))
            .clamp(MIN_BLOCK_ROW_COUNT, ROWS_PER_BLOCK)
            .min(row_count.div_ceil(2))
            .next_multiple_of(MAX_LANE_COUNT);
        let padded_row_count = row_count.next_multiple_of(block_row_count);
        check_available_memory(
            padded_row_count * compute_row_bytes(dense_term_count, factor_count),
        )?;
        let mut design = Self {
            terms: Vec::new(),
            has_intercept: data.has_intercept,
            dense_term_count,
            diagonal_term_count: 0,
            factor_count,
            class_count: data.class_count,
            block_row_count,
            values: AlignedBuffer::zeroed(padded_row_count * dense_term_count)?,
            codes: Vec::new(),
            weights: Vec::with_capacity(padded_row_count),
            labels: Vec::with_capacity(padded_row_count),
            class_weights: Vec::new(),
            weight_scale: weights.scale,
            has_integer_weights: weights.is_integer_valued,
        };
        for rows in split_range(0..row_count, ROWS_PER_BLOCK) {
            design.weights.extend(weights.read(rows.clone(), &mut [0.0; ROWS_PER_BLOCK]));
            design.labels.extend(data.labels.read(rows, &mut [0; ROWS_PER_BLOCK]));
        }
        design.weights.resize(padded_row_count, 0.0);
        design.labels.resize(padded_row_count, 0);
        design.class_weights = sum_by_class(&design.labels, &design.weights, design.class_count);
        check_values(
            design.class_weights.iter().all(|&weight| weight > 0.0 && weight.is_finite()),
        )?;

        design.add_dense_terms(job, data.x, &numeric_columns)?;
        let factors = data.list_factors();
        design.add_factor_terms(data.x, &factors)?;
        let max_factor_term_count = factors.last().map_or(0, |factor| factor.terms.len());
        if max_factor_term_count * design.class_count >= MIN_DIAGONAL_COEFFICIENTS {
            design.diagonal_term_count = max_factor_term_count;
        }
        Ok(design)
    }

    pub fn term_count(&self) -> usize {
        self.terms.len()
    }

    /// Returns the number of terms outside the diagonal factor.
    pub fn count_corner_terms(&self) -> usize {
        self.term_count() - self.diagonal_term_count
    }

    /// Returns the number of columns of a packed Gram matrix: see `PassSums::grams`.
    pub fn count_gram_columns(&self) -> usize {
        self.count_corner_terms() + self.diagonal_term_count.min(1)
    }

    /// Returns the number of rows with a positive weight.
    pub fn count_weighted_rows(&self) -> usize {
        self.weights.iter().filter(|&&weight| weight > 0.0).count()
    }

    pub fn count_blocks(&self) -> usize {
        self.weights.len() / self.block_row_count
    }

    pub fn sum_weights(&self) -> f64 {
        self.class_weights.iter().sum()
    }

    /// Returns Σw² / Σw, the total weight divided by Kish's effective sample size. It is the weight
    /// of one observation if the weights are not frequencies.
    pub fn compute_effective_row_weight(&self) -> f64 {
        dot(&self.weights, &self.weights) / self.sum_weights()
    }

    /// Returns the fraction of the weight in rows that have none of `level_terms`, which belong to
    /// the diagonal factor. It is summed directly, because subtraction from 1 would lose precision.
    pub fn compute_weight_fraction_outside(&self, level_terms: &[usize]) -> f64 {
        if level_terms.is_empty() {
            return 1.0;
        }
        let mut is_outside = vec![true; self.term_count() + 1];
        for &term in level_terms {
            is_outside[term] = false;
        }
        let outside_weight: f64 = self
            .iter_blocks()
            .flat_map(|block| block.diagonal_codes.iter().zip(block.weights))
            .filter(|(code, _)| is_outside[**code as usize])
            .map(|(_, weight)| weight)
            .sum();
        outside_weight / self.sum_weights()
    }

    /// Returns the task size of a pass in which each task keeps `accumulator_count` sums. It
    /// depends only on the shape of the data, so that sums are bit-identical at any thread count.
    pub fn compute_blocks_per_task(&self, accumulator_count: usize) -> usize {
        let row_count = self.weights.len();
        // A row updates the sums of only one level of the diagonal factor.
        let updates_per_row =
            accumulator_count * self.count_gram_columns() / self.term_count().max(1);
        // Relative to reading a value, a class's softmax costs 8 and a vectorized update 1/16.
        let work_per_row = self.dense_term_count + 8 * self.class_count + updates_per_row / 16;
        let memory_limit = MAX_ACCUMULATOR_COUNT / accumulator_count.max(1);
        let merge_limit = row_count / (MIN_TASK_ROWS_PER_LEVEL * self.diagonal_term_count).max(1);
        let task_count = (row_count * work_per_row / MIN_TASK_WORK)
            .min(memory_limit.min(merge_limit).max(2))
            .clamp(1, MAX_TASK_COUNT);
        self.count_blocks().div_ceil(1 << task_count.ilog2())
    }

    pub fn get_block(&self, index: usize) -> Block<'_> {
        let row_count = self.block_row_count;
        let value_count = row_count * self.dense_term_count;
        let code_count = row_count * self.factor_count;
        let flat_values = &self.values[index * value_count..][..value_count];
        let codes = &self.codes[index * code_count..][..code_count];
        let has_diagonal_factor = self.diagonal_term_count > 0;
        Block {
            values: MatRef::from_column_major_slice(flat_values, row_count, self.dense_term_count),
            flat_values,
            codes,
            diagonal_codes: if has_diagonal_factor {
                &codes[code_count - row_count..]
            } else {
                &[]
            },
            diagonal_terms: self.count_corner_terms()..self.term_count(),
            weights: &self.weights[index * row_count..][..row_count],
            labels: &self.labels[index * row_count..][..row_count],
        }
    }

    pub fn iter_blocks(&self) -> impl Iterator<Item = Block<'_>> {
        (0..self.count_blocks()).map(|index| self.get_block(index))
    }

    /// Returns X `coefficients`, where X is the standardized design matrix with its padding rows.
    pub fn multiply_matrix(&self, job: &Job, coefficients: MatRef) -> Result<Mat> {
        let column_count = coefficients.ncols();
        let row_count = self.block_row_count;
        self.check_memory_for_copy(2 * column_count)?;
        let coefficients = self.to_stored_coefficients(coefficients);
        let block_products = job.map(0..self.count_blocks(), |index| {
            let mut product = Mat::zeros(row_count, column_count);
            self.get_block(index).multiply_matrix(&coefficients, &mut product);
            Ok(product)
        })?;
        Ok(Mat::from_fn(block_products.len() * row_count, column_count, |i, j| {
            block_products[i / row_count][(i % row_count, j)]
        }))
    }

    /// Multiplies each row of `matrix` by its term's `scale`. This converts coefficients from
    /// standardized to stored values, and sums over the rows from stored to standardized values.
    pub fn apply_term_scales(&self, mut matrix: Mat) -> Mat {
        for column in matrix.col_iter_mut() {
            for (value, term) in column.iter_mut().zip(&self.terms) {
                *value *= term.scale;
            }
        }
        matrix
    }

    /// Converts standardized `coefficients` to the argument of `Block::multiply_matrix`: those of
    /// the stored values, with a last row of zeros for the null code.
    pub fn to_stored_coefficients(&self, coefficients: MatRef) -> Mat {
        let mut stored = self.apply_term_scales(coefficients.to_owned());
        stored.resize_with(self.term_count() + 1, stored.ncols(), |_, _| 0.0);
        stored
    }

    /// In `coefficients` of the stored values, replaces the intercept, which is the score at the
    /// centers, by the score at x = 0.
    pub fn uncenter_intercept(&self, coefficients: &mut Mat) {
        if !self.has_intercept {
            return;
        }
        for mut column in coefficients.col_iter_mut() {
            let entries = column.as_ref().iter().zip(&self.terms);
            column[0] -= entries.map(|(value, term)| value * term.origin.center).sum::<f64>();
        }
    }

    /// Checks that memory suffices for a copy of the design with `dense_term_count` dense terms.
    fn check_memory_for_copy(&self, dense_term_count: usize) -> Result<()> {
        check_available_memory(
            self.weights.len() * compute_row_bytes(dense_term_count, self.factor_count),
        )
    }
}

/// Returns the size of a row: `f64` values and weight, and `u32` codes and label.
fn compute_row_bytes(dense_term_count: usize, factor_count: usize) -> usize {
    size_of::<f64>() * (dense_term_count + 1) + size_of::<u32>() * (factor_count + 1)
}

fn sum_by_class(labels: &[u32], weights: &[f64], class_count: usize) -> Vec<f64> {
    ClassWeightAccumulator::default()
        .sum_by_class(class_count, labels.len(), |row| (labels[row], weights[row]))
        .collect()
}
