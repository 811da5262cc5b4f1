"""Stage 1: detects the library of a frame or series, without importing any frame library."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from oddsmith.errors import DataError, DataTypeError

if TYPE_CHECKING:
    import narwhals as nw

Library: TypeAlias = Literal["pandas", "polars", "pyarrow"]
"""A frame library that is called directly. Any other is called through narwhals."""

# The frame libraries are optional and share no base class, so their objects are untyped.
NativeFrame: TypeAlias = Any
NativeSeries: TypeAlias = Any

_LIBRARIES: tuple[Library, ...] = ("pandas", "polars", "pyarrow")

# pyarrow 18 crashes when it exports string views that a cast left without a data buffer. This is
# the first version that is known not to.
MIN_VIEW_EXPORT_VERSION = 27


def get_series_library(values: Any) -> Library | None:
    """Return the library of `values` if it is a series, otherwise None."""
    return get_series_type_library(values.__class__)


def get_frame_library(values: Any) -> Library | None:
    """Return the library of `values` if it is an eager frame, otherwise None."""
    return get_frame_type_library(values.__class__)


@lru_cache
def get_series_type_library(value_type: type) -> Library | None:
    return _find_library(value_type, ("Series", "ChunkedArray", "Array"))


@lru_cache
def get_frame_type_library(value_type: type) -> Library | None:
    return _find_library(value_type, ("DataFrame", "Table", "RecordBatch"))


def _find_library(value_type: type, class_names: tuple[str, ...]) -> Library | None:
    """Return the library that defines a base of `value_type` with one of the `class_names`."""
    for base in value_type.__mro__:
        package = base.__module__.partition(".")[0] if base.__name__ in class_names else None
        for library in _LIBRARIES:
            if package == library:
                return library
    return None


def try_export_polars(values: Any) -> object | None:
    """Return the stream capsule of a polars frame or series, if it is safe to export."""
    dtypes = values.dtypes if hasattr(values, "dtypes") else [values.dtype]
    # polars 1.20 aborts when it exports a column of objects.
    has_objects = any(dtype_class.__name__ == "Object" for dtype_class in set(map(type, dtypes)))
    return None if has_objects else values.__arrow_c_stream__()


def try_export_arrow(values: Any) -> object | None:
    """Return the stream capsule of an Arrow frame or chunked array, if it is safe to export."""
    if _has_view_export_bug():
        description = str(values.type if hasattr(values, "chunks") else values.schema)
        if "string_view" in description or "binary_view" in description:
            return None
    return values.__arrow_c_stream__()  # type: ignore[no-any-return]


@lru_cache
def _has_view_export_bug() -> bool:
    import pyarrow

    return int(pyarrow.__version__.partition(".")[0]) < MIN_VIEW_EXPORT_VERSION


def to_narwhals_frame(name: str, values: Any) -> nw.DataFrame[Any] | None:
    """Wrap an eager frame of any library, or return None if `values` is not a frame.

    An Arrow record batch becomes a table. A lazy frame or a duplicate column name is an error.
    """
    import narwhals as nw  # Slow to import, and not needed for arrays or most frames.

    if type(values).__name__ == "RecordBatch":
        return nw.from_arrow(values, backend="pyarrow")
    try:
        frame = nw.from_native(values, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"{name} has duplicate column names. Rename them. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise DataTypeError(f"{name} is a lazy frame. Collect it into an eager frame first.")
    return frame if isinstance(frame, nw.DataFrame) else None
