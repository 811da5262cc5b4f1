//! Evaluates the smooth part of the objective, with its gradient and Hessian.
//!
//! ```text
//! f(b) = Σ w log_loss + l2/2 |b|² - firth/2 ln det I(b)
//! ```
//!
//! I is the Fisher information, and |b| excludes the intercept. The solvers add the l1 penalty.
//! A coefficient vector is indexed by `output * term_count + term`.

use std::ops::Range;

use rand::RngExt;

use super::arrowhead::{Arrowhead, ArrowheadCholesky, InverseRoot, Layout};
use super::data_pass::{DataPass, GramKind};
use super::design::Design;
use super::givens;
use crate::error::Result;
use crate::math::linalg::{Cholesky, Mat, MatRef, build_matrix};
use crate::math::random::create_generator;
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;

/// The number of random probe vectors in a Nyström sketch, which is its rank.
pub const SKETCH_RANK: usize = 24;
/// The cap on a penalty strength after scaling by the weights. It prevents overflow.
const MAX_PENALTY: f64 = 1e200;
/// The lower bound on the ratio of a level's true curvature to its entry in Firth's Hessian.
const MIN_CURVATURE_FRACTION: f64 = 0.01;
/// The trust-region radius, in log odds, for the part of a level's step that is due to its
/// gradient.
const MAX_LEVEL_STEP: f64 = 1.0;
/// The number of steps before `Point::level_multipliers` apply. By then most fits are in the basin
/// of their optimum, so the choice among local optima does not depend on how a factor is encoded.
const UNSCALED_STEP_COUNT: usize = 20;

/// The strength of each penalty. The default is no penalty.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Penalty {
    pub l1: f64,
    pub l2: f64,
    /// The multiplier of Firth's penalty; 1 gives Firth's estimate.
    pub firth: f64,
}

/// The part of the Hessian to compute, in ascending order of accuracy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HessianKind {
    None,
    /// A low-rank Nyström approximation B B' of each output's diagonal block.
    Sketch,
    /// Each output's diagonal block.
    BlockDiagonal,
    Full,
}

/// Coefficients, with the value and the derivatives of f there.
pub struct Point {
    pub coefficients: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    pub hessian_kind: HessianKind,
    /// One block per output for `HessianKind::BlockDiagonal`, and a single block for `Full`.
    pub hessian_blocks: Vec<Arrowhead>,
    /// B of each output, for `HessianKind::Sketch`. It excludes the l2 penalty.
    pub sketches: Vec<Mat>,
    /// See `PassSums::min_margin`.
    pub min_margin: f64,
    /// Under Firth's penalty, `DataPass::leverage_root`.
    pub leverage_root: Option<Mat>,
    /// Under Firth's penalty, the step multiplier of each level of the diagonal factor.
    level_multipliers: Vec<f64>,
}

impl Point {
    /// Returns the `level_multipliers` for `ArrowheadCholesky::solve_in_place` after `step_count`
    /// steps.
    pub fn get_level_multipliers(&self, step_count: usize) -> &[f64] {
        if step_count < UNSCALED_STEP_COUNT { &[] } else { &self.level_multipliers }
    }
}

/// An optimization problem: a design and a penalty.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub job: &'a Job<'a>,
    pub design: &'a Design,
    /// Multiplied by `design.weight_scale`, like the weights.
    pub penalty: Penalty,
    /// The number of scores per row: 1 (of class 1) for two classes, otherwise the class count.
    pub output_count: usize,
}

impl<'a> Problem<'a> {
    /// `penalty` is in the unit of the caller's sample weights.
    pub fn new(job: &'a Job, design: &'a Design, penalty: Penalty) -> Self {
        let [l1, l2, firth] = [penalty.l1, penalty.l2, penalty.firth]
            .map(|strength| (strength * design.weight_scale).min(MAX_PENALTY));
        let output_count = if design.class_count == 2 { 1 } else { design.class_count };
        Self { job, design, penalty: Penalty { l1, l2, firth }, output_count }
    }

