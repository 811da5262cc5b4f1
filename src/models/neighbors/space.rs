//! The one definition of distance.
//!
//! A row is first embedded in the space, which changes it only under the cosine metric. The
//! *length* between two embedded rows is a norm of their differences, each times its column's
//! scale. A zero vector has no such length: its cosine distance is `ZERO_VECTOR_DISTANCE` by
//! definition.

use fearless_simd::{dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use crate::data::{Labels, Matrix, Weights};
use crate::error::{Result, check_values};
use crate::math::scaling::compute_scale_factor;
use crate::runtime::memory::AlignedBuffer;
use crate::runtime::{Job, split_range};
use crate::stats::moments::{Moments, ScatterType};

/// Larger values are rejected, so that no difference overflows.
pub const MAX_FEATURE_VALUE: f64 = 1e304;

/// The cosine distance from a zero vector to any row, as in scikit-learn: a similarity of 0.
pub(super) const ZERO_VECTOR_DISTANCE: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Euclidean,
    Manhattan,
    Chebyshev,
    /// Half the squared length between unit vectors: 1 - cos, without its cancellation.
    Cosine,
}

/// The norms, as constants so that kernels can be generic over them.
pub const L2: u8 = 0;
pub const L1: u8 = 1;
pub const L_INF: u8 = 2;

/// Evaluates `$body` with the constant `$norm` set to the norm of `$space`.
macro_rules! with_norm {
    ($space:expr, $norm:ident => $body:expr) => {{
        use $crate::models::neighbors::space::{L_INF, L1, L2};
        match $space.norm() {
            L2 => {
                const $norm: u8 = L2;
                $body
            }
            L1 => {
                const $norm: u8 = L1;
                $body
            }
            _ => {
                const $norm: u8 = L_INF;
                $body
            }
        }
    }};
}
pub(super) use with_norm;

#[derive(Clone)]
pub struct Space {
    pub metric: Metric,
    /// Each column's mean and one over its standard deviation, if the columns are standardized.
    pub standardization: Option<(Vec<f64>, Vec<f64>)>,
    /// The factor of each column's difference.
    pub(super) scales: Vec<f64>,
    origin: Vec<f64>,
    unit_scales: Vec<f64>,
}

impl Space {
    pub fn new(
        metric: Metric,
        feature_count: usize,
        standardization: Option<(Vec<f64>, Vec<f64>)>,
    ) -> Self {
        let scales = standardization.as_ref().filter(|_| metric != Metric::Cosine);
        let scales = scales.map_or_else(|| vec![1.0; feature_count], |(_, scales)| scales.clone());
        Self {
            metric,
            standardization,
            scales,
            origin: vec![0.0; feature_count],
            unit_scales: vec![1.0; feature_count],
        }
    }

    pub fn feature_count(&self) -> usize {
        self.scales.len()
    }

    #[inline(always)]
    pub(super) fn norm(&self) -> u8 {
        match self.metric {
            Metric::Euclidean | Metric::Cosine => L2,
            Metric::Manhattan => L1,
            Metric::Chebyshev => L_INF,
        }
    }

    /// A factor above 1 that covers the rounding of a length, however its terms are summed.
    #[inline(always)]
    pub(super) fn rounding_margin(&self) -> f64 {
        1.0 + 4.0 * f64::EPSILON * (self.feature_count() + 16) as f64
    }

    /// Rejects the rows that `validate_and_embed` would reject, and returns the indices of the zero
    /// vectors.
    pub(super) fn validate_rows(&self, job: &Job, x: &Matrix) -> Result<Vec<u32>> {
        let rows = job.choose_rows_per_task(x.row_count(), 4 * x.column_count());
        let parts = job.map(split_range(0..x.row_count(), rows), |rows| {
            let mut buffer = Vec::new();
            let mut embedded = Vec::new();
            let mut zero_rows = Vec::new();
            for block in split_range(rows, x.choose_rows_per_block()) {
                let mut values = x.read(block.clone(), &mut buffer);
                if self.metric == Metric::Cosine && self.standardization.is_some() {
                    dispatch!(job.simd_level, simd => self.validate_and_embed(simd, values, &mut embedded))?;
                    values = &embedded;
                } else {
                    dispatch!(job.simd_level, _ => check_range(values))?;
                }
                let indices = self.find_zero_vectors(values);
                zero_rows.extend(indices.iter().map(|index| (block.start + index) as u32));
            }
            Ok(zero_rows)
        })?;
        Ok(parts.concat())
    }

