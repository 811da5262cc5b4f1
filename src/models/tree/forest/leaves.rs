//! Stores the values of the leaves, and adds them to the sums of each row.

use crate::error::Result;
use crate::models::tree::packed::{BinaryLeaf, IndexedLeaf, PackedNode, SelfLoop};
use crate::runtime::memory::AlignedBuffer;
use crate::simd::groups::for_each_index_grouped;
use crate::simd::prefetch_range;

/// The sparse terms that are prefetched for a leaf: two cache lines.
const PREFETCHED_TERM_COUNT: usize = 8;

/// The sums that scoring accumulates for one row, in this order:
///
/// 1. the probability of each class,
/// 2. if there is smoothing, the probability that is later divided among the classes,
/// 3. for a calibration with vote weights, each class's probability times the vote weight.
#[derive(Clone, Copy)]
pub struct SumLayout {
    /// The index of the first sum of part 3, or `sum_count` if there is none.
    pub vote_start: usize,
    pub sum_count: usize,
}

impl SumLayout {
    pub fn has_vote_sums(self) -> bool {
        self.vote_start < self.sum_count
    }
}

/// The value that a leaf adds to one of a row's sums.
#[derive(Clone, Copy)]
pub struct LeafTerm {
    pub sum_index: usize,
    pub value: f64,
}

pub enum LeafStorage {
    /// Each leaf is a [`BinaryLeaf`], which needs no further memory access.
    Binary,
    /// Each leaf is an [`IndexedLeaf`] with a row of `sum_count` values.
    Dense { values: AlignedBuffer<f64> },
    /// Each leaf is an [`IndexedLeaf`]. Leaf `i` has `terms[offsets[i]..offsets[i + 1]]`.
    Sparse { terms: Vec<LeafTerm>, offsets: Vec<usize> },
}

impl LeafStorage {
    pub fn new_dense(leaf_count: usize, sum_count: usize) -> Result<Self> {
        Ok(Self::Dense { values: AlignedBuffer::zeroed(leaf_count * sum_count)? })
    }

    pub fn new_sparse() -> Self {
        Self::Sparse { terms: Vec::new(), offsets: vec![0] }
    }

    /// Stores `leaf_terms` and returns the leaf's record. `leaf_index` must count the earlier
    /// calls.
    pub fn push_leaf(
        &mut self,
        leaf_index: usize,
        leaf_terms: impl Iterator<Item = LeafTerm>,
        sum_count: usize,
        self_loop: SelfLoop,
    ) -> PackedNode {
        match self {
            Self::Binary => {
                let mut probabilities = [0.0; 2];
                leaf_terms.for_each(|term| probabilities[term.sum_index] += term.value);
                return PackedNode::from_record(BinaryLeaf::new(probabilities, self_loop));
            }
            Self::Dense { values } => {
                let leaf_values = &mut values[leaf_index * sum_count..];
                leaf_terms.for_each(|term| leaf_values[term.sum_index] += term.value);
            }
            Self::Sparse { terms, offsets } => {
                terms.extend(leaf_terms);
                offsets.push(terms.len());
            }
        }
        PackedNode::from_record(IndexedLeaf { leaf_index: leaf_index as u64, self_loop })
    }

    /// For each `i`, adds the leaf `nodes[node_indices[i]]` to row `row_indices[i]` of `sums`.
    #[inline(always)]
    pub fn add_leaves(
        &self,
        nodes: &[PackedNode],
        node_indices: &[u32],
        row_indices: &[usize],
        sum_count: usize,
        sums: &mut [f64],
    ) {
        let get_leaf_index =
            |&index: &u32| nodes[index as usize].as_record::<IndexedLeaf>().leaf_index as usize;
        let indexed_leaves = node_indices.iter().map(get_leaf_index).zip(row_indices);
        match self {
            Self::Binary => {
                let sums = sums.as_chunks_mut::<2>().0;
                let load_leaf = |i: usize| {
                    (row_indices[i], *nodes[node_indices[i] as usize].as_record::<BinaryLeaf>())
                };
                for_each_index_grouped(node_indices.len(), load_leaf, |_, (row, leaf)| {
                    let probabilities = leaf.decode_probabilities();
                    sums[row] = [0, 1].map(|k| sums[row][k] + probabilities[k]);
                });
            }
            Self::Dense { values } => {
                for (leaf, row) in indexed_leaves {
                    let leaf_values = &values[leaf * sum_count..][..sum_count];
                    for (sum, value) in sums[row * sum_count..].iter_mut().zip(leaf_values) {
                        *sum += value;
                    }
                }
            }
            Self::Sparse { terms, offsets } => {
                for (leaf, _) in indexed_leaves.clone() {
                    prefetch_range(terms, offsets[leaf], PREFETCHED_TERM_COUNT);
                }
                for (leaf, row) in indexed_leaves {
                    for term in &terms[offsets[leaf]..offsets[leaf + 1]] {
                        sums[row * sum_count + term.sum_index] += term.value;
                    }
                }
            }
        }
    }
}
