"""Exact nearest neighbor search."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from oddsmith._data.reader import read_table, read_training_table
from oddsmith._models.neighbors import search
from oddsmith._models.neighbors.search import Algorithm, Metric

# The index is built before any k is known, so "auto" chooses for this one.
TYPICAL_K = 10


class NeighborIndex:
    """An index for exact nearest neighbor search. It keeps its own copy of the rows.

    Parameters
    ----------
    X : array-like or data frame of shape (n_samples, n_features)
        The numeric rows to search.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine"}, default "euclidean"
        The cosine distance is 1 minus the cosine of the angle. A zero vector is at distance 1 from
        every row, as in scikit-learn.
    algorithm : {"auto", "brute", "kd_tree"}, default "auto"
        Affects only speed: every algorithm returns the same bits.

    Raises
    ------
    DataError
        If `X` is empty, or contains a value that is missing, not numeric or above 1e304.

    Examples
    --------
    >>> distances, indices = od.NeighborIndex([[0, 0], [3, 4], [9, 9]]).query([[3, 0]], k=2)
    >>> distances, indices
    (array([[3., 4.]]), array([[0, 1]]))
    """

    def __init__(
        self, X: ArrayLike, *, metric: Metric = "euclidean", algorithm: Algorithm = "auto"
    ) -> None:
        table = read_training_table("X", X)
        self._index = search.build_index(table, metric, algorithm, TYPICAL_K)
        self._names = table.column_names

    def query(self, Q: ArrayLike, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the `k` nearest indexed rows of each query.

        Parameters
        ----------
        Q : array-like or data frame of shape (n_queries, n_features)
            The queries. The columns of a frame are matched by name to those of `X`.
        k : int
            The number of neighbors, from 1 to the number of indexed rows.

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            The distances to the nearest rows, in ascending order.
        indices : ndarray of shape (n_queries, k)
            The indices of those rows. Equal distances are ordered by row index.

        Raises
        ------
        DataError
            If `Q` has the wrong columns or an invalid value, or `k` exceeds the number of rows.
        """
        row_count, feature_count = self._index.shape
        table = read_table("Q", Q, self._names).check_column_count(feature_count, self)
        return search.query_index(
            self._index, table, search.check_neighbor_count("k", k, row_count)
        )

    def __repr__(self) -> str:
        row_count, feature_count = self._index.shape
        algorithm = "kd_tree" if self._index.uses_kd_tree else "brute"
        return (
            f"NeighborIndex({row_count:,} rows, {feature_count:,} columns, "
            f"metric={search.get_metric_name(self._index)!r}, algorithm={algorithm!r})"
        )
