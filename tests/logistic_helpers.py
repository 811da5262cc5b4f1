"""Data and helpers for the tests of `LogisticRegression`."""

import warnings

import numpy as np
from support import TINY_X

import oddsmith as od

# Labels that X6 does not separate, and the maximum likelihood estimate of P(1 | x = 5) for them.
OVERLAPPING_Y = [0, 0, 1, 0, 1, 1]
OVERLAPPING_LAST_PROBABILITY = 0.9541335161470232

# Classes 0 and 1 overlap, and class 2 is separated from both.
THREE_CLASS_X = np.r_[TINY_X, TINY_X + 10]
THREE_CLASS_Y = [*OVERLAPPING_Y, *[2] * 6]


def fit_without_warning(X, y, sample_weight=None, **params):
    """Fit `LogisticRegression(**params)`, ignoring any `SeparationWarning`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", od.SeparationWarning)
        return od.LogisticRegression(**params).fit(X, y, sample_weight)


def compute_residuals(model, X, y):
    """Return `predict_proba(X)` minus the one-hot `y`, with a column for each row of `coef_`."""
    residuals = model.predict_proba(X) - np.eye(len(model.classes_))[y]
    return residuals[:, -len(model.coef_) :]


def compute_kkt_violation(model, X, y):
    """Return the largest violation of the KKT conditions, divided by the row count.

    It is 0 at the optimum. The penalties apply to the coefficients of standardized columns.
    """
    stds = X.std(axis=0)
    standardized_X = (X - X.mean(axis=0) * model.fit_intercept) / stds
    coefficients = model.coef_ * stds
    residuals = compute_residuals(model, X, y)
    gradient = residuals.T @ standardized_X + model.l2 * coefficients
    subgradient = np.where(
        coefficients == 0,
        np.maximum(abs(gradient) - model.l1, 0),
        gradient + model.l1 * np.sign(coefficients),
    )
    intercept_gradient = model.fit_intercept * residuals.sum(axis=0)
    return max(abs(subgradient).max(), abs(intercept_gradient).max()) / len(X)
