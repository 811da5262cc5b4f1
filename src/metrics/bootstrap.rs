//! Resampling of a curve's rows. A resample only reweights the points, so nothing is sorted.
//!
//! Rows are drawn within each class. Drawing the classes' sizes from a binomial distribution first
//! makes that equal to drawing from all rows.

use rand::distr::{Distribution, Uniform};

use super::curve::Counts;
use crate::error::{Error, Result, check_argument};
use crate::math::random::{RandomGenerator, create_generator, sample_binomial};
use crate::math::scaling::compute_scale_factor;
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};

/// The rows of one class.
enum Stratum {
    /// Each row's point, and its weight unless all are 1.
    Rows { points: Vec<u32>, weights: Vec<f64> },
    /// Points and their numbers of rows, where those are too many to draw one by one.
    Tallies(Vec<(u32, u64)>),
}

impl Stratum {
    /// `flagged` is cumulative, and whole numbers.
    fn of_counts(flagged: &[f64]) -> Result<Self> {
        check_available_memory(32 * flagged.len())?;
        let steps =
            (1..).zip(flagged.windows(2)).map(|(point, pair)| (point, (pair[1] - pair[0]) as u64));
        let tallies = Vec::from_iter(steps.filter(|step| step.1 > 0));
        if flagged[flagged.len() - 1] > 16.0 * tallies.len() as f64 {
            return Ok(Self::Tallies(tallies));
        }
        check_available_memory(8 * flagged[flagged.len() - 1] as usize)?;
        let rows =
            tallies.into_iter().flat_map(|(point, rows)| std::iter::repeat_n(point, rows as usize));
        Ok(Self::Rows { points: rows.collect(), weights: Vec::new() })
    }

    /// Of the scratch space for a draw.
    fn bytes(&self) -> usize {
        if let Self::Rows { points, .. } = self { 4 * points.len() } else { 0 }
    }

    fn count_rows(&self) -> u64 {
        match self {
            Self::Rows { points, .. } => points.len() as u64,
            Self::Tallies(tallies) => tallies.iter().map(|tally| tally.1).sum(),
        }
    }

    /// Draws `draw_count` rows, and adds the weight drawn at each point to `steps`.
    fn draw(
        &self,
        random: &mut RandomGenerator,
        draw_count: u64,
        times: &mut Vec<u32>,
        steps: &mut [f64],
    ) -> Result<()> {
        match self {
            Self::Rows { points, weights } => {
                let row =
                    u32::try_from(points.len()).ok().and_then(|rows| Uniform::new(0, rows).ok());
                let row =
                    row.ok_or(Error::InvalidArgument("a class must have from 1 to 2^32 rows"))?;
                times.clear();
                times.resize(points.len(), 0);
                // Drawing a block first keeps the generator from waiting on the scattered stores.
                let mut drawn = [0; 256];
                for block in split_range(0..draw_count as usize, drawn.len()) {
                    let drawn = &mut drawn[..block.len()];
                    drawn.fill_with(|| row.sample(random));
                    drawn.iter().for_each(|&row| times[row as usize] += 1);
                }
                for (row, (&point, &times)) in points.iter().zip(times.iter()).enumerate() {
                    steps[point as usize] += f64::from(times) * weights.get(row).unwrap_or(&1.0);
                }
            }
            Self::Tallies(tallies) => {
                let (mut rows, mut draws) = (self.count_rows(), draw_count);
                for &(point, own) in tallies {
                    let drawn = sample_binomial(random, draws, own as f64 / rows as f64)?;
                    steps[point as usize] += drawn as f64;
                    (rows, draws) = (rows - own, draws - drawn);
                }
            }
        }
        Ok(())
    }
}

pub struct Resampler {
    strata: [Stratum; 2],
    points: usize,
    /// Keeps products of weights in range.
    unit: f64,
}

/// The negatives and positives drawn at each point, and scratch space.
#[derive(Default)]
pub struct Resample {
    steps: [Vec<f64>; 2],
    times: Vec<u32>,
}

impl Resampler {
    /// For a curve whose counts are rows.
    pub fn of_counts(job: &Job, counts: Counts) -> Result<Self> {
        let of = |flagged| job.check_interrupt().and_then(|()| Stratum::of_counts(flagged));
        Ok(Self { strata: [of(counts.fp)?, of(counts.tp)?], points: counts.points(), unit: 1.0 })
    }

