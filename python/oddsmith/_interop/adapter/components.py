"""Traverses pipelines, searches and other wrappers.

A *component* is the estimator itself or any estimator nested in its parameters, including the
candidates of a search. Functions that change components must be given a clone.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from oddsmith._base.classifier import Predictor

SEARCH_SPACE_PARAMETERS = frozenset({"param_grid", "param_distributions"})


def is_native(estimator: Any) -> bool:
    """Return whether `estimator` is an oddsmith model or rule, which needs no adaptation."""
    return isinstance(estimator, Predictor)


def clone(estimator: Any) -> Any:
    """Return an unfitted copy of `estimator`. A frozen estimator stays fitted."""
    if hasattr(estimator, "__sklearn_clone__"):
        return estimator.__sklearn_clone__()
    if is_estimator(estimator):
        params = estimator.get_params(deep=False)
        return type(estimator)(**{name: clone(value) for name, value in params.items()})
    return copy.deepcopy(estimator)


def get_final_estimator(estimator: Any) -> Any:
    """Return the estimator whose output pipelines, searches and frozen wrappers pass on."""
    if is_frozen(estimator):
        return get_final_estimator(estimator.estimator)
    if is_pipeline(estimator):
        return get_final_estimator(estimator.steps[-1][1])
    if is_search(estimator):
        return get_final_estimator(getattr(estimator, "best_estimator_", estimator.estimator))
    return estimator


def map_parameters(estimator: Any, convert: Callable[[str, Any], Any]) -> None:
    """Set each parameter and search candidate of each component to `convert(name, value)`."""

    def convert_space(space: Any) -> Any:
        if not isinstance(space, Mapping):
            return [convert_space(grid) for grid in space]
        return {
            key: [convert(key.rpartition("__")[2], value) for value in candidates]
            if _is_sequence(candidates)
            else candidates
            for key, candidates in space.items()
        }

    parameters = _get_parameters(estimator)
    for name, value in parameters.items():
        is_space = name in SEARCH_SPACE_PARAMETERS
        converted = convert_space(value) if is_space else convert(name, value)
        if converted is not value:
            estimator.set_params(**{name: converted})
    if not is_native(estimator):
        for child in find_estimators(parameters):
            map_parameters(child, convert)


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def is_frozen(estimator: Any) -> bool:
    return type(estimator).__name__ == "FrozenEstimator"


def is_pipeline(estimator: Any) -> bool:
    return hasattr(estimator, "steps") and not is_frozen(estimator)


def is_search(estimator: Any) -> bool:
    is_wrapper = hasattr(estimator, "estimator") and not is_frozen(estimator)
    return is_wrapper and hasattr(estimator, "refit")


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _get_parameters(estimator: Any) -> dict[str, Any]:
    is_configurable = is_estimator(estimator) and not is_frozen(estimator)
    return estimator.get_params(deep=False) if is_configurable else {}


def find_estimators(value: Any) -> Iterator[Any]:
    """Yield the outermost estimators in nested lists, tuples and dicts."""
    if is_estimator(value):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from find_estimators(item)


def iterate_components(estimator: Any) -> Iterator[Any]:
    """Yield each component. A rule adapts its own model, and a frozen model cannot change."""
    yield estimator
    if not is_native(estimator):
        for child in find_estimators(_get_parameters(estimator)):
            yield from iterate_components(child)


def iterate_parameters(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each parameter and search candidate of `estimator`."""
    parameters = _get_parameters(estimator)
    if parameters.get("class_names") is not None:
        return  # CatBoost's class 1 is then the user's own choice.
    for name, value in parameters.items():
        if name not in SEARCH_SPACE_PARAMETERS:
            yield name, value
            continue
        for grid in [value] if isinstance(value, Mapping) else value:
            for key, candidates in grid.items():
                for candidate in candidates if _is_sequence(candidates) else [candidates]:
                    yield key.rpartition("__")[2], candidate


def iterate_input_estimators(estimator: Any) -> Iterator[Any]:
    """Yield `estimator` and the nested estimators that receive its `X`, outermost first."""
    while estimator is not None:
        yield estimator
        if is_native(estimator):
            estimator = getattr(estimator, "model", None)
        elif is_pipeline(estimator):
            estimator = next(find_estimators(estimator.steps), None)
        else:
            estimator = getattr(estimator, "best_estimator_", getattr(estimator, "estimator", None))
