"""Parametrizations for the tests of `NeighborIndex`, `KNN` and `tune_k`."""

import pytest

parametrize_algorithm = pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree"])
parametrize_metric = pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "chebyshev", "cosine"]
)
parametrize_vote_weights = pytest.mark.parametrize("weights", ["uniform", "distance"])
