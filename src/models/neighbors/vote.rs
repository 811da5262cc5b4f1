//! Converts the votes of the neighbors to class probabilities.
//!
//! Rows that tie with the k-th, to within rounding, split the remaining votes equally. So no result
//! depends on the order of the rows.

use std::sync::Arc;

use fearless_simd::dispatch;

use super::index::Index;
use super::nearest::{Neighbor, Neighbors, SearchRequest};
use super::space::ZERO_VECTOR_DISTANCE;
use crate::data::Labels;
use crate::error::{Result, check_argument};
use crate::predict::{Block, Model, Output, Scratch};
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;

/// The relative gap within which two distances are tied.
pub(super) const TIE_TOLERANCE: f64 = 1e-12;

#[derive(Clone, Copy)]
pub struct VoteParams {
    /// Whether a vote is weighted by one over the distance.
    pub is_distance_weighted: bool,
    /// Pseudo-votes, distributed in proportion to the class frequencies.
    pub smoothing: f64,
}

/// The classes of an index's rows.
pub struct NeighborClassifier {
    params: VoteParams,
    frequencies: Vec<f64>,
    /// The number of rows in each class.
    class_sizes: Vec<u32>,
    /// For each point, its classes and their numbers of rows.
    counts: Vec<(u32, u32)>,
    /// Where each point's counts start; empty if every point has one class.
    starts: Vec<u32>,
}

impl NeighborClassifier {
    pub fn new(
        index: &Index,
        labels: Labels,
        class_count: usize,
        params: VoteParams,
    ) -> Result<Self> {
        check_argument(
            labels.row_count() == index.row_count(),
            "there must be one label for each row",
        )?;
        check_argument(
            (0.0..=f64::MAX).contains(&params.smoothing),
            "smoothing must be finite and non-negative",
        )?;
        let is_class = |row| (labels.get_class(row) as usize) < class_count;
        check_argument(
            (0..labels.row_count()).all(is_class),
            "each code must be below class_count",
        )?;
        check_available_memory(24 * index.row_count())?;
        let members = &index.data.members;
        let (mut class_sizes, mut point_labels) = (vec![0; class_count], Vec::new());
        let mut counts = Vec::with_capacity(members.point_count());
        let mut starts = vec![0];
        for point in 0..members.point_count() {
            point_labels.clear();
            point_labels
                .extend(members.get_rows(point).iter().map(|&row| labels.get_class(row as usize)));
            point_labels.sort_unstable();
            for equal_labels in point_labels.chunk_by(u32::eq) {
                counts.push((equal_labels[0], equal_labels.len() as u32));
                class_sizes[equal_labels[0] as usize] += equal_labels.len() as u32;
            }
            starts.push(counts.len() as u32);
        }
        if counts.len() == members.point_count() {
            starts = Vec::new();
        }
        let frequencies =
            class_sizes.iter().map(|&size| f64::from(size) / index.row_count() as f64).collect();
        Ok(Self { params, frequencies, class_sizes, counts, starts })
    }

    pub fn class_count(&self) -> usize {
        self.frequencies.len()
    }
}

/// The vote of the `k` nearest rows, as the model of an inference plan.
pub struct NeighborModel {
    pub index: Arc<Index>,
    pub classifier: Arc<NeighborClassifier>,
    pub k: usize,
}

impl Model for NeighborModel {
    fn feature_count(&self) -> usize {
        self.index.space().feature_count()
    }

    fn output_count(&self) -> usize {
        self.classifier.class_count()
    }

    fn estimate_row_work(&self) -> usize {
        self.index.estimate_cost(self.k) / 4
    }

    fn select_block_size(&self, job: &Job, row_count: usize) -> usize {
        self.index.select_task_size(job, row_count, self.k)
    }

    fn predict(&self, job: &Job, block: &Block, _: &mut Scratch, mut output: Output) -> Result<()> {
        self.index.check_query(block.features, self.k)?;
        let request = SearchRequest { k: self.k, tolerance: TIE_TOLERANCE };
        let mut accumulator = VoteAccumulator::new(&self.classifier);
        self.index.search(job, block.features, block.rows.clone(), request, |row, neighbors| {
            accumulator.start_query(neighbors, None);
            output.write_row(row - block.rows.start, accumulator.compute_probabilities(self.k));
        })?;
        dispatch!(job.simd_level, simd => output.finish_rows(simd, self.output_count()));
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct VoterGroup {
    distance: f64,
    class: u32,
    rows: u32,
}

/// One query's votes, which can be counted incrementally for ascending k.
pub(super) struct VoteAccumulator<'a> {
    classifier: &'a NeighborClassifier,
    groups: Vec<VoterGroup>,
    /// (Groups, rows) that are nearer than the tie, up to its end, and up to the k-th row.
    nearer: (usize, usize),
    tied: (usize, usize),
    reached: (usize, usize),
    /// For each class, the weight of the nearer voters, and the rows up to the end of the tie that
    /// are not nearer.
    nearer_votes: Vec<f64>,
    tied_rows: Vec<f64>,
    probabilities: Vec<f64>,
}

impl<'a> VoteAccumulator<'a> {
    pub fn new(classifier: &'a NeighborClassifier) -> Self {
        let zeros = || vec![0.0; classifier.class_count()];
        let (groups, nearer, tied, reached) = Default::default();
        Self {
            classifier,
            groups,
            nearer,
            tied,
            reached,
            nearer_votes: zeros(),
            tied_rows: zeros(),
            probabilities: zeros(),
        }
    }

