use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::whitening::Whitening;
use super::*;
use crate::data::{Column, Labels, Matrix, Weights};
use crate::error::Error;
use crate::math::affine::AffineMap;
use crate::predict::{Block, Link, Output, Scratch};
use crate::runtime::create_test_jobs;
use crate::stats::moments::{Moments, ScatterFactor};

const CLASS_COUNT: usize = 3;
const PRIORS: [f64; CLASS_COUNT] = [0.2, 0.5, 0.3];
const TOLERANCE: f64 = 1e-9;

/// Training data, and the direct formulas that give the expected values.
struct Dataset {
    rows: Vec<Vec<f64>>,
    labels: Vec<u8>,
    weights: Vec<f64>,
}

impl Dataset {
    /// Returns overlapping classes that have correlated columns, and unequal sizes and covariances.
    fn new(row_count: usize, feature_count: usize) -> Self {
        let mut rng = StdRng::seed_from_u64(0);
        let labels = Vec::from_iter([0, 1, 2, 1].into_iter().cycle().take(row_count));
        let rows = Vec::from_iter(labels.iter().map(|&label| {
            let k = f64::from(label);
            let latent = rng.random_range(-1.0..1.0) * (2.0 + k);
            Vec::from_iter((0..feature_count).map(|j| {
                let j = j as f64;
                (1.0 + j) * (latent + rng.random_range(-1.0..1.0)) + k * j.cos() + 5.0
            }))
        }));
        Self { rows, labels, weights: vec![1.0; row_count] }
    }

    /// Repeats `pattern` as the weights.
    fn with_weights(self, pattern: &[f64]) -> Self {
        Self { weights: pattern.iter().copied().cycle().take(self.rows.len()).collect(), ..self }
    }

    /// Appends the column `compute_value(row, class)`.
    fn with_column(mut self, compute_value: impl Fn(&[f64], f64) -> f64) -> Self {
        for (row, &label) in self.rows.iter_mut().zip(&self.labels) {
            row.push(compute_value(row, label.into()));
        }
        self
    }

    fn feature_count(&self) -> usize {
        self.rows[0].len()
    }

    fn run_pass<T>(&self, pass: impl Fn(&Job, &Matrix, Labels, Weights) -> Result<T>) -> T {
        let job = make_job();
        let x = Matrix::F64 { values: &self.rows.concat(), column_count: self.feature_count() };
        let weights = Weights::new(&job, Some(Column::from(&self.weights[..]))).unwrap();
        pass(&job, &x, Labels::U8(&self.labels), weights).unwrap()
    }

    fn compute_moments(&self, shape: ScatterType) -> Moments {
        let empty = Moments::empty(shape, self.feature_count(), CLASS_COUNT).unwrap();
        self.run_pass(|job, x, labels, weights| empty.with_rows(job, x, labels, weights))
    }

    fn compute_factored_moments(&self, shape: ScatterType) -> Moments {
        let mut empty =
            Moments::empty(ScatterType::Diagonal, self.feature_count(), CLASS_COUNT).unwrap();
        empty.factor =
            Some(ScatterFactor { scatter_type: shape, rows: vec![Vec::new(); CLASS_COUNT] });
        let moments =
            self.run_pass(|job, x, labels, weights| empty.with_rows(job, x, labels, weights));
        assert!(moments.factor.is_some());
        moments
    }

    fn estimate_shrinkage(&self, moments: &Moments) -> Vec<f64> {
        self.run_pass(|job, x, labels, weights| {
            estimate_ledoit_wolf_shrinkage(
                job,
                moments,
                &sum_fourth_powers(job, moments, x, labels, weights)?,
            )
        })
    }

    /// Returns the row and the weight of each sample in `class`.
    fn select_class(&self, class: usize) -> impl Iterator<Item = (&[f64], f64)> {
        (0..self.rows.len())
            .filter(move |&i| usize::from(self.labels[i]) == class)
            .map(|i| (&self.rows[i][..], self.weights[i]))
    }

    fn compute_residual(&self, row: &[f64], class: usize) -> Vec<f64> {
        let class_weight: f64 = self.select_class(class).map(|(_, w)| w).sum();
        let sum_column = |j: usize| self.select_class(class).map(|(x, w)| w * x[j]).sum::<f64>();
        (0..row.len()).map(|j| row[j] - sum_column(j) / class_weight).collect()
    }

