//! The walk down the distinct scores, from which the areas and the curve come.

use std::hint::select_unpredictable;

use bytemuck::cast_slice;
use fearless_simd::dispatch;

use super::pairs::{FEW_ROWS, at_each_positive, count_pairs_and_keys, count_twice_pairs};
use super::partition::{Row, Scores, Slab, partition};
use crate::error::{Result, check_values};

use crate::math::sort::{BucketSorter, from_sort_key};
use crate::runtime::Job;

/// Changes no weight that counts, and keeps one that has underflowed from making 0/0.
const VANISHING: f64 = f64::MIN_POSITIVE;

/// What a sweep will be asked for. It skips what that does not need.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// The AUC alone.
    Area,
    /// The average precision alone.
    Precision,
    Curve,
}

/// The weight of the rows flagged at some threshold. Counts are exact, being far below 2^53.
#[derive(Clone, Copy, Default)]
pub struct Point {
    pub fp: f64,
    pub tp: f64,
}

impl Point {
    /// Signed integers convert in one instruction.
    #[inline(always)]
    fn of(negatives: usize, positives: usize) -> Self {
        Self { fp: negatives as i64 as f64, tp: positives as i64 as f64 }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self { fp: self.fp + other.fp, tp: self.tp + other.tp }
    }

    #[inline(always)]
    pub fn times(self, factor: f64) -> Self {
        Self { fp: self.fp * factor, tp: self.tp * factor }
    }

    #[inline(always)]
    pub fn rows(self) -> f64 {
        self.fp + self.tp
    }
}

/// The areas under a stretch of a curve, and its widest gap from the diagonal.
pub struct Tally {
    last: Point,
    total: Point,
    twice_pairs: f64,
    precision_area: f64,
    widest: f64,
}

impl Tally {
    pub fn new(start: Point, total: Point) -> Self {
        Self { last: start, total, twice_pairs: 0.0, precision_area: 0.0, widest: 0.0 }
    }

    #[inline(always)]
    pub fn add(&mut self, point: Point) {
        self.twice_pairs += (point.fp - self.last.fp) * (point.tp + self.last.tp);
        self.precision_area += (point.tp - self.last.tp) * (point.tp / (point.rows() + VANISHING));
        let gap = (point.tp * self.total.fp - point.fp * self.total.tp).abs();
        (self.widest, self.last) = (if gap > self.widest { gap } else { self.widest }, point);
    }

    /// The AUC, average precision and Kolmogorov-Smirnov distance of consecutive stretches.
    pub fn summary(stretches: &[Self]) -> [f64; 3] {
        let (Point { fp, tp }, all) = (stretches[0].total, stretches.iter());
        let auc = all.clone().map(|tally| tally.twice_pairs).sum::<f64>() / (2.0 * fp * tp);
        let precision = all.clone().map(|tally| tally.precision_area).sum::<f64>() / tp;
        [
            auc.min(1.0),
            precision.clamp(0.0, 1.0),
            all.map(|tally| tally.widest).fold(0.0, f64::max) / (fp * tp),
        ]
    }
}

/// A sorted slab and what the first walk over it found.
struct Sorted<'a, R> {
    slab: Slab<'a, R>,
    /// All rows of the slabs before, and of this one.
    before: Point,
    own: Point,
    /// Twice the weight of its own (positive, negative) pairs that are in order; a tie counts half.
    twice_pairs: f64,
    distinct: usize,
}

/// Rows in order of falling score.
pub struct Sweep<'a, R> {
    slabs: Vec<Sorted<'a, R>>,
    total: Point,
    weight_unit: f64,
}

/// A first point that flags nothing, then one for each distinct score.
pub struct Curve<'a> {
    pub thresholds: &'a mut [f64],
    pub fp: &'a mut [f64],
    pub tp: &'a mut [f64],
}

