//! Whitening transforms: matrices `W` with `W covariance W' = I`, also for collinear columns.

use super::covariance::Covariances;
use crate::error::{Error, Result};
use crate::math::linalg::{
    Mat, PivotedCholesky, RANK_TOLERANCE, SPAN_TOLERANCE, allocate_zeros, build_matrix,
    multiply_matrices, orthonormalize_columns, select_submatrix,
};
use crate::runtime::Job;

pub struct Whitening {
    /// The input columns, in the order of the columns of `matrix`.
    pub columns: Vec<usize>,
    /// `W`. It is lower triangular unless it includes a projection.
    pub matrix: Mat,
    /// The log determinant of the covariance.
    pub log_determinant: f64,
}

impl Whitening {
    /// Whitens the submatrix of `covariance` in `columns`. Returns `Error::Singular` for `class`
    /// unless the submatrix has full rank, ignoring variation below `rounding_errors`.
    pub fn new(
        job: &Job,
        covariance: &Mat,
        columns: &[usize],
        rounding_errors: &[f64],
        class: Option<usize>,
    ) -> Result<Self> {
        let factor =
            PivotedCholesky::with_noise(job, covariance, columns, RANK_TOLERANCE, rounding_errors)?;
        if !factor.dependent_columns.is_empty() {
            let columns =
                factor.find_collinear_columns(covariance, 0..factor.dependent_columns.len());
            return Err(Error::Singular { class, columns });
        }
        Ok(Self {
            columns: factor.independent_columns,
            matrix: factor.whitening,
            log_determinant: factor.log_determinant,
        })
    }

    /// Returns `matrix` with all `feature_count` columns in input order. Unused columns are 0.
    pub fn expand_columns(&self, job: &Job, feature_count: usize) -> Result<Mat> {
        let mut expanded = allocate_zeros(job, self.matrix.nrows(), feature_count)?;
        for (weights, &column) in self.matrix.col_iter().zip(&self.columns) {
            expanded.col_mut(column).copy_from(weights);
        }
        Ok(expanded)
    }
}

/// Whitens the covariance of each of `classes`, where `None` selects the pooled covariance. If one
/// is singular, retries in the subspace that the training rows span.
pub fn whiten_covariances(
    job: &Job,
    covariances: &Covariances,
    classes: &[Option<usize>],
) -> Result<Vec<Whitening>> {
    let classes_per_task =
        job.choose_rows_per_task(classes.len(), covariances.varying_columns.len().pow(3));
    let whiten_in_subspace = |subspace: Subspace| {
        let whiten_class = |&class: &Option<usize>| {
            let covariance = covariances.compute_matrix(job, class.unwrap_or(0))?;
            subspace.whiten_covariance(job, &covariance, class)
        };
        let task_whitenings = job.map(classes.chunks(classes_per_task), |task_classes| {
            task_classes.iter().map(whiten_class).collect()
        })?;
        Ok(task_whitenings.into_iter().flat_map(Vec::into_iter).collect())
    };
    match whiten_in_subspace(Subspace::from_varying_columns(covariances)) {
        Err(Error::Singular { class, .. }) => match Subspace::from_row_span(job, covariances) {
            Err(Error::Singular { columns, .. }) => Err(Error::Singular { class, columns }),
            subspace => whiten_in_subspace(subspace?),
        },
        result => result,
    }
}

/// A subspace that contains the centered training rows.
struct Subspace {
    varying_columns: Vec<usize>,
    /// A subset of `varying_columns` whose values determine a point of the subspace.
    independent_columns: Vec<usize>,
    /// The projection onto the subspace, orthogonal in standardized columns. Dropping the dependent
    /// columns instead would make predictions depend on the column order.
    projection: Option<Mat>,
    rounding_errors: Vec<f64>,
}

impl Subspace {
    /// Returns the subspace in which all nonconstant columns are independent.
    fn from_varying_columns(covariances: &Covariances) -> Self {
        Self {
            varying_columns: covariances.varying_columns.clone(),
            independent_columns: covariances.varying_columns.clone(),
            projection: None,
            rounding_errors: covariances.rounding_errors.clone(),
        }
    }

