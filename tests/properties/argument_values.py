"""Edge-case values for any argument, and variants of a valid array, each under a name."""

from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from properties.strategies import MAX_FLOAT

EDGE_VALUES = {
    "None": None,
    "True": True,
    "np.True_": np.True_,
    "''": "",
    "'auto'": "auto",
    "bytes": b"1",
    "complex": 1j,
    "object": object(),
    "function": lambda *_: None,
    "Ellipsis": ...,
    "pd.NA": pd.NA,
    "pd.NaT": pd.NaT,
    # Integers
    "0": 0,
    "1": 1,
    "2": 2,
    "-1": -1,
    "2**63": 2**63,
    "2**64": 2**64,
    "-2**63": -(2**63),
    "10**400": 10**400,
    "uint8(255)": np.uint8(255),
    "int8(1)": np.int8(1),
    "uint64(2)": np.uint64(2),
    # Other numbers
    "-0.0": -0.0,
    "0.5": 0.5,
    "1.0": 1.0,
    "5e-324": 5e-324,
    "1e-300": 1e-300,
    "1-2**-53": 1 - 2**-53,
    "1e300": 1e300,
    "max": MAX_FLOAT,
    "-max": -MAX_FLOAT,
    "inf": np.inf,
    "-inf": -np.inf,
    "nan": np.nan,
    "float16(0.5)": np.float16(0.5),
    "longdouble(0.5)": np.longdouble(0.5),
    "Fraction(1,2)": Fraction(1, 2),
    "Decimal(0.5)": Decimal("0.5"),
    "Decimal(sNaN)": Decimal("sNaN"),
    # Other scalars
    "date": date(2020, 1, 1),
    "datetime64(NaT)": np.datetime64("NaT", "s"),
    "timedelta64": np.timedelta64(1, "s"),
    "masked": np.ma.masked,
    # Built-in containers
    "[]": [],
    "[[]]": [[]],
    "[None]": [None],
    "[0.5]": [0.5],
    "[0,1]": [0, 1],
    "[[0,1],[1]]": [[0, 1], [1]],
    "['a','b']": ["a", "b"],
    "{}": {},
    "{0:1}": {0: 1},
    "{0,1}": {0, 1},
    "range(2)": range(2),
    # Arrays and frames
    "array(0.5)": np.array(0.5),
    "array(None)": np.array(None),
    "zeros(0)": np.zeros(0),
    "zeros((0,2))": np.zeros((0, 2)),
    "ones((2,2,2))": np.ones((2, 2, 2)),
    "pd.DataFrame()": pd.DataFrame(),
    "pd.Series()": pd.Series([], dtype=str),
    "pl.DataFrame()": pl.DataFrame(),
    "pl.Series()": pl.Series([]),
    "pa.table()": pa.table({}),
}

# Each replaces the last element of an object array.
OBJECT_ELEMENTS = {
    "None": None,
    "nan": np.nan,
    "inf": np.inf,
    "-1": -1,
    "str": "1",
    "complex": 1j,
    "list": [1],
    "array": np.ones(2),
    "10**400": 10**400,
    "2**64": 2**64,
    "Decimal(sNaN)": Decimal("sNaN"),
    "Decimal(1e999)": Decimal("1e999"),
    "pd.NA": pd.NA,
    "pd.NaT": pd.NaT,
    "timedelta64": np.timedelta64(1, "s"),
}

# Each replaces one element of a float64 array. 2**-24 and 65504 are the limits of float16.
FLOAT_ELEMENTS = {
    "float:nan": np.nan,
    "float:inf": np.inf,
    "float:-inf": -np.inf,
    "float:-0.0": -0.0,
    "float:-1": -1.0,
    "float:2**-24": 2**-24,
    "float:65504": 65504.0,
    "float:5e-324": 5e-324,
    "float:1e-300": 1e-300,
    "float:1e300": 1e300,
    "float:max": MAX_FLOAT,
}