    /// Computes the covariance of `class` that `shape` specifies.
    fn compute_covariance(&self, shape: ScatterType, class: usize, is_unbiased: bool) -> Mat {
        let p = self.feature_count();
        let has_frequency_weights = self.weights.iter().all(|w| w.fract() == 0.0);
        let mut scatter = Mat::zeros(p, p);
        let mut divisor = 0.0;
        for k in select_covariance_classes(shape, class) {
            for (row, weight) in self.select_class(k) {
                let residual = self.compute_residual(row, k);
                scatter += Mat::from_fn(p, p, |i, j| weight * residual[i] * residual[j]);
            }
            let weight: f64 = self.select_class(k).map(|(_, w)| w).sum();
            let squared_weight: f64 = self.select_class(k).map(|(_, w)| w * w).sum();
            let correction = if has_frequency_weights { 1.0 } else { squared_weight / weight };
            divisor += if is_unbiased { weight - correction } else { weight };
        }
        Mat::from_fn(p, p, |i, j| {
            if shape == ScatterType::Diagonal && i != j { 0.0 } else { scatter[(i, j)] / divisor }
        })
    }

    /// Computes the row-major posterior probabilities of `rows` by Bayes' theorem.
    fn compute_posteriors(
        &self,
        shape: ScatterType,
        priors: &[f64],
        rows: &[Vec<f64>],
    ) -> Vec<f64> {
        let covariances = [0, 1, 2].map(|k| self.compute_covariance(shape, k, false));
        Vec::from_iter(rows.iter().flat_map(|row| {
            let joint = [0, 1, 2].map(|k| {
                priors[k]
                    * compute_log_density(self.compute_residual(row, k), &covariances[k]).exp()
            });
            joint.map(|value| value / joint.iter().sum::<f64>())
        }))
    }
}

fn select_covariance_classes(shape: ScatterType, class: usize) -> std::ops::Range<usize> {
    if shape == ScatterType::Pooled { 0..CLASS_COUNT } else { class..class + 1 }
}

/// Computes the normal log density as a sum of univariate conditional log densities.
fn compute_log_density(mut residual: Vec<f64>, covariance: &Mat) -> f64 {
    let mut covariance = covariance.clone();
    let mut log_density = 0.0;
    for k in 0..residual.len() {
        let variance = covariance[(k, k)];
        log_density -=
            0.5 * ((std::f64::consts::TAU * variance).ln() + residual[k].powi(2) / variance);
        for i in k + 1..residual.len() {
            let slope = covariance[(i, k)] / variance;
            residual[i] -= slope * residual[k];
            for j in k + 1..residual.len() {
                covariance[(i, j)] -= slope * covariance[(k, j)];
            }
        }
    }
    log_density
}

fn make_job() -> Job<'static> {
    create_test_jobs().remove(0)
}

fn fit_classifier(moments: &Moments, shrinkage: &[f64], priors: &[f64]) -> Result<Classifier> {
    Classifier::new(&make_job(), &Covariances::new(moments, false, shrinkage), priors, None)
}

fn predict_values(job: &Job, model: &dyn Model, rows: &[Vec<f64>], link: Link) -> Vec<f64> {
    let features = Matrix::F64 { values: &rows.concat(), column_count: model.feature_count() };
    let block = Block { features: &features, rows: 0..rows.len() };
    let mut values = vec![0.0; rows.len() * link.count_values(model.output_count())];
    let output = Output::Values { link, values: &mut values };
    model.predict(job, &block, &mut Scratch::default(), output).unwrap();
    values
}

fn predict_log_probabilities(classifier: &Classifier, rows: &[Vec<f64>]) -> Vec<f64> {
    predict_values(&make_job(), &*classifier.to_model(Vec::new()), rows, Link::LogProbabilities)
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    for (index, (a, e)) in actual.iter().zip(expected).enumerate() {
        let is_close = (a - e).abs() <= TOLERANCE * e.abs().clamp(1.0, f64::MAX);
        assert!(is_close, "index {index}: {a} differs from {e}");
    }
}

#[track_caller]
fn assert_matrices_close(actual: &Mat, expected: &Mat) {
    assert_eq!(actual.shape(), expected.shape());
    for j in 0..expected.ncols() {
        assert_close(actual.col_as_slice(j), expected.col_as_slice(j));
    }
}