    /// For each class, its rows' points and sampling weights.
    pub fn of_rows(points: usize, rows: [(Vec<u32>, Vec<f64>); 2]) -> Self {
        let unit = compute_scale_factor(
            rows.iter().flat_map(|class| &class.1).copied().fold(0.0, f64::max),
        );
        Self {
            unit,
            strata: rows.map(|(points, weights)| Stratum::Rows { points, weights }),
            points,
        }
    }

    pub fn points(&self) -> usize {
        self.points
    }

    /// The class sizes of a draw from all rows, given that it has both classes, as a curve must.
    fn draw_class_sizes(&self, random: &mut RandomGenerator) -> Result<[u64; 2]> {
        let [negative_count, positive_count] = self.strata.each_ref().map(Stratum::count_rows);
        check_argument(negative_count.min(positive_count) > 0, "each class must have a row")?;
        let row_count = negative_count + positive_count;
        // The smaller fraction keeps its precision. Each attempt succeeds at least half of the time.
        let fraction = negative_count.min(positive_count) as f64 / row_count as f64;
        loop {
            let drawn = sample_binomial(random, row_count, fraction)?;
            if (1..row_count).contains(&drawn) {
                let negatives =
                    if negative_count < positive_count { drawn } else { row_count - drawn };
                return Ok([negatives, row_count - negatives]);
            }
        }
    }

    fn draw(
        &self,
        job: &Job,
        random: &mut RandomGenerator,
        class_sizes: [u64; 2],
        resample: &mut Resample,
    ) -> Result<()> {
        if resample.times.is_empty() {
            check_available_memory(
                24 * self.points + self.strata.iter().map(Stratum::bytes).sum::<usize>(),
            )?;
        }
        for ((stratum, steps), size) in self.strata.iter().zip(&mut resample.steps).zip(class_sizes)
        {
            job.check_interrupt()?;
            steps.clear();
            steps.resize(self.points, 0.0);
            stratum.draw(random, size, &mut resample.times, steps)?;
        }
        Ok(())
    }

    /// The AUC of each of the first `count` resamples. The AUC does not depend on the prevalence, so
    /// the classes keep their sizes.
    pub fn aucs(&self, job: &Job, seed: u64, count: usize) -> Result<Vec<f64>> {
        let class_sizes = self.strata.each_ref().map(Stratum::count_rows);
        let size = job.choose_rows_per_task(count, 40 * self.points);
        let parts = job.map_with_scratch(
            split_range(0..count, size),
            |resample: &mut Resample, indices| {
                let auc = |index| {
                    self.draw(job, &mut create_generator(seed, index), class_sizes, resample)?;
                    let (mut negatives, mut positives, mut pairs) = (0.0, 0.0, 0.0);
                    for (down, up) in resample.steps[0].iter().zip(&resample.steps[1]) {
                        let (down, up) = (down * self.unit, up * self.unit);
                        pairs += down * (positives + up / 2.0);
                        (negatives, positives) = (negatives + down, positives + up);
                    }
                    Ok((pairs / (negatives * positives)).min(1.0))
                };
                indices.map(auc).collect::<Result<Vec<f64>>>()
            },
        )?;
        Ok(parts.concat())
    }

    /// One resample of all rows as a curve: the thresholds that it keeps, and its two counts at each.
    pub fn curve(
        &self,
        job: &Job,
        seed: u64,
        index: usize,
        thresholds: &[f64],
    ) -> Result<[Vec<f64>; 3]> {
        let (mut resample, mut random) = (Resample::default(), create_generator(seed, index));
        let class_sizes = self.draw_class_sizes(&mut random)?;
        self.draw(job, &mut random, class_sizes, &mut resample)?;
        let [mut fp, mut tp] = resample.steps;
        let (mut kept, mut last) = (thresholds.to_vec(), 0);
        let (mut negatives, mut positives) = (0.0, 0.0);
        for point in 1..self.points {
            let (down, up) = (fp[point], tp[point]);
            (negatives, positives) = (negatives + down, positives + up);
            (kept[last + 1], fp[last + 1], tp[last + 1]) =
                (thresholds[point], negatives, positives);
            last += usize::from(down + up > 0.0);
        }
        Ok([kept, fp, tp].map(|mut values| {
            values.truncate(last + 1);
            values
        }))
    }
}
