//! Covariance estimates from scatter matrices: divisors, shrinkage, and variances of exactly 0.

use super::sample_size::SampleSize;
use crate::error::Result;
use crate::math::linalg::{Mat, build_matrix};
use crate::runtime::Job;
use crate::stats::moments::{Moments, ScatterType};

/// The strength, in rows, of the prior that moderates the variances of a small class.
const PRIOR_DEGREES_OF_FREEDOM: f64 = 10.0;

/// A covariance estimator applied to `moments`. It computes each matrix on demand.
pub struct Covariances<'a> {
    pub moments: &'a Moments,
    is_unbiased: bool,
    /// For each class, the weight in [0, 1] of the diagonal target. Empty for no shrinkage.
    shrinkage: &'a [f64],
    /// Whether per-class covariances also shrink toward the pooled variances.
    has_pooled_target: bool,
    /// For each column, the standard deviation of its rounding error. Empty for no error.
    pub rounding_errors: Vec<f64>,
    /// The columns that are not constant over all rows.
    pub varying_columns: Vec<usize>,
    /// For each column, the sum of squares about the class means.
    pub within_sums_of_squares: Vec<f64>,
    /// For each column, the variance about the overall mean.
    pub total_variances: Vec<f64>,
    /// `B`, where `BB'` is the between-class covariance. Its column `k` is
    /// `(class_mean[k] - overall_mean) * sqrt(class_proportion[k])`.
    pub between_factor: Mat,
    total_size: SampleSize,
    pooled_divisor: f64,
}

/// The covariance `scatter_weight * scatter + diag(diagonal)`.
pub struct CovarianceTerms {
    pub scatter_weight: f64,
    /// Empty for no shrinkage.
    pub diagonal: Vec<f64>,
}

/// Returns 0 unless `divisor` is positive, so that a single row has variance 0 instead of NaN.
fn divide_or_zero(dividend: f64, divisor: f64) -> f64 {
    if divisor > 0.0 { dividend / divisor } else { 0.0 }
}

impl<'a> Covariances<'a> {
    pub fn new(moments: &'a Moments, is_unbiased: bool, shrinkage: &'a [f64]) -> Self {
        let feature_count = moments.column_count();
        let class_count = moments.class_count();
        let total_size = SampleSize::from_all_classes(moments);

        let diagonal_stride =
            if moments.scatter_type == ScatterType::Diagonal { 1 } else { feature_count + 1 };
        let scatters = moments.scatter.chunks(moments.get_scatter_range(0).len());
        let within_sums_of_squares: Vec<f64> = (0..feature_count)
            .map(|j| scatters.clone().map(|scatter| scatter[j * diagonal_stride]).sum())
            .collect();

        let proportions =
            Vec::from_iter(moments.weight_sums.iter().map(|weight| weight / total_size.weight));
        let deviations = moments.center_means(&proportions).deviations;
        let between_factor = Mat::from_fn(feature_count, class_count, |j, k| {
            deviations[(j, k)] * proportions[k].sqrt()
        });

        let total_divisor = total_size.get_divisor(is_unbiased);
        let total_variances = Vec::from_iter((0..feature_count).map(|j| {
            let between_sum = total_size.weight * between_factor.row(j).squared_norm_l2();
            divide_or_zero(within_sums_of_squares[j] + between_sum, total_divisor)
        }));
        let pooled_divisor = (0..class_count)
            .map(|class| SampleSize::from_class(moments, class).get_divisor(is_unbiased))
            .sum();
        Self {
            moments,
            is_unbiased,
            shrinkage,
            has_pooled_target: false,
            rounding_errors: Vec::new(),
            varying_columns: (0..feature_count).filter(|&j| total_variances[j] > 0.0).collect(),
            within_sums_of_squares,
            total_variances,
            between_factor,
            total_size,
            pooled_divisor,
        }
    }

