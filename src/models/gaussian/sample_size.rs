//! The sample size and degrees of freedom of weighted rows.
//!
//! If all weights are integers, they are frequency weights. Otherwise they are reliability weights.

use crate::stats::moments::Moments;

/// The size of a group of rows.
#[derive(Clone, Copy)]
pub struct SampleSize {
    /// The sum of the weights `w`, in the moments' weight unit.
    pub weight: f64,
    /// The divisor of an unbiased variance: `weight` minus the weight of one row.
    pub degrees_of_freedom: f64,
    /// The sum of frequency weights, or else Kish's effective sample size `(Σw)² / Σw²`.
    pub row_count: f64,
}

impl SampleSize {
    /// `pair_weight` is the sum of `w[i] * w[j]` over all `i != j`.
    fn new(moments: &Moments, weight: f64, pair_weight: f64) -> Self {
        if weight == 0.0 {
            Self { weight, degrees_of_freedom: 0.0, row_count: 0.0 }
        } else if moments.has_integer_weights {
            let row_weight = moments.compute_weight_scale();
            Self { weight, degrees_of_freedom: weight - row_weight, row_count: weight / row_weight }
        } else {
            let degrees_of_freedom = pair_weight / weight;
            Self { weight, degrees_of_freedom, row_count: weight / (weight - degrees_of_freedom) }
        }
    }

    pub fn from_class(moments: &Moments, class: usize) -> Self {
        Self::new(moments, moments.weight_sums[class], moments.pair_weight_sums[class])
    }

    pub fn from_all_classes(moments: &Moments) -> Self {
        let mut weight = 0.0;
        let mut pair_weight = 0.0;
        for (class_weight, class_pair_weight) in
            moments.weight_sums.iter().zip(&moments.pair_weight_sums)
        {
            pair_weight += class_pair_weight + 2.0 * weight * class_weight;
            weight += class_weight;
        }
        Self::new(moments, weight, pair_weight)
    }

    /// Returns the divisor that converts a sum of squares to a variance.
    pub(super) fn get_divisor(self, is_unbiased: bool) -> f64 {
        if is_unbiased { self.degrees_of_freedom } else { self.weight }
    }
}
