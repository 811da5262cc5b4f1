//! Computes many small Gram matrices as one matrix product.
//!
//! With P[row, (i, j)] = x[row, i] x[row, j], and W[row, g] the row's weight in Gram matrix g,
//! column g of P' W is the lower triangle of that matrix. One such matrix alone would not fill a
//! SIMD tile.

use super::design::{Block, Design};
use crate::error::Result;
use crate::math::linalg::{Mat, add_product};
use crate::runtime::{Job, split_range};

/// With more terms, or with fewer Gram matrices, separate products are as fast.
const MAX_TERM_COUNT: usize = 32;
const MIN_GRAM_COUNT: usize = 10;
/// The number of columns of W in memory at a time.
const MAX_BATCH_SIZE: usize = 96;

pub struct BatchedGrams {
    /// The indices (i, j) of a lower triangle.
    entries: Vec<(usize, usize)>,
    /// P, for one block of rows.
    term_products: Mat,
    /// One batch of columns of W, for one block of rows.
    row_weights: Mat,
    /// P' W, summed over the blocks.
    sums: Mat,
}

impl BatchedGrams {
    /// Returns `None` if `design` has a factor, or if batching would not be faster.
    pub fn try_new(design: &Design, gram_count: usize) -> Option<Self> {
        let Design { dense_term_count, factor_count, block_row_count, .. } = *design;
        if factor_count > 0 || dense_term_count > MAX_TERM_COUNT || gram_count < MIN_GRAM_COUNT {
            return None;
        }
        let entries =
            Vec::from_iter((0..dense_term_count).flat_map(|i| (0..=i).map(move |j| (i, j))));
        Some(Self {
            term_products: Mat::zeros(block_row_count, entries.len()),
            row_weights: Mat::zeros(block_row_count, gram_count.min(MAX_BATCH_SIZE)),
            sums: Mat::zeros(entries.len(), gram_count),
            entries,
        })
    }

    /// Accumulates `block`. `write_row_weights(g, output)` writes column g of W.
    #[inline(always)]
    pub fn add_block(
        &mut self,
        job: &Job,
        block: &Block,
        write_row_weights: impl Fn(usize, &mut [f64]),
    ) -> Result<()> {
        for (entry_index, &(i, j)) in self.entries.iter().enumerate() {
            let operands = block.get_column(i).iter().zip(block.get_column(j));
            let products = self.term_products.col_as_slice_mut(entry_index).iter_mut();
            products.zip(operands).for_each(|(product, (a, b))| *product = a * b);
        }
        for batch in split_range(0..self.sums.ncols(), MAX_BATCH_SIZE) {
            job.check_interrupt()?;
            for (column, gram_index) in batch.clone().enumerate() {
                write_row_weights(gram_index, self.row_weights.col_as_slice_mut(column));
            }
            let row_weights = self.row_weights.get(.., ..batch.len());
            add_product(self.sums.get_mut(.., batch), self.term_products.transpose(), row_weights);
        }
        Ok(())
    }

    pub fn write_lower_triangles(&self, grams: &mut [Mat]) {
        for (gram, sums) in grams.iter_mut().zip(self.sums.col_iter()) {
            for (&entry, &sum) in self.entries.iter().zip(sums.iter()) {
                gram[entry] = sum;
            }
        }
    }
}
