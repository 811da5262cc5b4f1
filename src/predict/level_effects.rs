//! Adds the effects of categorical columns to the scores of a model of the numeric columns.

use fearless_simd::prelude::*;

use super::Scorer;
use crate::error::{Result, check_values};
use crate::simd::{Lanes, MAX_LANE_COUNT};

/// Operations to look up one effect, which is a scalar load.
const LOOKUP_COST: usize = 8;

/// The amount that each level of a categorical column adds to each score.
pub struct LevelEffects {
    /// The index of the column, which holds level codes.
    pub column: usize,
    /// Row-major, level by score.
    pub effects: Vec<f64>,
}

/// A code that has no effects is an invalid value.
pub struct WithLevelEffects<T> {
    /// Must give the categorical columns zero weight.
    pub numeric: T,
    pub categorical: Vec<LevelEffects>,
}

impl<T: Scorer> Scorer for WithLevelEffects<T> {
    fn input_count(&self) -> usize {
        self.numeric.input_count()
    }

    fn score_count(&self) -> usize {
        self.numeric.score_count()
    }

    fn estimate_cost(&self) -> usize {
        self.numeric.estimate_cost() + LOOKUP_COST * self.categorical.len() * self.score_count()
    }

    #[inline(always)]
    fn score<S: Simd>(
        &self,
        simd: S,
        tile: &mut [Lanes<S>],
        code_columns: &mut Vec<Lanes<S>>,
        scores: &mut [Lanes<S>],
    ) -> Result<()> {
        // The codes are copied because `numeric` may overwrite the tile.
        code_columns.clear();
        code_columns.extend(self.categorical.iter().map(|effects| tile[effects.column]));
        self.numeric.score(simd, tile, &mut Vec::new(), scores)?;
        let score_count = scores.len();
        for (codes, LevelEffects { effects, .. }) in code_columns.iter().zip(&self.categorical) {
            let level_count = effects.len() / score_count;
            check_values(codes.is_all_in_range(0.0, level_count as f64 - 1.0))?;
            let codes = codes.to_array();
            let mut row_effects = [0.0; MAX_LANE_COUNT];
            for (score_index, score) in scores.iter_mut().enumerate() {
                for (effect, &code) in row_effects.iter_mut().zip(&codes[..Lanes::<S>::LEN]) {
                    *effect = effects[code as usize * score_count + score_index];
                }
                *score = *score + Lanes::load(simd, &row_effects);
            }
        }
        Ok(())
    }
}
