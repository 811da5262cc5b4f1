"""Encodes labels of any type as sorted classes and a code per row, and looks labels up."""

from __future__ import annotations

from collections.abc import Hashable, Sequence, Sized
from contextlib import suppress
from datetime import date, datetime, time
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

import oddsmith._oddsmith as core
from oddsmith._data.arrays import READABLE_DTYPES, is_missing, to_array, to_vector
from oddsmith._data.factorization import Factorization, factorize_objects, factorize_series
from oddsmith._data.series import is_categorical
from oddsmith._data.text_levels import find_spelling_variants
from oddsmith._data.validation import MISSING_DESCRIPTION, check_weights, format_values, reject_rows
from oddsmith._utils.results import set_read_only
from oddsmith.errors import DataError, DataTypeError

# Up to this class count, sorting in Python is faster than the call overhead of NumPy.
MAX_PYTHON_SORTED_CLASSES = 32
# Up to this class count, a code fits in uint8.
MAX_UINT8_CLASSES = 256

_ZERO_ONE_CLASSES = {dtype: set_read_only(np.array([0, 1], dtype)) for dtype in READABLE_DTYPES}
# The class lists whose positive label is 1 (or True) by default.
_CONVENTIONAL_CLASSES = ([0, 1], [-1, 1], [0], [1], [-1])
# By dtype character, the only dtype in which `tolist` converts datetimes, timedeltas and long
# doubles to the corresponding built-in types.
_BUILTIN_DTYPES = {"M": "M8[us]", "m": "m8[us]", "g": "f8"}


class Labels(NamedTuple):
    """Encoded labels: `classes[codes]` is the label of each row."""

    classes: np.ndarray
    """The distinct labels, sorted."""
    codes: np.ndarray
    """Indices into `classes`, as uint8 or uint32."""

    def sum_class_weights(self, weights: np.ndarray | None) -> np.ndarray:
        """Return the total weight of each class, or its row count if `weights` is None."""
        totals = np.empty((len(self.classes), 1, 2))
        try:
            core.crosstab(self.codes, None, weights, totals)
        except core.BadValue:
            check_weights(weights)
            raise
        return totals[:, 0, 0]

    def extend_classes(self, classes: np.ndarray) -> Labels:
        """Return the same labels, encoded by `classes`, a sorted superset of `self.classes`."""
        if len(classes) == len(self.classes):
            return Labels(classes, self.codes)
        indices = find_label_indices(self.classes, classes)
        new_codes = np.array(indices, _get_code_dtype(len(classes)))
        return Labels(classes, new_codes[self.codes])


def encode_labels(name: str, values: Any) -> Labels:
    """Encode a non-empty vector of labels, which must be sortable and not missing."""
    if type(values) is not np.ndarray or values.ndim != 1 or len(values) == 0:
        if (factorization := _try_factorize_text(name, values)) is not None:
            return _sort_object_classes(name, *factorization)
        values = to_vector(name, to_array(name, values))

    if (codes := try_encode_zero_one(values)) is not None:
        return Labels(_ZERO_ONE_CLASSES[values.dtype], codes)
    if values.dtype.kind in "OT":
        return _sort_object_classes(name, *factorize_objects(name, values))
    if values.dtype.kind == "c":
        raise DataTypeError(f"Complex data not supported: {name} must contain class labels.")
    if values.dtype.kind not in "biufUSMm":
        raise DataTypeError(
            f"Unknown label type: {name} has the dtype {values.dtype}. Use numbers or text."
        )
    codes, first_rows = core.factorize(np.ascontiguousarray(values))
    return _sort_classes(name, values[first_rows], codes)


def try_encode_zero_one(values: np.ndarray) -> np.ndarray | None:
    """Return the codes of a vector whose distinct values are 0 and 1, otherwise None."""
    classes = _ZERO_ONE_CLASSES.get(values.dtype)
    return None if classes is None else core.try_encode_binary(values, classes)


def try_encode_text_pair(name: str, values: Any, pos_label: str) -> tuple[np.ndarray, int] | None:
    """Encode labels that are `pos_label` and one other string, without sorting the classes.

    Return the codes and the code of `pos_label`, or None for any other labels.
    """
    if type(values) is not np.ndarray:
        if (factorization := _try_factorize_text(name, values)) is None:
            return None
        distinct, codes = factorization
    elif values.ndim != 1 or (kind := values.dtype.kind) not in "OU":
        return None
    elif kind == "O":
        distinct, codes = factorize_objects(name, values)
    else:
        codes, first_rows = core.factorize(np.ascontiguousarray(values))
        distinct = [*map(values.item, first_rows[:3].tolist())]  # A third value rules out a pair.
    if (
        len(distinct) == 2
        and type(distinct[0]) is type(distinct[1]) is str
        and pos_label in distinct
    ):
        return codes, distinct.index(pos_label)
    return None


