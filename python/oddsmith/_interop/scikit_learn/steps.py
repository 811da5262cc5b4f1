"""Unwraps pipelines, fitted searches and frozen estimators."""

from __future__ import annotations

from typing import Any

from oddsmith._base.sklearn_compat import get_sklearn_compatible_type
from oddsmith._interop.conversion import Features
from oddsmith._interop.scikit_learn.source import get_type_name, make_conversion_error
from oddsmith.errors import NotFittedError

PIPELINE_TYPE_NAMES = ("Pipeline", "oddsmith._interop.adapter.weighted_pipeline.WeightedPipeline")
SEARCH_TYPE_NAMES = frozenset(
    ["GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"]
)


def list_steps(estimator: Any) -> list[Any]:
    """Return the estimators that `estimator` applies, in order, without wrappers."""
    if estimator is None or isinstance(estimator, str):  # "passthrough"
        return []
    type_name = get_type_name(estimator)
    if type_name in PIPELINE_TYPE_NAMES:
        return [inner for _, step in estimator.steps for inner in list_steps(step)]
    if type_name == "FrozenEstimator":
        return list_steps(estimator.estimator)
    if type_name in SEARCH_TYPE_NAMES:
        if not estimator.refit:
            raise make_conversion_error(estimator, "with refit=False, which has no best_estimator_")
        check_fitted(estimator, "best_estimator_")
        return list_steps(estimator.best_estimator_)
    return [estimator]


def check_fitted(step: Any, attribute: str = "n_features_in_") -> None:
    """Raise `NotFittedError` unless `step` has `attribute`."""
    if getattr(step, attribute, None) is None:
        raise get_sklearn_compatible_type(NotFittedError)(
            f"from_sklearn needs a fitted model, but the {get_type_name(step)} is not fitted. "
            "Call fit first."
        )


def get_feature_count(step: Any) -> int:
    # The `n_features_in_` of a CatBoost model from `load_model` is 0.
    return int(step.n_features_in_) or len(step.feature_names_)


def check_feature_count(step: Any, features: Features) -> None:
    """Raise unless `step` was fitted on as many columns as it receives."""
    expected_count, count = get_feature_count(step), len(features.columns)
    if expected_count != count:
        reason = f"that was fitted on {expected_count} columns, but receives {count}"
        raise make_conversion_error(step, reason)
