//! Modified copies of a design: with fewer terms, fewer rows, other values or other scales.

use super::{Design, sum_by_class};
use crate::data::Matrix;
use crate::error::Result;
use crate::math::linalg::Mat;
use crate::runtime::Job;
use crate::runtime::memory::{AlignedBuffer, check_available_memory};

impl Design {
    /// Returns the design of `terms`, which must be ascending and include any intercept.
    pub fn select_terms(&self, terms: &[usize]) -> Result<Self> {
        let row_count = self.block_row_count;
        let dense_term_count = terms.partition_point(|&term| term < self.dense_term_count);
        self.check_memory_for_copy(dense_term_count)?;
        let mut values = AlignedBuffer::zeroed(self.weights.len() * dense_term_count)?;
        for (index, column) in values.chunks_mut(row_count).enumerate() {
            let block_index = index / dense_term_count;
            let term = terms[index % dense_term_count];
            let start = (block_index * self.dense_term_count + term) * row_count;
            column.copy_from_slice(&self.values[start..][..row_count]);
        }
        let null_code = terms.len() as u32;
        let mut new_codes = vec![null_code; self.term_count() + 1];
        for (&term, new_code) in terms.iter().zip(0..) {
            new_codes[term] = new_code;
        }
        let corner_term_count = self.count_corner_terms();
        Ok(Self {
            terms: terms.iter().map(|&term| self.terms[term]).collect(),
            dense_term_count,
            diagonal_term_count: terms.iter().filter(|&&term| term >= corner_term_count).count(),
            values,
            codes: self.codes.iter().map(|&code| new_codes[code as usize]).collect(),
            weights: self.weights.clone(),
            labels: self.labels.clone(),
            class_weights: self.class_weights.clone(),
            ..*self
        })
    }

    /// Returns the design with `columns` as the raw values of its numeric terms.
    pub fn replace_numeric_columns(&self, job: &Job, columns: &Mat) -> Result<Self> {
        self.check_memory_for_copy(self.dense_term_count)?;
        let mut design = Self {
            terms: Vec::new(),
            values: AlignedBuffer::zeroed(self.values.len())?,
            codes: self.codes.clone(),
            weights: self.weights.clone(),
            labels: self.labels.clone(),
            class_weights: self.class_weights.clone(),
            ..*self
        };
        let indices = Vec::from_iter(0..columns.ncols());
        let x = Matrix::Columns(indices.iter().map(|&j| columns.col_as_slice(j).into()).collect());
        design.add_dense_terms(job, &x, &indices)?;
        // A linear combination of sparse columns is tiny in the rows where they are 0. Its other
        // values are not outliers, so cap `max_abs / robust_scale` at the maximum in `self`.
        let max_ratio =
            self.terms.iter().map(|term| term.max_abs / term.robust_scale).fold(1.0, f64::max);
        for term in &mut design.terms {
            term.robust_scale = term.robust_scale.max(term.max_abs / max_ratio);
        }
        design.terms.extend(&self.terms[self.dense_term_count..]);
        Ok(design)
    }

    /// Returns the design with each standardized term divided by `Term::select_robust_unit`.
    pub fn to_robust_units(&self) -> Result<Self> {
        let mut design = self.select_terms(&Vec::from_iter(0..self.term_count()))?;
        for term in &mut design.terms {
            let unit = term.select_robust_unit();
            term.scale /= unit;
            term.mean /= unit;
            term.max_abs /= unit;
            term.robust_scale /= unit;
            term.rounding_error /= unit;
        }
        Ok(design)
    }

    /// Returns the design of every `stride`-th block of rows, with unchanged `terms`.
    pub fn subsample_blocks(&self, stride: usize) -> Result<Self> {
        let iter_sampled_blocks =
            || (0..self.count_blocks()).step_by(stride).map(|index| self.get_block(index));
        // Codes, weights and labels count twice, because their vectors grow by doubling.
        let row_bytes = 8 * self.dense_term_count + 8 * self.factor_count + 24;
        check_available_memory(self.weights.len() / stride * row_bytes)?;
        let row_count = iter_sampled_blocks().len() * self.block_row_count;
        let mut values = AlignedBuffer::zeroed(row_count * self.dense_term_count)?;
        let destinations = values.chunks_mut(self.block_row_count * self.dense_term_count.max(1));
        for (destination, block) in destinations.zip(iter_sampled_blocks()) {
            destination.copy_from_slice(block.flat_values);
        }
        let weights =
            Vec::from_iter(iter_sampled_blocks().flat_map(|block| block.weights).copied());
        let labels = Vec::from_iter(iter_sampled_blocks().flat_map(|block| block.labels).copied());
        Ok(Self {
            terms: self.terms.clone(),
            values,
            codes: iter_sampled_blocks().flat_map(|block| block.codes).copied().collect(),
            class_weights: sum_by_class(&labels, &weights, self.class_count),
            weights,
            labels,
            ..*self
        })
    }
}
