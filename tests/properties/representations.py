"""A strategy for the dtypes, memory layouts and containers that can represent an array."""

from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import strategies as st

DTYPES = [*"?bBhHiIqQefdg", ">i2", ">u4", ">i8", ">f2", ">f4", ">f8", ">g", "O"]


def to_record_field(values):
    records = np.zeros(values.shape, [("flag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


def to_unaligned(values):
    if values.dtype == object:
        return values
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "negative_strides": lambda values: np.flip(np.flip(values).copy()),
    "strided": lambda values: values.repeat(3, axis=-1)[..., ::3],
    "record_field": to_record_field,
    "unaligned": to_unaligned,
}


def to_pandas(values, dtype=None):
    """Return a series or frame with a descending index, which must not affect the row order."""
    if dtype is None:
        # pandas does not support a non-native byte order.
        values = values.astype(values.dtype.newbyteorder("="))
    container_type = pd.Series if values.ndim == 1 else pd.DataFrame
    container = container_type(values).set_axis(range(len(values), 0, -1))
    return container if dtype is None else container.astype(float).astype(dtype)


def to_polars(values, dtype):
    columns = [pl.Series(column, nan_to_null=True).cast(dtype) for column in split_columns(values)]
    return columns[0] if values.ndim == 1 else pl.DataFrame(name_columns(columns))


def to_arrow(values, dtype):
    arrays = [pa.array(column, from_pandas=True).cast(dtype) for column in split_columns(values)]
    columns = [pa.chunked_array([array[:1], array[:0], array[1:]]) for array in arrays]
    return columns[0] if values.ndim == 1 else pa.table(name_columns(columns))


def to_decimals(values):
    return np.frompyfunc(Decimal, 1, 1)(values.astype(float)).tolist()


def split_columns(values):
    return values.astype(float).reshape(len(values), -1).T.copy()


def name_columns(columns):
    return dict(zip("abcdef", columns, strict=False))


# These represent any float64 value.
FLOAT_CONTAINERS = {
    "array": lambda values: values,
    "list": np.ndarray.tolist,
    "tuple": tuple,
    "masked": lambda values: np.ma.array(values, mask=values != values),
    "pandas": to_pandas,
    **{
        f"pandas {dtype}": partial(to_pandas, dtype=dtype)
        for dtype in ("Float64", "double[pyarrow]", "Sparse[float]")
    },
    "polars": partial(to_polars, dtype=pl.Float64),
    "arrow": partial(to_arrow, dtype=pa.float64()),
    "Decimal": to_decimals,
}
# These represent only the integers from 0 to 127, and nulls.
INTEGER_CONTAINERS = {
    **{
        f"pandas {dtype}": partial(to_pandas, dtype=dtype)
        for dtype in ("Int8", "UInt64", "int32[pyarrow]")
    },
    **{
        f"polars {dtype}": partial(to_polars, dtype=dtype)
        for dtype in (pl.Int8, pl.UInt64, pl.Int128, pl.UInt128, pl.Float16, pl.Decimal(20, 2))
    },
    **{
        f"arrow {dtype}": partial(to_arrow, dtype=dtype)
        for dtype in (pa.uint8(), pa.float16(), pa.decimal128(20, 2), pa.decimal256(50, 2))
    },
}
CONTAINERS = FLOAT_CONTAINERS | INTEGER_CONTAINERS


def is_exact_in(dtype, values):
    with np.errstate(all="ignore"):
        return np.array_equal(values.astype(dtype).astype(float), values, equal_nan=True)


@st.composite
def representations(draw, values, excluded_containers=()):
    """Draw a lossless representation of the float64 array `values`."""
    dtype = draw(st.sampled_from([dtype for dtype in DTYPES if is_exact_in(dtype, values)]))
    layout = draw(st.sampled_from(list(LAYOUTS)))
    has_small_integers = np.isin(values[~np.isnan(values)], range(128)).all()
    names = CONTAINERS if has_small_integers else FLOAT_CONTAINERS
    names = [name for name in names if name not in excluded_containers]
    # Half of the examples are bare NumPy arrays, which keep the dtype and the layout.
    container = draw(st.just("array") | st.sampled_from(names))
    return CONTAINERS[container](LAYOUTS[layout](values.astype(dtype)))
