//! Fits a forest's [`Calibration`] to its out-of-bag rows, by penalized maximum likelihood.

use super::calibration::{Calibration, Terms};
use crate::error::{Result, check_argument};
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;

/// The precision of the normal prior on each coefficient, centered on slope 1 and bias 0. It keeps
/// the coefficients finite if the classes are separable.
const PRIOR_PRECISION: f64 = 0.1;
/// A positive slope keeps the trees' ranking where the out-of-bag rows show no signal.
const MIN_SLOPE: f64 = 0.05;
/// Newton's method stops at this predicted decrease of the summed log loss, in nats.
const LOSS_TOLERANCE: f64 = 1e-3;
/// Bounds the time of a fit that does not reach `LOSS_TOLERANCE`.
const MAX_ITERATIONS: usize = 50;
/// The row count of a class with no out-of-bag row, which keeps its logarithm finite.
const MIN_CLASS_SIZE: f64 = 0.5;
/// Bytes for each row and class: the centered terms and the probabilities of two evaluations.
const BYTES_PER_TERM: usize = 32;
/// Bytes for each row: the weights of the unweighted and the weighted fit.
const BYTES_PER_ROW: usize = 16;

/// Returns the calibration for equal class sizes. `terms` is indexed by row, then class.
///
/// Weights that are unrelated to the labels only add variance. So the weighted fit is shrunk toward
/// the unweighted one by its likelihood ratio statistic, with the Rao-Scott correction.
pub fn fit_calibration(
    job: &Job,
    terms: &[Terms],
    labels: &[u32],
    weights: &[f64],
) -> Result<Calibration> {
    let row_count = labels.len();
    let class_count = terms.len() / row_count.max(1);
    let has_valid_shape = class_count > 1
        && terms.len() == row_count * class_count
        && weights.len() == row_count
        && labels.iter().all(|&label| (label as usize) < class_count);
    check_argument(
        has_valid_shape,
        "each row needs a label, a weight and terms for two or more classes",
    )?;
    check_available_memory(BYTES_PER_TERM * terms.len() + BYTES_PER_ROW * row_count)?;

    let mut class_sizes = vec![0.0_f64; class_count];
    let mut class_weights = vec![0.0; class_count];
    let mut centers = vec![[0.0; 2]; class_count];
    for ((row_terms, &label), weight) in terms.chunks(class_count).zip(labels).zip(weights) {
        class_sizes[label as usize] += 1.0;
        class_weights[label as usize] += weight;
        for (center, &terms) in centers.iter_mut().zip(row_terms) {
            *center = add_scaled(*center, 1.0 / row_count as f64, terms);
        }
    }
    let subtract_center = |(&terms, &center)| add_scaled(terms, -1.0, center);
    let mut objective = Objective {
        terms: terms.iter().zip(centers.iter().cycle()).map(subtract_center).collect(),
        labels,
        weights: vec![1.0; row_count],
        offsets: class_sizes.iter().map(|size| size.max(MIN_CLASS_SIZE).ln()).collect(),
        is_vote_slope_free: false,
    };
    let prior_mean = Calibration { slopes: [1.0, 0.0], biases: vec![0.0; class_count] };
    let mut calibration = objective.minimize_loss(job, objective.evaluate(prior_mean))?.calibration;

    let normalize_weight =
        |(&label, weight)| weight / class_weights[label as usize] * class_sizes[label as usize];
    objective.weights = labels.iter().zip(weights).map(normalize_weight).collect();
    let square_sum: f64 = objective.weights.iter().map(|weight| (weight - 1.0).powi(2)).sum();
    if square_sum > 0.0 {
        objective.is_vote_slope_free = true;
        let initial = objective.evaluate(calibration.clone());
        let unweighted_loss = initial.loss;
        let weighted = objective.minimize_loss(job, initial)?;
        let statistic = 2.0 * (unweighted_loss - weighted.loss);
        let null_mean = (class_count + 1) as f64 * square_sum / row_count as f64;
        if statistic > null_mean {
            let difference = add_step(&weighted.calibration, -1.0, &calibration);
            calibration = add_step(&calibration, 1.0 - null_mean / statistic, &difference);
        }
    }
    for (bias, center) in calibration.biases.iter_mut().zip(centers) {
        *bias -= compute_dot(calibration.slopes, center);
    }
    Ok(calibration)
}

/// The penalized log loss of the softmax of the calibration's scores plus `offsets`.
struct Objective<'a> {
    terms: Vec<Terms>,
    labels: &'a [u32],
    weights: Vec<f64>,
    offsets: Vec<f64>,
    /// If false, the vote slope keeps its initial value.
    is_vote_slope_free: bool,
}

struct Evaluation {
    calibration: Calibration,
    loss: f64,
    /// Indexed by row, then class.
    probabilities: Vec<f64>,
}

struct NewtonStep {
    /// To be subtracted from the coefficients.
    direction: Calibration,
    /// The decrease in loss that the gradient predicts for the full step.
    predicted_decrease: f64,
}

