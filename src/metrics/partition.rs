//! The distribution step of the sample sort: moves rows into buckets of descending scores, with the
//! two classes separate.
//!
//! The splitters are sample quantiles, so the buckets are balanced for any distribution of scores,
//! and equal scores are always in one bucket. Row indices are not kept.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::splitters::Splitters;
use crate::data::{Column, Labels, ROWS_PER_BLOCK, ROWS_PER_CHUNK, Weights};
use crate::error::{Error, Result, check_values};
use crate::math::sort::{Sortable, to_sort_key};
use crate::runtime::{Job, split_range};
use crate::simd::groups::for_each_bucket_grouped;
use crate::simd::prefetch;

/// A bucket of this many rows is sorted within the cache.
const TARGET_BUCKET_ROWS: usize = 8192;
/// Each task has a segment in every bin, so more tasks mean shorter sequential writes.
const MAX_TASK_COUNT: usize = 64;
/// How many records ahead of a segment's write position to prefetch.
const PREFETCH_DISTANCE: usize = 8;
/// Unsorted scores almost always show it within this many rows, before any task starts.
const ORDER_PROBE_ROWS: usize = 32;
/// Half a block, because classification keeps six arrays of this length in the L1 cache.
const CLASSIFY_BLOCK_ROWS: usize = ROWS_PER_BLOCK / 2;
const BLOCKS_PER_CHECKPOINT: usize = 1024;

/// The score, class and weight of each row of a binary problem.
#[derive(Clone, Copy)]
pub struct ScoredRows<'a> {
    pub scores: Column<'a>,
    pub labels: Labels<'a>,
    /// The code of the positive class. Every other code is negative.
    pub positive_code: u32,
    pub weights: Weights<'a>,
    /// A factor of the weights for each code, or empty for none.
    pub class_weights: &'a [f64],
}

/// The sort record of a row. The key encodes the negated score, so keys ascend as scores descend.
pub trait Record: Sortable {
    const IS_WEIGHTED: bool;
    fn new(key: i64, weight: f64) -> Self;
    fn weight(self) -> f64;
}

impl Record for i64 {
    const IS_WEIGHTED: bool = false;

    #[inline(always)]
    fn new(key: i64, _: f64) -> Self {
        key
    }

