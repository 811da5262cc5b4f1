"""Passes `sample_weight` through wrappers, with or without metadata routing."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from oddsmith._interop.adapter.components import (
    find_estimators,
    is_frozen,
    is_native,
    is_pipeline,
    is_search,
    iterate_components,
)


def fit_weighted(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray) -> None:
    """Fit `estimator` so that `weights` reach its classifiers and the scorers of its searches."""
    sklearn = None if is_native(estimator) else sys.modules.get("sklearn")
    is_routed = sklearn is not None and _needs_routing(estimator, sklearn.get_config())
    context = (
        sklearn.config_context(enable_metadata_routing=is_routed) if sklearn else nullcontext()
    )
    with context:
        if is_routed:
            _request_weights(estimator)
        keyword = "sample_weight" if is_routed else _prepare_weight_keyword(estimator)
        estimator.fit(X, y, **{keyword: weights})


def _prepare_weight_keyword(estimator: Any) -> str:
    """Return the argument of `fit` that carries the weights without metadata routing.

    A search's pipeline is replaced by one through which they also reach the scorer.
    """
    if is_pipeline(estimator):
        name, step = estimator.steps[-1]
        return f"{name}__{_prepare_weight_keyword(step)}"
    if is_search(estimator):
        from oddsmith._interop.adapter.weighted_pipeline import WeightedPipeline

        keyword, searched = _prepare_weight_keyword(estimator.estimator), estimator.estimator
        if type(searched) is not WeightedPipeline.__base__:
            return keyword
        estimator.set_params(estimator=WeightedPipeline(**searched.get_params(deep=False)))
        return "sample_weight"
    if not _accepts_weights(estimator.fit):
        raise ValueError(f"{type(estimator).__name__} takes no sample_weight. Drop it.")
    return "sample_weight"


def _accepts_weights(method: Any) -> bool:
    parameters = inspect.signature(method).parameters.values()
    return any(each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in parameters)


def _needs_routing(estimator: Any, config: Mapping[str, Any]) -> bool:
    """Return whether metadata routing is both required and supported by every classifier."""
    final = estimator
    while is_pipeline(final):
        final = final.steps[-1][1]
    nested = list(iterate_components(final))[1:]
    # Some meta-estimators forward their keyword arguments only under routing.
    is_direct = is_search(final) or "sample_weight" in inspect.signature(final.fit).parameters
    has_requests = config["enable_metadata_routing"] and any(
        hasattr(component, "_metadata_request") for component in iterate_components(estimator)
    )
    if not (has_requests or any(map(is_pipeline, nested)) or (nested and not is_direct)):
        return False
    classifiers = _find_classifiers(estimator)
    try:
        for classifier in classifiers:
            classifier.get_metadata_routing()
    except (AttributeError, NotImplementedError):
        return False
    return all(_accepts_weights(classifier.fit) for classifier in classifiers)


def _find_classifiers(estimator: Any) -> list[Any]:
    """Return the components that predict, other than those in a pipeline's transformer steps."""
    components = list(iterate_components(estimator))
    transformer_ids = {
        id(component)
        for pipeline in filter(is_pipeline, components)
        for step in find_estimators(pipeline.steps[:-1])
        for component in iterate_components(step)
    }
    return [
        each for each in components if hasattr(each, "predict") and id(each) not in transformer_ids
    ]


def _request_weights(estimator: Any) -> None:
    """Request `sample_weight` for classifiers and scorers, unless the user has chosen otherwise.

    Transformers are unweighted by default, as they are without metadata routing.
    """
    classifier_ids = set(map(id, _find_classifiers(estimator)))
    for component in list(iterate_components(estimator)):
        if is_frozen(component):
            continue
        for method in ("fit", "score"):
            _set_default_request(component, method, id(component) in classifier_ids)
        if is_search(component) and getattr(component, "scoring", None) is not None:
            component.set_params(scoring=_make_weighted_scorers(component.scoring))


def _set_default_request(consumer: Any, method: str, is_requested: bool) -> None:
    requests = getattr(getattr(consumer, "_metadata_request", None), method, None)
    current = None if requests is None else requests.requests.get("sample_weight")
    # There is one set of weights, so a request under an alias is a request for it.
    is_aliased = isinstance(current, str)
    if current is None or is_aliased:
        with suppress(AttributeError, TypeError):  # The method takes no sample_weight.
            getattr(consumer, f"set_{method}_request")(sample_weight=is_requested or is_aliased)


def _make_weighted_scorers(scoring: Any) -> Any:
    from sklearn.metrics import get_scorer

    if isinstance(scoring, Mapping):
        return {name: _make_weighted_scorers(scorer) for name, scorer in scoring.items()}
    if isinstance(scoring, list | tuple | set):
        return {name: _make_weighted_scorers(name) for name in scoring}
    scorer = get_scorer(scoring)
    if hasattr(scorer, "_score_func"):
        _set_default_request(scorer, "score", _accepts_weights(scorer._score_func))
    return scorer
