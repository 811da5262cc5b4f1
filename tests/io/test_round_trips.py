"""Saving or pickling an object and loading it preserves its outputs, parameters and types."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from assertions import raises_naming
from sklearn.model_selection import KFold
from stored_examples import (
    EXAMPLES,
    MIXED_FRAME,
    NUMERIC_FRAME,
    VALUE_PAIRS,
    Y_BINARY,
    Y_MULTICLASS,
    compute_outputs,
)
from support import assert_close, assert_equal, generate_blobs, parametrize_models

import oddsmith as od


@pytest.fixture
def save_and_load(tmp_path):
    def copy_through_file(original):
        od.save(original, tmp_path / "model")
        return od.load(tmp_path / "model")

    return copy_through_file


def pickle_and_unpickle(original):
    return pickle.loads(pickle.dumps(original))


def assert_same_outputs(restored, original):
    assert type(restored) is type(original)
    assert_equal(compute_outputs(restored), compute_outputs(original))


@pytest.mark.parametrize("name", EXAMPLES)
def test_repeated_file_round_trip_preserves_outputs(name, save_and_load):
    original = EXAMPLES[name]()
    restored = save_and_load(original)
    restored_twice = save_and_load(restored)
    assert_same_outputs(restored, original)
    assert_same_outputs(restored_twice, original)


# The threshold of "rule_by_code" is a lambda with two calls, which cannot be pickled.
@pytest.mark.parametrize("name", [name for name in EXAMPLES if name != "rule_by_code"])
def test_pickle_round_trip_preserves_outputs(name):
    original = EXAMPLES[name]()
    assert_same_outputs(pickle_and_unpickle(original), original)


@parametrize_models
@pytest.mark.parametrize("class_count", [1, 2, 12])
def test_loaded_model_keeps_parameters_and_predictions(model_factory, class_count, save_and_load):
    X, y = generate_blobs(600, 3, class_count)
    model = model_factory().fit(X / 4 + np.random.default_rng(0).standard_normal(X.shape), y)
    restored = save_and_load(model)
    assert repr(restored) == repr(model)
    assert_equal(restored.predict_log_proba(X), model.predict_log_proba(X))


@pytest.mark.parametrize("pair", VALUE_PAIRS, ids=str)
def test_labels_column_names_and_levels_keep_their_types(pair, save_and_load):
    frame = NUMERIC_FRAME[["a", "b"]].set_axis(pd.Index(pair, dtype=object), axis=1)
    frame["level"] = pd.Categorical(pair.astype(object)[np.arange(len(frame)) % 2])
    model = od.NaiveBayes().fit(frame, pair[Y_BINARY.astype(int)])
    restored = save_and_load(model)
    assert restored.classes_.dtype == model.classes_.dtype
    for attribute in ("classes_", "feature_names_in_"):
        actual = getattr(restored, attribute).tolist()
        expected = getattr(model, attribute).tolist()
        assert actual == expected
        assert list(map(type, actual)) == list(map(type, expected))
    assert_equal(restored.predict_proba(frame.iloc[:, ::-1]), model.predict_proba(frame))


def test_partial_fit_resumes_after_loading_singular_model(save_and_load):
    model = save_and_load(od.QDA().partial_fit(NUMERIC_FRAME[:4], Y_MULTICLASS[:4]))
    model.partial_fit(NUMERIC_FRAME[4:], Y_MULTICLASS[4:])
    expected = od.QDA().fit(NUMERIC_FRAME, Y_MULTICLASS).predict_proba(NUMERIC_FRAME)
    assert_close(model.predict_proba(NUMERIC_FRAME), expected)


def test_priors_series_is_loaded_as_dict(save_and_load):
    priors = pd.Series(Y_MULTICLASS).value_counts(normalize=True)
    model = od.LDA(priors=priors).fit(NUMERIC_FRAME, Y_MULTICLASS)
    assert save_and_load(model).priors == priors.to_dict()


@pytest.mark.parametrize(
    "threshold",
    [
        od.Roc.max_f1,
        partial(od.Roc.constrained, min_sensitivity=0.8),
        lambda curve: curve.min_cost(od.Costs(fp=1, fn=3)),
        lambda curve: curve.neyman_pearson(0.3, confidence=0.8),
    ],
    ids=["max_f1", "constrained", "min_cost", "neyman_pearson"],
)
def test_threshold_function_with_one_call_is_stored_as_data(threshold, save_and_load):
    rule = od.DecisionRule(od.LDA(), threshold, calibration="isotonic").fit(NUMERIC_FRAME, Y_BINARY)
    for restored in (save_and_load(rule), pickle_and_unpickle(rule)):
        assert_same_outputs(restored, rule)
        assert_same_outputs(restored.fit(NUMERIC_FRAME, Y_BINARY), rule)


def test_threshold_closure_is_captured_at_fit():
    limits = {"max_fpr": 0.05}
    rule = od.DecisionRule(od.LDA(), lambda curve: curve.constrained(max_fpr=limits["max_fpr"]))
    rule.fit(NUMERIC_FRAME, Y_BINARY)
    limits["max_fpr"] = 0.6
    assert_close(rule.at_prevalence(Y_BINARY.mean()).threshold_, rule.threshold_)


def test_nested_rule_with_generator_cv_round_trips(save_and_load):
    inner_rule = od.DecisionRule(od.LDA(priors=pl.Series([0.3, 0.7])), calibration="platt")
    rule = od.DecisionRule(inner_rule, od.Roc.max_f1, cv=KFold(3).split(NUMERIC_FRAME))
    rule.fit(NUMERIC_FRAME, Y_BINARY)
    for restored in (save_and_load(rule), pickle_and_unpickle(rule)):
        assert_same_outputs(restored, rule)


def test_saved_rule_omits_earlier_fit_of_model_parameter(save_and_load):
    rule = od.DecisionRule(od.KNN().fit(NUMERIC_FRAME + 1, Y_BINARY)).fit(NUMERIC_FRAME, Y_BINARY)
    assert not hasattr(save_and_load(rule).model, "classes_")


def test_rule_with_unstorable_parameters_predicts_but_cannot_refit(save_and_load):
    def select_cutoff(curve):
        return curve.constrained(max_fpr=1 - curve.auc)

    rule = od.DecisionRule(od.DecisionTree(), select_cutoff, cv=KFold(3)).fit(MIXED_FRAME, Y_BINARY)
    restored = save_and_load(rule)
    assert_equal(restored.predict(MIXED_FRAME), rule.predict(MIXED_FRAME))
    with raises_naming(ValueError, "threshold", "set_params"):
        restored.at_prevalence(0.1)
    with raises_naming(ValueError, "cv", "set_params"):
        restored.fit(MIXED_FRAME, Y_BINARY)
