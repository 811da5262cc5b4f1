//! A stand-in for another library's model, whose outputs arrive as the columns of the input.

use super::{Block, Link, Model, Output, Scratch};
use crate::error::{Result, check_values};
use crate::runtime::Job;

/// Operations to copy one value and pass it through the later stages of a plan.
const VALUE_COST: usize = 16;

/// Reads probabilities from the first `class_count` columns, and log probabilities from the last.
pub struct Precomputed {
    pub class_count: usize,
    /// If false, the input has only the columns that the plan reads.
    pub has_both_scales: bool,
}

impl Model for Precomputed {
    fn feature_count(&self) -> usize {
        self.class_count * (1 + usize::from(self.has_both_scales))
    }

    fn output_count(&self) -> usize {
        self.class_count
    }

    fn estimate_row_work(&self) -> usize {
        self.feature_count()
    }

    fn select_block_size(&self, job: &Job, row_count: usize) -> usize {
        job.choose_rows_per_task(row_count, VALUE_COST * self.feature_count())
    }

    fn predict(
        &self,
        _: &Job,
        block: &Block,
        scratch: &mut Scratch,
        mut output: Output,
    ) -> Result<()> {
        let values = block.features.read(block.rows.clone(), &mut scratch.features);
        check_values(!values.iter().fold(false, |has_nan, value| has_nan | value.is_nan()))?;
        let is_log = matches!(output, Output::Values { link: Link::LogProbabilities, .. });
        let first_column = if is_log { self.feature_count() - self.class_count } else { 0 };
        for (row_index, row) in values.chunks_exact(self.feature_count()).enumerate() {
            output.write_row(row_index, &row[first_column..][..self.class_count]);
        }
        Ok(())
    }
}
