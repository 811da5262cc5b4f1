//! Residual columns, which recover the directions that a float64 covariance cannot resolve.
//!
//! Squaring halves the precision, so a covariance loses a column whose regression residual on the
//! other columns is below 1e-6 of its standard deviation. As in CholeskyQR2, a second pass over the
//! rows recovers it: the residual is accumulated as an extra column, the extended covariance is
//! whitened, and that transform is rewritten in terms of the original columns.

use super::FACTORIZATION_COPY_COUNT;
use super::covariance::Covariances;
use super::whitening::{Whitening, whiten_covariances};
use crate::error::Result;
use crate::math::affine::ColumnScaler;
use crate::math::linalg::{
    Mat, PivotedCholesky, RANK_TOLERANCE, SPAN_TOLERANCE, build_matrix, compute_rank,
    multiply_matrices, select_submatrix,
};
use crate::runtime::Job;
use crate::stats::moments::{Moments, ScatterType};

/// The relative error of one term of a residual. It covers a few float64 roundings, or values that
/// were written as text with 15 significant digits.
const RELATIVE_TERM_ERROR: f64 = 16.0 * f64::EPSILON;

/// Linear combinations of the columns whose variance is too small for the moments to resolve.
pub struct Relations {
    /// The unit and center of each column, which apply before `weights`.
    pub origins: Vec<ColumnScaler>,
    /// A row for each relation, scaled so that float64 rounding leaves a residual of at most 1.
    pub weights: Mat,
    /// Class by relation: the residual that the model assumes, or NaN if it assumes none.
    pub expected_residuals: Mat,
    /// The root mean square Mahalanobis distance of the class means from the overall mean.
    pub separation: f64,
}

struct Relation {
    weights: Vec<f64>,
    /// The class in which the relation holds, or `None` if it holds in all.
    class: Option<usize>,
}

/// Finds the relations in the pooled covariance and, if `search_each_class`, the additional ones
/// in each class. Returns `None` if there are none, or if every covariance has full rank at
/// `RANK_TOLERANCE`, in which case the model keeps every column.
pub fn find_relations(
    job: &Job,
    moments: &Moments,
    search_each_class: bool,
) -> Result<Option<Relations>> {
    let covariances = Covariances::new(moments, false, &[]);
    let pooled_covariance = covariances.compute_pooled_matrix(job)?;
    let columns = &covariances.varying_columns;
    let has_full_rank = |covariance: &Mat, tolerance: f64| {
        compute_rank(job, covariance, columns, tolerance, &[]).map(|rank| rank == columns.len())
    };
    let is_per_class = moments.scatter_type == ScatterType::PerClass;
    let search_each_class = search_each_class && is_per_class;
    if !search_each_class && has_full_rank(&pooled_covariance, SPAN_TOLERANCE)? {
        return Ok(None);
    }
    let covariance_classes = if is_per_class {
        Vec::from_iter((0..moments.class_count()).filter(|&k| moments.weight_sums[k] > 0.0))
    } else {
        vec![0]
    };
    let mut is_full_rank = true;
    for &class in &covariance_classes {
        is_full_rank = is_full_rank
            && has_full_rank(&covariances.compute_matrix(job, class)?, RANK_TOLERANCE)?;
    }
    if is_full_rank {
        return Ok(None);
    }

    moments.check_memory_for_copies(FACTORIZATION_COPY_COUNT)?;
    let factor = PivotedCholesky::new(job, &pooled_covariance, columns, SPAN_TOLERANCE)?;
    let all_classes = Vec::from_iter(0..moments.class_count());
    let between_factor = select_submatrix(
        job,
        &covariances.between_factor,
        &factor.independent_columns,
        &all_classes,
    )?;
    let separation =
        multiply_matrices(job, factor.whitening.as_ref(), between_factor.as_ref())?.norm_l2();
    // The coefficients are fitted within the classes, so their error is extrapolated between them.
    let term_error = RELATIVE_TERM_ERROR * (1.0 + separation);
    let mut relations =
        Vec::from_iter(extract_relations(moments, &pooled_covariance, &factor, term_error, None));
    if search_each_class {
        for &class in &covariance_classes {
            let covariance = covariances.compute_matrix(job, class)?;
            let class_factor = PivotedCholesky::new(
                job,
                &covariance,
                &factor.independent_columns,
                SPAN_TOLERANCE,
            )?;
            let class_relations =
                extract_relations(moments, &covariance, &class_factor, term_error, Some(class));
            relations.extend(class_relations);
        }
    }
    if relations.is_empty() {
        return Ok(None);
    }
    assemble_relations(job, &covariances, &relations, separation).map(Some)
}

