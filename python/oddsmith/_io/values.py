"""Converts objects to JSON and arrays. A type that JSON lacks is an object with one key."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from oddsmith._io.migrations import UnknownContentError, migrate_fields
from oddsmith._io.schema import KINDS, get_kind_name
from oddsmith.errors import DataTypeError

# For each type of label or column name that is stored as text: its tag, encoder and decoder.
_TEXT_CODECS: dict[type, tuple[str, Callable[[Any], str], Callable[[str], Any]]] = {
    float: ("float", repr, float),
    bytes: ("bytes", bytes.hex, bytes.fromhex),
    Decimal: ("decimal", str, Decimal),
    datetime.date: ("date", datetime.date.isoformat, datetime.date.fromisoformat),
    datetime.time: ("time", datetime.time.isoformat, datetime.time.fromisoformat),
    Fraction: (
        "fraction",
        lambda v: f"{v.numerator}/{v.denominator}",
        lambda t: Fraction(*map(int, t.split("/"))),
    ),
}
_TEXT_DECODERS = {tag: read for tag, _, read in _TEXT_CODECS.values()}

# pandas scalars are stored as their constructor arguments.
_PANDAS_ARGUMENT_GETTERS: dict[str, Callable[[Any], list[Any]]] = {
    "Interval": lambda value: [value.left, value.right, value.closed],
    "Period": lambda value: [str(value), value.freqstr],
    "Timedelta": lambda value: [value.isoformat()],
}


class Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        # Holding each object keeps its id from being reused.
        self._encoded_by_id: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        value_type = type(value)
        if (
            value is None
            or value_type in (bool, int, str)
            or (value_type is float and math.isfinite(value))
        ):
            return value
        if id(value) not in self._encoded_by_id:
            self._encoded_by_id[id(value)] = value, self._encode(value)
        return self._encoded_by_id[id(value)][1]

    def _encode(self, value: Any) -> Any:
        value_type = type(value)
        if name := get_kind_name(value):
            fields = KINDS[name].get_fields(value)
            return {"object": [name, {key: self.encode(field) for key, field in fields.items()}]}
        if value_type in _TEXT_CODECS:
            return {_TEXT_CODECS[value_type][0]: _TEXT_CODECS[value_type][1](value)}
        if value_type is list:
            return list(map(self.encode, value))
        if value_type is tuple:
            return {"tuple": list(map(self.encode, value))}
        is_pandas = value_type.__module__.partition(".")[0] == "pandas"
        if value_type is datetime.datetime or (is_pandas and value_type.__name__ == "Timestamp"):
            # With an offset alone, a time in the repeated hour of a DST change would not
            # round-trip.
            zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
            return {"timestamp" if is_pandas else "datetime": [value.isoformat(), zone]}
        if value_type is datetime.timedelta:
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        if isinstance(value, Mapping):
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
            return {"objects": list(map(self.encode, value))}
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            name = str(len(self.arrays))
            self.arrays[name] = np.asarray(value)
            return {"array" if isinstance(value, np.ndarray) else "scalar": name}
        if is_pandas and value_type.__name__ in _PANDAS_ARGUMENT_GETTERS:
            return {
                "pandas": [
                    value_type.__name__,
                    self.encode(_PANDAS_ARGUMENT_GETTERS[value_type.__name__](value)),
                ]
            }
        raise DataTypeError(
            f"A file cannot hold the {value_type.__name__} {value!r}. Use numbers, text or dates "
            "for labels, levels, column names and parameters."
        )


class Decoder:
    def __init__(self, arrays: dict[str, np.ndarray], version: int) -> None:
        self._arrays, self._version = arrays, version

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        # With next(), an empty object would raise StopIteration and so truncate a list.
        tagged, *_ = value.items()
        match tagged:
            case "object", [name, encoded]:
                if name not in KINDS:
                    raise UnknownContentError(f"the kind {name!r}")
                fields = {key: self.decode(field) for key, field in encoded.items()}
                return KINDS[name].restore(migrate_fields(name, fields, self._version))
            case "array", name:
                return self._arrays[name]
            case "scalar", name:
                return self._arrays[name].reshape(())[()]
            case "objects", [*items]:
                return np.fromiter(self.decode(items), object)
            case "tuple", [*items]:
                return tuple(self.decode(items))
            case "dict", [*pairs]:
                return dict(self.decode(pairs))
            case "timedelta", [*parts]:
                return datetime.timedelta(*parts)
            case "datetime", [text, zone]:
                time = datetime.datetime.fromisoformat(text)
                return time if zone is None else time.astimezone(ZoneInfo(zone))
            case "timestamp", [text, zone]:
                timestamp = import_module("pandas").Timestamp(text)
                return timestamp if zone is None else timestamp.tz_convert(ZoneInfo(zone))
            case "pandas", [name, arguments] if name in _PANDAS_ARGUMENT_GETTERS:
                return getattr(import_module("pandas"), name)(*self.decode(arguments))
            case tag, str(text) if tag in _TEXT_DECODERS:
                return _TEXT_DECODERS[tag](text)
        raise UnknownContentError(f"the value type {next(iter(value))!r}")
