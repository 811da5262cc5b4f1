//! Kernel smoothing on a grid.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::simd::{Lanes, MAX_LANE_COUNT};

/// The kernel is truncated at this many bandwidths.
const KERNEL_RADIUS: f64 = 6.0;
/// Output vectors that are accumulated together, in registers.
const ACCUMULATOR_COUNT: usize = 12;

/// Convolves `values` with a normal kernel whose standard deviation is `bandwidth` cells. The
/// values are reflected at the ends, so that no mass is lost.
#[simd]
pub fn convolve_gaussian<S: Simd>(simd: S, values: &[f64], bandwidth: f64, output: &mut [f64]) {
    let count = values.len();
    let step = ACCUMULATOR_COUNT * S::f64s::LEN;
    let radius = ((KERNEL_RADIUS * bandwidth).ceil() as usize).clamp(1, count) - 1;
    let mut kernel = Vec::from_iter(
        (0..(radius + 1).next_multiple_of(MAX_LANE_COUNT)).map(|offset| offset as f64 / bandwidth),
    );
    for cells in kernel.chunks_mut(Lanes::<S>::LEN) {
        let offset = Lanes::load(simd, cells);
        (offset * offset * -0.5).exp().store(cells);
    }
    let total = 2.0 * kernel[..=radius].iter().sum::<f64>() - 1.0;
    let mut padded = Vec::from_iter(values[..radius].iter().rev().chain(values).copied());
    padded.extend(values.iter().rev().take(radius).chain(&[0.0; 5 * MAX_LANE_COUNT]));

    // Unaligned loads would take twice as long. So the taps that are one vector apart are applied
    // together, to a copy that is aligned for them.
    let lane_count = S::f64s::LEN;
    let mut sums = vec![[S::f64s::splat(simd, 0.0); ACCUMULATOR_COUNT]; count.div_ceil(step)];
    let mut aligned = vec![sums[0][0]; padded.len() / lane_count];
    for phase in 0..lane_count {
        for (vector, values) in aligned.iter_mut().zip(padded[phase..].chunks_exact(lane_count)) {
            *vector = S::f64s::from_slice(simd, values);
        }
        for (index, sums) in sums.iter_mut().enumerate() {
            let mut accumulators = *sums;
            for (window, tap) in aligned[ACCUMULATOR_COUNT * index..]
                .windows(ACCUMULATOR_COUNT)
                .zip((phase..2 * radius + 1).step_by(lane_count))
            {
                let weight = kernel[tap.abs_diff(radius)];
                for (sum, values) in accumulators.iter_mut().zip(window) {
                    *sum = values.mul_add(weight, *sum);
                }
            }
            *sums = accumulators;
        }
    }
    for (sum, output) in sums.as_flattened().iter().zip(output.chunks_mut(lane_count)) {
        output.copy_from_slice(&(*sum / total).as_slice()[..output.len()]);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::runtime::create_test_jobs;

    #[test]
    fn convolution_matches_the_direct_sum() {
        let values = Vec::from_iter((0..131).map(|index| f64::from(index * index % 17)));
        let get_reflected = |index: i32| values[index.max(-1 - index).min(261 - index) as usize];
        for job in create_test_jobs() {
            for bandwidth in [0.1, 0.4, 2.0, 7.3, 40.0] {
                let mut output = vec![0.0; values.len()];
                dispatch!(job.simd_level, simd => convolve_gaussian(simd, &values, bandwidth, &mut output));
                let taps = (-130..=130).filter(|&tap| f64::from(tap).abs() < 6.0 * bandwidth);
                let weight = |tap: i32| (-0.5 * (f64::from(tap) / bandwidth).powi(2)).exp();
                let total: f64 = taps.clone().map(weight).sum();
                for (index, actual) in (0..).zip(output) {
                    let sum: f64 =
                        taps.clone().map(|tap| weight(tap) * get_reflected(index + tap)).sum();
                    assert!((actual - sum / total).abs() < 1e-13);
                }
            }
        }
    }
}
