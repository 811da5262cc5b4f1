//! Normal log densities with dense covariances, for QDA and for a single distribution.
//!
//! A row is centered on each class mean before it is squared, so there is no cancellation however
//! far the classes are from the origin or from each other.

use std::f64::consts::TAU;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Polynomial;
use super::tails::{get_lane, recompute_score_differences};
use super::whitening::Whitening;
use crate::error::Result;
use crate::math::affine::{AffineMap, ColumnScaler};
use crate::math::linalg::{Mat, multiply_matrices};
use crate::predict::Scorer;
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;
use crate::simd::Lanes;
use crate::stats::moments::Moments;

/// The estimated cost of centering and squaring one column for one class, in multiply-adds.
pub(super) const COST_PER_COLUMN: usize = 4;

/// One normal density for each class.
#[derive(Clone)]
pub struct DenseDensities {
    feature_count: usize,
    densities: Vec<ClassDensity>,
}

/// The score `max_score - |whitening(centered row)|² / 2`.
#[derive(Clone)]
struct ClassDensity {
    /// The column index and the origin of each input of `whitening`.
    columns: Vec<(usize, ColumnScaler)>,
    whitening: AffineMap,
    /// The score at the mean.
    max_score: f64,
}

impl ClassDensity {
    /// The mean of column `j` is the center of `get_origin(j)` plus `get_mean_remainder(j)`.
    fn new(
        whitening: &Whitening,
        log_prior: f64,
        get_origin: impl Fn(usize) -> ColumnScaler,
        get_mean_remainder: impl Fn(usize) -> f64,
    ) -> Self {
        let Whitening { columns, matrix, log_determinant } = whitening;
        let input_offsets = Mat::from_fn(columns.len(), 1, |i, _| -get_mean_remainder(columns[i]));
        let offsets = (matrix * input_offsets).col_as_slice(0).to_vec();
        Self {
            columns: columns.iter().map(|&column| (column, get_origin(column))).collect(),
            whitening: AffineMap::new(columns.len(), |i, j| matrix[(i, j)], offsets),
            max_score: log_prior - 0.5 * (log_determinant + matrix.nrows() as f64 * TAU.ln()),
        }
    }

    /// Computes this class's score minus that of `other` from the differences of their parameters.
    /// `get_value(j)` is the row's value in column `j`. Returns `None` if the two classes order
    /// their columns differently.
    fn compute_score_difference(
        &self,
        other: &Self,
        get_value: impl Fn(usize) -> f64,
    ) -> Option<f64> {
        let column_pairs = self.columns.iter().zip(&other.columns);
        if column_pairs.clone().any(|((column, _), (other_column, _))| column != other_column) {
            return None;
        }
        let mut score_difference = self.max_score - other.max_score;
        for output in 0..self.whitening.output_count() {
            // `z` is one coordinate of the whitened row.
            let mut other_z = other.whitening.get_offset(output);
            let mut z_difference = self.whitening.get_offset(output) - other_z;
            for (input, (&(column, origin), (_, other_origin))) in column_pairs.clone().enumerate()
            {
                let centered = get_value(column) * other_origin.scale - other_origin.center;
                let weight = self.whitening.get_weight(output, input);
                let other_weight = other.whitening.get_weight(output, input);
                other_z += other_weight * centered;
                z_difference += (weight - other_weight) * centered
                    + weight * (other_origin.center - origin.center);
            }
            score_difference -= z_difference * (other_z + z_difference / 2.0);
        }
        Some(score_difference)
    }
}

impl DenseDensities {
    /// Returns the log density of one distribution. `covariance` must be positive definite.
    pub fn from_distribution(job: &Job, mean: &[f64], covariance: &Mat) -> Result<Self> {
        let columns = Vec::from_iter(0..mean.len());
        let whitening = Whitening::new(job, covariance, &columns, &[], None)?;
        let get_origin = |j: usize| ColumnScaler { scale: 1.0, center: mean[j] };
        let density = ClassDensity::new(&whitening, 0.0, get_origin, |_| 0.0);
        Ok(Self { feature_count: mean.len(), densities: vec![density] })
    }

