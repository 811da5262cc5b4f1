//! The individual rows of a curve under sampling weights, whose variance depends on Σw².
//!
//! The mean weight of a group of rows is the size-biased mean Σw²/Σw. The group's total weight
//! divided by it is Kish's effective sample size.

use std::ops::Range;

use super::search::search_descending;
use crate::data::{Column, Labels, ROWS_PER_CHUNK};
use crate::error::{Result, check_argument};
use crate::math::summation::sum_pairwise;
use crate::runtime::Job;
use crate::runtime::memory::{AlignedBuffer, check_available_memory};

/// The rows of one class that have a positive weight.
#[derive(Clone, Copy)]
pub struct SampledRows<'a> {
    /// The first point of the curve that flags each row.
    pub(super) points: &'a [u32],
    pub(super) weights: &'a [f64],
}

/// The owned arrays of `SampledRows`.
pub struct SampledArrays {
    pub points: Vec<u32>,
    pub weights: Vec<f64>,
}

pub struct WeightSummary {
    /// Σw²/Σw, or 0 without rows.
    pub mean_weight: f64,
    pub row_count: usize,
}

/// Row-major tables with a row for each class and a column for each block of points.
pub struct WeightTable {
    pub totals: Vec<f64>,
    /// Σw²/Σw, or 0 without rows.
    pub mean_weights: Vec<f64>,
    pub row_counts: Vec<f64>,
}

impl<'a> SampledRows<'a> {
    pub fn new(points: &'a [u32], weights: &'a [f64]) -> Result<Self> {
        check_argument(
            points.len() == weights.len(),
            "points and weights must have the same length",
        )?;
        Ok(Self { points, weights })
    }

    /// Finds the point of each row with a positive weight, in the curve that has `thresholds`.
    /// Returns the negative rows, then the positive rows.
    pub fn split_by_class(
        job: &Job,
        thresholds: &[f64],
        scores: &Column,
        labels: Labels,
        positive_code: u32,
        weights: &[f64],
    ) -> Result<[SampledArrays; 2]> {
        let row_count = labels.row_count();
        check_argument(
            [scores.row_count(), weights.len()] == [row_count; 2],
            "the lengths must be equal",
        )?;
        let distinct_scores = thresholds.get(1..).unwrap_or_default();
        let mut points = AlignedBuffer::<u32>::zeroed(row_count)?;
        // A top-scoring row of negligible weight adds no point, so it joins point 1.
        search_descending(job, distinct_scores, scores, &mut points, |_, _, point| {
            point.max(1) as u32
        })?;

        let get_class = |row: usize| usize::from(labels.get_class(row) == positive_code);
        let positive_count: usize = (0..row_count).map(get_class).sum();
        check_available_memory((size_of::<u32>() + size_of::<f64>()) * row_count)?;
        let mut classes =
            [row_count - positive_count, positive_count].map(|capacity| SampledArrays {
                points: Vec::with_capacity(capacity),
                weights: Vec::with_capacity(capacity),
            });
        job.check_interrupt()?;
        for (row, (&point, &weight)) in points.iter().zip(weights).enumerate() {
            if weight > 0.0 {
                let class = &mut classes[get_class(row)];
                class.points.push(point);
                class.weights.push(weight);
            }
        }
        Ok(classes)
    }

    pub(super) fn iter_rows(self) -> impl Iterator<Item = (usize, f64)> {
        self.points.iter().zip(self.weights).map(|(&point, &weight)| (point as usize, weight))
    }

    pub(super) fn check_points(self, point_count: usize) -> Result<()> {
        let max_point = self.points.iter().copied().fold(0, u32::max);
        check_argument(
            (max_point as usize) < point_count,
            "each row must be at a point of the curve",
        )
    }

    /// Summarizes the weights of the rows whose point is in `points`.
    pub fn summarize_weights(self, points: Range<usize>) -> Result<WeightSummary> {
        let mut buffer = AlignedBuffer::<f64>::zeroed(self.weights.len())?;
        let mut row_count = 0;
        for (point, weight) in self.iter_rows() {
            // Branchless: the next row overwrites a weight that is not selected.
            buffer[row_count] = weight;
            row_count += usize::from((points.start <= point) & (point < points.end));
        }
        let weights = &mut buffer[..row_count];
        let total = sum_pairwise(weights);
        if total == 0.0 {
            return Ok(WeightSummary { mean_weight: 0.0, row_count });
        }
        weights.iter_mut().for_each(|weight| *weight *= *weight / total);
        // With subnormal weights, every term can underflow to 0.
        Ok(WeightSummary { mean_weight: sum_pairwise(weights).max(0f64.next_up()), row_count })
    }

