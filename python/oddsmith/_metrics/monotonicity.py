"""Whether a higher score always means more evidence."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oddsmith._metrics.curve import CumulativeCounts
from oddsmith._utils.parameters import draw_seed
from oddsmith.errors import DataError

DRAWS = 1999
SIGNIFICANCE = 0.05
EVEN_STEPS, STEPS_AT_EACH_END = 400, 50
# The part of the significance that goes to the ends. What is wrong there is often very wrong.
SHARE_OF_ENDS = 0.1


class Dip(NamedTuple):
    """A range of scores within which the lower ones are the likelier to be positive."""

    low: float
    high: float


@dataclass(frozen=True)
class Monotonicity:
    """Evidence that the likelihood ratio falls as the score rises. Made by `Roc.monotonicity`.

    Attributes
    ----------
    p_value : float
        A small one says that no single threshold makes the best use of the score. It is never
        under 0.0005.
    dips : tuple of (low, high)
        The ranges of scores where it falls, at the 5% level, from the lowest up.
    """

    p_value: float
    dips: tuple[Dip, ...]

    def __str__(self) -> str:
        if not self.dips:
            return f"No evidence that the likelihood ratio falls (p = {self.p_value:.3g})."
        where = ", ".join(f"{low:.4g} to {high:.4g}" for low, high in self.dips)
        return f"The likelihood ratio falls within the scores {where} (p = {self.p_value:.3g})."


def monotonicity(counts: CumulativeCounts, random_state: Any) -> Monotonicity:
    counts.check_inference()
    if counts.sampled_rows is not None:
        raise DataError("The monotonicity test rests on ranks of rows. Drop the sampling weights.")
    counts.check_integer_counts()
    points = _coarse_points(counts.compute_flagged_counts())
    coarse = counts.select_points(points)
    by_chance = np.array(coarse.core_curve.gaps_by_chance(draw_seed(random_state), DRAWS))
    fp, tp = coarse.by_class
    at_ends = np.minimum(_excess(fp, tp), _excess(tp[-1] - tp[::-1], fp[-1] - fp[::-1])[::-1])
    p_value, dips = 1.0, []
    for first, last, gap in reversed(coarse.core_curve.gaps()):
        of_gap = (1 + int((by_chance >= gap - 1e-9).sum())) / (DRAWS + 1)
        of_ends = 2 * float(at_ends[first + 1 : last].min(initial=1))
        chance = min(of_gap / (1 - SHARE_OF_ENDS), of_ends / SHARE_OF_ENDS)
        p_value = min(p_value, chance)
        if chance <= SIGNIFICANCE:
            dips.append(Dip(*counts.thresholds[[points[last], points[first] + 1]].tolist()))
    return Monotonicity(max(p_value, 1 / (DRAWS + 1)), tuple(dips))


def _excess(wrong: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each point, a p-value for more of the wrong class before it than just after it.

    The counts run from one end of the scores. A gap in the curve is judged against the noise of
    all rows, and so misses a few rows at an end where their class should be rare. This compares
    the first 1, 2, 4, ... rows with each longer stretch, by Hoeffding's bound on Fisher's exact
    test and Bonferroni's correction.
    """
    rows, chances = wrong + right, np.ones(len(wrong))
    cuts = np.unique(np.searchsorted(rows, np.append(2 ** np.arange(np.log2(rows[-1])), rows[-1])))
    inner, outer = (cuts[side] for side in np.triu_indices(len(cuts), 1))
    surprise = np.zeros(len(inner))
    for class_counts in (wrong, right):
        seen, expected = class_counts[inner], rows[inner] * class_counts[outer] / rows[outer]
        surprise += seen * np.log(np.divide(seen, expected, np.ones(len(seen)), where=seen > 0))
    is_excess = wrong[inner] / rows[inner] > wrong[outer] / rows[outer]
    np.minimum.at(chances, inner[is_excess], len(inner) * np.exp(-surprise[is_excess]))
    return chances


def _coarse_points(rows: np.ndarray) -> np.ndarray:
    """A few hundred points, chosen without looking at the labels; finer where a class is rare."""
    if len(rows) <= EVEN_STEPS + 2 * STEPS_AT_EACH_END:
        return np.arange(len(rows))
    total = rows[-1]
    ends = np.geomspace(1, total / 20, STEPS_AT_EACH_END)
    wanted = np.concatenate([np.linspace(0, total, EVEN_STEPS), ends, total - ends])
    return np.unique(np.searchsorted(rows, wanted))
