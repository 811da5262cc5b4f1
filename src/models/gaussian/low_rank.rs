//! Shrunk covariances of factored moments, which are diagonal plus low rank.
//!
//! With the columns scaled so that the diagonal part is the identity, a covariance is `I + G'G`,
//! where `G` has fewer rows than columns. By the Woodbury identity its inverse is
//! `I - G'(LL')⁻¹G`, where `LL' = I + GG'` is small. Fitting and scoring form no
//! `feature_count` by `feature_count` matrix.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Polynomial;
use super::covariance::{CovarianceTerms, Covariances};
use super::dense::COST_PER_COLUMN;
use super::discriminant::DISTANCE_OVERFLOW_ERROR;
use super::whitening::Whitening;
use crate::error::{Error, Result};
use crate::math::affine::{AffineMap, ColumnScaler};
use crate::math::linalg::{
    Cholesky, Mat, build_matrix, compute_left_singular_vectors, compute_lower_gram,
    multiply_matrices,
};
use crate::predict::Scorer;
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;
use crate::simd::Lanes;

/// The subtraction in the Woodbury identity has a relative error of about `epsilon / shrinkage`.
/// Below this shrinkage, the dense covariance is factored instead.
pub const MIN_WOODBURY_SHRINKAGE: f64 = 1e-6;

/// One covariance of the nonconstant columns.
struct LowRankCovariance {
    /// The reciprocal square roots of the diagonal part.
    scales: Vec<f64>,
    /// `G'`, with a row for each column.
    loadings: Mat,
    /// The factorization `LL' = I + GG'`.
    cholesky: Cholesky,
}

impl LowRankCovariance {
    /// `class` is `None` for the pooled covariance.
    fn new(job: &Job, covariances: &Covariances, class: Option<usize>) -> Result<Self> {
        let columns = &covariances.varying_columns;
        let class_index = class.unwrap_or(0);
        let CovarianceTerms { scatter_weight, diagonal } = covariances.compute_terms(class_index);
        if let Some(&column) = columns.iter().find(|&&j| diagonal[j] == 0.0) {
            return Err(Error::Singular { class, columns: vec![column] });
        }
        let scales = Vec::from_iter(columns.iter().map(|&j| diagonal[j].sqrt().recip()));
        let factor_rows = covariances.moments.get_factor_rows(class_index);
        let factor_scale = scatter_weight.sqrt();
        let loadings = build_matrix(job, (columns.len(), factor_rows.len()), |j, i| {
            factor_rows[i][columns[j]] * factor_scale * scales[j]
        })?;
        let mut gram = compute_lower_gram(job, loadings.as_ref())?;
        (0..factor_rows.len()).for_each(|i| gram[(i, i)] += 1.0);
        let cholesky = Cholesky::new(job, &gram).map_err(|error| match error {
            Error::NoConvergence => Error::Singular { class, columns: columns.clone() },
            other => other,
        })?;
        Ok(Self { scales, loadings, cholesky })
    }

    fn compute_log_determinant(&self) -> f64 {
        let log_scale_sum: f64 = self.scales.iter().map(|scale| scale.ln()).sum();
        self.cholesky.compute_log_determinant() - 2.0 * log_scale_sum
    }
}

