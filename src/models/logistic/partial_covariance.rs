//! The covariance of the terms after regression on the intercept and on the levels of the diagonal
//! factor (the Frisch-Waugh-Lovell theorem). Those levels are absorbed: they cannot be collinear
//! with each other, so only the other terms need a dense rank-revealing factorization.
//!
//! The most frequent level is not absorbed. It is collinear with the rest if the reference level
//! has no weight, and without it the absorbed levels and the intercept are well conditioned.

use super::design::Design;
use crate::error::Result;
use crate::math::linalg::{
    Cholesky, Mat, PivotedCholesky, SPAN_TOLERANCE, build_matrix, multiply_matrices,
    select_submatrix,
};
use crate::runtime::Job;

pub struct PartialCovariance {
    /// The terms that are not absorbed, ascending: those of the corner, then at most one level.
    terms: Vec<usize>,
    /// The levels of the diagonal factor that are absorbed, ascending.
    pub absorbed_terms: Vec<usize>,
    /// With a row and a column for each of `terms`. Without an intercept, it is not centered.
    matrix: Mat,
    /// The variances of `terms` before the levels are absorbed.
    variances: Vec<f64>,
    /// The regression coefficients of `terms` (rows) on `absorbed_terms` (columns).
    slopes: Mat,
}

impl PartialCovariance {
    /// `gram` is the packed Gram matrix of `design`.
    pub fn new(job: &Job, design: &Design, gram: &Mat) -> Result<Self> {
        let corner_term_count = design.count_corner_terms();
        let total_weight = design.sum_weights();
        let mut absorbed_terms = Vec::from_iter(corner_term_count..design.term_count());
        absorbed_terms.retain(|&level| design.terms[level].scale > 0.0);
        let compare_frequencies =
            |&a: &usize, &b: &usize| design.terms[a].mean.total_cmp(&design.terms[b].mean);
        let most_frequent = absorbed_terms.iter().copied().max_by(compare_frequencies);
        absorbed_terms.retain(|&level| Some(level) != most_frequent);
        let terms = Vec::from_iter((0..corner_term_count).chain(most_frequent));
        let shape = (terms.len(), absorbed_terms.len());

        // The mean product of each term with each level's indicator, scaled to a mean square of 1.
        let level_norms = Vec::from_iter(
            absorbed_terms.iter().map(|&l| (gram[(l, corner_term_count)] / total_weight).sqrt()),
        );
        let loadings = build_matrix(job, shape, |i, l| {
            if i < corner_term_count {
                gram[(absorbed_terms[l], i)] / total_weight / level_norms[l]
            } else {
                0.0
            }
        })?;
        // With an intercept, the rows outside the absorbed levels are one more group.
        let outside_fraction = design.compute_weight_fraction_outside(&absorbed_terms);
        let outside_means = Vec::from_iter(terms.iter().enumerate().map(|(i, &term)| {
            let absorbed_sum: f64 = (0..absorbed_terms.len())
                .map(|l| loadings[(i, l)] * level_norms[l] / design.terms[absorbed_terms[l]].scale)
                .sum();
            let outside_sum = design.terms[term].mean - absorbed_sum;
            if design.has_intercept { outside_sum / outside_fraction } else { 0.0 }
        }));
        let mut matrix = build_matrix(job, (terms.len(), terms.len()), |i, j| {
            gram[(terms[i.max(j)], i.min(j))] / total_weight
                - outside_fraction * outside_means[i] * outside_means[j]
        })?;
        if !absorbed_terms.is_empty() {
            matrix -= multiply_matrices(job, loadings.as_ref(), loadings.transpose())?;
        }
        let slopes = build_matrix(job, shape, |i, l| {
            loadings[(i, l)] / level_norms[l]
                - outside_means[i] / design.terms[absorbed_terms[l]].scale
        })?;
        let variances = terms.iter().map(|&term| compute_covariance(design, gram, term, term));
        Ok(Self { variances: variances.collect(), terms, absorbed_terms, matrix, slopes })
    }

    /// Converts `terms` that are not absorbed to their indices in `self.terms`.
    fn find_indices(&self, terms: &[usize]) -> Vec<usize> {
        terms.iter().map(|&term| term.min(self.terms.len() - 1)).collect()
    }

