//! The caller's training data, and the mapping from its columns to terms.

use std::ops::Range;

use crate::data::{Labels, Matrix};

pub struct TrainingData<'a> {
    pub x: &'a Matrix<'a>,
    pub labels: Labels<'a>,
    pub class_count: usize,
    /// The number of levels of each column; 0 for a numeric column. Level 0 is the reference level,
    /// which has no term, except in the first factor of a model without an intercept.
    pub level_counts: &'a [usize],
    pub has_intercept: bool,
}

/// The terms of one categorical column.
pub struct FactorTerms {
    pub column: usize,
    /// The level of the first term: 1 if level 0 is the reference, else 0.
    pub first_level: usize,
    pub terms: Range<usize>,
}

impl FactorTerms {
    /// Converts a row's `code` to its level. The null code is the reference level.
    pub fn decode_level(&self, code: usize) -> usize {
        if self.terms.contains(&code) { code - self.terms.start + self.first_level } else { 0 }
    }
}

impl TrainingData<'_> {
    /// Returns the indices of the numeric columns, in the order of their terms.
    pub fn iter_numeric_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.level_counts.len()).filter(|&column| self.level_counts[column] == 0)
    }

    /// Returns the factors in the order of their terms.
    pub fn list_factors(&self) -> Vec<FactorTerms> {
        let column_count = self.level_counts.len();
        let mut columns = Vec::from_iter((0..column_count).filter(|&j| self.level_counts[j] > 0));
        let column_without_reference = columns.first().copied().filter(|_| !self.has_intercept);
        let mut next_term = usize::from(self.has_intercept) + column_count - columns.len();
        columns.sort_by_key(|&column| self.level_counts[column]);
        let assign_terms = |column| {
            let first_level = usize::from(Some(column) != column_without_reference);
            let first_term = next_term;
            next_term += self.level_counts[column] - first_level;
            FactorTerms { column, first_level, terms: first_term..next_term }
        };
        columns.into_iter().map(assign_terms).collect()
    }

    /// Returns whether the model has an intercept, or a factor whose indicators sum to 1.
    pub fn has_constant_term(&self) -> bool {
        self.has_intercept || self.level_counts.iter().any(|&level_count| level_count > 0)
    }
}
