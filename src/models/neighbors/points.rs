//! The index's own copy of the rows, as `f32` wherever that is exact.

use bytemuck::Pod;
use fearless_simd::{dispatch, prelude::*};

use super::space::{Space, are_in_range};
use crate::data::Matrix;
use crate::error::{Result, check_values};
use crate::runtime::memory::AlignedBuffer;
use crate::runtime::{Job, split_range};
use crate::simd::prefetch;

/// Points in a leaf of a tree.
pub const LEAF_SIZE: usize = 16;

pub enum PointValues {
    F64(AlignedBuffer<f64>),
    F32(AlignedBuffer<f32>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    RowMajor,
    /// Leaf by leaf, and within a leaf column by column. The last point repeats to fill the last.
    Leaves,
}

pub struct Points {
    pub values: PointValues,
    pub point_count: usize,
    feature_count: usize,
    layout: Layout,
}

impl Points {
    /// Returns a row-major copy of `x`, embedded in `space` if there is one.
    pub fn copy(job: &Job, x: &Matrix, space: Option<&Space>) -> Result<Self> {
        let values = if x.is_exact_in_f32() && space.is_none() {
            PointValues::F32(copy_rows(job, x, space, |value| value as f32)?)
        } else {
            PointValues::F64(copy_rows(job, x, space, |value| value)?)
        };
        Ok(Self {
            values,
            point_count: x.row_count(),
            feature_count: x.column_count(),
            layout: Layout::RowMajor,
        })
    }

    /// Copies the rows `order` of the row-major `x`.
    pub fn gather(job: &Job, x: &Matrix, order: &[u32], layout: Layout) -> Result<Self> {
        let values = match *x {
            Matrix::F64 { values, column_count: feature_count } => {
                PointValues::F64(gather_rows(job, values, feature_count, order, layout)?)
            }
            Matrix::F32 { values, column_count: feature_count } => {
                PointValues::F32(gather_rows(job, values, feature_count, order, layout)?)
            }
            _ => unreachable!("an index first makes its rows row-major floats"),
        };
        Ok(Self { values, point_count: order.len(), feature_count: x.column_count(), layout })
    }

    /// Requires `Layout::RowMajor`.
    #[inline(always)]
    pub fn as_matrix(&self) -> Matrix<'_> {
        match &self.values {
            PointValues::F64(values) => Matrix::F64 { values, column_count: self.feature_count },
            PointValues::F32(values) => Matrix::F32 { values, column_count: self.feature_count },
        }
    }

    #[inline(always)]
    pub fn read(&self, point: usize, row: &mut [f64]) {
        match &self.values {
            PointValues::F64(values) => self.read_from(values, point, row),
            PointValues::F32(values) => self.read_from(values, point, row),
        }
    }

    #[inline(always)]
    fn read_from<T: Copy + Into<f64>>(&self, values: &[T], point: usize, row: &mut [f64]) {
        if self.layout == Layout::RowMajor {
            row.iter_mut()
                .zip(&values[point * self.feature_count..])
                .for_each(|(target, &x)| *target = x.into());
        } else {
            let block =
                &values.as_chunks::<LEAF_SIZE>().0[point / LEAF_SIZE * self.feature_count..];
            row.iter_mut()
                .zip(block)
                .for_each(|(target, lanes)| *target = lanes[point % LEAF_SIZE].into());
        }
    }

    /// Returns the length from an embedded `query` to `point`. `row` is scratch space.
    #[inline(always)]
    pub fn compute_length<S: Simd>(
        &self,
        simd: S,
        space: &Space,
        point: usize,
        query: &[f64],
        row: &mut [f64],
    ) -> f64 {
        self.read(point, row);
        space.embed(simd, row);
        space.compute_length(simd, row, query)
    }
}

fn copy_rows<T: Pod + Send>(
    job: &Job,
    x: &Matrix,
    space: Option<&Space>,
    convert: impl Fn(f64) -> T + Sync,
) -> Result<AlignedBuffer<T>> {
    let feature_count = x.column_count();
    let mut values = AlignedBuffer::zeroed(x.row_count() * x.column_count())?;
    let task_size = job.choose_rows_per_task(x.row_count(), 8 * feature_count);
    job.map(
        split_range(0..x.row_count(), task_size).zip(values.chunks_mut(task_size * feature_count)),
        |(rows, out)| {
            let (mut buffer, mut embedded) = (Vec::new(), Vec::new());
            for (rows, out) in
                split_range(rows, x.choose_rows_per_block()).zip(out.chunks_mut(x.choose_rows_per_block() * feature_count))
            {
                let mut block = x.read(rows, &mut buffer);
                if let Some(space) = space {
                    dispatch!(job.simd_level, simd => space.validate_and_embed(simd, block, &mut embedded))?;
                    block = &embedded;
                }
                out.iter_mut().zip(block).for_each(|(target, &value)| *target = convert(value));
            }
            Ok(())
        },
    )?;
    Ok(values)
}

/// Checks the copy, since another thread may have changed `values` after they were checked.
fn gather_rows<T: Pod + Send + Sync + Into<f64>>(
    job: &Job,
    values: &[T],
    feature_count: usize,
    order: &[u32],
    layout: Layout,
) -> Result<AlignedBuffer<T>> {
    let block_size = if layout == Layout::Leaves { LEAF_SIZE } else { 1 };
    let mut gathered =
        AlignedBuffer::zeroed(order.len().next_multiple_of(block_size) * feature_count)?;
    let row = |position: usize| {
        &values[order[position.min(order.len() - 1)] as usize * feature_count..][..feature_count]
    };
    let task_size =
        job.choose_rows_per_task(order.len(), 4 * feature_count + 40).next_multiple_of(block_size);
    job.map(gathered.chunks_mut(task_size * feature_count).enumerate(), |(task, out)| {
        let mut is_valid = true;
        for (first, out) in (task * task_size..)
            .step_by(block_size)
            .zip(out.chunks_exact_mut(block_size * feature_count))
        {
            for lane in 0..block_size {
                prefetch(&row(first + lane + 8)[..feature_count.min(32)]);
                match layout {
                    Layout::RowMajor => out.copy_from_slice(row(first)),
                    Layout::Leaves => {
                        let columns = out.as_chunks_mut::<LEAF_SIZE>().0.iter_mut();
                        columns
                            .zip(row(first + lane))
                            .for_each(|(targets, &value)| targets[lane] = value);
                    }
                }
            }
            is_valid &= dispatch!(job.simd_level, _ => are_in_range(out));
        }
        check_values(is_valid)
    })?;
    Ok(gathered)
}
