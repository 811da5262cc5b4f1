//! `Lanes`, the SIMD type of the kernels over rows, and its element-wise operations.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::prelude::*;

use super::load_vector;

/// The number of native vectors in a `Lanes`. Three independent vectors hide the latency of the
/// arithmetic instructions, and amortize the load of each model weight.
pub const VECTOR_COUNT: usize = 3;
/// The maximum number of `f64` elements in a native vector, which is that of AVX-512.
pub const MAX_VECTOR_LEN: usize = 8;
/// The maximum of `Lanes::LEN`, and a multiple of `Lanes::LEN` at every SIMD level.
pub const MAX_LANE_COUNT: usize = VECTOR_COUNT * MAX_VECTOR_LEN;

/// `LEN` values of type `f64`, usually one per row.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(pub [S::f64s; VECTOR_COUNT]);

/// Evaluates an expression on each native vector of its `Lanes` arguments, as in
/// `map_vectors!(|a = left, b = right| a.max(b))`. It is a macro because a closure that is not
/// inlined is compiled without the SIMD target features.
macro_rules! map_vectors {
    (|$($name:ident = $lanes:ident),*| $body:expr) => {
        $crate::simd::Lanes([
            { $(let $name = $lanes.0[0];)* $body },
            { $(let $name = $lanes.0[1];)* $body },
            { $(let $name = $lanes.0[2];)* $body },
        ])
    };
}
pub(crate) use map_vectors;

macro_rules! impl_arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        impl<S: Simd> $trait for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                map_vectors!(|a = self, b = other| a.$method(b))
            }
        }
        impl<S: Simd> $trait<f64> for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.splat_like(other))
            }
        }
    )*};
}
impl_arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd> Lanes<S> {
    pub const LEN: usize = VECTOR_COUNT * S::f64s::LEN;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self([S::f64s::splat(simd, value); VECTOR_COUNT])
    }

    /// Like `splat`, with the SIMD token of `self`. The lanes of `self` are ignored.
    #[inline(always)]
    pub fn splat_like(self, value: f64) -> Self {
        Self::splat(self.0[0].token(), value)
    }

    /// Loads `values[..LEN]`.
    #[inline(always)]
    pub fn load<T: Copy + Into<f64>>(simd: S, values: &[T]) -> Self {
        let values = &values[..Self::LEN];
        Self([
            load_vector(simd, values),
            load_vector(simd, &values[S::f64s::LEN..]),
            load_vector(simd, &values[2 * S::f64s::LEN..]),
        ])
    }

    /// Stores the lanes in `output[..LEN]`.
    #[inline(always)]
    pub fn store(self, output: &mut [f64]) {
        let output_chunks = output[..Self::LEN].chunks_exact_mut(S::f64s::LEN);
        for (vector, chunk) in self.0.iter().zip(output_chunks) {
            vector.store_slice(chunk);
        }
    }

    /// Returns the lanes, padded with zeros.
    #[inline(always)]
    pub fn to_array(self) -> [f64; MAX_LANE_COUNT] {
        let mut values = [0.0; MAX_LANE_COUNT];
        self.store(&mut values);
        values
    }

    /// Computes `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        map_vectors!(|a = self, b = factor, c = addend| a.mul_add(b, c))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        map_vectors!(|a = self, b = other| a.max(b))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        map_vectors!(|a = self, b = other| a.min(b))
    }

    #[inline(always)]
    pub fn floor(self) -> Self {
        map_vectors!(|a = self| a.floor())
    }

    /// Selects `if_true` in the lanes where `self == other`, and `if_false` elsewhere.
    #[inline(always)]
    pub fn select_eq(self, other: Self, if_true: Self, if_false: Self) -> Self {
        map_vectors!(|a = self, b = other, c = if_true, d = if_false| a.simd_eq(b).select(c, d))
    }

    /// Selects `if_true` in the lanes where `self < other`, and `if_false` elsewhere.
    #[inline(always)]
    pub fn select_lt(self, other: Self, if_true: Self, if_false: Self) -> Self {
        map_vectors!(|a = self, b = other, c = if_true, d = if_false| a.simd_lt(b).select(c, d))
    }

    /// Returns whether every lane is in `min..=max`. NaN is in no range.
    #[inline(always)]
    pub fn is_all_in_range(self, min: f64, max: f64) -> bool {
        let [a, b, c] = self.0;
        let is_at_least_min = a.simd_ge(min) & b.simd_ge(min) & c.simd_ge(min);
        (is_at_least_min & a.simd_le(max) & b.simd_le(max) & c.simd_le(max)).all_true()
    }

    /// Returns the sum of all lanes.
    #[inline(always)]
    pub fn reduce_sum(self) -> f64 {
        (self.0[0] + self.0[1] + self.0[2]).reduce_sum()
    }

    /// Returns the maximum of all lanes.
    #[inline(always)]
    pub fn reduce_max(self) -> f64 {
        self.0[0].max(self.0[1]).max(self.0[2]).reduce_max()
    }
}

/// Loads up to `Lanes::LEN` values, and fills the remaining lanes with `padding`.
#[inline(always)]
pub fn load_padded<S: Simd, T: Copy + Into<f64>>(simd: S, values: &[T], padding: T) -> Lanes<S> {
    if values.len() >= Lanes::<S>::LEN {
        return Lanes::load(simd, values);
    }
    let mut padded = [padding; MAX_LANE_COUNT];
    padded[..values.len()].copy_from_slice(values);
    Lanes::load(simd, &padded)
}

/// Applies the element-wise `function` to `values` in place. The last chunk is padded with 1.
#[inline(always)]
pub fn map_in_place<S: Simd>(simd: S, values: &mut [f64], function: impl Fn(Lanes<S>) -> Lanes<S>) {
    for chunk in values.chunks_mut(Lanes::<S>::LEN) {
        let results = function(load_padded(simd, chunk, 1.0));
        if chunk.len() == Lanes::<S>::LEN {
            results.store(chunk);
        } else {
            chunk.copy_from_slice(&results.to_array()[..chunk.len()]);
        }
    }
}
