"""Reads what the scores of a CatBoost model mean: its loss function and its classes."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np

from oddsmith._interop.boosted.catboost.values import read_floats, read_indices
from oddsmith._interop.boosted.files import UnsupportedModelError, check_count, parse_json
from oddsmith.errors import DataError

BINARY_LOSSES = ("Logloss", "CrossEntropy", "Focal")
MULTICLASS_LOSSES = ("MultiClass", "MultiClassOneVsAll")

# The score of a declared class without training rows. It is finite, and its probability is 0.
ABSENT_CLASS_SCORE = -1e30

# The JSON types and the dtype of each `class_label_type`.
_LABEL_TYPES: dict[str, tuple[set[type], type]] = {
    "Boolean": ({bool}, np.bool_),
    "Integer": ({int}, np.int64),
    "Float": ({int, float}, np.float64),
    "String": ({str}, np.object_),
}


class Outputs(NamedTuple):
    """The output fields of a `BoostedFit`, and how the source's leaves add to its scores."""

    classes: np.ndarray
    """Sorted, whatever the order of the source's `class_names`."""
    base_scores: np.ndarray
    link: Literal["softmax", "one_vs_rest"]
    decision_threshold: float
    score_indices: np.ndarray
    """The score to which each value of a leaf adds."""
    leaf_scale: float


def read_outputs(model: Any) -> Outputs:
    info = model["model_info"]
    # `sum_models` stores the loss function by itself.
    has_own_key = "loss_function" in info
    loss = parse_json(info["loss_function"]) if has_own_key else info["params"]["loss_function"]
    if loss["type"] not in BINARY_LOSSES + MULTICLASS_LOSSES:
        raise UnsupportedModelError(
            f"A CatBoost model with the loss_function {loss['type']!r} cannot be imported. The "
            f"supported ones are {', '.join(BINARY_LOSSES + MULTICLASS_LOSSES)}."
        )
    classes, score_indices = _read_classes(info["class_params"])
    is_binary = loss["type"] in BINARY_LOSSES
    scale, biases = model["scale_and_bias"]
    scale, *biases = read_floats("scale_and_bias", [scale, *biases])
    if is_binary and len(classes) != 2:
        raise DataError(f"it has {len(classes):,} classes, but its loss_function has two")
    if len(biases) != (1 if is_binary else len(score_indices)):
        raise DataError(f"it has {len(biases):,} biases for {len(score_indices):,} classes")

    if not is_binary:
        base_scores = np.full(len(classes), ABSENT_CLASS_SCORE)
        base_scores[score_indices] = biases
        link: Any = "softmax" if loss["type"] == "MultiClass" else "one_vs_rest"
        return Outputs(classes, base_scores, link, 0.0, score_indices, scale)
    threshold = _read_decision_threshold(info)
    if score_indices[0] == 1:
        # The score is that of the first sorted class. A tie still goes to the other.
        scale, biases, threshold = -scale, [-biases[0]], np.nextafter(-threshold, -np.inf)
    return Outputs(classes, np.array(biases), "softmax", float(threshold), np.zeros(1, int), scale)


def _read_classes(parameters: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and the index among them of each class that had training rows."""
    names, trained_indices = parameters["class_names"], parameters["class_to_label"]
    if names:
        json_types, dtype = _LABEL_TYPES[parameters["class_label_type"]]
        if not set(map(type, names)) <= json_types:
            raise DataError("its class_names are not of its class_label_type")
        if len(names) == 1:
            raise UnsupportedModelError(
                "A CatBoost model that was fitted on one class, with allow_const_label, cannot be "
                "imported."
            )
        labels = np.fromiter(names, dtype)
    else:
        labels = np.arange(check_count("classes", parameters["classes_count"] or 2))
    check_count("classes", len(labels), minimum=2)
    indices = read_indices("class_to_label", trained_indices, len(labels))
    classes, sorted_indices = np.unique(labels, return_inverse=True)
    if len(classes) < len(labels) or not 2 <= len(indices) == len(np.unique(indices)):
        raise DataError("its class_names and class_to_label must each have distinct classes")
    return classes, sorted_indices[indices]


def _read_decision_threshold(info: Any) -> float:
    """Return the score above which the source predicts its second class."""
    probability = np.float64(float(info.get("binclass_probability_threshold", 0.5)))
    if not 0 <= probability <= 1:
        raise DataError(f"its binclass_probability_threshold is {probability}")
    return float(-np.log(1 / probability - 1))
