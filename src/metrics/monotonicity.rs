//! Evidence that the likelihood ratio falls somewhere as the score rises.
//!
//! The ratio is the slope of the curve, so a fall leaves the curve below its hull. The gap is
//! measured in positives missing among the rows flagged. Of all ratios that never fall, a flat one
//! leaves the largest gaps by chance, so draws with the labels independent of the score give a
//! test that holds its size.

use super::curve::Counts;
use crate::error::Result;
use crate::math::random::{create_generator, sample_binomial};
use crate::runtime::{Job, split_range};

impl Counts<'_> {
    /// For each edge of the hull: its first and last points, and the largest gap below it.
    pub fn gaps(self) -> Vec<(usize, usize, f64)> {
        let gap = |ends: &[usize]| {
            let (first, last) = (self.at(ends[0]), self.at(ends[1]));
            let rate = (last.tp - first.tp) / (last.rows() - first.rows());
            let gaps = self
                .over(ends[0]..ends[1])
                .map(|at| rate * (at.rows() - first.rows()) - (at.tp - first.tp));
            (ends[0], ends[1], gaps.fold(0.0, f64::max))
        };
        self.hull().windows(2).map(gap).collect()
    }

    /// The largest gap in each of `count` draws that keep the scores and deal the labels afresh.
    pub fn gaps_by_chance(self, job: &Job, seed: u64, count: usize) -> Result<Vec<f64>> {
        let prevalence = self.total().tp / self.total().rows();
        let parts = job.map(
            split_range(0..count, job.choose_rows_per_task(count, 200 * self.points())),
            |draws| {
                let (mut fp, mut tp) = (vec![0.0; self.points()], vec![0.0; self.points()]);
                let largest = |draw| {
                    let mut random = create_generator(seed, draw);
                    for index in 1..self.points() {
                        let positives = sample_binomial(
                            &mut random,
                            self.step(index).rows() as u64,
                            prevalence,
                        )?;
                        tp[index] = tp[index - 1] + positives as f64;
                        fp[index] = self.at(index).rows() - tp[index];
                    }
                    Ok(Counts { fp: &fp, tp: &tp }
                        .gaps()
                        .iter()
                        .map(|edge| edge.2)
                        .fold(0.0, f64::max))
                };
                draws.map(largest).collect::<Result<Vec<f64>>>()
            },
        )?;
        Ok(parts.concat())
    }
}
