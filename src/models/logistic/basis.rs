//! Selects a well-conditioned basis for terms that are collinear or nearly collinear.
//!
//! The fit uses a linearly independent subset of the terms. Its coefficients are then expanded to
//! all terms, as the minimum-norm standardized coefficients with the same training scores. This
//! projects a new row onto the span of the training rows, as LDA does, and favors no column.
//!
//! A Gram matrix cannot resolve a residual below 1e-6 of a term's norm, although that may be all
//! the information in a power of a calendar year. So such terms are whitened row by row and tested
//! again, and only a residual within rounding error counts as 0.

use super::arrowhead::Arrowhead;
use super::data_pass::{DataPass, GramKind};
use super::design::Design;
use super::null_space::NullSpace;
use super::objective::{Penalty, Problem};
use super::partial_covariance::PartialCovariance;
use super::whitening::{retest_dependent_terms, whiten_design};
use crate::error::Result;
use crate::math::linalg::{
    Mat, PivotedCholesky, allocate_zeros, multiply_matrices, select_submatrix,
};
use crate::runtime::Job;

/// The entry of the whitening matrix above which the Hessian of the original terms would be too
/// ill-conditioned.
const MAX_WHITENING_ENTRY: f64 = 1e3;

pub struct Basis {
    /// The design to fit; `None` if it is the original one.
    pub transformed_design: Option<Design>,
    /// The Gram matrix of the design to fit.
    pub gram: Arrowhead,
    /// Ascending, and including any intercept.
    independent_terms: Vec<usize>,
    /// Column j expresses whitened dense term j in `independent_terms`; `None` without whitening.
    transform: Option<Mat>,
    /// `None` if no term is dependent.
    pub null_space: Option<NullSpace>,
}

/// The results of `whiten_design` and `retest_dependent_terms`.
struct Whitening {
    design: Design,
    transform: Mat,
    retest: PivotedCholesky,
}

impl Basis {
    pub fn new(job: &Job, design: &Design) -> Result<Self> {
        let intercept_count = usize::from(design.has_intercept);
        let mut gram = compute_packed_gram(job, design)?;
        let covariance = PartialCovariance::new(job, design, &gram)?;
        let factor = covariance.factor_terms(job, design)?;
        let mut independent_terms =
            Vec::from_iter((0..intercept_count).chain(factor.independent_columns.iter().copied()));

        // The nonconstant numeric terms that appear dependent. The rank cannot exceed the row
        // count.
        let mut retest_terms = factor.dependent_columns.clone();
        retest_terms
            .retain(|&term| term < design.dense_term_count && design.terms[term].scale > 0.0);
        if independent_terms.len() >= design.count_weighted_rows() {
            retest_terms.clear();
        }
        let is_ill_conditioned = is_ill_conditioned(design, &factor);
        let has_numeric_terms = design.dense_term_count > intercept_count;
        let mut whitening = None;
        if has_numeric_terms && (!retest_terms.is_empty() || is_ill_conditioned) {
            let (whitened, transform) = whiten_design(job, design, &factor, &gram, &covariance)?;
            let whitened_gram = compute_packed_gram(job, &whitened)?;
            let whitened_covariance = PartialCovariance::new(job, &whitened, &whitened_gram)?;
            let unabsorbed_terms = &factor.independent_columns[..factor.whitening.ncols()];
            let retest = retest_dependent_terms(
                job,
                design,
                &transform,
                &whitened_covariance,
                unabsorbed_terms,
                &retest_terms,
            )?;
            independent_terms.extend(&retest.independent_columns);
            // Exact dependencies, such as duplicates or a full set of dummies, need no whitening.
            if is_ill_conditioned || !retest.independent_columns.is_empty() {
                gram = whitened_gram;
                whitening = Some(Whitening { design: whitened, transform, retest });
            }
        }
        independent_terms.sort_unstable();

        let null_space = (independent_terms.len() < design.term_count())
            .then(|| find_null_space(job, design, &independent_terms, &factor, whitening.as_ref()))
            .transpose()?;
        let (whitened, transform) = whitening.map(|w| (w.design, w.transform)).unzip();
        let transformed_design = if null_space.is_some() {
            Some(whitened.as_ref().unwrap_or(design).select_terms(&independent_terms)?)
        } else {
            whitened
        };

        let fitted = transformed_design.as_ref().unwrap_or(design);
        let select_independent = |matrix: &Mat, column_count: usize| {
            // A packed Gram matrix has one column for all levels of the diagonal factor.
            let find_column = |&term: &usize| term.min(matrix.ncols() - 1);
            let columns = Vec::from_iter(independent_terms[..column_count].iter().map(find_column));
            select_submatrix(job, matrix, &independent_terms, &columns)
        };
        let transform = transform
            .map(|matrix| select_independent(&matrix, fitted.dense_term_count))
            .transpose()?;
        let gram = select_independent(&gram, fitted.count_gram_columns())?;
        let gram = Arrowhead::from_gram(job, fitted, gram)?;
        Ok(Self { transformed_design, gram, independent_terms, transform, null_space })
    }