impl<'a, R: Row> Sweep<'a, R> {
    /// `room` has a place for each row.
    pub fn new(job: &Job, scores: &Scores, wanted: Wanted, room: &'a mut [R]) -> Result<Self> {
        let slabs = partition(job, scores, room)?.into_iter();
        let mut slabs = job.map_with_scratch(slabs, |sorter: &mut BucketSorter<R>, slab| {
            let (negatives, positives) = (slab.negatives.len(), slab.positives.len());
            let is_sorted =
                R::WEIGHTED || wanted != Wanted::Area || negatives.min(positives) > FEW_ROWS;
            if is_sorted {
                dispatch!(job.simd_level, simd => {
                    sorter.sort(simd, slab.negatives);
                    sorter.sort(simd, slab.positives);
                });
            }
            let (mut own, mut twice_pairs, mut distinct) = (Point::default(), 0.0, 0);
            if !R::WEIGHTED {
                let keys = [cast_slice(slab.negatives), cast_slice(slab.positives)];
                let counts = dispatch!(job.simd_level, simd => match wanted {
                    Wanted::Area => (count_twice_pairs(simd, keys, is_sorted), 0),
                    Wanted::Precision => (0, 0),
                    Wanted::Curve => count_pairs_and_keys(simd, keys),
                });
                (own, twice_pairs, distinct) =
                    (Point::of(negatives, positives), counts.0 as f64, counts.1);
            } else if wanted == Wanted::Precision {
                let weight = |rows: &[R]| rows.iter().fold(0.0, |sum, row| sum + row.weight());
                own = Point { fp: weight(slab.negatives), tp: weight(slab.positives) };
            } else {
                walk(&slab, |_, point| {
                    twice_pairs += (point.fp - own.fp) * (point.tp + own.tp);
                    own = point;
                    distinct += 1;
                });
            }
            Ok(Sorted { slab, before: Point::default(), own, twice_pairs, distinct })
        })?;
        let mut total = Point::default();
        for slab in &mut slabs {
            (slab.before, total) = (total, total.plus(slab.own));
        }
        // The classes' weights share a unit, in which products with the lighter must not vanish.
        let (lighter, heavier) = (total.fp.min(total.tp), total.fp.max(total.tp));
        check_values(
            heavier.is_finite() && heavier > 0.0 && (lighter == 0.0 || lighter > 1e-240 * heavier),
        )?;
        Ok(Self { slabs, total, weight_unit: scores.weights.scale })
    }

    /// NaN for rows of one class alone.
    pub fn auc(&self) -> f64 {
        let Point { fp, tp } = self.total;

        let slabs = self.slabs.iter();
        if R::WEIGHTED {
            let pairs = slabs.map(|s| s.own.fp * s.before.tp + 0.5 * s.twice_pairs).sum::<f64>();
            return (pairs / fp / tp).clamp(0.0, 1.0);
        }
        let twice_pairs =
            |s: &Sorted<R>| 2 * s.own.fp as u128 * s.before.tp as u128 + s.twice_pairs as u128;
        slabs.map(twice_pairs).sum::<u128>() as f64 / (2.0 * fp * tp)
    }

    /// The length of the curve.
    pub fn points(&self) -> usize {
        1 + self.slabs.iter().map(|slab| slab.distinct).sum::<usize>()
    }

    /// NaN without a positive.
    pub fn average_precision(&self, job: &Job) -> Result<f64> {
        if R::WEIGHTED {
            return Ok(self.trace(job, None)?.0);
        }
        let parts = job.map(self.slabs.iter(), |Sorted { slab, before, .. }| {
            let keys = [cast_slice(slab.negatives), cast_slice(slab.positives)];
            Ok(dispatch!(job.simd_level, simd => {
                let mut tally = Tally::new(*before, self.total);
                at_each_positive(simd, keys, |[fp, tp]| tally.add(before.plus(Point::of(fp, tp))));
                tally
            }))
        })?;
        // The points that were skipped add nothing to this area, though they would to the others.
        Ok(Tally::summary(&parts)[1])
    }

