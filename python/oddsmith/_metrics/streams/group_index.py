"""An immutable map from a stream's groups to their indices, which grows without a full copy.

It uses the logarithmic method of Bentley and Saxe: a few dicts of geometrically decreasing size.
An insertion rebuilds only the small ones, and shares the others with the index that it extends.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from oddsmith._metrics.streams.groups import Group

# The minimum size ratio of consecutive segments. 100,000 groups then take at most 6 segments, and
# an insertion copies about 25 entries on average.
SIZE_RATIO = 8


class Segment(NamedTuple):
    """The groups at consecutive indices."""

    first_index: int
    groups: tuple[Group, ...]
    indices: dict[Group, int]
    """The index of each group, by `make_group_key`. Never modified."""


class GroupIndex(NamedTuple):
    segments: tuple[Segment, ...] = ()
    group_count: int = 0

    def find_indices(self, keys: Sequence[Group]) -> list[int | None]:
        """Return the index of each key, or None for a key that is absent."""
        if len(self.segments) == 1:
            return list(map(self.segments[0].indices.get, keys))
        indices: list[int | None] = [None] * len(keys)
        for segment in self.segments:
            indices = list(map(segment.indices.get, keys, indices))
        return indices

    def get_group(self, index: int) -> Group:
        segment = next(each for each in reversed(self.segments) if each.first_index <= index)
        return segment.groups[index - segment.first_index]

    def iter_groups(self) -> Iterator[Group]:
        """Iterate over the groups in index order."""
        return chain.from_iterable(segment.groups for segment in self.segments)

    def iter_keys(self) -> Iterator[Group]:
        """Iterate over the groups' keys in index order."""
        return chain.from_iterable(segment.indices for segment in self.segments)

    def sort_groups(self) -> list[tuple[Group, int]]:
        """Return each group and its index, in the order of the keys."""
        keys, groups = list(self.iter_keys()), list(self.iter_groups())
        return [(groups[index], index) for index in sorted(range(len(keys)), key=keys.__getitem__)]

    def add_groups(self, groups_by_key: dict[Group, Group], batch_size: int) -> GroupIndex:
        """Return an index that also has these absent groups, at the next indices.

        `batch_size` is the number of groups in their batch. Segments of that order are merged too,
        which costs no more than the batch and spares later batches a lookup in each.
        """
        segments, first_index = list(self.segments), self.group_count
        groups = tuple(groups_by_key.values())
        indices = {key: index for index, key in enumerate(groups_by_key, first_index)}
        while segments and len(segments[-1].groups) < SIZE_RATIO * max(len(groups), batch_size):
            first_index, previous_groups, previous_indices = segments.pop()
            groups, indices = previous_groups + groups, previous_indices | indices
        return GroupIndex(
            (*segments, Segment(first_index, groups, indices)), first_index + len(groups)
        )
