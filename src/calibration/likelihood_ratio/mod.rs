//! Kernel density estimates of a score in each class, and their ratio.
//!
//! The kernels work on the normal scores of the pooled ranks, which have no bounds, skew or gaps
//! whatever the original score. A tied score covers the entire range of its ranks. The curve gives
//! the mass in each bin of a fixed grid, so the cost of smoothing does not grow with the rows.
//!
//! A *relative density* is a class's mass in a range of pooled ranks, over the length of that
//! range.

mod grid;
mod smoothing;

use crate::error::{Result, check_argument};
use crate::metrics::Counts;
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;
use grid::{RankGrid, compute_differences, interpolate_sorted, select_bandwidth};

/// A score with at least this many rows is a large tie, which may get its own rate.
const MIN_LARGE_TIE_SIZE: f64 = 50.0;
/// In that rate, the kernel estimate has the weight of this many rows.
const KERNEL_PRIOR_ROW_COUNT: f64 = 10.0;
/// An upper bound on the memory for each point of the curve.
const BYTES_PER_POINT: usize = 48;

pub struct LikelihoodRatioFit {
    /// Descending scores.
    pub knots: Vec<f64>,
    pub log_ratios: Vec<f64>,
    /// The density of both classes together, per unit of score.
    pub pooled_densities: Vec<f64>,
}

/// `sample_sizes` has the effective number of negative and of positive rows.
pub fn fit_likelihood_ratio(
    job: &Job,
    thresholds: &[f64],
    counts: Counts,
    sample_sizes: [f64; 2],
) -> Result<LikelihoodRatioFit> {
    check_argument(
        counts.points() > 1 && sample_sizes[0] + sample_sizes[1] > 0.0,
        "the curve is empty",
    )?;
    check_available_memory(BYTES_PER_POINT * counts.points())?;
    job.check_interrupt()?;
    let ranks = PooledRanks::new(counts, sample_sizes);
    let grid = RankGrid::new(job.simd_level, ranks.pooled_size);
    let points = ranks.select_knot_points(&grid.edges);
    let midranks = Vec::from_iter(
        points.iter().map(|&point| (ranks.ends[point - 1] + ranks.ends[point]) / 2.0),
    );

    let mut densities = vec![[0.0; 2]; points.len()];
    let mut bandwidths = [0.0; 2];
    for class in 0..2 {
        job.check_interrupt()?;
        let get_cdf = |point| ranks.get_cdf(class, point);
        let masses = compute_differences(&interpolate_sorted(&ranks.ends, get_cdf, &grid.edges));
        bandwidths[class] = select_bandwidth(&masses, sample_sizes[class]);
        let bin_densities =
            grid.estimate_relative_densities(&masses, bandwidths[class], sample_sizes[class]);
        let at_midranks = interpolate_sorted(&grid.midpoints, |bin| bin_densities[bin], &midranks);
        for ((pair, at_midrank), &point) in densities.iter_mut().zip(at_midranks).zip(&points) {
            pair[class] = if ranks.is_large_tie(point) {
                grid.average_over_ranks(&bin_densities, ranks.ends[point - 1], ranks.ends[point])
            } else {
                at_midrank
            };
        }
    }
    ranks.adjust_large_ties(&grid, bandwidths[0].max(bandwidths[1]), &points, &mut densities);

    let knots = Vec::from_iter(points.iter().map(|&point| thresholds[point]));
    Ok(LikelihoodRatioFit {
        log_ratios: densities
            .iter()
            .map(|[negative, positive]| (positive / negative).ln())
            .collect(),
        pooled_densities: grid.estimate_score_densities(
            &knots,
            &midranks,
            bandwidths[0].min(bandwidths[1]),
        ),
        knots,
    })
}

/// The points of a curve on the scale of the pooled ranks, from 0 to 1.
struct PooledRanks<'a> {
    counts: [&'a [f64]; 2],
    class_totals: [f64; 2],
    sample_sizes: [f64; 2],
    /// The total weight, measured in rows of the class whose rows are heavier.
    pooled_size: f64,
    /// Point `i` covers the ranks from `ends[i - 1]` to `ends[i]`.
    ends: Vec<f64>,
}

