"""Labeled input is aligned by label, and only unlabeled input by position."""

import datetime
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import raises_naming
from support import TINY_X, TINY_Y, assert_close, assert_equal

import oddsmith as od

parametrize_frame_types = pytest.mark.parametrize(
    "make_frame", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"]
)
COST_MATRIX = pd.DataFrame([[0, 1], [10, 0]], index=["good", "bad"], columns=["accept", "reject"])
DATES = [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)]


@parametrize_frame_types
@pytest.mark.parametrize("names", [("bad", "good"), ("p_bad", "p_good"), ("P(bad)", "P(good)")])
def test_decide_by_cost_matches_cost_rows_to_probability_columns(make_frame, names):
    columns = dict(zip(names, ([0.95, 0.01], [0.05, 0.99]), strict=True))
    for frame in (make_frame(columns), make_frame(dict(reversed(columns.items())))):
        assert_equal(od.decide_by_cost(frame, COST_MATRIX), [1, 0])


def test_decide_by_cost_reads_unlabeled_columns_as_sorted_classes():
    proba = np.array([[0.95, 0.05], [0.01, 0.99]])
    for unlabeled in (proba, proba.tolist(), pd.DataFrame(proba), pl.DataFrame(proba)):
        assert_equal(od.decide_by_cost(unlabeled, COST_MATRIX), [1, 0])


def test_decide_by_cost_reads_unlabeled_costs_by_position():
    proba = pd.DataFrame({"good": [0.05], "bad": [0.95]})
    for costs in (COST_MATRIX.to_numpy(), COST_MATRIX.reset_index(drop=True)):
        assert_equal(od.decide_by_cost(proba, costs), [1])


def test_decide_by_cost_matches_integer_labels_to_string_names():
    costs = pd.DataFrame([[0, 1], [10, 0]])
    assert_equal(od.decide_by_cost(pl.DataFrame({"1": [0.95], "0": [0.05]}), costs), [1])
    assert_equal(od.decide_by_cost([[0.05, 0.95]], costs.iloc[::-1]), [1])


@pytest.mark.parametrize("names", [("bad", "ugly"), ("x", "y"), ("bad", "good", "ugly")])
def test_decide_by_cost_rejects_mismatched_labels(names):
    proba = pd.DataFrame([[1 / len(names)] * len(names)], columns=names)
    with raises_naming(od.DataError, "cost_matrix", "proba", "'good'", *map(repr, names)):
        od.decide_by_cost(proba, COST_MATRIX)


@pytest.mark.parametrize("make_priors", [pd.Series, dict])
def test_shift_prevalence_matches_priors_by_label(make_priors):
    old = make_priors({"b": 0.8, "a": 0.2})
    new = make_priors({"b": 0.25, "a": 0.75})
    frame = pd.DataFrame({"a": [0.2], "b": [0.8]})
    assert_close(od.shift_prevalence(frame, old, [0.5, 0.5]), [[0.5, 0.5]])
    assert_close(
        od.shift_prevalence(pl.DataFrame({"b": [0.8], "a": [0.2]}), old, new), [[0.25, 0.75]]
    )
    assert_close(od.shift_prevalence(np.array([[0.2, 0.8]]), old, new), [[0.75, 0.25]])
    assert_close(od.shift_prevalence([[0.2, 0.8]], [0.2, 0.8], new), [[0.75, 0.25]])


def test_shift_prevalence_rejects_priors_of_different_classes():
    with raises_naming(od.DataError, "new", "old", "'b'", "'c'"):
        od.shift_prevalence([[0.2, 0.8]], {"a": 0.2, "b": 0.8}, {"a": 0.5, "c": 0.5})


