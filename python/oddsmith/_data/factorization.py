"""Factorizes a series: finds its distinct values, and the index of each row's value among them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data import series
from oddsmith._data.libraries import NativeSeries, get_series_library
from oddsmith.errors import DataTypeError

Factorization: TypeAlias = tuple[list[Any], np.ndarray]
"""The distinct values, missing ones included, and a new array of each row's index among them."""

# The codes of a pandas category with two levels.
_BINARY_CODES = np.array([0, 1], np.int8)


def factorize_series(name: str, values: NativeSeries) -> Factorization:
    """Factorize a pandas, polars or Arrow series, by the fastest method for its dtype."""
    library = get_series_library(values)
    if library == "pandas" and values.dtype.name == "category":
        return _factorize_pandas_category(values)
    is_polars_text = library == "polars" and type(values.dtype).__name__ == "String"
    if is_polars_text and (result := core.try_factorize_string_views(values.rechunk())) is not None:
        codes, distinct = result
        return distinct, codes
    if len(values) <= series.MAX_LISTED_VALUES:
        return factorize_objects(name, series.to_list(values))
    if library == "pyarrow":
        return _factorize_arrow(name, values)
    if library == "polars":
        return _factorize_polars(name, values)
    if getattr(values.dtype, "storage", None) == "pyarrow":
        return _factorize_arrow(name, values.array.__arrow_array__())
    return factorize_objects(name, np.asarray(values))


def factorize_objects(name: str, values: list[Any] | np.ndarray) -> Factorization:
    """Factorize a list or array of hashable Python objects."""
    objects = values if isinstance(values, list) else np.ascontiguousarray(values, object)
    if isinstance(objects, np.ndarray) and not objects.flags.aligned:
        objects = objects.copy()
    try:
        codes, distinct = core.factorize_objects(objects)
    except TypeError as error:
        message = f"Unknown label type in {name}: {error}. Use numbers or text."
        raise DataTypeError(message) from None
    return distinct, codes


def _factorize_pandas_category(values: NativeSeries) -> Factorization:
    categorical = values.array
    pandas_codes = np.ascontiguousarray(categorical.codes)
    levels = categorical.categories
    if (
        len(levels) == 2
        and (codes := core.try_encode_binary(pandas_codes, _BINARY_CODES)) is not None
    ):
        return levels.tolist(), codes
    codes, first_rows = core.factorize(pandas_codes)
    return series.decode_pandas_codes(categorical, pandas_codes[first_rows]), codes


def _factorize_arrow(name: str, values: NativeSeries) -> Factorization:
    decoded = series.decode_arrow_dictionary(values)
    if not series.is_categorical_arrow_type(decoded.type):
        return factorize_objects(name, decoded.to_pylist())
    text = decoded.cast("large_string")
    if hasattr(text, "chunks"):
        text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    if text.null_count:
        encoded = text.dictionary_encode(null_encoding="encode")
        return encoded.dictionary.to_pylist(), np.asarray(encoded.indices).astype(np.uint32)
    _, offset_buffer, byte_buffer = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(text) + 1, 8 * text.offset)
    codes, first_rows = core.factorize(np.frombuffer(byte_buffer or b"", np.uint8), offsets)
    return text.take(first_rows).to_pylist(), codes


def _factorize_polars(name: str, values: NativeSeries) -> Factorization:
    import polars

    if not series.is_categorical(values):
        return factorize_objects(name, values.to_list())
    if values.dtype == polars.String:
        values = values.cast(polars.Enum(values.drop_nulls().unique()))
    # The physical representation of a categorical or enum has one integer per distinct value.
    codes, first_rows = core.factorize(np.ascontiguousarray(values.to_physical().to_numpy()))
    return values.gather(first_rows).to_list(), codes
