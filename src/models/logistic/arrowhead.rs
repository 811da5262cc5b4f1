//! Block arrowhead matrices: the storage format of every Hessian and Gram matrix of a design.
//!
//! A row has one level of each factor, so the product of two indicators of one factor is 0. With
//! the levels of the diagonal factor first, a Hessian is
//!
//! ```text
//! | D  C' |    D is block diagonal: one block per level, with one row per output.
//! | C  A  |    A, the corner, is dense: all other terms, output by output.
//! ```
//!
//! Its Cholesky factor has the same form, with the factor of the Schur complement A - C D⁻¹ C' as
//! its corner. Time and memory are linear in the level count. Without a diagonal factor, only A
//! remains.

use std::ops::{Index, IndexMut};

use super::design::Design;
use super::vector::add_scaled;
use crate::error::{Error, Result};
use crate::math::linalg::{
    Cholesky, Mat, allocate_zeros, build_matrix, multiply_matrices, multiply_vector,
};
use crate::runtime::Job;

/// The number of panel columns that are factored between two checks for cancellation.
const CHECKPOINT_INTERVAL: usize = 256;
/// The floor on the denominator of a pivot ratio. A diagonal entry that has underflowed has the
/// squared pivot `MIN_SQUARED_PIVOT`, so its ratio is near 0.
const MIN_DIAGONAL_ENTRY: f64 = 1e20 * Cholesky::MIN_SQUARED_PIVOT;

/// Maps coefficient indices, `output * term_count + term`, to the parts of an arrowhead matrix.
#[derive(Clone, Copy)]
pub struct Layout {
    corner_term_count: usize,
    level_count: usize,
    output_count: usize,
}

impl Layout {
    pub fn new(design: &Design, output_count: usize) -> Self {
        Self {
            corner_term_count: design.count_corner_terms(),
            level_count: design.diagonal_term_count,
            output_count,
        }
    }

    /// The order of the matrix.
    pub fn size(self) -> usize {
        self.output_count * (self.corner_term_count + self.level_count)
    }

    /// The order of A.
    pub fn corner_size(self) -> usize {
        self.output_count * self.corner_term_count
    }

    /// The order of one level's block of D; 0 if there are no levels.
    pub fn block_size(self) -> usize {
        self.output_count * self.level_count.min(1)
    }

    /// The length of a panel column.
    pub fn panel_height(self) -> usize {
        self.block_size() + self.corner_size()
    }

    /// Returns the coefficient's level (`None` in the corner) and its row in a panel.
    pub fn locate_coefficient(self, index: usize) -> (Option<usize>, usize) {
        let term_count = self.corner_term_count + self.level_count;
        let (output, term) = (index / term_count, index % term_count);
        match term.checked_sub(self.corner_term_count) {
            None => (None, self.block_size() + output * self.corner_term_count + term),
            level => (level, output),
        }
    }

    /// Splits a vector into the entries of the levels, level by level, and those of the corner.
    fn split_vector(self, vector: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut levels = vec![0.0; self.level_count * self.output_count];
        let mut corner = Vec::with_capacity(self.corner_size());
        for (output, values) in vector.chunks(self.corner_term_count + self.level_count).enumerate()
        {
            corner.extend(&values[..self.corner_term_count]);
            for (level, value) in values[self.corner_term_count..].iter().enumerate() {
                levels[level * self.output_count + output] = *value;
            }
        }
        (levels, corner)
    }

    /// The inverse of `split_vector`.
    fn merge_vector(self, levels: &[f64], corner: &[f64], vector: &mut [f64]) {
        let term_count = (self.corner_term_count + self.level_count).max(1);
        for (output, values) in vector.chunks_mut(term_count).enumerate() {
            let (corner_values, level_values) = values.split_at_mut(self.corner_term_count);
            corner_values.copy_from_slice(
                &corner[output * self.corner_term_count..][..self.corner_term_count],
            );
            for (level, value) in level_values.iter_mut().enumerate() {
                *value = levels[level * self.output_count + output];
            }
        }
    }
}

