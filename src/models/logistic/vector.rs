//! Elementwise arithmetic on slices.

/// Computes `sums` += `factor` * `values` (BLAS axpy), up to the end of the shorter slice.
pub fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Computes `values` *= `factor`.
pub fn scale_vector(values: &mut [f64], factor: f64) {
    values.iter_mut().for_each(|value| *value *= factor);
}

/// Returns `left` - `right`.
pub fn subtract_vectors(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(a, b)| a - b).collect()
}

/// Returns -`values`.
pub fn negate_vector(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| -value).collect()
}