    #[inline(always)]
    fn weight(self) -> f64 {
        1.0
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WeightedRecord {
    key: i64,
    weight: f64,
}

impl Sortable for WeightedRecord {
    #[inline(always)]
    fn sort_key(self) -> i64 {
        self.key
    }
}

impl Record for WeightedRecord {
    const IS_WEIGHTED: bool = true;

    #[inline(always)]
    fn new(key: i64, weight: f64) -> Self {
        Self { key, weight }
    }

    #[inline(always)]
    fn weight(self) -> f64 {
        self.weight
    }
}

/// The rows in one range of scores.
pub struct Bucket<'a, R> {
    pub negatives: &'a mut [R],
    pub positives: &'a mut [R],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SortOrder {
    Ascending,
    Descending,
}

/// Moves the rows with a positive weight into buckets in `buffer`, which has one element per row.
pub fn partition_rows<'a, R: Record>(
    job: &Job,
    input: &ScoredRows,
    buffer: &'a mut [R],
) -> Result<Vec<Bucket<'a, R>>> {
    let row_count = input.scores.row_count();
    if row_count <= 2 * TARGET_BUCKET_ROWS {
        return Ok(vec![
            dispatch!(job.simd_level, simd => fill_bucket(simd, job, input, 0..row_count, buffer))?,
        ]);
    }
    if let Some(order) = detect_sort_order(job, &input.scores)? {
        return partition_sorted_rows(job, input, order, buffer);
    }
    let splitters = Splitters::from_sample(&input.scores, row_count / TARGET_BUCKET_ROWS);
    let bin_count = 2 * splitters.bucket_count();
    let task_size = row_count.div_ceil(MAX_TASK_COUNT).max(2 * TARGET_BUCKET_ROWS);
    let histograms = job.map(split_range(0..row_count, task_size), |rows| {
        let mut histogram = vec![0; bin_count + 1];
        let count_bins = |bins: &[u32], _: &[R]| {
            for_each_bucket_grouped(bins, |bin| bin, |_, bin| histogram[bin as usize] += 1)
        };
        dispatch!(job.simd_level, simd => {
            classify_rows(simd, job, input, Some(&splitters), rows, count_bins)
        })?;
        Ok(histogram)
    })?;

    // Each task writes to a private segment of each bin, so the threads need no atomics.
    let mut task_segments: Vec<Vec<_>> = histograms.iter().map(|_| Vec::new()).collect();
    let mut remainder = &mut *buffer;
    for bin in 0..bin_count {
        for (histogram, segments) in histograms.iter().zip(&mut task_segments) {
            segments.push(remainder.split_off_mut(..histogram[bin]).unwrap_or_default().iter_mut());
        }
    }
    job.map(split_range(0..row_count, task_size).zip(task_segments), |(rows, mut segments)| {
        let scatter_records = |bins: &[u32], records: &[R]| {
            let take_target = |bin| {
                let segment = segments.get_mut(bin as usize)?;
                // There are more segments than the hardware prefetcher can track.
                let ahead = segment.as_slice().get(PREFETCH_DISTANCE..PREFETCH_DISTANCE + 1);
                prefetch(ahead.unwrap_or_default());
                segment.next()
            };
            for_each_bucket_grouped(bins, take_target, |index, target| {
                target.into_iter().for_each(|target| *target = records[index])
            });
        };
        dispatch!(job.simd_level, simd => {
            classify_rows(simd, job, input, Some(&splitters), rows, scatter_records)
        })?;
        // A segment stays incomplete only if another thread changed the input between the passes.
        check_values(segments.iter().all(|segment| segment.len() == 0))
    })?;

    let mut remainder = buffer;
    let mut take_bin = |bin: usize| {
        let length = histograms.iter().map(|histogram| histogram[bin]).sum();
        remainder.split_off_mut(..length).unwrap_or_default()
    };
    Ok((0..splitters.bucket_count())
        .map(|i| Bucket { negatives: take_bin(2 * i), positives: take_bin(2 * i + 1) })
        .collect())
}

/// Returns the order of `scores`, or `None` if they are not sorted.
fn detect_sort_order(job: &Job, scores: &Column) -> Result<Option<SortOrder>> {
    let is_ascending = scores.get_value(0) <= scores.get_value(scores.row_count() - 1);
    let check_order = |rows: Range<usize>| {
        let mut buffer = [0.0; ROWS_PER_BLOCK + 1];
        split_range(rows, ROWS_PER_BLOCK).try_for_each(|rows| {
            let values = scores.read(rows.start - 1..rows.end, &mut buffer);
            let pairs = values.iter().zip(&values[1..]);
            let is_ordered = |(a, b)| if is_ascending { a <= b } else { a >= b };
            check_values(dispatch!(job.simd_level, _ => {
                pairs.fold(true, |is_sorted, pair| is_sorted & is_ordered(pair))
            }))
        })
    };
    let result = check_order(1..ORDER_PROBE_ROWS)
        .and_then(|()| job.map(split_range(1..scores.row_count(), ROWS_PER_CHUNK), check_order));
    let order = if is_ascending { SortOrder::Ascending } else { SortOrder::Descending };
    match result {
        Err(Error::InvalidValue) => Ok(None),
        result => result.map(|_| Some(order)),
    }
}

/// With sorted scores, any range of rows that splits no tie is a bucket.
fn partition_sorted_rows<'a, R: Record>(
    job: &Job,
    input: &ScoredRows,
    order: SortOrder,
    mut buffer: &'a mut [R],
) -> Result<Vec<Bucket<'a, R>>> {
    let scores = &input.scores;
    let row_count = scores.row_count();
    let mut tasks = Vec::new();
    let mut start = 0;
    while start < row_count {
        let mut end = row_count.min(start + TARGET_BUCKET_ROWS);
        // Binary search for the end of the tie that contains the last row.
        let last_score = scores.get_value(end - 1);
        let mut step = row_count.next_power_of_two();
        while step > 0 && end < row_count && scores.get_value(end) == last_score {
            if end + step <= row_count && scores.get_value(end + step - 1) == last_score {
                end += step;
            }
            step /= 2;
        }
        tasks.push((start..end, buffer.split_off_mut(..end - start).unwrap_or_default()));
        start = end;
    }
    let mut buckets = job.map(
        tasks.into_iter(),
        |(rows, buffer)| dispatch!(job.simd_level, simd => fill_bucket(simd, job, input, rows, buffer)),
    )?;
    if order == SortOrder::Ascending {
        buckets.reverse();
    }
    Ok(buckets)
}