/// A symmetric block arrowhead matrix. An index must be a pair of coefficients of the same term.
#[derive(Clone)]
pub struct Arrowhead {
    layout: Layout,
    /// The panels of all levels, concatenated horizontally: each a block of D above its columns of
    /// C.
    panels: Mat,
    corner: Mat,
}

impl Arrowhead {
    pub fn zeros(job: &Job, layout: Layout) -> Result<Self> {
        let panels =
            allocate_zeros(job, layout.panel_height(), layout.size() - layout.corner_size())?;
        Ok(Self {
            layout,
            panels,
            corner: allocate_zeros(job, layout.corner_size(), layout.corner_size())?,
        })
    }

    /// Converts one Gram matrix of `design` from the packed form of `PassSums::grams`.
    pub fn from_gram(job: &Job, design: &Design, mut gram: Mat) -> Result<Self> {
        let layout = Layout::new(design, 1);
        let Layout { corner_term_count, level_count, .. } = layout;
        let panels = build_matrix(job, (layout.panel_height(), level_count), |row, level| {
            gram[(corner_term_count + level, row.checked_sub(1).unwrap_or(corner_term_count))]
        })?;
        gram.truncate(corner_term_count, corner_term_count);
        Ok(Self { layout, panels, corner: gram })
    }

    /// Adds `sign` times a packed Gram matrix to the block (`row_output`, `column_output`).
    pub fn add_gram(&mut self, row_output: usize, column_output: usize, sign: f64, gram: &Mat) {
        let Layout { corner_term_count: term_count, level_count, output_count } = self.layout;
        let first_row = row_output * term_count;
        let first_column = column_output * term_count;
        let mut block =
            self.corner.as_mut().submatrix_mut(first_row, first_column, term_count, term_count);
        block += gram.get(..term_count, ..term_count) * sign;
        for level in 0..level_count {
            let level_term = term_count + level;
            let entries = self.panels.col_as_slice_mut(level * output_count + column_output);
            entries[row_output] += sign * gram[(level_term, term_count)];
            let cross_entries = &mut entries[output_count + first_row..][..term_count];
            for (term, entry) in cross_entries.iter_mut().enumerate() {
                *entry += sign * gram[(level_term, term)];
            }
        }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn scale_entries(&self, factor: f64) -> Self {
        Self { panels: &self.panels * factor, corner: &self.corner * factor, ..*self }
    }

    pub fn multiply_vector(&self, vector: &[f64]) -> Vec<f64> {
        if self.layout.level_count == 0 {
            return multiply_vector(self.corner.as_ref(), vector);
        }
        let block_size = self.layout.block_size();
        let (levels, corner) = self.layout.split_vector(vector);
        let cross = self.panels.get(block_size.., ..);
        let mut level_products = multiply_vector(cross.transpose(), &corner);
        let blocks = level_products.chunks_mut(block_size).zip(levels.chunks(block_size));
        for (level, (products, values)) in blocks.enumerate() {
            for (output, &value) in values.iter().enumerate() {
                add_scaled(products, value, self.panels.col_as_slice(level * block_size + output));
            }
        }
        let mut corner_products = multiply_vector(self.corner.as_ref(), &corner);
        add_scaled(&mut corner_products, 1.0, &multiply_vector(cross, &levels));
        let mut products = vec![0.0; vector.len()];
        self.layout.merge_vector(&level_products, &corner_products, &mut products);
        products
    }

    /// Returns whether the entry is in `panels` rather than `corner`, and its index there.
    fn locate_entry(&self, (row, column): (usize, usize)) -> (bool, (usize, usize)) {
        let block_size = self.layout.block_size();
        let (_, row) = self.layout.locate_coefficient(row);
        match self.layout.locate_coefficient(column) {
            (Some(level), column) => (true, (row, level * block_size + column)),
            (None, column) => (false, (row - block_size, column - block_size)),
        }
    }
}

impl Index<(usize, usize)> for Arrowhead {
    type Output = f64;

