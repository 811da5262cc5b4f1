//! Iteration over a bit mask.

/// Iterates over the indices of the set bits of `mask` in ascending order.
#[inline(always)]
pub fn iter_set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest_index = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest_index
    })
}
