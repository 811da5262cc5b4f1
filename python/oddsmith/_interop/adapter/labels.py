"""Decides which labels an estimator is fitted on, and translates parameters that name them."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from oddsmith._data.arrays import to_array
from oddsmith._data.labels import find_label_indices
from oddsmith._data.validation import format_values
from oddsmith._interop.adapter.components import (
    is_frozen,
    iterate_components,
    iterate_parameters,
    map_parameters,
)
from oddsmith.errors import DataError

# Parameters that apply to class 1 of two classes, with LightGBM's aliases.
CLASS_ONE_PARAMETERS = frozenset(
    {"scale_pos_weight", "base_score"}
    | {"monotone_constraints", "monotone_constraint", "monotonic_cst", "mc"}
    | {
        f"{side}_{name}"
        for side in ("pos", "neg")
        for name in ("bagging_fraction", "bagging", "sub_row", "subsample")
    }
)
# scikit-learn's named scorers that evaluate the label 1.
CLASS_ONE_SCORERS = frozenset(
    {"average_precision", "f1", "jaccard", "precision", "recall"}
    | {"positive_likelihood_ratio", "neg_negative_likelihood_ratio"}
)
# Parameters with one value per class, by label or in the order of the sorted labels.
PER_CLASS_PARAMETERS = frozenset({"class_weight", "class_weights", "class_prior", "priors"})
# Parameters whose value is a label.
LABEL_PARAMETERS = frozenset({"pos_label", "constant", "outlier_label"})


def select_class_order(
    estimator: Any, classes: np.ndarray, positive: int | None
) -> list[int] | None:
    """Decide whether `estimator` must be fitted on the codes 0, 1, ... instead of the labels.

    Parameters
    ----------
    estimator : estimator
    classes : ndarray
        The sorted labels.
    positive : int or None
        The index of the positive class, if it is known.

    Returns
    -------
    list of int or None
        The index in `classes` of each code, or None to fit on the labels.
    """
    if positive == 1 and classes.dtype.kind == "i" and classes.tolist() == [0, 1]:
        return None
    components = list(iterate_components(estimator))
    for component in components:
        if is_frozen(component) and hasattr(component, "classes_"):
            if _find_labels(component.classes_, classes) is not None:
                return None
            if _has_binary_codes(component, classes):
                return _order_positive_last(classes, positive, "was fitted on the labels 0 and 1")

    # XGBoost accepts no labels other than 0, 1, 2, ...
    needs_codes = any(
        base.__module__.startswith("xgboost.")
        for component in components
        for base in type(component).__mro__
    )
    if len(classes) == 2:
        for name, value in (pair for each in components for pair in iterate_parameters(each)):
            if name == "scoring":
                is_misdirected = (positive != 1 or classes[1] != 1) and _scores_class_one(value)
            else:
                is_neutral = value is None or (isinstance(value, Real) and value == 1)
                is_misdirected = positive != 1 and name in CLASS_ONE_PARAMETERS and not is_neutral
            if is_misdirected:
                return _order_positive_last(classes, positive, f"applies {name} to class 1")
    if not needs_codes:
        return None
    return [1, 0] if len(classes) == 2 and positive == 0 else list(range(len(classes)))


def encode_label_parameters(estimator: Any, classes: np.ndarray, order: list[int]) -> None:
    """Rewrite the parameters that name labels, for a fit on the codes of `select_class_order`."""
    labels_by_code = classes[order]

    def encode(name: str, value: Any) -> Any:
        if value is None:
            return value
        if name == "scoring":
            return _wrap_scorers(value, classes, order)
        if name in LABEL_PARAMETERS:
            return (_find_labels([value], labels_by_code) or [value])[0]
        if name not in PER_CLASS_PARAMETERS:
            return value
        if hasattr(value, "keys") and (codes := _find_labels(list(value.keys()), labels_by_code)):
            if isinstance(value, Mapping):
                # CatBoost numbers its classes in the order of the keys.
                return dict(sorted(zip(codes, value.values(), strict=True)))
            return value.set_axis(codes).sort_index()  # A pandas Series.
        return np.asarray(value)[order].tolist() if np.shape(value) == (len(order),) else value

    map_parameters(estimator, encode)


def get_class_columns(
    estimator: Any, classes: np.ndarray, positive: int | None
) -> tuple[list[int], bool]:
    """Map the output columns of a fitted estimator to `classes`.

    Returns
    -------
    columns : list of int
        The index in `classes` of each column.
    is_encoded : bool
        Whether the estimator has the labels 0 and 1 instead, of which 1 is taken as positive.
    """
    if (columns := _find_labels(estimator.classes_, classes)) is not None:
        return columns, False
    if _has_binary_codes(estimator, classes):
        return _order_positive_last(classes, positive, "was fitted on the labels 0 and 1"), True
    raise DataError(
        f"The model has the classes {format_values(np.asarray(estimator.classes_).tolist())}, but "
        f"y has {format_values(classes.tolist())}. Give y the labels that it was fitted on."
    )


def is_pretrained(estimator: Any) -> bool:
    """Return whether a component of `estimator` is a frozen classifier."""
    components = iterate_components(estimator)
    return any(is_frozen(each) and hasattr(each, "classes_") for each in components)


def _find_labels(labels: Any, classes: np.ndarray) -> list[int] | None:
    """Return the index in `classes` of each label, or None if any is absent."""
    try:
        return find_label_indices(to_array("classes_", labels).tolist(), classes)
    except (KeyError, TypeError):
        return None


def _has_binary_codes(estimator: Any, classes: np.ndarray) -> bool:
    return len(classes) == 2 and np.asarray(estimator.classes_).tolist() == [0, 1]


def _order_positive_last(classes: np.ndarray, positive: int | None, reason: str) -> list[int]:
    if positive is None:
        raise DataError(
            f"The model {reason}, but y has the labels {format_values(classes.tolist())}. Pass the "
            "label that corresponds to 1 as pos_label."
        )
    return [1 - positive, positive]


def _scores_class_one(scoring: Any) -> bool:
    """Return whether `scoring`, or any scorer in it, relies on the default `pos_label` of 1."""
    if isinstance(scoring, str):
        return scoring in CLASS_ONE_SCORERS
    if isinstance(scoring, Mapping | list | tuple | set):
        scorers = scoring.values() if isinstance(scoring, Mapping) else scoring
        return any(map(_scores_class_one, scorers))
    if not hasattr(scoring, "_score_func"):
        return False
    parameter = inspect.signature(scoring._score_func).parameters.get("pos_label")
    has_default = parameter is not None and parameter.default == 1
    is_binary = scoring._kwargs.get("average", "binary") == "binary"
    return has_default and is_binary and "pos_label" not in scoring._kwargs


def _wrap_scorers(scoring: Any, classes: np.ndarray, order: list[int]) -> Any:
    if isinstance(scoring, Mapping):
        return {name: _wrap_scorers(scorer, classes, order) for name, scorer in scoring.items()}
    if callable(scoring) and not _scores_class_one(scoring):
        return _DecodingScorer(scoring, classes, order)
    return scoring


@dataclass(eq=False)
class _DecodingProxy:
    """Presents the user's labels where `wrapped` would meet codes."""

    wrapped: Any
    classes: np.ndarray
    order: list[int]

    def __getattr__(self, name: str) -> Any:
        if name == "wrapped" or name.startswith("__"):  # Looked up by copy and pickle.
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def decode(self, codes: Any) -> np.ndarray:
        return np.asarray(self.classes[self.order][np.asarray(codes, np.intp)])


class _DecodingScorer(_DecodingProxy):
    def __call__(self, estimator: Any, X: Any, y: Any, **params: Any) -> Any:
        decoded = _DecodingEstimator(estimator, self.classes, self.order)
        return self.wrapped(decoded, X, self.decode(y), **params)


class _DecodingEstimator(_DecodingProxy):
    def __getattr__(self, name: str) -> Any:
        if name == "classes_":
            return self.classes
        attribute = super().__getattr__(name)  # Scorers test which methods exist.
        if name not in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
            return attribute

        def call_decoded(X: Any) -> Any:
            output = attribute(X)
            if name == "predict":
                return self.decode(output)
            if output.ndim == 2:
                return output[:, np.argsort(self.order)]
            return output if self.order[1] == 1 else -output

        call_decoded.__name__ = name
        return call_decoded

    def score(self, X: Any, y: Any, **params: Any) -> Any:
        codes = np.asarray(find_label_indices(np.asarray(y), self.classes[self.order]))
        return self.wrapped.score(X, codes, **params)

    def __sklearn_tags__(self) -> Any:
        return self.wrapped.__sklearn_tags__()
