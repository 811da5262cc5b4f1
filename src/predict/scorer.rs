//! Models that score a tile of rows at a time: load, validate, score, apply the link, store.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::tile_link::{apply_link, find_class_indices};
use super::{Block, Model, Output, Scratch};
use crate::data::tiles::{TileReader, store_rows};
use crate::error::{Error, Result};
use crate::runtime::Job;
use crate::simd::{Lanes, MAX_LANE_COUNT};

/// Operations to load and validate one feature, and to apply the link to one score.
const FEATURE_COST: usize = 4;
const LINK_COST: usize = 30;
/// Vectorized operations that take about as long as reading one value from memory.
const OPERATIONS_PER_READ: usize = 16;

/// Maps the columns of a tile, which has one row in each lane, to the rows' scores.
pub trait Scorer: Send + Sync {
    fn input_count(&self) -> usize;

    fn score_count(&self) -> usize;

    /// Estimates the arithmetic operations for one row.
    fn estimate_cost(&self) -> usize;

    /// Writes `scores`, and may overwrite `tile`. `scratch` persists from one tile to the next.
    fn score<S: Simd>(
        &self,
        simd: S,
        tile: &mut [Lanes<S>],
        scratch: &mut Vec<Lanes<S>>,
        scores: &mut [Lanes<S>],
    ) -> Result<()>;
}

impl<T: Scorer> Model for T {
    fn feature_count(&self) -> usize {
        self.input_count()
    }

    fn output_count(&self) -> usize {
        self.score_count()
    }

    fn estimate_row_work(&self) -> usize {
        self.input_count() + self.estimate_cost() / OPERATIONS_PER_READ
    }

    fn select_block_size(&self, job: &Job, row_count: usize) -> usize {
        let overhead = FEATURE_COST * self.input_count() + LINK_COST * self.score_count();
        job.choose_rows_per_task(row_count, self.estimate_cost() + overhead)
            .next_multiple_of(MAX_LANE_COUNT)
    }

    fn predict(&self, job: &Job, block: &Block, _: &mut Scratch, output: Output) -> Result<()> {
        dispatch!(job.simd_level, simd => predict_tiles(simd, self, block, output))
    }
}

#[simd]
fn predict_tiles<S: Simd>(
    simd: S,
    scorer: &impl Scorer,
    block: &Block,
    mut output: Output,
) -> Result<()> {
    let mut tiles = TileReader::new(simd, block.features);
    let mut scratch = Vec::new();
    let mut scores = vec![Lanes::splat(simd, 0.0); scorer.score_count()];
    for offset in (0..block.rows.len()).step_by(Lanes::<S>::LEN) {
        let first_row = block.rows.start + offset;
        scorer.score(simd, tiles.load(first_row)?, &mut scratch, &mut scores)?;
        let to_overflow_error = |lane| Error::Overflow { row: first_row + lane };
        match &mut output {
            Output::Values { link, values } => {
                let columns = apply_link(simd, *link, &mut scores).map_err(to_overflow_error)?;
                store_rows(simd, columns, &mut values[offset * columns.len()..]);
            }
            Output::ClassIndices { tie_break, indices } => {
                find_class_indices(simd, *tie_break, &mut scores, &mut indices[offset..])
                    .map_err(to_overflow_error)?;
            }
        }
    }
    Ok(())
}
