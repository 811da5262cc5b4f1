//! Constructors that validate their arguments and compose the steps of a Gaussian model.

use std::sync::Arc;

use super::{
    Classifier, Covariances, DenseDensities, DiagonalDensities, ResidualColumns,
    compute_rounding_errors,
};
use crate::error::{Result, check_argument};
use crate::math::affine::AffineMap;
use crate::math::linalg::{build_matrix, compute_rank};
use crate::predict::Model;
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;
use crate::stats::moments::{Moments, ScatterType};

/// The peak memory of whitening, in copies of the covariance matrices.
const WHITENING_COPY_COUNT: usize = 3;

/// How covariances are estimated from moments.
pub struct CovarianceOptions<'a> {
    pub is_unbiased: bool,
    /// The shrinkage intensity of each class. Empty for no shrinkage.
    pub shrinkage: &'a [f64],
    /// Whether per-class covariances shrink toward the pooled diagonal instead of their own.
    pub has_pooled_target: bool,
}

impl<'a> CovarianceOptions<'a> {
    pub fn to_covariances(&self, moments: &'a Moments) -> Covariances<'a> {
        Covariances::new(moments, self.is_unbiased, self.shrinkage)
            .with_pooled_target(self.has_pooled_target)
    }
}

impl Classifier {
    pub fn from_moments(
        job: &Job,
        moments: &Moments,
        options: &CovarianceOptions,
        priors: &[f64],
        residuals: Option<&ResidualColumns>,
    ) -> Result<Self> {
        moments.check_memory_for_copies(WHITENING_COPY_COUNT)?;
        if let Some(residuals) = residuals {
            let feature_count = moments.column_count();
            check_argument(
                residuals.units.len() == feature_count
                    && residuals.weights.ncols() == feature_count
                    && residuals.moments.column_count()
                        == feature_count + residuals.weights.nrows(),
                "the shapes of residuals must match the columns of moments",
            )?;
            residuals.moments.check_memory_for_copies(WHITENING_COPY_COUNT)?;
        }
        Self::new(job, &options.to_covariances(moments), priors, residuals)
    }
}

pub fn check_dense_matrices(moments: &Moments) -> Result<()> {
    check_argument(
        moments.scatter_type != ScatterType::Diagonal,
        "the moments must hold dense scatter matrices",
    )
}

/// Returns the rank of the pooled covariance of `columns`. The columns of `moments` from
/// `feature_count` on are residuals.
pub fn compute_pooled_rank(
    job: &Job,
    moments: &Moments,
    columns: &[usize],
    feature_count: usize,
    tolerance: f64,
) -> Result<usize> {
    check_dense_matrices(moments)?;
    let pooled = Covariances::new(moments, false, &[]).compute_pooled_matrix(job)?;
    compute_rank(job, &pooled, columns, tolerance, &compute_rounding_errors(moments, feature_count))
}

/// An array of any dimension, in row-major order.
pub struct RowMajorArray<'a> {
    pub shape: &'a [usize],
    pub values: &'a [f64],
}

/// Returns the density of one normal distribution. `covariance` must be positive definite.
pub fn make_normal_density(
    job: &Job,
    mean: &[f64],
    covariance: &RowMajorArray,
) -> Result<DenseDensities> {
    let p = mean.len();
    check_argument(
        covariance.shape == [p, p],
        "covariance must be square, and match the length of mean",
    )?;
    check_available_memory((1 + WHITENING_COPY_COUNT) * size_of_val(covariance.values))?;
    // The matrix is symmetric, so its transpose is read, in memory order.
    DenseDensities::from_distribution(
        job,
        mean,
        &build_matrix(job, (p, p), |i, j| covariance.values[j * p + i])?,
    )
}

/// Returns the model in which each class scores `peak - |scale (x - center) + offset|² / 2`.
/// `scales` holds either a vector or a matrix for each class.
pub fn make_density_model(
    peaks: &[f64],
    centers: &RowMajorArray,
    scales: &RowMajorArray,
    offsets: &RowMajorArray,
) -> Result<Arc<dyn Model>> {
    let class_count = peaks.len();
    let p = centers.shape.last().copied().unwrap_or(0);
    let is_diagonal = scales.shape == [class_count, p];
    check_argument(
        class_count * p > 0
            && centers.shape == [class_count, p]
            && offsets.shape == [class_count, p]
            && (is_diagonal || scales.shape == [class_count, p, p]),
        "peaks, centers, scales and offsets must have the same classes and columns",
    )?;
    let get_range = |class: usize| class * p..(class + 1) * p;
    if is_diagonal {
        let get_term = |i: usize| [centers.values[i], scales.values[i], offsets.values[i]];
        let densities = (0..class_count).map(|k| (peaks[k], get_range(k).map(get_term).collect()));
        return Ok(Arc::new(DiagonalDensities::from_parameters(p, densities)));
    }
    let densities = (0..class_count).map(|k| {
        let get_scale = |i: usize, j: usize| scales.values[(k * p + i) * p + j];
        let whitening = AffineMap::new(p, get_scale, offsets.values[get_range(k)].to_vec());
        (peaks[k], centers.values[get_range(k)].to_vec(), whitening)
    });
    Ok(Arc::new(DenseDensities::from_parameters(p, densities)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn density_model_checks_shapes() {
        let values = [1.0; 18];
        let make_array = |shape: &'static [usize]| RowMajorArray {
            shape,
            values: &values[..shape.iter().product()],
        };
        let is_accepted = |peaks: &[f64], scale_shape| {
            let vectors = make_array(&[2, 3]);
            make_density_model(peaks, &vectors, &make_array(scale_shape), &vectors).is_ok()
        };
        assert!(is_accepted(&[0.0; 2], &[2, 3]));
        assert!(is_accepted(&[0.0; 2], &[2, 3, 3]));
        assert!(!is_accepted(&[0.0; 2], &[3, 2]));
        assert!(!is_accepted(&[0.0; 3], &[2, 3]));
    }
}
