"""`partial_fit` of the Gaussian classifiers."""

import pickle

import numpy as np
import pytest
from assertions import raises_naming
from gaussian_helpers import get_covariance, parametrize_gaussian_class
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od

X, Y = generate_blobs()


@parametrize_gaussian_class
@pytest.mark.parametrize("classes", [None, [2, 1, 0]], ids=str)
@pytest.mark.parametrize("batch_size", [1, 7, 150])
def test_partial_fit_with_pickling_between_batches_matches_fit(model_class, classes, batch_size):
    # In descending label order, later batches introduce classes that sort first.
    order = np.argsort(-Y)
    sorted_X, sorted_y = X[order] + 1e6, Y[order]
    weights = np.r_[np.zeros(7), np.full(100, 2), np.linspace(0.5, 3, 93)]
    model = model_class()
    for start in range(0, len(Y), batch_size):
        batch = slice(start, start + batch_size)
        model.partial_fit(sorted_X[batch], sorted_y[batch], classes, weights[batch])
        model = pickle.loads(pickle.dumps(model))
    reference = model_class().fit(sorted_X, sorted_y, weights)
    assert_close(model.predict_proba(sorted_X), reference.predict_proba(sorted_X))


@parametrize_gaussian_class
def test_partial_fit_extends_fit_and_fit_resets_state(model_class):
    model = model_class().fit(X[:100], Y[:100])
    initial_covariance = get_covariance(model).copy()
    model.partial_fit(X[100:], Y[100:])
    assert_close(get_covariance(model), get_covariance(model_class().fit(X, Y)))
    assert_equal(get_covariance(model.fit(X[:100], Y[:100])), initial_covariance)


def test_failed_calls_leave_partial_fit_state_unchanged():
    model = od.QDA().partial_fit(X[:6], Y[:6], classes=[0, 1, 2])
    with raises_naming(od.DataError, "singular"):
        model.predict(X)
    with raises_naming(od.DataError, "y", 3, "classes", "0, 1, 2"):
        model.partial_fit(X, Y + 1)
    with raises_naming(ValueError, "classes", "0, 1, 2"):
        model.partial_fit(X, Y, classes=[0, 1, 2, 3])
    with raises_naming(od.DataError, "X", "NaN", row=0):
        model.partial_fit(X * np.nan, Y)
    assert_close(model.partial_fit(X[6:], Y[6:]).covariance_, od.QDA().fit(X, Y).covariance_)


def test_partial_fit_rejects_automatic_shrinkage():
    with raises_naming(ValueError, "partial_fit", 'shrinkage="auto"'):
        od.LDA(shrinkage="auto").partial_fit(X, Y)
