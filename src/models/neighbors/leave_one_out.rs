//! Leave-one-out losses for many k, from one search.

use super::index::{Index, MIN_SORTED_BATCH_SIZE};
use super::nearest::SearchRequest;
use super::vote::{NeighborClassifier, TIE_TOLERANCE, VoteAccumulator};
use crate::data::{Labels, Matrix};
use crate::error::{Result, check_argument};
use crate::predict::TieBreak;
use crate::predict::probability_rows::{compute_log_probability, find_most_probable};
use crate::runtime::{Job, split_range};

/// The number of rows in one search. It is fixed, and too small to be sorted by leaf, so the sums
/// do not depend on the thread count or the algorithm.
const BATCH_SIZE: usize = 240;
const _: () = assert!(BATCH_SIZE < MIN_SORTED_BATCH_SIZE);

/// Each task returns a sum for each k. Tasks grow so that all of them return about this many.
const MAX_PARTIAL_SUM_COUNT: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Loss {
    Log,
    Brier,
    Error,
}

impl Loss {
    fn compute(self, probabilities: &[f64], class: usize) -> f64 {
        let compute_squared_error =
            |column: usize| (probabilities[column] - f64::from(column == class)).powi(2);
        match self {
            Self::Log => -compute_log_probability(probabilities, class),
            Self::Brier if probabilities.len() == 2 => compute_squared_error(1),
            Self::Brier => (0..probabilities.len()).map(compute_squared_error).sum(),
            Self::Error => {
                f64::from(find_most_probable(probabilities, TieBreak::SecondOfTwo) != class)
            }
        }
    }
}

impl NeighborClassifier {
    /// Returns the mean loss for each of the ascending `ks`. `x` and `labels` are the indexed rows.
    pub fn compute_leave_one_out_losses(
        &self,
        job: &Job,
        index: &Index,
        (x, labels): (&Matrix, Labels),
        ks: &[usize],
        loss: Loss,
    ) -> Result<Vec<f64>> {
        check_argument(
            ks.is_sorted() && ks.first() > Some(&0),
            "ks must be positive and ascending",
        )?;
        check_argument(
            [x.row_count(), labels.row_count()] == [index.row_count(); 2],
            "x and labels must have the same row count as the index",
        )?;
        // Each row finds itself, so one more neighbor is needed.
        let request = SearchRequest { k: ks[ks.len() - 1] + 1, tolerance: TIE_TOLERANCE };
        index.check_query(x, request.k)?;
        let task_size = BATCH_SIZE
            * (x.row_count() / BATCH_SIZE * ks.len()).div_ceil(MAX_PARTIAL_SUM_COUNT).max(1);
        let partial_sums = job.map(split_range(0..x.row_count(), task_size), |rows| {
            let mut sums = vec![0.0; ks.len()];
            let mut accumulator = VoteAccumulator::new(self);
            for batch in split_range(rows, BATCH_SIZE) {
                index.search(job, x, batch, request, |row, neighbors| {
                    let class = labels.get_class(row);
                    accumulator.start_query(neighbors, Some(class));
                    sums.iter_mut().zip(ks).for_each(|(sum, &k)| {
                        *sum += loss.compute(accumulator.compute_probabilities(k), class as usize)
                    });
                })?;
            }
            Ok(sums)
        })?;
        Ok((0..ks.len())
            .map(|i| partial_sums.iter().map(|sums| sums[i]).sum::<f64>() / x.row_count() as f64)
            .collect())
    }
}
