"""One estimator of each type behind a common interface, and two data sets to fit them on."""

from functools import partial

import numpy as np
import pytest
from support import generate_blobs

import oddsmith as od

CALIBRATORS = (od.Isotonic, od.Platt, od.LikelihoodRatio)
# Factories, by test id.
ESTIMATORS = {
    "LDA": od.LDA,
    "QDA": partial(od.QDA, shrinkage="auto"),
    "NaiveBayes": od.NaiveBayes,
    "KNN-brute": partial(od.KNN, algorithm="brute"),
    "KNN-kd_tree": partial(od.KNN, algorithm="kd_tree", standardize=True),
    "Logistic": od.LogisticRegression,
    "Tree": partial(od.DecisionTree, max_depth=4),
    "Forest": partial(od.RandomForest, 3, max_depth=4, oob=True),
    "Rule": lambda: od.DecisionRule(od.LDA(), od.Roc.max_f1, calibration="isotonic", cv=2),
} | {calibrator.__name__: calibrator for calibrator in CALIBRATORS}
parametrize_estimators = pytest.mark.parametrize(
    "make_estimator", ESTIMATORS.values(), ids=ESTIMATORS
)

# Enough rows for a call to release the GIL.
X, Y = generate_blobs(6000, 4, 2)
# The features and the classes both differ, so that state mixed from two fits is detectable.
OTHER_X = X[::-1] * 2
OTHER_Y = 1 - 2 * Y[::-1]


def fit_estimator(estimator, X, y):
    """Fit a classifier on `X`, or a calibrator on its first column."""
    return estimator.fit(X[:, 0] if isinstance(estimator, CALIBRATORS) else X, y)


def predict_bytes(estimator, X):
    """Return the probabilities from one call as bytes, which are hashable and compare exactly."""
    if isinstance(estimator, CALIBRATORS):
        return estimator.predict(X[:, 0]).tobytes()
    return estimator.predict_proba(X).tobytes()


def compute_curve_bytes(curve):
    """Return the results that a `Roc` computes lazily, as bytes."""
    statistics = [
        curve.auc_interval(method="bootstrap", n_resamples=20).low,
        curve.auc_interval().low,
        curve.max_f1().threshold,
        curve.hull().auc,
    ]
    return np.concatenate([curve.fpr, curve.tpr, curve.precision, statistics]).tobytes()