    pub fn rank(&self) -> usize {
        self.independent_terms.len()
    }

    /// Returns the unpenalized problem in this basis. `design` is the original design.
    pub fn build_problem<'a>(&'a self, job: &'a Job, design: &'a Design) -> Problem<'a> {
        Problem::new(job, self.transformed_design.as_ref().unwrap_or(design), Penalty::default())
    }

    /// Reverts any whitening, which would spread an outlier over several terms. Converts the
    /// `coefficients` of a binary model accordingly, but does not update `gram`.
    pub fn remove_whitening(
        &mut self,
        job: &Job,
        design: &Design,
        coefficients: Option<&mut [f64]>,
    ) -> Result<()> {
        if self.transform.is_none() {
            return Ok(());
        }
        if let Some(coefficients) = coefficients {
            let column = Mat::from_fn(coefficients.len(), 1, |term, _| coefficients[term]);
            coefficients.copy_from_slice(self.apply_transform(job, column)?.col_as_slice(0));
        }
        self.transformed_design = Some(design.select_terms(&self.independent_terms)?);
        self.transform = None;
        Ok(())
    }

    /// Converts a coefficient vector in this basis to a matrix with a row for each term of
    /// `design`.
    pub fn expand_coefficients(
        &self,
        job: &Job,
        design: &Design,
        coefficients: &[f64],
    ) -> Result<Mat> {
        let columns = self.build_problem(job, design).as_matrix(coefficients).to_owned();
        self.expand_columns(job, design, columns)
    }

    /// Converts `columns` of coefficients in this basis to coefficients of all terms of `design`.
    pub fn expand_columns(&self, job: &Job, design: &Design, columns: Mat) -> Result<Mat> {
        let columns = self.apply_transform(job, columns)?;
        match &self.null_space {
            Some(null_space) => null_space.minimize_norm(job, design, &columns),
            None => Ok(columns),
        }
    }

    /// Converts `columns` of coefficients in this basis to coefficients of `independent_terms`.
    fn apply_transform(&self, job: &Job, mut columns: Mat) -> Result<Mat> {
        if let Some(transform) = &self.transform {
            let dense_term_count = transform.ncols();
            let transformed =
                multiply_matrices(job, transform.as_ref(), columns.get(..dense_term_count, ..))?;
            columns.get_mut(..dense_term_count, ..).fill(0.0);
            columns += transformed;
        }
        Ok(columns)
    }
}

/// Returns Σ w x x', in the packed form of `PassSums::grams`.
fn compute_packed_gram(job: &Job, design: &Design) -> Result<Mat> {
    let coefficients = Mat::zeros(design.term_count(), 1);
    let pass = DataPass {
        design,
        coefficients: coefficients.as_ref(),
        gram_kinds: &[GramKind::SampleWeighted],
        leverage_root: None,
        probes: None,
    };
    Ok(pass.compute_sums(job)?.grams.remove(0))
}

