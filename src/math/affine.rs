//! Affine maps of a tile of rows: the kernel of both linear scores and Gaussian densities.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::linalg::Mat;
use crate::runtime::split_range;
use crate::simd::Lanes;

/// The number of outputs computed together. Four would occupy all 16 AVX2 registers and spill.
pub const OUTPUTS_PER_PANEL: usize = 3;

/// The map `weights * x + offsets`, with the weights packed in panels of `OUTPUTS_PER_PANEL` rows.
#[derive(Clone)]
pub struct AffineMap {
    /// Each panel is column-major and omits its trailing zero columns, so a triangular matrix
    /// costs half as much as a dense one.
    panels: Vec<Vec<f64>>,
    offsets: Vec<f64>,
}

impl AffineMap {
    /// Packs the weights `get_weight(output, input)`. `offsets` has one element per output.
    pub fn new(
        input_count: usize,
        get_weight: impl Fn(usize, usize) -> f64,
        offsets: Vec<f64>,
    ) -> Self {
        let panels = split_range(0..offsets.len(), OUTPUTS_PER_PANEL).map(|outputs| {
            let has_nonzero_weight =
                |&input: &usize| outputs.clone().any(|output| get_weight(output, input) != 0.0);
            let input_end = (0..input_count).rfind(has_nonzero_weight).map_or(0, |last| last + 1);
            let mut panel = Vec::with_capacity(input_end * outputs.len());
            for input in 0..input_end {
                panel.extend(outputs.clone().map(|output| get_weight(output, input)));
            }
            panel
        });
        Self { panels: panels.collect(), offsets }
    }

    pub fn output_count(&self) -> usize {
        self.offsets.len()
    }

    pub fn get_offset(&self, output: usize) -> f64 {
        self.offsets[output]
    }

    pub fn get_weight(&self, output: usize, input: usize) -> f64 {
        let panel_index = output / OUTPUTS_PER_PANEL;
        let panel_output_count =
            OUTPUTS_PER_PANEL.min(self.output_count() - panel_index * OUTPUTS_PER_PANEL);
        let weight_index = input * panel_output_count + output % OUTPUTS_PER_PANEL;
        self.panels[panel_index].get(weight_index).copied().unwrap_or(0.0)
    }

    /// Returns the number of multiply-add operations per row.
    pub fn estimate_cost(&self) -> usize {
        self.panels.iter().map(Vec::len).sum()
    }

    /// Returns the `(weights, offsets)` of the equivalent map of `column_count` unscaled columns.
    /// `inputs` yields the column index and the scaler of each input.
    pub fn to_unscaled_coefficients(
        &self,
        column_count: usize,
        inputs: impl Iterator<Item = (usize, ColumnScaler)>,
    ) -> (Mat, Mat) {
        let mut weights = Mat::zeros(self.output_count(), column_count);
        let mut offsets = Mat::from_fn(self.output_count(), 1, |output, _| self.offsets[output]);
        for (input, (column, scaler)) in inputs.enumerate() {
            for output in 0..self.output_count() {
                let weight = self.get_weight(output, input);
                weights[(output, column)] = weight * scaler.scale;
                offsets[(output, 0)] -= weight * scaler.center;
            }
        }
        (weights, offsets)
    }

    /// Writes `weights * x + offsets` to `output`.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, x: &[Lanes<S>], output: &mut [Lanes<S>]) {
        self.apply_to_iter(simd, x.iter().copied(), output);
    }

    /// Like `apply`, for an iterator `x`, which is traversed once per panel.
    #[simd]
    pub fn apply_to_iter<S: Simd>(
        &self,
        simd: S,
        x: impl Iterator<Item = Lanes<S>> + Clone,
        output: &mut [Lanes<S>],
    ) {
        let panels = self.panels.iter().zip(self.offsets.chunks(OUTPUTS_PER_PANEL));
        for ((weights, offsets), output) in panels.zip(output.chunks_mut(OUTPUTS_PER_PANEL)) {
            match offsets.len() {
                1 => apply_panel::<S, 1>(simd, weights, offsets, x.clone(), output),
                2 => apply_panel::<S, 2>(simd, weights, offsets, x.clone(), output),
                _ => apply_panel::<S, OUTPUTS_PER_PANEL>(simd, weights, offsets, x.clone(), output),
            }
        }
    }
}

/// Computes the `N` outputs of one panel.
#[inline(always)]
fn apply_panel<S: Simd, const N: usize>(
    simd: S,
    weights: &[f64],
    offsets: &[f64],
    x: impl Iterator<Item = Lanes<S>>,
    output: &mut [Lanes<S>],
) {
    let mut sums = [Lanes::splat(simd, 0.0); N];
    for (sum, &offset) in sums.iter_mut().zip(&offsets[..N]) {
        *sum = Lanes::splat(simd, offset);
    }
    let sums = accumulate_products(sums, x, weights.as_chunks::<N>().0, |weights, j| weights[j]);
    output[..N].copy_from_slice(&sums);
}

/// The matrix product micro-kernel: adds `x[i] * get_factor(&factors[i], j)` to `sums[j]` for all
/// i and j.
#[inline(always)]
pub fn accumulate_products<S: Simd, Factors, const N: usize>(
    mut sums: [Lanes<S>; N],
    x: impl Iterator<Item = Lanes<S>>,
    factors: &[Factors],
    get_factor: impl Fn(&Factors, usize) -> f64,
) -> [Lanes<S>; N] {
    for (factors, x) in factors.iter().zip(x) {
        for (j, sum) in sums.iter_mut().enumerate() {
            *sum = x.mul_add(x.splat_like(get_factor(factors, j)), *sum);
        }
    }
    sums
}

/// The affine map `x * scale - center` of one column.
#[derive(Clone, Copy)]
pub struct ColumnScaler {
    /// A power of two, so that `x * scale` is exact.
    pub scale: f64,
    /// The center of the scaled column.
    pub center: f64,
}

impl ColumnScaler {
    pub const IDENTITY: Self = Self { scale: 1.0, center: 0.0 };

    #[inline(always)]
    pub fn transform<S: Simd>(self, x: Lanes<S>) -> Lanes<S> {
        x.mul_add(x.splat_like(self.scale), x.splat_like(-self.center))
    }
}
