//! Equal rows become one point, so that a million copies cost a search no more than one.

use rustc_hash::FxHashSet;

use super::iterate_scrambled;
use crate::data::{Matrix, encode};
use crate::error::{Error, Result, check_values};
use crate::runtime::Job;

/// The ascending row indices of each point.
pub struct PointMembers {
    rows: Vec<u32>,
    /// Where each point's rows start; empty if every point is one row.
    starts: Vec<u32>,
}

impl PointMembers {
    #[inline(always)]
    pub fn get_rows(&self, point: usize) -> &[u32] {
        match self.starts.get(point..point + 2) {
            Some(&[start, end]) => &self.rows[start as usize..end as usize],
            _ => &self.rows[point..=point],
        }
    }

    /// Returns `get_rows(point).len()` without reading the rows.
    #[inline(always)]
    pub fn count_rows(&self, point: usize) -> usize {
        self.starts.get(point..point + 2).map_or(1, |ends| (ends[1] - ends[0]) as usize)
    }

    #[inline(always)]
    pub fn prefetch(&self, point: usize) {
        crate::simd::prefetch(&self.get_rows(point)[..1]);
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn point_count(&self) -> usize {
        self.starts.len().checked_sub(1).unwrap_or(self.rows.len())
    }
}

/// The rows of a row-major matrix, grouped by equality.
#[derive(Default)]
pub struct DuplicateGroups {
    /// Each row's group; empty if rows were not grouped.
    codes: Vec<u32>,
}

impl DuplicateGroups {
    /// Returns the groups and the first row of each. Rows are not grouped if a sample has few
    /// duplicates, which costs a search little and changes no result.
    pub fn find(job: &Job, x: &Matrix) -> Result<(Self, Vec<u32>)> {
        // Among 4 sqrt(n) rows, a row that has c copies on average gives 8 (c - 1) repeats. Evenly
        // spread rows would miss copies that lie together, so each is also compared with the next.
        let sample =
            Vec::from_iter(iterate_scrambled(x.row_count() - 1).take(4 * x.row_count().isqrt()));
        let distinct_count =
            FxHashSet::from_iter(sample.iter().map(|&row| x.get_row_bytes(row))).len();
        let adjacent_count =
            sample.iter().filter(|&&row| x.get_row_bytes(row) == x.get_row_bytes(row + 1)).count();
        if sample.len() - distinct_count < 8 && 2 * adjacent_count <= sample.len() {
            return Ok((Self { codes: Vec::new() }, (0..x.row_count() as u32).collect()));
        }
        let mut codes = vec![0u32; x.row_count()];
        let first_rows =
            encode::factorize(job, |row| x.get_row_bytes(row), x.row_count(), &mut codes)?;
        let first_rows = first_rows.ok_or(Error::InvalidValue)?;
        // Rows that another thread changed meanwhile could leave a group empty.
        check_values(first_rows.iter().zip(0..).all(|(&row, group)| codes[row] == group))?;
        Ok((Self { codes }, first_rows.into_iter().map(|row| row as u32).collect()))
    }

    /// Merges the groups of `rows`, which is not empty, and removes them from `order`.
    pub fn merge_rows(&mut self, rows: &[u32], order: &mut Vec<u32>) {
        if self.codes.is_empty() {
            self.codes.clone_from(order);
        }
        let merged_code = self.codes[rows[0] as usize];
        let mut new_codes = Vec::from_iter(0..order.len() as u32);
        rows.iter().for_each(|&row| new_codes[self.codes[row as usize] as usize] = merged_code);
        self.codes.iter_mut().for_each(|code| *code = new_codes[*code as usize]);
        order.retain(|&row| self.codes[row as usize] != merged_code);
    }

    /// `order` has a row of each point.
    pub fn into_members(self, order: Vec<u32>) -> PointMembers {
        if self.codes.is_empty() {
            return PointMembers { rows: order, starts: Vec::new() };
        }
        let mut next_positions = vec![0u32; self.codes.len()];
        self.codes.iter().for_each(|&group| next_positions[group as usize] += 1);
        let mut starts = vec![0];
        for (point, first) in order.into_iter().enumerate() {
            let size = std::mem::replace(
                &mut next_positions[self.codes[first as usize] as usize],
                starts[point],
            );
            starts.push(starts[point] + size);
        }
        let mut rows = vec![0; self.codes.len()];
        for (row, &group) in (0..).zip(&self.codes) {
            rows[next_positions[group as usize] as usize] = row;
            next_positions[group as usize] += 1;
        }
        PointMembers { rows, starts }
    }
}
