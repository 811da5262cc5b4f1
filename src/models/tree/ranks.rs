//! The training data, with each feature value replaced by its dense rank in its column.
//!
//! Ranks preserve the order and the ties of the `f64` values, in at most four bytes, and do not
//! depend on the feature's scale.

use bytemuck::{Pod, Zeroable};
use fearless_simd::dispatch;

use crate::data::{Column, Labels, Matrix, ROWS_PER_BLOCK, Weights};
use crate::error::{Result, check_argument, check_values};
use crate::math::sort::{BucketSorter, Sortable, from_sort_key, to_sort_key};
use crate::runtime::memory::{AlignedBuffer, check_available_memory};
use crate::runtime::{Job, split_range};

/// The rank of NaN. The ranks of numbers start at 1.
pub const MISSING_RANK: u32 = 0;
/// Keeps node counts and split keys below 2^31.
const MAX_ROW_COUNT: usize = (1 << 30) - 1;
/// An upper bound on the bytes per row of a feature's ranks and distinct values.
const FEATURE_BYTES_PER_ROW: usize = 24;
/// An upper bound on the bytes per row of a thread's `SortBuffers`.
const SORT_BYTES_PER_ROW: usize = 36;

/// A training row in a node.
#[derive(Clone, Copy, Default)]
pub struct Row {
    /// The index among the rows of positive weight.
    pub index: u32,
    pub class: u32,
    pub weight: f64,
}

/// Ranks in the narrowest type that fits: random access to them is much of the time of a fit.
enum Ranks {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(AlignedBuffer<u32>),
}

pub struct RankedFeature {
    ranks: Ranks,
    /// The distinct values other than NaN, in ascending order.
    values: Vec<f64>,
    pub is_categorical: bool,
}

impl RankedFeature {
    /// Replaces the contents of `keys` by the ranks of `rows`.
    #[inline(always)]
    pub fn gather_ranks(&self, rows: &[Row], keys: &mut Vec<u32>) {
        #[inline(always)]
        fn gather_from<T: Copy + Into<u32>>(ranks: &[T], rows: &[Row], keys: &mut Vec<u32>) {
            keys.clear();
            keys.extend(rows.iter().map(|row| ranks[row.index as usize].into()));
        }
        match &self.ranks {
            Ranks::U8(ranks) => gather_from(ranks, rows, keys),
            Ranks::U16(ranks) => gather_from(ranks, rows, keys),
            Ranks::U32(ranks) => gather_from(ranks, rows, keys),
        }
    }

    pub fn max_rank(&self) -> usize {
        self.values.len()
    }

    /// `rank` must not be `MISSING_RANK`.
    pub fn get_value(&self, rank: u32) -> f64 {
        self.values[rank as usize - 1]
    }
}

/// The training rows of positive weight.
pub struct RankedData {
    pub rows: Vec<Row>,
    pub features: Vec<RankedFeature>,
    pub class_count: usize,
    /// The power of two by which the sample weights were multiplied.
    pub weight_scale: f64,
}