@parametrize_frame_types
@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ([0, 1], ["0", "1"]),
        ([0, 1], ["0.0", "1.0"]),
        ([0.0, 1.0], ["0", "1"]),
        ([-1, 1], ["-1", "1"]),
        ([2, 10], ["2", "10"]),
        ([False, True], ["False", "True"]),
        ([False, True], ["false", "true"]),
        ([0, 1], ["proba_0", "proba_1"]),
        (["no", "yes"], [".pred_no", ".pred_yes"]),
        (DATES, ["2020-01-01", "2020-01-02"]),
    ],
    ids=str,
)
def test_metrics_match_column_names_to_classes_as_strings(make_frame, classes, names):
    y = classes[::-1]
    frame = make_frame({names[1]: [0.9, 0.2], names[0]: [0.1, 0.8]})
    assert od.roc_auc(y, frame) == 1
    assert_close(od.log_loss(y, frame), -math.log(0.9 * 0.8) / 2)
    assert_close(od.brier_score(y, frame), 0.025)
    assert od.report(y, frame, pos_label=classes[1]).auc.value == 1


@pytest.mark.parametrize("labels", [["a", "b"], ["b", "a"]])
def test_column_names_take_precedence_over_label_order(labels):
    frame = pd.DataFrame({"b": [0.1, 0.8], "a": [0.9, 0.2]})
    assert_close(od.log_loss(["a", "b"], frame, labels=labels), -math.log(0.9 * 0.8) / 2)
    assert od.roc_auc(["a", "b"], frame, labels=labels) == 1


def test_columns_with_unrelated_names_use_label_order():
    for frame in (pd.DataFrame({"u": [0.9], "v": [0.1]}), pl.DataFrame(np.array([[0.9, 0.1]]))):
        assert_close(od.log_loss([1], frame, labels=[1, 0]), -math.log(0.9))


def test_metric_rejects_columns_that_name_only_some_classes():
    frame = pd.DataFrame({"b": [0.1, 0.8], "c": [0.9, 0.2]})
    with raises_naming(od.DataError, "y_prob", "'a'", "'c'"):
        od.log_loss(["a", "b"], frame)


@pytest.mark.parametrize("metric", [od.log_loss, od.brier_score])
def test_two_columns_require_labels_if_y_true_has_only_class_1(metric):
    proba = [[0.9, 0.1], [0.9, 0.1]]
    with raises_naming(od.DataError, "y_prob", "y_true", "labels="):
        metric([1, 1], proba)
    expected = metric([1, 1], [0.1, 0.1])
    assert_close(metric([1, 1], proba, labels=[0, 1]), expected)
    assert_close(metric([True, True], proba), expected)
    assert_close(metric([1, 1], pd.DataFrame(proba, columns=["0", "1"]), pos_label=0), expected)


def test_normal_matches_mean_covariance_and_points_by_name():
    points = np.random.default_rng(0).normal([0, 5, 9], [1, 2, 3], (20, 3))
    frame = pd.DataFrame(points, columns=["a", "b", "c"])
    permuted_names = ["c", "a", "b"]
    mean = frame.mean()
    cov = frame.cov()
    expected = od.MultivariateNormal(mean.to_numpy(), cov.to_numpy()).logpdf(points)
    for normal in (
        od.MultivariateNormal(mean[permuted_names], cov),
        od.MultivariateNormal(mean, cov.loc[permuted_names]),
        od.MultivariateNormal(mean, cov.to_numpy()),
    ):
        assert_close(normal.logpdf(frame[permuted_names]), expected)
        assert_close(normal.logpdf(frame[permuted_names].iloc[0]), expected[0])
    with raises_naming(od.DataError, "mean", "cov", "'a'", "'z'"):
        od.MultivariateNormal(mean.rename({"a": "z"}), cov)


def test_predictive_values_matches_series_by_label():
    sensitivity = pd.Series({"x": 0.9, "y": 0.5})
    prevalence = pd.Series({"y": 0.5, "x": 0.1})
    assert_close(od.predictive_values(sensitivity, 0.9, prevalence)[0], [0.5, 5 / 6])


def test_priors_match_string_keys_to_integer_classes():
    assert_equal(od.LDA(priors={"1": 0.25, "0": 0.75}).fit(TINY_X, TINY_Y).priors_, [0.75, 0.25])


def test_priors_with_mismatched_keys_raise():
    with raises_naming(od.DataError, "priors", "1, 2", "0, 1"):
        od.LDA(priors={1: 0.25, 2: 0.75}).fit(TINY_X, TINY_Y)
