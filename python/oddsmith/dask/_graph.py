"""The tasks that oddsmith adds to a Dask graph.

They share one layer. With `dask.delayed` each would be a layer, and thousands of layers take
longer to plan than their rows take to score.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from dask import is_dask_collection
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

import oddsmith._oddsmith as core
from oddsmith.errors import DataError, DataTypeError

# Results that one task merges.
FAN_IN = 8
# The steps that reorder a frame's rows. Dask marks them only by name, so a test pins each.
SHUFFLE_PATTERN = re.compile("(disk|simple|task|p2p)shuffle|hashjoinp2p|broadcastjoin")


class Blocks(NamedTuple):
    """Consecutive blocks of complete rows."""

    blocks: list[TaskRef]
    lengths: tuple[int, ...] | None
    shuffles: frozenset[str] = frozenset()
    """The steps, still to run, that decide the order of the rows."""


class Graph:
    def __init__(self) -> None:
        self._token = uuid4().hex
        self.name = f"oddsmith-{self._token}"
        self._tasks: dict[Hashable, Any] = {}
        self._sources: list[Delayed] = []

    def add_collection(self, name: str, values: Any) -> Blocks:
        if not is_dask_collection(values):
            return Blocks([self.add_value(values)], (len(values),))
        if not hasattr(type(values), "to_delayed") or not getattr(values, "ndim", 0):
            raise DataTypeError(f"{name} must be a Dask array, frame or series with rows.")
        lengths = None
        if hasattr(type(values), "rechunk"):
            values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
            lengths = None if np.isnan(values.chunks[0]).any() else values.chunks[0]
        elif values.ndim == 2:
            values = values[list(values.columns)]  # Partitions may order them differently.
        # If optimized separately, two columns of one join would each be shuffled, into different
        # orders.
        blocks = values.to_delayed(optimize_graph=False)
        blocks = blocks if isinstance(blocks, list) else blocks.ravel()
        self._sources.append(blocks[0])  # Each block carries the whole graph.
        return Blocks([TaskRef(block.key) for block in blocks], lengths, _find_shuffles(blocks[0]))

    def add_value(self, value: Any) -> TaskRef:
        """Add `value` as a node, which is sent once however many tasks use it."""
        key = self._make_key("value")
        self._tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def add_task(
        self, function: Callable[..., Any], *arguments: Any, key: Hashable = None
    ) -> TaskRef:
        """Add a task. Any argument may be the result of another, or a list of such results."""
        key = key or self._make_key(function.__name__.strip("_"))
        task_arguments = (List(*each) if isinstance(each, list) else each for each in arguments)
        self._tasks[key] = Task(key, _run_single_threaded, function, *task_arguments)
        return TaskRef(key)

    def build(self) -> HighLevelGraph:
        return HighLevelGraph.from_collections(self.name, dict(self._tasks), self._sources)

    def compute(self, results: list[TaskRef]) -> list[Any]:
        last = Delayed(self.add_task(list, results).key, self.build(), layer=self.name)
        return list(last.compute())

    def merge(self, merge: Callable[[list[Any]], Any], parts: list[TaskRef]) -> Any:
        """Compute `merge` of the parts that are not None.

        The tree's shape is fixed, so the schedule cannot change the bits.
        """
        while len(parts) > 1:
            starts = range(0, len(parts), FAN_IN)
            parts = [
                self.add_task(_merge_present, merge, parts[start : start + FAN_IN])
                for start in starts
            ]
        if not parts or (result := self.compute(parts)[0]) is None:
            raise DataError("Every partition is empty. Pass at least one row.")
        return result

    def _make_key(self, label: str) -> Hashable:
        return f"oddsmith-{label}-{self._token}", len(self._tasks)


def _find_shuffles(source: Delayed) -> frozenset[str]:
    # A persisted result keeps its name, but is no longer a task.
    names = {
        str(key[0])
        for key, task in source.dask.items()
        if isinstance(key, tuple) and (isinstance(task, Task) or _is_legacy_task(task))
    }
    return frozenset(filter(SHUFFLE_PATTERN.search, names))


def _is_legacy_task(task: Any) -> bool:
    """Return whether `task` has Dask's legacy tuple form."""
    return type(task) is tuple and bool(task) and callable(task[0])


def _run_single_threaded(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` without worker threads, since Dask already runs a task on every core."""
    was_single_threaded = core.set_single_threaded(True)
    try:
        return function(*arguments)
    finally:
        core.set_single_threaded(was_single_threaded)


def _merge_present(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    present = [part for part in parts if part is not None]
    return merge(present) if present else None
