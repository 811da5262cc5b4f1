//! Per-class weight sums, means and scatter matrices: the sufficient statistics of Gaussian models.
//!
//! The moments of disjoint sets of rows merge exactly, up to rounding (the pairwise update of Chan,
//! Golub and LeVeque, 1979). Both multithreading and `partial_fit` rely on this.
//!
//! Two measures preserve precision at any magnitude. Each column, like the weights, is multiplied
//! by a power of two, its scale, so that squares neither overflow nor underflow. Each mean is a
//! double-double number, so that an offset such as 1e9 causes no loss of precision.

mod accumulate;
mod deviations;
mod factored;
mod merge;
mod state;
mod summary;

pub use factored::ScatterFactor;
pub use state::MomentsState;

use std::ops::Range;

use crate::data::{Labels, Matrix, Weights};
use crate::error::{Result, check_argument, check_values};
use crate::math::scaling::compute_scale_factor;
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;

/// Which sums of squares and cross products about the class means are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScatterType {
    /// One sum of squares per class and column.
    Diagonal,
    /// One matrix, summed over the classes.
    Pooled,
    /// One matrix per class.
    PerClass,
}

/// All sums and means are those of the scaled columns and the scaled weights.
#[derive(Clone, Debug)]
pub struct Moments {
    pub scatter_type: ScatterType,
    /// The maximum absolute value of each unscaled column, which determines its scale.
    pub max_abs: Vec<f64>,
    /// The maximum unscaled weight, which determines the scale of the weights.
    pub max_weight: f64,
    pub has_integer_weights: bool,
    /// For each class, the sum of its weights.
    pub weight_sums: Vec<f64>,
    /// For each class, the sum of `w[i] * w[j]` over all ordered pairs of rows with `i != j`.
    pub pair_weight_sums: Vec<f64>,
    /// The means are `mean_high + mean_low`. Both have shape (class, column), in row-major order.
    pub mean_high: Vec<f64>,
    pub mean_low: Vec<f64>,
    /// The sums that `scatter_type` specifies. Only the lower triangle of each matrix is valid.
    pub scatter: Vec<f64>,
    /// If present, `scatter_type` is `Diagonal`, and the factor determines the off-diagonal sums.
    pub factor: Option<ScatterFactor>,
}

impl Moments {
    /// Creates the moments of zero rows.
    pub fn empty(
        scatter_type: ScatterType,
        column_count: usize,
        class_count: usize,
    ) -> Result<Self> {
        let mean_len = class_count * column_count;
        let scatter_len = match scatter_type {
            ScatterType::Diagonal => mean_len,
            ScatterType::Pooled => column_count * column_count,
            ScatterType::PerClass => class_count * column_count * column_count,
        };
        check_available_memory(size_of::<f64>() * (scatter_len + 2 * mean_len))?;
        Ok(Self {
            scatter_type,
            max_abs: vec![0.0; column_count],
            max_weight: 0.0,
            has_integer_weights: true,
            weight_sums: vec![0.0; class_count],
            pair_weight_sums: vec![0.0; class_count],
            mean_high: vec![0.0; mean_len],
            mean_low: vec![0.0; mean_len],
            scatter: vec![0.0; scatter_len],
            factor: None,
        })
    }

    /// Returns `Error::OutOfMemory` unless `copy_count` clones of `self` can be allocated.
    pub fn check_memory_for_copies(&self, copy_count: usize) -> Result<()> {
        check_available_memory(size_of::<f64>() * copy_count * self.count_entries())
    }

    /// Counts the `f64` entries of the scatter matrices, the factor and the means.
    fn count_entries(&self) -> usize {
        self.scatter.len() + self.count_factor_entries() + 2 * self.mean_high.len()
    }

    pub fn column_count(&self) -> usize {
        self.max_abs.len()
    }

    pub fn class_count(&self) -> usize {
        self.weight_sums.len()
    }

    /// Computes the power of two by which each column is multiplied.
    pub fn compute_column_scales(&self) -> Vec<f64> {
        self.max_abs.iter().copied().map(compute_scale_factor).collect()
    }

    /// Computes the power of two by which the weights are multiplied.
    pub fn compute_weight_scale(&self) -> f64 {
        compute_scale_factor(self.max_weight)
    }

    /// Returns the index range of `scatter` to which `class` contributes.
    pub fn get_scatter_range(&self, class: usize) -> Range<usize> {
        let len = if self.scatter_type == ScatterType::Diagonal {
            self.column_count()
        } else {
            self.column_count().pow(2)
        };
        let start = if self.scatter_type == ScatterType::Pooled { 0 } else { class * len };
        start..start + len
    }

