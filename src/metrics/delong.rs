//! DeLong's variance of the AUC, from each row's placement: the share of the other class that it
//! is ranked rightly against.

use super::curve::{Counts, locate};
use crate::data::{Column, Labels, ROWS_PER_CHUNK};
use crate::error::Result;
use crate::runtime::{Job, split_range};

impl Counts<'_> {
    /// Of a negative row, then of a positive one, at a point after the first.
    #[inline(always)]
    fn placements_at(self, index: usize) -> [f64; 2] {
        let (middle, total) = (self.at(index - 1).plus(self.at(index)).times(0.5), self.total());
        [middle.tp / total.tp, 1.0 - middle.fp / total.fp]
    }

    /// For each class, the sum over its rows of (placement - auc)², each times the row's share of
    /// the class. With `squares`, which has each class's sum of squared shares at each point, each
    /// is times the square of that share instead.
    pub fn placement_spread(
        self,
        job: &Job,
        auc: f64,
        squares: Option<[&[f64]; 2]>,
    ) -> Result<[f64; 2]> {
        let total = self.total();
        let parts = job.map(split_range(1..self.points(), ROWS_PER_CHUNK), |points| {
            Ok(points.fold([0.0; 2], |sums, index| {
                let (step, placements) = (self.step(index), self.placements_at(index));
                let shares = [step.fp / total.fp, step.tp / total.tp];
                let weights = squares.map_or(shares, |squares| squares.map(|class| class[index]));
                [0, 1].map(|class| sums[class] + weights[class] * (placements[class] - auc).powi(2))
            }))
        })?;
        Ok([0, 1].map(|class| parts.iter().map(|sums| sums[class]).sum()))
    }

    /// Writes how far each of the curve's own rows moves the AUC: its placement less the AUC, over
    /// the size of its class.
    pub fn influences(
        self,
        job: &Job,
        (thresholds, auc): (&[f64], f64),
        (scores, labels, positive): (&Column, Labels, u32),
        out: &mut [f64],
    ) -> Result<()> {
        let shares = [self.total().fp.recip(), self.total().tp.recip()];
        locate(job, &thresholds[1..], scores, out, |row, _, point| {
            let class = usize::from(labels.get_class(row) == positive);
            (self.placements_at(point.max(1))[class] - auc) * shares[class]
        })
    }
}
