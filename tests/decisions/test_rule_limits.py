"""The limits of `Roc.constrained` and tied scores, between the fold models and the final model."""

import numpy as np
import pytest
from rule_helpers import make_constrained_threshold, sample_logistic_data
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from support import assert_close

import oddsmith as od


def compute_limited_rates(predicted, y, weights):
    """Return the rate that each parameter of `Roc.constrained` limits, by parameter name."""
    tp = weights[predicted & y].sum()
    fp = weights[predicted & ~y].sum()
    return {
        "min_sensitivity": tp / weights[y].sum(),
        "max_fpr": fp / weights[~y].sum(),
        "min_ppv": tp / (tp + fp) if tp else 0,
        "max_flagged_fraction": (tp + fp) / weights.sum(),
    }


@pytest.mark.parametrize("calibration", [None, "isotonic", "platt"])
@pytest.mark.parametrize(
    ("limit_name", "limit"),
    [("max_fpr", 0.05), ("min_sensitivity", 0.8), ("min_ppv", 0.5), ("max_flagged_fraction", 0.2)],
)
def test_final_model_satisfies_limit(limit_name, limit, calibration):
    threshold = make_constrained_threshold(**{limit_name: limit})
    sign = 1 if limit_name.startswith("min") else -1
    for seed in range(12):
        X, y = sample_logistic_data(600, seed)
        is_weighted = seed % 2 == 1
        weights = 1.0 + np.arange(600) % 3 * is_weighted
        rule = od.DecisionRule(od.DecisionTree(max_depth=2), threshold, calibration=calibration)
        rule.fit(X, y, weights if is_weighted else None)
        shifted_weights = weights * np.where(y, 0.4 / weights[y].sum(), 0.6 / weights[~y].sum())
        for rates in (
            compute_limited_rates(rule.predict(X), y, weights),
            compute_limited_rates(rule.at_prevalence(0.4).predict(X), y, shifted_weights),
        ):
            assert sign * (rates[limit_name] - limit) >= -1e-12, seed


def test_loaded_rule_satisfies_limit_after_prevalence_shift(tmp_path):
    threshold = make_constrained_threshold(max_flagged_fraction=0.2)
    rule = od.DecisionRule(od.DecisionTree(max_depth=2), threshold)
    for seed in range(12):
        X, y = sample_logistic_data(600, seed)
        od.save(rule.fit(X, y), tmp_path / "rule.odd")
        assert od.load(tmp_path / "rule.odd").at_prevalence(y.mean()).predict(X).mean() <= 0.2, seed


@pytest.fixture(scope="module")
def forest_out_of_fold_curve():
    X, y = sample_logistic_data(300, 0)
    comparison = od.compare({"forest": od.RandomForest(30)}, X, y, cv=KFold(3))
    return od.roc(y, comparison.proba["forest"][:, 1])


@pytest.mark.parametrize(
    "limits",
    [{"max_fpr": 0.05}, {"min_sensitivity": 0.9}, {"min_ppv": 0.7}, {"max_flagged_fraction": 0.1}],
    ids=str,
)
def test_overfitted_model_keeps_out_of_fold_cutoff(forest_out_of_fold_curve, limits):
    rule = od.DecisionRule(od.RandomForest(30), make_constrained_threshold(**limits), cv=KFold(3))
    rule.fit(*sample_logistic_data(300, 0))
    assert_close(rule.threshold_, forest_out_of_fold_curve.constrained(**limits).threshold, 1e-8)


@pytest.mark.parametrize("calibration", [None, "platt"])
@pytest.mark.parametrize(
    "model",
    [od.LogisticRegression(), od.DecisionTree(), LogisticRegression()],
    ids=["logistic", "tree", "sklearn-logistic"],
)
def test_final_model_satisfies_limit_with_binary_features(model, calibration):
    """Half of the rows have the same score, and both limits fall within that tie."""
    sensitivity_rule = od.DecisionRule(
        model, make_constrained_threshold(min_sensitivity=0.8), calibration=calibration
    )
    fpr_rule = od.DecisionRule(
        model, make_constrained_threshold(max_fpr=0.85), calibration=calibration
    )
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = (rng.random((3000, 3)) < [0.3, 0.1, 0.2]).astype(float)
        y = rng.logistic(size=3000) < X @ [0.5, 1.5, 1] - 2
        assert sensitivity_rule.fit(X, y).predict(X[y]).mean() >= 0.8, seed
        assert 0 < fpr_rule.fit(X, y).predict(X[~y]).mean() <= 0.85, seed


@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.parametrize("model", [od.KNN(1), od.DecisionTree(), od.RandomForest(10)], ids=str)
def test_tie_merging_does_not_leak_labels_from_overfitted_model(model, decimals):
    rng = np.random.default_rng(0)
    X = rng.random((4000, 5)).round(decimals)
    y = rng.random(4000) < 0.04
    aucs = []

    def record_auc(curve):
        aucs.append(curve.auc)
        return curve.max_f1()

    od.DecisionRule(model, record_auc).fit(X, y)
    assert aucs[0] < 0.55


def test_tie_merging_preserves_cutoffs_if_leaves_differ_between_folds():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((1500, 4))
        y = rng.logistic(size=1500) < X @ [0.8, 0.5, 0.3, 0] - 1.3
        rule = od.DecisionRule(od.DecisionTree(max_depth=3), od.Roc.max_f1).fit(X, y)
        assert 0.1 < rule.predict(X).mean() < 0.8, seed
