//! Matrix products with one block of rows of a design. Factors are never one-hot encoded.
//!
//! X is the block's stored values. Every matrix that is indexed by term has one more row, for the
//! null code, so that the loops over codes need no branch.

use std::ops::Range;

use crate::math::linalg::{Mat, MatRef, add_lower_product, add_product};

pub struct Block<'a> {
    /// The dense terms.
    pub values: MatRef<'a>,
    /// `values` as a column-major slice.
    pub(super) flat_values: &'a [f64],
    pub(super) codes: &'a [u32],
    /// The codes of the diagonal factor, which are the last of `codes`; empty without one.
    pub diagonal_codes: &'a [u32],
    pub(super) diagonal_terms: Range<usize>,
    pub weights: &'a [f64],
    pub labels: &'a [u32],
}

impl Block<'_> {
    /// Returns the stored values of a dense `term`.
    pub fn get_column(&self, term: usize) -> &[f64] {
        let row_count = self.weights.len();
        &self.flat_values[term * row_count..][..row_count]
    }

    /// Returns the codes of each factor.
    pub fn iter_factor_codes(&self) -> impl Iterator<Item = &[u32]> {
        self.codes.chunks(self.weights.len())
    }

    /// Returns the term of the diagonal factor that is 1 in `row`, if any.
    pub fn get_diagonal_term(&self, row: usize) -> Option<usize> {
        let code = self.diagonal_codes.get(row).map(|&code| code as usize);
        code.filter(|code| self.diagonal_terms.contains(code))
    }

    /// Writes the corner terms of `row`. `output` needs one more element, as scratch.
    pub fn copy_corner_terms(&self, row: usize, output: &mut [f64]) {
        output.fill(0.0);
        for (element, value) in output.iter_mut().zip(self.values.row(row).iter()) {
            *element = *value;
        }
        for codes in self.iter_factor_codes() {
            output[self.diagonal_terms.start.min(codes[row] as usize)] = 1.0;
        }
    }

    /// Computes `output` = X `coefficients`.
    #[inline(always)]
    pub fn multiply_matrix(&self, coefficients: &Mat, output: &mut Mat) {
        output.fill(0.0);
        add_product(output.as_mut(), self.values, coefficients.get(..self.values.ncols(), ..));
        for codes in self.iter_factor_codes() {
            for column in 0..coefficients.ncols() {
                let effects = coefficients.col_as_slice(column);
                for (score, &code) in output.col_as_slice_mut(column).iter_mut().zip(codes) {
                    *score += effects[code as usize];
                }
            }
        }
    }

    /// Computes `sums` += X' `matrix`.
    #[inline(always)]
    pub fn add_transposed_product(&self, matrix: &Mat, sums: &mut Mat) {
        let dense_sums = sums.get_mut(..self.values.ncols(), ..);
        add_product(dense_sums, self.values.transpose(), matrix.as_ref());
        self.add_level_sums(matrix, sums);
    }

    /// Adds each row of `matrix` to the rows of `sums` that the row's codes index.
    #[inline(always)]
    fn add_level_sums(&self, matrix: &Mat, sums: &mut Mat) {
        for codes in self.iter_factor_codes() {
            for column in 0..matrix.ncols() {
                let column_sums = sums.col_as_slice_mut(column);
                for (&code, value) in codes.iter().zip(matrix.col_as_slice(column)) {
                    column_sums[code as usize] += value;
                }
            }
        }
    }

    /// Adds X' diag(`weights`) X to the lower triangle of a packed `gram`, which needs one more row
    /// and column for the null code. `weighted_values` is diag(`weights`) `values`.
    #[inline(always)]
    pub fn add_gram(&self, weights: &[f64], weighted_values: &Mat, gram: &mut Mat) {
        let dense_term_count = self.values.ncols();
        let dense_gram = gram.get_mut(..dense_term_count, ..dense_term_count);
        add_lower_product(dense_gram, self.values.transpose(), weighted_values.as_ref());
        self.add_level_sums(weighted_values, gram);

        let last_column = gram.ncols() - 1;
        let corner_codes = &self.codes[..self.codes.len() - self.diagonal_codes.len()];
        let corner_factors = corner_codes.chunks(weights.len());
        for (factor_index, row_codes) in self.iter_factor_codes().enumerate() {
            for column_codes in corner_factors.clone().take(factor_index + 1) {
                for ((&i, &j), weight) in row_codes.iter().zip(column_codes).zip(weights) {
                    gram[(i as usize, last_column.min(j as usize))] += weight;
                }
            }
        }
        let diagonal = gram.col_as_slice_mut(self.diagonal_terms.start);
        for (&code, weight) in self.diagonal_codes.iter().zip(weights) {
            diagonal[code as usize] += weight;
        }
    }
}