impl<'a> PooledRanks<'a> {
    fn new(counts: Counts<'a>, sample_sizes: [f64; 2]) -> Self {
        let class_totals = [counts.fp, counts.tp].map(|class| class[class.len() - 1]);
        let total = class_totals[0] + class_totals[1];
        let sizes = [0, 1].map(|class| sample_sizes[class] * (total / class_totals[class]));
        Self {
            counts: [counts.fp, counts.tp],
            class_totals,
            sample_sizes,
            pooled_size: sizes[0].min(sizes[1]),
            ends: counts.fp.iter().zip(counts.tp).map(|(fp, tp)| (fp + tp) / total).collect(),
        }
    }

    /// Returns the fraction of `class` up to and including `point`.
    fn get_cdf(&self, class: usize, point: usize) -> f64 {
        self.counts[class][point] / self.class_totals[class]
    }

    fn get_length(&self, point: usize) -> f64 {
        self.ends[point] - self.ends[point - 1]
    }

    fn is_large_tie(&self, point: usize) -> bool {
        self.get_length(point) * self.pooled_size >= MIN_LARGE_TIE_SIZE
    }

    /// Returns one point for each of `edges`, and each large tie with its neighbors.
    fn select_knot_points(&self, edges: &[f64]) -> Vec<usize> {
        let point_count = self.ends.len();
        let at_edges = edges.iter().scan(0, |point, edge| {
            *point += self.ends[*point..].iter().take_while(|&rank| rank < edge).count();
            Some(*point)
        });
        let large_ties = (1..point_count).filter(|&point| self.is_large_tie(point));
        let candidates =
            at_edges.chain([point_count]).chain(large_ties.flat_map(|point| point - 1..point + 2));
        let mut points = Vec::from_iter(candidates.map(|point| point.clamp(1, point_count - 1)));
        points.sort();
        points.dedup();
        points
    }

    /// Moves the relative densities of each large tie from the kernel estimate toward its own.
    ///
    /// That applies if the difference is significant, or if the tie is as wide as the kernels and
    /// is expected to have both classes, since the kernels then add bias and remove no variance.
    fn adjust_large_ties(
        &self,
        grid: &RankGrid,
        bandwidth: f64,
        points: &[usize],
        densities: &mut [[f64; 2]],
    ) {
        let tie_count = points.iter().filter(|&&point| self.is_large_tie(point)).count();
        // About the expected maximum of that many chi-squared deviances.
        let null_deviance = 2.0 * (tie_count as f64).ln_1p();
        for (estimate, &point) in
            densities.iter_mut().zip(points).filter(|(_, point)| self.is_large_tie(**point))
        {
            let length = self.get_length(point);
            let observed = [0, 1].map(|class| {
                (self.get_cdf(class, point) - self.get_cdf(class, point - 1)) / length
            });
            let exposures = self.sample_sizes.map(|size| size * length);
            let deviance = compute_poisson_deviance(observed, *estimate, exposures);
            let significance = 1.0 - (null_deviance / deviance).powi(2);

            let bin_count =
                (grid.find_bin(self.ends[point]) - grid.find_bin(self.ends[point - 1])) as f64;
            let min_expected = (exposures[0] * estimate[0]).min(exposures[1] * estimate[1]);
            let coverage = (bin_count / (2.0 * bandwidth)).min(1.0).powi(2) * min_expected
                / (min_expected + 0.5);

            let tie_size = length * self.pooled_size;
            let weight =
                tie_size / (tie_size + KERNEL_PRIOR_ROW_COUNT) * significance.max(coverage);
            *estimate =
                [0, 1].map(|class| weight * observed[class] + (1.0 - weight) * estimate[class]);
        }
    }
}

/// A relative density of 1 corresponds to `exposures[class]` rows.
fn compute_poisson_deviance(observed: [f64; 2], expected: [f64; 2], exposures: [f64; 2]) -> f64 {
    let compute_term = |k: usize| {
        let log_term =
            if observed[k] > 0.0 { observed[k] * (observed[k] / expected[k]).ln() } else { 0.0 };
        2.0 * exposures[k] * (log_term - observed[k] + expected[k])
    };
    compute_term(0) + compute_term(1)
}
