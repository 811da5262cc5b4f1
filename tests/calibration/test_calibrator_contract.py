"""The behavior that Isotonic, Platt and LikelihoodRatio have in common."""

import pickle

import numpy as np
import pytest
from assertions import raises_naming
from score_samples import ROW_COUNT, SCORE_GRID, SCORES, Y
from support import assert_close, assert_equal

import oddsmith as od

pytestmark = pytest.mark.parametrize("calibrator_type", [od.Isotonic, od.Platt, od.LikelihoodRatio])


@pytest.fixture
def fitted(calibrator_type):
    return calibrator_type().fit(SCORES, Y)


def test_predict_raises_before_fit(calibrator_type):
    with raises_naming(od.NotFittedError, "fit"):
        calibrator_type().predict(SCORE_GRID)


def test_pickle_preserves_predictions(fitted):
    assert_equal(pickle.loads(pickle.dumps(fitted)).predict(SCORE_GRID), fitted.predict(SCORE_GRID))


def test_fit_detects_swapped_arguments(calibrator_type):
    with raises_naming(od.DataError, "fit(y_score, y_true)"):
        calibrator_type().fit(Y, SCORES)


def test_pos_label_selects_the_positive_class(calibrator_type, fitted):
    calibrator = calibrator_type().fit(SCORES, np.where(Y, "a", "b"), pos_label="a")
    assert_equal(calibrator.predict(SCORE_GRID), fitted.predict(SCORE_GRID))


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e4)])
def test_predictions_are_invariant_to_affine_transforms(calibrator_type, fitted, scale, offset):
    calibrator = calibrator_type().fit(SCORES * scale + offset, Y)
    assert_close(calibrator.predict(SCORE_GRID * scale + offset), fitted.predict(SCORE_GRID), 1e-7)


def test_predict_accepts_infinite_scores(fitted):
    low, high = fitted.predict([-np.inf, np.inf])
    assert 0 <= low < 0.1
    assert 0.7 < high <= 1


def test_constant_scores_predict_the_prevalence(calibrator_type):
    assert_close(calibrator_type().fit(np.ones(ROW_COUNT), Y).predict([0, 1, 2]), Y.mean(), 1e-3)


def test_predict_rejects_nan(fitted):
    with raises_naming(od.DataError, "y_score", "NaN", row=1):
        fitted.predict([0, np.nan])
