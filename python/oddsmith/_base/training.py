"""Validates the training data of the models that accept text and category columns."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.classifier import Classifier
from oddsmith._data.arrays import to_weight_vector
from oddsmith._data.categories import Levels
from oddsmith._data.reader import build_training_table, read_training_columns
from oddsmith._data.table_checks import check_table
from oddsmith._data.tables import Block, ColumnNames
from oddsmith._data.validation import FINITE, Requirement, check_total_weight
from oddsmith._utils.results import cached_property
from oddsmith.errors import DataError

MAX_CLASS_COUNT = 4096


class TrainingSet:
    """A table with encoded categorical columns, and its validated labels and weights."""

    def __init__(self, model: Classifier[Any], X: Any, y: Any, sample_weight: Any) -> None:
        columns = read_training_columns("X", X)
        self.labels = model._encode_target(columns.row_count, y)
        self.weights = to_weight_vector(sample_weight, "X", columns.row_count)
        if self.weights is not None:
            self._class_weights  # noqa: B018 - validates the weights
        self.table = build_training_table(columns, self.weights)

    def check_class_count(self) -> None:
        """Enforce the class limit of a model whose work per row grows with the classes."""
        if (class_count := len(self.labels.classes)) > MAX_CLASS_COUNT:
            raise DataError(
                f"y has {class_count:,} classes, and the limit is {MAX_CLASS_COUNT:,}. If it is a "
                "measurement or an identifier, bin it first."
            )

    @property
    def base_fit_fields(self) -> tuple[np.ndarray, int, ColumnNames, Levels]:
        """The values of the fields that `Fit` declares, in order."""
        return (
            self.labels.classes,
            self.table.column_count,
            self.table.column_names,
            self.table.levels,
        )

    @cached_property
    def training_data(self) -> tuple[Block, np.ndarray, np.ndarray | None]:
        """The features, class codes and weights, as the extension takes them."""
        return self.table.to_block(), self.labels.codes, self.weights

    @property
    def class_weights(self) -> np.ndarray:
        check_total_weight(sum(self._class_weights.tolist()))
        return self._class_weights

    @cached_property
    def _class_weights(self) -> np.ndarray:
        return self.labels.sum_class_weights(self.weights)

    @contextmanager
    def locate_invalid_values(self, requirement: Requirement = FINITE) -> Iterator[None]:
        """If the extension rejects a value, raise a `DataError` that names its column and row."""
        try:
            yield
        except core.BadValue:
            check_table(self.table, requirement)
            raise
