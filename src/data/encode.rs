//! Label encoding: conversion between labels and integer codes.
//!
//! Labels are compared as raw bytes, so one implementation handles numbers, dates and fixed-width
//! strings. The caller sorts the distinct labels, and then calls `remap_codes`.

use std::hash::{Hash, Hasher};

use bytemuck::Pod;
use fearless_simd::dispatch;
use rustc_hash::FxHashMap;

use super::ROWS_PER_CHUNK;
use crate::error::Result;
use crate::runtime::memory::{AlignedBuffer, check_available_memory};
use crate::runtime::{Job, split_range};

/// The maximum length of a label that `pack_bytes` accepts. Byte 15 of the result is the length.
pub const MAX_PACKED_BYTES: usize = 15;

/// `try_encode_binary` checks this many rows first: they usually reveal any other label.
const PRECHECK_ROW_COUNT: usize = 16;
/// `try_encode_two_labels` branches once per this many rows, so that its inner loop vectorizes.
const ROWS_PER_EXIT_CHECK: usize = 64;
/// The initial capacity of the hash map. A low load factor makes collisions, and the branch
/// mispredictions that they cause, rare.
const INITIAL_MAP_CAPACITY: usize = 200;
/// The number of distinct labels between two checks for an interrupt and for available memory.
const LABELS_PER_CHECK: usize = 4096;
/// The estimated memory per distinct label, including the growth of the hash map.
const BYTES_PER_DISTINCT_LABEL: usize = 128;

/// The integer type of an encoded label: `u8` or `u32`.
pub trait LabelCode: Pod + Send + Sync + From<bool> + TryFrom<usize> + Into<u32> {}
impl<C: Pod + Send + Sync + From<bool> + TryFrom<usize> + Into<u32>> LabelCode for C {}

/// A byte string with an inlined equality test. For a short label, a call to `memcmp` would cost
/// more than the comparison.
#[derive(Eq)]
pub struct ByteString<'a>(pub &'a [u8]);

impl Hash for ByteString<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.0);
    }
}

impl PartialEq for ByteString<'_> {
    #[inline(always)]
    fn eq(&self, Self(other): &Self) -> bool {
        /// Compares the first and the last `N` bytes, which cover any length in `N..=2 * N`.
        fn has_equal_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
            (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
        }
        self.0.len() == other.len()
            && match other.len() {
                2..4 => has_equal_ends::<2>(self.0, other),
                4..8 => has_equal_ends::<4>(self.0, other),
                8..16 => has_equal_ends::<8>(self.0, other),
                16..=32 => has_equal_ends::<16>(self.0, other),
                _ => self.0 == *other,
            }
    }
}

/// Packs `bytes[..len]`, zero padding and `len` into a little-endian integer, so that labels of
/// different lengths compare without a branch. `len` must not exceed `MAX_PACKED_BYTES`.
#[inline(always)]
pub fn pack_bytes(bytes: &[u8], len: usize) -> u128 {
    /// The 16 bytes at offset `16 - len` are the mask of the first `len` bytes.
    static MASK_BYTES: [[u8; 16]; 2] = [[255; 16], [0; 16]];

    let load_u128 = |bytes: &[u8]| bytes.first_chunk().copied().map(u128::from_le_bytes);
    let word = load_u128(bytes)
        .unwrap_or_else(|| bytes.iter().rfold(0, |word, &byte| word << 8 | byte as u128));
    let mask = load_u128(&MASK_BYTES.as_flattened()[16 - len % 16..]).unwrap_or(0);
    word & mask | (len as u128) << (8 * MAX_PACKED_BYTES)
}

/// The fast path for two known labels, limited only by memory bandwidth. Encodes `first` as 0 and
/// `second` as 1, and returns whether both occur and no other label does.
pub fn try_encode_binary<T: Pod + Eq + Sync>(
    job: &Job,
    labels: &[T],
    [first, second]: [T; 2],
    codes: &mut [u8],
) -> Result<bool> {
    /// Bit 0 is set by any other label, bit 1 by `second`, and bit 2 by `first`.
    const EXPECTED_MASK: u8 = 0b110;

    if labels.iter().take(PRECHECK_ROW_COUNT).any(|&label| label != first && label != second) {
        return Ok(false);
    }
    let masks = job.map(
        labels.chunks(ROWS_PER_CHUNK).zip(codes.chunks_mut(ROWS_PER_CHUNK)),
        |(labels, codes)| {
            Ok(dispatch!(job.simd_level, _ => {
                let mut mask = 0;
                for (code, &label) in codes.iter_mut().zip(labels) {
                    *code = u8::from(label == second);
                    mask |= 1 << (*code + 2 * u8::from(label == first));
                }
                mask
            }))
        },
    )?;
    Ok(masks.into_iter().fold(0u8, |union, mask| union | mask) == EXPECTED_MASK)
}

