"""The reader of one kind of input to a `PipelineFit`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.fit import Fit
from oddsmith._data.categories import LevelEncoder, LevelEncoders
from oddsmith._data.columns import CategoricalColumn
from oddsmith._data.tables import Table
from oddsmith._interop.graph.column_graph import ColumnGraph
from oddsmith._interop.graph.violations import FeatureTable, check_requirements
from oddsmith._interop.wrapper_fits import iterate_inner_fits
from oddsmith._utils.results import cached_property
from oddsmith.errors import DataError


class IgnoredColumnEncoder(LevelEncoder):
    """Accepts a column of any values, which the graph does not read."""

    def __init__(self) -> None:
        super().__init__(np.empty(0, object))

    def encode(self, name: str, values: CategoricalColumn) -> np.ndarray:
        return np.zeros(len(values), np.int32)


@dataclass(frozen=True, eq=False)
class InputFit(Fit):
    """Reads the columns `inputs` of a graph, and locates their invalid values."""

    encoders: LevelEncoders
    inputs: list[int]
    graph: ColumnGraph
    program: core.ColumnProgram
    estimator: Fit

    decodes_numeric_categories = True

    @property
    def progress_label(self) -> str | None:  # type: ignore[override]
        return self.estimator.progress_label

    @cached_property
    def level_encoders(self) -> LevelEncoders:
        return self.encoders

    def raise_input_error(self, table: Table) -> None:
        check_requirements(table, self.graph, self.program, self.inputs)
        for fit, features in iterate_inner_fits(self.estimator, [*range(len(self.graph.outputs))]):
            if not fit.accepts_any_value:
                fit.raise_input_error(
                    FeatureTable(table, self.graph, self.program, self.inputs, features, fit.levels)
                )
        raise DataError(
            f"{table.name} contains a value that the model rejects after its preprocessing. Check "
            "the values and units of its columns."
        ) from None
