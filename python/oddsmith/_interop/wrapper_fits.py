"""The fits of imported models that wrap other fits, and run with them as one model of a plan."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import oddsmith._oddsmith as core
from oddsmith._base.fit import Fit
from oddsmith._calibration.isotonic import IsotonicFit
from oddsmith._calibration.platt import PlattFit
from oddsmith._models.trees.boosted import BoostedFit
from oddsmith._utils.results import cached_property


@dataclass(frozen=True, eq=False)
class EmulatedLinkFit(Fit):
    """Converts the scores of `estimator` to probabilities with the source library's arithmetic.

    With two classes, the first probability is 1 minus the second, so it rounds to 0 early.
    """

    estimator: Fit
    link: Literal["one_vs_rest", "float32_softmax"]
    """The link "one_vs_rest" normalizes the logistic function of each score."""
    zero_replacement: float = 0.0
    """Replaces a probability of 0 before its logarithm is taken."""

    @cached_property
    def model(self) -> core.Model:
        return core.make_emulated_link_model(
            self.estimator.model,
            is_float32_softmax=self.link == "float32_softmax",
            zero_replacement=self.zero_replacement,
        )


class CalibratedMember(NamedTuple):
    """A model and its calibration. See src/calibration/ensemble.rs."""

    estimator: Fit
    feature_indices: list[int]
    """The ensemble's column for each feature of `estimator`."""
    reads_scores: bool
    """Whether the scores of `estimator` are calibrated, and not its probabilities."""
    calibrators: dict[int, IsotonicFit | PlattFit]
    """By the index of the class that each predicts, in the order of the columns that they read."""
    inverse_temperature: float | None
    """Replaces `calibrators` in temperature scaling."""

    @property
    def model(self) -> core.Model:
        return self.estimator.model

    @property
    def score_maps(self) -> list[tuple[int, core.ScoreMap]]:
        return [(index, calibrator.score_map) for index, calibrator in self.calibrators.items()]


@dataclass(frozen=True, eq=False)
class CalibratedFit(Fit):
    """The mean of the calibrated probabilities of `members`."""

    members: list[CalibratedMember]

    @cached_property
    def model(self) -> core.Model:
        return core.make_calibrated_model(
            self.members, feature_count=self.feature_count, class_count=len(self.classes)
        )


def emulate_link(
    fit: Fit, link: Literal["one_vs_rest", "float32_softmax"], zero_replacement: float = 0.0
) -> EmulatedLinkFit:
    fields = fit.classes, fit.feature_count, fit.feature_names, fit.levels
    return EmulatedLinkFit(*fields, fit, link, zero_replacement)


def has_float32_softmax(fit: Fit) -> bool:
    """Return whether the source of `fit` computes its probabilities as XGBoost does."""
    return isinstance(fit, BoostedFit) and fit.is_float32 and fit.link == "softmax"


def iterate_inner_fits(fit: Fit, columns: list[int]) -> Iterator[tuple[Fit, list[int]]]:
    """Yield each fit that `fit` wraps, or else `fit`, with those of `columns` that it reads."""
    if isinstance(fit, CalibratedFit):
        for member in fit.members:
            member_columns = [columns[index] for index in member.feature_indices]
            yield from iterate_inner_fits(member.estimator, member_columns)
    elif isinstance(fit, EmulatedLinkFit):
        yield from iterate_inner_fits(fit.estimator, columns)
    else:
        yield fit, columns
