//! The L-BFGS approximation of the Hessian (Nocedal and Wright, 2006, section 7.2).
//!
//! Its initial matrix is the part of the Hessian that was last computed. Each later step s, with
//! its gradient change y, adds the BFGS update
//!
//! ```text
//! B <- B - B s s' B / s' B s + y y' / s' y
//! ```

use std::collections::VecDeque;

use super::arrowhead::{Arrowhead, ArrowheadCholesky};
use super::vector::{add_scaled, scale_vector};
use crate::error::Result;
use crate::math::linalg::{Cholesky, Mat, dot, multiply_vector};
use crate::runtime::Job;

/// The L-BFGS history length.
const MAX_PAIR_COUNT: usize = 20;
/// The cosine of s and y up to which an update is skipped, so that B stays positive definite.
const MIN_PAIR_COSINE: f64 = 1e-12;
/// The minimum shift of a `LowRankBlock`, relative to the trace of U U'. It bounds the condition
/// number.
const MIN_RELATIVE_SHIFT: f64 = 1e-10;

/// The matrix to which the BFGS updates are applied.
pub enum InitialHessian {
    Diagonal(Vec<f64>),
    BlockDiagonal(Vec<Arrowhead>),
    /// Block diagonal, with one block for each output.
    LowRank(Vec<LowRankBlock>),
}

/// U U' + `shift` I, where U is `sketch`.
pub struct LowRankBlock {
    sketch: Mat,
    shift: f64,
}

impl LowRankBlock {
    /// Assumes that the curvature orthogonal to `sketch` is about the smallest within it. The
    /// estimate is the harmonic mean of the eigenvalues of U'U.
    fn new(job: &Job, sketch: &Mat, l2: f64) -> Result<Self> {
        let inverse_root = Cholesky::new(job, &(sketch.transpose() * sketch))?.invert_lower(job)?;
        let harmonic_mean = sketch.ncols() as f64 / inverse_root.squared_norm_l2();
        let shift = l2 + harmonic_mean.max(MIN_RELATIVE_SHIFT * sketch.squared_norm_l2());
        Ok(Self { sketch: sketch.clone(), shift })
    }

    /// Factors U'U + `shift` I, the capacitance matrix of the Woodbury identity.
    fn factor_capacitance(&self, job: &Job) -> Result<Cholesky> {
        let Self { sketch, shift } = self;
        let identity = Mat::identity(sketch.ncols(), sketch.ncols());
        Cholesky::new(job, &(sketch.transpose() * sketch + identity * *shift))
    }

    /// Overwrites `vector` v with (v - U `capacitance`⁻¹ U' v) / `shift`.
    fn solve_in_place(&self, capacitance: &Cholesky, vector: &mut [f64]) {
        let mut coordinates = multiply_vector(self.sketch.transpose(), vector);
        capacitance.solve(&mut coordinates);
        add_scaled(vector, -1.0, &multiply_vector(self.sketch.as_ref(), &coordinates));
        vector.iter_mut().for_each(|value| *value /= self.shift);
    }

    fn multiply_vector(&self, vector: &[f64]) -> Vec<f64> {
        let coordinates = multiply_vector(self.sketch.transpose(), vector);
        let mut product = multiply_vector(self.sketch.as_ref(), &coordinates);
        add_scaled(&mut product, self.shift, vector);
        product
    }
}

impl InitialHessian {
    pub fn from_sketches(job: &Job, sketches: &[Mat], l2: f64) -> Result<Self> {
        let blocks = sketches.iter().map(|sketch| LowRankBlock::new(job, sketch, l2));
        blocks.collect::<Result<_>>().map(Self::LowRank)
    }

    fn multiply_vector(&self, vector: &[f64]) -> Vec<f64> {
        match self {
            Self::Diagonal(diagonal) => vector.iter().zip(diagonal).map(|(v, d)| v * d).collect(),
            Self::BlockDiagonal(blocks) => {
                let segments = vector.chunks(blocks[0].layout().size()).zip(blocks);
                segments.flat_map(|(segment, block)| block.multiply_vector(segment)).collect()
            }
            Self::LowRank(blocks) => {
                let segments = vector.chunks(blocks[0].sketch.nrows()).zip(blocks);
                segments.flat_map(|(segment, block)| block.multiply_vector(segment)).collect()
            }
        }
    }
}

