//! Chooses the winsorizing limits at which a logistic line has the lowest log loss.

use super::sample::Sample;
use crate::math::summation::{compute_cumulative_sums, sum_pairwise};

/// The search runs on bins between this many quantiles, so its cost does not grow with the rows.
const QUANTILE_COUNT: u32 = 64;
/// Candidate magnitudes of a limit. The log loss is flat near its minimum, so few are enough.
const MAGNITUDE_COUNT: u32 = 16;
/// Newton's method stops once no summed log loss changes by this many nats: far below any penalty.
const LOSS_TOLERANCE: f64 = 0.05;
/// A fit that needs more iterations is dominated by its extreme scores, and would not be chosen.
const MAX_ITERATIONS: usize = 12;
/// Divides the step size after a step that does not lower the loss.
const STEP_REDUCTION: f64 = 4.0;

/// An infinite limit leaves that side unchanged.
#[derive(Clone, Copy)]
pub struct Limits {
    pub low: f64,
    pub high: f64,
}

impl Limits {
    pub const NONE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn count_finite(self) -> f64 {
        f64::from(self.low.is_finite()) + f64::from(self.high.is_finite())
    }

    pub fn clamp(self, score: f64) -> f64 {
        score.max(self.low).min(self.high)
    }
}

/// Minimizes the log loss, plus `penalty` nats for each finite limit, by coordinate descent.
///
/// `sample` has at least two scores, which are distinct, finite and descending.
pub fn search_limits(sample: &Sample, penalty: f64) -> Limits {
    let bins = bin_sample(sample);
    let (max_score, min_score) = (sample.scores[0], sample.scores[sample.scores.len() - 1]);
    let select_best = |values: &[f64], make_limits: &dyn Fn(f64) -> Limits| {
        let mut candidates = Vec::from_iter(values.iter().map(|&value| make_limits(value)));
        candidates.retain(|limits| limits.low.max(min_score) < limits.high.min(max_score));
        let losses = minimize_losses(&bins, &candidates);
        let objectives = candidates
            .into_iter()
            .zip(losses)
            .map(|(limits, loss)| (limits, loss + penalty * limits.count_finite()));
        objectives.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Limits::NONE, |(limits, _)| limits)
    };

    // Quantiles miss a limit inside a wide gap, which is most often around log odds of 0.
    let magnitudes = make_magnitudes(&bins.scores);
    let mut values = Vec::from_iter(bins.scores.iter().copied().step_by(2));
    values.extend(magnitudes.iter().flat_map(|&magnitude| [magnitude, -magnitude]));
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();

    let best = select_best(&magnitudes, &|magnitude| Limits { low: -magnitude, high: magnitude });
    let best = select_best(&values, &|low| Limits { low, ..best });
    let best = select_best(&values, &|high| Limits { high, ..best });
    select_best(&values, &|low| Limits { low, ..best })
}

/// Pools `sample` at equal steps in the logit of the rank, so the tails get bins of single rows.
/// A bin's score is its weighted median.
fn bin_sample(sample: &Sample) -> Sample {
    let score_count = sample.scores.len();
    let [negatives, positives] = &sample.weights;
    let cumulative = compute_cumulative_sums(negatives.iter().zip(positives).map(|(a, b)| a + b));
    let find_rank = |weight: f64| cumulative.partition_point(|&sum| sum < weight);

    let mut edges = vec![0, 1, score_count - 1, score_count];
    edges.extend((0..QUANTILE_COUNT).map(|index| {
        let exponent = 1.0 - f64::from(index) * (2.0 / f64::from(QUANTILE_COUNT - 1));
        let level = 1.0 / (1.0 + (score_count as f64).powf(exponent));
        find_rank(level * cumulative[score_count - 1])
    }));
    edges.sort_unstable();
    edges.dedup();

    let mut bins = Sample { scores: Vec::new(), weights: Default::default() };
    for (&start, &end) in edges.iter().zip(&edges[1..]) {
        let weights = [negatives, positives]
            .map(|weights| weights[start] + sum_pairwise(&weights[start + 1..end]));
        let median = find_rank(cumulative[end - 1] - (weights[0] + weights[1]) / 2.0);
        bins.scores.push(sample.scores[median.clamp(start, end - 1)]);
        bins.weights.iter_mut().zip(weights).for_each(|(class, weight)| class.push(weight));
    }
    bins
}

