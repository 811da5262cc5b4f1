//! Numerical building blocks: linear algebra, sorting, random sampling and scaling.

pub mod affine;
pub mod linalg;
pub mod random;
pub mod scaling;
pub mod sort;
pub mod summation;
