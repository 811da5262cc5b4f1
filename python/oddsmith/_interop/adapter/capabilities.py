"""What an estimator declares about itself: scoring methods, priors and tags."""

from __future__ import annotations

from typing import Any

import numpy as np

from oddsmith._interop.adapter.components import (
    get_final_estimator,
    is_frozen,
    is_native,
    iterate_input_estimators,
)
from oddsmith._interop.graph.fit import PipelineFit
from oddsmith._models.neighbors.knn import KnnFit
from oddsmith._models.trees.fit import TreesFit

# The last is that of an `ImportedModel`.
PRIOR_ATTRIBUTES = ("priors_", "class_prior_", "_priors")


def has_predict_proba(estimator: Any) -> bool:
    """Return whether `estimator` has `predict_proba`, or will have it once it is fitted."""
    if hasattr(estimator, "predict_proba"):
        return True
    # A stack creates its default final estimator, a logistic regression, in `fit`.
    final = get_final_estimator(estimator)
    return hasattr(type(final), "predict_proba") and getattr(final, "final_estimator", "") is None


def get_priors(estimator: Any) -> np.ndarray | None:
    """Return the normalized class priors of a fitted estimator, if it has any."""
    final = get_final_estimator(estimator)
    name = next((name for name in PRIOR_ATTRIBUTES if hasattr(final, name)), None)
    priors = None if name is None else getattr(final, name)
    # ComplementNB stores priors, but ignores them.
    if hasattr(final, "class_log_prior_") and type(final).__name__ != "ComplementNB":
        priors = np.exp(final.class_log_prior_)
    if priors is None:
        return None
    priors = np.asarray(priors, np.float64)
    return np.asarray(priors / priors.sum())


def has_precise_log_proba(estimator: Any) -> bool:
    """Return whether `predict_log_proba` may be more precise than the log of `predict_proba`."""
    fit = getattr(get_final_estimator(estimator), "_fit", None)
    is_voting = isinstance(
        fit.estimator if isinstance(fit, PipelineFit) else fit, KnnFit | TreesFit
    )
    return hasattr(estimator, "predict_log_proba") and not is_voting


def get_input_tags(estimator: Any) -> Any:
    """Return scikit-learn's `InputTags` of `estimator`, or None if it has none."""
    try:
        return estimator.__sklearn_tags__().input_tags
    except AttributeError:
        return None


def is_pairwise(estimator: Any) -> bool:
    """Return whether the columns of `X` are the training rows, as with `metric="precomputed"`."""
    foreign = [each for each in iterate_input_estimators(estimator) if not is_native(each)]
    if any(map(is_frozen, foreign)):
        return False  # Its columns are the rows of an earlier fit.
    return any(getattr(get_input_tags(each), "pairwise", False) for each in foreign)
