"""The `group` argument as a few labels and a code for each row."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sized
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oddsmith._data.arrays import to_array
from oddsmith._data.labels import encode_labels, is_scalar_label, to_label_key
from oddsmith._data.validation import check_lengths, format_column_label
from oddsmith.errors import DataError, DataTypeError

MAX_GROUP_COUNT = 100_000

Group: TypeAlias = tuple[Any, ...]
"""A label from each column of `group`. Rows that came without a group have the empty tuple."""


class Grouping(NamedTuple):
    names: tuple[str, ...]
    groups: list[Group]
    group_codes: np.ndarray | None
    """Each row's index in `groups`, if there are several."""


UNGROUPED = Grouping((), [()], None)


def encode_groups(group: Any, row_count: int, known_names: tuple[str, ...]) -> Grouping:
    """Encode `group`. If it has the columns `known_names`, they are taken in that order."""
    if group is None:
        return UNGROUPED
    columns = _read_columns(group)
    names = known_names if set(columns) == set(known_names) else tuple(columns)
    if names == ("group",):
        labels, group_codes = _encode_column("group", columns["group"], row_count)
        return Grouping(names, list(zip(labels)), group_codes if len(labels) > 1 else None)
    groups: list[Group] = [()]
    group_codes = None
    for name in names:
        labels, codes = _encode_column(format_column_label("group", name), columns[name], row_count)
        if len(labels) == 1 or len(groups) == 1:
            groups = [(*group, label) for group in groups for label in labels]
            group_codes = group_codes if len(labels) == 1 else codes
        else:
            pairs, group_codes = _encode_pairs(group_codes, len(groups), codes, len(labels))
            groups = [(*groups[pair // len(labels)], labels[pair % len(labels)]) for pair in pairs]
    return Grouping(names, groups, group_codes)


def _read_columns(group: Any) -> dict[str, Any]:
    if isinstance(group, list | tuple):
        group = to_array("group", group)
    if isinstance(group, np.ndarray) and group.ndim == 2 and group.shape[1] > 1:
        return {f"group_{index}": column for index, column in enumerate(group.T)}
    if hasattr(type(group), "columns"):
        from oddsmith._data.libraries import to_narwhals_frame

        if (frame := to_narwhals_frame("group", group)) is not None:
            group = {column.name: column.to_native() for column in frame.iter_columns()}
    if not isinstance(group, Mapping):
        return {"group": group}
    if not group:
        raise DataError("group has no columns. Give it one, or pass None.")
    return {str(name): column for name, column in group.items()}


def _encode_column(name: str, values: Any, row_count: int) -> tuple[list[Any], Any]:
    if isinstance(values, Iterable) and not isinstance(values, Sized):
        raise DataTypeError(f"{name} is a {type(values).__name__}. Make it a list or an array.")
    if is_scalar_label(values):
        return [normalize_label(name, values)], None
    if row_count > 20 * MAX_GROUP_COUNT:  # Coding millions of identifiers would take seconds.
        _encode(name, values[: MAX_GROUP_COUNT + 1])
    labels, codes = _encode(name, values)
    check_lengths("y_true", row_count, name, len(codes))
    return labels, codes


def _encode_pairs(
    first: Any, first_count: int, second: Any, second_count: int
) -> tuple[list[int], np.ndarray]:
    """Return the distinct pairs of codes, each packed in one integer, and each row's code."""
    pairs = np.multiply(
        first, second_count, dtype=np.uint32 if first_count * second_count < 2**32 else np.uint64
    )
    pairs += second
    return _encode("group", pairs)


def _encode(name: str, values: Any) -> tuple[list[Any], np.ndarray]:
    labels, codes = encode_labels(name, values)
    check_group_count(len(labels))
    return labels.tolist(), codes


def normalize_label(name: str, label: Any) -> Any:
    """Convert `label` to the value that it would have in a column."""
    if type(label) in (str, int):
        return label
    column = np.array([label]) if isinstance(label, np.generic) else np.fromiter([label], object)
    return encode_labels(name, column).classes.item()


def make_group_key(group: Group) -> Group:
    return tuple(map(to_label_key, group))


def check_group_count(group_count: int) -> None:
    if group_count > MAX_GROUP_COUNT:
        raise DataError(
            f"group has {group_count:,} distinct labels or more, and a stream holds at most "
            f"{MAX_GROUP_COUNT:,}. Use coarser groups, such as dates instead of timestamps."
        )