    pub fn with_pooled_target(self, has_pooled_target: bool) -> Self {
        Self { has_pooled_target, ..self }
    }

    /// Returns the same estimator, applied to other `moments` of the same rows.
    pub fn with_moments<'b>(&'b self, moments: &'b Moments) -> Covariances<'b> {
        Covariances::new(moments, self.is_unbiased, self.shrinkage)
            .with_pooled_target(self.has_pooled_target)
    }

    pub fn has_shrinkage(&self) -> bool {
        !self.shrinkage.is_empty()
    }

    pub fn get_min_shrinkage(&self) -> f64 {
        self.shrinkage.iter().copied().reduce(f64::min).unwrap_or(0.0)
    }

    /// Returns the moments' units, with 0 for a constant column so that its values cannot overflow.
    pub fn compute_masked_units(&self) -> Vec<f64> {
        let columns = self.moments.compute_column_scales().into_iter().zip(&self.total_variances);
        columns.map(|(unit, &variance)| if variance > 0.0 { unit } else { 0.0 }).collect()
    }

    /// Computes the variances of `class`. Requires `Shape::Diagonal`.
    pub fn compute_variances(&self, class: usize) -> Vec<f64> {
        let sums_of_squares = &self.moments.scatter[self.moments.get_scatter_range(class)];
        let size = SampleSize::from_class(self.moments, class);
        let divisor = size.get_divisor(self.is_unbiased);
        self.compute_nonzero_variances(sums_of_squares, divisor, size.row_count)
    }

    /// Computes the terms of the shrunk covariance of `class`.
    pub fn compute_terms(&self, class: usize) -> CovarianceTerms {
        let is_pooled = self.moments.get_dense_scatter_type() == ScatterType::Pooled;
        let divisor = if is_pooled {
            self.pooled_divisor
        } else {
            SampleSize::from_class(self.moments, class).get_divisor(self.is_unbiased)
        };
        let Some(&shrinkage) = self.shrinkage.get(class) else {
            let scatter_weight = divide_or_zero(1.0, divisor);
            return CovarianceTerms { scatter_weight, diagonal: Vec::new() };
        };
        let pooled_variances = self.compute_nonzero_variances(
            &self.within_sums_of_squares,
            self.pooled_divisor,
            self.total_size.row_count,
        );
        let target = if is_pooled || self.has_pooled_target {
            pooled_variances
        } else {
            self.compute_class_target(class, pooled_variances)
        };
        CovarianceTerms {
            scatter_weight: divide_or_zero(1.0 - shrinkage, divisor),
            diagonal: target.into_iter().map(|variance| shrinkage * variance).collect(),
        }
    }

    /// Computes the shrinkage target of `class`, which is its variances.
    ///
    /// With fewer rows than columns, the smallest variances are mostly sampling error. They are
    /// then moderated (Smyth, 2004) toward `pooled_variances` times the mean ratio of class to
    /// pooled variance. A column that is constant within the class has its pooled variance.
    fn compute_class_target(&self, class: usize, pooled_variances: Vec<f64>) -> Vec<f64> {
        let size = SampleSize::from_class(self.moments, class);
        let divisor = size.get_divisor(self.is_unbiased);
        let variances = Vec::from_iter(
            self.moments.get_sums_of_squares(class).map(|sum| divide_or_zero(sum, divisor)),
        );
        let column_count = self.varying_columns.len().max(1) as f64;
        let ratios =
            self.varying_columns.iter().map(|&j| divide_or_zero(variances[j], pooled_variances[j]));
        let mean_ratio = ratios.sum::<f64>() / column_count;
        let prior_weight = (1.0 - size.row_count / column_count).max(0.0)
            * PRIOR_DEGREES_OF_FREEDOM
            / (PRIOR_DEGREES_OF_FREEDOM + size.row_count - 1.0);
        let moderate_variance = |(variance, pooled_variance): (f64, f64)| {
            if variance == 0.0 {
                pooled_variance
            } else {
                variance + prior_weight * (mean_ratio * pooled_variance - variance)
            }
        };
        variances.into_iter().zip(pooled_variances).map(moderate_variance).collect()
    }

