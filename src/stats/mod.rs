//! Sufficient statistics of a data matrix.

pub mod means;
pub mod moments;
pub mod row_losses;
