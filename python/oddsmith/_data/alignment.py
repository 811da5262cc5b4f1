"""Matches labeled input to classes or feature names by label, never by position."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import product, takewhile
from typing import Any, cast

from oddsmith._data.labels import to_label_key
from oddsmith._data.libraries import get_frame_library, get_series_library
from oddsmith._data.validation import format_values
from oddsmith.errors import DataError

# An integer, optionally with a zero fraction. The length limit bounds the cost of `int`.
_INTEGER = re.compile(r"([+-]?\d{1,40})(?:\.0*)?")
_BOOLEANS = {"false": False, "true": True}


def get_axis_labels(values: Any) -> list[Any] | None:
    """Return the keys of a mapping, or the index of a pandas Series or frame. Otherwise None."""
    if isinstance(values, Mapping):
        return list(values)
    is_pandas = "pandas" in (get_series_library(values), get_frame_library(values))
    return values.index.tolist() if is_pandas else None


def are_positional_names(names: Sequence[Hashable] | None) -> bool:
    """Return whether `names` are absent or pandas' default labels 0, 1, 2, ..."""
    return names is None or all(name == index for index, name in enumerate(names))


def are_default_names(names: Sequence[Hashable] | None) -> bool:
    """Return whether `names` are positional, or polars' defaults "column_0", "column_1", ..."""
    return are_positional_names(names) or all(
        name == f"column_{index}" for index, name in enumerate(names or ())
    )


def parse_label(label: Any) -> Any:
    """Return a key that is equal for a label and its text: 1, 1.0, "1" and "true", for example."""
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(to_label_key(label))
    text = text.strip().casefold().removesuffix(" 00:00:00")
    return int(match[1]) if (match := _INTEGER.fullmatch(text)) else _BOOLEANS.get(text, text)


def match_labels(actual: Sequence[Any], expected: Sequence[Any]) -> list[int | None]:
    """Return the index in `actual` of each `expected` label, or None if absent or ambiguous.

    A label matches an equal value. Otherwise it matches its text, also between a prefix and a
    suffix that are common to all of `actual`, as in "p_yes" and "p_no".
    """
    by_value = _look_up_unique(list(map(to_label_key, actual)), list(map(to_label_key, expected)))
    if None not in by_value:
        return by_value
    keys = list(map(parse_label, expected))
    texts = list(map(str, actual))
    by_text = _look_up_unique(list(map(parse_label, actual)), keys)
    if None in by_text:
        prefix_length = _measure_common_prefix(texts)
        suffix_length = _measure_common_prefix([text[::-1] for text in texts])
        for start, end in product(range(prefix_length + 1), range(suffix_length + 1)):
            stems = [parse_label(text[start : len(text) - end]) for text in texts]
            if None not in (by_stem := _look_up_unique(stems, keys)):
                return by_stem
    return [
        text_index if value_index is None else value_index
        for value_index, text_index in zip(by_value, by_text, strict=True)
    ]


def _measure_common_prefix(texts: list[str]) -> int:
    columns = zip(*texts, strict=False)
    return len(list(takewhile(lambda characters: len(set(characters)) == 1, columns)))


def _look_up_unique(actual: list[Any], expected: list[Any]) -> list[int | None]:
    """Return the index of each `expected` key that occurs once in `actual`, otherwise None."""
    indices: dict[Any, int | None] = {}
    for index, key in enumerate(actual):
        indices[key] = None if key in indices else index
    return list(map(indices.get, expected))


def align_labels(
    name: str, actual: Sequence[Any] | None, expected_name: str, expected: Sequence[Any] | None
) -> list[int] | None:
    """Return the indices that put the entries labeled `actual` in the order of `expected`.

    Parameters
    ----------
    name, expected_name : str
        The arguments that have the labels `actual` and `expected`, for the error message.
    actual, expected : sequence or None
        None for input without labels. Default labels, such as 0, 1, 2, ..., count as none unless
        they match. Without `expected`, the order is that of the sorted labels, as in `classes_`.

    Returns
    -------
    list of int or None
        None if `actual` has no labels, so that its entries are matched by position.

    Raises
    ------
    DataError
        If a label is missing, unknown or repeated.
    """
    if actual is None:
        return None
    if expected is not None and (order := _find_permutation(actual, expected)) is not None:
        return order
    if are_default_names(actual):
        return None
    if expected is None or are_default_names(expected):
        return _argsort_labels(name, actual, expected_name)
    raise make_mismatch_error(name, actual, expected_name, expected)


def align_arguments(
    arguments: Mapping[str, Any], expected_name: str, expected: Sequence[Any] | None
) -> list[Any]:
    """Return each of `arguments`, a vector, Series or mapping, in the order of `expected`.

    Without `expected`, the first labeled argument supplies the labels that the others must have.
    """
    aligned = []
    for name, values in arguments.items():
        if (labels := get_axis_labels(values)) is not None:
            order = align_labels(name, labels, expected_name, expected)
            items = (
                list(values.values()) if isinstance(values, Mapping) else list(values.to_numpy())
            )
            values = [items[index] for index in order or range(len(items))]
            if order is not None and are_default_names(expected):
                expected_name, expected = name, [labels[index] for index in order]
        aligned.append(values)
    return aligned


def select_by_label(
    name: str, values: Mapping[Any, Any], expected_name: str, expected: Sequence[Any]
) -> list[Any]:
    """Return the value for each of the `expected` classes, which the keys must match exactly."""
    labels, items = list(values), list(values.values())
    if (order := _find_permutation(labels, expected)) is None:
        raise make_mismatch_error(name, labels, expected_name, expected)
    return [items[index] for index in order]


def _find_permutation(actual: Sequence[Any], expected: Sequence[Any]) -> list[int] | None:
    """Return the indices that reorder `actual` as `expected`, or None if the labels differ."""
    if len(actual) != len(expected):
        return None
    all_indices = set(range(len(actual)))
    if set(order := match_labels(actual, expected)) == all_indices:
        return cast(list[int], order)
    # The prefix or suffix may be in `expected` instead.
    if set(inverse := match_labels(expected, actual)) == all_indices:
        return sorted(all_indices, key=cast(list[int], inverse).__getitem__)
    return None


def _argsort_labels(name: str, labels: Sequence[Any], unlabeled_name: str) -> list[int]:
    keys = list(map(to_label_key, labels))
    try:
        if len(set(keys)) == len(keys):
            return sorted(range(len(keys)), key=keys.__getitem__)
    except TypeError:
        pass
    raise DataError(
        f"{name} has the labels {format_values(labels)}, which repeat or cannot be sorted to match "
        f"{unlabeled_name}. Use one label per class, all of one type."
    )


def make_mismatch_error(
    name: str, actual: Sequence[Any], expected_name: str, expected: Sequence[Any]
) -> DataError:
    return DataError(
        f"{name} has the labels {format_values(actual)}, but {expected_name} has "
        f"{format_values(expected)}. Use the same labels in both, or pass {name} without labels to "
        "match by position."
    )
