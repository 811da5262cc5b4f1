"""An update that raises an error or is interrupted leaves the object's state unchanged."""

import contextvars
import copy
import inspect
import sys

import estimator_cases
import numpy as np
import pytest
from assertions import raises_naming
from estimator_cases import fit_estimator, parametrize_estimators, predict_bytes
from support import generate_predictions, parametrize_gaussian_models

import oddsmith as od

pytestmark = pytest.mark.usefixtures("remove_gc_callbacks")

X = estimator_cases.X[:100]
Y = estimator_cases.Y[:100]
OTHER_X = estimator_cases.OTHER_X[:100]
OTHER_Y = estimator_cases.OTHER_Y[:100]


def get_state(estimator):
    """Return a hashable snapshot of the predictions, classes and attribute names."""
    classes = getattr(estimator, "classes_", None)
    return predict_bytes(estimator, X[:20]), repr(classes), tuple(vars(estimator))


def collect_interrupted_states(original, update, get_state):
    """Return the set of states that `update` leaves in copies of `original` when interrupted.

    Each run raises `KeyboardInterrupt` at the first call into oddsmith from a line that no earlier
    run was interrupted at, until a run completes.
    """
    interrupted_lines = set()

    def interrupt_at_new_line(frame, event, _):
        # Python discards an exception that is raised while a generator is being closed.
        if event != "call" or frame.f_code.co_flags & inspect.CO_GENERATOR:
            return
        calling_line = frame.f_back.f_code, frame.f_back.f_lineno
        if "oddsmith" in frame.f_globals["__name__"] and calling_line not in interrupted_lines:
            interrupted_lines.add(calling_line)
            raise KeyboardInterrupt

    states = set()
    while True:
        target = copy.copy(original)
        sys.setprofile(interrupt_at_new_line)
        try:
            contextvars.copy_context().run(update, target)
        except KeyboardInterrupt:
            states.add(get_state(target))
        else:
            return states
        finally:
            sys.setprofile(None)


@parametrize_estimators
def test_interrupted_fit_keeps_state(make_estimator):
    estimator = fit_estimator(make_estimator(), X, Y)
    states = collect_interrupted_states(
        estimator, lambda target: fit_estimator(target, OTHER_X, OTHER_Y), get_state
    )
    assert states == {get_state(estimator)}


@parametrize_gaussian_models
def test_interrupted_partial_fit_keeps_state(model_factory):
    model = model_factory().fit(X, Y)
    states = collect_interrupted_states(
        model, lambda target: target.partial_fit(OTHER_X, OTHER_Y), get_state
    )
    assert states == {get_state(model)}


def test_interrupted_stream_update_keeps_state():
    y_true, y_prob, weights = generate_predictions(100)
    stream = od.ScoreStream().update(y_true, y_prob, group="old")
    states = collect_interrupted_states(
        stream,
        lambda target: target.update(y_true, y_prob, sample_weight=weights, group="new"),
        repr,
    )
    assert states == {repr(stream)}


@parametrize_estimators
def test_failed_fit_keeps_state(make_estimator):
    estimator = fit_estimator(make_estimator(), X, Y)
    expected = get_state(estimator)

    with raises_naming(od.DataError, 100, 99):
        fit_estimator(estimator, OTHER_X, OTHER_Y[1:])
    assert get_state(estimator) == expected

    with raises_naming(od.DataError, "NaN", row=99):
        fit_estimator(estimator, OTHER_X, np.r_[OTHER_Y[1:], np.nan])
    assert get_state(estimator) == expected

    # Trees accept NaN, and calibrators accept infinity.
    with raises_naming(od.DataError, row=99):
        fit_estimator(estimator, np.r_[OTHER_X[1:], [[np.nan, np.inf, 0, 0]]], OTHER_Y)
    assert get_state(estimator) == expected


@parametrize_gaussian_models
@pytest.mark.parametrize(
    ("features", "params", "facts"),
    [
        (np.r_[OTHER_X[1:], [[np.inf] * 4]], {}, ["X", "inf"]),
        (OTHER_X, {"sample_weight": np.r_[np.ones(99), -1]}, ["sample_weight", -1.0]),
        (OTHER_X, {"classes": [0, 1]}, ["classes", -1]),
    ],
    ids=["infinite feature", "negative weight", "undeclared class"],
)
def test_failed_partial_fit_keeps_state(model_factory, features, params, facts):
    model = model_factory().fit(X, Y)
    expected = get_state(model)
    with raises_naming(od.DataError, *facts):
        model.partial_fit(features, OTHER_Y, **params)
    assert get_state(model) == expected


def test_failed_threshold_selection_keeps_rule_state():
    rule = od.DecisionRule(od.LDA(), od.Roc.max_f1, calibration="platt").fit(X, Y)
    expected_state = get_state(rule)
    expected_threshold = rule.threshold_
    rule.set_params(threshold=lambda curve: curve.neyman_pearson(1e-6))
    with raises_naming(od.DataError, "1e-06"):
        rule.fit(OTHER_X, OTHER_Y)
    assert get_state(rule) == expected_state
    assert rule.threshold_ == expected_threshold