    fn index(&self, entry: (usize, usize)) -> &f64 {
        let (is_in_panels, entry) = self.locate_entry(entry);
        if is_in_panels { &self.panels[entry] } else { &self.corner[entry] }
    }
}

impl IndexMut<(usize, usize)> for Arrowhead {
    fn index_mut(&mut self, entry: (usize, usize)) -> &mut f64 {
        let (is_in_panels, entry) = self.locate_entry(entry);
        if is_in_panels { &mut self.panels[entry] } else { &mut self.corner[entry] }
    }
}

/// R, where R'R is the inverse of an arrowhead matrix. Both parts have a column per coefficient.
pub struct InverseRoot {
    /// One row for each coefficient of the corner.
    pub dense_rows: Mat,
    /// Each level has `block_size` rows that are 0 outside that level's columns. Row i packs the
    /// i-th row of every level.
    pub level_rows: Mat,
}

/// The lower triangular L, where L L' is an `Arrowhead`.
pub struct ArrowheadCholesky {
    pub layout: Layout,
    /// In the format of `Arrowhead::panels`.
    pub panels: Mat,
    /// The factor of the Schur complement.
    pub corner: Cholesky,
}

impl ArrowheadCholesky {
    /// Factors `matrix`, with the smallest of `Cholesky::DIAGONAL_JITTERS` that succeeds.
    pub fn new(job: &Job, matrix: &Arrowhead) -> Result<Self> {
        let layout = matrix.layout;
        if layout.level_count == 0 {
            let corner = Cholesky::new(job, &matrix.corner)?;
            return Ok(Self { layout, panels: Mat::new(), corner });
        }
        for jitter in Cholesky::DIAGONAL_JITTERS {
            match Self::factor_with_jitter(job, matrix, jitter) {
                Err(Error::NoConvergence) => {}
                result => return result,
            }
        }
        Err(Error::NoConvergence)
    }

    /// Factors `matrix` with its diagonal multiplied by 1 + `jitter`.
    fn factor_with_jitter(job: &Job, matrix: &Arrowhead, jitter: f64) -> Result<Self> {
        let layout = matrix.layout;
        let block_size = layout.block_size();
        let mut panels = allocate_zeros(job, matrix.panels.nrows(), matrix.panels.ncols())?;
        let mut entries = vec![0.0; panels.nrows()];
        for column in 0..panels.ncols() {
            if column.is_multiple_of(CHECKPOINT_INTERVAL) {
                job.check_interrupt()?;
            }
            let row = column % block_size;
            entries.copy_from_slice(matrix.panels.col_as_slice(column));
            entries[row] += jitter * entries[row] + Cholesky::MIN_SQUARED_PIVOT;
            for previous_column in column - row..column {
                let previous = &panels.col_as_slice(previous_column)[row..];
                add_scaled(&mut entries[row..], -previous[0], previous);
            }
            let pivot = entries[row].sqrt();
            if !(pivot > 0.0 && pivot.is_finite()) {
                return Err(Error::NoConvergence);
            }
            add_scaled(&mut panels.col_as_slice_mut(column)[row..], pivot.recip(), &entries[row..]);
        }
        let cross = panels.get(block_size.., ..);
        let cross_product = multiply_matrices(job, cross, cross.transpose())?;
        let schur_complement = build_matrix(job, cross_product.shape(), |i, j| {
            let inflation = if i == j { 1.0 + jitter } else { 1.0 };
            matrix.corner[(i, j)] * inflation - cross_product[(i, j)]
        })?;
        Ok(Self { layout, corner: Cholesky::new(job, &schur_complement)?, panels })
    }

    /// Overwrites `vector` with (L L')⁻¹ `vector`. Any `level_multipliers` multiply D⁻¹ in that
    /// inverse, and leave D⁻¹ C' and the Schur complement unchanged.
    pub fn solve_in_place(&self, vector: &mut [f64], level_multipliers: &[f64]) {
        if self.layout.level_count == 0 {
            return self.corner.solve(vector);
        }
        let block_size = self.layout.block_size();
        let (mut levels, mut corner) = self.layout.split_vector(vector);
        // Forward substitution in the blocks of the levels.
        for column in 0..levels.len() {
            let block = &self.panels.col_as_slice(column)[column % block_size..block_size];
            levels[column] /= block[0];
            let solved = levels[column];
            add_scaled(&mut levels[column + 1..], -solved, &block[1..]);
        }
        add_scaled(&mut corner, -1.0, &multiply_vector(self.panels.get(block_size.., ..), &levels));
        self.corner.solve(&mut corner);
        self.back_substitute_levels(levels, &corner, level_multipliers, vector);
    }

