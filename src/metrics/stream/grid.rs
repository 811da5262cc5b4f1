//! The bins of probabilities.
//!
//! A float's exponent and leading mantissa bits are a piecewise linear logarithm. Those of p below
//! one half, and of 1 - p above it, give bins that are nearly uniform in log odds, 0.001 to 0.003
//! wide. Nothing here rounds, so the bins are ordered and identical on every machine. Stored
//! streams refer to bins by index, so this grid is part of the file format.

/// Each doubling of p has `1 << MANTISSA_BITS` bins.
const MANTISSA_BITS: u32 = 9;

/// Below 2^-127, `1 << COARSENING_BITS` bins are merged, or overconfident scores would take
/// megabytes.
const COARSENING_BITS: u32 = 6;
const FIRST_FINE_STEP: i32 = (1023 - 127) << MANTISSA_BITS;
const MERGED_STEP_COUNT: i32 = FIRST_FINE_STEP - (FIRST_FINE_STEP >> COARSENING_BITS);

/// Two halves that mirror each other, and a bin each for exactly 0 and exactly 1.
pub const BIN_COUNT: u32 = 2 * ((1022 << MANTISSA_BITS) - MERGED_STEP_COUNT as u32) + 2;

/// For `p` in [0, 1]. A bin includes its lower edge, as a threshold does.
#[inline(always)]
pub fn find_bin(p: f64) -> u32 {
    let is_upper_half = p >= 0.5;
    let bits = if is_upper_half { (1.0 - p).to_bits().wrapping_sub(1) } else { p.to_bits() };
    let step = (bits >> (52 - MANTISSA_BITS)) as i32;
    let is_certain = (p == 0.0) | (p == 1.0);
    let from_end = if is_certain {
        0
    } else {
        1 + (step - MERGED_STEP_COUNT).max(step >> COARSENING_BITS) as u32
    };
    if is_upper_half { (BIN_COUNT - 1).wrapping_sub(from_end) } else { from_end }
}

/// Returns whether `bin` contains exactly one float.
pub fn has_single_score(bin: u32) -> bool {
    bin == 0 || bin == BIN_COUNT - 1
}

/// Returns the lowest and the highest probability in `bin`.
pub fn get_bin_range(bin: u32) -> [f64; 2] {
    [find_lower_edge(bin), find_lower_edge(bin + 1).next_down()]
}

/// Returns the smallest float in `bin` or a later bin.
fn find_lower_edge(bin: u32) -> f64 {
    let (mut low, mut high) = (0, 1f64.to_bits() + 1);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) =
            if find_bin(f64::from_bits(middle)) < bin { (middle + 1, high) } else { (low, middle) };
    }
    f64::from_bits(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_partition_the_unit_interval_in_order() {
        let mut next = 0.0;
        for bin in 0..BIN_COUNT {
            let [low, high] = get_bin_range(bin);
            assert_eq!(low, next);
            // Near 1, floats are further apart than bins, and some bins hold none.
            assert!(high < low || [low, high].map(find_bin) == [bin; 2]);
            next = high.next_up();
        }
        assert_eq!([get_bin_range(0), get_bin_range(BIN_COUNT - 1)], [[0.0; 2], [1.0; 2]]);
        assert_eq!([find_bin(-0.0), find_bin(0.5)], [0, BIN_COUNT / 2]);
    }

    #[test]
    fn bins_are_narrow_in_log_odds() {
        let log_odds = |p: f64| p.ln() - (-p).ln_1p();
        for [low, high] in (find_bin(1e-38)..find_bin(1.0 - 1e-12)).map(get_bin_range) {
            assert!(log_odds(high) - log_odds(low) < 0.0027);
        }
    }
}
