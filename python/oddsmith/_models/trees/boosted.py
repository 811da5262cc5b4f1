"""The fitted state of boosted trees, whose leaves add to the scores of the classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.fit import Fit
from oddsmith._models.trees.arrays import TreeArrays
from oddsmith._utils.results import Result, cached_property


@dataclass(frozen=True, eq=False)
class LinearLeaves(Result):
    """A linear model in each leaf. A row with NaN in one of its features gets the leaf's weight."""

    intercepts: np.ndarray
    """float64: one for each leaf, in the order of the nodes, which must be breadth-first."""
    term_counts: np.ndarray
    """uint32: one for each leaf."""
    features: np.ndarray
    """uint32: one for each term."""
    coefficients: np.ndarray
    """float64: one for each term."""


@dataclass(frozen=True, eq=False)
class BoostedFit(Fit):
    """A score is its base score plus the class weights of the row's leaves, in tree order.

    Every leaf has the same number of class weights, for consecutive scores that are the same
    throughout its tree. Any value is accepted, infinity included.
    """

    trees: TreeArrays
    base_scores: np.ndarray
    """float64: one for each class, or a single one for the second of two classes."""
    link: Literal["softmax", "one_vs_rest"]
    """A single score is a log odds under "softmax". "one_vs_rest" takes the logistic function of
    each score, and does not normalize."""
    score_scale: float
    """The positive factor by which the link multiplies the scores."""
    is_float32: bool
    """Whether the scores are summed in float32."""
    decision_threshold: float
    """The source predicts the second class if a single, unscaled score exceeds this."""
    linear_leaves: LinearLeaves | None = None

    accepts_any_value = True
    progress_label = "scoring"

    @cached_property
    def model(self) -> core.Model:
        return core.make_boosted_model(
            self.trees,
            feature_count=self.feature_count,
            base_scores=self.base_scores.tolist(),
            is_one_vs_rest=self.link == "one_vs_rest",
            score_scale=self.score_scale,
            is_float32=self.is_float32,
            decision_threshold=self.decision_threshold,
            linear_leaves=self.linear_leaves,
        )
