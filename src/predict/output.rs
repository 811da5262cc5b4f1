//! The outputs that a model can write.

/// The function that maps a row's scores to its output values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The scores themselves, which must be finite.
    Identity,
    /// The class probabilities: the softmax of log scores.
    Probabilities,
    /// The logarithms of the class probabilities, accurate where those round to 0 or 1.
    LogProbabilities,
    /// The probability of the class with this index.
    ClassProbability(usize),
    /// A single score that is a log density. It may be negative infinity.
    LogDensity,
    /// The exponential of a single score.
    Density,
    /// The distance `d`, from a single score of `-d² / 2`.
    Distance,
}

impl Link {
    /// Returns whether the link writes one value for each row, whatever the number of scores.
    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Identity | Self::Probabilities | Self::LogProbabilities)
    }

    /// Returns the number of values written for a row that has `score_count` scores.
    pub fn count_values(self, score_count: usize) -> usize {
        if self.is_scalar() { 1 } else { score_count }
    }
}

/// Which of several equally probable classes is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TieBreak {
    /// The first class with the highest score, as in scikit-learn.
    First,
    /// With two classes, the second if its probability is at least 0.5, as a threshold decides.
    /// With more, the first class with the highest probability.
    SecondOfTwo,
}

/// What to compute for a block of rows, and the buffer that receives it.
pub enum Output<'a> {
    /// `values` is row-major, with [`Link::count_values`] columns.
    Values { link: Link, values: &'a mut [f64] },
    /// The index of each row's most probable class.
    ClassIndices { tie_break: TieBreak, indices: &'a mut [i64] },
}
