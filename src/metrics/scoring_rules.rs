//! Mean log loss and Brier score.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::distribution::{clamp_distributions, clamp_probabilities};
use crate::data::tiles::TileReader;
use crate::data::{Column, Labels, Matrix, ROWS_PER_BLOCK, ROWS_PER_CHUNK, Weights};
use crate::error::{Result, check_values};
use crate::runtime::{Job, split_range};
use crate::simd::{Lanes, MAX_LANE_COUNT, load_padded};

#[derive(Clone, Copy)]
pub enum Rule {
    /// A row's loss is held between these bounds.
    Log {
        least: f64,
        most: f64,
    },
    Brier,
}

impl Rule {
    /// Log loss of probabilities that are kept `clip` away from 0 and 1.
    pub fn log(clip: f64) -> Self {
        Self::Log { least: -(-clip).ln_1p(), most: -clip.ln() }
    }

    /// The losses of rows of `class`, whose probability of the class `positive` is `p`.
    #[inline(always)]
    pub(super) fn loss<S: Simd>(
        self,
        p: Lanes<S>,
        class: Lanes<S>,
        positive: Lanes<S>,
    ) -> Lanes<S> {
        let (zero, one) = (p.splat_like(0.0), p.splat_like(1.0));
        match self {
            Self::Brier => {
                let error = p - class.select_eq(positive, one, zero);
                error * error
            }
            Self::Log { least, most } => {
                // Rounding 1 - p drops `lost`, which is all of a tiny p; 1 + p is near 1 / (1 - p).
                let lost = class.select_eq(positive, zero, (one - (one - p)) - p);
                let log = lost.mul_add(one + p, class.select_eq(positive, p, one - p).ln());
                log_loss(log, least, most)
            }
        }
    }
}

/// From the probability of the class `positive`.
pub fn mean_loss(
    job: &Job,
    rule: Rule,
    probability: &Column,
    (labels, positive): (Labels, u32),
    weights: &Weights,
) -> Result<f64> {
    mean(job, labels.row_count(), ROWS_PER_CHUNK, |rows| {
        dispatch!(job.simd_level, simd => {
            let mut losses = FromColumn { rule, probability, positive, block: [0.0; ROWS_PER_BLOCK] };
            sum_losses(simd, &mut losses, labels, weights, rows)
        })
    })
}

/// From a row of probabilities, in which class k has the column `columns[k]`. For two classes the
/// Brier score is that of the column `positive`.
pub fn mean_loss_of_matrix(
    job: &Job,
    rule: Rule,
    probabilities: &Matrix,
    (labels, columns, positive): (Labels, &[u32], usize),
    weights: &Weights,
) -> Result<f64> {
    let width = probabilities.column_count();
    let squared = if width == 2 { positive..positive + 1 } else { 0..width };
    mean(
        job,
        labels.row_count(),
        (ROWS_PER_CHUNK / width).next_multiple_of(ROWS_PER_BLOCK).max(ROWS_PER_BLOCK),
        |rows| {
            dispatch!(job.simd_level, simd => {
                let tiles = TileReader::new(simd, probabilities);
                let mut losses = FromMatrix { rule, tiles, columns, squared: squared.clone() };
                sum_losses(simd, &mut losses, labels, weights, rows)
            })
        },
    )
}

fn mean(
    job: &Job,
    rows: usize,
    chunk: usize,
    sums: impl Fn(Range<usize>) -> Result<(f64, f64)> + Sync,
) -> Result<f64> {
    let parts = job.map(split_range(0..rows, chunk), sums)?;
    let (loss, weight) =
        parts.iter().fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
    Ok(loss / weight)
}

trait Losses<S: Simd> {
    /// Writes the losses of `rows`, whose classes are `codes`, a `Lanes` at a time.
    fn of_block(
        &mut self,
        simd: S,
        rows: Range<usize>,
        codes: &[u32],
        out: &mut [Lanes<S>],
    ) -> Result<()>;
}

