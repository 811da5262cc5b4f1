"""Converts array-like input to NumPy arrays with a numeric dtype."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data import series
from oddsmith._data.libraries import NativeSeries, get_frame_library, get_series_library
from oddsmith._data.validation import (
    Requirement,
    check_lengths,
    check_values,
    format_column_label,
    reject_rows,
)
from oddsmith.errors import DataError, DataTypeError

# The dtypes that the extension reads in place, at any stride: bool, integers, float32 and float64.
READABLE_DTYPES = frozenset(map(np.dtype, "?bhilqBHILQfd"))
FLOAT_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
# float64 represents every integer up to this magnitude exactly.
MAX_EXACT_INTEGER = 2**53


def has_multiple_columns(values: Any) -> bool:
    """Return whether `values` has more than one value in each row."""
    shape = getattr(values, "shape", None)
    if shape is None:
        first_row = values[0] if isinstance(values, list | tuple) and values else None
        return isinstance(first_row, list | tuple | np.ndarray) and np.size(first_row) > 1
    return len(shape) == 2 and shape[1] > 1


def to_array(name: str, values: Any) -> np.ndarray:
    """Return `values` as a base-class ndarray of any dtype and shape, if possible as a view."""
    if type(values) is np.ndarray:
        return values
    if type(values) is list and (array := core.try_convert_list(values)) is not None:
        return array
    if get_series_library(values):
        return series.to_numpy(values)
    # The frame conversion of polars fails on some dtypes, and Arrow's fills a dictionary's nulls.
    if (library := get_frame_library(values)) in ("polars", "pyarrow"):
        columns = list(map(series.to_numpy, series.get_columns(values)))
        if any(column.dtype == object for column in columns):
            return np.column_stack([column.astype(object) for column in columns])
        if library == "pyarrow" and columns:
            return np.column_stack(columns)
    if isinstance(values, list | tuple) and values and _has_masked_rows(values):
        values = np.ma.asarray(values)
    if isinstance(values, np.ndarray):
        if np.ma.is_masked(values):
            mask = np.ma.getmaskarray(values)
            mask = mask.ravel() if mask.ndim < 2 else mask.reshape(len(mask), -1)
            reject_rows(name, "masked", mask, "Drop or fill those rows.")
        return np.asarray(values)
    if hasattr(values, "nnz"):
        raise DataTypeError(f"{name} is sparse, and dense data is required. Use {name}.toarray().")
    if str(getattr(values, "dtype", None)) == "torch.bfloat16":  # NumPy cannot read this dtype.
        values = values.float()
    try:
        array = np.asarray(values)
    except ValueError as error:
        _check_row_lengths(name, values)
        raise DataError(f"{name} cannot be converted to an array: {error}") from None
    if isinstance(values, list | tuple) and _is_possibly_lossy(array):
        return np.array(values, dtype=object)
    return array


def _has_masked_rows(rows: Sequence[Any]) -> bool:
    """Return whether any row is a masked array, whose mask `np.asarray` would drop."""
    is_nested = hasattr(rows[0], "__len__")
    return is_nested and any(hasattr(row_type, "recordmask") for row_type in set(map(type, rows)))


def _is_possibly_lossy(array: np.ndarray) -> bool:
    """Return whether NumPy may have turned a list's numbers into text, or rounded its integers."""
    if array.dtype == np.float64 and array.ndim == 1 and len(array):
        return bool(abs(array).max(where=np.isfinite(array), initial=0) >= MAX_EXACT_INTEGER)
    return array.dtype.kind in "US"


def _check_row_lengths(name: str, rows: Any) -> None:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for index, length in enumerate(lengths):
        if length != lengths[0]:
            raise DataError(
                f"{name} is ragged: row index {index} has {length} values, but row index 0 has "
                f"{lengths[0]}. Pass rows of equal length."
            ) from None


def try_view_series(values: NativeSeries) -> np.ndarray | None:
    """Return a zero-copy view of a series with a dtype in `READABLE_DTYPES`, otherwise None."""
    dtype = getattr(values, "dtype", None)
    library = get_series_library(values)
    if isinstance(dtype, np.dtype):
        view = np.asarray(values.values)
    elif library == "pandas":
        if hasattr(dtype, "pyarrow_dtype"):
            return try_view_series(values.array.__arrow_array__())
        # A nullable column with nulls needs a copy, which pandas 2 makes despite `copy=False`.
        if not hasattr(dtype, "numpy_dtype") or values.array.isna().any():
            return None
        view = values.array.to_numpy(values.dtype.numpy_dtype)
    elif series.is_int128(values):
        return None
    else:
        is_single_chunk = library == "pyarrow" and values.num_chunks == 1
        try:
            view = np.asarray(values.chunk(0) if is_single_chunk else values, copy=False)
        except (ValueError, RuntimeError):
            return None
    return view if view.dtype in READABLE_DTYPES else None


