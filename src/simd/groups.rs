//! Loops that load and then store at data-dependent addresses, as a histogram does.
//!
//! A load waits until the addresses of all earlier stores are known, so alternating loads and
//! stores form a dependency chain. These loops run a group of loads before the group's stores.

/// The number of loads that run before their stores. Their results fit in registers.
const GROUP_SIZE: usize = 8;
/// The number of partial sums per class, so that consecutive additions are independent.
const PARTIAL_SUM_COUNT: usize = 4;

/// Calls `store(index, load(index))` for each index in `0..count`. Within each group of
/// `GROUP_SIZE` indices, all calls of `load` precede those of `store`.
#[inline(always)]
pub fn for_each_index_grouped<T>(
    count: usize,
    mut load: impl FnMut(usize) -> T,
    mut store: impl FnMut(usize, T),
) {
    let group_count = count / GROUP_SIZE;
    for start in (0..group_count).map(|group| group * GROUP_SIZE) {
        let mut loaded = [const { None }; GROUP_SIZE];
        for (offset, item) in loaded.iter_mut().enumerate() {
            *item = Some(load(start + offset));
        }
        for (offset, item) in loaded.iter_mut().enumerate() {
            if let Some(item) = item.take() {
                store(start + offset, item);
            }
        }
    }
    for index in group_count * GROUP_SIZE..count {
        store(index, load(index));
    }
}

/// Like `for_each_index_grouped`, but calls `store(index, load(buckets[index]))`.
#[inline(always)]
pub fn for_each_bucket_grouped<T>(
    buckets: &[u32],
    mut load: impl FnMut(u32) -> T,
    store: impl FnMut(usize, T),
) {
    for_each_index_grouped(
        buckets.len(),
        #[inline(always)]
        |index| load(buckets[index]),
        store,
    );
}

/// Reusable scratch space for summing sample weights by class.
#[derive(Default)]
pub struct ClassWeightAccumulator {
    partial_sums: Vec<[f64; PARTIAL_SUM_COUNT]>,
}

impl ClassWeightAccumulator {
    /// Returns the sum of the weights of each class over the rows `0..row_count`.
    #[inline(always)]
    pub fn sum_by_class(
        &mut self,
        class_count: usize,
        row_count: usize,
        get_class_and_weight: impl FnMut(usize) -> (u32, f64),
    ) -> impl Iterator<Item = f64> {
        self.partial_sums.clear();
        self.partial_sums.resize(class_count, [0.0; PARTIAL_SUM_COUNT]);
        let partial_sums = &mut self.partial_sums[..];
        for_each_index_grouped(row_count, get_class_and_weight, |row, (class, weight)| {
            partial_sums[class as usize][row % PARTIAL_SUM_COUNT] += weight;
        });
        self.partial_sums.iter().map(|sums| sums.iter().sum())
    }
}
