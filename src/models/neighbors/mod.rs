//! Exact nearest neighbor search, and classification by the neighbors' votes.
//!
//! One function defines a distance (`space`), and one collector selects the neighbors (`nearest`).
//! The two searches, `kd_tree` and `screen`, only propose candidates: each skips a row only if it
//! proves the row too far, so `algorithm_choice` cannot change a result.

mod algorithm_choice;
mod duplicates;
mod index;
mod kd_tree;
mod leave_one_out;
mod nearest;
mod points;
mod screen;
mod space;
mod vote;

pub use index::{Algorithm, Index};
pub use leave_one_out::Loss;
pub use space::{MAX_FEATURE_VALUE, Metric, Space, compute_standardization};
pub use vote::{NeighborClassifier, NeighborModel, VoteParams};

/// Returns up to `count` of `items`, evenly spread and uncorrelated with any period in their order.
fn sample<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    iterate_scrambled(items.len()).take(count).map(|index| items[index]).collect()
}

/// Yields a permutation of `0..size` in steps of the golden ratio, so any prefix is well spread.
fn iterate_scrambled(size: usize) -> impl Iterator<Item = usize> {
    let is_coprime = |&step: &usize| {
        let (mut a, mut b) = (step, size);
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a == 1
    };
    let step = ((size as f64 * 0.618_033_988_749_895) as usize..size).find(is_coprime).unwrap_or(1);
    let next =
        move |&index: &usize| Some(index + step - if index + step < size { 0 } else { size });
    std::iter::successors(Some(0), next).take(size)
}

/// As `Vec::retain`, with no branch to mispredict.
#[inline(always)]
fn retain_branchless<T: Copy>(items: &mut Vec<T>, keep: impl Fn(&T) -> bool) {
    let mut kept_count = 0;
    for index in 0..items.len() {
        let item = items[index];
        items[kept_count] = item;
        kept_count += usize::from(keep(&item));
    }
    items.truncate(kept_count);
}
