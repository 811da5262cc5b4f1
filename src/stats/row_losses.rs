//! The loss of each row, for paired comparisons of models.

use std::ops::Range;

use crate::data::{Labels, Matrix, ROWS_PER_BLOCK};
use crate::error::{Result, check_argument};
use crate::runtime::split_range;

/// Writes each row's sum over `classes` of `(p - y)²`, where `y` is 1 for its class and else 0.
pub fn compute_squared_errors(
    probabilities: &Matrix,
    labels: Labels,
    classes: Range<usize>,
    errors: &mut [f64],
) -> Result<()> {
    check_argument(
        classes.end <= probabilities.column_count()
            && labels.row_count() == probabilities.row_count(),
        "probabilities must have a row for each label and a column for each class",
    )?;
    let (mut buffer, mut label_buffer) = (Vec::new(), [0; ROWS_PER_BLOCK]);
    for (rows, errors) in
        split_range(0..labels.row_count(), ROWS_PER_BLOCK).zip(errors.chunks_mut(ROWS_PER_BLOCK))
    {
        let block = probabilities
            .read(rows.clone(), &mut buffer)
            .chunks_exact(probabilities.column_count());
        for ((error, row), &label) in
            errors.iter_mut().zip(block).zip(labels.read(rows, &mut label_buffer))
        {
            let compute_term =
                |class: usize| (row[class] - f64::from(class == label as usize)).powi(2);
            *error = classes.clone().map(compute_term).sum();
        }
    }
    Ok(())
}
