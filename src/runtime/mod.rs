//! The execution environment: threads, cancellation, memory limits and the SIMD level.

mod job;
pub mod memory;
mod pool;
mod simd_level;

#[cfg(test)]
pub use job::create_test_jobs;
pub use job::{Job, split_range};
pub use simd_level::{get_capped_simd_level, get_simd_level_name};
