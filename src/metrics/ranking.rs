//! A sweep over whichever kind of row the input needs: 8 bytes, or 16 with a weight.

use super::partition::{Scores, Weighted};
use super::sweep::{Curve, Sweep, Wanted};
use crate::error::Result;
use crate::runtime::Job;

pub enum Ranking<'a> {
    Counted(Sweep<'a, i64>),
    Weighted(Sweep<'a, Weighted>),
}

macro_rules! either {
    ($ranking:expr, $sweep:ident => $body:expr) => {
        match $ranking {
            Ranking::Counted($sweep) => $body,
            Ranking::Weighted($sweep) => $body,
        }
    };
}

impl<'a> Ranking<'a> {
    /// The length of the `room` that `new` needs.
    pub fn room(rows: usize, weighted: bool) -> usize {
        if weighted { 2 * rows } else { rows }
    }

    pub fn new(job: &Job, scores: &Scores, wanted: Wanted, room: &'a mut [i64]) -> Result<Self> {
        if scores.weights.is_unweighted() && scores.class_weights.is_empty() {
            Sweep::new(job, scores, wanted, room).map(Self::Counted)
        } else {
            Sweep::new(job, scores, wanted, bytemuck::cast_slice_mut(room)).map(Self::Weighted)
        }
    }

    pub fn auc(&self) -> f64 {
        either!(self, sweep => sweep.auc())
    }

    pub fn average_precision(&self, job: &Job) -> Result<f64> {
        either!(self, sweep => sweep.average_precision(job))
    }

    pub fn points(&self) -> usize {
        either!(self, sweep => sweep.points())
    }

    pub fn trace(&self, job: &Job, curve: Curve) -> Result<(f64, f64)> {
        either!(self, sweep => sweep.trace(job, Some(curve)))
    }
}
