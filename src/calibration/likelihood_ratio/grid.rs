//! Kernel density estimation on a fixed grid of pooled ranks.

use fearless_simd::{Level, dispatch};
use statrs::function::erf::erfc_inv;

use super::smoothing::convolve_gaussian;
use crate::math::linalg::dot;
use crate::math::summation::compute_cumulative_sums;

const BIN_COUNT: usize = 1024;
/// The grid leaves at most this probability in its two tails, which the outermost bins absorb.
const MAX_TAIL_PROBABILITY: f64 = 0.02;
/// In bins. A narrower kernel would resolve the grid itself.
const MIN_BANDWIDTH: f64 = 2.0;
/// The interquartile range of the standard normal distribution.
const NORMAL_IQR: f64 = 1.349;
/// One is not enough where the density of the scores changes by orders of magnitude.
const DENSITY_ITERATION_COUNT: usize = 4;
/// These keep the density of a large tie, which spans no scores, finite.
const MIN_FITTED_MASS_RATIO: f64 = 1e-30;
const MAX_DENSITY: f64 = 1e300;

/// Bins of the pooled ranks, equally wide in normal scores.
pub struct RankGrid {
    simd_level: Level,
    pub edges: Vec<f64>,
    pub midpoints: Vec<f64>,
    /// Each bin's fraction of the ranks.
    pooled_masses: Vec<f64>,
}

impl RankGrid {
    pub fn new(simd_level: Level, sample_size: f64) -> Self {
        let half_width = erfc_inv((0.5 / sample_size).min(MAX_TAIL_PROBABILITY));
        let mut edges = vec![0.0; BIN_COUNT + 1];
        for bin in 0..=BIN_COUNT / 2 {
            let tail = libm::erfc(half_width * (1.0 - (2 * bin) as f64 / BIN_COUNT as f64)) / 2.0;
            edges[bin] = if bin == 0 { 0.0 } else { tail };
            edges[BIN_COUNT - bin] = 1.0 - edges[bin];
        }
        let midpoints = edges.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect();
        Self { simd_level, midpoints, pooled_masses: compute_differences(&edges), edges }
    }

    fn smooth(&self, values: &[f64], bandwidth: f64) -> Vec<f64> {
        let mut smoothed = vec![0.0; BIN_COUNT];
        dispatch!(self.simd_level, simd => convolve_gaussian(simd, values, bandwidth, &mut smoothed));
        smoothed
    }

    /// Returns a class's smoothed `masses` over the pooled ones. A prior of half a row, distributed
    /// like the pooled ranks, keeps every ratio positive and finite.
    pub fn estimate_relative_densities(
        &self,
        masses: &[f64],
        bandwidth: f64,
        sample_size: f64,
    ) -> Vec<f64> {
        let smoothed = self.smooth(masses, bandwidth);
        let rows_per_mass = sample_size / smoothed.iter().sum::<f64>();
        let bins = smoothed.iter().zip(&self.pooled_masses);
        bins.map(|(mass, pooled)| (rows_per_mass * mass / pooled + 0.5) / (sample_size + 0.5))
            .collect()
    }

    pub fn find_bin(&self, rank: f64) -> usize {
        self.edges.partition_point(|&edge| edge <= rank) - 1
    }

    /// Returns the mean of the bins' `values` over the ranks from `start` to `end`.
    pub fn average_over_ranks(&self, values: &[f64], start: f64, end: f64) -> f64 {
        let first_bin = self.find_bin(start);
        let bins = self.edges[first_bin..].windows(2).take_while(|bin| bin[0] < end);
        let areas = bins
            .zip(&values[first_bin..])
            .map(|(bin, value)| value * (bin[1].min(end) - bin[0].max(start)));
        areas.sum::<f64>() / (end - start)
    }

    /// Returns the pooled density at `knots`, which have these `ranks`: the mass near each, over
    /// the range of scores that it spans.
    pub fn estimate_score_densities(
        &self,
        knots: &[f64],
        ranks: &[f64],
        bandwidth: f64,
    ) -> Vec<f64> {
        let mut finite_knots = knots.iter().filter(|knot| knot.is_finite());
        let (Some(&max), Some(&min)) = (finite_knots.next(), finite_knots.next_back()) else {
            return vec![0.0; knots.len()];
        };
        let half_range = (max / 2.0 - min / 2.0).max(0.0_f64.next_up());
        let get_position = |index: usize| -knots[index].min(max).max(min) / 2.0 / half_range;
        let spans = compute_differences(&interpolate_sorted(ranks, get_position, &self.edges));
        let masses = self.smooth(&self.pooled_masses, bandwidth);
        let mut densities = vec![1.0; BIN_COUNT];
        // Each iteration rescales the density so that its smoothed mass matches the observed one.
        for _ in 0..DENSITY_ITERATION_COUNT {
            let fitted =
                Vec::from_iter(densities.iter().zip(&spans).map(|(density, span)| density * span));
            let fitted_masses = self.smooth(&fitted, bandwidth);
            for ((density, fitted_mass), mass) in
                densities.iter_mut().zip(fitted_masses).zip(&masses)
            {
                *density *= mass / fitted_mass.max(mass * MIN_FITTED_MASS_RATIO);
            }
        }
        let get_density = |bin: usize| (densities[bin] / 2.0 / half_range).min(MAX_DENSITY);
        interpolate_sorted(&self.midpoints, get_density, ranks)
    }
}

/// Applies Silverman's rule, `0.9 * min(sd, IQR / 1.349) * n^(-1/5)`, in units of bins.
pub fn select_bandwidth(masses: &[f64], sample_size: f64) -> f64 {
    let positions = Vec::from_iter((0..BIN_COUNT).map(|bin| bin as f64));
    let mean = dot(masses, &positions);
    let squared_deviations =
        Vec::from_iter(positions.iter().map(|position| (position - mean).powi(2)));
    let cdf = compute_cumulative_sums(masses.iter().copied());
    let quartiles = interpolate_sorted(&cdf, |bin| bin as f64, &[0.25, 0.75]);
    let scale =
        dot(masses, &squared_deviations).sqrt().min((quartiles[1] - quartiles[0]) / NORMAL_IQR);
    (0.9 * scale * sample_size.max(1.0).powf(-0.2)).max(MIN_BANDWIDTH)
}

/// Interpolates linearly between `get_value(i)` at `positions[i]`, and is constant beyond them.
/// `positions` and `queries` are both ascending.
pub fn interpolate_sorted(
    positions: &[f64],
    get_value: impl Fn(usize) -> f64,
    queries: &[f64],
) -> Vec<f64> {
    let mut upper = 0;
    let interpolate = |query: &f64| {
        upper += positions[upper..].iter().take_while(|&position| position <= query).count();
        if upper == 0 || upper == positions.len() {
            return get_value(upper.saturating_sub(1));
        }
        let fraction = (query - positions[upper - 1]) / (positions[upper] - positions[upper - 1]);
        get_value(upper - 1) + fraction * (get_value(upper) - get_value(upper - 1))
    };
    queries.iter().map(interpolate).collect()
}

pub fn compute_differences(values: &[f64]) -> Vec<f64> {
    values.windows(2).map(|pair| pair[1] - pair[0]).collect()
}
