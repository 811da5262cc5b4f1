//! Computes the Newton step as a least-squares problem, by QR factorization with Givens rotations.
//!
//! The step minimizes |A step - t|, where A'A is the Hessian and A't is the negative gradient. Each
//! row of [A t] is an equation. Forming A'A loses a row that is 1e8 times smaller than another. A
//! row-by-row QR factorization keeps each row's relative precision, at many times the cost.
//!
//! The unknowns are the contrasts of the other classes with class 0, in descending order of class.

use std::cmp::Ordering;
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::arrowhead::{Arrowhead, ArrowheadCholesky, InverseRoot, Layout};
use super::design::Design;
use super::objective::{Point, Problem};
use super::vector::negate_vector;
use crate::error::{Error, Result};
use crate::math::linalg::{Cholesky, Mat, allocate_zeros, build_matrix};
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};

/// The pivot ratio above which a Cholesky factor is accurate enough to replace the QR
/// factorization.
const MIN_CHOLESKY_PIVOT_RATIO: f64 = 1e-6;
/// The floor on score - max score, which keeps `exp` from underflowing. A label with probability 0
/// would have an infinite target.
const MIN_LOG_PROBABILITY: f64 = -700.0;
/// The a² + b² up to which underflow requires the slower `hypot`.
const MIN_SQUARED_NORM: f64 = 1e-290;

/// Returns the Cholesky factor of `matrix`, or `None` if it is too ill-conditioned.
pub fn try_cholesky(job: &Job, matrix: &Arrowhead) -> Result<Option<ArrowheadCholesky>> {
    let cholesky = match ArrowheadCholesky::new(job, matrix) {
        Err(Error::NoConvergence) => return Ok(None),
        result => result?,
    };
    let is_accurate = cholesky.compute_min_pivot_ratio(matrix) > MIN_CHOLESKY_PIVOT_RATIO;
    Ok(is_accurate.then_some(cholesky))
}

/// Returns the Newton step. `point` must have its full Hessian, which is used if it is well
/// conditioned. See `ArrowheadCholesky::solve_in_place` for `level_multipliers`.
pub fn compute_newton_step(
    problem: &Problem,
    point: &Point,
    level_multipliers: &[f64],
) -> Result<Vec<f64>> {
    let Some(cholesky) = try_cholesky(problem.job, &point.hessian_blocks[0])? else {
        return compute_qr_step(problem, point, level_multipliers);
    };
    let mut step = negate_vector(&point.gradient);
    cholesky.solve_in_place(&mut step, level_multipliers);
    problem.center_across_classes(&mut step);
    Ok(step)
}

/// Returns the Cholesky factor of the Hessian of the contrasts, without Firth's penalty.
pub fn factor_information(problem: &Problem, coefficients: &[f64]) -> Result<ArrowheadCholesky> {
    Ok(factor_equations(problem, coefficients, None)?.into_cholesky())
}

/// Returns R, where R'R is the covariance of `coefficients`, up to a shift common to all classes.
pub fn compute_covariance_root(problem: &Problem, coefficients: &[f64]) -> Result<InverseRoot> {
    let root = factor_information(problem, coefficients)?.compute_inverse_root(problem.job)?;
    let reorder_columns = |rows: Mat| {
        build_matrix(problem.job, (rows.nrows(), problem.count_coefficients()), |i, j| {
            find_contrast_index(problem, j).map_or(0.0, |contrast| rows[(i, contrast)])
        })
    };
    Ok(InverseRoot {
        dense_rows: reorder_columns(root.dense_rows)?,
        level_rows: reorder_columns(root.level_rows)?,
    })
}

fn compute_qr_step(
    problem: &Problem,
    point: &Point,
    level_multipliers: &[f64],
) -> Result<Vec<f64>> {
    let factor = factor_equations(problem, &point.coefficients, point.leverage_root.as_ref())?;
    let contrasts = factor.solve_least_squares(level_multipliers);
    let get_contrast = |index| find_contrast_index(problem, index).map_or(0.0, |j| contrasts[j]);
    let mut step = Vec::from_iter((0..problem.count_coefficients()).map(get_contrast));
    problem.center_across_classes(&mut step);
    Ok(step)
}