def _try_factorize_text(name: str, values: Any) -> Factorization | None:
    """Factorize a list of strings or a categorical series without converting it to an array."""
    if type(values) is list and values and type(values[0]) is str:
        return factorize_objects(name, values)
    return factorize_series(name, values) if is_categorical(values) and len(values) else None


def _get_code_dtype(class_count: int) -> type[np.unsignedinteger]:
    return np.uint8 if class_count <= MAX_UINT8_CLASSES else np.uint32


def _sort_classes(name: str, distinct: np.ndarray, codes: np.ndarray) -> Labels:
    """Check and sort `distinct`, and renumber `codes` in place to index the sorted classes."""
    if distinct.dtype.kind in "iuUS" and len(distinct) <= MAX_PYTHON_SORTED_CLASSES:
        return _sort_builtin_classes(distinct.tolist(), distinct.dtype, codes)
    if distinct.dtype.kind not in "biuUS":
        is_object = distinct.dtype == object
        missing_mask = list(map(is_missing, distinct)) if is_object else distinct != distinct
        if np.count_nonzero(missing_mask):
            remedy = "Drop those rows, or label them."
            reject_rows(name, MISSING_DESCRIPTION, np.take(missing_mask, codes), remedy)
    classes, new_codes = _find_unique_with_inverse(_to_sortable(name, distinct))
    core.remap_codes(codes, new_codes.astype(codes.dtype))
    return Labels(classes, codes)


def _sort_object_classes(name: str, distinct: list[Any], codes: np.ndarray) -> Labels:
    """Apply `_sort_classes` to a list of Python objects."""
    codes = codes.astype(_get_code_dtype(len(distinct)), copy=False)
    if set(map(type, distinct)) == {str}:
        return _sort_builtin_classes(distinct, object, codes)
    return _sort_classes(name, np.fromiter(distinct, object), codes)


def _sort_builtin_classes(distinct: list[Any], dtype: DTypeLike, codes: np.ndarray) -> Labels:
    """Sort strings or integers in Python and renumber `codes`. These types need no checks."""
    classes = sorted(distinct)
    if classes != distinct:
        codes_by_label = {label: code for code, label in enumerate(classes)}
        core.remap_codes(codes, np.fromiter(map(codes_by_label.get, distinct), codes.dtype))
    return Labels(np.array(classes, dtype), codes)


