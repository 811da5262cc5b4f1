//! The values that each split sends right whatever its threshold: NaN, or categorical levels.
//!
//! A set is a bit mask, and a value is encoded as its bit, so a test is one instruction. Only the
//! levels beyond the mask need a search.

use super::records::decode_key;
use crate::simd::iter_set_bits;

/// The bit of NaN in a mask. Each lower bit belongs to the level with that code.
const MISSING_BIT: u64 = 63;

/// Returns the bit of `value` in a mask, or 0 if it has none. A number is truncated to a level.
#[inline(always)]
pub fn encode_bit(value: f64) -> u64 {
    let code = if value.is_nan() { MISSING_BIT } else { value as i64 as u64 };
    u64::from((code < MISSING_BIT) | value.is_nan()).wrapping_shl(code as u32)
}

#[derive(Default)]
pub struct RightSets {
    /// One for each node.
    pub masks: Vec<u64>,
    /// For each node, the end of its levels in `overflow_levels`.
    overflow_ends: Vec<usize>,
    overflow_levels: Vec<u64>,
    pub has_levels: bool,
}

impl RightSets {
    /// Adds the set of the next node. `levels` must be ascending.
    pub fn push(&mut self, contains_missing: bool, levels: &[u64]) {
        let (masked, overflow) =
            levels.split_at(levels.partition_point(|&code| code < MISSING_BIT));
        let missing_mask = u64::from(contains_missing) << MISSING_BIT;
        self.masks.push(masked.iter().fold(missing_mask, |mask, code| mask | 1 << code));
        self.overflow_levels.extend(overflow);
        self.overflow_ends.push(self.overflow_levels.len());
        self.has_levels |= !levels.is_empty();
    }

    pub fn has_overflow(&self) -> bool {
        !self.overflow_levels.is_empty()
    }

    pub fn contains_missing(&self, node: usize) -> bool {
        self.masks[node] >> MISSING_BIT == 1
    }

    pub fn list_levels(&self, node: usize) -> Vec<u64> {
        let masked = iter_set_bits(self.masks[node] & !(1 << MISSING_BIT)).map(|code| code as u64);
        masked.chain(self.get_overflow_levels(node).iter().copied()).collect()
    }

    /// Returns whether the value with `key` is among the node's levels beyond the mask.
    #[inline(always)]
    pub fn contains_overflow_key(&self, node: usize, key: u64) -> bool {
        let levels = self.get_overflow_levels(node);
        !levels.is_empty() && levels.binary_search(&(decode_key(key) as i64 as u64)).is_ok()
    }

    #[inline(always)]
    fn get_overflow_levels(&self, node: usize) -> &[u64] {
        let start = node.checked_sub(1).map_or(0, |previous| self.overflow_ends[previous]);
        &self.overflow_levels[start..self.overflow_ends[node]]
    }
}