    /// The average precision and the Kolmogorov-Smirnov distance. Fills `curve`, if there is one.
    /// Without a positive, both are NaN.
    pub fn trace(&self, job: &Job, curve: Option<Curve>) -> Result<(f64, f64)> {
        let Curve { thresholds, fp, tp } =
            curve.unwrap_or(Curve { thresholds: &mut [], fp: &mut [], tp: &mut [] });
        let mut rest = [thresholds, fp, tp];
        for (array, first) in rest.iter_mut().zip([f64::INFINITY, 0.0, 0.0]) {
            if let Some(slot) = array.split_off_first_mut() {
                *slot = first;
            }
        }
        let tasks = self.slabs.iter().map(|sorted| {
            (
                sorted,
                rest.each_mut()
                    .map(|array| array.split_off_mut(..sorted.distinct).unwrap_or_default()),
            )
        });
        let (total, to_weight) = (self.total, self.weight_unit.recip());
        let parts = job.map(tasks, |(sorted, [thresholds, fp, tp])| {
            let mut slots = thresholds.iter_mut().zip(fp).zip(tp);
            let mut tally = Tally::new(sorted.before, total);
            walk(&sorted.slab, |key, own| {
                let point = sorted.before.plus(own);
                tally.add(point);
                if let Some(((threshold, fp), tp)) = slots.next() {
                    (*threshold, *fp, *tp) =
                        (0.0 - from_sort_key(key), point.fp * to_weight, point.tp * to_weight);
                }
            });
            Ok(tally)
        })?;
        let [_, average_precision, ks] = Tally::summary(&parts);
        Ok((average_precision, ks))
    }
}

/// Calls `visit` with each distinct key of a sorted slab and the weight of the rows down to it.
#[inline(always)]
fn walk<R: Row>(slab: &Slab<R>, mut visit: impl FnMut(i64, Point)) {
    // No score has this key: it would be a NaN.
    let end = R::new(i64::MAX, 0.0);
    let at = |rows: &[R], index: usize| rows.get(index).copied().unwrap_or(end);
    let (negatives, positives) = (&*slab.negatives, &*slab.positives);
    let (mut i, mut j, mut point) = (0, 0, Point::default());
    let (mut negative, mut positive) = (at(negatives, 0), at(positives, 0));
    let mut key = negative.sort_key().min(positive.sort_key());
    while key != end.sort_key() {
        // Which class comes next is a coin toss, so nothing here branches on it.
        let (down, up) = (
            negative.sort_key() <= positive.sort_key(),
            positive.sort_key() <= negative.sort_key(),
        );
        if R::WEIGHTED {
            let weight = |taken, row: R| {
                f64::from_bits(select_unpredictable(taken, row.weight().to_bits(), 0))
            };
            point = point.plus(Point { fp: weight(down, negative), tp: weight(up, positive) });
        }
        negative = select_unpredictable(down, at(negatives, i + 1), negative);
        positive = select_unpredictable(up, at(positives, j + 1), positive);
        (i, j) = (i + usize::from(down), j + usize::from(up));
        let next = negative.sort_key().min(positive.sort_key());
        if next != key {
            visit(key, if R::WEIGHTED { point } else { Point::of(i, j) });
            key = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::data::{Labels, Weights};
    use crate::runtime::create_test_jobs;

    #[test]
    fn auc_equals_pair_counting_across_slabs() {
        let mut random = StdRng::seed_from_u64(1);
        for (rows, levels) in [(50, 4), (60_000, 3), (60_000, 900)] {
            let labels: Vec<u8> = (0..rows).map(|_| random.random_range(0..2)).collect();
            let values: Vec<f64> = labels
                .iter()
                .map(|&y| f64::from(random.random_range(0..levels) + u32::from(y)))
                .collect();
            let mut counts = vec![[0.0; 2]; levels as usize + 1];
            labels.iter().zip(&values).for_each(|(&y, &s)| counts[s as usize][y as usize] += 1.0);
            let (mut below, mut positives, mut pairs) = (0.0, 0.0, 0.0);
            for [down, up] in counts {
                pairs += up * (below + down / 2.0);
                (below, positives) = (below + down, positives + up);
            }
            let scores = Scores {
                values: values[..].into(),
                labels: Labels::U8(&labels),
                positive: 1,
                weights: Weights::UNWEIGHTED,
                class_weights: &[],
            };
            for (job, wanted) in
                create_test_jobs().iter().zip([Wanted::Curve, Wanted::Area, Wanted::Area])
            {
                let auc = Sweep::new(job, &scores, wanted, &mut vec![0i64; rows]).unwrap().auc();
                assert_eq!(auc, pairs / (below * positives));
            }
        }
    }
}