/// The weighted sum of the losses, and the sum of the weights.
#[inline(always)]
fn sum_losses<S: Simd>(
    simd: S,
    source: &mut impl Losses<S>,
    labels: Labels,
    weights: &Weights,
    rows: Range<usize>,
) -> Result<(f64, f64)> {
    let zero = Lanes::splat(simd, 0.0);
    let (mut codes, mut buffer) = ([0; ROWS_PER_BLOCK], [0.0; ROWS_PER_BLOCK]);
    let mut losses = vec![zero; rows.len().min(ROWS_PER_BLOCK).div_ceil(Lanes::<S>::LEN)];
    let mut totals = (0.0, 0.0);
    for block in split_range(rows, ROWS_PER_BLOCK) {
        source.of_block(
            simd,
            block.clone(),
            labels.read(block.clone(), &mut codes),
            &mut losses,
        )?;
        let (mut sum, mut total) = (zero, zero);
        for (&loss, weights) in
            losses.iter().zip(weights.read(block, &mut buffer).chunks(Lanes::<S>::LEN))
        {
            let weight = load_padded(simd, weights, 0.0);
            // A row without weight is not there, even if its loss is infinite.
            sum = weight.select_eq(zero, sum, loss.mul_add(weight, sum));
            total = total + weight;
        }
        totals = (totals.0 + sum.reduce_sum(), totals.1 + total.reduce_sum());
    }
    Ok(totals)
}

#[inline(always)]
fn log_loss<S: Simd>(log_probability: Lanes<S>, least: f64, most: f64) -> Lanes<S> {
    let loss = log_probability.splat_like(0.0) - log_probability;
    loss.max(loss.splat_like(least)).min(loss.splat_like(most))
}

struct FromColumn<'a> {
    rule: Rule,
    probability: &'a Column<'a>,
    positive: u32,
    block: [f64; ROWS_PER_BLOCK],
}

impl<S: Simd> Losses<S> for FromColumn<'_> {
    #[inline(always)]
    fn of_block(
        &mut self,
        simd: S,
        rows: Range<usize>,
        codes: &[u32],
        out: &mut [Lanes<S>],
    ) -> Result<()> {
        let positive = Lanes::splat(simd, self.positive.into());
        let values = self.probability.read(rows, &mut self.block).chunks(Lanes::<S>::LEN);
        let codes = bytemuck::cast_slice::<u32, i32>(codes).chunks(Lanes::<S>::LEN);
        let mut usable = true;
        for ((loss, values), codes) in out.iter_mut().zip(values).zip(codes) {
            let (mut p, class) = (load_padded(simd, values, 0.5), load_padded(simd, codes, 0));
            usable &= clamp_probabilities(&mut p);
            *loss = self.rule.loss(p, class, positive);
        }
        check_values(usable)
    }
}

struct FromMatrix<'a, S: Simd> {
    rule: Rule,
    tiles: TileReader<'a, S>,
    columns: &'a [u32],
    /// The columns whose squared errors make the Brier score.
    squared: Range<usize>,
}

impl<S: Simd> Losses<S> for FromMatrix<'_, S> {
    #[inline(always)]
    fn of_block(
        &mut self,
        simd: S,
        rows: Range<usize>,
        codes: &[u32],
        out: &mut [Lanes<S>],
    ) -> Result<()> {
        let (zero, step) = (Lanes::splat(simd, 0.0), Lanes::<S>::LEN);
        for ((loss, first), codes) in out.iter_mut().zip(rows.step_by(step)).zip(codes.chunks(step))
        {
            let tile = self.tiles.load(first)?;
            clamp_distributions(simd, tile)?;
            let mut columns = [0i32; MAX_LANE_COUNT];
            for (column, &code) in columns.iter_mut().zip(codes) {
                *column = self.columns[code as usize].cast_signed();
            }
            let (truth, mut sum) = (Lanes::load(simd, &columns), zero);
            *loss = match self.rule {
                Rule::Brier => {
                    for column in self.squared.clone() {
                        let p = tile[column];
                        let error = truth.select_eq(zero.splat_like(column as f64), p - 1.0, p);
                        sum = error.mul_add(error, sum);
                    }
                    sum
                }
                Rule::Log { least, most } => {
                    for (column, &p) in (0..).zip(tile.iter()) {
                        sum = truth.select_eq(zero.splat_like(f64::from(column)), p, sum);
                    }
                    log_loss(sum.ln(), least, most)
                }
            };
        }
        Ok(())
    }
}
