//! The integer formats, and the one instruction that each needs.
//!
//! A 32-bit word holds two or four columns of a point. Byte multiplication instructions need one
//! unsigned operand, so a point's bytes are stored plus an offset, and each run of a query's words
//! begins with one that subtracts the offset's products.

use fearless_simd::{Level, f64x8, prelude::*};

use crate::models::neighbors::space::Space;

/// 16 bits a column, at any vector level.
pub const INT16: u8 = 0;
/// 8 bits, with AVX-512 VNNI.
pub const INT8_VNNI: u8 = 1;
/// 8 bits, with AVX2. Its products come in pairs that must fit 16 bits, which allows ±90. They
/// are summed in 16 bits too, over runs short enough that the sum provably fits.
pub const INT8_PAIRS: u8 = 2;

/// Words in a run of `INT8_PAIRS`: 32 columns for each half of a word.
pub const RUN_LENGTH: usize = 16;

/// The maximum norm of a half-run. Rounding adds under 3, and by Cauchy-Schwarz the dot product of
/// two is then at most 181² < 2^15.
const MAX_HALF_RUN_NORM: f64 = 178.0;

/// The maximum norm of a 16-bit vector, which keeps a dot product well under 2^31.
const MAX_INT16_NORM: f64 = 32_000.0;

/// Adding this rounds to an integer, which is then in the low bits of the mantissa.
const ROUNDING_OFFSET: f64 = (3u64 << 51) as f64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format(pub u8);

impl Format {
    /// The 8-bit format of a vector level, if it has one.
    pub fn narrow(level: Level) -> Option<Self> {
        match crate::runtime::get_simd_level_name(level) {
            "avx512" => Some(Self(INT8_VNNI)),
            "avx2" => Some(Self(INT8_PAIRS)),
            _ => None,
        }
    }

    /// The words of a point.
    pub fn depth(self, feature_count: usize) -> usize {
        feature_count.div_ceil(if self.0 == INT16 { 2 } else { 4 })
    }

    /// The words in a run, of a point that has `depth` in all.
    #[inline(always)]
    pub fn run(self, depth: usize) -> usize {
        if self.0 == INT8_PAIRS { RUN_LENGTH } else { depth }
    }

    /// The words of a query: each run has one more.
    pub fn count_query_words(self, depth: usize) -> usize {
        depth + depth.div_ceil(self.run(depth))
    }

    fn max_int8_code(self) -> i8 {
        if self.0 == INT8_VNNI { 127 } else { 90 }
    }

    /// Returns the smallest step at which a vector of that Euclidean `length` fits the format.
    #[inline(always)]
    pub fn step<S: Simd>(self, simd: S, values: &[f64], length: f64) -> f64 {
        if self.0 == INT16 {
            return length / MAX_INT16_NORM;
        }
        let mut max_abs = f64x8::splat(simd, 0.0);
        let mut max_half_run_square = 0.0f64;
        for run in values.chunks(4 * RUN_LENGTH) {
            let (groups, rest) = run.as_chunks::<8>();
            let mut last = [0.0; 8];
            last.iter_mut().zip(rest).for_each(|(target, &value)| *target = value);
            let mut squares = f64x8::splat(simd, 0.0);
            for group in groups.iter().chain([&last]) {
                let group = f64x8::from_slice(simd, group);
                (max_abs, squares) = (max_abs.max(group.abs()), group.mul_add(group, squares));
            }
            let [a, b, c, d, e, f, g, h] = squares.to_array();
            max_half_run_square = max_half_run_square.max(a + b + e + f).max(c + d + g + h);
        }
        let run_step =
            if self.0 == INT8_PAIRS { max_half_run_square.sqrt() / MAX_HALF_RUN_NORM } else { 0.0 };
        run_step.max(max_abs.reduce_max() / f64::from(self.max_int8_code()))
    }

