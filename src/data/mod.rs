//! Borrowed views of the caller's arrays. Only this module handles dtypes and strides: kernels
//! read blocks of rows as `f64`.

pub mod arrow;
mod column;
pub mod convert;
pub mod dictionary;
pub mod encode;
pub mod hashes;
pub mod label_keys;
mod labels;
mod map;
mod matrix;
pub mod tiles;
mod weights;

pub use column::{Column, Dtype};
pub use labels::Labels;
pub use map::map_column;
pub use matrix::Matrix;
pub use weights::Weights;

use crate::simd::MAX_LANE_COUNT;

/// The number of rows that a kernel reads from a column at a time. A few blocks fit in L1 cache.
pub const ROWS_PER_BLOCK: usize = 20 * MAX_LANE_COUNT;

/// The number of rows per task in a low-cost pass over columns. It is fixed, so that sums do not
/// depend on the thread count.
pub const ROWS_PER_CHUNK: usize = 256 * ROWS_PER_BLOCK;