/// Returns whether whitening the independent terms takes an entry above `MAX_WHITENING_ENTRY`,
/// relative to the norm of the term.
fn is_ill_conditioned(design: &Design, factor: &PivotedCholesky) -> bool {
    factor.whitening.col_iter().zip(&factor.independent_columns).any(|(column, &term)| {
        // Without an intercept, the norm of a term includes its mean.
        let norm = if design.has_intercept { 1.0 } else { design.terms[term].mean.hypot(1.0) };
        column.norm_max() * norm > MAX_WHITENING_ENTRY
    })
}

/// Expresses each dependent term, centered on its mean, as a combination of `independent_terms`.
fn find_null_space(
    job: &Job,
    design: &Design,
    independent_terms: &[usize],
    factor: &PivotedCholesky,
    whitening: Option<&Whitening>,
) -> Result<NullSpace> {
    let is_dependent = |term: usize| {
        design.terms[term].scale > 0.0 && independent_terms.binary_search(&term).is_err()
    };
    let (factor_rows, dependent_terms): (Vec<_>, Vec<usize>) = factor
        .coefficients
        .row_iter()
        .zip(&factor.dependent_columns)
        .filter(|(_, term)| is_dependent(**term))
        .unzip();
    let mut combinations = allocate_zeros(job, dependent_terms.len(), independent_terms.len())?;
    for (factor_column, source) in factor.independent_columns.iter().enumerate() {
        let column = independent_terms.partition_point(|term| term < source);
        for (entry, row) in combinations.col_as_slice_mut(column).iter_mut().zip(&factor_rows) {
            *entry = row[factor_column];
        }
    }
    if let Some(Whitening { transform, retest, .. }) = whitening {
        let intercept_count = usize::from(design.has_intercept);
        // The residual of `term` is a combination of the residuals that the retest found
        // independent.
        for (weights, &term) in retest.coefficients.row_iter().zip(&retest.dependent_columns) {
            let row = dependent_terms.iter().position(|&other| other == term);
            let Some(row) = row.filter(|_| transform[(term, term)] != 0.0) else { continue };
            for (weight, &residual_term) in weights.iter().zip(&retest.independent_columns) {
                for (column, &source) in independent_terms.iter().enumerate().skip(intercept_count)
                {
                    combinations[(row, column)] +=
                        weight * transform[(source, residual_term)] / transform[(term, term)];
                }
            }
        }
    }
    NullSpace::new(job, independent_terms.to_vec(), dependent_terms, combinations)
}

#[cfg(test)]
mod tests {
    use super::super::test_data::{Dataset, assert_all_close, create_job};
    use super::*;

    #[test]
    fn duplicate_columns_each_get_half_the_coefficient() {
        let job = &create_job(1);
        let mut dataset = Dataset::generate(50, &[0, 0], 2);
        let original = dataset.fit_estimate(job, Penalty::default()).coefficients;
        dataset.columns.push(dataset.columns[0].clone());
        dataset.level_counts.push(0);
        let actual = dataset.fit_estimate(job, Penalty::default()).coefficients;
        let half = original[(1, 0)] / 2.0;
        let expected = [original[(0, 0)], half, original[(2, 0)], half];
        assert_all_close(actual.col_as_slice(0), &expected, 1e-9);
    }

    #[test]
    fn powers_of_calendar_year_have_full_rank() {
        let job = &create_job(1);
        let mut dataset = Dataset::generate(30, &[0; 4], 2);
        for (column, exponent) in dataset.columns.iter_mut().zip(1..) {
            *column = (1990..2020).map(|year| f64::from(year).powi(exponent)).collect();
        }
        let basis = Basis::new(job, &dataset.build_design(job)).unwrap();
        assert_eq!(basis.rank(), 5);
        assert!(basis.transform.is_some());
    }
}
