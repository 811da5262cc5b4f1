"""Classification by the votes of the nearest neighbors."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._base.classifier import Classifier
from oddsmith._base.fit import Fit
from oddsmith._data.labels import Labels
from oddsmith._data.reader import read_training_table
from oddsmith._data.tables import Table
from oddsmith._models.neighbors import search
from oddsmith._models.neighbors.search import Algorithm, Metric
from oddsmith._utils.parameters import check_boolean, check_choice, check_number
from oddsmith._utils.results import cached_property


@dataclass(frozen=True, eq=False)
class KnnFit(Fit):
    index: core.Index
    codes: np.ndarray
    k: int
    is_distance_weighted: bool
    smoothing: float

    progress_label = "searching"

    @cached_property
    def classifier(self) -> core.NeighborClassifier:
        return core.NeighborClassifier(
            self.index,
            self.codes,
            class_count=len(self.classes),
            is_distance_weighted=self.is_distance_weighted,
            smoothing=self.smoothing,
        )

    @cached_property
    def model(self) -> core.Model:
        return self.classifier.make_model(k=self.k)

    def raise_input_error(self, table: Table) -> None:
        search.raise_query_error(self.index, table)


class KNN(Classifier[KnnFit]):
    """k-nearest neighbors: a class's probability is its fraction of the neighbors' votes.

    The search is exact. Rows within a relative 1e-12 of the k-th distance are tied, and split the
    remaining votes equally, so the order of the rows never matters.

    Parameters
    ----------
    n_neighbors : int, default 5
        The number of neighbors, k.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine"}, default "euclidean"
        The cosine distance is 1 minus the cosine of the angle. A zero vector is at distance 1 from
        every row, as in scikit-learn.
    weights : {"uniform", "distance"}, default "uniform"
        "distance" weights a vote by its inverse distance; rows at distance 0 take the entire vote.
    standardize : bool, default False
        Measure each column in standard deviations, and ignore constant columns.
    smoothing : float, default 0.0
        With a value a > 0, the probability is (votes + a * class frequency) / (k + a), never 0 or
        1.
    algorithm : {"auto", "brute", "kd_tree"}, default "auto"
        Affects only speed: every algorithm returns the same bits.

    Examples
    --------
    >>> od.KNN(1).fit([[-2], [2]], ["left", "right"]).predict_proba([[-1], [0]])
    array([[1. , 0. ],
           [0.5, 0.5]])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: Metric = "euclidean",
        weights: Literal["uniform", "distance"] = "uniform",
        standardize: bool = False,
        smoothing: float = 0.0,
        algorithm: Algorithm = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.standardize = standardize
        self.smoothing = smoothing
        self.algorithm = algorithm

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Index a copy of the training rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The numeric features.
        y : array-like of shape (n_samples,)
            The class labels.

        Returns
        -------
        self
            The fitted model.

        Raises
        ------
        ValueError
            If a parameter is invalid.
        DataError
            If `X` or `y` is invalid, or there are fewer than `n_neighbors` rows.
        """
        table = read_training_table("X", X)
        self._fit = self._fit_table(table, self._encode_target(table.row_count, y))
        return self

    def kneighbors(
        self, X: ArrayLike, n_neighbors: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the nearest training rows of each row of `X`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_queries, n_features)
            The queries.
        n_neighbors : int, optional
            The number of neighbors. The default is that of the fit.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            The distances to the nearest rows, in ascending order.
        indices : ndarray of shape (n_queries, n_neighbors)
            The indices of those rows. Equal distances are ordered by row index.

        Raises
        ------
        NotFittedError
            If the model is not fitted.
        DataError
            If `X` is invalid, or `n_neighbors` exceeds the number of training rows.
        """
        fit = self._fitted
        k = fit.k if n_neighbors is None else n_neighbors
        k = search.check_neighbor_count("n_neighbors", k, len(fit.codes))
        return search.query_index(fit.index, fit.read_features(X, self), k)

    def _fit_table(self, table: Table, labels: Labels) -> KnnFit:
        k = search.check_neighbor_count("n_neighbors", self.n_neighbors, table.row_count)
        is_distance_weighted = (
            check_choice("weights", self.weights, "uniform", "distance") == "distance"
        )
        smoothing = check_number("smoothing", self.smoothing, 0, math.inf, "[)")
        standardize = check_boolean("standardize", self.standardize)
        index = search.build_index(table, self.metric, self.algorithm, k, standardize=standardize)
        return KnnFit(
            classes=labels.classes,
            feature_count=table.column_count,
            feature_names=table.column_names,
            levels={},
            index=index,
            codes=labels.codes,
            k=k,
            is_distance_weighted=is_distance_weighted,
            smoothing=smoothing,
        )
