//! Scatter matrices in factored form, for fewer rows than columns.
//!
//! A scatter matrix is F'F, where F contains the centered rows times the square roots of their
//! weights. While F has fewer rows than columns it is smaller than F'F, so the moments store F and
//! only the diagonal of F'F.

use super::{Moments, ScatterType};
use crate::data::{Labels, Matrix, ROWS_PER_BLOCK, Weights};
use crate::error::{Error, Result, check_values};
use crate::math::linalg::{Mat, build_matrix, compute_lower_gram};
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};

/// The maximum total number of entries in the dense scatter matrices: 2 GiB.
const MAX_DENSE_ENTRIES: usize = 1 << 28;

#[derive(Clone, Debug)]
pub struct ScatterFactor {
    /// The scatter type of the equivalent dense moments.
    pub scatter_type: ScatterType,
    /// For each class, its rows of F in row-major order.
    pub rows: Vec<Vec<f64>>,
}

impl Moments {
    /// Returns the scatter type that the moments have in dense form.
    pub fn get_dense_scatter_type(&self) -> ScatterType {
        self.factor.as_ref().map_or(self.scatter_type, |factor| factor.scatter_type)
    }

    pub fn count_factor_entries(&self) -> usize {
        self.factor.iter().flat_map(|factor| &factor.rows).map(Vec::len).sum()
    }

    /// Returns the rows of F for the scatter matrix to which `class` contributes.
    pub fn get_factor_rows(&self, class: usize) -> Vec<&[f64]> {
        let rows_by_class = self.factor.iter().flat_map(|factor| match factor.scatter_type {
            ScatterType::Pooled => &factor.rows[..],
            _ => &factor.rows[class..=class],
        });
        rows_by_class.flat_map(|rows| rows.chunks_exact(self.column_count())).collect()
    }

    /// Computes the lower triangle of F'F for the scatter matrix to which `class` contributes.
    pub fn expand_factor(&self, job: &Job, class: usize) -> Result<Mat> {
        let rows = self.get_factor_rows(class);
        let transposed = build_matrix(job, (self.column_count(), rows.len()), |j, i| rows[i][j])?;
        compute_lower_gram(job, transposed.transpose())
    }

    /// Converts factored moments to dense ones.
    pub fn to_dense(&self, job: &Job) -> Result<Self> {
        let scatter_type = self.get_dense_scatter_type();
        let column_count = self.column_count();
        let matrix_count = if scatter_type == ScatterType::Pooled { 1 } else { self.class_count() };
        if matrix_count * column_count * column_count > MAX_DENSE_ENTRIES {
            return Err(Error::UnsupportedData(
                "The covariance matrices would have too many entries: the limit is 268,435,456. \
                 Use fewer columns, or shrinkage of at least 1e-6 with fewer rows than columns.",
            ));
        }
        let mut scatter = Self::empty(scatter_type, column_count, self.class_count())?.scatter;
        for (class, matrix) in scatter.chunks_exact_mut(column_count * column_count).enumerate() {
            let lower = self.expand_factor(job, class)?;
            for (i, row) in matrix.chunks_exact_mut(column_count).enumerate() {
                job.check_interrupt()?;
                row[..=i].iter_mut().enumerate().for_each(|(j, entry)| *entry = lower[(i, j)]);
            }
        }
        self.check_memory_for_copies(1)?;
        Ok(Self { scatter_type, scatter, factor: None, ..self.clone() })
    }

    /// Implements `with_rows` for factored moments. The result is dense if F could have at least
    /// as many rows as columns.
    pub(super) fn with_factored_rows(
        &self,
        job: &Job,
        x: &Matrix,
        labels: Labels,
        mut weights: Weights,
    ) -> Result<Self> {
        let column_count = self.column_count();
        if self.count_factor_entries() / column_count + x.row_count() >= column_count {
            return self.to_dense(job)?.with_rows(job, x, labels, weights);
        }
        let mut batch = Self::empty(ScatterType::Diagonal, column_count, self.class_count())?
            .with_rows(job, x, labels, weights)?;
        weights.scale = batch.compute_weight_scale();
        let rows = batch.compute_factor_rows(job, x, labels, &weights)?;
        batch.factor = Some(ScatterFactor { scatter_type: self.get_dense_scatter_type(), rows });
        let is_empty = self.max_weight == 0.0;
        if is_empty { Ok(batch) } else { self.merge(job, &batch) }
    }

    /// Computes each class's rows of F. `self` must be the moments of `x`.
    fn compute_factor_rows(
        &self,
        job: &Job,
        x: &Matrix,
        labels: Labels,
        weights: &Weights,
    ) -> Result<Vec<Vec<f64>>> {
        let column_count = self.column_count();
        // The capacity of a growing `Vec` can be twice its length.
        check_available_memory(2 * size_of::<f64>() * x.row_count() * column_count)?;
        let column_scales = self.compute_column_scales();
        let mut rows_by_class = vec![Vec::new(); self.class_count()];
        let mut value_buffer = Vec::new();
        let mut class_buffer = [0; ROWS_PER_BLOCK];
        let mut weight_buffer = [0.0; ROWS_PER_BLOCK];
        for block in split_range(0..x.row_count(), x.choose_rows_per_block()) {
            job.check_interrupt()?;
            let rows = x.read(block.clone(), &mut value_buffer).chunks_exact(column_count);
            let classes = labels.read(block.clone(), &mut class_buffer);
            let weights = weights.read(block, &mut weight_buffer);
            for ((row, &class), &weight) in rows.zip(classes).zip(weights) {
                if weight > 0.0 {
                    let sqrt_weight = weight.sqrt();
                    let start = class as usize * column_count;
                    let means = self.mean_high[start..].iter().zip(&self.mean_low[start..]);
                    let scaled = row.iter().zip(&column_scales).map(|(value, scale)| value * scale);
                    let factor_row = scaled
                        .zip(means)
                        .map(|(value, (high, low))| (value - high - low) * sqrt_weight);
                    append_nonzero_row(&mut rows_by_class[class as usize], factor_row);
                }
            }
        }
        let entries = rows_by_class.iter().flatten();
        check_values(entries.fold(true, |is_finite, entry| is_finite & entry.is_finite()))?;
        Ok(rows_by_class)
    }
}

/// Appends `row` to `rows` unless it is all zeros, as the first row of a class is after centering.
pub(super) fn append_nonzero_row(rows: &mut Vec<f64>, row: impl Iterator<Item = f64>) {
    let start = rows.len();
    rows.extend(row);
    if rows[start..].iter().all(|&value| value == 0.0) {
        rows.truncate(start);
    }
}