/// Returns the unknown of the coefficient at `index`, or `None` if it belongs to class 0.
fn find_contrast_index(problem: &Problem, index: usize) -> Option<usize> {
    let class_count = problem.design.class_count;
    let term_count = problem.design.term_count();
    let class = class_count - problem.output_count + index / term_count;
    (class > 0).then(|| (class_count - 1 - class) * term_count + index % term_count)
}

/// Factors the equations of all rows and of the l2 penalty. See `DataPass::leverage_root`.
fn factor_equations(
    problem: &Problem,
    coefficients: &[f64],
    leverage_root: Option<&Mat>,
) -> Result<QrFactor> {
    let Problem { job, design, .. } = *problem;
    let layout = Layout::new(design, design.class_count - 1);
    let stored_coefficients = design.to_stored_coefficients(problem.as_matrix(coefficients));
    let stored_root = match leverage_root {
        Some(root) => design.to_stored_coefficients(root.as_ref()),
        None => Mat::zeros(design.term_count() + 1, 0),
    };
    let blocks_per_task = design.compute_blocks_per_task(layout.size() * layout.panel_height());
    let task_count = design.count_blocks().div_ceil(blocks_per_task);
    check_available_memory(8 * task_count * (layout.panel_height() + 1) * layout.size())?;
    let mut task_factors =
        job.map(split_range(0..design.count_blocks(), blocks_per_task), |blocks| {
            dispatch!(job.simd_level, simd => {
                factor_blocks(simd, problem, &stored_coefficients, &stored_root, blocks)
            })
        })?;
    let mut factor = task_factors.remove(0);
    for other in task_factors {
        factor.merge_with(job, other)?;
    }
    if problem.penalty.l2 > 0.0 {
        add_l2_equations(problem, coefficients, &mut factor)?;
    }
    Ok(factor)
}

/// Adds the equation √l2 (coefficient + step) = 0 for each penalized coefficient.
fn add_l2_equations(problem: &Problem, coefficients: &[f64], factor: &mut QrFactor) -> Result<()> {
    let term_count = problem.design.term_count();
    let coefficient_count = problem.count_coefficients();
    let target_index = factor.layout.panel_height();
    let sqrt_l2 = problem.penalty.l2.sqrt();
    // A class's coefficient is its contrast minus the mean contrast of all classes.
    let mean_weight =
        if problem.output_count > 1 { (problem.output_count as f64).recip() } else { 0.0 };
    for index in (0..coefficient_count).filter(|&index| problem.is_penalized_coefficient(index)) {
        problem.job.check_interrupt()?;
        let mut equation = vec![0.0; target_index + 1];
        let mut level = None;
        for other in (index % term_count..coefficient_count).step_by(term_count) {
            if let Some(contrast) = find_contrast_index(problem, other) {
                let (contrast_level, panel_row) = factor.layout.locate_coefficient(contrast);
                level = contrast_level;
                equation[panel_row] = sqrt_l2 * (f64::from(other == index) - mean_weight);
            }
        }
        equation[target_index] = -sqrt_l2 * coefficients[index];
        factor.add_equation(level, &mut equation);
    }
    Ok(())
}