    /// Returns the partial covariances of two lists of terms that are not absorbed.
    pub fn select_terms(&self, job: &Job, rows: &[usize], columns: &[usize]) -> Result<Mat> {
        select_submatrix(job, &self.matrix, &self.find_indices(rows), &self.find_indices(columns))
    }

    /// Returns the regression coefficients of `terms` (rows) on the absorbed levels (columns).
    pub fn select_slopes(&self, job: &Job, terms: &[usize]) -> Result<Mat> {
        let indices = self.find_indices(terms);
        build_matrix(job, (terms.len(), self.absorbed_terms.len()), |i, l| {
            self.slopes[(indices[i], l)]
        })
    }

    /// Splits the terms after the intercept into independent and dependent ones. In the result,
    /// `independent` ends with the absorbed levels, which `whitening` omits.
    ///
    /// Only a numeric term can be tested again row by row. So if a numeric term and a level are
    /// collinear, such as a sentinel value and its indicator, the numeric term is the dependent
    /// one.
    pub fn factor_terms(&self, job: &Job, design: &Design) -> Result<PivotedCholesky> {
        let mut candidates = Vec::from_iter(usize::from(design.has_intercept)..self.terms.len());
        let factor_candidates = |candidates: &[usize]| {
            PivotedCholesky::with_preferred_columns(
                job,
                &self.matrix,
                candidates,
                SPAN_TOLERANCE,
                design.dense_term_count,
            )
        };
        if self.terms.len() == design.count_corner_terms() {
            return factor_candidates(&candidates);
        }
        // `PivotedCholesky` compares a pivot with the partial variance, but rounding errors are
        // relative to the total variance. Pivots within those errors are excluded here.
        let is_noise = |&i: &usize| self.matrix[(i, i)] <= SPAN_TOLERANCE * self.variances[i];
        let mut excluded = Vec::from_iter(candidates.extract_if(.., |i| is_noise(i)));
        let mut factor = loop {
            let factor = factor_candidates(&candidates)?;
            let noisy_pivot = factor.whitening.row_iter().position(|weights| {
                let mut sources = weights.iter().zip(&factor.independent_columns);
                sources
                    .any(|(weight, &i)| weight * weight * self.variances[i] * SPAN_TOLERANCE > 1.0)
            });
            let Some(pivot) = noisy_pivot else { break factor };
            excluded.push(factor.independent_columns[pivot]);
            candidates.retain(|&i| i != factor.independent_columns[pivot]);
        };
        factor.dependent_columns.extend(excluded);
        for index in factor.independent_columns.iter_mut().chain(&mut factor.dependent_columns) {
            *index = self.terms[*index];
        }

        // Regress the dependent terms on the independent terms and on the absorbed levels.
        let (independent, dependent) = (&factor.independent_columns, &factor.dependent_columns);
        let term_slopes = Cholesky::new(job, &self.select_terms(job, independent, independent)?)?
            .solve_columns(job, self.select_terms(job, independent, dependent)?)?;
        let level_slopes = self.select_slopes(job, dependent)?
            - multiply_matrices(
                job,
                term_slopes.transpose(),
                self.select_slopes(job, independent)?.as_ref(),
            )?;
        let shape = (dependent.len(), independent.len() + self.absorbed_terms.len());
        factor.coefficients =
            build_matrix(job, shape, |i, j| match j.checked_sub(term_slopes.nrows()) {
                None => term_slopes[(j, i)],
                Some(level) => level_slopes[(i, level)],
            })?;
        factor.independent_columns.extend(&self.absorbed_terms);
        Ok(factor)
    }
}

/// Returns the covariance of two corner terms, or the variance of any term, from the packed `gram`.
/// Without an intercept, it is not centered.
pub fn compute_covariance(design: &Design, gram: &Mat, i: usize, j: usize) -> f64 {
    let mean_product =
        if design.has_intercept { design.terms[i].mean * design.terms[j].mean } else { 0.0 };
    gram[(i, j.min(design.count_corner_terms()))] / design.sum_weights() - mean_product
}