/// Returns infinity, then a geometric sequence over the range of the nonzero absolute `scores`.
fn make_magnitudes(scores: &[f64]) -> Vec<f64> {
    let logs = scores.iter().filter(|&&score| score != 0.0).map(|score| score.abs().ln());
    let min_log = logs.clone().fold(f64::INFINITY, f64::min);
    let step = (logs.fold(f64::NEG_INFINITY, f64::max) - min_log) / f64::from(MAGNITUDE_COUNT);
    let magnitudes = (0..MAGNITUDE_COUNT).map(|index| (f64::from(index) * step + min_log).exp());
    std::iter::once(f64::INFINITY).chain(magnitudes).collect()
}

/// Returns the lowest summed log loss of a line on `bins` winsorized at each of `candidates`.
///
/// The losses are needed only to `LOSS_TOLERANCE`, so the full solver would be ten times slower.
fn minimize_losses(bins: &Sample, candidates: &[Limits]) -> Vec<f64> {
    let [negative_total, positive_total] = bins.sum_class_weights();
    let log_odds = vec![positive_total.ln() - negative_total.ln(); bins.scores.len()];
    let loss = compute_loss(bins, &log_odds);
    let mut fits = Vec::from_iter(candidates.iter().map(|&limits| NewtonState {
        x: standardize_scores(&bins.scores, limits),
        log_odds: log_odds.clone(),
        loss,
        step_size: 1.0,
    }));
    for _ in 0..MAX_ITERATIONS {
        let mut has_converged = true;
        for fit in &mut fits {
            if fit.take_step(bins).abs() > LOSS_TOLERANCE {
                has_converged = false;
            }
        }
        if has_converged {
            break;
        }
    }
    fits.into_iter().map(|fit| fit.loss).collect()
}

/// Winsorizes `scores`, centers them on the middle one, and scales them into [-1, 1].
fn standardize_scores(scores: &[f64], limits: Limits) -> Vec<f64> {
    let center = limits.clamp(scores[scores.len() / 2]);
    let deviations = scores.iter().map(|&score| limits.clamp(score) / 2.0 - center / 2.0);
    let scale = deviations.clone().map(f64::abs).fold(0f64.next_up(), f64::max);
    deviations.map(|deviation| deviation / scale).collect()
}

/// Returns `Σ (negatives + positives) * softplus(log_odds) - positives * log_odds`.
fn compute_loss(bins: &Sample, log_odds: &[f64]) -> f64 {
    let [negatives, positives] = &bins.weights;
    sum_over_bins(log_odds.len(), |bin| {
        let softplus = log_odds[bin].max(0.0) + (-log_odds[bin].abs()).exp().ln_1p();
        (negatives[bin] + positives[bin]) * softplus - positives[bin] * log_odds[bin]
    })
}

fn sum_over_bins(bin_count: usize, compute_term: impl Fn(usize) -> f64) -> f64 {
    sum_pairwise(&Vec::from_iter((0..bin_count).map(compute_term)))
}

/// A damped Newton fit of `log_odds = intercept + slope * x`.
struct NewtonState {
    x: Vec<f64>,
    log_odds: Vec<f64>,
    loss: f64,
    step_size: f64,
}

impl NewtonState {
    /// Tries one step, keeps it if it lowers the loss, and returns its change in the loss.
    fn take_step(&mut self, bins: &Sample) -> f64 {
        let bin_count = self.x.len();
        let [negatives, positives] = &bins.weights;
        let (residuals, curvatures): (Vec<f64>, Vec<f64>) = (0..bin_count)
            .map(|bin| {
                let p = 1.0 / (1.0 + (-self.log_odds[bin]).exp());
                let expected = (negatives[bin] + positives[bin]) * p;
                (positives[bin] - expected, expected * (1.0 - p))
            })
            .unzip();
        // Centering `x` by the curvatures makes the Hessian diagonal.
        let total_curvature = sum_pairwise(&curvatures);
        let center =
            sum_over_bins(bin_count, |bin| curvatures[bin] * self.x[bin]) / total_curvature;
        let centered = Vec::from_iter(self.x.iter().map(|x| x - center));
        let intercept_step = sum_pairwise(&residuals) / total_curvature;
        let slope_step = sum_over_bins(bin_count, |bin| residuals[bin] * centered[bin])
            / sum_over_bins(bin_count, |bin| curvatures[bin] * centered[bin].powi(2));

        let steps = centered.iter().map(|x| self.step_size * (intercept_step + slope_step * x));
        let trial =
            Vec::from_iter(self.log_odds.iter().zip(steps).map(|(value, step)| value + step));
        let change = compute_loss(bins, &trial) - self.loss;
        // A step that is not finite fails this comparison.
        if change < 0.0 {
            self.log_odds = trial;
            self.loss += change;
            self.step_size = 1.0;
        } else {
            self.step_size /= STEP_REDUCTION;
        }
        change
    }
}