    pub fn count_coefficients(&self) -> usize {
        self.output_count * self.design.term_count()
    }

    /// Views `coefficients` with a row for each term and a column for each output.
    pub fn as_matrix<'v>(&self, coefficients: &'v [f64]) -> MatRef<'v> {
        MatRef::from_column_major_slice(coefficients, self.design.term_count(), self.output_count)
    }

    pub fn is_unpenalized(&self) -> bool {
        self.penalty == Penalty::default()
    }

    pub fn has_firth_penalty(&self) -> bool {
        self.penalty.firth > 0.0
    }

    /// Returns whether `l1` and `l2` apply to the coefficient at `index`: all but the intercepts.
    pub fn is_penalized_coefficient(&self, index: usize) -> bool {
        !self.design.has_intercept || !index.is_multiple_of(self.design.term_count())
    }

    /// Returns the coefficients of the intercept-only model; zeros without an intercept.
    pub fn fit_null_model(&self) -> Vec<f64> {
        let mut coefficients = vec![0.0; self.count_coefficients()];
        if self.design.has_intercept {
            let class_weights = &self.design.class_weights;
            for (output, class) in self.iter_scored_classes().enumerate() {
                coefficients[output * self.design.term_count()] =
                    class_weights[class].ln() - class_weights[0].ln();
            }
        }
        self.center_across_classes(&mut coefficients);
        coefficients
    }

    /// Returns Σ w p (1 - p) for each output, where p is the prior of its class. It is the second
    /// derivative with respect to the intercept in the null model.
    pub fn compute_null_curvatures(&self) -> Vec<f64> {
        let class_weights = &self.design.class_weights;
        let total_weight = self.design.sum_weights();
        let compute_curvature = |class: usize| {
            let other_classes = (0..class_weights.len()).filter(|&other| other != class);
            let other_weight: f64 = other_classes.map(|other| class_weights[other]).sum();
            class_weights[class] / total_weight * other_weight
        };
        self.iter_scored_classes().map(compute_curvature).collect()
    }

    /// Imposes the sum-to-zero constraint on the terms of `iter_centered_terms`.
    pub fn center_across_classes(&self, coefficients: &mut [f64]) {
        let term_count = self.design.term_count();
        for term in self.iter_centered_terms() {
            let sum: f64 = coefficients[term..].iter().step_by(term_count).sum();
            let mean = sum / self.output_count as f64;
            for value in coefficients[term..].iter_mut().step_by(term_count) {
                *value -= mean;
            }
        }
    }

    /// Evaluates f, its gradient, and at least `hessian_kind` of its Hessian.
    ///
    /// Under Firth's penalty the Hessian is always full, but approximate: it is the Hessian of the
    /// log loss after each row's leverage is added to its weight.
    pub fn evaluate_point(
        &self,
        coefficients: Vec<f64>,
        hessian_kind: HessianKind,
    ) -> Result<Point> {
        let is_single_block = self.output_count == 1 && hessian_kind == HessianKind::BlockDiagonal;
        let hessian_kind = if self.has_firth_penalty() || is_single_block {
            HessianKind::Full
        } else {
            hessian_kind
        };
        let probes = (hessian_kind == HessianKind::Sketch).then(|| self.generate_probes());
        let pass = DataPass {
            design: self.design,
            coefficients: self.as_matrix(&coefficients),
            gram_kinds: &self.list_gram_kinds(hessian_kind),
            leverage_root: None,
            probes: probes.as_ref(),
        };
        let mut sums = pass.compute_sums(self.job)?;

        let mut leverage_root = None;
        if self.has_firth_penalty() && sums.loss.is_finite() {
            let information = Arrowhead::from_gram(self.job, self.design, sums.grams.remove(0))?;
            let cholesky = match givens::try_cholesky(self.job, &information)? {
                Some(cholesky) => cholesky,
                None => givens::factor_information(self, &coefficients)?,
            };
            leverage_root = Some(self.compute_leverage_root(&cholesky)?);
            let leverage_pass = DataPass { leverage_root: leverage_root.as_ref(), ..pass };
            sums = leverage_pass.compute_sums(self.job)?;
            sums.loss -= 0.5 * self.penalty.firth * cholesky.compute_log_determinant();
        }

        let mut point = Point {
            coefficients,
            value: sums.loss,
            gradient: sums.gradient.col_iter().flat_map(|column| column.iter().copied()).collect(),
            hessian_kind,
            hessian_blocks: Vec::new(),
            sketches: Vec::new(),
            min_margin: sums.min_margin,
            leverage_root,
            level_multipliers: Vec::new(),
        };
        match &probes {
            Some(probes) => point.sketches = self.compute_sketches(probes, sums.grams)?,
            None => {
                point.hessian_blocks = self.assemble_hessian_blocks(hessian_kind, sums.grams)?
            }
        }
        // `HessianApproximation` keeps a copy of the blocks.
        let layouts = point.hessian_blocks.iter().map(Arrowhead::layout);
        check_available_memory(
            layouts.map(|layout| 8 * layout.size() * layout.panel_height()).sum(),
        )?;
        self.add_l2_penalty(&mut point);
        point.level_multipliers = self.compute_level_multipliers(&point, &sums.level_moments);
        Ok(point)
    }

    /// Returns the class of each output.
    fn iter_scored_classes(&self) -> Range<usize> {
        self.design.class_count - self.output_count..self.design.class_count
    }

    /// Returns each pair of classes (k, l) with k > l.
    fn iter_class_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.design.class_count).flat_map(|k| (0..k).map(move |l| (k, l)))
    }

    /// Returns the terms whose coefficients sum to 0 over the classes. The softmax is invariant to
    /// a shift of all scores, and only an l1 penalty can favor another sum.
    fn iter_centered_terms(&self) -> Range<usize> {
        match self.output_count {
            1 => 0..0,
            _ if self.penalty.l1 > 0.0 => 0..usize::from(self.design.has_intercept),
            _ => 0..self.design.term_count(),
        }
    }

    fn list_gram_kinds(&self, hessian_kind: HessianKind) -> Vec<GramKind> {
        match hessian_kind {
            HessianKind::None => Vec::new(),
            HessianKind::Sketch | HessianKind::BlockDiagonal => {
                self.iter_scored_classes().map(GramKind::ClassVariance).collect()
            }
            HessianKind::Full => {
                self.iter_class_pairs().map(|(k, l)| GramKind::ClassPair(k, l)).collect()
            }
        }
    }

    /// Returns the test matrix of a sketch. The seed is fixed, so that fits are deterministic.
    fn generate_probes(&self) -> Mat {
        let mut generator = create_generator(0, 0);
        Mat::from_fn(self.design.term_count(), SKETCH_RANK, |_, _| {
            generator.random_range(-1.0..1.0)
        })
    }

    /// For each of `products`, Y = H `probes`, returns B with B B' = Y (`probes`' Y)⁻¹ Y'.
    fn compute_sketches(&self, probes: &Mat, products: Vec<Mat>) -> Result<Vec<Mat>> {
        let compute_sketch = |product: Mat| {
            let cholesky = Cholesky::new(self.job, &(probes.transpose() * &product))?;
            Ok(product * cholesky.invert_lower(self.job)?.transpose())
        };
        products.into_iter().map(compute_sketch).collect()
    }

    /// Converts the packed `grams` of `list_gram_kinds` to `Point::hessian_blocks`.
    fn assemble_hessian_blocks(
        &self,
        kind: HessianKind,
        grams: Vec<Mat>,
    ) -> Result<Vec<Arrowhead>> {
        if kind == HessianKind::Full && self.output_count > 1 {
            return Ok(vec![self.assemble_multinomial_hessian(&grams)?]);
        }
        grams.into_iter().map(|gram| Arrowhead::from_gram(self.job, self.design, gram)).collect()
    }

    /// Builds the full Hessian from G_kl = Σ w p_k p_l x x' for each class pair. Block (k, l) is
    /// -G_kl, and block (k, k) is the sum of G_kl over l ≠ k, which avoids cancellation.
    ///
    /// That matrix is singular along the shifts that `center_across_classes` removes. A rank-one
    /// term along each shift makes it positive definite.
    fn assemble_multinomial_hessian(&self, pair_grams: &[Mat]) -> Result<Arrowhead> {
        let mut hessian = Arrowhead::zeros(self.job, Layout::new(self.design, self.output_count))?;
        for ((k, l), gram) in self.iter_class_pairs().zip(pair_grams) {
            self.job.check_interrupt()?;
            hessian.add_gram(k, k, 1.0, gram);
            hessian.add_gram(l, l, 1.0, gram);
            hessian.add_gram(k, l, -1.0, gram);
            hessian.add_gram(l, k, -1.0, gram);
        }
        for term in self.iter_centered_terms() {
            let indices = (term..self.count_coefficients()).step_by(self.design.term_count());
            let min_diagonal =
                indices.clone().map(|i| hessian[(i, i)]).fold(f64::INFINITY, f64::min);
            for i in indices.clone() {
                for j in indices.clone() {
                    hessian[(i, j)] += min_diagonal;
                }
            }
        }
        Ok(hessian)
    }

    fn add_l2_penalty(&self, point: &mut Point) {
        let l2 = self.penalty.l2;
        let is_penalized = |&index: &usize| l2 > 0.0 && self.is_penalized_coefficient(index);
        for index in (0..self.count_coefficients()).filter(is_penalized) {
            let coefficient = point.coefficients[index];
            point.value += 0.5 * l2 * coefficient * coefficient;
            point.gradient[index] += l2 * coefficient;
            if point.hessian_kind >= HessianKind::BlockDiagonal {
                let block_size = point.hessian_blocks[0].layout().size();
                let i = index % block_size;
                point.hessian_blocks[index / block_size][(i, i)] += l2;
            }
        }
    }

    /// Returns `DataPass::leverage_root` times √`firth`. A row has one level of the diagonal
    /// factor, so one last column serves all those levels.
    fn compute_leverage_root(&self, information: &ArrowheadCholesky) -> Result<Mat> {
        let InverseRoot { dense_rows, level_rows } = information.compute_inverse_root(self.job)?;
        let scale = self.penalty.firth.sqrt();
        let shape = (self.count_coefficients(), information.layout.panel_height());
        build_matrix(self.job, shape, |term, j| {
            let is_dense = j < dense_rows.nrows();
            scale * if is_dense { dense_rows[(j, term)] } else { level_rows[(0, term)] }
        })
    }

    /// Returns `Point::level_multipliers`. Without them, the worst-modeled level would limit the
    /// length of every step, and the step count would grow with the level count.
    ///
    /// Along one level, the Hessian of `point` exceeds the curvature of Firth's objective by about
    /// half the variance of 1 - 2p over the level's rows, which can be all of it. Negative
    /// curvature counts by its magnitude (the saddle-free Newton method, Dauphin et al., 2014), and
    /// each level has a separate trust region.
    fn compute_level_multipliers(&self, point: &Point, level_moments: &[[f64; 3]]) -> Vec<f64> {
        let compute_multiplier = |term: usize| {
            let [weight, sum, sum_of_squares] = level_moments[term];
            let variance = sum_of_squares / weight - (sum / weight).powi(2);
            let scale = self.design.terms[term].scale;
            let curvature = point.hessian_blocks[0][(term, term)];
            let fraction = 1.0 - 0.5 * self.penalty.firth * variance * scale * scale / curvature;
            let min_fraction = point.gradient[term].abs() * scale / (MAX_LEVEL_STEP * curvature);
            // If `curvature` has underflowed, `min` and `max` discard the NaNs.
            fraction.abs().min(1.0).max(min_fraction.max(MIN_CURVATURE_FRACTION)).recip()
        };
        let end = level_moments.len().min(self.count_coefficients());
        (self.design.count_corner_terms()..end).map(compute_multiplier).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::test_data::{Dataset, assert_all_close, create_job, generate_vector};
    use super::super::vector::{add_scaled, subtract_vectors};
    use super::*;
    use crate::math::linalg::dot;

    const DIFFERENCE_STEP: f64 = 1e-5;
    const L2_PENALTY: Penalty = Penalty { l1: 0.0, l2: 0.7, firth: 0.0 };

    /// Returns the central differences of the value and of the gradient along `direction`.
    fn compute_differences(problem: &Problem, point: &Point, direction: &[f64]) -> (f64, Vec<f64>) {
        let [forward, backward] = [DIFFERENCE_STEP, -DIFFERENCE_STEP].map(|step| {
            let mut coefficients = point.coefficients.clone();
            add_scaled(&mut coefficients, step, direction);
            problem.evaluate_point(coefficients, HessianKind::None).unwrap()
        });
        let divide = |difference: f64| difference / (2.0 * DIFFERENCE_STEP);
        let gradient_change = subtract_vectors(&forward.gradient, &backward.gradient);
        (divide(forward.value - backward.value), gradient_change.into_iter().map(divide).collect())
    }

    /// Checks the derivatives along the first three and the last term of each output.
    fn assert_derivatives_match_differences(dataset: &Dataset, penalty: Penalty) {
        let job = &create_job(1);
        let design = dataset.build_design(job);
        let problem = Problem::new(job, &design, penalty);
        let size = problem.count_coefficients();
        let coefficients = generate_vector(size).iter().map(|value| 0.2 * value).collect();
        let point = problem.evaluate_point(coefficients, HessianKind::Full).unwrap();
        for output in 0..problem.output_count {
            for term in [0, 1, 2, design.term_count() - 1] {
                let mut direction = vec![0.0; size];
                direction[output * design.term_count() + term] = 1.0;
                // The multinomial Hessian is exact only under the sum-to-zero constraint.
                problem.center_across_classes(&mut direction);
                let (slope, hessian_product) = compute_differences(&problem, &point, &direction);
                assert_all_close(&[dot(&point.gradient, &direction)], &[slope], 1e-6);
                if !problem.has_firth_penalty() {
                    let actual = point.hessian_blocks[0].multiply_vector(&direction);
                    assert_all_close(&actual, &hessian_product, 1e-6);
                }
            }
        }
    }

    #[test]
    fn binary_derivatives_match_finite_differences() {
        for penalty in [Penalty::default(), L2_PENALTY] {
            assert_derivatives_match_differences(&Dataset::generate(50, &[0, 3, 0, 4], 2), penalty);
        }
    }

    #[test]
    fn multinomial_derivatives_match_finite_differences() {
        assert_derivatives_match_differences(&Dataset::generate(50, &[0, 3, 0], 3), L2_PENALTY);
    }

    #[test]
    fn derivatives_with_batched_grams_match_finite_differences() {
        // Five classes have ten pairs, the minimum for `BatchedGrams`.
        assert_derivatives_match_differences(&Dataset::generate(40, &[0; 3], 5), L2_PENALTY);
    }

    #[test]
    fn derivatives_with_diagonal_factor_match_finite_differences() {
        let dataset = Dataset::generate(140, &[0, 45, 2], 3);
        assert_eq!(dataset.build_design(&create_job(1)).diagonal_term_count, 44);
        assert_derivatives_match_differences(&dataset, L2_PENALTY);
    }

    #[test]
    fn firth_gradient_matches_finite_differences() {
        let penalty = Penalty { firth: 1.5, ..Penalty::default() };
        for level_count in [3, 66] {
            assert_derivatives_match_differences(
                &Dataset::generate(140, &[0, 0, level_count], 2),
                penalty,
            );
        }
    }
}
