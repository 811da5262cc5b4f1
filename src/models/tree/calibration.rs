//! Maps the mean leaf probabilities of a weighted forest to those of the weighted population.
//!
//! With `q` the mean of the leaves' probabilities, and `v` the same mean with each leaf multiplied
//! by its vote weight, the result is the softmax over classes of
//! `slope * ln(q + e) + vote_slope * ln((v + e) / (q + e)) + bias`.

/// `e` above: the probability that one of a default forest's 100 trees contributes. It keeps the
/// logarithms finite.
pub const PROBABILITY_OFFSET: f64 = 0.01;

/// The two logarithms above, for one row and class.
pub type Terms = [f64; 2];

#[derive(Clone)]
pub struct Calibration {
    /// `slope` and `vote_slope`, the coefficients of the [`Terms`].
    pub slopes: [f64; 2],
    /// One for each class; negative infinity if the class has no weight.
    pub biases: Vec<f64>,
}

impl Calibration {
    #[inline(always)]
    pub fn compute_score(&self, class: usize, terms: Terms) -> f64 {
        self.slopes[0] * terms[0] + self.slopes[1] * terms[1] + self.biases[class]
    }
}
