//! Linear discriminant analysis (LDA). All classes have one covariance, so the quadratic terms of
//! their log densities cancel.

use std::sync::Arc;

use fearless_simd::prelude::*;

use super::Polynomial;
use super::covariance::Covariances;
use super::diagonal::DiagonalDensities;
use super::whitening::Whitening;
use crate::error::{Error, Result};
use crate::math::affine::{AffineMap, ColumnScaler};
use crate::math::linalg::{Mat, allocate_zeros, compute_left_singular_vectors};
use crate::predict::{Linear, Model, Scorer};
use crate::runtime::Job;
use crate::simd::Lanes;

/// The largest Mahalanobis distance `d` from the prior-weighted mean to a class mean for which the
/// scores are linear. Their absolute error is about `epsilon * d²`, which beyond this distance can
/// distort the score difference of two other, adjacent classes.
const MAX_LINEAR_DISTANCE: f64 = 100.0;

/// A class mean's coordinate on an axis is treated as 0 up to this fraction of the largest one, so
/// that rounding error does not determine the sign of the axis.
const AXIS_SIGN_TOLERANCE: f64 = 1e-6;

pub(super) const DISTANCE_OVERFLOW_ERROR: Error = Error::UnsupportedData(
    "The class means are too many standard deviations apart for float64. Set or increase \
     shrinkage, or check X and sample_weight for extreme values.",
);

pub struct LinearDiscriminant {
    space: WhitenedSpace,
    /// The class scores as an affine function of a row.
    pub linear: Linear,
    /// Replaces `linear` if there are over two classes and one exceeds `MAX_LINEAR_DISTANCE`.
    distance_scorer: Option<Arc<DistanceScorer>>,
}

/// The coordinates in which the covariance is the identity and the prior-weighted mean is 0.
struct WhitenedSpace {
    origins: Vec<ColumnScaler>,
    /// The prior-weighted mean minus the centers of `origins`, as a column vector.
    mean_remainder: Mat,
    whitening: Mat,
    /// The whitened mean of each class, as a column.
    class_means: Mat,
    priors: Vec<f64>,
}

impl WhitenedSpace {
    /// Returns the map whose output `i` is the dot product of the whitened row with column `i` of
    /// `directions`, plus `get_offset(i)`.
    fn build_projection(&self, directions: &Mat, get_offset: impl Fn(usize) -> f64) -> Linear {
        let weights = directions.transpose() * &self.whitening;
        let projected_remainder = &weights * &self.mean_remainder;
        let offsets =
            (0..weights.nrows()).map(|i| get_offset(i) - projected_remainder[(i, 0)]).collect();
        let map = AffineMap::new(self.origins.len(), |i, j| weights[(i, j)], offsets);
        Linear { origins: self.origins.clone(), map }
    }

    /// Computes the discriminant axes as columns, in descending order of between-class variance.
    fn compute_axes(&self) -> Result<Mat> {
        let (rank, class_count) = self.class_means.shape();
        let nonzero_prior_count = self.priors.iter().filter(|&&prior| prior > 0.0).count();
        let axis_count = rank.min(nonzero_prior_count - 1);
        if axis_count == 0 {
            return Ok(Mat::zeros(rank, 0));
        }
        let weighted_means = Mat::from_fn(rank, class_count, |i, k| {
            self.class_means[(i, k)] * self.priors[k].sqrt()
        });
        let axes = compute_left_singular_vectors(&weighted_means).ok_or(DISTANCE_OVERFLOW_ERROR)?;
        // On each axis, the first nonzero coordinate of a class mean is negative. This makes the
        // signs independent of the column order.
        let mean_coordinates = self.class_means.transpose() * &axes;
        let signs = Vec::from_iter(mean_coordinates.col_iter().map(|coordinates| {
            let tolerance = AXIS_SIGN_TOLERANCE * coordinates.norm_max();
            let first_nonzero = coordinates.iter().find(|value| value.abs() > tolerance);
            first_nonzero.map_or(1.0, |value| -value.signum())
        }));
        Ok(Mat::from_fn(rank, axis_count, |i, axis| axes[(i, axis)] * signs[axis]))
    }
}

