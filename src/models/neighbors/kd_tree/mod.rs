//! A kd-tree, searched eight boxes at a time.
//!
//! `arrange_points` orders the points by recursive median splits, such that every aligned range of
//! a power of two is a cell of the tree. No node is stored: a leaf is a range of points, eight
//! leaves form a box of the next level, and so on. Each has its exact bounding box, which prunes
//! far better than a splitting plane where the data fills only part of the space.

mod arrange;
mod kth_smallest;
mod search;

pub use arrange::arrange_points;
pub use search::TreeSearch;

use super::points::{LEAF_SIZE, PointValues, Points};
use super::space::Space;
use crate::error::Result;
use crate::math::scaling::compute_scale_factor;
use crate::runtime::Job;

/// Boxes in a box of the next level.
const FANOUT: usize = 8;

/// The extent of eight boxes in one column.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct BoxBounds {
    low: [f64; FANOUT],
    high: [f64; FANOUT],
}

struct Level {
    box_count: usize,
    /// For each eight boxes, one for each column.
    box_bounds: Vec<BoxBounds>,
}

pub struct KdTree {
    /// From the leaves up to a level of at most eight boxes.
    levels: Vec<Level>,
    /// The embedded points, if they differ from the stored ones.
    embedded: Option<Points>,
    /// A power of two that keeps typical squared lengths in range, and the scales times it.
    unit: f64,
    scales: Vec<f64>,
    is_scaled: bool,
}

impl KdTree {
    /// `points` must be in the order of `arrange_points`.
    pub fn new(
        job: &Job,
        points: &Points,
        embedded: Option<Points>,
        space: &Space,
    ) -> Result<Self> {
        let feature_count = space.feature_count();
        let leaf_count = points.point_count.div_ceil(LEAF_SIZE);
        let mut levels = vec![match &embedded.as_ref().unwrap_or(points).values {
            PointValues::F64(values) => {
                Level::from_extents(job, leaf_count, feature_count, |leaf, j| {
                    compute_leaf_extent(values, feature_count, leaf, j)
                })?
            }
            PointValues::F32(values) => {
                Level::from_extents(job, leaf_count, feature_count, |leaf, j| {
                    compute_leaf_extent(values, feature_count, leaf, j)
                })?
            }
        }];
        while let Some(below) = levels.last().filter(|level| level.box_count > FANOUT) {
            levels.push(Level::from_extents(
                job,
                below.box_count.div_ceil(FANOUT),
                feature_count,
                |group, j| {
                    let box_bounds = &below.box_bounds[group * feature_count + j];
                    compute_extent([box_bounds.low, box_bounds.high].as_flattened().iter().copied())
                },
            )?);
        }

        let middle =
            &levels[0].box_bounds[leaf_count / 2 / FANOUT * feature_count..][..feature_count];
        let spreads = middle
            .iter()
            .zip(&space.scales)
            .map(|(box_bounds, scale)| (box_bounds.high[0] - box_bounds.low[0]) * scale);
        let unit = compute_scale_factor(spreads.fold(0.0, f64::max));
        let unit = if space.standardization.is_none() && embedded.is_none() { unit } else { 1.0 };
        let scales = Vec::from_iter(space.scales.iter().map(|scale| scale * unit));
        Ok(Self {
            levels,
            embedded,
            unit,
            is_scaled: scales.iter().any(|&scale| scale != 1.0),
            scales,
        })
    }
}

impl Level {
    /// `get_extent` is called with a box and a column. The last box repeats to fill its eight.
    fn from_extents(
        job: &Job,
        box_count: usize,
        feature_count: usize,
        get_extent: impl Fn(usize, usize) -> (f64, f64) + Sync,
    ) -> Result<Self> {
        let group_count = box_count.div_ceil(FANOUT);
        let mut box_bounds = vec![
            BoxBounds { low: [0.0; FANOUT], high: [0.0; FANOUT] };
            group_count * feature_count
        ];
        let task_size =
            job.choose_rows_per_task(group_count, 4 * FANOUT * LEAF_SIZE * feature_count);
        job.map(
            box_bounds.chunks_mut(task_size * feature_count).enumerate(),
            |(task, box_bounds)| {
                for (group, box_bounds) in
                    (task * task_size..).zip(box_bounds.chunks_mut(feature_count))
                {
                    for lane in 0..FANOUT {
                        let index = (group * FANOUT + lane).min(box_count - 1);
                        for (column, box_bounds) in box_bounds.iter_mut().enumerate() {
                            (box_bounds.low[lane], box_bounds.high[lane]) =
                                get_extent(index, column);
                        }
                    }
                }
                Ok(())
            },
        )?;
        Ok(Self { box_count, box_bounds })
    }
}

fn compute_leaf_extent<T: Copy + Into<f64>>(
    values: &[T],
    feature_count: usize,
    leaf: usize,
    column: usize,
) -> (f64, f64) {
    compute_extent(
        values.as_chunks::<LEAF_SIZE>().0[leaf * feature_count + column]
            .iter()
            .map(|&value| value.into()),
    )
}

fn compute_extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
        (if value < low { value } else { low }, if value > high { value } else { high })
    })
}
