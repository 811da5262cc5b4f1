//! Finds the leaf of each row in each tree.
//!
//! One traversal is a chain of dependent loads, so several are interleaved, and none branches.
//! After `unconditional_depth` steps, only the unfinished ones continue. A block of rows takes the
//! trees in order, which keeps both in cache, and visits a row's leaves in the same order at any
//! batch size.

use std::slice::Chunks;

use fearless_simd::dispatch;

use super::PackedTrees;
use super::records::{PackedNode, PackedSplit, encode_key};
use super::right_sets::encode_bit;
use crate::models::tree::InBagMasks;
use crate::predict::Block;
use crate::runtime::Job;
use crate::simd::{iter_set_bits, prefetch};

/// The traversals in one batch: one for each bit of the mask of unfinished traversals.
const BATCH_SIZE: usize = u64::BITS as usize;
/// The traversals that advance together, each in a register.
const INTERLEAVE_COUNT: usize = 8;
/// The approximate cost of one step down a tree, in operations.
const OPERATIONS_PER_STEP: usize = 20;
/// The keys and sums in a block of rows for small trees: 256 KB, which fit in the L2 cache.
const SMALL_BLOCK_VALUES: usize = 1 << 15;
/// The keys and sums in a block of rows for large trees: 4 MB.
const LARGE_BLOCK_VALUES: usize = 1 << 19;
/// A tree with fewer nodes than this for each row of the block is mostly read, so it is prefetched.
const MAX_PREFETCHED_NODES_PER_ROW: usize = 16;
/// The operations of a traversal that take as long as reading one value from memory.
const OPERATIONS_PER_VALUE: usize = 4;
/// Measured cycles: for one step down a tree, and to detect and read a leaf.
const STEP_CYCLES: f64 = 3.3;
const LEAF_CYCLES: f64 = 7.0;
const NODES_PER_CACHE_LINE: usize = 4;

/// The rows of a block, encoded by [`PackedTrees::encode_block`].
pub struct BlockKeys<'a> {
    /// Row-major, with a key for each feature and then the sentinel 0 that the leaves read. If the
    /// right sets matter, the bits of the values follow in the same layout.
    words: &'a [u64],
    key_count: usize,
    row_count: usize,
    first_row: usize,
    pub has_infinity: bool,
}

impl BlockKeys<'_> {
    #[inline(always)]
    pub fn get_row(&self, row: usize) -> &[u64] {
        &self.words[row * self.key_count..][..self.key_count]
    }

    /// Returns the distance from a value's key to its bit, if there are bits.
    fn get_bit_offset(&self) -> Option<usize> {
        Some(self.row_count * self.key_count).filter(|&offset| offset < self.words.len())
    }

    /// Returns a pointer to the keys of `row`, from which its bits can also be read.
    fn get_pointer(&self, row: usize) -> *const u64 {
        assert!(row < self.row_count);
        self.words[row * self.key_count..].as_ptr()
    }
}

impl PackedTrees {
    /// Estimates the number of operations that scoring one row takes.
    pub fn estimate_row_cost(&self) -> usize {
        let depth = (self.nodes.len() / self.tree_count() + 1).ilog2() as usize;
        self.feature_count + OPERATIONS_PER_STEP * self.tree_count() * depth
    }

    /// Estimates the cycles that finding and adding the leaves of one row of a large block takes.
    pub fn estimate_cycles(&self, values_per_leaf: usize) -> f64 {
        let tree_cycles =
            STEP_CYCLES * self.unconditional_depth as f64 + LEAF_CYCLES + values_per_leaf as f64;
        tree_cycles * self.tree_count() as f64
    }

    /// Returns [`Self::estimate_row_cost`] in the unit of a model's `estimate_row_work`.
    pub fn estimate_row_work(&self) -> usize {
        self.estimate_row_cost() / OPERATIONS_PER_VALUE
    }

    /// Returns the number of rows in a block. Each block reads all nodes, so larger trees
    /// get longer blocks, up to one row for each leaf.
    pub fn select_block_size(&self, job: &Job, row_count: usize, sum_count: usize) -> usize {
        let values_per_row = self.feature_count + sum_count;
        let count_rows = |value_count: usize| (value_count / values_per_row).max(BATCH_SIZE);
        let max_size = (self.nodes.len() / self.tree_count() / 2)
            .clamp(count_rows(SMALL_BLOCK_VALUES), count_rows(LARGE_BLOCK_VALUES));
        let task_size = job.choose_rows_per_task(row_count, self.estimate_row_cost());
        task_size.next_multiple_of(BATCH_SIZE).min(max_size)
    }