/// Checks the classifier of `shape` on `dataset` against direct normal densities.
#[track_caller]
fn assert_matches_posteriors(dataset: &Dataset, shape: ScatterType, priors: &[f64]) {
    let classifier = fit_classifier(&dataset.compute_moments(shape), &[], priors).unwrap();
    let model = classifier.to_model(Vec::new());
    let expected = dataset.compute_posteriors(shape, priors, &dataset.rows);
    for job in create_test_jobs() {
        assert_close(&predict_values(&job, &*model, &dataset.rows, Link::Probabilities), &expected);
    }
}

#[test]
fn covariances_match_direct_formulas() {
    let job = make_job();
    let weight_patterns: [&[f64]; 3] = [&[1.0], &[1.0, 3.0, 0.0, 2.0, 5.0], &[0.5, 1.25, 2.0]];
    for pattern in weight_patterns {
        let dataset = Dataset::new(40, 3).with_weights(pattern);
        for shape in [ScatterType::Pooled, ScatterType::PerClass] {
            let moments = dataset.compute_moments(shape);
            for is_unbiased in [false, true] {
                let covariances = Covariances::new(&moments, is_unbiased, &[]);
                let expected = dataset.compute_covariance(ScatterType::Pooled, 0, is_unbiased);
                assert_matrices_close(&covariances.compute_pooled_matrix(&job).unwrap(), &expected);
                for k in 0..CLASS_COUNT {
                    let expected = dataset.compute_covariance(shape, k, is_unbiased);
                    assert_matrices_close(
                        &covariances.compute_raw_matrix(&job, k).unwrap(),
                        &expected,
                    );
                }
            }
        }
    }
}

#[test]
fn raw_covariance_is_in_the_units_of_the_input() {
    let dataset = Dataset::new(40, 2).with_column(|row, _| 1e60 * row[0] * row[1]);
    let moments = dataset.compute_moments(ScatterType::PerClass);
    assert_ne!(moments.compute_column_scales()[2], 1.0);
    let actual = Covariances::new(&moments, false, &[]).compute_raw_matrix(&make_job(), 1).unwrap();
    assert_matrices_close(&actual, &dataset.compute_covariance(ScatterType::PerClass, 1, false));
}

#[test]
fn shrinkage_interpolates_toward_the_class_or_pooled_variances() {
    let dataset = Dataset::new(40, 3);
    let moments = dataset.compute_moments(ScatterType::PerClass);
    let covariance = dataset.compute_covariance(ScatterType::PerClass, 2, false);
    for target_shape in [ScatterType::PerClass, ScatterType::Pooled] {
        let target = dataset.compute_covariance(target_shape, 2, false);
        let expected = Mat::from_fn(3, 3, |i, j| {
            0.75 * covariance[(i, j)] + 0.25 * f64::from(i == j) * target[(i, j)]
        });
        let covariances = Covariances::new(&moments, false, &[0.0, 0.5, 0.25])
            .with_pooled_target(target_shape == ScatterType::Pooled);
        assert_matrices_close(&covariances.compute_matrix(&make_job(), 2).unwrap(), &expected);
    }
}

#[test]
fn zero_class_variance_becomes_total_variance_over_row_count() {
    // The class indices have variance 0.5, and class 1 has 20 rows.
    let dataset = Dataset::new(40, 1).with_column(|_, class| class).with_column(|_, _| 7.0);
    let moments = dataset.compute_moments(ScatterType::Diagonal);
    let variances = Covariances::new(&moments, false, &[]).compute_variances(1);
    assert_close(&variances[1..], &[0.5 / 20.0, 0.0]);
}

#[test]
fn whitened_covariance_is_the_identity() {
    let job = make_job();
    let covariance = Dataset::new(40, 5).compute_covariance(ScatterType::Pooled, 0, false);
    let columns = [4, 0, 2];
    let whitening = Whitening::new(&job, &covariance, &columns, &[], None).unwrap();
    let matrix = whitening.expand_columns(&job, 5).unwrap();
    assert_matrices_close(&(&matrix * &covariance * matrix.transpose()), &Mat::identity(3, 3));
    let submatrix = Mat::from_fn(3, 3, |i, j| covariance[(columns[i], columns[j])]);
    assert_close(&[whitening.log_determinant], &[submatrix.determinant().ln()]);
}

#[test]
fn probabilities_match_normal_densities() {
    let dataset = Dataset::new(37, 4).with_weights(&[0.5, 1.25, 2.0]);
    for shape in [ScatterType::Pooled, ScatterType::PerClass, ScatterType::Diagonal] {
        assert_matches_posteriors(&dataset, shape, &PRIORS);
        assert_matches_posteriors(&dataset, shape, &[0.4, 0.0, 0.6]);
    }
}

