"""`KNN`: ties, vote weights, smoothing and standardization."""

import numpy as np
import pytest
from assertions import raises_naming
from neighbor_helpers import parametrize_algorithm, parametrize_metric, parametrize_vote_weights
from support import assert_close, assert_equal, assert_relatively_close, generate_blobs

import oddsmith as od


@parametrize_algorithm
@parametrize_vote_weights
@pytest.mark.parametrize(
    ("X", "query"),
    [
        ([[-2], [2]], [0]),
        ([[0.1, 0.2, 0.5], [0.5, 0.2, 0.1]], [0, 0, 0]),
        (np.ones((1200, 2)), [0, 0]),
    ],
    ids=["symmetric", "permuted-coordinates", "duplicates"],
)
def test_tied_neighbors_have_equal_votes(algorithm, weights, X, query):
    model = od.KNN(1, weights=weights, algorithm=algorithm).fit(X, np.arange(len(X)) % 2)
    assert_equal(model.predict_proba([query]), [[0.5, 0.5]])


@parametrize_algorithm
def test_ties_at_kth_distance_divide_only_remaining_votes(algorithm):
    model = od.KNN(2, algorithm=algorithm).fit([[1], [-2], [2], [2], [9]], list("abbcc"))
    assert_close(model.predict_proba([[0]]), [[1 / 2, 1 / 3, 1 / 6]])


@parametrize_algorithm
def test_proportional_rows_tie_under_cosine_metric(algorithm):
    X = np.outer([1, 3, 7, 10], [1, 2, 5])
    model = od.KNN(1, metric="cosine", algorithm=algorithm).fit(X, [0, 1, 0, 1])
    assert_equal(model.predict_proba(X), 0.5)


@parametrize_algorithm
def test_duplicate_rows_are_searched_once(algorithm):
    # Without deduplication, these queries would visit 2e10 tied rows.
    X = np.eye(5)[np.arange(1_000_000) % 5]
    y = np.arange(1_000_000) // 5 % 4 == 0
    model = od.KNN(3, algorithm=algorithm).fit(X, y)
    assert_equal(model.predict_proba(X[:100_000]), np.tile([0.75, 0.25], (100_000, 1)))
    _, indices = model.kneighbors(X[:2])
    assert_equal(indices, [[0, 5, 10], [1, 6, 11]])


@parametrize_algorithm
def test_tie_of_8191_distinct_rows_counts_all_of_them(algorithm):
    # Every nonzero 13-bit vector has Chebyshev distance 1 from the origin.
    X = (np.arange(1, 8192)[:, None] >> np.arange(13)) & 1
    model = od.KNN(3, metric="chebyshev", algorithm=algorithm).fit(X, X[:, 0])
    queries = np.zeros((11, 13))
    assert_close(model.probability(queries, 1), 4096 / 8191)
    _, indices = model.kneighbors(queries)
    assert_equal(indices, [[0, 1, 2]] * 11)


@parametrize_algorithm
def test_distance_weights_are_inverse_distances(algorithm):
    model = od.KNN(3, weights="distance", algorithm=algorithm)
    model.fit([[0], [0], [1], [4]], list("abbc"))
    expected = [[0.5, 0.5, 0], [0, 1, 0], [1 / 11, 4 / 11, 6 / 11]]
    assert_close(model.predict_proba([[0], [1], [3]]), expected)


def test_distance_weighted_log_probabilities_are_accurate_near_zero():
    model = od.KNN(2, weights="distance").fit([[0], [1]], [0, 1])
    assert_relatively_close(model.predict_log_proba([[1e-20]]), [[-1e-20, np.log(1e-20)]])


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_symmetric_distance_weighted_vote_is_exactly_one_half(smoothing):
    model = od.KNN(10, weights="distance", smoothing=smoothing)
    for positive_X in np.random.default_rng(0).integers(1, 30, (100, 5, 1)):
        model.fit(np.r_[-positive_X, positive_X], np.arange(10) // 5)
        assert_equal(model.predict_proba([[0]]), 0.5)


def test_smoothing_adds_votes_in_proportion_to_class_frequency():
    model = od.KNN(2, smoothing=2).fit([[0], [1], [2], [9]], [0, 0, 0, 1])
    assert_close(model.predict_proba([[0]]), [[(2 + 1.5) / 4, 0.5 / 4]])


@parametrize_algorithm
def test_fit_accepts_n_neighbors_up_to_row_count(algorithm):
    X, y = generate_blobs(700)
    model = od.KNN(700, algorithm=algorithm).fit(X, y)
    assert_close(model.predict_proba(X[:1]), [np.bincount(y) / 700])
    with raises_naming(od.DataError, "n_neighbors", 701, 700):
        od.KNN(701, algorithm=algorithm).fit(X, y)


@parametrize_algorithm
@parametrize_metric
def test_standardize_matches_prestandardized_input(algorithm, metric):
    X, y = generate_blobs(2000)
    standardized_X = (X - X.mean(axis=0)) / X.std(axis=0)
    reference = od.KNN(metric=metric).fit(standardized_X, y)
    expected_distances, expected_indices = reference.kneighbors(standardized_X[:99] + 0.1)

    scales = [1e-8, 1, 1e8, 1e-200, 1e200]
    # The last column is constant in the training data, so its query values are ignored.
    scaled_X = np.c_[standardized_X * scales, np.full(2000, 7)]
    model = od.KNN(metric=metric, standardize=True, algorithm=algorithm).fit(scaled_X, y)
    distances, indices = model.kneighbors(scaled_X[:99] + 0.1 * np.r_[scales, 50])
    assert_equal(indices, expected_indices)
    assert_close(distances, expected_distances)


@parametrize_algorithm
def test_standardized_mean_row_is_zero_vector_under_cosine_metric(algorithm):
    X = [[1, 5], [2, 7], [3, 9], [1, 9], [3, 5]]
    model = od.KNN(2, metric="cosine", standardize=True, algorithm=algorithm)
    model.fit(X, [0, 1, 1, 1, 0])
    assert_close(model.predict_proba([[2, 7]]), [[0.4, 0.6]])
    distances, indices = model.kneighbors([[3, 9]], 5)
    assert_close(distances[0, np.argsort(indices[0])], [2, 1, 0, 1, 1])


def test_standardization_overflow_error_names_row():
    model = od.KNN(1, metric="cosine", standardize=True).fit([[0, 1], [1e-200, 2]], [0, 1])
    with raises_naming(od.DataError, "X", "float64", row=1):
        model.predict([[0, 1], [1e200, 1]])
