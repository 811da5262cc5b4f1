//! The weighted contingency table of one or two label columns.

use crate::data::{Labels, ROWS_PER_BLOCK, ROWS_PER_CHUNK, Weights};
use crate::error::{Result, check_argument, check_values};
use crate::runtime::memory::AlignedBuffer;
use crate::runtime::{Job, split_range};

/// Each task fills a private table. This bounds the cells of all of them together.
const MAX_TOTAL_CELLS: usize = 1 << 19;
const MAX_TASK_COUNT: usize = 64;
/// A table up to this size is replicated, so that consecutive rows in one cell do not form a
/// dependency chain.
const MAX_REPLICATED_CELLS: usize = 256;
/// Must be a power of two.
const REPLICA_COUNT: usize = 4;

/// Fills the row-major `table`, which has `column_count` columns: one for each class of
/// `column_labels`, or a single one without them. A cell has Σw, Σw²/Σw and, if `N` is 3, the
/// number of rows with a positive weight. Fails if all weights are zero.
pub fn write_contingency_table<const N: usize>(
    job: &Job,
    row_labels: Labels,
    column_labels: Option<Labels>,
    weights: &Weights,
    column_count: usize,
    table: &mut [[f64; N]],
) -> Result<()> {
    let cell_count = table.len();
    let row_count = row_labels.row_count();
    check_argument(
        (1..=u32::MAX as usize).contains(&cell_count),
        "table must have 1 to 2^32 - 1 cells",
    )?;
    check_argument(
        column_labels.is_none_or(|labels| labels.row_count() == row_count),
        "row_labels and column_labels must have the same length",
    )?;
    let task_count = (MAX_TOTAL_CELLS / cell_count).clamp(1, MAX_TASK_COUNT);
    let replica_count = if cell_count <= MAX_REPLICATED_CELLS { REPLICA_COUNT } else { 1 };
    let tasks = split_range(0..row_count, row_count.div_ceil(task_count).max(ROWS_PER_CHUNK));
    let task_tables = job.map(tasks, |rows| {
        let mut task_table = AlignedBuffer::<f64>::zeroed(cell_count * replica_count * N)?;
        let cells = task_table.as_chunks_mut::<N>().0;
        let mut row_buffer = [0; ROWS_PER_BLOCK];
        let mut column_buffer = [0; ROWS_PER_BLOCK];
        let mut weight_buffer = [0.0; ROWS_PER_BLOCK];
        let mut indices = [0_u32; ROWS_PER_BLOCK];
        for block in split_range(rows, ROWS_PER_BLOCK) {
            let column_codes = match &column_labels {
                Some(labels) => labels.read(block.clone(), &mut column_buffer),
                None => &column_buffer,
            };
            let pairs = row_labels.read(block.clone(), &mut row_buffer).iter().zip(column_codes);
            // A separate loop for the indices vectorizes.
            for ((index, (&i, &j)), row) in indices.iter_mut().zip(pairs).zip(0..) {
                let replica = row & (replica_count as u32 - 1);
                *index = ((i * column_count as u32 + j) << replica_count.ilog2()) + replica;
            }
            for (&index, &weight) in indices.iter().zip(weights.read(block, &mut weight_buffer)) {
                let cell = &mut cells[index as usize];
                cell[0] += weight;
                cell[1] += weight * weight;
                if let Some(nonzero_count) = cell.get_mut(2) {
                    *nonzero_count += if weight > 0.0 { 1.0 } else { 0.0 };
                }
            }
        }
        Ok(task_table)
    })?;
    for (index, cell) in table.iter_mut().enumerate() {
        let replicas = task_tables.iter().flat_map(|task_table| {
            &task_table.as_chunks::<N>().0[index * replica_count..][..replica_count]
        });
        *cell = std::array::from_fn(|term| replicas.clone().map(|replica| replica[term]).sum());
        cell[1] = if cell[0] > 0.0 { cell[1] / cell[0] / weights.scale } else { 0.0 };
        cell[0] /= weights.scale;
    }
    check_values(table.iter().any(|cell| cell[0] > 0.0))
}
