//! The crate's error type. Errors carry row, column and class indices, which the Python layer
//! converts to labels.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An input array contains an invalid value. Hot loops do not record its index: the Python
    /// layer scans the input for it, and shows this message only if the scan finds none.
    #[error(
        "An input array changed while it was read. Do not write to it from another thread during \
         the call, or pass a copy."
    )]
    InvalidValue,
    #[error("The result for row index {row} overflows float64.")]
    Overflow { row: usize },
    /// `class` is `None` if the covariance matrix is not that of a single class.
    #[error("The covariance matrix is singular in the columns with indices {columns:?}.")]
    Singular { class: Option<usize>, columns: Vec<usize> },
    /// An argument violates a precondition. Python raises `ValueError`.
    #[error("{0}")]
    InvalidArgument(&'static str),
    /// The data cannot be processed. Python raises `DataError` with this user-facing message.
    #[error("{0}")]
    UnsupportedData(&'static str),
    #[error(
        "The fit did not converge to its optimum within float64 precision. Set or increase l2, or \
         check the data for outliers and extreme weights."
    )]
    NoConvergence,
    #[error("There is not enough memory for this call.")]
    OutOfMemory,
    #[error("The call was interrupted.")]
    Interrupted,
    /// A panic was caught.
    #[error("An internal error occurred in oddsmith. Please report it as a bug.")]
    Internal,
}

/// Returns `Error::InvalidValue` unless `is_valid`.
#[inline(always)]
pub fn check_values(is_valid: bool) -> Result<()> {
    if is_valid { Ok(()) } else { Err(Error::InvalidValue) }
}

/// Returns `Error::InvalidArgument` with `message` unless `is_valid`.
pub fn check_argument(is_valid: bool, message: &'static str) -> Result<()> {
    if is_valid { Ok(()) } else { Err(Error::InvalidArgument(message)) }
}
