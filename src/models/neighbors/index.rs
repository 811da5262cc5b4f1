//! The search index, which validates queries and runs them on a kd-tree or a screen.
//!
//! Both searches prune by lengths between vectors, which do not give a zero vector's cosine
//! distance. So indexed zero vectors form one last point that neither search holds, and which is
//! merged into each result.

use std::ops::Range;

use fearless_simd::dispatch;

use super::algorithm_choice;
use super::duplicates::{DuplicateGroups, PointMembers};
use super::kd_tree::{self, KdTree};
use super::nearest::{NeighborCollector, Neighbors, SearchRequest};
use super::points::{Layout, Points};
use super::screen::{self, Screen};
use super::space::{Metric, Space, ZERO_VECTOR_DISTANCE};
use crate::data::Matrix;
use crate::error::{Error, Result, check_argument};
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};

/// Memory estimates, for the indices of the zero vectors, the codes or bounding boxes, the
/// permutations and duplicate groups, and the candidates of a query.
const ZERO_VECTOR_BYTES_PER_ROW: usize = 12;
const SEARCH_BYTES_PER_VALUE: usize = 2;
const BUILD_BYTES_PER_ROW: usize = 48;
const QUERY_BYTES_PER_NEIGHBOR: usize = 256;

/// A kd-tree query visits roughly `VISITS_PER_NEIGHBOR * (k + EXTRA_NEIGHBOR_COUNT)` points,
/// doubled for every two features, at most `MAX_VISIT_DOUBLING_COUNT` times.
const VISITS_PER_NEIGHBOR: usize = 8;
const EXTRA_NEIGHBOR_COUNT: usize = 8;
const MAX_VISIT_DOUBLING_COUNT: usize = 20;

/// The screen scores roughly this many points in the time of one exact distance.
const SCREEN_SPEEDUP: usize = 8;

/// The overhead of visiting a point, and of selecting a neighbor.
const OPERATIONS_PER_VISIT: usize = 4;
const OPERATIONS_PER_NEIGHBOR: usize = 200;

/// Limits on a batch of kd-tree queries, in values (1 MiB) and in queries, so that it stays in
/// cache.
const MAX_TREE_BATCH_VALUE_COUNT: usize = 1 << 17;
const MAX_TREE_BATCH_SIZE: usize = 32_768;

/// Bounds the duration of a task that is enlarged so that its queries can be sorted.
const MAX_TREE_TASK_OPERATIONS: usize = 1 << 30;

/// The number of kd-tree queries between two checks for an interrupt.
const INTERRUPT_CHECK_INTERVAL: usize = 16;

/// A kd-tree task is enlarged for sorting only if it is within this ratio of
/// `MIN_SORTED_BATCH_SIZE`, or if the queries fill this many sorted batches.
const SORTED_TASK_RATIO: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Selects the algorithm with the lower estimated query time.
    Auto,
    Brute,
    KdTree,
}

/// The minimum number of queries for which sorting them by leaf saves time in the kd-tree.
pub(super) const MIN_SORTED_BATCH_SIZE: usize = 1024;

enum Search {
    KdTree(KdTree),
    Screen(Screen),
}

/// The data that both searches read to compute exact distances.
pub(super) struct IndexedRows {
    pub space: Space,
    pub points: Points,
    pub members: PointMembers,
}

pub struct Index {
    pub(super) data: IndexedRows,
    search: Search,
    /// The values of the last point, if that is the point of the zero vectors.
    zero_vector: Option<Vec<f64>>,
}

