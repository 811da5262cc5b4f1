"""Large ties in out-of-fold scores, as from discrete features or the leaves of a tree.

Every fold scores such a tie slightly differently. The pooled scores would offer cutoffs inside it,
although the final model flags all of it or none.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

# Rows of one fold. Smaller ties arise by coincidence.
MIN_TIE_SIZE = 4
# Rows per tie that the final model scores, which bounds the cost.
MAX_SAMPLE_SIZE = 50
# The fraction of those rows that must share one final score for the tie to persist.
MIN_AGREEMENT = 0.9
# The fraction of a merged range's rows that belong to the tie. The others lose their cutoffs.
MIN_TIE_FRACTION = 0.75
# Another library's last bits can change with the batch, which must not unflag a whole tie.
RELATIVE_TOLERANCE = 1e-14

RowScorer = Callable[[np.ndarray], np.ndarray]


def merge_tied_scores(
    fold_scores: list[np.ndarray], fold_rows: list[np.ndarray], score_rows: RowScorer
) -> np.ndarray:
    """Concatenate `fold_scores`, and set all scores in the range of a large tie to its minimum.

    This only removes cutoffs. Using the final model's `score_rows` instead would leak the labels.
    """
    scores, merged = np.concatenate(fold_scores), list[tuple[float, float]]()
    if not (ranges := _find_tie_ranges(fold_scores, fold_rows, score_rows)):
        return scores
    sorted_scores = np.sort(scores)
    for tie_size, low, high in sorted(ranges, reverse=True):
        range_size = sorted_scores.searchsorted(high, "right") - sorted_scores.searchsorted(low)
        is_disjoint = all(high < start or end < low for start, end in merged)
        if is_disjoint and tie_size >= MIN_TIE_FRACTION * range_size:
            merged.append((low, high))
    lows, highs = np.array([(-np.inf, -np.inf), *sorted(merged)]).T
    indices = lows.searchsorted(scores, "right") - 1
    merged_scores = lows - RELATIVE_TOLERANCE * abs(lows)
    return np.where(scores <= highs[indices], merged_scores[indices], scores)


def _find_tie_ranges(
    fold_scores: list[np.ndarray], fold_rows: list[np.ndarray], score_rows: RowScorer
) -> list[tuple[int, float, float]]:
    """Return each large tie's size, and its score range over the folds and the final model."""
    # A smaller tie moves a rate by less than its sampling error.
    min_fraction = sum(map(len, fold_scores)) ** -0.5
    fold_ties = [
        _find_ties(scores, max(int(min_fraction * len(scores)), MIN_TIE_SIZE))
        for scores in fold_scores
    ]
    fold_counts = Counter(score for ties in fold_ties for score in ties)
    ties_by_final_score = defaultdict(list)
    for rows, all_ties in zip(fold_rows, fold_ties, strict=True):
        # A score that recurs, as a fraction of votes does, is on the final model's scale already.
        ties = {score: tie for score, tie in all_ties.items() if fold_counts[score] == 1}
        if not ties:
            continue
        samples = [rows[tie[:: len(tie) // MAX_SAMPLE_SIZE + 1]] for tie in ties.values()]
        offsets = np.cumsum([*map(len, samples)])[:-1]
        sample_scores = np.split(score_rows(np.concatenate(samples)), offsets)
        for (score, tie), final_scores in zip(ties.items(), sample_scores, strict=True):
            median = float(np.sort(final_scores)[len(final_scores) // 2])
            is_tied = np.mean(final_scores == median) > MIN_AGREEMENT
            if is_tied and np.isfinite([median, score]).all():
                ties_by_final_score[median].append((score, len(tie)))
    return [
        (sum(size for _, size in ties), min(final, min(ties)[0]), max(final, max(ties)[0]))
        for final, ties in ties_by_final_score.items()
    ]


def _find_ties(scores: np.ndarray, min_size: int) -> dict[float, np.ndarray]:
    """Return the indices of each score that occurs at least `min_size` times."""
    sorted_scores = np.sort(scores)
    ends = sorted_scores[min_size - 1 :]
    values = np.unique(ends[ends == sorted_scores[: len(ends)]])
    if not len(values):
        return {}
    order = np.argsort(scores, kind="stable")
    bounds = sorted_scores.searchsorted(values), sorted_scores.searchsorted(values, "right")
    return {
        value: order[start:end] for value, start, end in zip(values.tolist(), *bounds, strict=True)
    }