    /// `own_class` leaves out the query's own row, which has that class and the smallest distance.
    pub fn start_query(&mut self, neighbors: Neighbors, own_class: Option<u32>) {
        let NeighborClassifier { class_sizes, counts, starts, .. } = self.classifier;
        self.groups.clear();
        let points = match neighbors {
            Neighbors::Points(points) => points,
            Neighbors::AllRows => {
                let distance = ZERO_VECTOR_DISTANCE;
                let classes = (0..).zip(class_sizes).filter(|&(_, &rows)| rows > 0);
                self.groups.extend(classes.map(|(class, &rows)| VoterGroup {
                    distance,
                    class,
                    rows,
                }));
                &[]
            }
        };
        for &Neighbor { distance, point } in points {
            let count_range = starts
                .get(point..point + 2)
                .map_or(point..point + 1, |ends| ends[0] as usize..ends[1] as usize);
            self.groups.extend(counts[count_range].iter().map(|&(class, rows)| VoterGroup {
                distance,
                class,
                rows,
            }));
        }
        if let Some(own) =
            own_class.and_then(|own| self.groups.iter().position(|group| group.class == own))
        {
            self.groups[own].rows -= 1;
            if self.groups[own].rows == 0 {
                self.groups.remove(own);
            }
        }
        // Sums then run in an order that no search or row order can change.
        if self.classifier.params.is_distance_weighted {
            self.groups.sort_unstable_by_key(|group| (group.distance.to_bits(), group.rows));
        }
        (self.nearer, self.tied, self.reached) = Default::default();
        self.nearer_votes.fill(0.0);
        self.tied_rows.fill(0.0);
    }

    /// Returns the class probabilities. `k` must not decrease from one call to the next.
    pub fn compute_probabilities(&mut self, k: usize) -> &[f64] {
        let NeighborClassifier { params, frequencies, .. } = self.classifier;
        let groups = &self.groups;
        let advance =
            |(index, rows): (usize, usize)| (index + 1, rows + groups[index].rows as usize);
        while self.reached.1 < k {
            self.reached = advance(self.reached);
        }
        let kth_distance = groups[self.reached.0 - 1].distance;
        // Relative to the nearest, so nothing overflows, and rows at distance zero take the whole
        // vote.
        let compute_weight = |distance: f64| {
            if params.is_distance_weighted && distance > 0.0 {
                groups[0].distance / distance
            } else {
                1.0
            }
        };
        while let Some(next) = groups
            .get(self.tied.0)
            .filter(|next| next.distance <= kth_distance * (1.0 + TIE_TOLERANCE))
        {
            self.tied_rows[next.class as usize] += f64::from(next.rows);
            self.tied = advance(self.tied);
        }
        while let Some(next) = groups
            .get(self.nearer.0)
            .filter(|next| next.distance < kth_distance * (1.0 - TIE_TOLERANCE))
        {
            self.tied_rows[next.class as usize] -= f64::from(next.rows);
            self.nearer_votes[next.class as usize] +=
                f64::from(next.rows) * compute_weight(next.distance);
            self.nearer = advance(self.nearer);
        }

        // Multiplied by the tie's size, uniform votes are integers, so equal fractions are equal
        // floats.
        let tied = (self.tied.1 - self.nearer.1) as f64;
        let remaining_weight = (k - self.nearer.1) as f64 * compute_weight(kth_distance);
        let mut total = 0.0;
        for ((votes, nearer), tied_rows) in
            self.probabilities.iter_mut().zip(&self.nearer_votes).zip(&self.tied_rows)
        {
            *votes = nearer * tied + tied_rows * remaining_weight;
            total += *votes;
        }
        let shrinkage = params.smoothing / (k as f64 + params.smoothing);
        for (probability, frequency) in self.probabilities.iter_mut().zip(frequencies) {
            // In this form, a smoothing of 0 changes no bit, and an even vote stays even.
            let fraction = *probability / total;
            *probability = fraction + (frequency - fraction) * shrinkage;
        }
        &self.probabilities
    }
}
