//! Exact scaling by powers of two, which prevents overflow and underflow in squares and products.

use std::ops::RangeInclusive;

use crate::simd::MANTISSA_BITS;

/// Magnitudes in this range are not scaled: their products are far from the limits of `f64`.
const UNSCALED_RANGE: RangeInclusive<f64> = 1e-30..=1e30;

/// Twice the exponent bias of `f64`: the sum of the biased exponents of 2^n and 2^-n.
const TWICE_EXPONENT_BIAS: u64 = 2046;

/// Returns a power of two that scales `magnitude` to about 1, or exactly 1 if `magnitude` is 0 or
/// in `UNSCALED_RANGE`.
pub fn compute_scale_factor(magnitude: f64) -> f64 {
    if magnitude == 0.0 || UNSCALED_RANGE.contains(&magnitude) {
        return 1.0;
    }
    // The clamp makes the result a normal number.
    let biased_exponent = (magnitude.to_bits() >> MANTISSA_BITS).clamp(1, TWICE_EXPONENT_BIAS - 1);
    f64::from_bits((TWICE_EXPONENT_BIAS - biased_exponent) << MANTISSA_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scales_only_extreme_magnitudes() {
        for magnitude in [5e-324, 1e-200, 1e200, f64::MAX] {
            assert!((1e-16..4.0).contains(&(magnitude * compute_scale_factor(magnitude))));
        }
        assert_eq!([0.0, 1e-9, 1e9].map(compute_scale_factor), [1.0; 3]);
    }
}