    /// Each item of `classes` is `(max_score, centers, whitening)`, and defines the score
    /// `max_score - |whitening(x - centers)|² / 2`.
    pub fn from_parameters(
        feature_count: usize,
        classes: impl Iterator<Item = (f64, Vec<f64>, AffineMap)>,
    ) -> Self {
        let densities = classes.map(|(max_score, centers, whitening)| {
            let origins = centers.into_iter().map(|center| ColumnScaler { scale: 1.0, center });
            ClassDensity { columns: origins.enumerate().collect(), whitening, max_score }
        });
        Self { feature_count, densities: densities.collect() }
    }

    /// Returns the scores `ln(prior * density)`. A class that is not in `class_whitenings` scores
    /// negative infinity.
    pub(super) fn from_whitenings(
        moments: &Moments,
        priors: &[f64],
        class_whitenings: impl Iterator<Item = (usize, Whitening)>,
    ) -> Self {
        let feature_count = moments.column_count();
        let units = moments.compute_column_scales();
        let zero_density = ClassDensity {
            columns: Vec::new(),
            whitening: AffineMap::new(0, |_, _| 0.0, Vec::new()),
            max_score: f64::NEG_INFINITY,
        };
        let mut densities = vec![zero_density; priors.len()];
        for (class, whitening) in class_whitenings {
            let start = class * feature_count;
            densities[class] = ClassDensity::new(
                &whitening,
                priors[class].ln(),
                |j| ColumnScaler { scale: units[j], center: moments.mean_high[start + j] },
                |j| moments.mean_low[start + j],
            );
        }
        Self { feature_count, densities }
    }

    /// Returns a copy that scores `-d² / 2`, where `d` is the Mahalanobis distance.
    pub fn to_unnormalized(&self) -> Self {
        let densities =
            self.densities.iter().map(|density| ClassDensity { max_score: 0.0, ..density.clone() });
        Self { feature_count: self.feature_count, densities: densities.collect() }
    }

    pub(super) fn get_rank(&self) -> usize {
        self.densities.iter().map(|density| density.whitening.output_count()).max().unwrap_or(0)
    }

    /// Computes the score of `class` as a polynomial in the raw columns.
    pub(super) fn compute_polynomial(&self, job: &Job, class: usize) -> Result<Polynomial> {
        let ClassDensity { columns, whitening, max_score } = &self.densities[class];
        // For `weights` and `quadratic`.
        check_available_memory(2 * size_of::<f64>() * self.feature_count.pow(2))?;
        let (weights, offsets) =
            whitening.to_unscaled_coefficients(self.feature_count, columns.iter().copied());
        let linear = -(weights.transpose() * &offsets);
        let mut quadratic = multiply_matrices(job, weights.transpose(), weights.as_ref())?;
        quadratic *= -0.5;
        Ok(Polynomial {
            quadratic,
            linear: linear.col_as_slice(0).to_vec(),
            constant: max_score - 0.5 * offsets.squared_norm_l2(),
        })
    }
}

impl Scorer for DenseDensities {
    fn input_count(&self) -> usize {
        self.feature_count
    }

    fn score_count(&self) -> usize {
        self.densities.len()
    }

    fn estimate_cost(&self) -> usize {
        let column_cost = COST_PER_COLUMN * self.feature_count;
        self.densities.iter().map(|density| density.whitening.estimate_cost() + column_cost).sum()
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
        scratch.resize(2 * self.feature_count, zero);
        let (centered, whitened) = scratch.split_at_mut(self.feature_count);
        for (density, score) in self.densities.iter().zip(scores.iter_mut()) {
            for (value, &(column, origin)) in centered.iter_mut().zip(&density.columns) {
                *value = origin.transform(tile[column]);
            }
            let whitened = &mut whitened[..density.whitening.output_count()];
            density.whitening.apply(simd, centered, whitened);
            let mut squared_distance = zero;
            for &z in whitened.iter() {
                squared_distance = z.mul_add(z, squared_distance);
            }
            *score =
                squared_distance.mul_add(zero.splat_like(-0.5), zero.splat_like(density.max_score));
        }
        recompute_score_differences(scores, |row, class, best_class| {
            let get_value = |j: usize| get_lane(&tile[j], row);
            self.densities[class].compute_score_difference(&self.densities[best_class], get_value)
        });
        Ok(())
    }
}