/// Whitens the pooled covariance, and keeps only the directions in which the class means differ.
///
/// `W = I - G'(L + I)'⁻¹L⁻¹G` whitens `I + G'G`. It is the update of Andrews's square root Kalman
/// filter.
pub fn whiten_class_means(
    job: &Job,
    covariances: &Covariances,
    priors: &[f64],
) -> Result<Whitening> {
    let covariance = LowRankCovariance::new(job, covariances, None)?;
    let columns = covariances.varying_columns.clone();
    let log_determinant = covariance.compute_log_determinant();
    if columns.is_empty() {
        return Ok(Whitening { columns, matrix: Mat::new(), log_determinant });
    }
    let LowRankCovariance { scales, loadings, cholesky } = covariance;
    let inverse = cholesky.invert_lower(job)?;
    let shifted_inverse = cholesky.add_identity().invert_lower(job)?;
    // Computes `(I - G' left' right G) vectors`. Swapping `left` and `right` transposes `W`.
    let apply_update = |left: &Mat, right: &Mat, vectors: Mat| -> Result<Mat> {
        let mut update = multiply_matrices(job, loadings.transpose(), vectors.as_ref())?;
        for matrix in [right.as_ref(), left.transpose(), loadings.as_ref()] {
            update = multiply_matrices(job, matrix, update.as_ref())?;
        }
        Ok(vectors - update)
    };
    let means = covariances.moments.center_means(priors).deviations;
    let scaled_means = build_matrix(job, (columns.len(), priors.len()), |j, k| {
        means[(columns[j], k)] * scales[j]
    })?;
    let whitened_means = apply_update(&shifted_inverse, &inverse, scaled_means)?;
    if !whitened_means.is_all_finite() {
        return Err(DISTANCE_OVERFLOW_ERROR);
    }
    let axes = compute_left_singular_vectors(&whitened_means).ok_or(DISTANCE_OVERFLOW_ERROR)?;
    let weights = apply_update(&inverse, &shifted_inverse, axes)?;
    let matrix =
        build_matrix(job, (weights.ncols(), columns.len()), |i, j| weights[(j, i)] * scales[j])?;
    Ok(Whitening { columns, matrix, log_determinant })
}

/// The log densities of QDA. With `z` the scaled deviation from a class mean, the squared
/// Mahalanobis distance is `|z|² - |L⁻¹Gz|²`.
pub struct LowRankDensities {
    feature_count: usize,
    /// `None` for a class whose prior is 0.
    densities: Vec<Option<ClassDensity>>,
}

struct ClassDensity {
    scalers: Vec<VaryingColumn>,
    /// `L⁻¹G`.
    correction: AffineMap,
    /// The score at the mean, up to a constant that is the same for all classes.
    max_score: f64,
}

/// Computes one element of `z`: `(x[column] * origin.unit - origin.center) * scale + offset`.
struct VaryingColumn {
    column: usize,
    origin: ColumnScaler,
    scale: f64,
    offset: f64,
}

impl LowRankDensities {
    pub(super) fn new(job: &Job, covariances: &Covariances, priors: &[f64]) -> Result<Self> {
        let moments = covariances.moments;
        let feature_count = moments.column_count();
        let units = moments.compute_column_scales();
        let build_density = |class: usize| {
            let covariance = LowRankCovariance::new(job, covariances, Some(class))?;
            let inverse = covariance.cholesky.invert_lower(job)?;
            let weights =
                multiply_matrices(job, inverse.as_ref(), covariance.loadings.transpose())?;
            let bytes_per_column = size_of::<f64>() * weights.nrows() + size_of::<VaryingColumn>();
            check_available_memory(bytes_per_column * feature_count)?;
            let start = class * feature_count;
            let column_scales = covariances.varying_columns.iter().zip(&covariance.scales);
            let scalers = column_scales.map(|(&column, &scale)| VaryingColumn {
                column,
                origin: ColumnScaler {
                    scale: units[column],
                    center: moments.mean_high[start + column],
                },
                scale,
                offset: -moments.mean_low[start + column] * scale,
            });
            let offsets = vec![0.0; weights.nrows()];
            Ok(ClassDensity {
                scalers: scalers.collect(),
                correction: AffineMap::new(weights.ncols(), |i, j| weights[(i, j)], offsets),
                max_score: priors[class].ln() - 0.5 * covariance.compute_log_determinant(),
            })
        };
        let densities =
            job.map(0..priors.len(), |k| (priors[k] > 0.0).then(|| build_density(k)).transpose())?;
        Ok(Self { feature_count, densities })
    }

    /// Returns the number of nonconstant columns, in which a shrunk covariance has full rank.
    pub(super) fn get_rank(&self) -> usize {
        self.densities.iter().flatten().next().map_or(0, |density| density.scalers.len())
    }