    /// Returns, for each of `point_count` points, the sum of `(w / Σw)²` over its rows.
    pub(super) fn sum_squared_fractions(self, point_count: usize) -> Result<AlignedBuffer<f64>> {
        self.check_points(point_count)?;
        let total = sum_pairwise(self.weights);
        let mut sums = AlignedBuffer::<f64>::zeroed(point_count)?;
        self.iter_rows().for_each(|(point, weight)| sums[point] += (weight / total).powi(2));
        Ok(sums)
    }
}

impl WeightTable {
    /// Tabulates the rows in the blocks between the ascending points in `edges`. The sums are over
    /// the rows, because differences of cumulative counts would round away small totals.
    pub fn new(job: &Job, classes: [SampledRows; 2], edges: &[usize]) -> Result<Self> {
        check_argument(edges.len() >= 2, "edges must have at least two points")?;
        let block_count = edges.len() - 1;
        let interior_edges = &edges[1..block_count];
        check_available_memory(3 * 2 * size_of::<f64>() * block_count)?;
        let [mut totals, mut mean_weights, mut row_counts] =
            [(); 3].map(|()| vec![0.0; 2 * block_count]);
        for (class, rows) in classes.into_iter().enumerate() {
            let mut cells = AlignedBuffer::<usize>::zeroed(rows.points.len())?;
            for (row, (cell, (point, weight))) in cells.iter_mut().zip(rows.iter_rows()).enumerate()
            {
                if row % ROWS_PER_CHUNK == 0 {
                    job.check_interrupt()?;
                }
                *cell = class * block_count + interior_edges.partition_point(|&edge| edge < point);
                totals[*cell] += weight;
                row_counts[*cell] += 1.0;
            }
            for (&cell, weight) in cells.iter().zip(rows.weights) {
                mean_weights[cell] += weight / totals[cell] * weight;
            }
        }
        Ok(Self { totals, mean_weights, row_counts })
    }
}

#[cfg(test)]
mod tests {
    use super::super::curve::example::{THRESHOLDS, make_job};
    use super::*;

    const ROWS: SampledRows = SampledRows { points: &[3, 1, 2], weights: &[5.0, 1.0, 3.0] };

    #[test]
    fn split_drops_rows_of_zero_weight() {
        let [negatives, positives] = SampledRows::split_by_class(
            &make_job(),
            &THRESHOLDS,
            &[1.0, 9.0, 2.0, 3.0][..].into(),
            Labels::U8(&[0, 1, 1, 0]),
            1,
            &[2.0, 1e-300, 0.0, 4.0],
        )
        .unwrap();
        assert_eq!((negatives.points, negatives.weights), (vec![4, 2], vec![2.0, 4.0]));
        assert_eq!((positives.points, positives.weights), (vec![1], vec![1e-300]));
    }

    #[test]
    fn summary_has_the_size_biased_mean() {
        for (points, expected) in [(0..3, (2.5, 2)), (3..5, (5.0, 1)), (0..1, (0.0, 0))] {
            let summary = ROWS.summarize_weights(points).unwrap();
            assert_eq!((summary.mean_weight, summary.row_count), expected);
        }
    }

    #[test]
    fn block_includes_its_last_point() {
        let no_rows = SampledRows::new(&[], &[]).unwrap();
        let table = WeightTable::new(&make_job(), [no_rows, ROWS], &[0, 2, 4]).unwrap();
        assert_eq!(table.totals, [0.0, 0.0, 4.0, 5.0]);
        assert_eq!(table.mean_weights, [0.0, 0.0, 2.5, 5.0]);
        assert_eq!(table.row_counts, [0.0, 0.0, 2.0, 1.0]);
    }

    #[test]
    fn points_beyond_the_curve_are_rejected() {
        assert!(ROWS.sum_squared_fractions(3).is_err());
    }
}
