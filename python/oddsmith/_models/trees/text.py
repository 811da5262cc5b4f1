"""Formats a decision tree as text, with one line for each node."""

from __future__ import annotations

import math

import numpy as np

from oddsmith._models.trees.arrays import LEAF_FEATURE
from oddsmith._models.trees.fit import TreeFit
from oddsmith._utils.formatting import escape_text


def format_tree(fit: TreeFit, max_depth: float) -> str:
    """Format the nodes down to `max_depth`, in depth-first order."""
    nodes = fit.trees.nodes
    features = nodes["feature"].tolist()
    weights = nodes["weight"].tolist()
    thresholds = nodes["threshold"].tolist()
    left_offsets = nodes["left_offset"].tolist()
    right_offsets = nodes["right_offset"].tolist()
    has_missing = nodes["has_missing"].tolist()
    is_missing_right = nodes["is_missing_right"].tolist()
    class_weights = fit.trees.class_weights.tolist()
    class_offsets = _compute_offsets(nodes["class_count"])
    split_levels = fit.trees.split_levels.tolist()
    level_offsets = _compute_offsets(nodes["level_count"])
    labels = list(map(escape_text, fit.classes.tolist()))
    smoothing_weights = (fit.smoothing * fit.class_frequencies).tolist()

    lines = []
    stack = [(0, 0, "all rows")]
    while stack:
        index, depth, condition = stack.pop()
        line = f"{'|  ' * depth}{condition} (n = {weights[index]:.10g})"
        if features[index] == LEAF_FEATURE:
            leaf_weights = class_weights[class_offsets[index] : class_offsets[index + 1]]
            line += ": " + _format_leaf(labels, leaf_weights, smoothing_weights)
        elif depth >= max_depth:
            line += ": ..."
        else:
            level_codes = split_levels[level_offsets[index] : level_offsets[index + 1]]
            conditions = _format_conditions(fit, features[index], thresholds[index], level_codes)
            if has_missing[index] and math.isfinite(thresholds[index]):
                conditions[is_missing_right[index]] += " or missing"
            stack.append((index + right_offsets[index], depth + 1, conditions[1]))
            stack.append((index + left_offsets[index], depth + 1, conditions[0]))
        lines.append(line)
    return "\n".join(lines)


def _compute_offsets(counts: np.ndarray) -> list[int]:
    """Return the start of each node's elements, followed by their total number."""
    return [0, *np.cumsum(counts, dtype=np.int64).tolist()]


def _format_conditions(
    fit: TreeFit, feature: int, threshold: float, level_codes: list[int]
) -> list[str]:
    """Return the conditions of a split's left and right children."""
    name = escape_text(fit.column_names[feature])
    if level_codes:
        levels = fit.levels[feature]
        level_list = ", ".join(
            repr(levels[code]) if code < len(levels) else "missing" for code in level_codes
        )
        return [f"{name} not in {{{level_list}}}", f"{name} in {{{level_list}}}"]
    if threshold == math.inf:
        return [f"{name} is not missing", f"{name} is missing"]
    if threshold == -math.inf:
        return [f"{name} is missing", f"{name} is not missing"]
    threshold_text = f"{threshold:.15g}"
    return [f"{name} <= {threshold_text}", f"{name} > {threshold_text}"]


def _format_leaf(
    labels: list[str], leaf_weights: list[tuple[int, float]], smoothing_weights: list[float]
) -> str:
    """Format the nonzero probabilities of a leaf, from its (class index, weight) pairs."""
    if len(leaf_weights) == 1 and not any(smoothing_weights):
        class_index, _ = leaf_weights[0]
        return f"P({labels[class_index]}) = 1"
    weights = smoothing_weights.copy()
    for class_index, weight in leaf_weights:
        weights[class_index] += weight
    total = sum(weights)
    pairs = zip(labels, weights, strict=True)
    return ", ".join(
        [f"P({label}) = {weight / total:.4g}" for label, weight in pairs if weight / total]
    )