    /// Computes the score of `class` as a polynomial in the raw columns.
    pub(super) fn compute_polynomial(&self, job: &Job, class: usize) -> Result<Polynomial> {
        let zero_density = ClassDensity {
            scalers: Vec::new(),
            correction: AffineMap::new(0, |_, _| 0.0, Vec::new()),
            max_score: f64::NEG_INFINITY,
        };
        let ClassDensity { scalers, correction, max_score } =
            self.densities[class].as_ref().unwrap_or(&zero_density);
        // With these origins, an element of `z` is `x * origin.unit - origin.center`.
        let raw_origins = scalers.iter().map(|scaler| {
            let unit = scaler.origin.scale * scaler.scale;
            let center = scaler.origin.center * scaler.scale - scaler.offset;
            (scaler.column, ColumnScaler { scale: unit, center })
        });
        // For `weights` and `quadratic`.
        check_available_memory(2 * size_of::<f64>() * self.feature_count.pow(2))?;
        let (weights, offsets) =
            correction.to_unscaled_coefficients(self.feature_count, raw_origins.clone());
        let mut quadratic = multiply_matrices(job, weights.transpose(), weights.as_ref())?;
        quadratic *= 0.5;
        let mut linear = (weights.transpose() * &offsets).col_as_slice(0).to_vec();
        let mut constant = max_score + 0.5 * offsets.squared_norm_l2();
        for (j, origin) in raw_origins {
            quadratic[(j, j)] -= 0.5 * origin.scale * origin.scale;
            linear[j] += origin.scale * origin.center;
            constant -= 0.5 * origin.center * origin.center;
        }
        Ok(Polynomial { quadratic, linear, constant })
    }
}

impl Scorer for LowRankDensities {
    fn input_count(&self) -> usize {
        self.feature_count
    }

    fn score_count(&self) -> usize {
        self.densities.len()
    }

    fn estimate_cost(&self) -> usize {
        let column_cost = COST_PER_COLUMN * self.feature_count;
        self.densities
            .iter()
            .flatten()
            .map(|density| density.correction.estimate_cost() + column_cost)
            .sum()
    }

    #[simd]
    fn score<S: Simd>(
        &self,
        simd: S,
        tile: &mut [Lanes<S>],
        scratch: &mut Vec<Lanes<S>>,
        scores: &mut [Lanes<S>],
    ) -> Result<()> {
        let zero = Lanes::splat(simd, 0.0);
        // `G` has fewer than `feature_count` rows, so `corrections` is long enough.
        scratch.resize(2 * self.feature_count, zero);
        let (scaled, corrections) = scratch.split_at_mut(self.feature_count);
        for (density, score) in self.densities.iter().zip(scores.iter_mut()) {
            let Some(ClassDensity { scalers, correction, max_score }) = density else {
                *score = zero.splat_like(f64::NEG_INFINITY);
                continue;
            };
            let mut squared_norm = zero;
            for (z, scaler) in scaled.iter_mut().zip(scalers) {
                let centered = scaler.origin.transform(tile[scaler.column]);
                *z =
                    centered.mul_add(zero.splat_like(scaler.scale), zero.splat_like(scaler.offset));
                squared_norm = z.mul_add(*z, squared_norm);
            }
            let corrections = &mut corrections[..correction.output_count()];
            correction.apply(simd, scaled, corrections);
            let mut squared_correction = zero;
            for &value in corrections.iter() {
                squared_correction = value.mul_add(value, squared_correction);
            }
            // If `squared_norm` overflows, the distance is infinite. Subtracting could give NaN.
            let squared_distance = squared_norm.select_lt(
                zero.splat_like(f64::INFINITY),
                squared_norm - squared_correction,
                squared_norm,
            );
            *score = squared_distance.mul_add(zero.splat_like(-0.5), zero.splat_like(*max_score));
        }
        Ok(())
    }
}
