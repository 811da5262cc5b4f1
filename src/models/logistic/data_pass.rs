//! One parallel pass over a design, which sums the log loss, its gradient and Gram matrices.
//!
//! For row weights w, class probabilities p and one-hot labels y:
//!
//! ```text
//! loss       = -Σ w ln p[label]
//! gradient_k =  Σ w (p_k - y_k) x
//! gram       =  Σ w c x x'           with the multiplier c of a `GramKind`
//! ```
//!
//! All arguments and results refer to the standardized terms.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::batched_grams::BatchedGrams;
use super::design::{Block, Design};
use super::vector::add_scaled;
use crate::error::Result;
use crate::math::linalg::{Mat, MatRef, allocate_zeros, build_matrix};
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};
use crate::simd::Lanes;
use crate::simd::softmax::softmax;

/// Selects the multiplier c in the Gram matrix Σ w c x x'.
#[derive(Clone, Copy)]
pub enum GramKind {
    /// c = 1.
    SampleWeighted,
    /// c = p_k (1 - p_k), for class k.
    ClassVariance(usize),
    /// c = p_k p_l, for classes k and l.
    ClassPair(usize, usize),
}

impl GramKind {
    /// Writes w c for each row. `probabilities` has a column for each class.
    #[inline(always)]
    fn write_row_weights(self, weights: &[f64], probabilities: &Mat, output: &mut [f64]) {
        let rows = output.iter_mut().zip(weights);
        let iter_class = |class| probabilities.col_as_slice(class).iter();
        match self {
            Self::SampleWeighted => rows.for_each(|(result, w)| *result = *w),
            Self::ClassVariance(k) => {
                rows.zip(iter_class(k)).for_each(|((result, w), p)| *result = w * (p * (1.0 - p)))
            }
            Self::ClassPair(k, l) => {
                let pairs = iter_class(k).zip(iter_class(l));
                rows.zip(pairs).for_each(|((result, w), (p, q))| *result = w * (p * q))
            }
        }
    }
}

/// The inputs of a pass. At most one of `leverage_root` and `probes` may be set.
#[derive(Clone, Copy)]
pub struct DataPass<'a> {
    pub design: &'a Design,
    /// A row for each term and a column for each output.
    pub coefficients: MatRef<'a>,
    pub gram_kinds: &'a [GramKind],
    /// For Firth's method: R such that |x'R|² = x' I⁻¹ x, for a row x and the Fisher information I.
    /// Each row's leverage is then added to its weight, half of it in each class.
    pub leverage_root: Option<&'a Mat>,
    /// If set, the pass computes each Gram matrix times `probes`, without forming the matrix.
    pub probes: Option<&'a Mat>,
}

pub struct PassSums {
    pub loss: f64,
    /// With the shape of `DataPass::coefficients`.
    pub gradient: Mat,
    /// One packed Gram matrix for each of `gram_kinds`, or its product with `probes`. A packed
    /// matrix has a row for each term and a column for each corner term. If there is a diagonal
    /// factor, one more column contains the diagonal of that factor's block.
    pub grams: Vec<Mat>,
    /// The minimum margin of the rows with a positive weight: see `margins`.
    pub min_margin: f64,
    /// By term, Σ w p (1 - p) (1 - 2p)^i over the level's rows, for i = 0, 1, 2. Empty unless there
    /// is a `leverage_root` and a diagonal factor.
    pub level_moments: Vec<[f64; 3]>,
}

impl PassSums {
    fn merge_with(&mut self, other: Self) {
        self.loss += other.loss;
        self.min_margin = self.min_margin.min(other.min_margin);
        self.gradient += other.gradient;
        add_scaled(self.level_moments.as_flattened_mut(), 1.0, other.level_moments.as_flattened());
        for (gram, other_gram) in self.grams.iter_mut().zip(other.grams) {
            *gram += other_gram;
        }
    }
}

