//! Sums and cumulative sums of slices.

/// Independent accumulators, which hide the latency of the additions.
const ACCUMULATOR_COUNT: usize = 8;
/// The longest slice that is summed without splitting.
const MAX_LEAF_LENGTH: usize = 128;

/// Sums `values` pairwise, so the rounding error grows with the logarithm of their number. The
/// order is that of `numpy.sum`, and the two agree bit for bit.
pub fn sum_pairwise(values: &[f64]) -> f64 {
    if values.len() > MAX_LEAF_LENGTH {
        let (left, right) =
            values.split_at(values.len() / 2 / ACCUMULATOR_COUNT * ACCUMULATOR_COUNT);
        return sum_pairwise(left) + sum_pairwise(right);
    }
    let (chunks, remainder) = values.as_chunks::<ACCUMULATOR_COUNT>();
    let mut sums = [0.0; ACCUMULATOR_COUNT];
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, value)| *sum += value);
    }
    let [a, b, c, d, e, f, g, h] = sums;
    remainder.iter().fold(((a + b) + (c + d)) + ((e + f) + (g + h)), |sum, value| sum + value)
}

pub fn compute_cumulative_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let accumulate = |sum: &mut f64, value| {
        *sum += value;
        Some(*sum)
    };
    values.scan(0.0, accumulate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sum_matches_numpy() {
        // numpy.sum(1 / numpy.arange(1, length + 1))
        for (length, expected) in [
            (0, 0.0),
            (7, 2.5928571428571425),
            (100, 5.187377517639621),
            (1001, 7.486469861549347),
            (20000, 10.480728217229327),
        ] {
            let values = Vec::from_iter((1..=length).map(|index| 1.0 / f64::from(index)));
            assert_eq!(sum_pairwise(&values), expected);
        }
    }
}