#[test]
fn lda_separates_adjacent_classes_when_a_third_is_distant() {
    let mut dataset = Dataset::new(40, 3);
    for (row, _) in dataset.rows.iter_mut().zip(&dataset.labels).filter(|&(_, &label)| label == 2) {
        row[0] += 1e5;
    }
    assert_matches_posteriors(&dataset, ScatterType::Pooled, &PRIORS);
}

#[test]
fn single_distribution_is_normalized() {
    let job = make_job();
    let dataset = Dataset::new(20, 3);
    let covariance = dataset.compute_covariance(ScatterType::Pooled, 0, false);
    let density = DenseDensities::from_distribution(&job, &[5.0; 3], &covariance).unwrap();
    let expected = Vec::from_iter(dataset.rows.iter().map(|row| {
        compute_log_density(row.iter().map(|value| value - 5.0).collect(), &covariance)
    }));
    assert_close(&predict_values(&job, &density, &dataset.rows, Link::LogDensity), &expected);
}

#[test]
fn log_odds_polynomial_matches_predictions() {
    let dataset = Dataset::new(12, 14);
    for moments in [
        dataset.compute_moments(ScatterType::Pooled),
        dataset.compute_moments(ScatterType::PerClass),
        dataset.compute_moments(ScatterType::Diagonal),
        dataset.compute_factored_moments(ScatterType::PerClass),
    ] {
        let classifier = fit_classifier(&moments, &[0.5; CLASS_COUNT], &PRIORS).unwrap();
        let polynomial = classifier.compute_log_odds(&make_job()).unwrap();
        for row in &dataset.rows {
            let mut actual = polynomial.constant;
            for (i, x) in row.iter().enumerate() {
                let products = polynomial.quadratic.row(i).iter().zip(row).map(|(a, y)| a * y);
                actual += x * (polynomial.linear[i] + products.sum::<f64>());
            }
            let expected = predict_log_probabilities(&classifier, std::slice::from_ref(row));
            assert_close(&[actual], &[expected[1] - expected[0]]);
        }
    }
}

#[test]
fn low_rank_form_matches_dense_form() {
    let dataset = Dataset::new(12, 16).with_weights(&[0.5, 1.25, 2.0]).with_column(|_, _| 7.0);
    let test_rows = Dataset::new(9, 17).rows;
    for shape in [ScatterType::Pooled, ScatterType::PerClass] {
        let [factored, dense] =
            [dataset.compute_factored_moments(shape), dataset.compute_moments(shape)];
        assert_close(&dataset.estimate_shrinkage(&factored), &dataset.estimate_shrinkage(&dense));
        let [actual, expected] = [factored, dense]
            .map(|moments| fit_classifier(&moments, &[0.3; CLASS_COUNT], &PRIORS).unwrap());
        assert_eq!(matches!(actual, Classifier::LowRank(_)), shape == ScatterType::PerClass);
        assert_close(
            &predict_log_probabilities(&actual, &test_rows),
            &predict_log_probabilities(&expected, &test_rows),
        );
    }
}

#[test]
fn ledoit_wolf_shrinkage_matches_its_formula() {
    let p = 6;
    let dataset = Dataset::new(60, p).with_weights(&[1.0, 3.0, 2.0]);
    for shape in [ScatterType::Pooled, ScatterType::PerClass] {
        let expected = [0, 1, 2].map(|class| {
            let covariance = dataset.compute_covariance(shape, class, false);
            let compute_scale = |i, j| (covariance[(i, i)] * covariance[(j, j)]).sqrt();
            let correlation = Mat::from_fn(p, p, |i, j| covariance[(i, j)] / compute_scale(i, j));
            let mut row_count = 0.0;
            let mut squared_error = 0.0;
            for k in select_covariance_classes(shape, class) {
                for (row, weight) in dataset.select_class(k) {
                    let r = dataset.compute_residual(row, k);
                    let outer = Mat::from_fn(p, p, |i, j| r[i] * r[j] / compute_scale(i, j));
                    squared_error += weight * (outer - &correlation).squared_norm_l2();
                    row_count += weight;
                }
            }
            let squared_distance = (correlation - Mat::identity(p, p)).squared_norm_l2();
            squared_error / (row_count * row_count) / squared_distance
        });
        assert_close(&dataset.estimate_shrinkage(&dataset.compute_moments(shape)), &expected);
    }
}

