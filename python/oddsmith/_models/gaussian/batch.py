"""A batch of training rows, and the passes that a Gaussian model makes over it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data.kernels import make_overflow_error
from oddsmith._data.table_checks import check_table
from oddsmith._data.tables import MAX_BLOCK_CELLS, Block, Table
from oddsmith._data.validation import WEIGHT, check_values


class Batch(NamedTuple):
    """Features, class codes and optional weights of the same rows."""

    table: Table
    codes: np.ndarray
    weights: np.ndarray | None

    def iterate_blocks(self) -> Iterator[tuple[Block, np.ndarray, np.ndarray | None]]:
        """Yield the features, codes and weights of each block, as the extension takes them."""
        for rows, block in self.table.iterate_blocks():
            yield block, self.codes[rows], None if self.weights is None else self.weights[rows]

    def find_weighted_rows(self) -> np.ndarray | range:
        """Return the indices of the rows whose weight is positive."""
        return range(self.table.row_count) if self.weights is None else np.flatnonzero(self.weights)

    def add_rows(self, moments: core.Moments) -> core.Moments:
        """Return `moments` with these rows added."""
        try:
            for training_data in self.iterate_blocks():
                moments = moments.with_rows(training_data)
        except core.BadValue:
            check_table(self.table)
            if self.weights is not None:
                check_values("sample_weight", self.weights, WEIGHT)
            raise
        return moments

    def add_residuals(
        self, moments: core.Moments, origins: np.ndarray, coefficients: np.ndarray
    ) -> core.Moments:
        """Return `moments` with each row's `coefficients @ (x * scale - center)` added.

        If `moments` has more columns than there are residuals, the features come first.
        """
        table = self.table
        residual_count = len(coefficients)
        plan = core.Plan(
            core.make_linear_model(
                origins=origins,
                weights=coefficients,
                offsets=[0.0] * residual_count,
                level_effects=[],
            )
        )
        max_block_rows = max(MAX_BLOCK_CELLS // (table.column_count + residual_count), 1)
        for rows, block in table.iterate_blocks(max_block_rows):
            codes = self.codes[rows]
            weighted_rows: np.ndarray | range = range(len(codes))
            weights = None if self.weights is None else self.weights[rows]
            if weights is not None and not weights.all():
                # A zero-weight row may contain values whose residual overflows.
                weighted_rows = np.flatnonzero(weights)
                block = (
                    [x[weighted_rows] for x in block]
                    if isinstance(block, list)
                    else block[weighted_rows]
                )
                codes, weights = codes[weighted_rows], weights[weighted_rows]
            if not len(codes):
                continue
            residuals = np.empty((len(codes), residual_count))
            try:
                plan.write_values(block, residuals, link=core.Link.IDENTITY)
            except core.Overflow as error:
                row_index = rows.start + int(weighted_rows[error.args[0]])
                raise make_overflow_error(table, row_index) from None
            if moments.column_count == residual_count:
                moments = moments.with_rows((residuals, codes, weights))
            else:
                features = block if isinstance(block, list) else block.T
                moments = moments.with_rows(([*features, *residuals.T], codes, weights))
        return moments

    def sum_fourth_powers(self, moments: core.Moments) -> np.ndarray:
        """Return, by class, the sums over these rows that `moments.estimate_ledoit_wolf` takes."""
        sums = [moments.sum_fourth_powers(training_data) for training_data in self.iterate_blocks()]
        return np.asarray(np.sum(sums, axis=0))

    def reduce(self, function: Callable[[Batch], Any], merge: Callable[[Any, Any], Any]) -> Any:
        """Apply `function` to this batch: the `Reducer` of a fit with a single batch."""
        return function(self)


Reducer: TypeAlias = Callable[[Callable[[Batch], Any], Callable[[Any, Any], Any]], Any]
"""Makes one pass: applies a function to every batch, and merges the results pairwise."""