/// Factors the equations of the rows in `blocks`. `coefficients` and `leverage_root` refer to the
/// stored values; the latter has no columns without Firth's penalty.
///
/// A multinomial observation is a sequence of binary ones: class k against the classes before it
/// (continuation ratios). Each gives one equation.
#[simd]
fn factor_blocks<S: Simd>(
    _simd: S,
    problem: &Problem,
    coefficients: &Mat,
    leverage_root: &Mat,
    blocks: Range<usize>,
) -> Result<QrFactor> {
    let Problem { job, design, output_count, .. } = *problem;
    let Design { class_count, block_row_count, .. } = *design;
    let corner_term_count = design.count_corner_terms();
    let layout = Layout::new(design, class_count - 1);
    let block_size = layout.block_size();
    let target_index = layout.panel_height();
    let mut factor = QrFactor::zeros(job, layout)?;
    let mut equation = vec![0.0; target_index + 1];
    let mut scores = Mat::zeros(block_row_count, output_count);
    let mut projected = Mat::zeros(block_row_count, leverage_root.ncols());
    let mut values = vec![0.0; corner_term_count + 1];
    // The unnormalized probability of each class, and their cumulative sums.
    let mut masses = vec![0.0; class_count];
    let mut cumulative_masses = vec![0.0; class_count];
    for block in blocks.map(|index| design.get_block(index)) {
        block.multiply_matrix(coefficients, &mut scores);
        block.multiply_matrix(leverage_root, &mut projected);
        for row in (0..block_row_count).filter(|&row| block.weights[row] > 0.0) {
            let label = block.labels[row] as usize;
            let level_term = block.get_diagonal_term(row);
            block.copy_corner_terms(row, &mut values);
            values.iter_mut().zip(&design.terms).for_each(|(value, term)| *value *= term.scale);

            // `masses` first receives the scores, of which a class without an output has 0.
            masses[0] = 0.0;
            let scored_classes = masses[class_count - output_count..].iter_mut();
            scored_classes.zip(scores.row(row).iter()).for_each(|(mass, score)| *mass = *score);
            let max_score = masses.iter().copied().fold(f64::MIN, f64::max);
            let mut total_mass = 0.0;
            for (mass, cumulative_mass) in masses.iter_mut().zip(&mut cumulative_masses) {
                *mass = (*mass - max_score).max(MIN_LOG_PROBABILITY).exp();
                total_mass += *mass;
                *cumulative_mass = total_mass;
            }
            // Relative to the row's weight.
            let leverage = projected.row(row).squared_norm_l2()
                * (masses[0] * masses[1] / total_mass / total_mass);
            let sqrt_weight = (block.weights[row] * (1.0 + leverage)).sqrt();

            for class in 1..class_count {
                job.check_interrupt()?;
                // P(label = class | label <= class), and the standard deviation of its residual.
                let probability = masses[class] / cumulative_masses[class];
                let earlier_mass = cumulative_masses[class - 1];
                let deviation = (probability * (earlier_mass / total_mass)).sqrt();
                for (output, other_class) in (1..class_count).rev().enumerate() {
                    // Of the log odds of `probability`, with respect to the score of `other_class`.
                    let derivative = match other_class.cmp(&class) {
                        Ordering::Less => -masses[other_class] / earlier_mass,
                        order => f64::from(order.is_eq()),
                    };
                    let multiplier = sqrt_weight * deviation * derivative;
                    let start = block_size + output * corner_term_count;
                    let entries = equation[start..][..corner_term_count].iter_mut();
                    entries.zip(&values).for_each(|(entry, value)| *entry = multiplier * value);
                    if let Some(term) = level_term {
                        equation[output] = multiplier * design.terms[term].scale;
                    }
                }
                let residual = match label.cmp(&class) {
                    Ordering::Less => -probability,
                    order => f64::from(order.is_eq()) * (earlier_mass / cumulative_masses[class]),
                };
                equation[target_index] = sqrt_weight * (residual + leverage * (0.5 - probability))
                    / ((1.0 + leverage) * deviation);
                factor.add_equation(level_term.map(|term| term - corner_term_count), &mut equation);
            }
        }
    }
    Ok(factor)
}

/// The transposed triangular factor of [A t]: an `ArrowheadCholesky` of A'A, with the rotated
/// targets as one more row.
struct QrFactor {
    layout: Layout,
    panels: Mat,
    corner: Mat,
}

impl QrFactor {
    fn zeros(job: &Job, layout: Layout) -> Result<Self> {
        let corner_size = layout.corner_size();
        let panels = allocate_zeros(job, layout.panel_height() + 1, layout.size() - corner_size)?;
        Ok(Self { layout, panels, corner: allocate_zeros(job, corner_size + 1, corner_size)? })
    }

    /// Updates the factor with `equation`, which has the form of a panel column and is overwritten.
    /// Without a `level`, its entries in the level's block are ignored.
    #[inline(always)]
    fn add_equation(&mut self, level: Option<usize>, equation: &mut [f64]) {
        let block_size = self.layout.block_size();
        if let Some(level) = level {
            let panel_columns = level * block_size..(level + 1) * block_size;
            apply_rotations(&mut self.panels, panel_columns, equation);
        }
        let corner_columns = 0..self.layout.corner_size();
        apply_rotations(&mut self.corner, corner_columns, &mut equation[block_size..]);
    }

    /// Adds the columns of `other` as equations.
    fn merge_with(&mut self, job: &Job, mut other: Self) -> Result<()> {
        for column in 0..other.panels.ncols() {
            job.check_interrupt()?;
            let level = column / self.layout.block_size();
            self.add_equation(Some(level), other.panels.col_as_slice_mut(column));
        }
        let corner_size = self.layout.corner_size();
        for column in 0..corner_size {
            job.check_interrupt()?;
            apply_rotations(
                &mut self.corner,
                0..corner_size,
                other.corner.col_as_slice_mut(column),
            );
        }
        Ok(())
    }