/// Moves `rows` into one bucket. The classes fill `buffer` from opposite ends, so no counting pass
/// is needed.
#[inline(always)]
fn fill_bucket<'a, S: Simd, R: Record>(
    simd: S,
    job: &Job,
    input: &ScoredRows,
    rows: Range<usize>,
    buffer: &'a mut [R],
) -> Result<Bucket<'a, R>> {
    let mut unused = 0..buffer.len();
    classify_rows(simd, job, input, None, rows, |bins, records: &[R]| {
        // Local copies stay in registers.
        let Range { mut start, mut end } = unused;
        for (&bin, &record) in bins.iter().zip(records) {
            // Branchless: write to both ends, and advance only that of the record's class.
            buffer[start] = record;
            buffer[end - 1] = record;
            start += usize::from(bin == 0);
            end -= usize::from(bin == 1);
        }
        unused = start..end;
    })?;
    let (front, positives) = buffer.split_at_mut(unused.end);
    Ok(Bucket { negatives: &mut front[..unused.start], positives })
}

/// Calls `consume(bins, records)` for each block of `rows`. A row's bin is
/// `2 * bucket + is_positive`, or `2 * bucket_count` if its weight is zero. Without `splitters`
/// there is one bucket.
#[simd]
fn classify_rows<S: Simd, R: Record>(
    _: S,
    job: &Job,
    input: &ScoredRows,
    splitters: Option<&Splitters>,
    rows: Range<usize>,
    mut consume: impl FnMut(&[u32], &[R]),
) -> Result<()> {
    let mut value_buffer = [0.0; CLASSIFY_BLOCK_ROWS];
    let mut code_buffer = [0; CLASSIFY_BLOCK_ROWS];
    let mut keys = [0; CLASSIFY_BLOCK_ROWS];
    let mut buckets = [0; CLASSIFY_BLOCK_ROWS];
    let mut bins = [0; CLASSIFY_BLOCK_ROWS];
    let mut records = [R::zeroed(); CLASSIFY_BLOCK_ROWS];
    let discard_bin = 2 * splitters.map_or(1, Splitters::bucket_count) as u32;
    let ScoredRows { positive_code, class_weights, .. } = *input;
    for (block_index, rows) in split_range(rows, CLASSIFY_BLOCK_ROWS).enumerate() {
        if block_index % BLOCKS_PER_CHECKPOINT == BLOCKS_PER_CHECKPOINT - 1 {
            job.check_interrupt()?;
        }
        let mut is_valid = true;
        let scores = input.scores.read(rows.clone(), &mut value_buffer);
        for (key, &score) in keys.iter_mut().zip(scores) {
            is_valid &= !score.is_nan();
            *key = to_sort_key(-score);
        }
        check_values(is_valid)?;
        if let Some(splitters) = splitters {
            input.scores.prefetch(rows.end..rows.end + CLASSIFY_BLOCK_ROWS);
            splitters.find_buckets(&keys, &mut buckets);
        }
        let codes = input.labels.read(rows.clone(), &mut code_buffer);
        for ((bin, bucket), &code) in bins.iter_mut().zip(&buckets).zip(codes) {
            *bin = 2 * bucket + u32::from(code == positive_code);
        }
        if R::IS_WEIGHTED {
            let weights = input.weights.read(rows.clone(), &mut value_buffer);
            for (row, (&code, &weight)) in codes.iter().zip(weights).enumerate() {
                let weight = weight * class_weights.get(code as usize).unwrap_or(&1.0);
                records[row] = R::new(keys[row], weight);
                bins[row] = if weight > 0.0 { bins[row] } else { discard_bin };
            }
        } else {
            records.iter_mut().zip(&keys).for_each(|(record, &key)| *record = R::new(key, 1.0));
        }
        consume(&bins[..rows.len()], &records);
    }
    Ok(())
}
