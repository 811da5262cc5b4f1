//! Dense linear algebra. Only this module imports faer.
//!
//! A function that takes a `Job` is meant for large matrices: it can be interrupted, and returns
//! an error if the allocation of its result fails.

mod basis;
mod cholesky;
mod construct;
mod multiply;
mod rank;
mod strips;

pub use basis::{compute_left_singular_vectors, orthonormalize_columns};
pub use cholesky::Cholesky;
pub use construct::{allocate_zeros, build_matrix, select_submatrix};
pub use multiply::{
    add_lower_product, add_product, compute_lower_gram, dot, multiply_matrices, multiply_vector,
};
pub use rank::{PivotedCholesky, RANK_TOLERANCE, SPAN_TOLERANCE, compute_rank};

pub type Mat = faer::Mat<f64>;
pub type RowRef<'a> = faer::RowRef<'a, f64>;
pub type MatRef<'a> = faer::MatRef<'a, f64>;
