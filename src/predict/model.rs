//! The interface between an inference plan and a fitted model.

use std::ops::Range;

use super::Output;
use crate::data::Matrix;
use crate::error::Result;
use crate::runtime::Job;

/// Consecutive rows of a table.
pub struct Block<'a> {
    pub features: &'a Matrix<'a>,
    /// Starts at a multiple of the model's block size.
    pub rows: Range<usize>,
}

/// Buffers that one thread reuses from block to block. Their contents are unspecified.
#[derive(Default)]
pub struct Scratch {
    /// The block's features, converted to row-major `f64`.
    pub features: Vec<f64>,
    /// The block's features in the model's own encoding.
    pub encoded_features: Vec<u64>,
    /// The memory of the binned tree kernel.
    pub binned_columns: Vec<u64>,
    /// Accumulators for each row.
    pub sums: Vec<f64>,
}

/// A fitted function from the features of a row to one score for each class or output.
pub trait Model: Send + Sync {
    fn feature_count(&self) -> usize;

    fn output_count(&self) -> usize;

    /// Estimates the number of values that scoring one row reads.
    fn estimate_row_work(&self) -> usize;

    /// Returns the number of rows in a block. The results must not depend on it.
    fn select_block_size(&self, job: &Job, row_count: usize) -> usize;

    /// Scores `block` on the calling thread, and writes one row of `output` for each of its rows.
    fn predict(
        &self,
        job: &Job,
        block: &Block,
        scratch: &mut Scratch,
        output: Output,
    ) -> Result<()>;
}
