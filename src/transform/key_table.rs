//! Finds a combination of values among the keys of CatBoost's categorical statistics.
//!
//! The table uses linear probing. An empty slot holds the result for an absent key, so a lookup has
//! no branch on whether the key was found, which is unpredictable.

use std::hash::{BuildHasher, RandomState};

use crate::data::convert::to_i32;
use crate::error::Result;
use crate::runtime::memory::check_available_memory;

/// The multiplier of CatBoost's combination of hashes.
const KEY_MULTIPLIER: u64 = 0x4906_ba49_4954_cb65;
/// A table is at most half full. Up to `MAX_SPARSE_SLOT_COUNT`, which fits in the L1 cache, it has
/// this many slots for each key, so that few lookups need a second probe.
const SPARSE_SLOTS_PER_KEY: usize = 8;
const MAX_SPARSE_SLOT_COUNT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Slot {
    key: u64,
    index: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KeyTable {
    column_count: usize,
    /// Also the `index` of an empty slot.
    key_count: usize,
    /// Their number is a power of two above 1.
    slots: Vec<Slot>,
    /// A random odd factor of every key, so that a file cannot choose keys that all collide.
    salt: u64,
}

impl KeyTable {
    /// `halves` has the low and then the high 32 bits of each key.
    pub fn new(column_count: usize, halves: &[[f64; 2]]) -> Result<Self> {
        let key_count = halves.len();
        let sparse_count = (SPARSE_SLOTS_PER_KEY * key_count).clamp(2, MAX_SPARSE_SLOT_COUNT);
        let slot_count = sparse_count.max(2 * key_count).next_power_of_two();
        check_available_memory(slot_count.saturating_mul(size_of::<Slot>()))?;
        let slots = vec![Slot { key: 0, index: key_count }; slot_count];
        let salt = RandomState::new().hash_one(0) | 1;
        let mut table = Self { column_count, key_count, slots, salt };
        for (index, &[low, high]) in halves.iter().enumerate() {
            let key = u64::from(high as u32) << 32 | u64::from(low as u32);
            let position = table.find_slot(key);
            table.slots[position] = Slot { key, index };
        }
        Ok(table)
    }

    /// Returns the position of `key`, or of the empty slot that it would take.
    #[inline(always)]
    fn find_slot(&self, key: u64) -> usize {
        let mask = self.slots.len() - 1;
        let mut position = (key.wrapping_mul(self.salt) >> (mask as u64).leading_zeros()) as usize;
        loop {
            let slot = &self.slots[position];
            // Two comparisons would compile to two branches.
            if (slot.key ^ key).min((self.key_count - slot.index) as u64) == 0 {
                return position;
            }
            position = (position + 1) & mask;
        }
    }

    /// Writes the index of each row's key, or the key count if it is absent. The columns contain
    /// `i32` values.
    #[inline(always)]
    pub fn find_rows<'a>(&self, get_column: impl Fn(usize) -> &'a [f64], output: &mut [f64]) {
        // `output` holds the bits of the keys until they are looked up.
        output.fill(f64::from_bits(0));
        for index in 0..self.column_count {
            for (key, &value) in output.iter_mut().zip(get_column(index)) {
                let term = KEY_MULTIPLIER.wrapping_mul(i64::from(to_i32(value)) as u64);
                *key =
                    f64::from_bits(KEY_MULTIPLIER.wrapping_mul(key.to_bits().wrapping_add(term)));
            }
        }
        for key in output {
            *key = self.slots[self.find_slot(key.to_bits())].index as i64 as f64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_key_and_no_other_at_any_load() {
        let values = Vec::from_iter((-3000..3000).map(f64::from));
        let split_key = |&value: &f64| {
            let key = KEY_MULTIPLIER.wrapping_mul(KEY_MULTIPLIER).wrapping_mul(value as i64 as u64);
            [f64::from(key as u32), (key >> 32) as f64]
        };
        for key_count in [0, 1, 100, 4096] {
            let halves = Vec::from_iter(values[..key_count].iter().map(split_key));
            let mut indices = vec![f64::NAN; values.len()];
            KeyTable::new(1, &halves).unwrap().find_rows(|_| &values, &mut indices);
            let expected = (0..values.len()).map(|index| index.min(key_count) as f64);
            assert!(indices.into_iter().eq(expected));
        }
    }
}
