//! The linear model.

use fearless_simd::prelude::*;

use super::Scorer;
use crate::error::Result;
use crate::math::affine::{AffineMap, ColumnScaler, OUTPUTS_PER_PANEL};
use crate::math::linalg::Mat;
use crate::simd::Lanes;

/// Linear scores. Columns are centred first: an intercept alone would cancel on offset data.
#[derive(Clone)]
pub struct Linear {
    pub origins: Vec<ColumnScaler>,
    pub map: AffineMap,
}

impl Linear {
    /// The coefficients (output by column) and intercepts, as a user would write them.
    pub fn on_raw_columns(&self) -> (Mat, Mat) {
        self.map
            .to_unscaled_coefficients(self.origins.len(), self.origins.iter().copied().enumerate())
    }
}

impl Scorer for Linear {
    fn input_count(&self) -> usize {
        self.origins.len()
    }

    fn score_count(&self) -> usize {
        self.map.output_count()
    }

    fn estimate_cost(&self) -> usize {
        self.map.estimate_cost()
    }

    #[inline(always)]
    fn score<S: Simd>(
        &self,
        simd: S,
        tile: &mut [Lanes<S>],
        _: &mut Vec<Lanes<S>>,
        scores: &mut [Lanes<S>],
    ) -> Result<()> {
        if scores.len() < OUTPUTS_PER_PANEL {
            // Each column is used once, and registers are to spare.
            let measured = tile.iter().zip(&self.origins).map(
                #[inline(always)]
                |(&x, origin)| origin.transform(x),
            );
            self.map.apply_to_iter(simd, measured, scores);
            return Ok(());
        }
        for (column, origin) in tile.iter_mut().zip(&self.origins) {
            *column = origin.transform(*column);
        }
        self.map.apply(simd, tile, scores);
        Ok(())
    }
}