impl Index {
    /// Builds an index of the rows of `x`. `k` is the neighbor count to optimize for.
    pub fn new(
        job: &Job,
        x: &Matrix,
        space: Space,
        algorithm: Algorithm,
        k: usize,
    ) -> Result<Self> {
        check_argument(
            x.column_count() == space.feature_count() && x.row_count() > 0,
            "x must have at least one row, and one column for each feature of the space",
        )?;
        check_argument((1..=u32::MAX as usize).contains(&k), "k must be from 1 to 2^32 - 1")?;
        let is_valid = space
            .standardization
            .as_ref()
            .is_none_or(|(means, scales)| [means.len(), scales.len()] == [x.column_count(); 2]);
        check_argument(is_valid, "standardization must have a mean and a scale for each column")?;
        check_argument(x.row_count() < u32::MAX as usize, "x must have fewer than 2^32 - 1 rows")?;
        let row_major = (!matches!(x, Matrix::F64 { .. } | Matrix::F32 { .. }))
            .then(|| Points::copy(job, x, None))
            .transpose()?;
        let row_major = row_major.as_ref().map(Points::as_matrix);
        let x = row_major.as_ref().unwrap_or(x);
        if space.metric == Metric::Cosine {
            check_available_memory(ZERO_VECTOR_BYTES_PER_ROW * x.row_count())?;
        }
        let zero_rows = space.validate_rows(job, x)?;

        // One copy and its codes or boxes, and two more copies for a tree of unit vectors.
        let copy_bytes = if x.is_exact_in_f32() { size_of::<f32>() } else { size_of::<f64>() };
        let bytes_per_value = copy_bytes
            + SEARCH_BYTES_PER_VALUE
            + 2 * size_of::<f64>()
                * usize::from(space.metric == Metric::Cosine && algorithm == Algorithm::KdTree);
        check_available_memory(
            x.row_count() * (bytes_per_value * x.column_count() + BUILD_BYTES_PER_ROW),
        )?;
        let (mut groups, mut order) = DuplicateGroups::find(job, x)?;
        let mut zero_row = zero_rows.first().copied();
        if zero_row.is_some() {
            groups.merge_rows(&zero_rows, &mut order);
        }
        let zero_vector = zero_row.map(|row| {
            let mut values = vec![0.0; x.column_count()];
            x.copy_row(row as usize, &mut values);
            values
        });
        if order.is_empty() {
            // A search cannot be empty. Its results are ignored if all rows are zero vectors.
            order.extend(zero_row.take());
        }
        let uses_tree = match algorithm {
            Algorithm::Auto => algorithm_choice::is_tree_faster(job, x, &order, &space, k)?,
            requested => requested == Algorithm::KdTree,
        };
        let (points, search) = if uses_tree {
            let (points, tree) = build_tree(job, x, &mut order, &space)?;
            (points, Search::KdTree(tree))
        } else {
            let cells = screen::partition_cells(job, x, &mut order, &space, k)?;
            let points = Points::gather(job, x, &order, Layout::RowMajor)?;
            let screen = Screen::new(job, &points, &space, cells)?;
            (points, Search::Screen(screen))
        };
        order.extend(zero_row);
        let members = groups.into_members(order);
        Ok(Self { data: IndexedRows { space, points, members }, search, zero_vector })
    }

    pub fn space(&self) -> &Space {
        &self.data.space
    }

    pub fn row_count(&self) -> usize {
        self.data.members.row_count()
    }

    pub fn algorithm(&self) -> Algorithm {
        if matches!(self.search, Search::KdTree(_)) { Algorithm::KdTree } else { Algorithm::Brute }
    }

    pub fn is_exact_in_f32(&self) -> bool {
        self.data.points.as_matrix().is_exact_in_f32()
    }

    /// Writes the original rows, in their original order.
    pub fn export_rows<T>(&self, output: &mut [T], convert: impl Fn(f64) -> T) {
        let mut values = vec![0.0; self.space().feature_count()];
        for point in 0..self.data.members.point_count() {
            match &self.zero_vector {
                Some(zero_vector) if point == self.data.points.point_count => {
                    values.copy_from_slice(zero_vector)
                }
                _ => self.data.points.read(point, &mut values),
            }
            for &row in self.data.members.get_rows(point) {
                let outputs = output[row as usize * values.len()..].iter_mut();
                outputs.zip(&values).for_each(|(target, &value)| *target = convert(value));
            }
        }
    }

    /// Estimates the arithmetic operations in one query.
    pub fn estimate_cost(&self, k: usize) -> usize {
        let point_count = self.data.points.point_count;
        let feature_count = self.space().feature_count();
        let visit_count = match self.search {
            Search::KdTree(_) => {
                let doubling_count = (feature_count / 2).min(MAX_VISIT_DOUBLING_COUNT);
                (VISITS_PER_NEIGHBOR * (k + EXTRA_NEIGHBOR_COUNT))
                    .saturating_mul(1 << doubling_count)
                    .min(point_count)
            }
            Search::Screen(_) => point_count / SCREEN_SPEEDUP,
        };
        visit_count * (feature_count + OPERATIONS_PER_VISIT) + OPERATIONS_PER_NEIGHBOR * k
    }

    /// Returns the number of queries that are sorted together. A larger batch has better locality.
    fn choose_tree_batch_size(&self) -> usize {
        (MAX_TREE_BATCH_VALUE_COUNT / self.space().feature_count()).clamp(1, MAX_TREE_BATCH_SIZE)
    }

