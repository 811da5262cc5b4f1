//! SIMD building blocks for the kernels over rows.

mod bits;
mod exp_log;
pub mod groups;
mod lanes;
mod load;
mod prefetch;
pub mod softmax;

pub use bits::iter_set_bits;
pub use exp_log::MANTISSA_BITS;
pub(crate) use lanes::map_vectors;
pub use lanes::{Lanes, MAX_LANE_COUNT, MAX_VECTOR_LEN, VECTOR_COUNT, load_padded, map_in_place};
pub use load::{Float, load_vector};
pub use prefetch::{prefetch, prefetch_range};