    /// Returns the diagonal of the scatter matrix to which `class` contributes.
    pub fn get_sums_of_squares(&self, class: usize) -> impl Iterator<Item = f64> {
        let step =
            if self.scatter_type == ScatterType::Diagonal { 1 } else { self.column_count() + 1 };
        self.scatter[self.get_scatter_range(class)].iter().step_by(step).copied()
    }

    /// Returns whether `scatter` consists of one sum of squares per class and column.
    fn has_diagonal_layout(&self) -> bool {
        self.scatter_type == ScatterType::Diagonal
            || (self.scatter_type == ScatterType::PerClass && self.column_count() == 1)
    }

    /// Returns a copy of `self` that also includes the rows of `x`.
    pub fn with_rows(
        &self,
        job: &Job,
        x: &Matrix,
        labels: Labels,
        mut weights: Weights,
    ) -> Result<Self> {
        check_argument(
            x.column_count() == self.column_count(),
            "X must have the same column count as the moments.",
        )?;
        if self.factor.is_some() {
            return self.with_factored_rows(job, x, labels, weights);
        }
        self.check_memory_for_copies(1)?;
        let mut moments = self.clone();
        moments.has_integer_weights &= weights.is_integer_valued;
        moments.update_scales(&self.max_abs, weights.max_weight);
        weights.scale = moments.compute_weight_scale();
        let partial_moments = loop {
            let column_scales = moments.compute_column_scales();
            let partial_moments =
                accumulate::compute_partial_moments(job, &moments, x, labels, &weights)?;
            for partial in &partial_moments {
                check_values(partial.max_abs.iter().all(|value| value.is_finite()))?;
                moments.update_scales(&partial.max_abs, 0.0);
            }
            // Only magnitudes outside [1e-30, 1e30] change a scale, which requires a second pass.
            if moments.compute_column_scales() == column_scales {
                break partial_moments;
            }
        };
        for partial in &partial_moments {
            job.check_interrupt()?;
            moments.merge_in_place(partial);
        }
        check_values(moments.mean_high.iter().all(|mean| mean.is_finite()))?;
        Ok(moments)
    }

    /// Returns a copy with `class_count` classes, in which class k has the index `new_indices[k]`.
    pub fn reindex_classes(&self, class_count: usize, new_indices: &[usize]) -> Result<Self> {
        self.check_memory_for_copies(class_count.div_ceil(self.class_count()))?;
        let reindex = |values: &[f64], len_per_class: usize| {
            let mut reindexed = vec![0.0; class_count * len_per_class];
            for (&new_index, values) in new_indices.iter().zip(values.chunks(len_per_class)) {
                reindexed[new_index * len_per_class..][..len_per_class].copy_from_slice(values);
            }
            reindexed
        };
        let factor = self.factor.as_ref().map(|factor| {
            let mut rows = vec![Vec::new(); class_count];
            for (&new_index, class_rows) in new_indices.iter().zip(&factor.rows) {
                rows[new_index].clone_from(class_rows);
            }
            ScatterFactor { rows, ..*factor }
        });
        Ok(Self {
            factor,
            max_abs: self.max_abs.clone(),
            weight_sums: reindex(&self.weight_sums, 1),
            pair_weight_sums: reindex(&self.pair_weight_sums, 1),
            mean_high: reindex(&self.mean_high, self.column_count()),
            mean_low: reindex(&self.mean_low, self.column_count()),
            scatter: match self.scatter_type {
                ScatterType::Pooled => self.scatter.clone(),
                _ => reindex(&self.scatter, self.get_scatter_range(0).len()),
            },
            ..*self
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::create_test_jobs;

    #[test]
    fn scatter_is_accurate_with_large_offset_and_scale_change() {
        let labels: Vec<u8> = (0..90_000).map(|row| (row % 2) as u8).collect();
        let create_values = |magnitude: f64| -> Vec<f64> {
            (0..90_000)
                .flat_map(|row| [1e12 + f64::from(row % 3), magnitude * f64::from(row % 3)])
                .collect()
        };
        for job in create_test_jobs() {
            for scatter_type in [ScatterType::Diagonal, ScatterType::PerClass] {
                let mut moments = Moments::empty(scatter_type, 2, 2).unwrap();
                for magnitude in [1.0, 1e200] {
                    let values = create_values(magnitude);
                    let x = Matrix::F64 { values: &values, column_count: 2 };
                    let labels = Labels::U8(&labels);
                    moments = moments.with_rows(&job, &x, labels, Weights::UNWEIGHTED).unwrap();
                }
                let scatter = &moments.scatter[moments.get_scatter_range(1)];
                let scaled_magnitude = moments.compute_column_scales()[1] * 1e200;
                let expected = [60_000.0, 52_500.0 * scaled_magnitude * scaled_magnitude];
                assert!((scatter[0] / expected[0] - 1.0).abs() < 1e-13);
                assert!((scatter[scatter.len() - 1] / expected[1] - 1.0).abs() < 1e-13);
            }
        }
    }
}