    /// Returns the number of queries in one task.
    pub(super) fn select_task_size(&self, job: &Job, query_count: usize, k: usize) -> usize {
        let size_by_cost = job.choose_rows_per_task(query_count, self.estimate_cost(k));
        match &self.search {
            Search::KdTree(_)
                if size_by_cost < MIN_SORTED_BATCH_SIZE / SORTED_TASK_RATIO
                    && query_count < SORTED_TASK_RATIO * MIN_SORTED_BATCH_SIZE =>
            {
                size_by_cost
            }
            Search::KdTree(_) => size_by_cost.max(
                job.choose_balanced_task_size(
                    query_count,
                    self.choose_tree_batch_size()
                        .min(1 + MAX_TREE_TASK_OPERATIONS / self.estimate_cost(k)),
                ),
            ),
            // Each batch reads all rows once, so batches are as large as load balancing allows.
            Search::Screen(screen) => size_by_cost
                .max(job.choose_balanced_task_size(query_count, screen.choose_batch_size(k))),
        }
    }

    /// Writes the `k` nearest rows of each query, by distance and then by row.
    pub fn query(
        &self,
        job: &Job,
        queries: &Matrix,
        k: usize,
        distances: &mut [f64],
        indices: &mut [i64],
    ) -> Result<()> {
        self.check_query(queries, k)?;
        check_argument(
            [distances.len(), indices.len()] == [queries.row_count() * k; 2],
            "distances and indices must each have k elements for each query",
        )?;
        let task_size = self.select_task_size(job, queries.row_count(), k);
        let outputs = distances.chunks_mut(task_size * k).zip(indices.chunks_mut(task_size * k));
        job.map(
            split_range(0..queries.row_count(), task_size).zip(outputs),
            |(rows, (distances, indices))| {
                let first_query = rows.start;
                let mut tied_rows = Vec::new();
                self.search(
                    job,
                    queries,
                    rows,
                    SearchRequest { k, tolerance: 0.0 },
                    |query, neighbors| {
                        let output_range = (query - first_query) * k..(query - first_query + 1) * k;
                        let mut outputs = distances[output_range.clone()]
                            .iter_mut()
                            .zip(&mut indices[output_range]);
                        let Neighbors::Points(neighbors) = neighbors else {
                            for (row, (distance, index)) in (0..).zip(outputs) {
                                (*distance, *index) = (ZERO_VECTOR_DISTANCE, row);
                            }
                            return;
                        };
                        for group in neighbors.chunk_by(|a, b| a.distance == b.distance) {
                            let mut rows = self.data.members.get_rows(group[0].point);
                            if group.len() > 1 {
                                tied_rows.clear();
                                let members =
                                    group.iter().map(|tie| self.data.members.get_rows(tie.point));
                                members.for_each(|rows| {
                                    tied_rows.extend(rows.iter().take(outputs.len()))
                                });
                                tied_rows.sort_unstable();
                                rows = &tied_rows;
                            }
                            for (&row, (distance, index)) in rows.iter().zip(&mut outputs) {
                                (*distance, *index) = (group[0].distance, row.into());
                            }
                        }
                    },
                )
            },
        )
        .map(drop)
    }

    pub(super) fn check_query(&self, queries: &Matrix, k: usize) -> Result<()> {
        check_argument(
            queries.column_count() == self.space().feature_count(),
            "queries must have the same column count as the indexed rows",
        )?;
        check_argument(
            (1..=self.row_count()).contains(&k),
            "k must be from 1 to the number of indexed rows",
        )?;
        check_available_memory(QUERY_BYTES_PER_NEIGHBOR * k)
    }

