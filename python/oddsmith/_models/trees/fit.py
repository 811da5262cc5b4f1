"""The fitted states of decision trees, random forests and imported trees."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.fit import Fit
from oddsmith._data.table_checks import check_table
from oddsmith._data.tables import Table
from oddsmith._data.validation import Requirement
from oddsmith._models.trees.arrays import TreeArrays
from oddsmith._models.trees.calibration import unpack_calibration
from oddsmith._utils.results import Result, cached_property, format_table

NO_INFINITY = Requirement(np.isinf, "Trees accept NaN but not infinity. Replace the value.")


@dataclass(frozen=True, eq=False)
class PruningPath(Result):
    """The minimal cost-complexity pruning path of a `DecisionTree`.

    Attributes
    ----------
    ccp_alphas : ndarray of shape (n_steps,)
        0, then the ascending values of `ccp_alpha` at which the tree shrinks.
    n_leaves : ndarray of shape (n_steps,)
        The number of leaves after pruning at each of `ccp_alphas`.
    """

    ccp_alphas: np.ndarray
    n_leaves: np.ndarray

    def __str__(self) -> str:
        steps = zip(self.ccp_alphas.tolist(), self.n_leaves.tolist(), strict=True)
        return format_table([("ccp_alpha", "leaves"), *steps])


@dataclass(frozen=True, eq=False)
class TreesFit(Fit):
    """One or more trees, whose leaf probabilities are averaged."""

    trees: TreeArrays
    class_frequencies: np.ndarray
    """The proportions in which `smoothing` is divided among the classes."""
    smoothing: float
    """The weight that is added to each leaf."""

    progress_label = "scoring"

    def get_calibration(self) -> core.ForestCalibration | None:
        """Return the calibration of the mean over trees, if there is one."""
        return None

    @cached_property
    def forest(self) -> core.Forest:
        """The trees, validated and packed for scoring."""
        return core.Forest(
            self.trees,
            feature_count=self.feature_count,
            class_frequencies=self.class_frequencies.tolist(),
            smoothing=self.smoothing,
            is_calibrated=self.get_calibration() is not None,
        )

    @cached_property
    def model(self) -> core.Model:
        return self.forest.make_model(calibration=self.get_calibration())

    def raise_input_error(self, table: Table) -> None:
        check_table(table, NO_INFINITY)


@dataclass(frozen=True, eq=False)
class TreeFit(TreesFit):
    pruning_path: PruningPath


@dataclass(frozen=True, eq=False)
class ForestFit(TreesFit):
    out_of_bag_probabilities: np.ndarray | None
    calibration_coefficients: np.ndarray | None
    """The result of `fit_calibration`, if the sample weights required one."""

    def get_calibration(self) -> core.ForestCalibration | None:
        coefficients = self.calibration_coefficients
        return None if coefficients is None else unpack_calibration(coefficients)


@dataclass(frozen=True, eq=False)
class ImportedTreesFit(TreesFit):
    """Trees from scikit-learn. Their class weights are its leaf probabilities."""

    @cached_property
    def first_class_plan(self) -> core.Plan:
        """The plan that predicts scikit-learn's class, even where rounding decides a tie."""
        # This model copies the leaf probabilities, which `predict_proba` does not need.
        model = self.forest.make_imported_model(self.trees)
        return core.Plan(model, decision=core.Decision.from_argmax(core.TieBreak.FIRST))