def is_missing(value: object) -> bool:
    """Return whether `value` is None, masked, NaN, NaT or `pandas.NA`."""
    try:
        return value is None or value is np.ma.masked or bool(value != value)
    except (TypeError, ArithmeticError):  # `pandas.NA` and a signaling NaN have no truth value.
        return True
    except ValueError:  # An array has no truth value either.
        return False


def to_numeric_array(name: str, array: np.ndarray, row_offset: int = 0) -> np.ndarray:
    """Convert `array` to a dtype in `READABLE_DTYPES`. Missing values become NaN; text raises.

    `row_offset` is the index of the first row of `array` in the input, for error messages.
    """
    if array.dtype in READABLE_DTYPES:
        return array
    core.check_memory_limit(8 * array.size)  # Bytes of the float64 copy.
    if array.dtype.kind in "biu":
        return array.astype(array.dtype.name)  # Native byte order.
    # `can_cast` accepts extension dtypes such as bfloat16, whose kind is "V".
    if array.dtype.kind == "f" or np.can_cast(array.dtype, np.float64):
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    if array.dtype.kind == "c":
        raise DataTypeError(f"Complex data not supported: {name} must contain real numbers.")
    if array.dtype.kind != "O":
        raise DataTypeError(
            f"{name} has the non-numeric dtype {array.dtype}. Convert it to numbers."
        )
    return _convert_objects(name, array, row_offset)


def _convert_objects(name: str, array: np.ndarray, row_offset: int) -> np.ndarray:
    """Convert an object array of numbers and missing values to float64."""
    from decimal import Decimal

    def is_numeric(value_type: type) -> bool:
        is_number = issubclass(value_type, Real | Decimal | np.bool_)
        return is_number and not issubclass(value_type, np.timedelta64)

    value_types = set(map(type, array.flat))
    if Decimal in value_types or not all(map(is_numeric, value_types)):
        array = np.atleast_1d(array).copy()
        for index, value in np.ndenumerate(array):
            if is_missing(value):
                array[index] = np.nan
            elif not is_numeric(type(value)):
                # scikit-learn's estimator checks match "argument must be .* string.* number".
                raise DataTypeError(
                    f"{format_column_label(name, *index[1:])} contains {value!r} at row index "
                    f"{row_offset + index[0]}. This argument must be numeric: convert any string "
                    "or other object to a number."
                )
    try:
        return array.astype(np.float64)
    except OverflowError:
        raise DataError(f"{name} contains a number that overflows float64. Rescale it.") from None


def to_vector(name: str, array: np.ndarray) -> np.ndarray:
    """Return a non-empty one-dimensional array. A single column is flattened."""
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        # scikit-learn's estimator checks match "y should be a 1d array".
        message = f"{name} should be a 1d array with one value per row, not of shape {array.shape}."
        if name in ("y_score", "y_prob"):
            message += " Pass the column of one class, as model.probability(X, label) returns it."
        raise DataError(message)
    if len(array) == 0:
        raise DataError(f"{name} is empty. Pass at least one row.")
    return array


def to_numeric_vector(name: str, values: Any) -> np.ndarray:
    """Return one number per row, with a dtype in `READABLE_DTYPES`."""
    if (
        type(values) is np.ndarray
        and values.ndim == 1
        and values.dtype in READABLE_DTYPES
        and len(values)
    ):
        return values
    return to_numeric_array(name, to_vector(name, to_array(name, values)))


def to_score_vector(name: str, values: Any) -> np.ndarray:
    """Return a numeric vector, and reject integers that float64 would round into false ties."""
    if (
        type(values) is np.ndarray
        and values.ndim == 1
        and values.dtype in FLOAT_DTYPES
        and len(values)
    ):
        return values
    vector = to_vector(name, to_array(name, values))
    scores = to_numeric_array(name, vector)
    limit = MAX_EXACT_INTEGER
    if vector.dtype == object:
        is_too_large = np.array(
            [isinstance(score, Integral) and abs(int(score)) > limit for score in vector]
        )
    elif vector.dtype.kind in "iu" and max(int(scores.max()), -int(scores.min())) > limit:
        is_too_large = (scores > limit) | (scores < -limit)
    else:
        return scores
    remedy = "Subtract a constant from the scores, or rank them."
    reject_rows(name, "an integer too large for float64 to represent exactly", is_too_large, remedy)
    return scores


def to_checked_array(name: str, values: Any, requirement: Requirement) -> np.ndarray:
    """Convert a scalar or a small array of any shape to float64, and check `requirement`."""
    array = to_array(name, values)
    vector = to_numeric_vector(name, array.ravel()).astype(np.float64, copy=False)
    check_values(name, vector, requirement)
    return vector.reshape(array.shape)


def to_weight_vector(sample_weight: Any, data_name: str, row_count: int) -> np.ndarray | None:
    """Return one weight per row of the argument `data_name`, or None. Values are not checked."""
    if sample_weight is None:
        return None
    weights = to_numeric_vector("sample_weight", sample_weight)
    check_lengths(data_name, row_count, "sample_weight", len(weights))
    return weights