    /// Completes the solution of L' `solution` = b, from b's `levels` and the solved `corner`.
    pub fn back_substitute_levels(
        &self,
        mut levels: Vec<f64>,
        corner: &[f64],
        level_multipliers: &[f64],
        solution: &mut [f64],
    ) {
        levels
            .iter_mut()
            .zip(level_multipliers)
            .for_each(|(value, multiplier)| *value *= multiplier);
        let cross = self.panels.get(self.layout.block_size().., ..);
        add_scaled(&mut levels, -1.0, &multiply_vector(cross.transpose(), corner));
        self.solve_transposed_blocks(&mut levels);
        self.layout.merge_vector(&levels, corner, solution);
    }

    /// Overwrites `levels` with K'⁻¹ `levels`, where K K' = D.
    fn solve_transposed_blocks(&self, levels: &mut [f64]) {
        let block_size = self.layout.block_size();
        for column in (0..levels.len()).rev() {
            let block = &self.panels.col_as_slice(column)[column % block_size..block_size];
            let products = block[1..].iter().zip(&levels[column + 1..]).map(|(a, b)| a * b);
            levels[column] = (levels[column] - products.sum::<f64>()) / block[0];
        }
    }

    /// Returns the indices in `panels` of the diagonal of L.
    fn iter_level_pivots(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.panels.ncols()).map(|column| (column % self.layout.block_size(), column))
    }

    /// Returns the minimum ratio of a squared pivot to its diagonal entry in `matrix`, which must
    /// be L L'. The ratio is 1 for a diagonal matrix and 0 for a singular one.
    pub fn compute_min_pivot_ratio(&self, matrix: &Arrowhead) -> f64 {
        let compute_ratio =
            |entry| self.panels[entry].powi(2) / matrix.panels[entry].max(MIN_DIAGONAL_ENTRY);
        let corner_ratio = self.corner.compute_min_pivot_ratio(&matrix.corner);
        self.iter_level_pivots().map(compute_ratio).fold(corner_ratio, f64::min)
    }

    pub fn compute_log_determinant(&self) -> f64 {
        let log_pivots = self.iter_level_pivots().map(|entry| 2.0 * self.panels[entry].ln());
        self.corner.compute_log_determinant() + log_pivots.sum::<f64>()
    }

    /// Returns L⁻¹.
    pub fn compute_inverse_root(&self, job: &Job) -> Result<InverseRoot> {
        let layout = self.layout;
        let corner_inverse = self.corner.invert_lower(job)?;
        if layout.level_count == 0 {
            return Ok(InverseRoot {
                dense_rows: corner_inverse,
                level_rows: Mat::zeros(0, layout.size()),
            });
        }
        let block_size = layout.block_size();
        let cross = self.panels.get(block_size.., ..);
        let mut cross_inverse =
            multiply_matrices(job, cross.transpose(), corner_inverse.transpose())?;
        let mut block_inverses = build_matrix(job, (self.panels.ncols(), block_size), |i, j| {
            (i % block_size == j).into()
        })?;
        for matrix in [&mut cross_inverse, &mut block_inverses] {
            for column in 0..matrix.ncols() {
                job.check_interrupt()?;
                self.solve_transposed_blocks(matrix.col_as_slice_mut(column));
            }
        }
        let dense_rows = build_matrix(job, (corner_inverse.nrows(), layout.size()), |i, j| {
            match layout.locate_coefficient(j) {
                (Some(level), row) => -cross_inverse[(level * block_size + row, i)],
                (None, row) => corner_inverse[(i, row - block_size)],
            }
        })?;
        let level_rows = build_matrix(job, (block_size, layout.size()), |i, j| {
            let (level, row) = layout.locate_coefficient(j);
            level.map_or(0.0, |level| block_inverses[(level * block_size + row, i)])
        })?;
        Ok(InverseRoot { dense_rows, level_rows })
    }
}

