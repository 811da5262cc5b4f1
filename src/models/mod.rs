//! The model families. They do not import each other.

pub mod gaussian;
pub mod logistic;
pub mod neighbors;
pub mod tree;