    /// Rounds `values / step` into `words`, and returns the norm of the rounding errors, which
    /// replace the values.
    #[inline(always)]
    pub fn round<S: Simd>(
        self,
        simd: S,
        space: &Space,
        values: &mut [f64],
        step: f64,
        words: &mut [i32],
    ) -> f64 {
        #[inline(always)]
        fn round_to_codes<T>(
            values: &mut [f64],
            per_step: f64,
            codes: &mut [T],
            narrow: impl Fn(u64) -> T,
        ) {
            for (code, value) in codes.iter_mut().zip(values) {
                let rounded = *value * per_step + ROUNDING_OFFSET;
                (*code, *value) =
                    (narrow(rounded.to_bits()), *value * per_step - (rounded - ROUNDING_OFFSET));
            }
        }
        words[words.len() - 1] = 0;
        if self.0 == INT16 {
            round_to_codes(values, step.recip(), bytemuck::cast_slice_mut(words), |bits| {
                bits as i16
            });
        } else {
            round_to_codes(values, step.recip(), bytemuck::cast_slice_mut(words), |bits| {
                bits as i8
            });
        }
        space.compute_unscaled_norm(simd, values)
    }

    /// Adds the unsigned offset to a point's bytes.
    #[inline(always)]
    pub fn finish_point(self, words: &mut [i32]) {
        if self.0 != INT16 {
            let bytes = bytemuck::cast_slice_mut::<i32, i8>(words).iter_mut();
            bytes.for_each(|byte| *byte = byte.wrapping_add(self.max_int8_code()));
        }
    }

    /// Yields a query's words in runs, each preceded by its offset correction.
    pub fn finish_query(self, words: &[i32]) -> impl Iterator<Item = i32> {
        words.chunks(self.run(words.len())).flat_map(move |run| {
            let sum_offset_products = |first: usize| {
                let bytes = run
                    .iter()
                    .map(|word| word.to_ne_bytes().map(|byte| i32::from(byte.cast_signed())));
                -i32::from(self.max_int8_code())
                    * bytes.map(|bytes| bytes[first] + bytes[first + 1]).sum::<i32>()
            };
            let start = match self.0 {
                INT16 => 0,
                INT8_VNNI => sum_offset_products(0) + sum_offset_products(2),
                _ => bytemuck::cast([sum_offset_products(0) as i16, sum_offset_products(2) as i16]),
            };
            std::iter::once(start).chain(run.iter().copied())
        })
    }
}

/// Adds the products of a word of each point and a word of a query. The sums may wrap on the way.
#[inline(always)]
pub fn add_products<S: Simd, const FORMAT: u8>(
    sums: S::i32s,
    points: S::i32s,
    query: S::i32s,
) -> S::i32s {
    #[cfg(target_arch = "x86_64")]
    match (FORMAT, sums.token().level()) {
        (INT8_VNNI, Level::Avx512(token)) => {
            let [sums_, points, query] = [&sums, &points, &query].map(|v| v.as_slice());
            return S::i32s::from_slice(
                sums.token(),
                &x86::multiply_add_vnni(token, sums_, points, query),
            );
        }
        (INT8_PAIRS, Level::Avx2(token)) => {
            let [sums_, points, query] = [&sums, &points, &query].map(|v| v.as_slice());
            return S::i32s::from_slice(
                sums.token(),
                &x86::multiply_add_pairs(token, sums_, points, query),
            );
        }
        _ => {}
    }
    sums + points.bitcast::<S::i16s>().pairwise_dot_product(query.bitcast::<S::i16s>())
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_mm256_add_epi16, _mm256_maddubs_epi16, _mm512_dpbusd_epi32};

    use fearless_simd::{i32x8, i32x16, kernel, prelude::*};

    kernel!(
        #[inline(always)]
        pub fn multiply_add_vnni(
            token: Avx512,
            sums: &[i32],
            points: &[i32],
            query: &[i32],
        ) -> [i32; 16] {
            let load = |words| i32x16::from_slice(token, words).into();
            i32x16::simd_from(token, _mm512_dpbusd_epi32(load(sums), load(points), load(query)))
                .into()
        }
    );

    kernel!(
        #[inline(always)]
        pub fn multiply_add_pairs(
            token: Avx2,
            sums: &[i32],
            points: &[i32],
            query: &[i32],
        ) -> [i32; 8] {
            let load = |words| i32x8::from_slice(token, words).into();
            let products = _mm256_maddubs_epi16(load(points), load(query));
            i32x8::simd_from(token, _mm256_add_epi16(load(sums), products)).into()
        }
    );
}
