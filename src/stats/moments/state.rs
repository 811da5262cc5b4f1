//! Converts moments to and from the state that pickles and files store.

use super::{Moments, ScatterFactor, ScatterType};
use crate::error::{Result, check_argument};

/// The fields of `Moments`, with the sizes that they must have. `from_state` validates them.
pub struct MomentsState {
    /// The type of the equivalent dense moments.
    pub scatter_type: ScatterType,
    pub column_count: usize,
    pub class_count: usize,
    pub max_weight: f64,
    pub has_integer_weights: bool,
    pub max_abs: Vec<f64>,
    pub weight_sums: Vec<f64>,
    pub pair_weight_sums: Vec<f64>,
    pub mean_high: Vec<f64>,
    pub mean_low: Vec<f64>,
    pub scatter: Vec<f64>,
    /// For each class, its rows of the scatter factor in row-major order.
    pub factor: Option<Vec<Vec<f64>>>,
}

impl MomentsState {
    /// The sizes come from a file, so their products can overflow.
    fn has_consistent_sizes(&self) -> bool {
        let mean_count = self.column_count.checked_mul(self.class_count);
        let scatter_count = match (self.scatter_type, &self.factor) {
            (ScatterType::Diagonal, _) | (_, Some(_)) => mean_count,
            (ScatterType::Pooled, None) => self.column_count.checked_pow(2),
            (ScatterType::PerClass, None) => {
                mean_count.and_then(|n| n.checked_mul(self.column_count))
            }
        };
        self.max_abs.len() == self.column_count
            && self.weight_sums.len() == self.class_count
            && self.pair_weight_sums.len() == self.class_count
            && Some(self.mean_high.len()) == mean_count
            && Some(self.mean_low.len()) == mean_count
            && Some(self.scatter.len()) == scatter_count
    }

    fn has_valid_values(&self) -> bool {
        let magnitudes = [&self.max_abs, &self.weight_sums, &self.pair_weight_sums];
        let mut magnitudes = magnitudes.into_iter().flatten().chain([&self.max_weight]);
        magnitudes.all(|value| (0.0..=f64::MAX).contains(value))
            && self.mean_high.iter().chain(&self.mean_low).all(|mean| mean.is_finite())
    }

    /// A factor must be finite, and have fewer rows than columns.
    fn has_valid_factor(&self) -> bool {
        let Some(factor) = &self.factor else { return true };
        let entry_count: usize = factor.iter().map(Vec::len).sum();
        self.scatter_type != ScatterType::Diagonal
            && factor.len() == self.class_count
            && entry_count / self.column_count < self.column_count
            && factor.iter().all(|rows| rows.len() % self.column_count == 0)
            && factor.iter().flatten().all(|value| value.is_finite())
    }
}

fn check_dimensions(column_count: usize, class_count: usize) -> Result<()> {
    check_argument(
        column_count > 0 && class_count > 0,
        "column_count and class_count must be positive",
    )
}

impl Moments {
    /// Returns the moments of no rows. If `is_factored`, they accumulate a `ScatterFactor`.
    pub fn new(
        scatter_type: ScatterType,
        column_count: usize,
        class_count: usize,
        is_factored: bool,
    ) -> Result<Self> {
        check_dimensions(column_count, class_count)?;
        if !is_factored {
            return Self::empty(scatter_type, column_count, class_count);
        }
        check_argument(
            scatter_type != ScatterType::Diagonal,
            "a diagonal scatter cannot be factored",
        )?;
        let diagonal = Self::empty(ScatterType::Diagonal, column_count, class_count)?;
        let factor = ScatterFactor { scatter_type, rows: vec![Vec::new(); class_count] };
        Ok(Self { factor: Some(factor), ..diagonal })
    }

    pub fn from_state(state: MomentsState) -> Result<Self> {
        check_dimensions(state.column_count, state.class_count)?;
        check_argument(
            state.has_consistent_sizes() && state.has_valid_values() && state.has_valid_factor(),
            "the stored moments have an invalid size or value",
        )?;
        Ok(Self {
            scatter_type: if state.factor.is_some() {
                ScatterType::Diagonal
            } else {
                state.scatter_type
            },
            max_abs: state.max_abs,
            max_weight: state.max_weight,
            has_integer_weights: state.has_integer_weights,
            weight_sums: state.weight_sums,
            pair_weight_sums: state.pair_weight_sums,
            mean_high: state.mean_high,
            mean_low: state.mean_low,
            scatter: state.scatter,
            factor: state
                .factor
                .map(|rows| ScatterFactor { scatter_type: state.scatter_type, rows }),
        })
    }

    pub fn to_state(&self) -> Result<MomentsState> {
        self.check_memory_for_copies(1)?;
        Ok(MomentsState {
            scatter_type: self.get_dense_scatter_type(),
            column_count: self.column_count(),
            class_count: self.class_count(),
            max_weight: self.max_weight,
            has_integer_weights: self.has_integer_weights,
            max_abs: self.max_abs.clone(),
            weight_sums: self.weight_sums.clone(),
            pair_weight_sums: self.pair_weight_sums.clone(),
            mean_high: self.mean_high.clone(),
            mean_low: self.mean_low.clone(),
            scatter: self.scatter.clone(),
            factor: self.factor.as_ref().map(|factor| factor.rows.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_state(is_factored: bool) -> MomentsState {
        Moments::new(ScatterType::PerClass, 3, 2, is_factored).unwrap().to_state().unwrap()
    }

    #[test]
    fn round_trip_preserves_the_layout() {
        for (is_factored, scatter_count) in [(false, 18), (true, 6)] {
            let moments = Moments::from_state(make_state(is_factored)).unwrap();
            assert_eq!(moments.get_dense_scatter_type(), ScatterType::PerClass);
            assert_eq!(moments.factor.is_some(), is_factored);
            assert_eq!(moments.scatter.len(), scatter_count);
        }
    }

    #[test]
    fn rejects_invalid_states() {
        let invalid_states = [
            MomentsState { column_count: 0, ..make_state(true) },
            MomentsState { column_count: usize::MAX, ..make_state(false) },
            MomentsState { scatter_type: ScatterType::Pooled, ..make_state(false) },
            MomentsState { scatter_type: ScatterType::Diagonal, ..make_state(true) },
            MomentsState { max_weight: f64::NAN, ..make_state(false) },
            MomentsState { weight_sums: vec![1.0, -1.0], ..make_state(false) },
            MomentsState { mean_low: vec![f64::INFINITY; 6], ..make_state(false) },
            MomentsState { factor: Some(vec![vec![0.0; 2]; 2]), ..make_state(true) },
            MomentsState { factor: Some(vec![vec![0.0; 6]; 2]), ..make_state(true) },
        ];
        for state in invalid_states {
            assert!(Moments::from_state(state).is_err());
        }
    }
}