    fn into_cholesky(self) -> ArrowheadCholesky {
        let Self { layout, mut panels, mut corner } = self;
        panels.truncate(layout.panel_height(), panels.ncols());
        corner.truncate(corner.ncols(), corner.ncols());
        ArrowheadCholesky { layout, panels, corner: Cholesky::from_lower(corner) }
    }

    /// Returns the solution, which is the least-squares one if `level_multipliers` is empty.
    fn solve_least_squares(self, level_multipliers: &[f64]) -> Vec<f64> {
        let copy_targets =
            |matrix: &Mat| Vec::from_iter(matrix.row(matrix.nrows() - 1).iter().copied());
        let level_targets = copy_targets(&self.panels);
        let mut corner = copy_targets(&self.corner);
        let mut solution = vec![0.0; self.layout.size()];
        let cholesky = self.into_cholesky();
        cholesky.corner.solve_upper(&mut corner);
        cholesky.back_substitute_levels(level_targets, &corner, level_multipliers, &mut solution);
        solution
    }
}

/// Eliminates the first entries of `equation` by Givens rotations with `columns` of `matrix`, which
/// are lower trapezoidal.
#[inline(always)]
fn apply_rotations(matrix: &mut Mat, columns: Range<usize>, equation: &mut [f64]) {
    for (pivot, column) in columns.enumerate() {
        let factor_tail = &mut matrix.col_as_slice_mut(column)[pivot..];
        let equation_tail = &mut equation[pivot..];
        if equation_tail[0] == 0.0 {
            continue;
        }
        let (a, b) = (factor_tail[0], equation_tail[0]);
        let squared_norm = a * a + b * b;
        let is_in_range = squared_norm > MIN_SQUARED_NORM && squared_norm.is_finite();
        let norm = if is_in_range { squared_norm.sqrt() } else { a.hypot(b) };
        let (cosine, sine) = (a / norm, b / norm);
        for (x, y) in factor_tail.iter_mut().zip(equation_tail) {
            (*x, *y) = (cosine * *x + sine * *y, cosine * *y - sine * *x);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::objective::{HessianKind, Penalty};
    use super::super::test_data::{
        Dataset, assert_all_close, convert_to_dense, create_job, generate_vector,
    };
    use super::*;

    /// Compares the QR step with the Cholesky solution for the Hessian as a dense matrix.
    fn assert_qr_step_matches_dense_solve(dataset: &Dataset, penalty: Penalty) {
        let job = &create_job(1);
        let design = dataset.build_design(job);
        let problem = Problem::new(job, &design, penalty);
        let mut coefficients = generate_vector(problem.count_coefficients());
        coefficients.iter_mut().for_each(|value| *value *= 0.2);
        problem.center_across_classes(&mut coefficients);
        let point = problem.evaluate_point(coefficients, HessianKind::Full).unwrap();
        let mut expected = negate_vector(&point.gradient);
        Cholesky::new(job, &convert_to_dense(&point.hessian_blocks[0]))
            .unwrap()
            .solve(&mut expected);
        assert_all_close(&compute_qr_step(&problem, &point, &[]).unwrap(), &expected, 1e-10);
    }

    #[test]
    fn qr_step_matches_dense_solve() {
        for class_count in [2, 4] {
            for l2 in [0.0, 2.0] {
                let dataset = Dataset::generate(60, &[0, 3, 0], class_count);
                assert_qr_step_matches_dense_solve(&dataset, Penalty { l2, ..Penalty::default() });
            }
        }
    }

    #[test]
    fn qr_step_with_firth_penalty_matches_dense_solve() {
        let penalty = Penalty { firth: 1.0, ..Penalty::default() };
        assert_qr_step_matches_dense_solve(&Dataset::generate(40, &[0, 3], 2), penalty);
    }

    #[test]
    fn qr_step_with_diagonal_factor_matches_dense_solve() {
        let dataset = Dataset::generate(140, &[0, 45], 3);
        assert_eq!(dataset.build_design(&create_job(1)).diagonal_term_count, 44);
        assert_qr_step_matches_dense_solve(&dataset, Penalty { l2: 2.0, ..Penalty::default() });
    }
}