    /// Calls `consume` with the index and the neighbors of each of the `rows` of `queries`.
    pub(super) fn search(
        &self,
        job: &Job,
        queries: &Matrix,
        rows: Range<usize>,
        request: SearchRequest,
        mut consume: impl FnMut(usize, Neighbors),
    ) -> Result<()> {
        let members = &self.data.members;
        let zero_point = self.zero_vector.as_ref().map(|_| members.point_count() - 1);
        let nonzero_count =
            self.row_count() - zero_point.map_or(0, |point| members.count_rows(point));
        let nonzero_request = SearchRequest { k: request.k.min(nonzero_count.max(1)), ..request };
        let mut merged = NeighborCollector::default();
        let mut emit_result =
            |query: usize, is_zero_vector: bool, nearest: &mut NeighborCollector| {
                if is_zero_vector || nonzero_count == 0 {
                    consume(query, Neighbors::AllRows);
                } else if nearest.radius == f64::INFINITY {
                    return Err(Error::Overflow { row: query });
                } else if let Some(point) = zero_point {
                    merged.reset(request);
                    merged.neighbors.extend_from_slice(&nearest.neighbors);
                    merged.insert(ZERO_VECTOR_DISTANCE, point);
                    merged.sort_and_prune(members);
                    consume(query, Neighbors::Points(&merged.neighbors));
                } else {
                    consume(query, Neighbors::Points(&nearest.neighbors));
                }
                Ok(())
            };
        let (mut buffer, mut embedded) = (Vec::new(), Vec::new());
        match &self.search {
            Search::KdTree(tree) => {
                let mut tree_search = kd_tree::TreeSearch::new(tree, &self.data, nonzero_request);
                for batch in split_range(rows, self.choose_tree_batch_size()) {
                    let zero_queries = self.prepare_queries(
                        job,
                        queries.read(batch.clone(), &mut buffer),
                        &mut embedded,
                    )?;
                    let get_query = |index: usize| {
                        &embedded[index * queries.column_count()..][..queries.column_count()]
                    };
                    let mut order = Vec::new();
                    if batch.len() >= MIN_SORTED_BATCH_SIZE {
                        order.extend((0..batch.len()).map(|i| {
                            (tree_search.find_nearby_leaf(job, get_query(i)) as u32, i as u32)
                        }));
                        order.sort_unstable_by_key(|&(leaf, _)| leaf);
                    }
                    for position in 0..batch.len() {
                        if position % INTERRUPT_CHECK_INTERVAL == INTERRUPT_CHECK_INTERVAL - 1 {
                            job.check_interrupt()?;
                        }
                        let index =
                            order.get(position).map_or(position, |&(_, index)| index as usize);
                        let is_zero_vector = zero_queries.binary_search(&index).is_ok();
                        emit_result(
                            batch.start + index,
                            is_zero_vector,
                            tree_search.search(job, get_query(index)),
                        )?;
                    }
                }
            }
            Search::Screen(screen) => {
                let mut scan = screen::Scan::new(screen, &self.data, nonzero_request);
                for batch in split_range(rows, screen.choose_batch_size(request.k)) {
                    let zero_queries = self.prepare_queries(
                        job,
                        queries.read(batch.clone(), &mut buffer),
                        &mut embedded,
                    )?;
                    scan.search(job, &embedded, &mut |index, nearest| {
                        let is_zero_vector = zero_queries.binary_search(&index).is_ok();
                        emit_result(batch.start + index, is_zero_vector, nearest)
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Validates `queries`, writes them to `embedded`, and returns the indices of the zero vectors.
    ///
    /// A search could prune nothing for a zero vector. Each is replaced by an indexed point, whose
    /// result is discarded: that costs one ordinary query, and keeps the results in order.
    fn prepare_queries(
        &self,
        job: &Job,
        queries: &[f64],
        embedded: &mut Vec<f64>,
    ) -> Result<Vec<usize>> {
        let IndexedRows { space, points, .. } = &self.data;
        job.check_interrupt()?;
        dispatch!(job.simd_level, simd => space.validate_and_embed(simd, queries, embedded))?;
        let zero_queries = space.find_zero_vectors(embedded);
        for &index in &zero_queries {
            let query = &mut embedded[index * space.feature_count()..][..space.feature_count()];
            points.read(0, query);
            dispatch!(job.simd_level, simd => space.embed(simd, query));
        }
        Ok(zero_queries)
    }
}

/// Permutes `order` into leaf order, and returns the points in that order and their tree.
pub(super) fn build_tree(
    job: &Job,
    x: &Matrix,
    order: &mut [u32],
    space: &Space,
) -> Result<(Points, KdTree)> {
    let embedded =
        (space.metric == Metric::Cosine).then(|| Points::copy(job, x, Some(space))).transpose()?;
    let embedded = embedded.as_ref().map(Points::as_matrix);
    kd_tree::partition_points(job, embedded.as_ref().unwrap_or(x), order, space)?;
    let embedded = embedded
        .map(|embedded| Points::gather(job, &embedded, order, Layout::Leaves))
        .transpose()?;
    let points = Points::gather(job, x, order, Layout::Leaves)?;
    let tree = KdTree::new(job, &points, embedded, space)?;
    Ok((points, tree))
}