/// Encodes the labels in order of first occurrence, like `pandas.factorize`.
///
/// Returns the index of the first row of each distinct label, or `None` if there are more than
/// `max_label_count`. `C` must be able to represent that many codes.
pub fn factorize<L: Hash + Eq, C: LabelCode>(
    job: &Job,
    get_label: impl Fn(usize) -> L + Sync,
    max_label_count: usize,
    codes: &mut [C],
) -> Result<Option<Vec<usize>>> {
    // Encode each chunk independently.
    let tasks = split_range(0..codes.len(), ROWS_PER_CHUNK).zip(codes.chunks_mut(ROWS_PER_CHUNK));
    let chunk_results = job.map(tasks, |(rows, codes)| {
        match dispatch!(job.simd_level, _ => try_encode_two_labels(rows.start, &get_label, codes)) {
            Some(first_rows) => Ok(Some(first_rows)),
            None => encode_by_hashing(job, rows, &get_label, max_label_count, codes),
        }
    })?;
    let Some(first_rows_by_chunk) = chunk_results.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };

    // Encoding the first rows of all chunks yields the global code for each chunk's local code.
    let mut global_codes = AlignedBuffer::zeroed(first_rows_by_chunk.iter().map(Vec::len).sum())?;
    let candidate_rows = first_rows_by_chunk.iter().flatten().copied();
    let first_rows =
        encode_by_hashing(job, candidate_rows, &get_label, max_label_count, &mut global_codes)?;
    if first_rows.is_some() {
        let mut remaining_codes = &global_codes[..];
        let tables = first_rows_by_chunk
            .iter()
            .map(|rows| remaining_codes.split_off(..rows.len()).unwrap_or_default());
        job.map(codes.chunks_mut(ROWS_PER_CHUNK).zip(tables), |(codes, table)| {
            remap_chunk(codes, table);
            Ok(())
        })?;
    }
    Ok(first_rows)
}

/// Writes `labels[indices[i]]` to `output[i]` for each i. `labels` and `output` are the bytes of
/// arrays with `item_size` bytes per element.
pub fn decode_labels(
    job: &Job,
    (labels, item_size): (&[u8], usize),
    indices: &[u64],
    output: &mut [u8],
) -> Result<()> {
    /// Copies each label as two words of `N` bytes, which may overlap. For a short label, a call
    /// to `memcpy` would cost more than the copy.
    fn copy_labels<const N: usize>(
        labels: &[u8],
        item_size: usize,
        indices: &[u64],
        output: &mut [u8],
    ) {
        for (item, &index) in output.chunks_exact_mut(item_size).zip(indices) {
            let label = &labels[index as usize * item_size..][..item_size];
            item[..N].copy_from_slice(&label[..N]);
            item[item_size - N..].copy_from_slice(&label[item_size - N..]);
            if item_size > 2 * N {
                item.copy_from_slice(label);
            }
        }
    }
    let copy_chunk = match item_size {
        ..4 => copy_labels::<1>,
        4..8 => copy_labels::<4>,
        8..16 => copy_labels::<8>,
        16..32 => copy_labels::<16>,
        _ => copy_labels::<32>,
    };
    let operations_per_row = 16 + item_size / 2;
    let rows_per_task = job.choose_rows_per_task(indices.len(), operations_per_row);
    let tasks = indices.chunks(rows_per_task).zip(output.chunks_mut(rows_per_task * item_size));
    job.map(tasks, |(indices, output)| {
        copy_chunk(labels, item_size, indices, output);
        Ok(())
    })?;
    Ok(())
}

/// Replaces each code by `table[code]`.
pub fn remap_codes<C: LabelCode>(job: &Job, codes: &mut [C], table: &[C]) -> Result<()> {
    job.map(codes.chunks_mut(ROWS_PER_CHUNK), |codes| {
        remap_chunk(codes, table);
        Ok(())
    })?;
    Ok(())
}

