//! Datasets, reference computations and assertions for the unit tests.

use fearless_simd::Level;
use rand::RngExt;

use super::arrowhead::Arrowhead;
use super::{Design, Estimate, Penalty, TrainingData, fit_model};
use crate::data::{Labels, Matrix, Weights};
use crate::math::linalg::Mat;
use crate::math::random::create_generator;
use crate::runtime::Job;

pub fn create_job(thread_count: usize) -> Job<'static> {
    Job::new(Level::baseline(), thread_count)
}

/// Returns `length` reproducible values in [-1, 1).
pub fn generate_vector(length: usize) -> Vec<f64> {
    let mut generator = create_generator(1, 0);
    (0..length).map(|_| generator.random_range(-1.0..1.0)).collect()
}

pub fn convert_to_dense(matrix: &Arrowhead) -> Mat {
    let size = matrix.layout().size();
    let mut dense = Mat::identity(size, size);
    for column in 0..size {
        let product = matrix.multiply_vector(dense.col_as_slice(column));
        dense.col_as_slice_mut(column).copy_from_slice(&product);
    }
    dense
}

/// Asserts that each |actual - expected| is at most `tolerance` * (1 + |expected|).
#[track_caller]
pub fn assert_all_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance * (1.0 + expected.abs()),
            "index {index}: actual {actual}, expected {expected}"
        );
    }
}

/// Weighted training data for a model with an intercept.
pub struct Dataset {
    pub columns: Vec<Vec<f64>>,
    pub level_counts: Vec<usize>,
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
    pub class_count: usize,
}

impl Dataset {
    /// Generates overlapping classes with fractional weights. `level_counts` has 0 for a numeric
    /// column. Of the numeric columns, only column 0 depends on the label.
    pub fn generate(row_count: usize, level_counts: &[usize], class_count: usize) -> Self {
        let mut generator = create_generator(0, 0);
        let labels = Vec::from_iter((0..row_count).map(|row| (row % class_count) as u32));
        let mut columns = Vec::new();
        for (column, &level_count) in level_counts.iter().enumerate() {
            let generate_value = |row: usize| match level_count {
                0 if column == 0 => generator.random_range(0.0..4.0) + 0.7 * f64::from(labels[row]),
                0 => generator.random_range(-1.0..5.0),
                // Consecutive rows of all classes have the same level, so no level separates.
                _ => (row / class_count % level_count) as f64,
            };
            columns.push((0..row_count).map(generate_value).collect());
        }
        let weights = (0..row_count).map(|_| generator.random_range(0.5..2.0)).collect();
        Self { columns, level_counts: level_counts.to_vec(), labels, weights, class_count }
    }

    /// Builds two classes with numeric `columns` and weights of 1.
    pub fn from_binary_labels(columns: &[&[f64]], labels: &[u32]) -> Self {
        Self {
            columns: columns.iter().map(|column| column.to_vec()).collect(),
            level_counts: vec![0; columns.len()],
            labels: labels.to_vec(),
            weights: vec![1.0; labels.len()],
            class_count: 2,
        }
    }

    /// Builds a contingency table of one factor: `counts[level][class]` is a frequency weight.
    pub fn from_table<const CLASS_COUNT: usize>(counts: &[[f64; CLASS_COUNT]]) -> Self {
        let cells = 0..counts.len() * CLASS_COUNT;
        Self {
            columns: vec![cells.clone().map(|cell| (cell / CLASS_COUNT) as f64).collect()],
            level_counts: vec![counts.len()],
            labels: cells.map(|cell| (cell % CLASS_COUNT) as u32).collect(),
            weights: counts.as_flattened().to_vec(),
            class_count: CLASS_COUNT,
        }
    }

    pub fn build_design(&self, job: &Job) -> Design {
        self.call_with_inputs(job, |data, weights| Design::new(job, data, weights).unwrap())
    }

    pub fn fit_estimate(&self, job: &Job, penalty: Penalty) -> Estimate {
        let design = self.build_design(job);
        self.call_with_inputs(job, |data, weights| {
            fit_model(job, data, weights, &design, penalty).unwrap()
        })
    }

    /// Returns the standardized coefficients of `estimate`, and the gradient of the log loss with
    /// respect to them. It is computed row by row from `columns`, which must be numeric.
    pub fn compute_reference_gradient(&self, job: &Job, estimate: &Estimate) -> (Mat, Mat) {
        let terms = self.build_design(job).terms;
        let (term_count, output_count) = estimate.coefficients.shape();
        let coefficients = Mat::from_fn(term_count, output_count, |term, output| {
            estimate.coefficients[(term, output)] / terms[term].scale
        });
        let first_scored_class = self.class_count - output_count;
        let mut gradient = Mat::zeros(term_count, output_count);
        for (row, (&label, weight)) in self.labels.iter().zip(&self.weights).enumerate() {
            let mut x = vec![1.0];
            for (column, term) in self.columns.iter().zip(&terms[1..]) {
                x.push((column[row] - term.origin.center) * term.scale);
            }
            let mut odds = vec![1.0; first_scored_class];
            for column in coefficients.col_iter() {
                odds.push(column.iter().zip(&x).map(|(b, x)| b * x).sum::<f64>().exp());
            }
            for (output, class) in (first_scored_class..self.class_count).enumerate() {
                let residual =
                    odds[class] / odds.iter().sum::<f64>() - f64::from(label as usize == class);
                for (term, value) in x.iter().enumerate() {
                    gradient[(term, output)] += weight * residual * value;
                }
            }
        }
        (coefficients, gradient)
    }

    fn call_with_inputs<T>(
        &self,
        job: &Job,
        callback: impl FnOnce(&TrainingData, &Weights) -> T,
    ) -> T {
        let data = TrainingData {
            x: &Matrix::Columns(self.columns.iter().map(|column| column[..].into()).collect()),
            labels: Labels::U32(&self.labels),
            class_count: self.class_count,
            level_counts: &self.level_counts,
            has_intercept: true,
        };
        callback(&data, &Weights::new(job, Some(self.weights[..].into())).unwrap())
    }
}
