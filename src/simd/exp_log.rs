//! Vectorized `exp` and `ln`, accurate to 2 ULP, including subnormal numbers.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

use super::{Lanes, map_vectors};

/// The number of bits below the exponent field of an IEEE 754 `f64`.
pub const MANTISSA_BITS: u32 = 52;
const MANTISSA_MASK: u64 = (1 << MANTISSA_BITS) - 1;
const EXPONENT_BIAS: f64 = 1023.0;

/// Multiplying a subnormal number by 2 to this power makes it normal.
const SUBNORMAL_SHIFT: u32 = 54;

/// `exp` underflows to 0 below this argument.
const MIN_EXP_ARGUMENT: f64 = -745.2;
/// `exp` overflows to infinity at this argument, so larger ones are clamped to it.
const MAX_EXP_ARGUMENT: f64 = 710.0;

/// ln 2 = `LN_2_HIGH + LN_2_LOW` (Cody-Waite reduction). `LN_2_HIGH` has 32 trailing zero bits, so
/// its product with any exponent is exact. The literal is the rounding error of `LN_2`.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// 1.5 * 2^52. Adding it rounds a small number to an integer, stored in the low mantissa bits.
const ROUNDING_OFFSET: f64 = (3u64 << 51) as f64;

/// 1/2!, 1/3!, ...: the Taylor series of (exp(x) - 1 - x) / x², sufficient for |x| <= ln(2) / 2.
const EXP_COEFFICIENTS: [f64; 12] = {
    let mut coefficients = [0.5; 12];
    let mut n = 1;
    while n < coefficients.len() {
        coefficients[n] = coefficients[n - 1] / (n + 2) as f64;
        n += 1;
    }
    coefficients
};

/// 2/3, 2/5, ...: the Taylor series of (2 atanh(s) - 2s) / s³ in powers of s².
const ATANH_COEFFICIENTS: [f64; 10] = {
    let mut coefficients = [0.0; 10];
    let mut n = 0;
    while n < coefficients.len() {
        coefficients[n] = 2.0 / (2 * n + 3) as f64;
        n += 1;
    }
    coefficients
};

impl<S: Simd> Lanes<S> {
    /// Computes e^x. No lane may be NaN.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let zero = self.splat_like(0.0);
        let min_argument = self.splat_like(MIN_EXP_ARGUMENT);
        // Lanes that would underflow compute exp(0) instead: underflow is slow on some processors.
        let x = self.select_lt(min_argument, zero, self.min(self.splat_like(MAX_EXP_ARGUMENT)));

        // x = exponent * ln(2) + reduced, with an integer exponent.
        let exponent =
            x.mul_add(x.splat_like(LOG2_E), x.splat_like(ROUNDING_OFFSET)) - ROUNDING_OFFSET;
        let reduced = exponent.mul_add(x.splat_like(-LN_2_HIGH), x);
        let reduced = exponent.mul_add(x.splat_like(-LN_2_LOW), reduced);