fn remap_chunk<C: LabelCode>(codes: &mut [C], table: &[C]) {
    let is_identity = table.iter().zip(0..).all(|(&new_code, code)| new_code.into() == code);
    if is_identity {
        return;
    }
    match *table {
        // A selection vectorizes, unlike a table lookup.
        [a, b] => codes.iter_mut().for_each(|code| *code = if (*code).into() == 0 { a } else { b }),
        _ => codes.iter_mut().for_each(|code| *code = table[(*code).into() as usize]),
    }
}

/// Like `encode_by_hashing` for the `codes.len()` rows from `start_row`, but without a hash map.
/// Returns `None` unless the rows have exactly two distinct labels.
#[inline(always)]
fn try_encode_two_labels<L: Eq, C: LabelCode>(
    start_row: usize,
    get_label: &impl Fn(usize) -> L,
    codes: &mut [C],
) -> Option<Vec<usize>> {
    let first = get_label(start_row);
    let second_row = (start_row..start_row + codes.len()).find(|&row| get_label(row) != first)?;
    let second = get_label(second_row);
    let block_starts = (start_row..).step_by(ROWS_PER_EXIT_CHECK);
    for (codes, block_start) in codes.chunks_mut(ROWS_PER_EXIT_CHECK).zip(block_starts) {
        let mut is_binary = true;
        for (code, row) in codes.iter_mut().zip(block_start..) {
            let label = get_label(row);
            is_binary &= (label == first) | (label == second);
            *code = C::from(label == second);
        }
        if !is_binary {
            return None;
        }
    }
    Some(vec![start_row, second_row])
}

/// Like `factorize` for `rows`, on one thread.
fn encode_by_hashing<L: Hash + Eq, C: LabelCode>(
    job: &Job,
    rows: impl Iterator<Item = usize>,
    get_label: &impl Fn(usize) -> L,
    max_label_count: usize,
    codes: &mut [C],
) -> Result<Option<Vec<usize>>> {
    let mut code_by_label =
        FxHashMap::<L, C>::with_capacity_and_hasher(INITIAL_MAP_CAPACITY, Default::default());
    let mut first_rows = Vec::new();
    for (code, row) in codes.iter_mut().zip(rows) {
        let label = get_label(row);
        *code = match code_by_label.get(&label) {
            Some(&code) => code,
            None => {
                let label_count = first_rows.len();
                let new_code = match C::try_from(label_count) {
                    Ok(code) if label_count < max_label_count => code,
                    _ => return Ok(None),
                };
                if (label_count + 1).is_multiple_of(LABELS_PER_CHECK) {
                    job.check_interrupt()?;
                    check_available_memory(BYTES_PER_DISTINCT_LABEL * label_count)?;
                }
                code_by_label.insert(label, new_code);
                first_rows.push(row);
                new_code
            }
        };
    }
    Ok(Some(first_rows))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::create_test_jobs;

    #[test]
    fn factorize_is_consistent_across_chunks() {
        let job = &create_test_jobs()[0];
        let labels: Vec<usize> =
            (0..3 * ROWS_PER_CHUNK).map(|row| row * 7 % (5 + row / ROWS_PER_CHUNK)).collect();
        let mut codes = vec![0u8; labels.len()];
        let first_rows = factorize(job, |row| labels[row], 256, &mut codes).unwrap().unwrap();
        for (&code, &label) in codes.iter().zip(&labels) {
            assert_eq!(labels[first_rows[code as usize]], label);
        }
    }

    #[test]
    fn factorize_returns_none_above_max_label_count() {
        let job = &create_test_jobs()[0];
        let mut codes = vec![0u8; 3 * ROWS_PER_CHUNK];
        assert_eq!(factorize(job, |row| row % 257, 256, &mut codes), Ok(None));
    }

    #[test]
    fn binary_encoding_requires_both_labels_and_no_other() {
        for job in create_test_jobs() {
            for (last_labels, expected) in [([0, 0], false), ([1, 1], true), ([1, 2], false)] {
                let labels: Vec<i64> = [&[0; 99][..], &last_labels].concat();
                assert_eq!(try_encode_binary(&job, &labels, [0, 1], &mut [0; 101]), Ok(expected));
            }
        }
    }
}
