//! The null space of a design with collinear terms: the directions that change no score.
//!
//! If the dependent terms are A times the independent ones, those directions are the columns of
//! N = [-A'; I]. Of all coefficients with the same scores as the fitted b, those of minimum norm
//! are [b; 0] + N P b, where P = (I + A A')⁻¹ A.

use super::design::Design;
use crate::error::Result;
use crate::math::linalg::{Cholesky, Mat, MatRef, allocate_zeros, build_matrix, multiply_matrices};
use crate::runtime::Job;

pub struct NullSpace {
    independent_terms: Vec<usize>,
    dependent_terms: Vec<usize>,
    /// A, for terms that are centered on their means if there is an intercept.
    combinations: Mat,
    /// P.
    projection: Mat,
}

impl NullSpace {
    /// Terms in neither list are ignored, and get the coefficient 0.
    pub fn new(
        job: &Job,
        independent_terms: Vec<usize>,
        dependent_terms: Vec<usize>,
        combinations: Mat,
    ) -> Result<Self> {
        // Returns (I + M M')⁻¹ M for the matrix M.
        let solve_regularized = |matrix: MatRef| {
            let mut gram = multiply_matrices(job, matrix, matrix.transpose())?;
            for i in 0..gram.nrows() {
                gram[(i, i)] += 1.0;
            }
            let columns = build_matrix(job, matrix.shape(), |i, j| matrix[(i, j)])?;
            Cholesky::new(job, &gram)?.solve_columns(job, columns)
        };
        // P is also A (I + A'A)⁻¹, so solve the smaller of the two systems.
        let projection = if dependent_terms.len() <= independent_terms.len() {
            solve_regularized(combinations.as_ref())?
        } else {
            let transposed = solve_regularized(combinations.transpose())?;
            build_matrix(job, combinations.shape(), |i, j| transposed[(j, i)])?
        };
        Ok(Self { independent_terms, dependent_terms, combinations, projection })
    }

    /// Converts columns of coefficients of the independent terms to those of all terms.
    pub fn minimize_norm(&self, job: &Job, design: &Design, fitted: &Mat) -> Result<Mat> {
        let coordinates = multiply_matrices(job, self.projection.as_ref(), fitted.as_ref())?;
        let mut coefficients = self.multiply_basis(job, design, &coordinates)?;
        for column in 0..fitted.ncols() {
            for (&term, value) in self.independent_terms.iter().zip(fitted.col_as_slice(column)) {
                coefficients[(term, column)] += value;
            }
        }
        Ok(coefficients)
    }

    /// Returns the variance of each term's coefficient after `minimize_norm`, with the intercept
    /// at x = 0, from the `variances` of uncorrelated coefficients of levels.
    pub fn propagate_variances(
        &self,
        job: &Job,
        design: &Design,
        variances: &[f64],
    ) -> Result<Vec<f64>> {
        if design.diagonal_term_count == 0 {
            return Ok(vec![0.0; design.term_count()]);
        }
        let multiply_uncentered_basis = |coordinates: Mat| {
            let mut directions = self.multiply_basis(job, design, &coordinates)?;
            for mut column in directions.col_iter_mut().filter(|_| design.has_intercept) {
                let terms = column.as_ref().iter().zip(&design.terms);
                column[0] -=
                    terms.map(|(v, term)| v * term.scale * term.origin.center).sum::<f64>();
            }
            Ok(directions)
        };
        // With V = diag(variances), this is the diagonal of V + 2 N P V + N (P V P') N'.
        let projection = &self.projection;
        let nullity = self.dependent_terms.len();
        let weighted_projection =
            build_matrix(job, projection.shape(), |i, j| projection[(i, j)] * variances[j])?;
        let basis = multiply_uncentered_basis(build_matrix(job, (nullity, nullity), |i, j| {
            (i == j).into()
        })?)?;
        let basis_covariance = multiply_uncentered_basis(multiply_matrices(
            job,
            weighted_projection.as_ref(),
            projection.transpose(),
        )?)?;
        let rows = basis.row_iter().zip(basis_covariance.row_iter());
        let mut propagated = Vec::from_iter(rows.map(|(left, right)| left * right.transpose()));
        for (index, &term) in self.independent_terms.iter().enumerate() {
            propagated[term] +=
                variances[index] + 2.0 * (basis.row(term) * weighted_projection.col(index));
        }
        Ok(propagated.into_iter().map(|variance: f64| variance.max(0.0)).collect())
    }

    /// Returns N `coordinates`, with the intercept that keeps the score at the mean unchanged.
    fn multiply_basis(&self, job: &Job, design: &Design, coordinates: &Mat) -> Result<Mat> {
        let offsets = multiply_matrices(job, self.combinations.transpose(), coordinates.as_ref())?;
        let mut directions = allocate_zeros(job, design.term_count(), coordinates.ncols())?;
        for column in 0..coordinates.ncols() {
            let direction = directions.col_as_slice_mut(column);
            for (&term, value) in self.independent_terms.iter().zip(offsets.col_as_slice(column)) {
                direction[term] = -value;
            }
            for (&term, value) in self.dependent_terms.iter().zip(coordinates.col_as_slice(column))
            {
                direction[term] = *value;
            }
            if design.has_intercept {
                let terms = design.terms.iter().zip(&*direction);
                direction[0] -= terms.map(|(term, value)| term.mean * value).sum::<f64>();
            }
        }
        Ok(directions)
    }
}
