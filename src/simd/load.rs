//! Loads of one native vector, with conversion to `f64`.

use fearless_simd::prelude::*;

use super::MAX_VECTOR_LEN;

/// An element type of the matrices that are read without a copy.
pub trait Float: Copy + Into<f64> {
    /// Loads `values`, whose length must be that of a native `f64` vector.
    fn load_exact<S: Simd>(simd: S, values: &[Self]) -> S::f64s;
}

impl Float for f64 {
    #[inline(always)]
    fn load_exact<S: Simd>(simd: S, values: &[f64]) -> S::f64s {
        S::f64s::from_slice(simd, values)
    }
}

impl Float for f32 {
    #[inline(always)]
    fn load_exact<S: Simd>(simd: S, values: &[f32]) -> S::f64s {
        let mut vector = S::f32s::splat(simd, 0.0);
        vector.as_mut_slice()[..S::f64s::LEN].copy_from_slice(values);
        vector.widen().0
    }
}

/// Loads the first `S::f64s::LEN` elements of `values` as a native `f64` vector.
#[inline(always)]
pub fn load_vector<S: Simd, T: Copy + Into<f64>>(simd: S, values: &[T]) -> S::f64s {
    let mut buffer = [0.0; MAX_VECTOR_LEN];
    let buffer = &mut buffer[..S::f64s::LEN];
    for (converted, &value) in buffer.iter_mut().zip(&values[..S::f64s::LEN]) {
        *converted = value.into();
    }
    S::f64s::from_slice(simd, buffer)
}
