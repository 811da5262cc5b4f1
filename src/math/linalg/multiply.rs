//! Matrix and vector products.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, ColRef, MatMut, Par};

use super::strips::for_each_strip;
use super::{Mat, MatRef, allocate_zeros};
use crate::error::Result;
use crate::runtime::Job;

/// Computes `left * right` in parallel.
pub fn multiply_matrices(job: &Job, left: MatRef, right: MatRef) -> Result<Mat> {
    let mut result = allocate_zeros(job, left.nrows(), right.ncols())?;
    for_each_strip(job, result.as_mut(), left.nrows() * left.ncols(), |start, strip| {
        let right_strip = right.subcols(start, strip.ncols());
        add_product(strip, left, right_strip);
    })?;
    Ok(result)
}

/// Computes the lower triangle of `matrix' * matrix`. The other entries are unspecified.
pub fn compute_lower_gram(job: &Job, matrix: MatRef) -> Result<Mat> {
    let mut gram = allocate_zeros(job, matrix.ncols(), matrix.ncols())?;
    for_each_strip(job, gram.as_mut(), matrix.nrows() * matrix.ncols(), |start, strip| {
        let left = matrix.get(.., start..).transpose();
        let right = matrix.subcols(start, strip.ncols());
        add_product(strip.get_mut(start.., ..), left, right);
    })?;
    Ok(gram)
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    ColRef::from_slice(a).transpose() * ColRef::from_slice(b)
}

/// Computes `matrix * vector`.
pub fn multiply_vector(matrix: MatRef, vector: &[f64]) -> Vec<f64> {
    (matrix * ColRef::from_slice(vector)).iter().copied().collect()
}

/// Computes `output += left * right`.
pub fn add_product(output: MatMut<f64>, left: MatRef, right: MatRef) {
    matmul(output, Accum::Add, left, right, 1.0, Par::Seq);
}

/// Computes `output -= left * right`.
pub fn subtract_product(output: MatMut<f64>, left: MatRef, right: MatRef) {
    matmul(output, Accum::Add, left, right, -1.0, Par::Seq);
}

/// Like `add_product`, but updates only the lower triangle of `output`.
pub fn add_lower_product(output: MatMut<f64>, left: MatRef, right: MatRef) {
    let lower = BlockStructure::TriangularLower;
    let dense = BlockStructure::Rectangular;
    triangular::matmul(output, lower, Accum::Add, left, dense, right, dense, 1.0, Par::Seq);
}
