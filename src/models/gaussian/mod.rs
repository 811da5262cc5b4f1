//! Normal densities, and the classifiers based on them: LDA, QDA and Gaussian naive Bayes.
//!
//! ```text
//! class moments -> covariances -> whitening transforms -> scorer
//!                  `covariance`   `whitening`             `discriminant` (LDA)
//!                  `shrinkage`                            `dense` (QDA)
//!                                                         `diagonal` (naive Bayes)
//! ```
//!
//! A classifier is built from the moments alone, without reading the rows. All values are in the
//! moments' units (each column times a power of two), unless they are called raw. `low_rank`
//! handles fewer rows than columns, `collinearity` nearly collinear columns, and `tails` rows that
//! are far from every class.

mod collinearity;
mod construct;
mod covariance;
mod dense;
mod diagonal;
mod discriminant;
mod level_weights;
mod low_rank;
mod sample_size;
mod shrinkage;
mod tails;
#[cfg(test)]
mod tests;
mod whitening;

pub use collinearity::{ResidualColumns, compute_rounding_errors, find_relations};
pub use construct::{
    CovarianceOptions, RowMajorArray, check_dense_matrices, compute_pooled_rank,
    make_density_model, make_normal_density,
};
pub use covariance::Covariances;
pub use dense::DenseDensities;
pub use diagonal::DiagonalDensities;
pub use discriminant::LinearDiscriminant;
pub use level_weights::sum_level_weights;
pub use sample_size::SampleSize;
pub use shrinkage::{bound_shrinkage, estimate_ledoit_wolf_shrinkage, sum_fourth_powers};

use std::sync::Arc;

use crate::error::{Result, check_argument};
use crate::math::linalg::Mat;
use crate::predict::{LevelEffects, Model, Scorer, WithLevelEffects};
use crate::runtime::Job;
use crate::stats::moments::ScatterType;
use low_rank::{LowRankDensities, MIN_WOODBURY_SHRINKAGE, whiten_class_means};
use whitening::whiten_covariances;

/// The peak memory of factoring covariances, in copies of their moments.
const FACTORIZATION_COPY_COUNT: usize = 3;

/// A fitted Gaussian classifier.
pub enum Classifier {
    /// LDA.
    Linear(Box<LinearDiscriminant>),
    /// QDA with dense covariances.
    Dense(Arc<DenseDensities>),
    /// QDA with diagonal plus low-rank covariances.
    LowRank(Arc<LowRankDensities>),
    /// Naive Bayes.
    Diagonal(DiagonalDensities),
}

/// The function `x' quadratic x + linear' x + constant` of a raw row `x`.
pub struct Polynomial {
    pub quadratic: Mat,
    pub linear: Vec<f64>,
    pub constant: f64,
}

impl Classifier {
    /// Builds the classifier that the shape of the moments selects. A class whose prior is 0 needs
    /// no rows, and has probability 0.
    pub fn new(
        job: &Job,
        covariances: &Covariances,
        priors: &[f64],
        residuals: Option<&ResidualColumns>,
    ) -> Result<Self> {
        let moments = covariances.moments;
        check_argument(
            priors.len() == moments.class_count(),
            "priors must have one value for each class",
        )?;
        let is_factored = moments.factor.is_some();
        if is_factored && covariances.get_min_shrinkage() < MIN_WOODBURY_SHRINKAGE {
            let dense_moments = moments.to_dense(job)?;
            dense_moments.check_memory_for_copies(FACTORIZATION_COPY_COUNT)?;
            return Self::new(job, &covariances.with_moments(&dense_moments), priors, residuals);
        }
        let whiten_classes = |classes: &[Option<usize>]| match residuals {
            Some(residuals) => residuals.whiten_covariances(job, covariances, classes),
            None => whiten_covariances(job, covariances, classes),
        };
        Ok(match moments.get_dense_scatter_type() {
            ScatterType::Diagonal => {
                Self::Diagonal(DiagonalDensities::from_covariances(covariances, priors))
            }
            ScatterType::Pooled => {
                let whitening = if is_factored {
                    whiten_class_means(job, covariances, priors)?
                } else {
                    whiten_classes(&[None])?.remove(0)
                };
                Self::Linear(Box::new(LinearDiscriminant::new(
                    job,
                    covariances,
                    whitening,
                    priors,
                )?))
            }
            ScatterType::PerClass if is_factored => {
                Self::LowRank(Arc::new(LowRankDensities::new(job, covariances, priors)?))
            }
            ScatterType::PerClass => {
                let classes =
                    Vec::from_iter((0..priors.len()).filter(|&k| priors[k] > 0.0).map(Some));
                let whitenings = whiten_classes(&classes)?;
                let class_whitenings = classes.into_iter().flatten().zip(whitenings);
                Self::Dense(Arc::new(DenseDensities::from_whitenings(
                    moments,
                    priors,
                    class_whitenings,
                )))
            }
        })
    }

    /// Returns the model that scores rows. Only naive Bayes uses `level_effects`, the terms of the
    /// categorical columns.
    pub fn to_model(&self, level_effects: Vec<LevelEffects>) -> Arc<dyn Model> {
        match self {
            Self::Linear(discriminant) => discriminant.to_model(),
            Self::Dense(scorer) => scorer.clone(),
            Self::LowRank(scorer) => scorer.clone(),
            Self::Diagonal(scorer) => {
                Arc::new(WithLevelEffects { numeric: scorer.clone(), categorical: level_effects })
            }
        }
    }

    /// Returns the number of linearly independent directions that the model uses.
    pub fn get_rank(&self) -> usize {
        match self {
            Self::Linear(scorer) => scorer.get_rank(),
            Self::Dense(scorer) => scorer.get_rank(),
            Self::LowRank(scorer) => scorer.get_rank(),
            Self::Diagonal(scorer) => scorer.input_count(),
        }
    }

    /// Computes the log odds of class 1 against class 0.
    pub fn compute_log_odds(&self, job: &Job) -> Result<Polynomial> {
        let compute_polynomial = |class| match self {
            Self::Linear(scorer) => scorer.compute_polynomial(job, class),
            Self::Dense(scorer) => scorer.compute_polynomial(job, class),
            Self::LowRank(scorer) => scorer.compute_polynomial(job, class),
            Self::Diagonal(scorer) => scorer.compute_polynomial(job, class),
        };
        let negative = compute_polynomial(0)?;
        let mut log_odds = compute_polynomial(1)?;
        log_odds.quadratic -= negative.quadratic;
        for (coefficient, negative_coefficient) in log_odds.linear.iter_mut().zip(negative.linear) {
            *coefficient -= negative_coefficient;
        }
        log_odds.constant -= negative.constant;
        Ok(log_odds)
    }
}