#[test]
fn class_of_two_rows_has_shrinkage_one() {
    let dataset = Dataset::new(8, 3);
    assert_eq!(dataset.estimate_shrinkage(&dataset.compute_moments(ScatterType::PerClass))[0], 1.0);
}

#[test]
fn shrinkage_is_bounded_only_for_small_qda_classes() {
    // The classes have 4, 8 and 4 rows, and need 8.
    let dataset = Dataset::new(16, 4);
    assert_eq!(
        bound_shrinkage(&dataset.compute_moments(ScatterType::PerClass), 0.1),
        [0.5, 0.1, 0.5]
    );
    assert_eq!(bound_shrinkage(&dataset.compute_moments(ScatterType::Pooled), 0.1), [0.1; 3]);
}

#[test]
fn collinear_column_does_not_change_predictions() {
    let dataset = Dataset::new(40, 3);
    let collinear = Dataset::new(40, 3).with_column(|row, _| row[0] - 2.0 * row[2]);
    for shape in [ScatterType::Pooled, ScatterType::PerClass] {
        let [actual, expected] = [&collinear, &dataset].map(|dataset| {
            let classifier = fit_classifier(&dataset.compute_moments(shape), &[], &PRIORS).unwrap();
            assert_eq!(classifier.get_rank(), 3);
            predict_log_probabilities(&classifier, &dataset.rows)
        });
        assert_close(&actual, &expected);
    }
}

#[test]
fn relation_has_the_weights_of_the_collinear_column() {
    let job = make_job();
    let dataset = Dataset::new(40, 3);
    assert!(
        find_relations(&job, &dataset.compute_moments(ScatterType::Pooled), false)
            .unwrap()
            .is_none()
    );
    let collinear = dataset.with_column(|row, _| row[0] - 2.0 * row[2]);
    let moments = collinear.compute_moments(ScatterType::Pooled);
    let weights = find_relations(&job, &moments, false).unwrap().unwrap().weights;
    assert_eq!(weights.nrows(), 1);
    assert_close(&[0, 1, 2, 3].map(|j| weights[(0, j)] / weights[(0, 3)]), &[-1.0, 0.0, 2.0, 1.0]);
}

#[test]
fn singular_covariance_error_names_its_class_and_columns() {
    let get_error = |dataset: Dataset, shape| {
        fit_classifier(&dataset.compute_moments(shape), &[], &PRIORS).err()
    };
    // The relation holds within each class, but not between the classes.
    let dataset = Dataset::new(40, 3).with_column(|row, class| row[0] + row[2] + class);
    let expected = Error::Singular { class: None, columns: vec![0, 2, 3] };
    assert_eq!(get_error(dataset, ScatterType::Pooled), Some(expected));
    // The relation holds only in class 1.
    let dataset =
        Dataset::new(40, 3).with_column(|row, class| row[1] + (class - 1.0) * row[0].sin());
    let expected = Error::Singular { class: Some(1), columns: vec![1, 3] };
    assert_eq!(get_error(dataset, ScatterType::PerClass), Some(expected));
}

#[test]
fn score_differences_are_accurate_in_the_far_tail() {
    // Both classes have the identity covariance, and their means differ only in column 1. The log
    // odds are `x[1] - 0.5 - 0.25`, although the scores are as low as -5e23.
    let classes = [(0.0, [0.0, 0.0]), (-0.25, [0.0, 1.0])].into_iter();
    let dense = DenseDensities::from_parameters(
        2,
        classes.clone().map(|(max_score, mean)| {
            (max_score, mean.to_vec(), AffineMap::new(2, |i, j| f64::from(i == j), vec![0.0; 2]))
        }),
    );
    let diagonal = DiagonalDensities::from_parameters(
        2,
        classes.map(|(max_score, mean)| (max_score, mean.map(|m| [m, 1.0, 0.0]).to_vec())),
    );
    let rows = [vec![1e12, 2.0], vec![0.0, 2.0], vec![-1e9, -1.0], vec![1e6, 0.3]];
    let expected = Vec::from_iter(rows.iter().map(|x| 1.0 / (1.0 + f64::exp(0.75 - x[1]))));
    for job in create_test_jobs() {
        for model in [&dense as &dyn Model, &diagonal] {
            assert_close(&predict_values(&job, model, &rows, Link::ClassProbability(1)), &expected);
        }
    }
}
