"""With unequal `sample_weight`, a forest estimates the probabilities of the weighted population."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from support import assert_close, assert_equal, generate_blobs, use_threads

import oddsmith as od
from oddsmith._models.trees import calibration as forest_calibration


def sample_classes(rng, class_sizes, mean_distance=1.2):
    """Return five normal features, of which column k is shifted in class k, and the labels."""
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    return rng.normal(size=(len(y), 5)) + mean_distance / 2**0.5 * np.eye(5)[y], y


def assert_matches_population(proba, y, weights):
    """Assert mean probabilities within 1.25x of the prevalences, and log loss below the entropy."""
    prevalences = np.bincount(y, weights) / weights.sum()
    ratios = np.average(proba, axis=0, weights=weights) / prevalences
    assert abs(np.log(ratios)).max() < np.log(1.25)
    assert (proba > 0).all()
    entropy = -(prevalences * np.log(prevalences)).sum()
    assert od.log_loss(y, proba, sample_weight=weights) < entropy


@pytest.mark.parametrize(
    ("class_sizes", "class_weights", "mean_distance"),
    [
        ((500, 500), (100, 1), 1.2),
        ((500, 500), (1000, 1), 1.2),
        ((1000, 200), (1000, 1), 2),
        ((500, 500), (1, 1000), 0.7),
        ((400, 400), (1000, 1), 9),
        ((400, 300, 300), (1000, 20, 1), 1.2),
        ((1500, 150), (1, 10), 1.2),
    ],
    ids=str,
)
def test_class_weights_give_population_probabilities(class_sizes, class_weights, mean_distance):
    rng = np.random.default_rng(0)
    class_weights = np.array(class_weights)
    X, y = sample_classes(rng, class_sizes, mean_distance)
    forest = od.RandomForest(oob=True).fit(X, y, class_weights[y])
    X_test, y_test = sample_classes(rng, np.multiply(class_sizes, 25), mean_distance)
    assert_matches_population(forest.predict_proba(X_test), y_test, class_weights[y_test])
    assert_matches_population(forest.oob_proba_, y, class_weights[y])


@pytest.mark.parametrize("smoothing", [0, 1])
@pytest.mark.parametrize("min_samples_leaf", [1, 5])
def test_inverse_probability_weights_correct_negative_downsampling(min_samples_leaf, smoothing):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 4))
    y = rng.random(len(X)) < expit(X[:, 0] - 3.5)
    is_sampled = y | (rng.random(len(X)) < 0.05)
    weights = np.where(y[is_sampled], 1, 20)
    forest = od.RandomForest(min_samples_leaf=min_samples_leaf, smoothing=smoothing, oob=True)
    forest.fit(X[is_sampled], y[is_sampled], weights)
    test_mean = forest.probability(rng.normal(size=(5000, 4)), True).mean()
    oob_mean = np.average(forest.oob_proba_[:, 1], weights=weights)
    assert 0.75 < test_mean / y.mean() < 1.5
    assert 0.75 < oob_mean / y.mean() < 1.5


@pytest.mark.parametrize("class_count", [2, 3, 40])
def test_uninformative_features_give_weighted_class_frequencies(class_count):
    X, X_test = np.random.default_rng(0).random((2, 4000, 3))
    y = np.arange(4000) % class_count
    class_weights = np.where(np.arange(class_count) == 0, 10, 1)
    proba = od.RandomForest().fit(X, y, class_weights[y]).predict_proba(X_test)
    assert abs(proba.mean(axis=0) - class_weights / class_weights.sum()).max() < 0.1


def test_stratum_weights_within_class_give_stratum_probabilities():
    rng = np.random.default_rng(0)

    def sample_rows(class_size):
        X, y = sample_classes(rng, (class_size, class_size))
        return X, y, np.where(y == 1, 1, np.where(X[:, 4] > 0, 100, 20))

    forest = od.RandomForest().fit(*sample_rows(1000))
    X, y, weights = sample_rows(4000)
    assert_matches_population(forest.predict_proba(X), y, weights)

    def compute_mean_probability(mask):
        return np.average(forest.probability(X[mask], 1), weights=weights[mask])

    # The weights of the negatives differ by a factor of 5 between the strata.
    assert 3 < compute_mean_probability(X[:, 4] <= 0) / compute_mean_probability(X[:, 4] > 0) < 7


def test_few_large_weights_do_not_degrade_brier_score():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 8))
    y = rng.logistic(size=8000) < 1.5 * X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3]

    def compute_test_score(weights):
        forest = od.RandomForest().fit(X[:3000], y[:3000], weights)
        return od.brier_score(y[3000:], forest.predict_proba(X[3000:]))

    weights = np.where(np.arange(3000) % 100 == 0, 100, 1)
    assert compute_test_score(weights) < 1.03 * compute_test_score(None)


def test_calibration_on_subsample_of_large_class_gives_population_probabilities(monkeypatch):
    monkeypatch.setattr(forest_calibration, "MAX_CLASS_ROWS", 400)
    rng = np.random.default_rng(0)
    class_weights = np.array([100, 1])
    X, y = sample_classes(rng, (2000, 300))
    forest = od.RandomForest().fit(X, y, class_weights[y])
    X_test, y_test = sample_classes(rng, (6000, 900))
    assert_matches_population(forest.predict_proba(X_test), y_test, class_weights[y_test])


def test_decision_rule_thresholds_population_probabilities():
    rng = np.random.default_rng(0)
    class_weights = np.array([1000, 1])
    X, y = sample_classes(rng, (500, 500), 2)
    rule = od.DecisionRule(od.RandomForest(), od.Costs(fp=1, fn=1000)).fit(X, y, class_weights[y])
    X_test, y_test = sample_classes(rng, (10_000, 10_000), 2)
    assert_matches_population(rule.predict_proba(X_test), y_test, class_weights[y_test])
    # The costs cancel the weights, so the Bayes rule has an error rate of 16% in each class.
    confusion = od.confusion(y_test, rule.predict(X_test))
    assert max(confusion.fpr, confusion.fnr) < 0.23


@pytest.mark.parametrize("class_count", [2, 3, 30])
@pytest.mark.parametrize("smoothing", [0, 1])
def test_outputs_are_consistent_at_any_thread_count_and_batch_size(class_count, smoothing):
    X, y = generate_blobs(600, 3, class_count)
    weights = (1 + y) * (1 + np.arange(600) % 3)
    forest = od.RandomForest(20, smoothing=smoothing).fit(X, y, weights)
    proba = forest.predict_proba(X)
    assert_close(proba.sum(axis=1), np.ones(600))
    assert_close(forest.predict_log_proba(X), np.log(proba))
    assert_equal(forest.predict(X), proba.argmax(axis=1))
    assert_equal(forest.probability(X, 1), proba[:, 1])
    assert_equal(forest.predict_proba(X[:1]), proba[:1])
    with use_threads(3):
        assert_equal(
            od.RandomForest(20, smoothing=smoothing).fit(X, y, weights).predict_proba(X), proba
        )


def test_forest_with_too_few_rows_for_calibration_predicts_training_labels():
    X = [[0], [1], [2], [3]]
    y = [0, 0, 0, 1]
    assert_equal(od.RandomForest().fit(X, y, [1, 2, 1, 2]).predict(X), y)


@pytest.mark.parametrize("scale", [5e-324, 2.0**-900, 2.0**-40, 2.0**900])
def test_forest_is_invariant_to_weight_scale(scale):
    X, y = generate_blobs()
    for weights in (np.ones(200), 1 + np.arange(200) % 4):
        expected = od.RandomForest(9).fit(X, y, weights).predict_proba(X)
        assert_close(od.RandomForest(9).fit(X, y, weights * scale).predict_proba(X), expected)


def test_probabilities_sum_to_one_if_weight_ratio_underflows():
    X = np.arange(90.0)[:, None]
    y = np.arange(90) // 30
    forest = od.RandomForest(9).fit(X, y, np.array([1e290, 1e-300, 1e290])[y])
    assert_close(forest.predict_proba(X).sum(axis=1), np.ones(90))


def test_zero_weight_rows_are_dropped_and_always_out_of_bag():
    X, y = generate_blobs(600)
    has_weight = np.arange(600) % 3 > 0
    forest = od.RandomForest(20, oob=True).fit(X, y, has_weight)
    reference = od.RandomForest(20, oob=True).fit(X[has_weight], y[has_weight])
    assert_equal(forest.predict_proba(X), reference.predict_proba(X))
    assert_equal(forest.oob_proba_[has_weight], reference.oob_proba_)
    assert_equal(forest.oob_proba_[~has_weight], reference.predict_proba(X[~has_weight]))


def test_zero_weight_class_has_zero_probability():
    X, y = generate_blobs(600, 3, 3)
    weights = (y != 1) * (np.arange(600) % 4)
    has_weight = weights > 0
    proba = od.RandomForest(20).fit(X, y, weights).predict_proba(X)
    reference = od.RandomForest(20).fit(X[has_weight], y[has_weight], weights[has_weight])
    assert_equal(proba[:, 1], np.zeros(600))
    assert_close(proba[:, [0, 2]], reference.predict_proba(X))


@pytest.mark.parametrize("scale", [1, 0.001])
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("feature_count", [2, 3])
def test_count_table_gives_class_proportions_of_each_cell(feature_count, class_count, scale):
    """With `feature_count=2`, each combination of features and class occurs in two rows."""
    table = np.array([*product(range(3), range(3), range(2), range(class_count))])
    X, y = table[:, :feature_count], table[:, 3]
    counts = np.random.default_rng(0).integers(20, 200, len(y))
    counts *= np.where(X.sum(axis=1) % 2, 1000, 1)
    expected = od.DecisionTree().fit(X, y, counts).predict_proba(X)
    assert_close(od.RandomForest().fit(X, y, counts * scale).predict_proba(X), expected, 0.02)


def test_count_table_row_is_out_of_bag_if_none_of_its_observations_is_sampled():
    X = np.arange(1000).repeat(2)[:, None]
    y = np.arange(2000) % 2
    forest = od.RandomForest(1, oob=True).fit(X, y, 1 + y)
    is_out_of_bag = ~np.isnan(forest.oob_proba_[:, 0])
    assert_close([is_out_of_bag[y == label].mean() for label in (0, 1)], np.exp([-1, -2]), 0.04)
    has_only_negative_in_bag = is_out_of_bag[y == 1] & ~is_out_of_bag[y == 0]
    assert (forest.oob_proba_[y == 1][has_only_negative_in_bag, 0] == 1).all()


def test_weighted_sample_with_duplicate_features_is_not_treated_as_count_table():
    rng = np.random.default_rng(0)
    class_weights = np.array([1000, 1])
    X, y = sample_classes(rng, (1000, 1000))
    X_test, y_test = sample_classes(rng, (3000, 3000))
    forest = od.RandomForest().fit(X[:, :4].round(), y, class_weights[y])
    proba = forest.predict_proba(X_test[:, :4].round())
    assert_matches_population(proba, y_test, class_weights[y_test])