impl RankedData {
    /// `is_categorical` has a flag for each column of `x`. A categorical column contains level
    /// codes.
    pub fn new(
        job: &Job,
        x: &Matrix,
        labels: Labels,
        weights: &Weights,
        class_count: usize,
        is_categorical: &[bool],
    ) -> Result<Self> {
        check_values(weights.max_weight > 0.0)?;
        check_argument(
            x.row_count() <= MAX_ROW_COUNT,
            "X must have fewer than 2^30 rows to fit a tree",
        )?;
        check_argument(
            is_categorical.len() == x.column_count(),
            "is_categorical needs a flag for each column",
        )?;
        check_available_memory((size_of::<Row>() + size_of::<bool>()) * x.row_count())?;
        let mut rows = Vec::with_capacity(x.row_count());
        let mut has_weight = Vec::with_capacity(x.row_count());
        let mut buffer = [0.0; ROWS_PER_BLOCK];
        for block in split_range(0..x.row_count(), ROWS_PER_BLOCK) {
            for (&weight, row) in weights.read(block.clone(), &mut buffer).iter().zip(block) {
                has_weight.push(weight > 0.0);
                if weight > 0.0 {
                    rows.push(Row {
                        index: rows.len() as u32,
                        class: labels.get_class(row),
                        weight,
                    });
                }
            }
        }
        let is_valid = |row: &Row| row.weight.is_finite() && (row.class as usize) < class_count;
        check_values(!rows.is_empty() && rows.iter().all(is_valid))?;

        let rank_feature = |buffers: &mut SortBuffers, (column_index, &is_categorical)| {
            buffers.sort_column(job, &x.get_column(column_index), &has_weight, rows.len())?;
            assign_ranks(job, &buffers.values, rows.len(), is_categorical)
        };
        let features = job.map_with_scratch(is_categorical.iter().enumerate(), rank_feature)?;
        Ok(Self { rows, features, class_count, weight_scale: weights.scale })
    }
}

/// The sort key of a feature value, and the `index` of its [`Row`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct IndexedValue {
    key: i64,
    row_index: u64,
}

impl Sortable for IndexedValue {
    #[inline(always)]
    fn sort_key(self) -> i64 {
        self.key
    }
}

/// The buffers that one thread reuses from column to column.
#[derive(Default)]
struct SortBuffers {
    values: Vec<IndexedValue>,
    sorter: BucketSorter<IndexedValue>,
}

impl SortBuffers {
    /// Sorts the values of the `row_count` rows that have weight into `self.values`, omitting NaN.
    /// Fails if any value of `column` is infinite.
    fn sort_column(
        &mut self,
        job: &Job,
        column: &Column,
        has_weight: &[bool],
        row_count: usize,
    ) -> Result<()> {
        let Self { values, sorter } = self;
        let sort_bytes_per_row = if values.capacity() == 0 { SORT_BYTES_PER_ROW } else { 0 };
        check_available_memory((FEATURE_BYTES_PER_ROW + sort_bytes_per_row) * row_count)?;
        values.clear();
        values.reserve(row_count);
        let mut buffer = [0.0; ROWS_PER_BLOCK];
        let mut row_index = 0;
        for block in split_range(0..has_weight.len(), ROWS_PER_BLOCK) {
            let block_values = column.read(block.clone(), &mut buffer);
            for (&value, &has_weight) in block_values.iter().zip(&has_weight[block]) {
                check_values(!value.is_infinite())?;
                if has_weight && !value.is_nan() {
                    values.push(IndexedValue { key: to_sort_key(value), row_index });
                }
                row_index += u64::from(has_weight);
            }
        }
        job.check_interrupt()?;
        dispatch!(job.simd_level, simd => sorter.sort_interruptibly(simd, values, || job.check_interrupt()))?;
        Ok(())
    }
}

/// Ranks `sorted_values`. A row that is absent from them has `MISSING_RANK`.
fn assign_ranks(
    job: &Job,
    sorted_values: &[IndexedValue],
    row_count: usize,
    is_categorical: bool,
) -> Result<RankedFeature> {
    let mut ranks = AlignedBuffer::zeroed(row_count)?;
    let mut values = Vec::new();
    for ties in sorted_values.chunk_by(|a, b| a.key == b.key) {
        values.push(from_sort_key(ties[0].key));
        ties.iter().for_each(|value| ranks[value.row_index as usize] = values.len() as u32);
    }
    job.check_interrupt()?;
    let ranks = if values.len() <= u8::MAX.into() {
        Ranks::U8(ranks.iter().map(|&rank| rank as u8).collect())
    } else if values.len() <= u16::MAX.into() {
        Ranks::U16(ranks.iter().map(|&rank| rank as u16).collect())
    } else {
        Ranks::U32(ranks)
    };
    Ok(RankedFeature { ranks, values, is_categorical })
}
