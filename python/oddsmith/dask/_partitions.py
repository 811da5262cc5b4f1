"""Dask collections as partitions of matching rows."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate, islice, pairwise
from typing import Any, TypeAlias

import dask
import numpy as np
from dask.task_spec import TaskRef

from oddsmith._data.labels import is_scalar_label
from oddsmith._data.validation import check_lengths
from oddsmith.dask._graph import Blocks, Graph
from oddsmith.errors import DataError

ArgumentPath: TypeAlias = tuple[str, Any]
"""An argument's name and, if it is a dict, one of its keys."""


@contextmanager
def annotate_partition_errors(index: int) -> Iterator[None]:
    """Prefix a `DataError` with the partition to which its row indices refer."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"In partition {index}: {error}") from None


class MisalignedError(Exception):
    """Partitions of unknown lengths do not match. oddsmith counts their rows and starts again."""


class PartitionedRows:
    """Arguments that have an entry for every row, split at the same boundaries.

    Counting the rows of a frame takes a pass over it, so equal numbers of partitions of unknown
    lengths are assumed to match until a task finds that they do not.
    """

    def __init__(self, **arguments: Any) -> None:
        """An argument may also be one value for all rows, or a dict of either kind."""
        self.graph = Graph()
        self._constants: dict[ArgumentPath, Any] = {}
        self._columns: dict[ArgumentPath, Blocks] = {}
        for name, argument in arguments.items():
            members = (
                argument.items()
                if isinstance(argument, Mapping) and argument
                else [(None, argument)]
            )
            for key, values in members:
                if dask.is_dask_collection(values) or not is_scalar_label(values):
                    # A placeholder among the constants preserves the order of a dict.
                    self._columns[name, key], values = self.graph.add_collection(name, values), None
                self._constants[name, key] = values
        if not self._columns:
            raise DataError(f"{next(iter(arguments))} must have an entry for each row.")
        if len({column.shuffles for column in self._columns.values()}) > 1:
            raise DataError(
                "These arguments do not come from one run of a join, sort or shuffle, so their "
                "rows need not match. Pass the columns of one frame as they are, or call "
                "frame = frame.persist() after it and take them all from that."
            )
        counts = {len(column.blocks) for column in self._columns.values()}
        if len(counts) > 1 or len({c.lengths for c in self._columns.values()} - {None}) > 1:
            self._align()

    def map(self, function: Callable[..., Any], *leading: Any) -> list[TaskRef]:
        """Add a task `function(*leading, **arguments)` for each partition; None if it is empty."""
        paths, constants = tuple(self._columns), self.graph.add_value(self._constants)
        shared_arguments = list(map(self.graph.add_value, leading))
        partitions = zip(*(column.blocks for column in self._columns.values()), strict=True)
        return [
            self.graph.add_task(
                _run_partition, function, index, paths, list(blocks), constants, *shared_arguments
            )
            for index, blocks in enumerate(partitions)
        ]

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], *leading: Any
    ) -> Any:
        """Compute `map` and merge its results. After this, the partitions are known to match."""
        try:
            return self.graph.merge(merge, self.map(function, *leading))
        except MisalignedError:
            self._align()
        return self.graph.merge(merge, self.map(function, *leading))

    def _align(self) -> None:
        """Split every column at the union of all boundaries, which needs no concatenation."""
        graph, columns = self.graph, self._columns.values()
        unknown = [block for c in columns if c.lengths is None for block in c.blocks]
        counted = iter(graph.compute([graph.add_task(len, block) for block in unknown]))
        lengths = [c.lengths or tuple(islice(counted, len(c.blocks))) for c in columns]
        names = [name for name, _ in self._columns]
        for name, sizes in zip(names, lengths, strict=True):
            check_lengths(names[0], sum(lengths[0]), name, sum(sizes))
        starts = [list(accumulate(sizes, initial=0)) for sizes in lengths]
        boundaries = sorted({start for column in starts for start in column})
        for (path, column), block_starts in zip(self._columns.items(), starts, strict=True):
            pieces = []
            for start, stop in pairwise(boundaries):
                index = bisect_right(block_starts, start) - 1
                first = block_starts[index]
                pieces.append(
                    graph.add_task(_slice_block, column.blocks[index], start - first, stop - first)
                )
            self._columns[path] = Blocks(pieces, tuple(np.diff(boundaries).tolist()))


def _slice_block(block: Any, start: int, stop: int) -> Any:
    return getattr(block, "iloc", block)[start:stop]


def _run_partition(
    function: Callable[..., Any],
    index: int,
    paths: tuple[ArgumentPath, ...],
    blocks: list[Any],
    constants: dict[ArgumentPath, Any],
    *leading: Any,
) -> Any:
    if len(set(map(len, blocks))) > 1:
        raise MisalignedError(MisalignedError.__doc__)
    if not len(blocks[0]):
        return None
    arguments: dict[str, Any] = {}
    for (name, key), values in (constants | dict(zip(paths, blocks, strict=True))).items():
        arguments[name] = values if key is None else {**arguments.get(name, {}), key: values}
    with annotate_partition_errors(index):
        return function(*leading, **arguments)
