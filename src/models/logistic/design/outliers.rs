//! Detects the outliers and extreme weights that make a Hessian ill-conditioned.

use super::{Design, Term};

/// The `max_abs / robust_scale` above which a term has an outlier.
pub const OUTLIER_RATIO_THRESHOLD: f64 = 1e3;
/// The `max_abs / robust_scale` above which the standard deviation counts as inflated by the tails.
const HEAVY_TAIL_RATIO_THRESHOLD: f64 = 30.0;
/// The minimum positive weight of a well-scaled design, relative to the effective row weight. The
/// other rows can mask a row of less weight.
const MIN_RELATIVE_WEIGHT: f64 = 1e-4;

impl Term {
    /// Returns `robust_scale` if outliers inflate the standard deviation, otherwise 1. The standard
    /// deviation is preferred because it does not depend on the order of the rows.
    pub fn select_robust_unit(&self) -> f64 {
        let has_heavy_tail = self.max_abs > HEAVY_TAIL_RATIO_THRESHOLD * self.robust_scale;
        if has_heavy_tail { self.robust_scale } else { 1.0 }
    }

    /// Returns `max_abs / robust_scale` if it exceeds `OUTLIER_RATIO_THRESHOLD`, otherwise 0.
    pub fn compute_outlier_ratio(&self) -> f64 {
        let has_outlier = self.max_abs > OUTLIER_RATIO_THRESHOLD * self.robust_scale;
        if has_outlier { self.max_abs / self.robust_scale } else { 0.0 }
    }
}

impl Design {
    /// Returns the maximum of `Term::compute_outlier_ratio` over the terms.
    pub fn compute_outlier_ratio(&self) -> f64 {
        self.terms.iter().map(Term::compute_outlier_ratio).fold(0.0, f64::max)
    }

    pub fn has_outliers(&self) -> bool {
        self.compute_outlier_ratio() > 0.0
    }

    /// Returns whether there is no outlier, and no positive weight below `MIN_RELATIVE_WEIGHT`.
    pub fn is_well_scaled(&self) -> bool {
        let min_weight = MIN_RELATIVE_WEIGHT * self.compute_effective_row_weight();
        !self.has_outliers()
            && self.weights.iter().all(|&weight| weight == 0.0 || weight >= min_weight)
    }

    /// Returns 1 for each row that has a positive weight and no standardized magnitude above
    /// `max_ratio * robust_scale`, and 0 for the other rows.
    pub fn compute_inlier_mask(&self, max_ratio: f64) -> Vec<f64> {
        let mut mask = Vec::from_iter(self.weights.iter().map(|&weight| f64::from(weight > 0.0)));
        for (block, block_mask) in self.iter_blocks().zip(mask.chunks_mut(self.block_row_count)) {
            for (column, term) in block.values.col_iter().zip(&self.terms) {
                for (flag, value) in block_mask.iter_mut().zip(column.iter()) {
                    *flag *= f64::from(value.abs() * term.scale <= max_ratio * term.robust_scale);
                }
            }
        }
        mask
    }

    /// Returns each term's maximum standardized magnitude in the rows where `mask` is 1. The
    /// indicator of a level counts as 1 whatever the mask.
    pub fn compute_masked_max_abs(&self, mask: &[f64]) -> Vec<f64> {
        let mut maxima = vec![1.0; self.term_count()];
        maxima[..self.dense_term_count].fill(0.0);
        for (block, block_mask) in self.iter_blocks().zip(mask.chunks(self.block_row_count)) {
            for (column, maximum) in block.values.col_iter().zip(&mut maxima) {
                let magnitudes = column.iter().zip(block_mask).map(|(x, flag)| x.abs() * flag);
                *maximum = magnitudes.fold(*maximum, f64::max);
            }
        }
        maxima.iter().zip(&self.terms).map(|(maximum, term)| maximum * term.scale).collect()
    }
}