#[cfg(test)]
mod tests {
    use super::super::test_data::{
        assert_all_close, convert_to_dense, create_job, generate_vector,
    };
    use super::*;

    /// Layouts with one and with several outputs, without a corner, and without levels.
    const LAYOUTS: [Layout; 4] = [
        Layout { corner_term_count: 3, level_count: 5, output_count: 1 },
        Layout { corner_term_count: 2, level_count: 4, output_count: 3 },
        Layout { corner_term_count: 0, level_count: 3, output_count: 2 },
        Layout { corner_term_count: 3, level_count: 0, output_count: 2 },
    ];

    /// Returns a positive definite matrix in both formats.
    fn generate_matrix(job: &Job, layout: Layout) -> (Arrowhead, Mat) {
        let size = layout.size();
        let values = generate_vector(size * size);
        let mut arrowhead = Arrowhead::zeros(job, layout).unwrap();
        let mut dense = Mat::zeros(size, size);
        for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
            let (row_level, row) = layout.locate_coefficient(i);
            let (column_level, column) = layout.locate_coefficient(j);
            if row_level.zip(column_level).is_some_and(|(a, b)| a != b) {
                continue;
            }
            // The matrix is diagonally dominant.
            let entry = if i == j { (size + i) as f64 } else { values[i.max(j) * size + i.min(j)] };
            dense[(i, j)] = entry;
            let block_size = layout.block_size();
            match (row_level, column_level) {
                (_, Some(level)) => arrowhead.panels[(row, level * block_size + column)] = entry,
                (None, None) => arrowhead.corner[(row - block_size, column - block_size)] = entry,
                (Some(_), None) => {}
            }
        }
        (arrowhead, dense)
    }

    #[test]
    fn product_matches_dense_matrix() {
        for layout in LAYOUTS {
            let (arrowhead, dense) = generate_matrix(&create_job(1), layout);
            assert_eq!(convert_to_dense(&arrowhead), dense);
        }
    }

    #[test]
    fn solution_and_determinant_match_dense_cholesky() {
        let job = &create_job(1);
        for layout in LAYOUTS {
            let (arrowhead, dense) = generate_matrix(job, layout);
            let cholesky = ArrowheadCholesky::new(job, &arrowhead).unwrap();
            let dense_cholesky = Cholesky::new(job, &dense).unwrap();
            let mut actual = generate_vector(layout.size());
            let mut expected = actual.clone();
            cholesky.solve_in_place(&mut actual, &[]);
            dense_cholesky.solve(&mut expected);
            assert_all_close(&actual, &expected, 1e-14);
            let log_determinant = cholesky.compute_log_determinant();
            assert_all_close(
                &[log_determinant],
                &[dense_cholesky.compute_log_determinant()],
                1e-14,
            );
        }
    }

    #[test]
    fn inverse_root_inverts_dense_matrix() {
        let job = &create_job(1);
        for layout in LAYOUTS {
            let (arrowhead, dense) = generate_matrix(job, layout);
            let cholesky = ArrowheadCholesky::new(job, &arrowhead).unwrap();
            let InverseRoot { dense_rows, level_rows } =
                cholesky.compute_inverse_root(job).unwrap();
            let size = layout.size();
            let inverse = Mat::from_fn(size, size, |i, j| {
                let is_same_level =
                    layout.locate_coefficient(i).0 == layout.locate_coefficient(j).0;
                let level_part = level_rows.col(i).transpose() * level_rows.col(j);
                dense_rows.col(i).transpose() * dense_rows.col(j)
                    + f64::from(is_same_level) * level_part
            });
            assert!((inverse * dense - Mat::identity(size, size)).norm_max() < 1e-14);
        }
    }
}
