//! Leaves that contain a linear model of some features, as in LightGBM's linear trees.

use crate::error::{Result, check_argument};
use crate::models::tree::packed::decode_key;

/// The arrays of Python's `LinearLeaves`.
#[derive(Clone, Copy)]
pub struct LinearLeafArrays<'a> {
    pub intercepts: &'a [f64],
    pub term_counts: &'a [u32],
    pub features: &'a [u32],
    pub coefficients: &'a [f64],
}

pub struct LinearLeaves {
    intercepts: Vec<f64>,
    /// Leaf `i` has `terms[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<usize>,
    /// The feature and the coefficient of each term.
    terms: Vec<(u32, f64)>,
}

impl LinearLeaves {
    pub fn new(arrays: LinearLeafArrays, leaf_count: usize, feature_count: usize) -> Result<Self> {
        let LinearLeafArrays { intercepts, term_counts, features, coefficients } = arrays;
        let mut offsets = vec![0];
        for &count in term_counts {
            offsets.push(offsets[offsets.len() - 1] + count as usize);
        }
        check_argument(
            intercepts.len() == leaf_count
                && term_counts.len() == leaf_count
                && features.len() == offsets[leaf_count]
                && coefficients.len() == features.len()
                && features.iter().all(|&feature| (feature as usize) < feature_count)
                && intercepts.iter().chain(coefficients).all(|value| value.is_finite()),
            "each leaf must have a finite linear model of valid features",
        )?;
        let terms = features.iter().copied().zip(coefficients.iter().copied()).collect();
        Ok(Self { intercepts: intercepts.to_vec(), offsets, terms })
    }

    /// Returns the leaf's value for the row with `keys`, or `None` if a feature of it is NaN.
    pub fn evaluate(&self, leaf: usize, keys: &[u64]) -> Option<f64> {
        let terms = &self.terms[self.offsets[leaf]..self.offsets[leaf + 1]];
        terms.iter().try_fold(self.intercepts[leaf], |sum, &(feature, coefficient)| {
            let value = decode_key(keys[feature as usize]);
            (!value.is_nan()).then_some(sum + coefficient * value)
        })
    }
}
