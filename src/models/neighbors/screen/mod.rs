//! Brute-force search, screened by quantized distances.
//!
//! The points are partitioned into cells, usually one (`cells`), and quantized to 8 or 16 bits
//! (`codes`). An integer kernel scores a tile of queries against a panel of points (`kernel`). A
//! score bounds the true length from below (`bounds`), which excludes nearly every point; the
//! remaining few get the exact distance (`scan`, `candidates`).

mod bounds;
mod candidates;
mod cells;
mod codes;
mod kernel;
mod scan;

pub use cells::partition_cells;
pub use scan::Scan;

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::points::Points;
use super::space::{L2, Space, with_norm};
use crate::error::Result;
use crate::runtime::memory::AlignedBuffer;
use crate::runtime::{Job, split_range};
use bounds::{MaxErrors, Quantizer};
use cells::Cell;
use codes::{INT8_PAIRS, INT8_VNNI, INT16};
use kernel::{HEADER_WORD_COUNT, Pass, QueryTiles, find_next_passes, get_panel_size};

pub struct Screen {
    /// The vector level for which the panels are laid out.
    level: Level,
    cells: Vec<QuantizedCell>,
}

struct QuantizedCell {
    cell: Cell,
    quantizer: Quantizer,
    /// Each panel has its points' first words, then their second, and so on.
    panels: AlignedBuffer<i32>,
}

impl QuantizedCell {
    /// Runs the kernel for this cell's format on some of its panels.
    #[inline(always)]
    fn find_next_passes<S: Simd>(
        &self,
        simd: S,
        space: &Space,
        panels: &[i32],
        tiles: &QueryTiles,
        passes: &mut Vec<Pass>,
    ) -> Option<usize> {
        // A narrow format is compiled only for the vector width that has it.
        match (self.quantizer.format.0, S::i32s::LEN) {
            (INT8_VNNI, 16) => find_next_passes::<S, L2, INT8_VNNI>(simd, panels, tiles, passes),
            (INT8_PAIRS, 8) => find_next_passes::<S, L2, INT8_PAIRS>(simd, panels, tiles, passes),
            _ => {
                with_norm!(space, NORM => find_next_passes::<S, NORM, INT16>(simd, panels, tiles, passes))
            }
        }
    }
}

impl Screen {
    /// `points` must be row-major, in the order that `partition_cells` gave with `cells`.
    pub fn new(job: &Job, points: &Points, space: &Space, cells: Vec<Cell>) -> Result<Self> {
        let panel_size = dispatch!(job.simd_level, simd => get_panel_size(simd));
        let quantize_cell = |cell: Cell| {
            let mut quantizer = Quantizer::for_cell(&cell, space);
            let panel_count = cell.points.len().div_ceil(panel_size);
            let panel_word_count = panel_size * (HEADER_WORD_COUNT + quantizer.depth());
            let mut panels = AlignedBuffer::zeroed(panel_count * panel_word_count)?;
            let task_size = job
                .choose_rows_per_task(panel_count, panel_size * (8 * space.feature_count() + 100));
            let tasks = split_range(cell.points.clone(), task_size * panel_size)
                .zip(panels.chunks_mut(task_size * panel_word_count));
            let parts = job.map(tasks, |(range, panels)| {
                Ok(dispatch!(job.simd_level, simd => encode_panels(simd, (points, space), &quantizer, range, panels)))
            })?;
            quantizer.max_errors = parts.into_iter().fold(MaxErrors::default(), MaxErrors::max);
            Ok(QuantizedCell { cell, quantizer, panels })
        };
        Ok(Self {
            level: job.simd_level,
            cells: cells.into_iter().map(quantize_cell).collect::<Result<_>>()?,
        })
    }

    /// Returns a batch size at which the queries' codes stay in cache and their candidates are
    /// bounded.
    pub fn get_batch_size(&self, k: usize) -> usize {
        (49_152 / self.cells[0].quantizer.depth()).clamp(30, 240).min(65_536 / k).max(1)
    }
}

/// Fills `panels` with the points in `range`.
#[simd]
fn encode_panels<S: Simd>(
    simd: S,
    (points, space): (&Points, &Space),
    quantizer: &Quantizer,
    range: Range<usize>,
    panels: &mut [i32],
) -> MaxErrors {
    let panel_size = get_panel_size(simd);
    let mut max_errors = MaxErrors::default();
    let (mut row, mut words) =
        (vec![0.0; space.feature_count()], vec![0; HEADER_WORD_COUNT + quantizer.depth()]);
    for (range, panel) in
        split_range(range, panel_size).zip(panels.chunks_exact_mut(panel_size * words.len()))
    {
        for (lane, point) in range.enumerate() {
            points.read(point, &mut row);
            space.embed(simd, &mut row);
            max_errors = max_errors.max(quantizer.encode_point(simd, space, &mut row, &mut words));
            panel
                .chunks_exact_mut(panel_size)
                .zip(&words)
                .for_each(|(targets, &word)| targets[lane] = word);
        }
    }
    max_errors
}

#[cfg(test)]
mod tests;
