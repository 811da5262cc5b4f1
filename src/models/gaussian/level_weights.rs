//! The contingency table of a categorical column and the class, for naive Bayes.

use crate::data::{Column, Labels, ROWS_PER_BLOCK, Weights};
use crate::error::{Result, check_values};
use crate::math::linalg::{Mat, allocate_zeros};
use crate::runtime::{Job, split_range};

/// Returns the sums of the weights as a matrix of levels by classes, added in row order.
/// Rows with the code `level_count`, which marks an unseen level, are skipped.
pub fn sum_level_weights(
    job: &Job,
    level_codes: &Column,
    labels: Labels,
    mut weights: Weights,
    level_count: usize,
    class_count: usize,
) -> Result<Mat> {
    // The sums are added to the Laplace count, so they must be in the original units.
    weights.scale = 1.0;
    let mut sums = allocate_zeros(job, level_count, class_count)?;
    let mut code_buffer = [0.0; ROWS_PER_BLOCK];
    let mut class_buffer = [0; ROWS_PER_BLOCK];
    let mut weight_buffer = [0.0; ROWS_PER_BLOCK];
    for block in split_range(0..level_codes.row_count(), ROWS_PER_BLOCK) {
        job.check_interrupt()?;
        let codes = level_codes.read(block.clone(), &mut code_buffer);
        let classes = labels.read(block.clone(), &mut class_buffer);
        let block_weights = weights.read(block, &mut weight_buffer);
        for ((&code, &class), weight) in codes.iter().zip(classes).zip(block_weights) {
            let (level, class) = (code as u32 as usize, class as usize);
            check_values(code >= 0.0 && level <= level_count && class < class_count)?;
            if level < level_count {
                sums[(level, class)] += weight;
            }
        }
    }
    Ok(sums)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Matrix;
    use crate::runtime::create_test_jobs;

    #[test]
    fn sums_unscaled_weights_and_checks_codes() {
        let codes_and_weights = [0.0, 1e200, 1.0, 2.0, 2.0, 3.0, 1.0, 0.5];
        let table = Matrix::F64 { values: &codes_and_weights, column_count: 2 };
        let labels = Labels::U8(&[0, 1, 1, 1]);
        for job in create_test_jobs() {
            let weights = Weights::new(&job, Some(table.get_column(1))).unwrap();
            let compute_sums = |level_count, class_count| {
                sum_level_weights(
                    &job,
                    &table.get_column(0),
                    labels,
                    weights,
                    level_count,
                    class_count,
                )
            };
            let expected = [[1e200, 0.0], [0.0, 2.5]];
            assert_eq!(compute_sums(2, 2).unwrap(), Mat::from_fn(2, 2, |i, j| expected[i][j]));
            assert!(compute_sums(1, 2).is_err());
            assert!(compute_sums(2, 1).is_err());
        }
    }
}