impl Objective<'_> {
    fn evaluate(&self, calibration: Calibration) -> Evaluation {
        let slope_deviations = calibration.slopes.map(|slope| slope - 1.0);
        let squares = slope_deviations.iter().chain(&calibration.biases).map(|value| value * value);
        let mut loss = PRIOR_PRECISION / 2.0 * squares.sum::<f64>();
        let class_count = self.offsets.len();
        let mut probabilities = vec![0.0; self.terms.len()];
        let rows = probabilities.chunks_mut(class_count).zip(self.terms.chunks(class_count));
        for (((scores, terms), &label), weight) in rows.zip(self.labels).zip(&self.weights) {
            for (class, score) in scores.iter_mut().enumerate() {
                *score = calibration.compute_score(class, terms[class]) + self.offsets[class];
            }
            let max_score = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let label_score = scores[label as usize] - max_score;
            scores.iter_mut().for_each(|score| *score = (*score - max_score).exp());
            let total: f64 = scores.iter().sum();
            scores.iter_mut().for_each(|value| *value /= total);
            loss += weight * (total.ln() - label_score);
        }
        Evaluation { calibration, loss, probabilities }
    }

    /// Runs Newton's method with step halving.
    fn minimize_loss(&self, job: &Job, mut current: Evaluation) -> Result<Evaluation> {
        for _ in 0..MAX_ITERATIONS {
            let NewtonStep { direction, predicted_decrease } = self.compute_step(&current);
            let mut step_size = 1.0;
            current = loop {
                job.check_interrupt()?;
                let is_converged = step_size * predicted_decrease <= LOSS_TOLERANCE;
                if is_converged || !predicted_decrease.is_finite() {
                    return Ok(current);
                }
                let trial = self.evaluate(add_step(&current.calibration, -step_size, &direction));
                if trial.loss <= current.loss {
                    break trial;
                }
                step_size /= 2.0;
            };
        }
        Ok(current)
    }

    /// Solves the Newton system by the Schur complement of its bias block. The step keeps the first
    /// slope at least `MIN_SLOPE`.
    fn compute_step(&self, current: &Evaluation) -> NewtonStep {
        let Calibration { slopes, biases } = &current.calibration;
        let class_count = self.offsets.len();
        let mut slope_gradient = slopes.map(|slope| PRIOR_PRECISION * (slope - 1.0));
        let mut bias_gradient = Vec::from_iter(biases.iter().map(|bias| PRIOR_PRECISION * bias));
        let mut slope_hessian = [[PRIOR_PRECISION, 0.0], [0.0, PRIOR_PRECISION]];
        let mut cross_hessian = vec![[0.0; 2]; class_count];
        // A diagonal Hessian for the biases keeps the cost linear in `class_count`. With this
        // factor it is exact for two classes, or for equal probabilities.
        let diagonal_factor = class_count as f64 / (class_count - 1) as f64;
        let mut bias_hessian = vec![PRIOR_PRECISION; class_count];

        let rows = current.probabilities.chunks(class_count).zip(self.terms.chunks(class_count));
        for (((probabilities, terms), &label), &weight) in rows.zip(self.labels).zip(&self.weights)
        {
            let pairs = probabilities.iter().zip(terms);
            let mean = pairs.clone().fold([0.0; 2], |sum, (&p, &terms)| add_scaled(sum, p, terms));
            let label_deviation = add_scaled(terms[label as usize], -1.0, mean);
            slope_gradient = add_scaled(slope_gradient, -weight, label_deviation);
            bias_gradient[label as usize] -= weight;
            for (class, (&p, &terms)) in pairs.enumerate() {
                let expected_weight = weight * p;
                let deviation = add_scaled(terms, -1.0, mean);
                bias_gradient[class] += expected_weight;
                bias_hessian[class] += diagonal_factor * expected_weight * (1.0 - p);
                cross_hessian[class] = add_scaled(cross_hessian[class], expected_weight, deviation);
                slope_hessian = [0, 1].map(|i| {
                    add_scaled(slope_hessian[i], expected_weight * deviation[i], deviation)
                });
            }
        }
        let mut schur = slope_hessian;
        let mut reduced_gradient = slope_gradient;
        for ((&cross, diagonal), gradient) in
            cross_hessian.iter().zip(&bias_hessian).zip(&bias_gradient)
        {
            schur = [0, 1].map(|i| add_scaled(schur[i], -cross[i] / diagonal, cross));
            reduced_gradient = add_scaled(reduced_gradient, -gradient / diagonal, cross);
        }

        let [[a, b], [_, d]] = schur;
        let [g0, g1] = reduced_gradient;
        let inverse_d = if self.is_vote_slope_free { 1.0 / d } else { 0.0 };
        let slope_step = (g0 - b * inverse_d * g1) / (a - b * inverse_d * b);
        let slope_step = slope_step.min(slopes[0] - MIN_SLOPE);
        let slope_steps = [slope_step, (g1 - b * slope_step) * inverse_d];
        let solve_bias_step = |k: usize| {
            (bias_gradient[k] - compute_dot(slope_steps, cross_hessian[k])) / bias_hessian[k]
        };
        let bias_steps = Vec::from_iter((0..class_count).map(solve_bias_step));
        let bias_decrease: f64 = bias_steps.iter().zip(&bias_gradient).map(|(a, b)| a * b).sum();
        NewtonStep {
            direction: Calibration { slopes: slope_steps, biases: bias_steps },
            predicted_decrease: compute_dot(slope_steps, slope_gradient) + bias_decrease,
        }
    }
}

fn compute_dot(a: [f64; 2], b: [f64; 2]) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

/// Returns `base + factor * addend`.
fn add_scaled(base: [f64; 2], factor: f64, addend: [f64; 2]) -> [f64; 2] {
    [base[0] + factor * addend[0], base[1] + factor * addend[1]]
}

/// Returns `base + step_size * direction`.
fn add_step(base: &Calibration, step_size: f64, direction: &Calibration) -> Calibration {
    Calibration {
        slopes: add_scaled(base.slopes, step_size, direction.slopes),
        biases: base.biases.iter().zip(&direction.biases).map(|(a, b)| a + step_size * b).collect(),
    }
}
