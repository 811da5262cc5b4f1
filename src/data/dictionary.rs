//! A hash table from text and numbers to integer codes.

use rustc_hash::FxHashMap;

use super::encode::{MAX_PACKED_BYTES, pack_bytes};
use crate::error::Result;
use crate::runtime::memory::check_available_memory;

/// A small table has this many slots per key, so that a lookup rarely mispredicts on a collision.
/// Past `MAX_SPARSE_SLOT_COUNT`, where cache misses cost more, it has two.
const SPARSE_SLOTS_PER_KEY: usize = 16;
const MAX_SPARSE_SLOT_COUNT: usize = 1 << 12;
/// The key of an empty slot. Its length byte is that of no text or number.
const EMPTY_KEY: u128 = u128::MAX;

/// UTF-8 text at the start of a buffer. A buffer that extends past the text lets `Dictionary` load
/// a short key without a branch on its length.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    buffer: &'a [u8],
    length: usize,
}

impl<'a> Text<'a> {
    #[inline(always)]
    pub fn from_prefix(buffer: &'a [u8], length: usize) -> Self {
        Self { buffer, length }
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &'a [u8] {
        &self.buffer[..self.length]
    }

    /// Returns an integer that identifies text of at most `MAX_PACKED_BYTES`.
    #[inline(always)]
    fn pack(&self) -> u128 {
        let Self { buffer, length } = *self;
        if buffer.len() > MAX_PACKED_BYTES {
            return pack_bytes(buffer, length);
        }
        // Overlapping loads cover the text. A branch for each length would be mispredicted.
        let (low, high) = if length >= 4 {
            let load = |start: usize| {
                u64::from(u32::from_le_bytes(*buffer[start..].first_chunk().unwrap_or(&[0; 4])))
            };
            // Returns the bytes from `start` to `start + 4`, with zeros past the end.
            let load_padded = |start: usize| {
                let clamped = start.min(length - 4);
                load(clamped) >> (8 * (start - clamped).min(4))
            };
            (load(0) | load_padded(4) << 32, load_padded(8) | load_padded(12) << 32)
        } else if length > 0 {
            let load = |index: usize| u64::from(buffer[index]) << (8 * index);
            (load(0) | load(length / 2) | load(length - 1), 0)
        } else {
            (0, 0)
        };
        u128::from(low) | u128::from(high) << 64 | (length as u128) << (8 * MAX_PACKED_BYTES)
    }
}

impl<'a> From<&'a str> for Text<'a> {
    #[inline(always)]
    fn from(text: &'a str) -> Self {
        Self::from_prefix(text.as_bytes(), text.len())
    }
}

/// Short text and numbers are packed into integers and probed linearly, which is twice as fast as
/// the standard table.
pub struct Dictionary {
    /// The keys and codes. The length is a power of two, and at least one slot is empty.
    slots: Vec<(u128, i32)>,
    long_keys: FxHashMap<Box<[u8]>, i32>,
}

impl Dictionary {
    pub fn new(texts: &[(&str, i32)], numbers: &[(f64, i32)]) -> Result<Self> {
        let key_count = texts.len() + numbers.len();
        let sparse_count = (SPARSE_SLOTS_PER_KEY * key_count).min(MAX_SPARSE_SLOT_COUNT);
        let slot_count = sparse_count.max(2 * key_count).next_power_of_two();
        let text_bytes: usize = texts.iter().map(|(text, _)| text.len()).sum();
        check_available_memory(2 * slot_count * size_of::<(u128, i32)>() + text_bytes)?;
        let slots = vec![(EMPTY_KEY, 0); slot_count];
        let mut dictionary = Self { slots, long_keys: FxHashMap::default() };
        for &(text, code) in texts {
            if text.len() <= MAX_PACKED_BYTES {
                dictionary.insert(Text::from(text).pack(), code);
            } else {
                dictionary.long_keys.insert(text.as_bytes().into(), code);
            }
        }
        numbers.iter().for_each(|&(number, code)| dictionary.insert(pack_number(number), code));
        Ok(dictionary)
    }

    #[inline(always)]
    pub fn get_text_code(&self, text: Text) -> Option<i32> {
        if text.length <= MAX_PACKED_BYTES {
            self.find_slot(text.pack()).1
        } else {
            self.long_keys.get(text.as_bytes()).copied()
        }
    }

    #[inline(always)]
    pub fn get_number_code(&self, number: f64) -> Option<i32> {
        self.find_slot(pack_number(number)).1
    }

    fn insert(&mut self, key: u128, code: i32) {
        let (index, _) = self.find_slot(key);
        self.slots[index] = (key, code);
    }

    /// Returns the index and the code of `key`, or the index of the empty slot that it would take.
    #[inline(always)]
    fn find_slot(&self, key: u128) -> (usize, Option<i32>) {
        let mut index = hash_key(key);
        loop {
            index &= self.slots.len() - 1;
            match self.slots[index] {
                (slot_key, code) if slot_key == key => return (index, Some(code)),
                (EMPTY_KEY, _) => return (index, None),
                _ => index += 1,
            }
        }
    }
}

/// Multiplies the halves of `key`, so that each of its bytes reaches the low bits of the hash.
#[inline(always)]
fn hash_key(key: u128) -> usize {
    // Digits of pi, which keep a zero half from zeroing the product.
    let key = key ^ 0x243f_6a88_85a3_08d3_1319_8a2e_0370_7345;
    let product = u128::from(key as u64) * (key >> 64);
    let folded = product as u64 ^ (product >> 64) as u64;
    (folded ^ folded >> 32) as usize
}

/// Returns a key that is equal for 0 and -0, and whose length byte is that of no short text.
#[inline(always)]
fn pack_number(number: f64) -> u128 {
    u128::from((number + 0.0).to_bits()) | 1 << 127
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_prefix_in_a_buffer_of_any_length() {
        let buffer = "ab\0\0cdefghijklm\0nopqrstuvwxyz";
        let texts: Vec<_> = (0..=20).map(|length| (&buffer[..length], length as i32)).collect();
        let dictionary = Dictionary::new(&texts, &[(0.0, -1)]).unwrap();
        assert_eq!(dictionary.get_number_code(-0.0), Some(-1));
        for end in 0..=buffer.len() {
            for length in 0..=end {
                let code =
                    dictionary.get_text_code(Text::from_prefix(&buffer.as_bytes()[..end], length));
                assert_eq!(code, (length <= 20).then_some(length as i32));
            }
        }
    }
}
