"""`NeighborIndex` on inputs with known results."""

import pickle

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from neighbor_helpers import parametrize_algorithm, parametrize_metric
from sklearn.metrics.pairwise import cosine_distances
from support import (
    assert_close,
    assert_equal,
    assert_relatively_close,
    compute_reference_distances,
    generate_blobs,
)

import oddsmith as od


@parametrize_algorithm
@pytest.mark.parametrize("feature_count", [1, 2, 16, 33, 200])
def test_large_offset_causes_no_cancellation(algorithm, feature_count):
    X = np.zeros((2, feature_count))
    X[:, 0] = [1.7e9, 1.7e9 + 3]
    queries = np.zeros((1, feature_count))
    queries[:, 0] = 1.7e9 + 2
    distances, indices = od.NeighborIndex(X, algorithm=algorithm).query(queries, 2)
    assert_equal(distances, [[1, 2]])
    assert_equal(indices, [[1, 0]])


@parametrize_algorithm
def test_float32_input_causes_no_cancellation(algorithm):
    X = np.zeros((2, 128), np.float32)
    X[:, 0] = [20_000, 20_003]
    queries = np.zeros((1000, 128), np.float32)
    queries[:, 0] = 20_002
    distances, indices = od.NeighborIndex(X, algorithm=algorithm).query(queries, 2)
    assert distances.dtype == np.float64
    assert_equal(distances, [[1, 2]] * 1000)
    assert_equal(indices, [[1, 0]] * 1000)


@parametrize_algorithm
@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_squared_distances_do_not_overflow_or_underflow(algorithm, scale):
    index = od.NeighborIndex([[0], [3 * scale]], algorithm=algorithm)
    distances, indices = index.query([[2 * scale]], 1)
    assert_equal(indices, [[1]])
    assert_relatively_close(distances, [[scale]])


@parametrize_algorithm
@parametrize_metric
def test_self_distance_is_exactly_zero(algorithm, metric):
    X, _ = generate_blobs(3000, 11)
    X = X.astype(np.float32) + 100
    distances, indices = od.NeighborIndex(X, metric=metric, algorithm=algorithm).query(X, 1)
    assert_equal(distances, 0)
    assert_equal(indices[:, 0], np.arange(3000))


@parametrize_algorithm
def test_query_accepts_k_up_to_row_count(algorithm):
    X, _ = generate_blobs(700)
    index = od.NeighborIndex(X, algorithm=algorithm)
    distances, _ = index.query(X[:9], 700)
    assert_equal(distances, np.sort(compute_reference_distances(X, X[:9], "euclidean")))
    with raises_naming(od.DataError, "k", 701, 700):
        index.query(X, 701)


@parametrize_algorithm
@pytest.mark.parametrize("zero_fraction", [0, 0.002, 0.5, 0.995, 1])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int8"])
def test_cosine_distance_of_zero_vector_is_one(algorithm, zero_fraction, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(0, 3, (1500, 4)).astype(dtype)
    queries = rng.normal(0, 3, (30, 4)).astype(dtype)
    X[rng.permutation(1500) < zero_fraction * 1500] *= 0
    queries[::4] = 0
    all_distances = compute_reference_distances(X, queries, "cosine")
    assert_close(all_distances, cosine_distances(queries.astype(float), X.astype(float)))
    expected_indices = np.argsort(all_distances, axis=1, kind="stable")
    expected_distances = np.sort(all_distances, axis=1)

    index = od.NeighborIndex(X, metric="cosine", algorithm=algorithm)
    for k in (1, 20, 1500):
        distances, indices = index.query(queries, k)
        assert_equal(distances, expected_distances[:, :k])
        assert_equal(indices, expected_indices[:, :k])
    restored = pickle.loads(pickle.dumps(index))
    assert_equal(restored.query(queries, 1500), (expected_distances, expected_indices))


@parametrize_algorithm
def test_columns_are_matched_by_name_after_pickling(algorithm):
    X, _ = generate_blobs()
    frame = pd.DataFrame(X.round(), columns=list("abcde"))
    index = od.NeighborIndex(frame, algorithm=algorithm)
    restored = pickle.loads(pickle.dumps(index))
    assert_equal(restored.query(frame[list("edcba")], 9), index.query(frame, 9))


def test_auto_algorithm_depends_on_intrinsic_dimension():
    full_rank_X = np.random.default_rng(0).standard_normal((60_000, 24))
    rank_2_X = full_rank_X[:, :2] @ full_rank_X[:2]
    assert "brute" in repr(od.NeighborIndex(full_rank_X))
    assert "kd_tree" in repr(od.NeighborIndex(rank_2_X))
