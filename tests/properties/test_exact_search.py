"""Every neighbor search algorithm matches a float64 linear scan on ill-conditioned data.

tests/runtime runs this module again at each lower SIMD level.
"""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, assert_equal, compute_reference_distances

import oddsmith as od

QUERY_COUNT = 12
# KNN treats distances within this relative difference of the k-th as tied.
TIE_TOLERANCE = 1e-12


def make_tight_clusters(X, rng):
    centers = rng.standard_normal((rng.integers(2, 9), X.shape[1]))
    return centers[rng.integers(len(centers), size=len(X))] + X * 10 ** rng.uniform(-13, -1)


def insert_outliers(X, rng):
    is_outlier = rng.random(X.shape) < 3 / X.size
    return np.where(is_outlier, 10 ** rng.uniform(3, 200), X)


TRANSFORMS = {
    "offset": lambda X, rng: X + 10 ** rng.uniform(3, 14),
    "column_scales": lambda X, rng: X * 10 ** rng.uniform(-8, 8, X.shape[1]),
    "heavy_tails": lambda X, rng: X / rng.standard_normal(X.shape),
    "row_scales": lambda X, rng: X * 10 ** rng.uniform(-20, 20, (len(X), 1)),
    "outliers": insert_outliers,
    "clusters": make_tight_clusters,
    "grid": lambda X, rng: X.round(rng.integers(2)),
    "binary": lambda X, rng: (X > 0.5).astype(float),
    "duplicates": lambda X, rng: X[rng.integers(len(X) // 20 + 1, size=len(X))],
    "collinear": lambda X, rng: np.sort(X[:, :1], axis=0) * rng.standard_normal(X.shape[1]),
    "constant_columns": lambda X, rng: X * (rng.random(X.shape[1]) < 0.5),
}


@st.composite
def searches(draw):
    """Draw the indexed rows, the queries, `k` and the metric."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    row_count = draw(st.sampled_from([1, 2, 9, 33, 257, 700, 3000, 9000]))
    feature_count = draw(st.sampled_from([1, 2, 3, 7, 8, 9, 16, 31, 70]))
    points = rng.standard_normal((row_count + QUERY_COUNT, feature_count))
    for name in draw(st.lists(st.sampled_from(list(TRANSFORMS)), max_size=3, unique=True)):
        points = TRANSFORMS[name](points, rng)
    X = points[:row_count]

    # Three queries equal indexed rows, three are far away, and one is far away in one feature.
    queries = points[row_count:].copy()
    queries[:3] = X[rng.integers(row_count, size=3)]
    queries[3:6] *= 10 ** rng.uniform(0, 15, (3, 1))
    queries[6, 0] += 10 ** rng.uniform(0, 15)

    if abs(X).max() < 1e30 and draw(st.booleans()):
        X = X.astype(np.float32)
    else:
        max_scale = 1e290 / (1 + abs(queries).max() + abs(X).max())
        scale = draw(st.sampled_from([1, 1, 1e-280, 1e-160, max_scale]))
        X, queries = X * scale, queries * scale

    metric = draw(st.sampled_from(["euclidean", "euclidean", "manhattan", "chebyshev", "cosine"]))
    if metric == "cosine" and draw(st.booleans()):
        # A zero vector has no direction.
        X[rng.random(row_count) < rng.random() ** 3] = 0
        queries[7] = 0
    k = min(draw(st.sampled_from([1, 2, 10, 100, 3000])), row_count)
    return X, queries, k, metric


@settings(max_examples=4 * settings.default.max_examples)
@given(searches())
def test_query_matches_linear_scan(search):
    X, queries, k, metric = search
    all_distances = compute_reference_distances(X, queries, metric)
    expected_indices = np.argsort(all_distances, axis=1, kind="stable")[:, :k]
    expected_distances = np.take_along_axis(all_distances, expected_indices, axis=1)
    for algorithm in ("brute", "kd_tree", "auto"):
        index = od.NeighborIndex(X, metric=metric, algorithm=algorithm)
        distances, indices = index.query(queries, k)
        assert_equal(distances, expected_distances)
        assert_equal(indices, expected_indices)


@settings(max_examples=2 * settings.default.max_examples)
@given(searches())
def test_knn_votes_match_linear_scan(search):
    X, queries, k, metric = search
    y = np.arange(len(X)) % 3
    distances = compute_reference_distances(X, queries, metric)
    kth_distances = np.sort(distances, axis=1)[:, k - 1 : k]
    is_nearer = distances < kth_distances * (1 - TIE_TOLERANCE)
    is_tied = ~is_nearer & (distances <= kth_distances * (1 + TIE_TOLERANCE))
    # Tied rows divide the remaining votes equally.
    remaining_votes = k - is_nearer.sum(axis=1, keepdims=True)
    votes = is_nearer + is_tied * remaining_votes / is_tied.sum(axis=1, keepdims=True)

    brute_proba, kd_tree_proba = (
        od.KNN(k, metric=metric, algorithm=algorithm).fit(X, y).predict_proba(queries)
        for algorithm in ("brute", "kd_tree")
    )
    assert_close(brute_proba, votes @ np.eye(y.max() + 1)[y] / k)
    assert_equal(kd_tree_proba, brute_proba)