/// Returns a relation for each dependent, nonconstant column of `factor`: the weights of its
/// regression residual, divided by the residual's rounding error.
fn extract_relations(
    moments: &Moments,
    covariance: &Mat,
    factor: &PivotedCholesky,
    term_error: f64,
    class: Option<usize>,
) -> impl Iterator<Item = Relation> {
    let units = moments.compute_column_scales();
    let compute_std = |j: usize| covariance[(j, j)].sqrt();
    // The coefficients' error grows with the condition number of the independent columns.
    let condition_number = (factor.whitening.col_iter().zip(&factor.independent_columns))
        .map(|(weights, &j)| weights.norm_l2() * compute_std(j))
        .fold(1.0, f64::max);
    (factor.dependent_columns.iter().zip(factor.coefficients.row_iter()))
        .filter(move |&(&column, _)| compute_std(column) > 0.0)
        .map(move |(&column, coefficients)| {
            let mut weights = vec![0.0; units.len()];
            weights[column] = 1.0;
            for (&j, coefficient) in factor.independent_columns.iter().zip(coefficients.iter()) {
                weights[j] = -coefficient;
            }
            let term_magnitudes = weights.iter().enumerate().map(|(j, weight)| {
                weight.abs() * (moments.max_abs[j] * units[j] + condition_number * compute_std(j))
            });
            let rounding_error = term_error * term_magnitudes.sum::<f64>();
            weights.iter_mut().for_each(|weight| *weight /= rounding_error);
            Relation { weights, class }
        })
}

/// Stacks the weights of `relations`, and computes their expected residuals in each class.
fn assemble_relations(
    job: &Job,
    covariances: &Covariances,
    relations: &[Relation],
    separation: f64,
) -> Result<Relations> {
    let moments = covariances.moments;
    let total_weight: f64 = moments.weight_sums.iter().sum();
    let proportions =
        Vec::from_iter(moments.weight_sums.iter().map(|weight| weight / total_weight));
    let deviations = moments.center_means(&proportions);
    let weights = build_matrix(job, (relations.len(), moments.column_count()), |r, j| {
        relations[r].weights[j]
    })?;
    let mut residual_means =
        multiply_matrices(job, deviations.deviations.transpose(), weights.transpose())?;
    for (relation, mut means) in relations.iter().zip(residual_means.col_iter_mut()) {
        let between_variance: f64 =
            means.as_ref().iter().zip(&proportions).map(|(mean, p)| p * mean * mean).sum();
        let term_variance_sum: f64 = (relation.weights.iter().zip(&covariances.total_variances))
            .map(|(weight, variance)| weight * weight * variance)
            .sum();
        for (k, mean) in means.as_mut().iter_mut().enumerate() {
            match relation.class {
                Some(class) if class != k => *mean = f64::NAN,
                // `Subspace::from_row_span` treats these class means as equal, and returns an error
                // for larger differences.
                None if between_variance <= SPAN_TOLERANCE * term_variance_sum => *mean = 0.0,
                _ => {}
            }
        }
    }
    let origins = (covariances.compute_masked_units().into_iter().zip(deviations.center))
        .map(|(unit, center)| ColumnScaler { scale: unit, center })
        .collect();
    Ok(Relations { origins, weights, expected_residuals: residual_means, separation })
}

/// Computes the rounding error of each column of `moments`, in the column's unit. It is 0 for the
/// first `feature_count` columns, which are the original ones, and a raw 1 for a residual column.
pub fn compute_rounding_errors(moments: &Moments, feature_count: usize) -> Vec<f64> {
    let mut rounding_errors = moments.compute_column_scales();
    rounding_errors.iter_mut().take(feature_count).for_each(|error| *error = 0.0);
    rounding_errors
}

/// The original columns, extended by the residuals of `Relations`.
pub struct ResidualColumns<'a> {
    /// The moments of the original columns, followed by the residual columns.
    pub moments: &'a Moments,
    /// The units of `Relations::origins`.
    pub units: Vec<f64>,
    /// `Relations::weights`.
    pub weights: Mat,
}

impl ResidualColumns<'_> {
    /// Whitens the extended covariance of each of `classes`, and returns transforms of the original
    /// columns. `covariances` is the estimator for the original columns.
    pub(super) fn whiten_covariances(
        &self,
        job: &Job,
        covariances: &Covariances,
        classes: &[Option<usize>],
    ) -> Result<Vec<Whitening>> {
        let mut extended_covariances = covariances.with_moments(self.moments);
        extended_covariances.rounding_errors =
            compute_rounding_errors(self.moments, covariances.moments.column_count());
        let columns = &covariances.varying_columns;
        whiten_covariances(job, &extended_covariances, classes)?
            .iter()
            .map(|whitening| self.substitute_residuals(job, whitening, columns))
            .collect()
    }

    /// Rewrites `whitening`, a transform of the extended columns, as one of the original `columns`.
    fn substitute_residuals(
        &self,
        job: &Job,
        whitening: &Whitening,
        columns: &[usize],
    ) -> Result<Whitening> {
        let feature_count = self.units.len();
        let extended_units = self.moments.compute_column_scales();
        // `extension` maps the original columns to the extended columns.
        let extension = build_matrix(job, (whitening.columns.len(), columns.len()), |i, j| {
            let extended_column = whitening.columns[i];
            let column = columns[j];
            match extended_column.checked_sub(feature_count) {
                Some(relation) => {
                    self.weights[(relation, column)]
                        * extended_units[extended_column]
                        * (self.units[column] / extended_units[column])
                }
                None => f64::from(extended_column == column),
            }
        })?;
        let matrix = multiply_matrices(job, whitening.matrix.as_ref(), extension.as_ref())?;
        Ok(Whitening { columns: columns.to_vec(), matrix, ..*whitening })
    }
}