def _find_unique_with_inverse(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `np.unique(labels, return_inverse=True)`, whose overhead equals a small metric."""
    order = labels.argsort()
    sorted_labels = labels[order]
    if np.count_nonzero(sorted_labels[1:] == sorted_labels[:-1]):
        return np.unique(labels, return_inverse=True)
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return sorted_labels, inverse


def _to_sortable(name: str, labels: np.ndarray) -> np.ndarray:
    """Return `labels` in a sortable dtype. An object array of numbers gets a numeric dtype."""
    if (builtin_dtype := _BUILTIN_DTYPES.get(labels.dtype.char)) is not None:
        with np.errstate(over="ignore"):
            converted = labels.astype(builtin_dtype)
        if (converted.astype(labels.dtype) != labels).any():
            precision = "float64" if labels.dtype.kind == "f" else "microseconds"
            raise DataTypeError(
                f"The labels in {name} have a finer precision than {precision}. Round them."
            )
        return converted
    if labels.dtype != object:
        return labels
    if all(isinstance(label, int | float | np.number | np.bool_) for label in labels):
        numeric = np.array(labels.tolist())
        # NumPy rounds large integers that are mixed with negative integers or floats.
        if numeric.dtype != object and numeric.tolist() == labels.tolist():
            return numeric
    try:
        sorted(labels)
    except TypeError:
        raise DataTypeError(
            f"The labels in {name} have mixed types, or cannot be sorted: "
            f"{format_values(labels.tolist())}. Convert them all to numbers or all to text."
        ) from None
    return labels


def merge_classes(name: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the sorted union of two arrays of classes."""
    if first is second or (first.dtype == second.dtype and first.tolist() == second.tolist()):
        return first
    kinds = {first.dtype.kind, second.dtype.kind}
    if len(kinds) > 1 and not kinds <= set("bi"):
        first = np.fromiter(to_label_keys(first), object)
        second = np.fromiter(to_label_keys(second), object)
    return _find_unique_with_inverse(_to_sortable(name, np.concatenate([first, second])))[0]


def is_scalar_label(values: object) -> bool:
    """Return whether `values` is one label rather than a collection of labels."""
    return isinstance(values, str | bytes) or not isinstance(values, Sized)


def to_builtin(label: Any) -> Any:
    """Convert a NumPy scalar to the type that `tolist` returns for the classes."""
    is_numpy = isinstance(label, np.generic) or (type(label) is np.ndarray and label.ndim == 0)
    return _to_sortable("label", np.array([label])).item() if is_numpy else label


def to_label_key(label: Any) -> Any:
    """Return the key by which a label is compared and sorted.

    A date becomes a datetime, because libraries differ in which of the two they return for a day.
    """
    return datetime.combine(label, time()) if type(label) is date else label


def to_label_keys(labels: Sequence[Any] | np.ndarray) -> Sequence[Any]:
    """Apply `to_label_key` to each of `labels`."""
    values = labels.tolist() if isinstance(labels, np.ndarray) else labels
    return list(map(to_label_key, values)) if date in map(type, values) else values


def find_label_indices(
    labels: Sequence[Any] | np.ndarray, classes: Sequence[Any] | np.ndarray
) -> list[int]:
    """Return the index in `classes` of each label. Raise a `KeyError` for an unknown label."""
    indices = {key: index for index, key in enumerate(to_label_keys(classes))}
    return [indices[key] for key in to_label_keys(labels)]


def find_class_index(label: Any, classes: np.ndarray) -> int:
    """Return the index in `classes` of the argument `label`, or raise a `DataError`."""
    try:
        return find_label_indices([to_builtin(label)], classes)[0]
    except (KeyError, ValueError, TypeError):
        known = format_values(classes.tolist())
        raise DataError(f"label={label!r} is not one of the classes: {known}.") from None


def find_label_code(label: Any, classes: list[Any]) -> int:
    """Return the code of `label`, or `len(classes)`, which no row has, if it is not a class."""
    key, class_keys = to_label_key(label), to_label_keys(classes)
    return class_keys.index(key) if key in class_keys else len(class_keys)


def check_labels_argument(labels: Any, observed_classes: np.ndarray, name: str) -> list[Any]:
    """Return the argument `labels` as a list. It must contain each class of `name` exactly once."""
    encoded = encode_labels("labels", labels)
    label_list: list[Any] = encoded.classes[encoded.codes].tolist()
    if len(encoded.classes) < len(label_list):
        raise ValueError(f"labels must not repeat a class: {format_values(label_list)}.")
    known = set(to_label_keys(label_list))
    if unknown := [
        label for label in observed_classes.tolist() if to_label_key(label) not in known
    ]:
        raise DataError(
            f"{name} contains {format_values(unknown)}, but labels has only "
            f"{format_values(label_list)}. Add the missing classes to labels, or drop those rows."
        )
    return label_list


def check_discrete_labels(name: str, labels: Labels, remedy: str) -> None:
    """Raise a `DataError` if a label is infinite, or is a float with a fractional part."""
    classes = labels.classes
    if classes.dtype == object and isinstance(classes[0], Number):
        # A finite `Decimal` or `Fraction` is exact, so it is a valid class.
        classes = np.where(abs(classes) == np.inf, np.inf, 0.0)
    if classes.dtype.kind == "f":
        is_invalid = np.isinf(classes) | (classes != np.floor(classes))
        if is_invalid.any():
            value = classes[is_invalid][0]
            description = f"not a class ({value}: Unknown label type, continuous or infinite)"
            reject_rows(name, description, is_invalid[labels.codes], remedy)


def resolve_positive_label(name: str, classes: list[Any], pos_label: Any) -> Any:
    """Return the positive label for at most two `classes`. With one class, it may be absent."""
    if len(classes) > 2:
        remedy = "To evaluate one class against the rest, pass y == that class."
        if variants := find_spelling_variants(classes):
            remedy = (
                f"{format_values(variants)} differ only in case or whitespace. Normalize the text."
            )
        raise DataError(
            f"Expected two classes, but found {len(classes):,} in {name}: "
            f"{format_values(classes)}. {remedy}"
        )
    if pos_label is None:
        if classes in _CONVENTIONAL_CLASSES:
            return 1
        raise DataError(
            f"Found the labels {format_values(classes)} in {name}. Specify the positive class "
            "with pos_label=."
        )
    label = check_pos_label(pos_label)
    if (code := find_label_code(label, classes)) < len(classes):
        return classes[code]
    if len(classes) == 1:
        # An absent class must be comparable with the observed one. Any other label is an error.
        with suppress(TypeError):
            sorted(to_label_keys([label, *classes]))
            return label
    raise DataError(f"pos_label={label!r} is not a label in {name}: {format_values(classes)}.")


def check_pos_label(pos_label: Any) -> Any:
    """Return `pos_label` as a built-in value. Raise a `ValueError` unless it is one label."""
    label = to_builtin(pos_label)
    if type(label) is not str and (
        isinstance(label, tuple) or not isinstance(label, Hashable) or is_missing(label)
    ):
        raise ValueError(
            f"pos_label must be one label, not {pos_label!r}. Pass weights as sample_weight=."
        )
    return label