    /// Computes the shrunk covariance of `class`. With `Shape::Pooled`, all classes have the same.
    pub fn compute_matrix(&self, job: &Job, class: usize) -> Result<Mat> {
        let CovarianceTerms { scatter_weight, diagonal } = self.compute_terms(class);
        let mut matrix = if self.moments.factor.is_some() {
            let lower = self.moments.expand_factor(job, class)?;
            build_matrix(job, lower.shape(), |i, j| lower[(i.max(j), i.min(j))] * scatter_weight)?
        } else {
            let lower = &self.moments.scatter[self.moments.get_scatter_range(class)];
            self.build_symmetric_matrix(job, lower, scatter_weight)?
        };
        for (j, variance) in diagonal.into_iter().enumerate() {
            matrix[(j, j)] += variance;
        }
        Ok(matrix)
    }

    /// Computes the shrunk covariance of `class` in the units of the raw columns. With
    /// `Shape::Diagonal`, ignores `class` and returns a row of variances for each class.
    pub fn compute_raw_matrix(&self, job: &Job, class: usize) -> Result<Mat> {
        let feature_count = self.moments.column_count();
        let units = self.moments.compute_column_scales();
        if self.moments.get_dense_scatter_type() == ScatterType::Diagonal {
            let class_count = self.moments.class_count();
            let variances = Vec::from_iter((0..class_count).map(|k| self.compute_variances(k)));
            return build_matrix(job, (class_count, feature_count), |k, j| {
                variances[k][j] / units[j] / units[j]
            });
        }
        let matrix = self.compute_matrix(job, class)?;
        build_matrix(job, (feature_count, feature_count), |i, j| {
            matrix[(i, j)] / units[i] / units[j]
        })
    }

    /// Computes the pooled covariance without shrinkage. Requires dense scatter matrices.
    pub fn compute_pooled_matrix(&self, job: &Job) -> Result<Mat> {
        let scatter_weight = divide_or_zero(1.0, self.pooled_divisor);
        if self.moments.scatter_type == ScatterType::Pooled {
            return self.build_symmetric_matrix(job, &self.moments.scatter, scatter_weight);
        }
        self.moments.check_memory_for_copies(1)?;
        let mut pooled_scatter = vec![0.0; self.moments.column_count().pow(2)];
        for class_scatter in self.moments.scatter.chunks(pooled_scatter.len()) {
            pooled_scatter.iter_mut().zip(class_scatter).for_each(|(sum, term)| *sum += term);
        }
        self.build_symmetric_matrix(job, &pooled_scatter, scatter_weight)
    }

    /// Builds `scale` times the symmetric matrix that has the lower triangle of row-major `lower`.
    fn build_symmetric_matrix(&self, job: &Job, lower: &[f64], scale: f64) -> Result<Mat> {
        let feature_count = self.moments.column_count();
        build_matrix(job, (feature_count, feature_count), |i, j| {
            lower[i.max(j) * feature_count + i.min(j)] * scale
        })
    }

    /// Computes `sums_of_squares / divisor`, and replaces an exact 0 by the column's total variance
    /// divided by `row_count`. Only a constant column keeps the variance 0.
    fn compute_nonzero_variances(
        &self,
        sums_of_squares: &[f64],
        divisor: f64,
        row_count: f64,
    ) -> Vec<f64> {
        let compute_variance = |(&sum, &total_variance): (&f64, &f64)| {
            let variance = divide_or_zero(sum, divisor);
            if variance > 0.0 { variance } else { divide_or_zero(total_variance, row_count) }
        };
        sums_of_squares.iter().zip(&self.total_variances).map(compute_variance).collect()
    }
}
