//! What is read from a finished curve.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::dispatch;

use super::sweep::{Point, Tally};
use crate::data::{Column, ROWS_PER_BLOCK, ROWS_PER_CHUNK};
use crate::error::{Result, check_argument, check_values};
use crate::math::scaling::compute_scale_factor;
use crate::runtime::{Job, split_range};

/// The weight of the negatives and positives flagged at each point, starting from none.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub fp: &'a [f64],
    pub tp: &'a [f64],
}

/// A rate along a curve.
#[derive(Clone, Copy)]
pub enum Rate {
    FalsePositive,
    TruePositive,
    Precision,
}

impl<'a> Counts<'a> {
    pub fn new(fp: &'a [f64], tp: &'a [f64]) -> Result<Self> {
        check_argument(
            fp.len() == tp.len() && !fp.is_empty(),
            "a curve needs both counts at each point",
        )?;
        Ok(Self { fp, tp })
    }

    pub fn points(self) -> usize {
        self.fp.len()
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> Point {
        Point { fp: self.fp[index], tp: self.tp[index] }
    }

    /// What the point adds to the one before.
    #[inline(always)]
    pub fn step(self, index: usize) -> Point {
        Point { fp: self.fp[index] - self.fp[index - 1], tp: self.tp[index] - self.tp[index - 1] }
    }

    #[inline(always)]
    pub fn total(self) -> Point {
        self.at(self.points() - 1)
    }

    #[inline(always)]
    pub fn over(self, points: Range<usize>) -> impl Iterator<Item = Point> {
        self.fp[points.clone()].iter().zip(&self.tp[points]).map(|(&fp, &tp)| Point { fp, tp })
    }

    pub fn rate(self, job: &Job, rate: Rate, out: &mut [f64]) -> Result<()> {
        let total = self.total();
        job.map(split_range(0..self.points(), ROWS_PER_CHUNK).zip(out.chunks_mut(ROWS_PER_CHUNK)), |(points, out)| {
            let points = out.iter_mut().zip(self.over(points));
            dispatch!(job.simd_level, _ => match rate {
                Rate::FalsePositive => points.for_each(|(slot, at)| *slot = at.fp / total.fp),
                Rate::TruePositive => points.for_each(|(slot, at)| *slot = at.tp / total.tp),
                Rate::Precision => points.for_each(|(slot, at)| *slot = at.tp / (at.tp + at.fp)),
            });
            Ok(())
        })
        .map(drop)
    }

    /// The AUC, the average precision and the Kolmogorov-Smirnov distance.
    pub fn summary(self) -> [f64; 3] {
        let unit = compute_scale_factor(self.total().fp.max(self.total().tp));
        let mut tally = Tally::new(Point::default(), self.total().times(unit));
        self.over(1..self.points()).for_each(|point| tally.add(point.times(unit)));
        Tally::summary(&[tally])
    }

    /// The corners of the upper convex hull. The slopes between them are the isotonic fit.
    pub fn hull(self) -> Vec<usize> {
        let unit = compute_scale_factor(self.total().fp.max(self.total().tp));
        let mut corners: Vec<(usize, Point)> = Vec::new();
        for (index, next) in self.over(0..self.points()).enumerate() {
            // A corner is where the curve has just risen and is about to move right.
            let inner = index > 0 && index + 1 < self.points();
            if inner && (next.tp == self.tp[index - 1]) | (next.fp == self.fp[index + 1]) {
                continue;
            }
            let next = next.times(unit);
            while let [.., (_, a), (_, b)] = corners[..]
                && (b.tp - a.tp) * (next.fp - b.fp) <= (next.tp - b.tp) * (b.fp - a.fp)
            {
                corners.pop();
            }
            corners.push((index, next));
        }
        corners.into_iter().map(|corner| corner.0).collect()
    }

    /// The net benefit of flagging down to each of the `risks`, which must be in [0, 1).
    pub fn net_benefit(
        self,
        job: &Job,
        thresholds: &[f64],
        risks: &Column,
        out: &mut [f64],
    ) -> Result<()> {
        let rows = self.total().rows();
        locate(job, &thresholds[1..], risks, out, |_, risk, point| {
            let Point { fp, tp } = self.at(point);
            let benefit = tp / rows - fp / rows * risk / (1.0 - risk);
            if (0.0..1.0).contains(&risk) { benefit } else { f64::NAN }
        })?;
        check_values(!out.iter().any(|benefit| benefit.is_nan()))
    }

    /// The mean score of the rows between each of the `edges` and the next.
    pub fn mean_scores(self, thresholds: &[f64], edges: &[usize]) -> Vec<f64> {
        let mean = |ends: &[usize]| {
            let rows =
                (ends[0] + 1..=ends[1]).map(|index| (self.step(index).rows(), thresholds[index]));
            let (weight, sum) = rows.fold((0.0, 0.0), |sums, (w, s)| (sums.0 + w, sums.1 + w * s));
            sum / weight
        };
        edges.windows(2).map(mean).collect()
    }
}

/// Writes `then` of each row, its score, and how many of the `falling` values are at least that.
pub fn locate<T: Send>(
    job: &Job,
    falling: &[f64],
    scores: &Column,
    out: &mut [T],
    then: impl Fn(usize, f64, usize) -> T + Sync,
) -> Result<()> {
    check_argument(!falling.is_empty(), "there is nothing to search")?;
    let size = job.choose_rows_per_task(out.len(), 8 * (falling.len().ilog2() as usize + 2));
    job.map(split_range(0..scores.row_count(), size).zip(out.chunks_mut(size)), |(rows, out)| {
        let mut buffer = [0.0; ROWS_PER_BLOCK];
        for (rows, out) in split_range(rows, ROWS_PER_BLOCK).zip(out.chunks_mut(ROWS_PER_BLOCK)) {
            let values = scores.read(rows.clone(), &mut buffer);
            check_values(!values.iter().fold(false, |nan, value| nan | value.is_nan()))?;
            // One step of every search before the next, so that their loads overlap.
            let (mut places, mut left) = ([0; ROWS_PER_BLOCK], falling.len());
            while left > 1 {
                let half = left / 2;
                for (place, &value) in places.iter_mut().zip(values) {
                    *place = select_unpredictable(
                        falling[*place + half] >= value,
                        *place + half,
                        *place,
                    );
                }
                left -= half;
            }
            for ((slot, row), (&place, &value)) in
                out.iter_mut().zip(rows).zip(places.iter().zip(values))
            {
                *slot = then(row, value, place + usize::from(falling[place] >= value));
            }
        }
        Ok(())
    })
    .map(drop)
}
