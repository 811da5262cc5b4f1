//! Tracks the k-th smallest of a stream of non-negative numbers.

use std::collections::BinaryHeap;

use fearless_simd::{f64x8, prelude::*};

/// Up to this k, a sorted array is faster than a heap, because its insertion is branchless.
const MAX_SORTED_ARRAY_K: usize = 64;

pub struct KthSmallest {
    k: usize,
    sorted: Vec<[f64; 8]>,
    /// The bit patterns of non-negative floats sort as their values do.
    heap: BinaryHeap<u64>,
}

impl KthSmallest {
    pub fn new(k: usize) -> Self {
        let group_count = if k <= MAX_SORTED_ARRAY_K { k.div_ceil(8) } else { 0 };
        Self { k, sorted: vec![[f64::INFINITY; 8]; group_count], heap: BinaryHeap::new() }
    }

    #[inline(always)]
    pub fn reset(&mut self) {
        self.sorted.fill([f64::INFINITY; 8]);
        self.heap.clear();
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, value: f64, repeat_count: usize) {
        for _ in 0..repeat_count.min(self.k) {
            if self.k <= MAX_SORTED_ARRAY_K {
                // Each element becomes the median of itself, its predecessor and `value`.
                let mut previous = f64x8::splat(simd, 0.0);
                for group in &mut self.sorted {
                    let current = f64x8::from_slice(simd, group);
                    current.min(previous.slide::<7>(current).max(value)).store_slice(group);
                    previous = current;
                }
            } else if self.heap.len() < self.k {
                self.heap.push(value.to_bits());
            } else if let Some(mut top) = self.heap.peek_mut().filter(|top| value.to_bits() < **top)
            {
                *top = value.to_bits();
            }
        }
    }

    /// Returns infinity until k numbers have been added.
    #[inline(always)]
    pub fn get(&self) -> f64 {
        if self.k <= MAX_SORTED_ARRAY_K {
            return self.sorted.as_flattened()[self.k - 1];
        }
        self.heap
            .peek()
            .filter(|_| self.heap.len() == self.k)
            .map_or(f64::INFINITY, |&bits| f64::from_bits(bits))
    }
}
