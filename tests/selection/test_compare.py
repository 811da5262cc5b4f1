"""`compare`: its metrics, their paired intervals, and its handling of cross-validation splits."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import assert_names, raises_naming
from rule_helpers import (
    COSTS,
    MULTICLASS_Y,
    SPLITTER,
    STRING_Y,
    RecordingLDA,
    X,
    Y,
    make_late_positive_data,
    predict_out_of_fold,
    sample_gaussian_data,
    sample_logistic_data,
)
from scipy.stats import norm, ttest_rel
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    TimeSeriesSplit,
)
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od

MODELS = {"lda": od.LDA(), "qda": od.QDA()}


def get_footer(comparison):
    """Return the text of `repr(comparison)` below the header and the line of each model."""
    return "\n".join(repr(comparison).splitlines()[1 + len(comparison.proba) :])


def compute_mean_fold_auc(y, proba):
    return np.mean([od.roc_auc(y[test], proba[test]) for _, test in SPLITTER.split(X, y)])


def test_table_matches_metrics_of_out_of_fold_probabilities():
    comparison = od.compare(MODELS, X, STRING_Y, cv=SPLITTER, pos_label="late", costs=COSTS)
    rows = pl.DataFrame(comparison.table()).to_dicts()
    for row, model in zip(rows, MODELS.values(), strict=True):
        proba = predict_out_of_fold(model, STRING_Y)
        assert_close(comparison.proba[row["model"]], proba)
        assert_close(row["log_loss"], od.log_loss(STRING_Y, proba))
        assert_close(row["brier"], od.brier_score(STRING_Y, proba))
        assert_close(row["auc"], compute_mean_fold_auc(STRING_Y, proba))
        assert_close(row["cost"], od.confusion(Y, od.decide(proba[:, 0], COSTS)).cost(COSTS))
    assert comparison.best() == comparison.best("brier") == comparison.best("auc") == "qda"
    assert "best" in repr(pickle.loads(pickle.dumps(comparison)))
    assert not hasattr(MODELS["lda"], "classes_")


def test_difference_intervals_match_paired_t_test_and_delong():
    lda_p, qda_p = (predict_out_of_fold(model, STRING_Y)[:, 0] for model in MODELS.values())
    table = od.compare(MODELS, X, STRING_Y, cv=SPLITTER, pos_label="late").table()
    t_interval = ttest_rel((lda_p - Y) ** 2, (qda_p - Y) ** 2).confidence_interval()
    assert_close([table["brier_diff_low"][0], table["brier_diff_high"][0]], t_interval, 1e-9)

    train, test = next(SPLITTER.split(X, STRING_Y))
    table = od.compare(MODELS, X, STRING_Y, cv=[(train, test)]).table()
    delong = od.compare_auc(Y[test], lda_p[test], qda_p[test]).difference
    assert_close([table["auc_diff_low"][0], table["auc_diff_high"][0]], [delong.low, delong.high])


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        lambda X: pa.table(list(X.T), names=list("abcd")),
    ],
    ids=["list", "pandas", "polars", "arrow"],
)
def test_compare_accepts_any_container_with_multiclass_labels(convert):
    models = {"lda": od.LDA(), "bayes": od.NaiveBayes()}
    comparison = od.compare(models, convert(X), MULTICLASS_Y, cv=SPLITTER)
    expected = od.compare({"lda": od.LDA()}, X, MULTICLASS_Y, cv=SPLITTER).proba["lda"]
    assert_equal(comparison.proba["lda"], expected)
    assert_close(comparison.table()["auc"][0], compute_mean_fold_auc(MULTICLASS_Y, expected))
    assert np.isfinite(comparison.table()["auc_diff_low"]).all()


def test_log_loss_is_infinite_for_zero_probability_but_not_for_underflow():
    X_with_outlier = np.r_[X + 5 * Y[:, None], [[300] * 4]]
    comparison = od.compare({"knn": od.KNN(1), "lda": od.LDA()}, X_with_outlier, np.r_[Y, False])
    knn_row, lda_row = pd.DataFrame(comparison.table()).to_dict("records")
    assert knn_row["log_loss"] == np.inf
    assert comparison.proba["lda"][-1, 0] == 0
    assert lda_row["infinite_rows"] == 0
    assert_names(get_footer(comparison), "knn", knn_row["infinite_rows"], "smoothing")


def test_best_uses_brier_score_if_any_log_loss_is_infinite():
    X, y = sample_logistic_data(300, 0)
    noisy_xor = (X[:, 0] * X[:, 1] > 0) ^ (np.arange(300) % 30 == 0)
    models = {"logistic": od.LogisticRegression(), "knn": od.KNN()}
    comparison = od.compare(models, X[:, :2], noisy_xor)
    assert comparison.table()["log_loss"][1] == np.inf
    assert comparison.best() == "knn"
    assert comparison.best("log_loss") == "logistic"
    assert_names(get_footer(comparison), "Brier")
    assert get_footer(od.compare(MODELS, X, y)) == ""


def test_auc_is_preserved_if_probabilities_round_to_one():
    X, y = sample_gaussian_data(1000, 0.4)
    comparison = od.compare({"bayes": od.NaiveBayes()}, X[:, :1].repeat(100, axis=1), y)
    assert (comparison.proba["bayes"] == 1).mean() > 0.3
    assert_close(comparison.table()["auc"][0], od.roc_auc(y, X[:, 0]), 0.003)


@pytest.mark.parametrize("class_count", [2, 3])
def test_auc_of_constant_model_is_one_half_with_unstratified_folds(class_count):
    X, y = generate_blobs(40, 2, class_count)
    splits = GroupKFold(4).split(X, y, X[:, 0].argsort().argsort() // 5)
    models = {"constant": DummyClassifier(), "lda": od.LDA()}
    assert_close(od.compare(models, X, y, cv=splits).table()["auc"][0], 0.5)


@pytest.mark.parametrize("class_count", [2, 3])
def test_auc_is_undefined_with_leave_one_out(class_count):
    models = {"constant": DummyClassifier(), "lda": od.LDA()}
    comparison = od.compare(models, *generate_blobs(40, 2, class_count), cv=LeaveOneOut())
    assert np.isnan([comparison.table()["auc"], comparison.table()["auc_diff_low"]]).all()
    assert "nan" in repr(comparison)
    with raises_naming(od.DataError, "AUC", "cv", 'scoring="brier"'):
        comparison.best("auc")


@pytest.mark.parametrize("class_count", [2, 3])
def test_auc_and_its_interval_count_only_pairs_within_folds(class_count):
    X, y = generate_blobs(90, 2, class_count)
    folds = np.digitize(np.arange(90), [1, 15, 50])
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(4)]
    comparison = od.compare({"lda": od.LDA(), "knn": od.KNN()}, X, y, cv=splits)

    # The one-vs-rest AUC of each model, and the influence of each row on it.
    aucs = np.zeros(2)
    influences = np.zeros((2, 90))
    labels = [1] if class_count == 2 else range(class_count)
    for model_index, proba in enumerate(comparison.proba.values()):
        for label in labels:
            is_pair = (y == label)[:, None] & (y != label) & (folds[:, None] == folds)
            concordance = (np.sign(proba[:, [label]] - proba[:, label]) + 1) / 2
            auc = concordance[is_pair].mean()
            residuals = (concordance - auc) * is_pair / is_pair.sum() / len(labels)
            aucs[model_index] += auc / len(labels)
            influences[model_index] += residuals.sum(axis=0) + residuals.sum(axis=1)
    differences = influences[0] - influences[1]
    variance = sum((y == k).sum() * differences[y == k].var(ddof=1) for k in range(class_count))

    table = comparison.table()
    assert_close(table["auc"], aucs)
    half_width = max(np.subtract(table["auc_diff_high"], table["auc_diff"]))
    assert_close(half_width, norm.ppf(0.975) * np.sqrt(variance), 1e-9)


def test_cost_of_decision_rule_uses_its_threshold():
    comparison = od.compare({"all_negative": od.DecisionRule(od.LDA(), 1)}, X, Y, costs=COSTS)
    assert_close(comparison.table()["cost"], COSTS.fn * Y.mean())


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_cost_columns_are_proportional_to_cost_scale(scale):
    X, y = generate_blobs(60, 2, 2)
    models = {"lda": od.LDA(), "knn": od.KNN(1)}
    table = od.compare(models, X, y, costs=od.Costs(fp=scale, fn=3 * scale)).table()
    expected = od.compare(models, X, y, costs=od.Costs(fp=1, fn=3)).table()
    for column in ("cost", "cost_diff_low", "cost_diff_high"):
        assert_close(np.divide(table[column], scale), expected[column])


def test_compare_fits_and_predicts_once_per_fold():
    RecordingLDA.calls.clear()
    od.compare({"lda": RecordingLDA()}, X, Y, cv=2)
    assert [call.method for call in RecordingLDA.calls] == ["fit", "predict"] * 2


def test_untested_rows_are_nan_and_excluded_from_metrics():
    comparison = od.compare(MODELS, X, Y, cv=TimeSeriesSplit(2))
    proba = comparison.proba["lda"]
    assert np.isnan(proba[:300]).all()
    assert_close(comparison.table()["brier"][0], od.brier_score(Y[300:], proba[300:]))


@pytest.mark.parametrize("split_indices", [[0, 1, 2, 0, 1, 2], [0, 1, 2, 0, 0]], ids=str)
def test_duplicate_splits_do_not_change_table(split_indices):
    splits = list(KFold(3).split(X))
    repeated_splits = [splits[index] for index in split_indices]
    table = od.compare(MODELS, X, Y, cv=repeated_splits, costs=COSTS).table()
    expected = od.compare(MODELS, X, Y, cv=splits, costs=COSTS).table()
    for column in expected.keys() - {"model"}:
        assert_close(table[column], expected[column])


def test_compare_accepts_repeated_k_fold():
    assert od.compare(MODELS, X, Y, cv=RepeatedKFold(n_repeats=2, random_state=0)).best() == "qda"


def test_compare_rejects_overlapping_train_and_test_indices():
    with raises_naming(ValueError, "cv") as raised:
        od.compare(MODELS, X, Y, cv=[(range(900), range(9))])
    assert raised.match("train")


def test_split_with_single_training_class_is_skipped():
    X, y = make_late_positive_data()
    splits = list(TimeSeriesSplit(3).split(X))
    models = {"lda": od.LDA(), "bayes": od.NaiveBayes()}
    expected = od.compare(models, X, y, cv=splits[1:]).table()
    assert od.compare(models, X, y, cv=splits).table() == expected
    with raises_naming(od.DataError, "cv", "training", 1):
        od.compare(models, X, y, cv=splits[:1])


def test_split_generator_is_reusable():
    splits = KFold(3).split(X)
    expected = od.compare(MODELS, X, Y, cv=splits).table()
    assert od.compare(MODELS, X, Y, cv=splits).table() == expected


def test_nested_splits_are_restricted_to_outer_training_rows():
    X, y = sample_logistic_data(300, 0)
    all_groups = np.arange(300) % 3
    train, test = np.arange(100, 300), np.arange(100)

    def generate_splits(groups):
        return ((np.flatnonzero(groups != k), np.flatnonzero(groups == k)) for k in range(3))

    def create_models(groups):
        grid = {"n_neighbors": [1, 9]}
        return {
            "rule": od.DecisionRule(od.LDA(), calibration="platt", cv=generate_splits(groups)),
            "search": GridSearchCV(od.KNN(), grid, cv=list(generate_splits(groups))),
        }

    comparison = od.compare(create_models(all_groups), X, y, cv=[(train, test)])
    for name, model in create_models(all_groups[train]).items():
        assert_equal(
            comparison.proba[name][test], model.fit(X[train], y[train]).predict_proba(X[test])
        )
