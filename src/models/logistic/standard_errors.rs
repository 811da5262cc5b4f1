//! Wald standard errors of the original terms, from a root of the covariance in the fitted basis.

use super::arrowhead::InverseRoot;
use super::basis::Basis;
use super::design::Design;
use crate::error::Result;
use crate::math::linalg::{Mat, build_matrix};
use crate::runtime::Job;

/// Returns `Estimate::standard_errors` for the covariance `variance_scale` R'R, where R is `root`.
pub fn compute_standard_errors(
    job: &Job,
    design: &Design,
    basis: &Basis,
    root: &InverseRoot,
    variance_scale: f64,
) -> Result<Mat> {
    let rank = basis.rank();
    let mut standard_errors = Mat::zeros(design.term_count(), design.class_count - 1);
    for (column, class) in standard_errors.col_iter_mut().zip(1..) {
        // Converts each row of R to a column of contrasts of `class` with class 0.
        let compute_contrasts = |rows: &Mat| {
            build_matrix(job, (rank, rows.nrows()), |term, i| match design.class_count {
                2 => rows[(i, term)],
                _ => rows[(i, class * rank + term)] - rows[(i, term)],
            })
        };
        // The dense rows of R transform as the coefficients do.
        let dense_root = basis.expand_columns(job, design, compute_contrasts(&root.dense_rows)?)?;
        let mut dense_root = design.apply_term_scales(dense_root);
        design.uncenter_intercept(&mut dense_root);

        // The other rows add an independent variance to each level. Whitening does not affect
        // those.
        let level_root = compute_contrasts(&root.level_rows)?;
        let mut level_variances =
            Vec::from_iter(level_root.row_iter().map(|row| row.squared_norm_l2()));
        if let Some(null_space) = &basis.null_space {
            level_variances = null_space.propagate_variances(job, design, &level_variances)?;
        }
        for (term, standard_error) in column.iter_mut().enumerate() {
            let level_error = level_variances[term].sqrt() * design.terms[term].scale;
            *standard_error =
                dense_root.row(term).norm_l2().hypot(level_error) * variance_scale.sqrt();
        }
    }
    Ok(standard_errors)
}
