//! Class means and standard deviations, in the original units of the columns.

use super::{Moments, ScatterType};
use crate::math::linalg::Mat;

impl Moments {
    /// Returns the means as a matrix of classes by columns.
    pub fn compute_means(&self) -> Mat {
        let column_count = self.column_count();
        let scales = self.compute_column_scales();
        Mat::from_fn(self.class_count(), column_count, |class, j| {
            self.mean_high[class * column_count + j] / scales[j]
        })
    }

    /// Returns the maximum likelihood standard deviations as a matrix of classes by columns.
    /// They are pooled if the scatter is, and 0 for a class without weight.
    pub fn compute_sds(&self) -> Mat {
        let scales = self.compute_column_scales();
        let total_weight = self.weight_sums.iter().sum();
        let mut sds = Mat::zeros(self.class_count(), self.column_count());
        for class in (0..self.class_count()).filter(|&class| self.weight_sums[class] > 0.0) {
            let weight = if self.scatter_type == ScatterType::Pooled {
                total_weight
            } else {
                self.weight_sums[class]
            };
            for (j, sum_of_squares) in self.get_sums_of_squares(class).enumerate() {
                sds[(class, j)] = (sum_of_squares / weight).sqrt() / scales[j];
            }
        }
        sds
    }
}