impl DataPass<'_> {
    pub fn compute_sums(&self, job: &Job) -> Result<PassSums> {
        let design = self.design;
        let term_count = design.term_count();
        let coefficients = design.to_stored_coefficients(self.coefficients);
        let projection = self.leverage_root.or(self.probes);
        let projection = projection.map(|matrix| design.to_stored_coefficients(matrix.as_ref()));

        let gram_column_count = self.probes.map_or(design.count_gram_columns(), Mat::ncols);
        let accumulator_count = self.gram_kinds.len() * term_count * gram_column_count;
        let blocks_per_task = design.compute_blocks_per_task(accumulator_count);
        let task_count = design.count_blocks().div_ceil(blocks_per_task);
        let task_bytes = 8 * (2 * accumulator_count + term_count * design.class_count);
        let scratch_bytes =
            16 * design.block_row_count * (3 * design.class_count + 2 * design.dense_term_count);
        check_available_memory(task_count * task_bytes + scratch_bytes)?;

        let tasks = split_range(0..design.count_blocks(), blocks_per_task);
        let mut task_sums = job.map(tasks, |blocks| {
            let projection = projection.as_ref();
            dispatch!(job.simd_level, simd => {
                self.sum_blocks(simd, job, blocks, &coefficients, projection)
            })
        })?;
        let mut sums = task_sums.remove(0);
        for other in task_sums {
            job.check_interrupt()?;
            sums.merge_with(other);
        }
        self.standardize_sums(job, sums)
    }

    /// Drops the entries of the null code, converts `sums` from stored to standardized values, and
    /// completes each Gram matrix from its lower triangle.
    fn standardize_sums(&self, job: &Job, mut sums: PassSums) -> Result<PassSums> {
        let design = self.design;
        let term_count = design.term_count();
        let diagonal_column = design.count_corner_terms();
        sums.gradient.truncate(term_count, self.coefficients.ncols());
        sums.gradient = design.apply_term_scales(sums.gradient);
        for gram in &mut sums.grams {
            if let Some(probes) = self.probes {
                gram.truncate(term_count, probes.ncols());
                *gram = design.apply_term_scales(gram.clone());
            } else {
                *gram = build_matrix(job, (term_count, design.count_gram_columns()), |i, j| {
                    let column_term = if j == diagonal_column { i } else { j };
                    let scale = design.terms[i].scale * design.terms[column_term].scale;
                    gram[(i.max(j), i.min(j))] * scale
                })?;
            }
        }
        Ok(sums)
    }

    /// Sums `blocks`. `coefficients`, `projection` (`leverage_root` or `probes`) and the result
    /// refer to the stored values, and have one more row for the null code.
    #[simd]
    fn sum_blocks<S: Simd>(
        &self,
        simd: S,
        job: &Job,
        blocks: Range<usize>,
        coefficients: &Mat,
        projection: Option<&Mat>,
    ) -> Result<PassSums> {
        let Design { block_row_count, class_count, dense_term_count, .. } = *self.design;
        let (code_count, output_count) = coefficients.shape();
        let zero = Lanes::splat(simd, 0.0);

        // Accumulators.
        let mut loss = zero;
        let mut min_margin = Lanes::splat(simd, f64::INFINITY);
        let mut gradient = Mat::zeros(code_count, output_count);
        let gram_column_count =
            self.probes.map_or(self.design.count_gram_columns() + 1, Mat::ncols);
        let allocate_gram = |_| allocate_zeros(job, code_count, gram_column_count);
        let mut grams = self.gram_kinds.iter().map(allocate_gram).collect::<Result<Vec<_>>>()?;
        let mut batched_grams =
            BatchedGrams::try_new(self.design, grams.len()).filter(|_| self.probes.is_none());
        let has_level_moments = self.leverage_root.is_some() && self.design.diagonal_term_count > 0;
        let mut level_moments = vec![[0.0; 3]; if has_level_moments { code_count } else { 0 }];

        // Scratch for one block.
        let mut scores = Mat::zeros(block_row_count, output_count);
        let mut residuals = Mat::zeros(block_row_count, output_count);
        let mut projected = Mat::zeros(block_row_count, projection.map_or(0, Mat::ncols));
        let mut probabilities = Mat::zeros(block_row_count, class_count);
        let weighted_column_count =
            if grams.is_empty() { 0 } else { self.probes.map_or(dense_term_count, Mat::ncols) };
        let mut weighted = Mat::zeros(block_row_count, weighted_column_count);
        let mut augmented_weights = vec![0.0; block_row_count];
        let mut gram_weights = vec![0.0; block_row_count];
        // The score of each class, which `softmax` replaces by its probability.
        let mut class_lanes = vec![zero; class_count];

        for block_index in blocks {
            job.check_interrupt()?;
            let block = self.design.get_block(block_index);
            block.multiply_matrix(coefficients, &mut scores);
            if let Some(projection) = projection {
                block.multiply_matrix(projection, &mut projected);
            }
            for row in (0..block_row_count).step_by(Lanes::<S>::LEN) {
                let weight = Lanes::load(simd, &block.weights[row..]);
                let label = Lanes::load(simd, &block.labels[row..]);
                let (label_score, max_other_score) =
                    load_scores(simd, &scores, row, label, &mut class_lanes);
                let margin = label_score - max_other_score;
                min_margin = min_margin.min(weight.select_eq(zero, min_margin, margin));
                let max_score = label_score.max(max_other_score);
                softmax(&mut class_lanes, max_score);

                // 1 - p[label], summed over the other classes to avoid cancellation.
                let mut complement = zero;
                let mut max_probability = zero;
                for (class, &probability) in class_lanes.iter().enumerate() {
                    let class_label = zero.splat_like(class as f64);
                    complement = label.select_eq(class_label, complement, complement + probability);
                    max_probability = max_probability.max(probability);
                    probability.store(&mut probabilities.col_as_slice_mut(class)[row..]);
                }
                // This is -ln p[label], and is finite even if p[label] underflows.
                loss = weight.mul_add(max_score - label_score - max_probability.ln(), loss);

                // w p (1 - p) |x'R|², which is 0 without a `leverage_root`.
                let mut leverage = zero;
                for column in 0..self.leverage_root.map_or(0, Mat::ncols) {
                    let value = Lanes::load(simd, &projected.col_as_slice(column)[row..]);
                    leverage = value.mul_add(value, leverage);
                }
                leverage = leverage * weight * class_lanes[0] * class_lanes[1];
                (weight + leverage).store(&mut augmented_weights[row..]);

                for (output, class) in (class_count - output_count..class_count).enumerate() {
                    let class_label = zero.splat_like(class as f64);
                    let error = label.select_eq(class_label, zero - complement, class_lanes[class]);
                    let residual = weight.mul_add(error, leverage * (class_lanes[class] - 0.5));
                    residual.store(&mut residuals.col_as_slice_mut(output)[row..]);
                }
            }
            block.add_transposed_product(&residuals, &mut gradient);
            if has_level_moments {
                add_level_moments(&block, &probabilities, &mut level_moments);
            }

            let write_row_weights = |gram_index: usize, output: &mut [f64]| {
                let kind = self.gram_kinds[gram_index];
                kind.write_row_weights(&augmented_weights, &probabilities, output)
            };
            if let Some(batched_grams) = &mut batched_grams {
                batched_grams.add_block(job, &block, write_row_weights)?;
                continue;
            }
            for (gram_index, gram) in grams.iter_mut().enumerate() {
                job.check_interrupt()?;
                write_row_weights(gram_index, &mut gram_weights);
                if self.probes.is_some() {
                    scale_rows(|j| projected.col_as_slice(j), &gram_weights, &mut weighted);
                    block.add_transposed_product(&weighted, gram);
                } else {
                    scale_rows(|j| block.get_column(j), &gram_weights, &mut weighted);
                    block.add_gram(&gram_weights, &weighted, gram);
                }
            }
        }
        if let Some(batched_grams) = batched_grams {
            batched_grams.write_lower_triangles(&mut grams);
        }
        let min_margin = -(zero - min_margin).reduce_max();
        Ok(PassSums { loss: loss.reduce_sum(), gradient, grams, min_margin, level_moments })
    }
}

