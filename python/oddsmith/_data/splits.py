"""Builds cross-validation splits, and selects their rows from any container."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral
from types import GeneratorType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from oddsmith._data.arrays import to_array
from oddsmith._data.labels import Labels
from oddsmith._data.reader import read_table
from oddsmith._data.records import is_mapping, select_fields
from oddsmith._data.validation import format_values
from oddsmith._utils.not_stored import NotStored
from oddsmith._utils.parameters import check_integer, make_generator
from oddsmith.errors import DataError

Split: TypeAlias = tuple[np.ndarray, np.ndarray]
"""The indices of the training rows and of the test rows."""

# A generator can be read only once, but may be passed as cv to several rules or comparisons.
_GENERATED_SPLITS: WeakKeyDictionary[Any, list[Any]] = WeakKeyDictionary()


class SplitList(list[Any]):
    """The splits from an iterator. Its repr omits the indices, to keep an estimator's short."""

    def __repr__(self) -> str:
        return f"<{len(self)} splits>"


def to_indexable(X: Any) -> Any:
    """Return `X` in a form that `take_rows` supports."""
    if is_mapping(X):
        return select_fields("X", X, None)
    is_builtin = isinstance(X, list | tuple | memoryview)
    if is_builtin or (hasattr(X, "__array__") and not hasattr(X, "shape")):
        return to_array("X", X)
    return X.tocsr() if hasattr(X, "tocsr") else X


def count_rows(X: Any) -> int:
    """Return the row count of an array-like, a frame or a sparse matrix."""
    return int(X.shape[0]) if getattr(X, "shape", ()) else read_table("X", X).row_count


def materialize_splits(cv: Any) -> Any:
    """Return an iterator of splits as a list, and any other `cv` unchanged."""
    if not isinstance(cv, Iterator):
        return cv
    if not isinstance(cv, GeneratorType):
        return SplitList(cv)
    if cv not in _GENERATED_SPLITS:
        _GENERATED_SPLITS[cv] = SplitList(cv)
    return _GENERATED_SPLITS[cv]


def check_cv(cv: Any) -> None:
    """Raise a `ValueError` unless `cv` is a fold count, a splitter or an iterable."""
    if isinstance(cv, NotStored):
        raise ValueError(
            "cv was a splitter, which is not stored in a model file. Set it with set_params."
        )
    if isinstance(cv, str | bytes) or not (
        hasattr(cv, "split") or isinstance(cv, Integral) or np.iterable(cv)
    ):
        raise ValueError(
            f"cv must be a number of folds, a splitter or (train, test) pairs, not {cv!r}."
        )


def _call_splitter(splitter: Any, X: Any, labels: Labels) -> list[Any]:
    try:
        return list(splitter.split(X, labels.classes[labels.codes]))
    except ValueError as error:
        if "groups" not in str(error):
            raise
        raise ValueError(f"{error} Pass cv=splitter.split(X, y, groups).") from error


def make_splits(
    cv: Any, X: Any, labels: Labels, random_state: Any, weights: np.ndarray | None = None
) -> list[Split]:
    """Return the splits of `cv` whose training rows contain every class with a nonzero weight.

    `cv` is a number of stratified folds, a scikit-learn splitter, or (train, test) pairs.
    """
    check_cv(cv)
    if isinstance(cv, Integral):
        splits = _make_stratified_splits(labels, check_integer("cv", cv), random_state)
        if weights is None:
            return splits
    else:
        pairs = _call_splitter(cv, X, labels) if hasattr(cv, "split") else materialize_splits(cv)
        splits = _convert_to_indices(list(pairs), len(labels.codes))
    if complete_splits := select_complete_splits(splits, labels, weights):
        return complete_splits
    missing = find_missing_classes(labels, splits[-1][0], weights)
    condition = "" if weights is None else " with a nonzero sample_weight"
    raise DataError(
        "Every split of cv lacks a class of y in its training rows; the last one has no row of "
        f"{format_values(missing)}{condition}. Add rows of that class, or change cv."
    )


def select_complete_splits(
    splits: list[Split], labels: Labels, weights: np.ndarray | None
) -> list[Split]:
    """Drop the splits whose training rows lack a class, as their scores are uninformative."""
    return [split for split in splits if not find_missing_classes(labels, split[0], weights)]


def find_missing_classes(labels: Labels, rows: np.ndarray, weights: np.ndarray | None) -> list[Any]:
    """Return the classes that have no row of nonzero weight among `rows`."""
    codes = labels.codes.take(rows if weights is None else rows[weights[rows] > 0])
    counts = np.bincount(codes, minlength=len(labels.classes))
    return [] if counts.all() else labels.classes[counts == 0].tolist()


def restrict_splits(splits: Any, rows: np.ndarray, row_count: int) -> list[Split]:
    """Intersect each split with `rows`, as indices into `rows`. Drop splits with an empty part."""
    restricted = (
        (np.flatnonzero(np.isin(rows, train)), np.flatnonzero(np.isin(rows, test)))
        for train, test in _convert_to_indices(splits, row_count)
    )
    return [(train, test) for train, test in restricted if len(train) and len(test)]


def restrict_nested_cv(cv: Any, rows: np.ndarray, row_count: int) -> Any:
    """Adapt a nested estimator's `cv` to a fit on `rows`, if it lists splits of all the rows."""
    if not (isinstance(cv, list | tuple) and cv):
        return cv
    splits = _convert_to_indices(cv, row_count)
    largest_index = max(part.max(initial=0) for split in splits for part in split)
    return restrict_splits(splits, rows, row_count) if largest_index >= len(rows) else cv


def compute_repeat_weights(test_rows: np.ndarray) -> np.ndarray | None:
    """Return 1 / multiplicity for each index in `test_rows`, or None if no index repeats."""
    test_counts = np.bincount(test_rows)
    return None if test_counts.max() == 1 else 1 / test_counts[test_rows]


def _convert_to_indices(pairs: Any, row_count: int) -> list[Split]:
    """Convert (train, test) pairs of indices or masks to index arrays. Skip empty test sets."""
    indices = np.arange(row_count)
    try:
        splits = [
            (indices[np.asarray(train)] if len(train) else indices[:0], indices[np.asarray(test)])
            for train, test in pairs
            if len(test)
        ]
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(
            f"cv must be a number of folds, a splitter or (train, test) pairs of indices into the "
            f"{row_count:,} rows of X: {error}."
        ) from error
    if not splits or any(np.isin(test, train).any() for train, test in splits):
        raise ValueError("cv must yield at least one split, with disjoint training and test rows.")
    return splits


def _make_stratified_splits(labels: Labels, fold_count: int, random_state: Any) -> list[Split]:
    """Shuffle the rows of each class, and assign them to the folds in round-robin order."""
    codes = labels.codes
    if not 2 <= fold_count <= len(codes):
        raise ValueError(
            f"cv must be from 2 to the number of rows, {len(codes):,}, not {fold_count}."
        )
    if singleton_classes := labels.classes[np.bincount(codes) < 2].tolist():
        raise DataError(
            f"y has only one row of {format_values(singleton_classes)}, but cross-validation "
            "requires at least two per class. Add rows."
        )
    order = make_generator(random_state).permutation(len(codes))
    fold_indices = np.empty(len(codes), np.min_scalar_type(fold_count))
    order_by_class = order[np.argsort(codes[order], kind="stable")]
    fold_indices[order_by_class] = np.arange(len(codes)) % fold_count
    return [
        (np.flatnonzero(fold_indices != k), np.flatnonzero(fold_indices == k))
        for k in range(fold_count)
    ]
