//! The mean and variance of one unweighted column within each class.

use crate::data::{Column, Labels, Matrix, Weights};
use crate::error::{Result, check_argument};
use crate::runtime::Job;
use crate::stats::moments::{Moments, ScatterType};

pub struct ClassMoments {
    pub row_counts: Vec<f64>,
    pub means: Vec<f64>,
    /// Unbiased, and 0 for a class with fewer than two rows.
    pub variances: Vec<f64>,
}

impl ClassMoments {
    /// Fails on a value that is not finite.
    pub fn new(job: &Job, values: Column, labels: Labels, class_count: usize) -> Result<Self> {
        check_argument(class_count > 0, "class_count must be positive")?;
        let x = Matrix::Columns(vec![values]);
        let empty = Moments::empty(ScatterType::PerClass, 1, class_count)?;
        let moments = empty.with_rows(job, &x, labels, Weights::UNWEIGHTED)?;
        let scale = moments.compute_column_scales()[0];
        let compute_variance = |(square_sum, &n): (&f64, &f64)| {
            if n > 1.0 { square_sum * (1.0 / (n - 1.0)) / scale / scale } else { 0.0 }
        };
        Ok(Self {
            means: moments.mean_high.iter().map(|mean| mean / scale).collect(),
            variances: moments
                .scatter
                .iter()
                .zip(&moments.weight_sums)
                .map(compute_variance)
                .collect(),
            row_counts: moments.weight_sums,
        })
    }

    /// Returns the standard error of the sum of all values, with the size of each class fixed. It
    /// is NaN if a class has exactly one row.
    pub fn compute_sum_standard_error(&self) -> f64 {
        if self.row_counts.contains(&1.0) {
            return f64::NAN;
        }
        let terms = self.row_counts.iter().zip(&self.variances).map(|(n, variance)| n * variance);
        terms.sum::<f64>().sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::super::curve::example::make_job;
    use super::*;

    fn compute_moments(codes: &[u8]) -> ClassMoments {
        let values = [1.0, 10.0, 3.0, 14.0];
        ClassMoments::new(&make_job(), values[..].into(), Labels::U8(codes), 3).unwrap()
    }

    #[test]
    fn empty_class_adds_no_variance() {
        let moments = compute_moments(&[0, 1, 0, 1]);
        assert_eq!(moments.means[..2], [2.0, 12.0]);
        assert_eq!(moments.variances, [2.0, 8.0, 0.0]);
        assert_eq!(moments.compute_sum_standard_error(), 20f64.sqrt());
    }

    #[test]
    fn class_with_one_row_has_no_standard_error() {
        assert!(compute_moments(&[0, 1, 0, 0]).compute_sum_standard_error().is_nan());
    }
}
