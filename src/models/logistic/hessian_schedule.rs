//! Decides which part of the Hessian to compute at each step.
//!
//! A `HessianKind` is due when the passes since it was last computed have cost about as much as it
//! does. This is the break-even rule of the ski rental problem.

use super::arrowhead::Layout;
use super::objective::{HessianKind, Problem, SKETCH_RANK};

/// The passes that a new Hessian saves: a step with it makes the progress of about three without.
const SAVED_PASS_COUNT: f64 = 2.0;
/// After each use, the interval of a partial Hessian becomes `BACKOFF_FACTOR * interval + BACKOFF_INCREMENT`
/// passes. It backs off because it discards the L-BFGS history.
const BACKOFF_FACTOR: f64 = 1.5;
const BACKOFF_INCREMENT: f64 = 5.0;
/// The term count up to which a sketch saves too little over the exact blocks.
const MAX_UNSKETCHED_TERM_COUNT: usize = 8 * SKETCH_RANK;
/// The maximum number of `f64` entries in the Hessian of a penalized problem: 512 MiB.
const MAX_HESSIAN_ENTRY_COUNT: usize = 1 << 26;

struct ScheduleEntry {
    kind: HessianKind,
    /// The number of passes between two computations of `kind`. Initially, its cost.
    interval: f64,
    /// The number of passes since `kind` was last computed.
    elapsed: f64,
}

pub struct HessianSchedule {
    /// In ascending order of `kind`.
    entries: Vec<ScheduleEntry>,
}

impl HessianSchedule {
    /// With `has_gram`, the solver starts from the Gram matrix of the terms and needs no sketch.
    pub fn new(problem: &Problem, has_gram: bool) -> Self {
        let entries = [HessianKind::Sketch, HessianKind::BlockDiagonal, HessianKind::Full]
            .into_iter()
            .skip(usize::from(has_gram))
            .map(|kind| ScheduleEntry {
                kind,
                interval: estimate_cost(problem, kind),
                elapsed: 0.0,
            });
        Self { entries: entries.collect() }
    }

    /// Counts one pass, and returns the most accurate kind that is due. Less accurate kinds are
    /// then removed from the schedule.
    pub fn select_next_kind(&mut self) -> HessianKind {
        for entry in &mut self.entries {
            entry.elapsed += 1.0;
        }
        let is_due = |entry: &ScheduleEntry| entry.elapsed + SAVED_PASS_COUNT >= entry.interval;
        let Some(due_index) = self.entries.iter().rposition(is_due) else {
            return HessianKind::None;
        };
        self.entries.drain(..due_index);
        let entry = &mut self.entries[0];
        entry.elapsed = 0.0;
        if entry.kind != HessianKind::Full {
            entry.interval = BACKOFF_FACTOR * entry.interval + BACKOFF_INCREMENT;
        }
        entry.kind
    }
}

/// Returns the cost of computing and factoring `kind`, in gradient passes. It is infinite above
/// `MAX_HESSIAN_ENTRY_COUNT`, except for an unpenalized problem, which requires the Hessian.
///
/// The literals are approximate CPU cycles per operation. Only their ratios matter.
fn estimate_cost(problem: &Problem, kind: HessianKind) -> f64 {
    let design = problem.design;
    let row_count = (design.count_blocks() * design.block_row_count) as f64;
    let term_count = design.term_count() as f64;
    let dense_count = design.dense_term_count as f64;
    let factor_count = design.factor_count as f64;
    let class_count = design.class_count as f64;
    let output_count = problem.output_count as f64;

    let pass_row_cycles = dense_count * (1.2 + 0.4 * output_count)
        + 4.0 * factor_count * output_count
        + 15.0 * class_count;
    let pass_cycles = row_count * pass_row_cycles + 400.0 * output_count * term_count;
    if kind == HessianKind::Sketch {
        if design.term_count() <= MAX_UNSKETCHED_TERM_COUNT {
            return f64::INFINITY;
        }
        let probe_cycles =
            row_count * (0.3 * dense_count + 4.0 * factor_count) + 100.0 * term_count;
        return output_count * SKETCH_RANK as f64 * probe_cycles / pass_cycles;
    }

    let is_full = kind == HessianKind::Full;
    let gram_count = if is_full { class_count * (class_count - 1.0) / 2.0 } else { output_count };
    let block_count = if is_full { 1.0 } else { output_count };
    let layout = Layout::new(design, if is_full { problem.output_count } else { 1 });
    let size = layout.size() as f64;
    let corner_size = layout.corner_size() as f64;
    let panel_height = layout.panel_height() as f64;
    let entry_count = block_count * size * panel_height;
    if !problem.is_unpenalized() && entry_count > MAX_HESSIAN_ENTRY_COUNT as f64 {
        return f64::INFINITY;
    }

    let gram_row_cycles = dense_count * (1.0 + dense_count / 10.0)
        + 2.0 * factor_count * (dense_count + factor_count);
    let gram_cycles =
        row_count * gram_row_cycles + 10.0 * term_count * design.count_gram_columns() as f64;
    let cholesky_cycles = corner_size.powi(3) / 18.0
        + (size - corner_size) * panel_height * (10.0 + panel_height / 6.0);
    (gram_count * gram_cycles + block_count * cholesky_cycles) / pass_cycles
}
