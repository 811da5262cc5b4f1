//! Orthonormal bases of the column space of a matrix.

use super::Mat;
use super::multiply::subtract_product;
use crate::error::Result;
use crate::math::scaling::compute_scale_factor;
use crate::runtime::{Job, split_range};

/// The number of columns per QR factorization, which cannot be interrupted.
const COLUMNS_PER_BLOCK: usize = 64;

/// Orthonormalizes the columns of `matrix`, which must be linearly independent, by block
/// Gram-Schmidt with reorthogonalization.
pub fn orthonormalize_columns(job: &Job, mut matrix: Mat) -> Result<Mat> {
    for columns in split_range(0..matrix.ncols(), COLUMNS_PER_BLOCK) {
        let (basis, remainder) = matrix.as_mut().split_at_col_mut(columns.start);
        let basis = basis.as_ref();
        let mut block = remainder.subcols_mut(0, columns.len());
        // The second pass removes the components along `basis` that are due to rounding errors.
        for _ in 0..2 {
            job.check_interrupt()?;
            let coefficients = basis.transpose() * block.as_ref();
            subtract_product(block.as_mut(), basis, coefficients.as_ref());
            let q = block.as_ref().qr().compute_thin_Q();
            block.copy_from(q);
        }
    }
    Ok(matrix)
}

/// Computes the left singular vectors of `matrix` in descending order of singular value. Returns
/// `None` if the SVD does not converge.
pub fn compute_left_singular_vectors(matrix: &Mat) -> Option<Mat> {
    let scaled = matrix * compute_scale_factor(matrix.norm_max());
    Some(scaled.thin_svd().ok()?.U().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::linalg::construct::create_random_matrix;
    use crate::math::linalg::multiply_matrices;
    use crate::runtime::create_test_jobs;

    #[test]
    fn multi_block_basis_is_orthonormal_and_spans_columns() {
        let job = &create_test_jobs()[0];
        let matrix = create_random_matrix(200, 150);
        let basis = orthonormalize_columns(job, matrix.clone()).unwrap();
        assert!((basis.transpose() * &basis - Mat::identity(150, 150)).norm_max() < 1e-13);
        let projector = multiply_matrices(job, basis.as_ref(), basis.transpose()).unwrap();
        assert!((projector * &matrix - &matrix).norm_max() < 1e-13);
    }
}