    /// Returns the ascending indices of the zero vectors in `rows`; none unless the metric is
    /// cosine.
    pub(super) fn find_zero_vectors(&self, rows: &[f64]) -> Vec<usize> {
        if self.metric != Metric::Cosine {
            return Vec::new();
        }
        let rows = rows.chunks_exact(self.feature_count()).enumerate();
        rows.filter(|(_, row)| row.iter().all(|&x| x == 0.0)).map(|(index, _)| index).collect()
    }

    /// Validates `rows`, and writes their embeddings to `embedded`.
    #[simd]
    pub(super) fn validate_and_embed<S: Simd>(
        &self,
        simd: S,
        rows: &[f64],
        embedded: &mut Vec<f64>,
    ) -> Result<()> {
        check_range(rows)?;
        embedded.clear();
        embedded.extend_from_slice(rows);
        check_values(
            embedded.chunks_exact_mut(self.feature_count()).all(|row| self.embed(simd, row)),
        )
    }

    /// Embeds a row, or returns false if standardizing it overflows. A zero vector stays zero.
    #[inline(always)]
    pub(super) fn embed<S: Simd>(&self, simd: S, row: &mut [f64]) -> bool {
        self.metric != Metric::Cosine || self.normalize(simd, row)
    }

    #[simd]
    fn normalize<S: Simd>(&self, simd: S, row: &mut [f64]) -> bool {
        if let Some((means, scales)) = &self.standardization {
            row.iter_mut()
                .zip(means.iter().zip(scales))
                .for_each(|(x, (mean, scale))| *x = (*x - mean) * scale);
        }
        // Dividing by the largest value gives exactly proportional rows exactly the same bits.
        let max_abs = self.compute_max_difference(simd, row, &self.origin);
        if max_abs == 0.0 {
            return true;
        }
        row.iter_mut().for_each(|x| *x /= max_abs);
        let factor = self.compute_unscaled_norm(simd, row).recip();
        row.iter_mut().for_each(|x| *x *= factor);
        factor.is_finite()
    }

    /// Returns the length between two embedded rows. It sums differences, because |a|² - 2ab + |b|²
    /// cancels catastrophically on offset data.
    #[simd]
    pub(super) fn compute_length<S: Simd>(&self, simd: S, a: &[f64], b: &[f64]) -> f64 {
        let total =
            with_norm!(self, NORM => compute_difference_norm::<S, NORM>(simd, a, b, &self.scales));
        if self.norm() != L2 {
            return total;
        }
        if (1e-280..f64::INFINITY).contains(&total) {
            return total.sqrt();
        }
        // The squares have overflowed or underflowed, or the rows are equal.
        let max_abs = self.compute_max_difference(simd, a, b);
        if max_abs == 0.0 || max_abs == f64::INFINITY {
            return max_abs;
        }
        let unit = compute_scale_factor(max_abs);
        let terms = a.iter().zip(b).zip(&self.scales).map(|((a, b), scale)| (a - b) * scale * unit);
        let terms = Vec::from_iter(terms);
        self.compute_unscaled_norm(simd, &terms) / unit
    }

    #[inline(always)]
    pub(super) fn compute_max_difference<S: Simd>(&self, simd: S, a: &[f64], b: &[f64]) -> f64 {
        compute_difference_norm::<S, L_INF>(simd, a, b, &self.scales)
    }