    /// Returns the span of the centered training rows.
    ///
    /// Linear relations are detected in the pooled covariance, because well-separated classes make
    /// the total covariance nearly singular. A relation that holds within the classes but not
    /// between them gives `Error::Singular`.
    fn from_row_span(job: &Job, covariances: &Covariances) -> Result<Self> {
        let full_space = Self::from_varying_columns(covariances);
        if covariances.has_shrinkage() {
            return Ok(full_space);
        }
        let Self { varying_columns, rounding_errors, .. } = &full_space;
        let pooled_covariance = covariances.compute_pooled_matrix(job)?;
        let factor = PivotedCholesky::with_noise(
            job,
            &pooled_covariance,
            varying_columns,
            SPAN_TOLERANCE,
            rounding_errors,
        )?;
        if factor.dependent_columns.is_empty() {
            return Ok(full_space);
        }

        // Each column of `relations` is a linear combination that is constant within each class.
        let feature_count = pooled_covariance.nrows();
        let relation_count = factor.dependent_columns.len();
        let mut relations = allocate_zeros(job, feature_count, relation_count)?;
        for (relation, &dependent_column) in factor.dependent_columns.iter().enumerate() {
            relations[(dependent_column, relation)] = -1.0;
            for (index, &column) in factor.independent_columns.iter().enumerate() {
                relations[(column, relation)] = factor.coefficients[(relation, index)];
            }
        }

        let stds = Vec::from_iter(covariances.total_variances.iter().map(|v| v.sqrt()));
        let between_residuals = covariances.between_factor.transpose() * &relations;
        let get_rounding_error =
            |r: usize| rounding_errors.get(factor.dependent_columns[r]).copied().unwrap_or(0.0);
        let is_violated = |&r: &usize| {
            let term_variances =
                relations.col(r).iter().zip(&stds).map(|(weight, std)| (weight * std).powi(2));
            let max_variance =
                (SPAN_TOLERANCE * term_variances.sum::<f64>()).max(get_rounding_error(r).powi(2));
            between_residuals.col(r).squared_norm_l2() > max_variance
        };
        let mut violated_relations = (0..relation_count).filter(is_violated).peekable();
        if violated_relations.peek().is_some() {
            let columns = factor.find_collinear_columns(&pooled_covariance, violated_relations);
            return Err(Error::Singular { class: None, columns });
        }

        // A dependent residual column is computed from the other columns, so it needs no
        // projection. Only residual columns have a rounding error.
        let projected_relations =
            Vec::from_iter((0..relation_count).filter(|&r| get_rounding_error(r) == 0.0));
        let normal_vectors =
            build_matrix(job, (feature_count, projected_relations.len()), |j, r| {
                relations[(j, projected_relations[r])] * stds[j]
            })?;
        let null_basis = orthonormalize_columns(job, normal_vectors)?;
        let null_projection = multiply_matrices(job, null_basis.as_ref(), null_basis.transpose())?;
        let projection = build_matrix(job, (feature_count, feature_count), |i, j| {
            if stds[j] > 0.0 {
                f64::from(i == j) - null_projection[(i, j)] * stds[i] / stds[j]
            } else {
                0.0
            }
        })?;
        Ok(Self {
            independent_columns: factor.independent_columns,
            projection: Some(projection),
            ..full_space
        })
    }

    /// Returns the transform that projects onto the subspace and whitens `covariance` in it.
    fn whiten_covariance(
        &self,
        job: &Job,
        covariance: &Mat,
        class: Option<usize>,
    ) -> Result<Whitening> {
        let columns = &self.independent_columns;
        let whitening = Whitening::new(job, covariance, columns, &self.rounding_errors, class)?;
        let Some(projection) = &self.projection else { return Ok(whitening) };
        let projection =
            select_submatrix(job, projection, &whitening.columns, &self.varying_columns)?;
        Ok(Whitening {
            columns: self.varying_columns.clone(),
            matrix: multiply_matrices(job, whitening.matrix.as_ref(), projection.as_ref())?,
            ..whitening
        })
    }
}
