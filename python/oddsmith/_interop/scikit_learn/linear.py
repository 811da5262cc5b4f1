"""Converts logistic regression and linear discriminant analysis."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from oddsmith._interop.scikit_learn.source import (
    SourceColumns,
    copy_as_float64,
    get_type_name,
    make_conversion_error,
)
from oddsmith._models.linear.fit import LinearFit

# Measured log odds within this distance of an integer differ from it only by rounding.
LOG_ODDS_TOLERANCE = 1e-6


def convert_linear(model: Any, columns: SourceColumns) -> LinearFit:
    return make_linear_fit(model, columns, _measure_score_scale(model))


def make_linear_fit(model: Any, columns: SourceColumns, score_scale: int = 1) -> LinearFit:
    """Return the fit whose scores are `score_scale` times the `decision_function` of `model`."""
    weights = score_scale * np.atleast_2d(copy_as_float64(model.coef_)) / columns.scales
    offsets = score_scale * copy_as_float64(model.intercept_) + np.zeros(len(weights))
    if not np.isfinite(np.c_[weights, offsets]).all():
        raise make_conversion_error(model, "whose coefficients overflowed")
    if len(weights) < len(model.classes_):
        # A binary model has only the score of its second class.
        weights = np.vstack([0 * weights, weights])
        offsets = np.r_[0, offsets]
    origins = np.column_stack([np.ones(len(columns.means)), columns.means])
    return LinearFit(*columns.fit_fields, origins, weights, offsets, {})


def _measure_score_scale(model: Any) -> int:
    """Return the log odds that one unit of score produces, by scoring with a copy of `model`.

    The parameters that determine this differ between releases. Before scikit-learn 1.8, a
    multinomial fit of two classes doubles its score, and a one-vs-rest fit of more classes is not
    a softmax.
    """
    score_count, feature_count = model.coef_.shape
    probe = copy.copy(model)
    vars(probe).pop("feature_names_in_", None)
    probe.coef_ = np.zeros((score_count, feature_count))
    probe.intercept_ = np.eye(1, score_count)[0]
    log_odds = float(np.ptp(np.log(probe.predict_proba(np.zeros((1, feature_count))))))
    if abs(log_odds - round(log_odds)) > LOG_ODDS_TOLERANCE:
        raise ValueError(
            f"from_sklearn cannot convert a one-vs-rest {get_type_name(model)} with more than two "
            "classes. Fit a multinomial model."
        )
    return round(log_odds)
