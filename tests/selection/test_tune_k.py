"""`tune_k` gives the losses of explicit leave-one-out cross-validation."""

import numpy as np
import pytest
from assertions import raises_naming
from neighbor_helpers import parametrize_algorithm, parametrize_vote_weights
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od


def compute_leave_one_out_proba(model, X, y):
    """Return the probabilities of each row from a fit of `model` to all other rows."""
    proba = []
    for index in range(len(y)):
        model.fit(np.delete(X, index, axis=0), np.delete(y, index))
        proba.append(model.predict_proba(X[[index]]))
    return np.vstack(proba)


def compute_error_rate(y, proba):
    # With two classes, a tie is predicted as the positive class.
    predicted = proba[:, 1] >= 0.5 if proba.shape[1] == 2 else proba.argmax(axis=1)
    return np.mean(predicted != y)


LOSS_FUNCTIONS = {"log_loss": od.log_loss, "brier": od.brier_score, "error": compute_error_rate}


@pytest.mark.parametrize("scoring", LOSS_FUNCTIONS)
@pytest.mark.parametrize("params", [{}, {"weights": "distance", "metric": "manhattan"}], ids=str)
@pytest.mark.parametrize("class_count", [2, 3])
def test_scores_match_leave_one_out_refits(scoring, params, class_count):
    X, y = generate_blobs(45, 2, class_count)
    X = X.round()  # Rounding creates duplicate rows and tied distances.
    smoothing = 0.7
    tuning = od.tune_k(X, y, scoring=scoring, smoothing=smoothing, **params)
    assert_equal(tuning.k, np.arange(1, 45))
    for k in (1, 2, 5, 17, 44):
        votes = k * compute_leave_one_out_proba(od.KNN(k, **params), X, y)
        # Smoothing uses the class frequencies of all 45 rows.
        proba = (votes + smoothing * np.bincount(y) / 45) / (k + smoothing)
        assert_close(tuning.scores[k - 1], LOSS_FUNCTIONS[scoring](y, proba))
    assert tuning.best_k == tuning.scores.argmin() + 1
    reference = od.KNN(tuning.best_k, smoothing=smoothing, **params).fit(X, y)
    assert tuning.model.get_params() == reference.get_params()
    assert_equal(tuning.model.predict_proba(X), reference.predict_proba(X))


@parametrize_algorithm
@parametrize_vote_weights
def test_scores_match_leave_one_out_refits_with_zero_vectors(algorithm, weights):
    X = np.random.default_rng(0).normal(size=(24, 3))
    X[:5] = 0
    y = np.arange(24) % 2
    params = {"metric": "cosine", "weights": weights, "algorithm": algorithm}
    tuning = od.tune_k(X, y, k=[1, 15], scoring="brier", smoothing=0, **params)
    for k, score in zip([1, 15], tuning.scores, strict=True):
        proba = compute_leave_one_out_proba(od.KNN(k, **params), X, y)
        assert_close(score, od.brier_score(y, proba[:, 1]))


def test_k_accepts_list_or_maximum():
    X, y = generate_blobs()
    default_tuning = od.tune_k(X, y)
    assert len(default_tuning.k) == 100
    assert_equal(od.tune_k(X, y, [9, 3, 9]).scores, default_tuning.scores[[8, 2, 8]])
    assert_equal(od.tune_k(X, y, 4).scores, default_tuning.scores[:4])


@pytest.mark.parametrize(
    ("k", "error_type", "facts"),
    [([], ValueError, []), ([0], ValueError, [0, 1]), ([200], od.DataError, [200, 199])],
    ids=["empty", "zero", "row-count"],
)
def test_invalid_k_raises(k, error_type, facts):
    with raises_naming(error_type, "k", *facts):
        od.tune_k(*generate_blobs(), k)
