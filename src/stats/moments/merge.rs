//! Merging of the moments of disjoint sets of rows.
//!
//! For sets with the weight sums a and b whose means differ by d, the merged scatter matrix is the
//! sum of the two scatter matrices and the between-set scatter d d' * a b / (a + b).

use super::factored::append_nonzero_row;
use super::{Moments, ScatterType};
use crate::error::{Result, check_argument};
use crate::math::scaling::compute_scale_factor;
use crate::runtime::Job;

impl Moments {
    /// Returns the moments of the rows of both `self` and `other`, which must have the same columns
    /// and classes.
    pub fn merge(&self, job: &Job, other: &Self) -> Result<Self> {
        check_argument(
            self.get_dense_scatter_type() == other.get_dense_scatter_type()
                && self.column_count() == other.column_count()
                && self.class_count() == other.class_count(),
            "The moments to merge must have the same scatter type, column count and class count.",
        )?;
        match (&self.factor, &other.factor) {
            (Some(_), None) => return self.to_dense(job)?.merge(job, other),
            (None, Some(_)) => return self.merge(job, &other.to_dense(job)?),
            _ => {}
        }
        self.check_memory_for_copies(2)?;
        if other.factor.is_some() {
            other.check_memory_for_copies(3)?;
        }
        let mut merged = self.clone();
        let mut rescaled_other = other.clone();
        merged.has_integer_weights &= other.has_integer_weights;
        merged.update_scales(&other.max_abs, other.max_weight);
        rescaled_other.update_scales(&self.max_abs, self.max_weight);
        merged.merge_in_place(&rescaled_other);
        if merged.count_factor_entries() < merged.column_count().pow(2) {
            Ok(merged)
        } else {
            merged.to_dense(job)
        }
    }

    /// Increases the stored maxima to at least `max_abs` and `max_weight`, and converts all sums
    /// and means to the resulting scales.
    pub(super) fn update_scales(&mut self, max_abs: &[f64], max_weight: f64) {
        let weight_ratio = update_maximum(&mut self.max_weight, max_weight);
        let column_ratios: Vec<f64> = (self.max_abs.iter_mut().zip(max_abs))
            .map(|(maximum, &value)| update_maximum(maximum, value))
            .collect();
        if weight_ratio == 1.0 && column_ratios.iter().all(|&ratio| ratio == 1.0) {
            return;
        }
        let column_count = column_ratios.len();
        self.weight_sums.iter_mut().for_each(|sum| *sum *= weight_ratio);
        self.pair_weight_sums.iter_mut().for_each(|sum| *sum *= weight_ratio * weight_ratio);
        for (index, mean) in self.mean_high.iter_mut().chain(&mut self.mean_low).enumerate() {
            *mean *= column_ratios[index % column_count];
        }
        for (index, sum) in self.scatter.iter_mut().enumerate() {
            let j = index % column_count;
            let i = if self.scatter_type == ScatterType::Diagonal {
                j
            } else {
                index / column_count % column_count
            };
            *sum *= weight_ratio * column_ratios[i] * column_ratios[j];
        }
        for class_rows in self.factor.iter_mut().flat_map(|factor| &mut factor.rows) {
            for (value, column_ratio) in class_rows.iter_mut().zip(column_ratios.iter().cycle()) {
                *value *= weight_ratio.sqrt() * column_ratio;
            }
        }
    }

    /// Merges `other`, which must have the same scales, into `self`.
    pub(super) fn merge_in_place(&mut self, other: &Self) {
        self.scatter.iter_mut().zip(&other.scatter).for_each(|(sum, addend)| *sum += addend);
        let column_count = self.column_count();
        let mut offsets = vec![0.0; column_count];
        for class in (0..self.class_count()).filter(|&class| other.weight_sums[class] > 0.0) {
            for (offset, index) in offsets.iter_mut().zip(class * column_count..) {
                if self.weight_sums[class] == 0.0 {
                    self.mean_high[index] = other.mean_high[index];
                }
                *offset = (other.mean_high[index] - self.mean_high[index]) + other.mean_low[index];
            }
            self.update_mean(
                class,
                other.weight_sums[class],
                other.pair_weight_sums[class],
                &mut offsets,
            );

            // Add the between-set scatter, which is the outer product of `offsets`.
            if let (Some(factor), Some(other_factor)) = (&mut self.factor, &other.factor) {
                factor.rows[class].extend(&other_factor.rows[class]);
                append_nonzero_row(&mut factor.rows[class], offsets.iter().copied());
            }
            if !self.has_diagonal_layout() {
                let scatter_range = self.get_scatter_range(class);
                let scatter_rows = self.scatter[scatter_range].chunks_exact_mut(column_count);
                for (i, scatter_row) in scatter_rows.enumerate() {
                    for (sum, offset) in scatter_row.iter_mut().zip(&offsets[..=i]) {
                        *sum += offsets[i] * offset;
                    }
                }
            }
        }
    }

    /// Adds a set of rows with the mean `mean_high + offsets` to the mean and the weight sums of
    /// `class`.
    ///
    /// On return, the outer product of `offsets` is the between-set scatter. It has already been
    /// added if `has_diagonal_layout()`; otherwise the caller must add it.
    pub(super) fn update_mean(
        &mut self,
        class: usize,
        weight_sum: f64,
        pair_weight_sum: f64,
        offsets: &mut [f64],
    ) {
        let previous_weight_sum = self.weight_sums[class];
        self.weight_sums[class] += weight_sum;
        self.pair_weight_sums[class] += pair_weight_sum + 2.0 * previous_weight_sum * weight_sum;
        let weight_fraction = weight_sum / self.weight_sums[class];
        let between_weight = previous_weight_sum * weight_fraction;
        let sqrt_between_weight = between_weight.sqrt();
        let is_diagonal = self.has_diagonal_layout();
        let start = class * self.column_count();
        let means = self.mean_high[start..].iter_mut().zip(&mut self.mean_low[start..]);
        for (((high, low), offset), index) in means.zip(offsets).zip(start..) {
            let mean_difference = *offset - *low;
            let increment = *low + mean_difference * weight_fraction;
            // Knuth's TwoSum: `low` receives the exact rounding error of `high + increment`.
            let sum = *high + increment;
            let rounded_increment = sum - *high;
            *low = (*high - (sum - rounded_increment)) + (increment - rounded_increment);
            *high = sum;
            *offset = mean_difference * sqrt_between_weight;
            if is_diagonal {
                self.scatter[index] += mean_difference * mean_difference * between_weight;
            }
        }
    }
}

/// Increases `maximum` to at least `value`, and returns the ratio of its new scale to its previous
/// one. The ratio is 1 if `maximum` was 0, since all its sums are then 0.
fn update_maximum(maximum: &mut f64, value: f64) -> f64 {
    let previous = *maximum;
    *maximum = previous.max(value);
    if previous == 0.0 {
        1.0
    } else {
        compute_scale_factor(*maximum) / compute_scale_factor(previous)
    }
}
