//! Software prefetching. It has no effect on architectures other than x86-64.

/// Prefetches `values` into the L1 cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    prefetch_range(values, 0, values.len());
}

/// Prefetches `values[start..start + count]`. The range may be out of bounds.
#[inline(always)]
pub fn prefetch_range<T>(values: &[T], start: usize, count: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

        use crate::runtime::memory::CACHE_LINE_BYTES;

        let start_address = values.as_ptr().wrapping_add(start);
        for line in 0..(count * size_of::<T>()).div_ceil(CACHE_LINE_BYTES) {
            let address = start_address.wrapping_byte_add(CACHE_LINE_BYTES * line);
            // SAFETY: every x86-64 processor has SSE, and a prefetch is valid at any address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, start, count);
}