        // 2^exponent may be out of range, so it is applied as two factors.
        let half_exponent =
            exponent.mul_add(x.splat_like(0.5), x.splat_like(ROUNDING_OFFSET)) - ROUNDING_OFFSET;
        let exp_m1 =
            reduced.evaluate_polynomial(&EXP_COEFFICIENTS).mul_add(reduced * reduced, reduced);
        let result = (exp_m1 + 1.0) * half_exponent.exp2() * (exponent - half_exponent).exp2();
        self.select_lt(min_argument, zero, result)
    }

    /// Computes ln(x) for finite x >= 0.
    #[inline(always)]
    pub fn ln(self) -> Self {
        let zero = self.splat_like(0.0);
        let min_normal = self.splat_like(f64::MIN_POSITIVE);
        let x = self.select_lt(min_normal, self * (1u64 << SUBNORMAL_SHIFT) as f64, self);

        // x = 2^exponent * mantissa, with the mantissa in [sqrt(1/2), sqrt(2)).
        let min_mantissa_bits = FRAC_1_SQRT_2.to_bits();
        let shifted: Self = map_vectors!(|x = x| S::f64s::from_bits(x.to_bits() + (1f64.to_bits() - min_mantissa_bits)));
        let mantissa: Self = map_vectors!(|x = shifted| {
            S::f64s::from_bits((x.to_bits() & MANTISSA_MASK) + min_mantissa_bits)
        });
        let biased_exponent: Self = map_vectors!(|x = shifted| {
            S::f64s::from_bits((x.to_bits() >> MANTISSA_BITS) | ROUNDING_OFFSET.to_bits())
        });
        let subnormal_shift =
            self.select_lt(min_normal, x.splat_like(SUBNORMAL_SHIFT as f64), zero);
        let exponent = biased_exponent - (ROUNDING_OFFSET + EXPONENT_BIAS) - subnormal_shift;

        // ln(1 + f) = 2 atanh(s) with s = f / (2 + f), and 2s = f - sf.
        let f = mantissa - 1.0;
        let s = f / (mantissa + 1.0);
        let s_squared = s * s;
        let series = s_squared.evaluate_polynomial(&ATANH_COEFFICIENTS) * s_squared;
        let correction = s.mul_add(series - f, exponent * LN_2_LOW);
        let result = exponent.mul_add(x.splat_like(LN_2_HIGH), correction + f);
        self.select_eq(zero, x.splat_like(f64::NEG_INFINITY), result)
    }

    /// Computes ln(1 + x) for finite x >= -1, with full precision near 0.
    #[inline(always)]
    pub fn ln_1p(self) -> Self {
        let sum = self + 1.0;
        let rounding_error = self - (sum - 1.0);
        sum.ln() + rounding_error / sum.max(sum.splat_like(0.5))
    }

    /// Computes 2^n for integers n in -1022..=1023.
    #[inline(always)]
    fn exp2(self) -> Self {
        map_vectors!(|n = self| {
            S::f64s::from_bits((n + (ROUNDING_OFFSET + EXPONENT_BIAS)).to_bits() << MANTISSA_BITS)
        })
    }

    /// Evaluates a polynomial by Horner's method in x², which halves the dependency chain.
    /// `coefficients` are in ascending order of degree, and `N` must be even.
    #[inline(always)]
    fn evaluate_polynomial<const N: usize>(self, coefficients: &[f64; N]) -> Self {
        let square = self * self;
        let mut sum = self
            .mul_add(self.splat_like(coefficients[N - 1]), self.splat_like(coefficients[N - 2]));
        for &[even, odd] in coefficients[..N - 2].as_chunks().0.iter().rev() {
            sum = sum.mul_add(square, self.mul_add(self.splat_like(odd), self.splat_like(even)));
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::runtime::create_test_jobs;

    /// Evaluates the `Lanes` method `$method` at `$x`.
    macro_rules! evaluate {
        ($level:expr, $method:ident, $x:expr) => {
            dispatch!($level, simd => Lanes::splat(simd, $x).$method().to_array()[0])
        };
    }

    fn assert_within_2_ulp(
        compute_actual: impl Fn(Level, f64) -> f64,
        compute_expected: impl Fn(f64) -> f64,
        arguments: impl Iterator<Item = f64> + Clone,
    ) {
        for job in create_test_jobs() {
            for x in arguments.clone() {
                // Adding 0 converts -0 to +0.
                let actual = compute_actual(job.simd_level, x) + 0.0;
                let expected = compute_expected(x);
                let ulp_distance = actual.to_bits().abs_diff(expected.to_bits());
                assert!(ulp_distance <= 2, "x = {x:e}: expected {expected:e}, got {actual:e}");
            }
        }
    }

    fn create_grid(start: f64, end: f64) -> impl Iterator<Item = f64> + Clone {
        const STEP_COUNT: u32 = 20_011;
        (0..=STEP_COUNT)
            .map(move |step| start + (end - start) * f64::from(step) / f64::from(STEP_COUNT))
    }

    #[test]
    fn exp_matches_std() {
        let special_values = [f64::NEG_INFINITY, 0.0, f64::INFINITY];
        let arguments =
            create_grid(-750.0, 712.0).chain(create_grid(-1.0, 1.0)).chain(special_values);
        assert_within_2_ulp(|level, x| evaluate!(level, exp, x), f64::exp, arguments);
    }

    #[test]
    fn ln_matches_std() {
        let arguments = create_grid(-745.0, 709.0).map(f64::exp).chain(create_grid(0.0, 2.0));
        assert_within_2_ulp(|level, x| evaluate!(level, ln, x), f64::ln, arguments);
    }

    #[test]
    fn ln_1p_matches_std_near_zero() {
        let positive = create_grid(-700.0, 0.0).map(f64::exp);
        let negative = positive.clone().map(|x| -x);
        let arguments = positive.chain(negative).chain(create_grid(-1.0, 50.0));
        assert_within_2_ulp(|level, x| evaluate!(level, ln_1p, x), f64::ln_1p, arguments);
    }
}
