"""Unweighted `RandomForest`: exact splits, out-of-bag probabilities, seeds and importances."""

import numpy as np
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od


def test_forest_isolates_narrow_interval():
    x = np.random.default_rng(0).random(200_000)
    forest = od.RandomForest(5).fit(x[:, None], (x > 0.5) & (x < 0.5002))
    assert_equal(forest.probability([[0.49995], [0.5001], [0.50025]], True), [0, 1, 0])


def test_split_threshold_is_not_quantized():
    x = np.arange(50_000.0)
    forest = od.RandomForest(20, max_depth=1).fit(x[:, None], x > 31_234)
    assert_equal(forest.probability([[31_225], [31_245]], True), [0, 1])


def test_oob_proba_is_nan_for_rows_in_every_bootstrap_sample():
    X, y = generate_blobs(3000)
    forest = od.RandomForest(1, oob=True).fit(X, y)
    is_in_bag = np.isnan(forest.oob_proba_).all(axis=1)
    assert abs(is_in_bag.mean() - (1 - 1 / np.e)) < 0.03
    assert_equal(forest.predict(X[is_in_bag]), y[is_in_bag])
    assert_equal(forest.oob_proba_[~is_in_bag], forest.predict_proba(X[~is_in_bag]))
    assert not hasattr(od.RandomForest(1).fit(X, y), "oob_proba_")


def test_oob_proba_does_not_leak_labels():
    X = np.random.default_rng(0).random((2000, 3))
    y = np.arange(2000) % 2
    forest = od.RandomForest(oob=True).fit(X, y)
    assert abs(od.roc_auc(y, forest.oob_proba_) - 0.5) < 0.05
    assert od.roc_auc(y, forest.predict_proba(X)) > 0.99


def test_random_state_determines_forest():
    X, y = generate_blobs()

    def compute_proba(random_state):
        return od.RandomForest(9, random_state=random_state).fit(X, y).predict_proba(X)

    assert_equal(compute_proba(4), compute_proba(4))
    assert (compute_proba(4) != compute_proba(5)).any()


def test_feature_importances_are_normalized_and_identify_informative_feature():
    X = np.random.default_rng(0).random((1000, 4))
    importances = od.RandomForest().fit(X, X[:, 2] > 0.5).feature_importances_
    assert_close(importances.sum(), 1)
    assert importances[2] > 0.9


def test_feature_importances_are_zero_for_single_class():
    X = np.random.default_rng(0).random((1000, 4))
    assert_equal(od.RandomForest().fit(X, np.ones(1000)).feature_importances_, np.zeros(4))
