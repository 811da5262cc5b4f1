//! Normal log densities with diagonal covariances, for naive Bayes.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Polynomial;
use super::covariance::Covariances;
use super::tails::{get_lane, recompute_score_differences};
use crate::error::Result;
use crate::math::linalg::{Mat, allocate_zeros};
use crate::predict::Scorer;
use crate::runtime::Job;
use crate::simd::Lanes;

/// The arithmetic operations that standardize and square one column for one class.
const COST_PER_COLUMN: usize = 3;

/// One normal density for each class.
#[derive(Clone)]
pub struct DiagonalDensities {
    units: Vec<f64>,
    densities: Vec<ClassDensity>,
}

/// The score `max_score - |z|² / 2`, where `z` is the standardized row.
#[derive(Clone)]
struct ClassDensity {
    /// The score at the mean.
    max_score: f64,
    scalers: Vec<ColumnScaler>,
}

/// Standardizes a column: `z = (x * unit - center) * scale + offset`.
#[derive(Clone)]
struct ColumnScaler {
    center: f64,
    scale: f64,
    offset: f64,
}

impl ClassDensity {
    /// Computes this class's score minus that of `other` from the differences of their parameters.
    /// `values` is a row times the units.
    #[inline(always)]
    fn compute_score_difference(&self, other: &Self, values: impl Iterator<Item = f64>) -> f64 {
        let scaler_pairs = self.scalers.iter().zip(&other.scalers);
        let terms = values.zip(scaler_pairs).map(|(value, (scaler, other_scaler))| {
            let centered = value - other_scaler.center;
            let other_z = centered * other_scaler.scale + other_scaler.offset;
            let z_difference = (scaler.scale - other_scaler.scale) * centered
                + scaler.scale * (other_scaler.center - scaler.center)
                + (scaler.offset - other_scaler.offset);
            -z_difference * (other_z + z_difference / 2.0)
        });
        self.max_score - other.max_score + terms.sum::<f64>()
    }
}

impl DiagonalDensities {
    /// Returns the naive Bayes scores `ln(prior * density)`, up to a constant.
    pub(super) fn from_covariances(covariances: &Covariances, priors: &[f64]) -> Self {
        let moments = covariances.moments;
        let build_density = |class: usize| {
            let mut max_score = priors[class].ln();
            let mut scalers = Vec::new();
            let variances = covariances.compute_variances(class);
            for (variance, mean_index) in
                variances.into_iter().zip(class * moments.column_count()..)
            {
                // Only a constant column has variance 0. A scale of 0 excludes it from the score.
                let scale = if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
                max_score += if scale > 0.0 { scale.ln() } else { 0.0 };
                scalers.push(ColumnScaler {
                    center: moments.mean_high[mean_index],
                    scale,
                    offset: -moments.mean_low[mean_index] * scale,
                });
            }
            ClassDensity { max_score, scalers }
        };
        Self {
            units: covariances.compute_masked_units(),
            densities: (0..priors.len()).map(build_density).collect(),
        }
    }

    /// Each item of `classes` is the score at the mean, and `[center, scale, offset]` for each
    /// column.
    pub fn from_parameters(
        feature_count: usize,
        classes: impl Iterator<Item = (f64, Vec<[f64; 3]>)>,
    ) -> Self {
        let to_scaler = |[center, scale, offset]: [f64; 3]| ColumnScaler { center, scale, offset };
        let densities = classes.map(|(max_score, columns)| ClassDensity {
            max_score,
            scalers: columns.into_iter().map(to_scaler).collect(),
        });
        Self { units: vec![1.0; feature_count], densities: densities.collect() }
    }

    /// Returns densities with the identity covariance. `means` has a column for each class.
    pub(super) fn from_whitened_means(means: &Mat, priors: &[f64]) -> Self {
        let classes = priors.iter().zip(means.col_iter()).map(|(prior, mean)| {
            (prior.ln(), mean.iter().map(|&center| [center, 1.0, 0.0]).collect())
        });
        Self::from_parameters(means.nrows(), classes)
    }

    /// Computes the score of `class` as a polynomial in the raw columns.
    pub(super) fn compute_polynomial(&self, job: &Job, class: usize) -> Result<Polynomial> {
        let feature_count = self.units.len();
        let density = &self.densities[class];
        let mut polynomial = Polynomial {
            quadratic: allocate_zeros(job, feature_count, feature_count)?,
            linear: Vec::new(),
            constant: density.max_score,
        };
        for (j, scaler) in density.scalers.iter().enumerate() {
            // z = slope * x + intercept
            let slope = self.units[j] * scaler.scale;
            let intercept = scaler.offset - scaler.center * scaler.scale;
            polynomial.quadratic[(j, j)] = -0.5 * slope * slope;
            polynomial.linear.push(-slope * intercept);
            polynomial.constant -= 0.5 * intercept * intercept;
        }
        Ok(polynomial)
    }
}

impl Scorer for DiagonalDensities {
    fn input_count(&self) -> usize {
        self.units.len()
    }

    fn score_count(&self) -> usize {
        self.densities.len()
    }

    fn estimate_cost(&self) -> usize {
        COST_PER_COLUMN * self.units.len() * self.densities.len()
    }

    #[simd]
    fn score<S: Simd>(
        &self,
        simd: S,
        tile: &mut [Lanes<S>],
        _: &mut Vec<Lanes<S>>,
        scores: &mut [Lanes<S>],
    ) -> Result<()> {
        for (column, &unit) in tile.iter_mut().zip(&self.units) {
            if unit != 1.0 {
                *column = *column * unit;
            }
        }
        let zero = Lanes::splat(simd, 0.0);
        for (density, score) in self.densities.iter().zip(scores.iter_mut()) {
            let mut squared_distance = zero;
            for (&column, scaler) in tile.iter().zip(&density.scalers) {
                let centered = column - scaler.center;
                let z =
                    centered.mul_add(zero.splat_like(scaler.scale), zero.splat_like(scaler.offset));
                squared_distance = z.mul_add(z, squared_distance);
            }
            *score =
                squared_distance.mul_add(zero.splat_like(-0.5), zero.splat_like(density.max_score));
        }
        recompute_score_differences(scores, |row, class, best_class| {
            let values = tile.iter().map(|column| get_lane(column, row));
            let best_density = &self.densities[best_class];
            Some(self.densities[class].compute_score_difference(best_density, values))
        });
        Ok(())
    }
}
