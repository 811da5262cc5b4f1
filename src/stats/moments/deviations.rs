//! Centering of the class means at their weighted average.

use super::Moments;
use crate::math::linalg::Mat;

/// The class means relative to their weighted average, which is `center + center_low`.
pub struct CenteredMeans {
    pub center: Vec<f64>,
    pub center_low: Vec<f64>,
    /// Has shape (column, class). It is zero for a class whose proportion is 0.
    pub deviations: Mat,
}

impl Moments {
    /// Centers the class means at their average under the class `proportions`, which sum to 1.
    pub fn center_means(&self, proportions: &[f64]) -> CenteredMeans {
        let column_count = self.column_count();
        let included_classes = (0..self.class_count()).filter(|&class| proportions[class] > 0.0);
        let compute_deviation = |reference: f64, class: usize, column: usize| {
            let index = class * column_count + column;
            (self.mean_high[index] - reference) + self.mean_low[index]
        };
        let compute_average_deviation = |reference: f64, column: usize| -> f64 {
            included_classes
                .clone()
                .map(|class| proportions[class] * compute_deviation(reference, class, column))
                .sum()
        };
        // With a class mean as the reference, the deviations of a constant column are exactly 0.
        let first_class = included_classes.clone().next().unwrap_or(0);
        let reference = &self.mean_high[first_class * column_count..][..column_count];
        let center: Vec<f64> = (0..column_count)
            .map(|j| reference[j] + compute_average_deviation(reference[j], j))
            .collect();
        let center_low: Vec<f64> =
            (0..column_count).map(|j| compute_average_deviation(center[j], j)).collect();
        let deviations = Mat::from_fn(column_count, self.class_count(), |j, class| {
            if proportions[class] > 0.0 {
                compute_deviation(center[j], class, j) - center_low[j]
            } else {
                0.0
            }
        });
        CenteredMeans { center, center_low, deviations }
    }
}