    /// Writes the keys of `block` to `keys`. `buffer` receives any converted values.
    pub fn encode_block<'a>(
        &self,
        job: &Job,
        block: &Block,
        buffer: &mut Vec<f64>,
        keys: &'a mut Vec<u64>,
    ) -> BlockKeys<'a> {
        let (row_count, key_count) = (block.rows.len(), self.feature_count + 1);
        let values = block.features.read(block.rows.clone(), buffer);
        let has_infinity = dispatch!(job.simd_level, _ => {
            let (has_nan, has_infinity) = find_non_finite(values);
            let has_bits = has_nan || self.right_sets.has_levels;
            keys.resize(row_count * key_count * (1 + usize::from(has_bits)), 0);
            let (keys, bits) = keys.split_at_mut(row_count * key_count);
            encode_rows(values, self.feature_count, keys, encode_key);
            encode_rows(values, self.feature_count, bits, encode_bit);
            has_infinity
        });
        BlockKeys { words: keys, key_count, row_count, first_row: block.rows.start, has_infinity }
    }

    /// Calls `visit_batch` with the node indices of one row's leaves, in the order of the trees.
    #[inline(always)]
    pub fn traverse_row(&self, block: &BlockKeys, row: usize, mut visit_batch: impl FnMut(&[u32])) {
        let key_pointer = block.get_pointer(row);
        let mut buffer = [0; BATCH_SIZE];
        for roots in self.roots.chunks(BATCH_SIZE) {
            // Repeating the first tree completes the last interleaved group.
            let indices = &mut buffer[..roots.len().next_multiple_of(INTERLEAVE_COUNT)];
            indices[..roots.len()].copy_from_slice(roots);
            indices[roots.len()..].fill(roots[0]);
            // SAFETY: each traversal starts at a root, and the pointer is to a row of `block`.
            unsafe { self.descend_batch(block, indices, move |_| key_pointer, &mut [].chunks(1)) };
            visit_batch(&indices[..roots.len()]);
        }
    }

    /// Calls `visit_batch` with the node indices of some leaves and with the indices in the block of
    /// their rows, which may be more. With `in_bag`, a row skips the trees that were grown on it.
    pub fn traverse_block(
        &self,
        block: &BlockKeys,
        in_bag: Option<&InBagMasks>,
        mut visit_batch: impl FnMut(&[u32], &[usize]),
    ) {
        let BlockKeys { row_count, first_row, .. } = *block;
        // A small block traverses several trees in each round, to fill the interleaved groups.
        let trees_per_round = if row_count < BATCH_SIZE && in_bag.is_none() {
            (BATCH_SIZE / row_count).next_multiple_of(INTERLEAVE_COUNT).min(self.tree_count())
        } else {
            1
        };
        let get_key_pointer = |&row: &usize| block.get_pointer(row);
        // These have an element for each traversal of a round.
        let mut row_indices =
            Vec::from_iter((0..trees_per_round * row_count).map(|i| i % row_count));
        let mut key_pointers = Vec::from_iter(row_indices.iter().map(get_key_pointer));
        let mut node_indices = Vec::new();
        for (round, roots) in self.roots.chunks(trees_per_round).enumerate() {
            if let Some(in_bag) = in_bag {
                let is_out_of_bag = |row: &usize| !in_bag.is_in_bag(round, first_row + row);
                row_indices = (0..row_count).filter(is_out_of_bag).collect();
                key_pointers = row_indices.iter().map(get_key_pointer).collect();
            }
            node_indices.clear();
            for &root in roots {
                node_indices.resize(node_indices.len() + row_indices.len() / trees_per_round, root);
            }
            // Sequential prefetching is much faster than the random reads of the traversal.
            let is_worth_prefetching = |nodes: &&[PackedNode]| {
                nodes.len() < MAX_PREFETCHED_NODES_PER_ROW * row_count && trees_per_round == 1
            };
            let next_tree = Some(&self.nodes[self.get_tree_range(round + 1)])
                .filter(is_worth_prefetching)
                .unwrap_or_default();
            let nodes_per_group = next_tree.len() * INTERLEAVE_COUNT / row_count + 1;
            let mut prefetch_chunks =
                next_tree.chunks(nodes_per_group.next_multiple_of(NODES_PER_CACHE_LINE));
            let batches = node_indices.chunks_mut(BATCH_SIZE).zip(key_pointers.chunks(BATCH_SIZE));
            for ((node_indices, key_pointers), row_indices) in
                batches.zip(row_indices.chunks(BATCH_SIZE))
            {
                // SAFETY: each traversal starts at a root, and its pointer is to a row of `block`.
                unsafe {
                    self.descend_batch(
                        block,
                        node_indices,
                        |traversal| *key_pointers.get_unchecked(traversal),
                        &mut prefetch_chunks,
                    );
                }
                visit_batch(node_indices, row_indices);
            }
        }
    }

    /// Advances each of 1 to `BATCH_SIZE` `node_indices` to a leaf, and prefetches one of
    /// `prefetch_chunks` for each interleaved group.
    ///
    /// # Safety
    /// Each of `node_indices` must be in bounds, and for each of their positions `get_keys` must
    /// return a pointer from `block.get_pointer`.
    #[inline(always)]
    unsafe fn descend_batch(
        &self,
        block: &BlockKeys,
        node_indices: &mut [u32],
        get_keys: impl Fn(usize) -> *const u64,
        prefetch_chunks: &mut Chunks<PackedNode>,
    ) {
        assert_eq!(block.key_count, self.feature_count + 1);
        let bit_offset = block.get_bit_offset();
        let descend = match (bit_offset, self.right_sets.has_overflow()) {
            (None, _) => Self::descend_to_leaves::<false, false, _>,
            (Some(_), false) => Self::descend_to_leaves::<true, false, _>,
            (Some(_), true) => Self::descend_to_leaves::<true, true, _>,
        };
        // SAFETY: by the caller's contract, and because the bits are read only if they exist.
        unsafe { descend(self, node_indices, get_keys, bit_offset.unwrap_or(0), prefetch_chunks) }
    }

    /// # Safety
    /// As for `descend_batch`. If `HAS_BITS`, each row's bits must be `bit_offset` after its keys.
    #[inline(never)]
    unsafe fn descend_to_leaves<const HAS_BITS: bool, const HAS_OVERFLOW: bool, F>(
        &self,
        node_indices: &mut [u32],
        get_keys: F,
        bit_offset: usize,
        prefetch_chunks: &mut Chunks<PackedNode>,
    ) where
        F: Fn(usize) -> *const u64,
    {
        let (nodes, masks) = (&self.nodes[..], &self.right_sets.masks[..]);
        let select_child = |index: u32, row_keys: *const u64| {
            let index = index as usize;
            // SAFETY: `PackedTrees::new` checked the children and the feature of every node.
            let (split, key, is_in_mask) = unsafe {
                let split = nodes.get_unchecked(index).as_record::<PackedSplit>();
                let key = row_keys.add(split.feature as usize);
                (split, *key, HAS_BITS && masks.get_unchecked(index) & *key.add(bit_offset) != 0)
            };
            let is_in_overflow = HAS_OVERFLOW && self.right_sets.contains_overflow_key(index, key);
            split.left_child + u32::from((key > split.threshold_key) | is_in_mask | is_in_overflow)
        };
        let index_groups = node_indices.as_chunks_mut::<INTERLEAVE_COUNT>().0;
        for (group, index_group) in index_groups.iter_mut().enumerate() {
            prefetch(prefetch_chunks.next().unwrap_or_default());
            // A local copy stays in registers.
            let mut indices = *index_group;
            for _ in 0..self.unconditional_depth {
                for (offset, index) in indices.iter_mut().enumerate() {
                    *index = select_child(*index, get_keys(group * INTERLEAVE_COUNT + offset));
                }
            }
            *index_group = indices;
        }
        let is_split =
            |index: u32| nodes[index as usize].as_record::<PackedSplit>().left_child != index;
        let mut unfinished_mask =
            node_indices.iter().rfold(0, |mask, &index| 2 * mask + u64::from(is_split(index)));
        while unfinished_mask != 0 {
            for i in iter_set_bits(std::mem::take(&mut unfinished_mask)) {
                let child = select_child(node_indices[i], get_keys(i));
                unfinished_mask |= u64::from(is_split(child)) << i;
                node_indices[i] = child;
            }
        }
    }
}

/// Encodes the row-major `values`, and appends the sentinel to each row.
#[inline(always)]
fn encode_rows(
    values: &[f64],
    feature_count: usize,
    words: &mut [u64],
    encode: impl Fn(f64) -> u64,
) {
    let rows = values.chunks_exact(feature_count);
    for (row_words, row) in words.chunks_exact_mut(feature_count + 1).zip(rows) {
        row_words.iter_mut().zip(row).for_each(|(word, &value)| *word = encode(value));
        row_words[feature_count] = 0;
    }
}

/// Returns whether any value is NaN, and whether any is infinite.
#[inline(always)]
fn find_non_finite(values: &[f64]) -> (bool, bool) {
    // Without an early exit, these loops vectorize.
    let has_any = |is_match: fn(f64) -> bool| {
        values.iter().fold(false, |is_found, &value| is_found | is_match(value))
    };
    if has_any(|value| !value.is_finite()) {
        (has_any(f64::is_nan), has_any(f64::is_infinite))
    } else {
        (false, false)
    }
}