struct SecantPair {
    /// s.
    step: Vec<f64>,
    /// y.
    gradient_change: Vec<f64>,
    /// s' y.
    curvature: f64,
}

/// `weight` v v', where v is `vector`.
struct RankOneUpdate {
    vector: Vec<f64>,
    weight: f64,
}

pub struct HessianApproximation {
    initial: InitialHessian,
    /// The factors of `InitialHessian::BlockDiagonal`, from the first `solve_in_place` on.
    block_factors: Vec<ArrowheadCholesky>,
    /// The capacitance factors of `InitialHessian::LowRank`, from the first `solve_in_place` on.
    capacitance_factors: Vec<Cholesky>,
    /// See `Point::level_multipliers`.
    pub level_multipliers: Vec<f64>,
    /// From the oldest to the newest.
    pairs: VecDeque<SecantPair>,
    /// Whether `initial` is from an earlier point, and so is rescaled to match the newest pair.
    is_initial_stale: bool,
}

impl HessianApproximation {
    pub fn new(initial: InitialHessian) -> Self {
        Self {
            initial,
            block_factors: Vec::new(),
            capacitance_factors: Vec::new(),
            level_multipliers: Vec::new(),
            pairs: VecDeque::new(),
            is_initial_stale: false,
        }
    }

    /// Restarts from `initial`, which is of the current point, with the newest `kept_pair_count`
    /// pairs.
    pub fn replace_initial(&mut self, initial: InitialHessian, kept_pair_count: usize) {
        self.pairs.drain(..self.pairs.len().saturating_sub(kept_pair_count));
        *self = Self { pairs: std::mem::take(&mut self.pairs), ..Self::new(initial) };
    }

    /// Adds a BFGS update, unless its curvature is not sufficiently positive.
    pub fn add_secant_pair(&mut self, step: Vec<f64>, gradient_change: Vec<f64>) {
        let curvature = dot(&step, &gradient_change);
        let norm_product = (dot(&step, &step) * dot(&gradient_change, &gradient_change)).sqrt();
        if curvature > MIN_PAIR_COSINE * norm_product {
            if self.pairs.len() == MAX_PAIR_COUNT {
                self.pairs.pop_front();
            }
            self.pairs.push_back(SecantPair { step, gradient_change, curvature });
            self.is_initial_stale = true;
        }
    }

    /// Returns the diagonal of the initial matrix, as a preconditioner.
    pub fn compute_initial_diagonal(&self) -> Vec<f64> {
        match &self.initial {
            InitialHessian::Diagonal(diagonal) => diagonal.clone(),
            InitialHessian::BlockDiagonal(blocks) => blocks
                .iter()
                .flat_map(|block| (0..block.layout().size()).map(|i| block[(i, i)]))
                .map(|entry| entry.max(f64::MIN_POSITIVE.sqrt()))
                .collect(),
            InitialHessian::LowRank(blocks) => blocks
                .iter()
                .flat_map(|block| {
                    block.sketch.row_iter().map(|row| row.squared_norm_l2() + block.shift)
                })
                .collect(),
        }
    }

    /// Overwrites `vector` with B⁻¹ `vector`, by the two-loop recursion.
    pub fn solve_in_place(&mut self, job: &Job, vector: &mut [f64]) -> Result<()> {
        self.factor_initial(job)?;
        let mut alphas = Vec::new();
        for pair in self.pairs.iter().rev() {
            let alpha = dot(&pair.step, vector) / pair.curvature;
            add_scaled(vector, -alpha, &pair.gradient_change);
            alphas.push(alpha);
        }
        self.solve_initial(vector);
        if let Some(pair) = self.get_scaling_pair() {
            let mut predicted_step = pair.gradient_change.clone();
            self.solve_initial(&mut predicted_step);
            scale_vector(vector, pair.curvature / dot(&pair.gradient_change, &predicted_step));
        }
        for (pair, alpha) in self.pairs.iter().zip(alphas.iter().rev()) {
            let beta = dot(&pair.gradient_change, vector) / pair.curvature;
            add_scaled(vector, alpha - beta, &pair.step);
        }
        Ok(())
    }