/// Loads the score of each class into `class_scores`; a class without an output has the score 0.
/// Returns the score of the class `label`, and the maximum score of the other classes.
#[inline(always)]
fn load_scores<S: Simd>(
    simd: S,
    scores: &Mat,
    row: usize,
    label: Lanes<S>,
    class_scores: &mut [Lanes<S>],
) -> (Lanes<S>, Lanes<S>) {
    // The loop overwrites every lane of this initial value.
    let mut label_score = label;
    let mut max_other_score = label.splat_like(f64::NEG_INFINITY);
    let first_scored_class = class_scores.len() - scores.ncols();
    for (class, score) in class_scores.iter_mut().enumerate() {
        *score = match class.checked_sub(first_scored_class) {
            Some(output) => Lanes::load(simd, &scores.col_as_slice(output)[row..]),
            None => label.splat_like(0.0),
        };
        let class_label = label.splat_like(class as f64);
        label_score = label.select_eq(class_label, *score, label_score);
        max_other_score =
            label.select_eq(class_label, max_other_score, max_other_score.max(*score));
    }
    (label_score, max_other_score)
}

/// Adds the rows of `block` to `PassSums::level_moments`.
#[inline(always)]
fn add_level_moments(block: &Block, probabilities: &Mat, level_moments: &mut [[f64; 3]]) {
    let probabilities = probabilities.col_as_slice(0).iter().zip(probabilities.col_as_slice(1));
    let rows = block.diagonal_codes.iter().zip(block.weights);
    for ((&code, weight), (q, p)) in rows.zip(probabilities) {
        let powers = [1.0, q - p, (q - p) * (q - p)];
        add_scaled(&mut level_moments[code as usize], weight * p * q, &powers);
    }
}

/// Computes `output` = diag(`weights`) A, where column j of A is `get_column(j)`.
#[inline(always)]
fn scale_rows<'a>(get_column: impl Fn(usize) -> &'a [f64], weights: &[f64], output: &mut Mat) {
    for column in 0..output.ncols() {
        let operands = get_column(column).iter().zip(weights);
        let products = output.col_as_slice_mut(column).iter_mut();
        products.zip(operands).for_each(|(product, (x, w))| *product = x * w);
    }
}
