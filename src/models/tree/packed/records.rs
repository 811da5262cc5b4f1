//! The 16-byte node records of packed trees, and the integer keys that they compare.
//!
//! A split and every kind of leaf have the same layout, so the traversal reads every record as a
//! [`PackedSplit`] and needs no branch. Read that way, a leaf compares the sentinel key 0, which
//! exceeds no threshold, and so continues at its left child, which is the leaf itself.

use bytemuck::{Pod, Zeroable};

use crate::math::sort::{from_sort_key, to_sort_key};

const SIGN_BIT: u64 = 1 << 63;
/// The key of NaN, which is below that of every number.
const MISSING_KEY: u64 = 0;
/// Returns an integer that is ordered as `value` is. Integer comparison has the lower latency.
#[inline(always)]
pub fn encode_key(value: f64) -> u64 {
    if value.is_nan() { MISSING_KEY } else { to_sort_key(value).cast_unsigned() ^ SIGN_BIT }
}

#[inline(always)]
pub fn decode_key(key: u64) -> f64 {
    from_sort_key((key ^ SIGN_BIT).cast_signed())
}

/// The memory of a [`Record`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PackedNode([u64; 2]);

impl PackedNode {
    pub fn from_record(record: impl Record) -> Self {
        bytemuck::cast(record)
    }

    #[inline(always)]
    pub fn as_record<R: Record>(&self) -> &R {
        bytemuck::cast_ref(self)
    }

    pub(super) fn has_self_loop(&self, self_loop: SelfLoop) -> bool {
        let split = self.as_record::<PackedSplit>();
        (split.feature, split.left_child) == (self_loop.sentinel_index, self_loop.node_index)
    }
}

/// A type with the size and alignment of a [`PackedNode`].
pub trait Record: Pod {}
impl Record for PackedSplit {}
impl Record for IndexedLeaf {}
impl Record for BinaryLeaf {}
impl Record for ScoreLeaf {}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PackedSplit {
    /// A row goes right if its key exceeds this, or its value is in the node's right set.
    pub threshold_key: u64,
    pub feature: u32,
    /// The right child is the next record.
    pub left_child: u32,
}

/// The fields that keep a traversal at a leaf. They overlay `feature` and `left_child`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SelfLoop {
    /// The index of the sentinel in a row's keys, which is the forest's `feature_count`.
    pub sentinel_index: u32,
    /// The index of the leaf's record.
    pub node_index: u32,
}

/// A leaf whose values are in a separate array.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct IndexedLeaf {
    /// The number of earlier leaves in the forest.
    pub leaf_index: u64,
    pub self_loop: SelfLoop,
}

/// A leaf of a boosted tree.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ScoreLeaf {
    /// The number of earlier leaves in the model.
    pub leaf_index: u32,
    /// The index of the first score to which the leaf adds.
    pub first_score: u32,
    pub self_loop: SelfLoop,
}

/// A leaf that contains its two probabilities, which sum to 1.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BinaryLeaf {
    /// The smaller probability, which determines the larger to full precision. The sign bit is set
    /// if it is the first.
    signed_min_probability_bits: u64,
    self_loop: SelfLoop,
}

impl BinaryLeaf {
    pub fn new([first, second]: [f64; 2], self_loop: SelfLoop) -> Self {
        let signed_min_probability = if first < second { -first } else { second };
        Self { signed_min_probability_bits: signed_min_probability.to_bits(), self_loop }
    }

    /// Decodes the probabilities. Testing the sign of a float would compile to a branch.
    #[inline(always)]
    pub fn decode_probabilities(self) -> [f64; 2] {
        let is_first_smaller = (self.signed_min_probability_bits >> 63) as u32;
        let min_probability = f64::from_bits(self.signed_min_probability_bits).abs();
        let are_larger = [f64::from(1 - is_first_smaller), f64::from(is_first_smaller)];
        are_larger.map(|is_larger| (is_larger - min_probability).abs())
    }
}