    /// Returns the function v -> B v.
    pub fn build_linear_operator(&self) -> impl Fn(&[f64]) -> Vec<f64> {
        let scale = self.get_scaling_pair().map_or(1.0, |pair| {
            pair.curvature / dot(&pair.step, &self.initial.multiply_vector(&pair.step))
        });
        let multiply_with_updates = move |updates: &[RankOneUpdate], vector: &[f64]| {
            let mut product = self.initial.multiply_vector(vector);
            scale_vector(&mut product, scale);
            for update in updates {
                let coordinate = update.weight * dot(&update.vector, vector);
                add_scaled(&mut product, coordinate, &update.vector);
            }
            product
        };
        let mut updates = Vec::new();
        for pair in &self.pairs {
            let predicted_change = multiply_with_updates(&updates, &pair.step);
            let weight = -dot(&pair.step, &predicted_change).recip();
            if weight.is_finite() && weight < 0.0 {
                updates.push(RankOneUpdate { vector: predicted_change, weight });
                let vector = pair.gradient_change.clone();
                updates.push(RankOneUpdate { vector, weight: pair.curvature.recip() });
            }
        }
        move |vector| multiply_with_updates(&updates, vector)
    }

    /// Returns the minimum pivot ratio of a block diagonal initial matrix, and otherwise 1. It is
    /// near 0 if that matrix is nearly singular. Call it after `solve_in_place`.
    pub fn compute_min_pivot_ratio(&self) -> f64 {
        let InitialHessian::BlockDiagonal(blocks) = &self.initial else { return 1.0 };
        let factors = self.block_factors.iter().zip(blocks);
        factors.map(|(factor, block)| factor.compute_min_pivot_ratio(block)).fold(1.0, f64::min)
    }

    /// Returns the pair that determines the scale of the initial matrix, if that is stale.
    fn get_scaling_pair(&self) -> Option<&SecantPair> {
        self.pairs.back().filter(|_| self.is_initial_stale)
    }

    /// Factors the initial matrix, unless it is already factored.
    fn factor_initial(&mut self, job: &Job) -> Result<()> {
        match &self.initial {
            InitialHessian::BlockDiagonal(blocks) if self.block_factors.is_empty() => {
                let factors = blocks.iter().map(|block| ArrowheadCholesky::new(job, block));
                self.block_factors = factors.collect::<Result<_>>()?;
            }
            InitialHessian::LowRank(blocks) if self.capacitance_factors.is_empty() => {
                let factors = blocks.iter().map(|block| block.factor_capacitance(job));
                self.capacitance_factors = factors.collect::<Result<_>>()?;
            }
            _ => {}
        }
        Ok(())
    }

    fn solve_initial(&self, vector: &mut [f64]) {
        match &self.initial {
            InitialHessian::Diagonal(diagonal) => {
                vector.iter_mut().zip(diagonal).for_each(|(v, d)| *v /= d);
            }
            InitialHessian::BlockDiagonal(blocks) => {
                let segments = vector.chunks_mut(blocks[0].layout().size());
                for (segment, factor) in segments.zip(&self.block_factors) {
                    factor.solve_in_place(segment, &self.level_multipliers);
                }
            }
            InitialHessian::LowRank(blocks) => {
                let segments = vector.chunks_mut(blocks[0].sketch.nrows()).zip(blocks);
                for ((segment, block), capacitance) in segments.zip(&self.capacitance_factors) {
                    block.solve_in_place(capacitance, segment);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::test_data::{assert_all_close, create_job, generate_vector};
    use super::*;

    #[test]
    fn product_and_solution_satisfy_secant_equation() {
        let job = &create_job(1);
        let size = 6;
        let values = generate_vector(5 * size);
        let sketch = Mat::from_fn(size, 2, |i, j| values[j * size + i]);
        let low_rank = InitialHessian::from_sketches(job, &[sketch], 0.5).unwrap();
        for initial in [InitialHessian::Diagonal(vec![2.0; size]), low_rank] {
            let mut hessian = HessianApproximation::new(initial);
            for step in values.chunks(size).skip(2) {
                // The true Hessian is diag(1, 2, ..., size).
                let change = Vec::from_iter(step.iter().zip(1..).map(|(s, i)| s * f64::from(i)));
                hessian.add_secant_pair(step.to_vec(), change.clone());
                assert_all_close(&hessian.build_linear_operator()(step), &change, 1e-12);
                let mut solution = change;
                hessian.solve_in_place(job, &mut solution).unwrap();
                assert_all_close(&solution, step, 1e-12);
            }
        }
    }
}