impl LinearDiscriminant {
    pub(super) fn new(
        job: &Job,
        covariances: &Covariances,
        whitening: Whitening,
        priors: &[f64],
    ) -> Result<Self> {
        let moments = covariances.moments;
        let class_count = priors.len();
        let units = covariances.compute_masked_units();
        let deviations = moments.center_means(priors);
        let whitening = whitening.expand_columns(job, moments.column_count())?;
        let space = WhitenedSpace {
            origins: (units.iter().zip(&deviations.center))
                .map(|(&unit, &center)| ColumnScaler { scale: unit, center })
                .collect(),
            mean_remainder: Mat::from_fn(units.len(), 1, |j, _| deviations.center_low[j]),
            class_means: &whitening * &deviations.deviations,
            whitening,
            priors: priors.to_vec(),
        };
        let compute_squared_distance = |class| space.class_means.col(class).squared_norm_l2();
        if !(0..class_count).all(|k| compute_squared_distance(k).is_finite()) {
            return Err(DISTANCE_OVERFLOW_ERROR);
        }
        let linear = space.build_projection(&space.class_means, |k| {
            priors[k].ln() - 0.5 * compute_squared_distance(k)
        });
        let is_distant = |class| compute_squared_distance(class) > MAX_LINEAR_DISTANCE.powi(2);
        let distance_scorer = if class_count > 2 && (0..class_count).any(is_distant) {
            Some(Arc::new(DistanceScorer::new(&space)?))
        } else {
            None
        };
        Ok(Self { space, linear, distance_scorer })
    }

    pub(super) fn to_model(&self) -> Arc<dyn Model> {
        match &self.distance_scorer {
            Some(scorer) => scorer.clone(),
            None => Arc::new(self.linear.clone()),
        }
    }

    /// Computes the map to the discriminant coordinates, which are centered on the prior-weighted
    /// mean and have unit variance within the classes.
    pub fn compute_projection(&self) -> Result<Linear> {
        Ok(self.space.build_projection(&self.space.compute_axes()?, |_| 0.0))
    }

    pub(super) fn get_rank(&self) -> usize {
        self.space.whitening.nrows()
    }

    /// Computes the score of `class` as a polynomial in the raw columns.
    pub(super) fn compute_polynomial(&self, job: &Job, class: usize) -> Result<Polynomial> {
        let (weights, offsets) = self.linear.on_raw_columns();
        Ok(Polynomial {
            quadratic: allocate_zeros(job, weights.ncols(), weights.ncols())?,
            linear: weights.row(class).iter().copied().collect(),
            constant: offsets[(class, 0)],
        })
    }
}

/// Scores a row by its distance to each class mean in the discriminant coordinates.
struct DistanceScorer {
    projection: Linear,
    densities: DiagonalDensities,
}

impl DistanceScorer {
    fn new(space: &WhitenedSpace) -> Result<Self> {
        let axes = space.compute_axes()?;
        let projected_means = axes.transpose() * &space.class_means;
        Ok(Self {
            projection: space.build_projection(&axes, |_| 0.0),
            densities: DiagonalDensities::from_whitened_means(&projected_means, &space.priors),
        })
    }
}

impl Scorer for DistanceScorer {
    fn input_count(&self) -> usize {
        self.projection.input_count()
    }

    fn score_count(&self) -> usize {
        self.densities.score_count()
    }

    fn estimate_cost(&self) -> usize {
        self.projection.estimate_cost() + self.densities.estimate_cost()
    }

    #[inline(always)]
    fn score<S: Simd>(
        &self,
        simd: S,
        tile: &mut [Lanes<S>],
        scratch: &mut Vec<Lanes<S>>,
        scores: &mut [Lanes<S>],
    ) -> Result<()> {
        scratch.resize(self.projection.score_count(), Lanes::splat(simd, 0.0));
        self.projection.score(simd, tile, &mut Vec::new(), scratch)?;
        self.densities.score(simd, scratch, &mut Vec::new(), scores)
    }
}
