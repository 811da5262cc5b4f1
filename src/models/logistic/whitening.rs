//! Whitens the numeric terms row by row, to resolve residuals that their Gram matrix cannot.

use super::design::Design;
use super::partial_covariance::{PartialCovariance, compute_covariance};
use crate::error::Result;
use crate::math::linalg::{
    Cholesky, Mat, MatRef, PivotedCholesky, SPAN_TOLERANCE, build_matrix, multiply_matrices,
};
use crate::runtime::Job;

/// Replaces each numeric term by its residual after regression on the preceding terms.
///
/// Returns the new design, and the transform whose column j expresses its standardized dense term j
/// in the terms of `design`. `gram` (packed), `covariance` and its `factor` are those of `design`.
pub fn whiten_design(
    job: &Job,
    design: &Design,
    factor: &PivotedCholesky,
    gram: &Mat,
    covariance: &PartialCovariance,
) -> Result<(Design, Mat)> {
    let dense_term_count = design.dense_term_count;
    let intercept_count = usize::from(design.has_intercept);
    let compute_whitening = |matrix: Mat| Cholesky::new(job, &matrix)?.invert_lower(job);

    // The order is by descending outlier ratio. Regressing a term with an outlier on terms without
    // one would add fitted values that are far larger than its inliers.
    let get_outlier_ratio = |term: usize| design.terms[term].compute_outlier_ratio();
    let mut order = factor.independent_columns[..factor.whitening.ncols()].to_vec();
    order.sort_by(|&a, &b| get_outlier_ratio(b).total_cmp(&get_outlier_ratio(a)));
    let whitening = compute_whitening(covariance.select_terms(job, &order, &order)?)?;
    let level_slopes = multiply_matrices(
        job,
        whitening.as_ref(),
        covariance.select_slopes(job, &order)?.as_ref(),
    )?;
    // For the same reason, terms with outliers are not regressed on the absorbed levels.
    let split = order.partition_point(|&term| get_outlier_ratio(term) > 0.0);
    let (outlier_terms, other_terms) = order.split_at(split);
    let outlier_covariance = build_matrix(job, (split, split), |i, j| {
        compute_covariance(design, gram, order[i], order[j])
    })?;
    let outlier_whitening = compute_whitening(outlier_covariance)?;

    let mut transform =
        build_matrix(job, (design.term_count(), dense_term_count), |i, j| (i == j).into())?;
    // Row i of `weights` has the weights of `sources` in the new term `targets[i]`.
    let mut set_weights = |targets: &[usize], sources: &[usize], sign: f64, weights: MatRef| {
        for (row, &target) in weights.row_iter().zip(targets) {
            if target < dense_term_count {
                for (weight, &source) in row.iter().zip(sources) {
                    transform[(source, target)] = sign * weight;
                }
            }
        }
    };
    set_weights(outlier_terms, outlier_terms, 1.0, outlier_whitening.as_ref());
    set_weights(other_terms, &order, 1.0, whitening.get(split.., ..));
    set_weights(other_terms, &covariance.absorbed_terms, -1.0, level_slopes.get(split.., ..));
    set_weights(
        &factor.dependent_columns,
        &factor.independent_columns,
        -1.0,
        factor.coefficients.as_ref(),
    );

    let columns = design.multiply_matrix(job, transform.get(.., intercept_count..))?;
    let whitened = design.replace_numeric_columns(job, &columns)?;
    // The new design centers and scales `columns`, so the transform must too.
    for column in intercept_count..dense_term_count {
        let term = &whitened.terms[column];
        for weight in transform.col_mut(column).iter_mut() {
            *weight *= term.origin.scale * term.scale;
        }
        transform[(0, column)] -= term.origin.center * term.scale;
    }
    Ok((whitened, transform))
}

/// Factors the residual covariance of the whitened `candidates` given the whitened `independent`
/// terms.
///
/// `design` is the original design, `transform` is from `whiten_design`, and `covariance` is that
/// of the whitened design. The result omits candidates whose residual is within rounding error.
pub fn retest_dependent_terms(
    job: &Job,
    design: &Design,
    transform: &Mat,
    covariance: &PartialCovariance,
    independent: &[usize],
    candidates: &[usize],
) -> Result<PivotedCholesky> {
    let select_block = |rows, columns| covariance.select_terms(job, rows, columns);
    let whitening =
        Cholesky::new(job, &select_block(independent, independent)?)?.invert_lower(job)?;
    let loadings = multiply_matrices(
        job,
        whitening.as_ref(),
        select_block(independent, candidates)?.as_ref(),
    )?;
    let residual_covariance = select_block(candidates, candidates)?
        - multiply_matrices(job, loadings.transpose(), loadings.as_ref())?;
    let exceeds_rounding_error = |&i: &usize| {
        let sources = transform.col(candidates[i]).iter().zip(&design.terms);
        let error: f64 = sources.map(|(weight, source)| weight.abs() * source.rounding_error).sum();
        residual_covariance[(i, i)] > error.powi(2).max(SPAN_TOLERANCE)
    };
    let significant = Vec::from_iter((0..candidates.len()).filter(exceeds_rounding_error));
    let mut factor = PivotedCholesky::new(job, &residual_covariance, &significant, SPAN_TOLERANCE)?;
    for index in factor.independent_columns.iter_mut().chain(&mut factor.dependent_columns) {
        *index = candidates[*index];
    }
    Ok(factor)
}
