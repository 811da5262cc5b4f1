//! The bootstrap samples of a forest's trees. They are not stored, because the seed reproduces
//! them.

use rand::RngExt;

use crate::data::{ROWS_PER_BLOCK, Weights};
use crate::error::{Result, check_argument};
use crate::math::random::{RandomGenerator, create_generator, sample_binomial};
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};

/// The total from which `f64` no longer represents every integer.
const MAX_EXACT_COUNT: f64 = (1_u64 << 53) as f64;
/// An upper bound on the bytes per row of the indices, counts and draws behind the masks.
const SCRATCH_BYTES_PER_ROW: usize = 48;
/// The bytes of a mask's `Vec`, and of its last partial word.
const MASK_OVERHEAD_BYTES: usize = 32;
const WORD_BITS: usize = u64::BITS as usize;

/// Draws `row_count` rows with replacement, and returns the number of draws of each row.
pub fn draw_rows(random: &mut RandomGenerator, row_count: usize) -> Vec<u32> {
    let mut draw_counts = vec![0; row_count];
    for _ in 0..row_count {
        draw_counts[random.random_range(0..row_count as u32) as usize] += 1;
    }
    draw_counts
}

/// Returns the counts of a bootstrap sample of the observations that `counts` tabulates: a
/// multinomial draw. Values that are not integers give no sample size, and are returned unchanged.
pub fn resample_counts(random: &mut RandomGenerator, counts: &[f64]) -> Result<Vec<f64>> {
    let mut remaining_count: f64 = counts.iter().sum();
    if remaining_count >= MAX_EXACT_COUNT || counts.iter().any(|count| count.fract() != 0.0) {
        return Ok(counts.to_vec());
    }
    let mut remaining_draws = remaining_count as u64;
    let resample_count = |&count: &f64| {
        let draw_count = sample_binomial(random, remaining_draws, count / remaining_count)?;
        remaining_count -= count;
        remaining_draws -= draw_count;
        Ok(draw_count as f64)
    };
    counts.iter().map(resample_count).collect()
}

/// For each tree, the bit set of the rows in its bootstrap sample.
pub struct InBagMasks {
    masks: Vec<Vec<u64>>,
    row_count: usize,
}

impl InBagMasks {
    /// Repeats the draws of `grow_forest` for the same `seed`, `weights` and `is_count_table`. A
    /// row of weight 0 is never drawn.
    pub fn new(
        job: &Job,
        seed: u64,
        tree_count: usize,
        row_count: usize,
        weights: &Weights,
        is_count_table: bool,
    ) -> Result<Self> {
        check_available_memory(row_count * (SCRATCH_BYTES_PER_ROW + tree_count / 8))?;
        let mut weighted_rows = Vec::new();
        let mut counts = Vec::new();
        let mut buffer = [0.0; ROWS_PER_BLOCK];
        for block in split_range(0..row_count, ROWS_PER_BLOCK) {
            for (&weight, row) in weights.read(block.clone(), &mut buffer).iter().zip(block) {
                if weight > 0.0 {
                    weighted_rows.push(row);
                    counts.extend(is_count_table.then_some(weight / weights.scale));
                }
            }
        }
        let draw_mask = |tree| {
            let mut mask = vec![0; row_count.div_ceil(WORD_BITS)];
            let mut random = create_generator(seed, tree);
            let mut set_bit = |row: usize, is_drawn| {
                mask[row / WORD_BITS] |= u64::from(is_drawn) << (row % WORD_BITS);
            };
            if is_count_table {
                let draws = weighted_rows.iter().zip(resample_counts(&mut random, &counts)?);
                draws.for_each(|(&row, draw_count)| set_bit(row, draw_count > 0.0));
            } else {
                let draws = weighted_rows.iter().zip(draw_rows(&mut random, weighted_rows.len()));
                draws.for_each(|(&row, draw_count)| set_bit(row, draw_count > 0));
            }
            Ok(mask)
        };
        Ok(Self { masks: job.map(0..tree_count, draw_mask)?, row_count })
    }

    /// Returns the masks of the rows at `row_indices`.
    pub fn select_rows(&self, job: &Job, row_indices: &[usize]) -> Result<Self> {
        check_argument(
            row_indices.iter().all(|&row| row < self.row_count),
            "row_indices must be less than the number of training rows",
        )?;
        check_available_memory(self.masks.len() * (MASK_OVERHEAD_BYTES + row_indices.len() / 8))?;
        let select_bits = |tree| {
            let pack_word = |rows: &[usize]| {
                rows.iter().rfold(0, |word, &row| word << 1 | u64::from(self.is_in_bag(tree, row)))
            };
            Ok(row_indices.chunks(WORD_BITS).map(pack_word).collect())
        };
        Ok(Self { masks: job.map(0..self.masks.len(), select_bits)?, row_count: row_indices.len() })
    }

    pub fn tree_count(&self) -> usize {
        self.masks.len()
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    #[inline(always)]
    pub fn is_in_bag(&self, tree: usize, row: usize) -> bool {
        self.masks[tree][row / WORD_BITS] >> (row % WORD_BITS) & 1 == 1
    }
}