def make_test_values(valid):
    """Return all edge-case values, by name, for a parameter whose valid argument is `valid`."""
    if isinstance(valid, np.ndarray):
        return EDGE_VALUES | make_array_variants(valid)
    return EDGE_VALUES


def make_array_variants(valid):
    """Return variants of the array `valid` that are similar enough to pass the first checks."""
    return {
        "shape:first_row": valid[:1],
        "shape:one_row_less": valid[:-1],
        "shape:leading_axis": valid[None],
        "shape:trailing_axis": valid[..., None],
        "shape:transposed": valid.T,
        "shape:doubled_columns": np.c_[valid, valid],
        "values:repeated_row": np.broadcast_to(valid[:1], valid.shape),
        "values:repeated_column": np.broadcast_to(valid[..., :1], valid.shape),
        "values:zeros": np.zeros_like(valid),
        "values:masked": np.ma.array(valid, mask=True),
        "values:masked_leading_axis": np.ma.array(valid[None], mask=True),
        "values:masked_first_row": np.ma.array(valid[0], mask=True),
        "values:beyond_float64": valid.astype(np.longdouble) * np.longdouble("1e4000"),
        "dtype:str": valid.astype("U"),
        "dtype:bytes": valid.astype("S"),
        "dtype:StringDType": valid.astype("T"),
        "dtype:complex": valid.astype(complex),
        "dtype:bool": valid.astype(bool),
        "dtype:structured": valid.astype([("a", "f8")]),
        "dtype:void": valid.astype("V8"),
        "dtype:datetime64[D]": valid.astype(int).astype("M8[D]"),
        "dtype:timedelta64[ns]": valid.astype(int).astype("m8[ns]"),
        "dtype:timedelta64[Y]": valid.astype(int).astype("m8[Y]"),
        **{name: replace_last(valid, value, float) for name, value in FLOAT_ELEMENTS.items()},
        **{
            f"element:{name}": replace_last(valid, value, object)
            for name, value in OBJECT_ELEMENTS.items()
        },
        "container:ragged_list": replace_last(valid, [1], object).tolist(),
        "container:iterator": iter(valid),
        "container:dict": dict(enumerate(valid)),
        "container:memoryview": memoryview(valid),
        "container:LazyFrame": pl.LazyFrame(valid),
        **make_frame_variants(valid),
    }


def replace_last(array, value, dtype):
    result = array.astype(dtype)
    result[(-1,) * array.ndim] = value
    return result


def make_frame_variants(valid):
    """Return the first column of `valid` in many dtypes: as a series, or twice in a frame."""
    column = valid.reshape(len(valid), -1)[:, 0]
    integers, strings = pl.Series(column).cast(pl.Int64), pl.Series(column).cast(pl.String)
    polars_series = {
        "Date": integers.cast(pl.Date),
        "Time": integers.cast(pl.Time),
        "Duration": integers.cast(pl.Duration),
        "Array": integers.reshape((-1, 1)),
        "String": strings,
        "Categorical": strings.cast(pl.Categorical),
        "Binary": strings.cast(pl.Binary),
        "Struct": integers.to_frame().to_struct(),
        "Null": pl.Series([None] * len(valid)),
    }
    arrow_arrays = {name: series.to_arrow() for name, series in polars_series.items()}
    polars_series["Int128"] = pl.Series([2**70] * len(valid), dtype=pl.Int128)  # Not in Arrow.
    pandas_series = {
        "category": pd.Series(pd.Categorical(column)),
        "interval": pd.Series(pd.cut(column, 2)),
        "datetime": pd.Series(pd.to_datetime(column, utc=True)),
        "complex": pd.Series(column + 0j),
    }
    libraries = [
        ("polars", polars_series, pl.DataFrame),
        ("arrow", arrow_arrays, pa.table),
        ("pandas", pandas_series, pd.DataFrame),
    ]
    return {
        f"{library}:{dtype}": series if valid.ndim == 1 else make_frame({"a": series, "b": series})
        for library, series_by_dtype, make_frame in libraries
        for dtype, series in series_by_dtype.items()
    }
