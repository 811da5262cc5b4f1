//! The number of independent rows in each class, which sets a calibrator's smoothing.

use crate::data::{Column, ROWS_PER_BLOCK};
use crate::runtime::split_range;

/// With more rows than this, the smoothing would be lost to rounding.
pub const MAX_SAMPLE_SIZE: f64 = 1e12;

/// Returns each class's row count or total frequency, between 1 and about `MAX_SAMPLE_SIZE`.
pub fn bound_class_counts(class_totals: [f64; 2]) -> [f64; 2] {
    let scale = (MAX_SAMPLE_SIZE / (class_totals[0] + class_totals[1])).min(1.0);
    class_totals.map(|total| (total * scale).max(1.0))
}

/// Returns Kish's effective sample size of each class, `(Σw)² / Σw²`.
///
/// `class_totals` is the `Σw` of the curve. The result stays in range even if another thread has
/// changed `weights` since.
pub fn compute_effective_sizes(
    weights: &Column,
    is_positive: &Column,
    class_totals: [f64; 2],
) -> [f64; 2] {
    let mut square_sums = [0.0; 2];
    let [mut weight_buffer, mut class_buffer] = [[0.0; ROWS_PER_BLOCK]; 2];
    for rows in split_range(0..weights.row_count(), ROWS_PER_BLOCK) {
        let classes = is_positive.read(rows.clone(), &mut class_buffer);
        for (weight, &class) in weights.read(rows, &mut weight_buffer).iter().zip(classes) {
            let class = usize::from(class != 0.0);
            square_sums[class] += (weight / class_totals[class]).powi(2);
        }
    }
    square_sums.map(|sum| if sum < 1.0 { 1.0 / sum.max(1.0 / MAX_SAMPLE_SIZE) } else { 1.0 })
}