    /// Returns the norm of values that are already scaled, without protection from overflow.
    #[inline(always)]
    pub(super) fn compute_unscaled_norm<S: Simd>(&self, simd: S, values: &[f64]) -> f64 {
        let total = with_norm!(self, NORM => compute_difference_norm::<S, NORM>(simd, values, &self.origin, &self.unit_scales));
        if self.norm() == L2 { total.sqrt() } else { total }
    }

    /// Converts a length to the metric's distance.
    #[inline(always)]
    pub(super) fn convert_to_distance(&self, length: f64) -> f64 {
        if self.metric == Metric::Cosine { (0.5 * length * length).min(2.0) } else { length }
    }

    /// Returns an upper bound on the exact length of any row whose computed distance is `distance`.
    #[inline(always)]
    pub(super) fn bound_length(&self, distance: f64) -> f64 {
        let length = match self.metric {
            Metric::Cosine => (2.0 * distance + f64::MIN_POSITIVE).sqrt(),
            _ => distance + f64::MIN_POSITIVE,
        };
        length * self.rounding_margin()
    }
}

/// Returns each column's mean and reciprocal standard deviation, which is 0 for a constant column.
pub fn compute_standardization(job: &Job, x: &Matrix) -> Result<(Vec<f64>, Vec<f64>)> {
    let zero_codes = AlignedBuffer::zeroed(x.row_count())?;
    let empty = Moments::empty(ScatterType::Diagonal, x.column_count(), 1)?;
    let moments = empty.with_rows(job, x, Labels::U8(&zero_codes), Weights::UNWEIGHTED)?;
    let units = moments.compute_column_scales();
    let means = moments.mean_high.iter().zip(&units).map(|(mean, unit)| mean / unit);
    let scales = moments.scatter.iter().zip(&units).map(|(&squares, unit)| {
        if squares > 0.0 {
            (unit / (squares / x.row_count() as f64).sqrt()).min(f64::MAX)
        } else {
            0.0
        }
    });
    Ok((means.collect(), scales.collect()))
}

#[inline(always)]
fn check_range(values: &[f64]) -> Result<()> {
    check_values(are_in_range(values))
}

#[inline(always)]
pub(super) fn are_in_range<T: Copy + Into<f64>>(values: &[T]) -> bool {
    values
        .iter()
        .fold(true, |is_valid, &value| is_valid & (value.into().abs() <= MAX_FEATURE_VALUE))
}

/// The norm of `(a - b) * scales`, squared for `L2`. Up to 128 columns, the terms are summed in the
/// order of NumPy's `sum`. Nothing is fused, so every vector level gives the same bits.
#[inline(always)]
fn compute_difference_norm<S: Simd, const NORM: u8>(
    simd: S,
    a: &[f64],
    b: &[f64],
    scales: &[f64],
) -> f64 {
    let [(a, a_rest), (b, b_rest), (scales, scales_rest)] =
        [a.as_chunks::<8>(), b.as_chunks(), scales.as_chunks()];
    let mut total = 0.0;
    if !a.is_empty() {
        let mut sums = f64x8::splat(simd, 0.0);
        for ((a, b), scales) in a.iter().zip(b).zip(scales) {
            let difference = f64x8::from_slice(simd, a) - f64x8::from_slice(simd, b);
            let term = difference * f64x8::from_slice(simd, scales);
            sums = match NORM {
                L2 => sums + term * term,
                L1 => sums + term.abs(),
                _ => sums.max(term.abs()),
            };
        }
        let [s0, s1, s2, s3, s4, s5, s6, s7] = sums.to_array();
        total = if NORM == L_INF {
            sums.reduce_max()
        } else {
            ((s0 + s1) + (s2 + s3)) + ((s4 + s5) + (s6 + s7))
        };
    }
    for ((a, b), scale) in a_rest.iter().zip(b_rest).zip(scales_rest) {
        let term = (a - b) * scale;
        total = match NORM {
            L2 => total + term * term,
            L1 => total + term.abs(),
            _ => total.max(term.abs()),
        };
    }
    total
}
