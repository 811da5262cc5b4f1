"""Selects the number of neighbors of KNN by leave-one-out cross-validation."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._data.kernels import make_overflow_error
from oddsmith._data.reader import read_training_table
from oddsmith._models.neighbors.knn import KNN
from oddsmith._utils.parameters import check_choice, check_integer
from oddsmith._utils.progress import track_progress
from oddsmith._utils.results import Result
from oddsmith.errors import DataError

_LOSSES = {"log_loss": core.Loss.LOG, "brier": core.Loss.BRIER, "error": core.Loss.ERROR}


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """The leave-one-out loss of each k. Made by `tune_k`.

    Attributes
    ----------
    k, scores : ndarray
        The values tried, and the mean loss of each: lower is better.
    best_k : int
        The smallest k of those with the lowest loss.
    model : KNN
        Fitted on all rows, with `best_k`.
    scoring : str
        The name of the loss.
    """

    k: np.ndarray
    scores: np.ndarray
    best_k: int
    model: KNN
    scoring: str

    def __repr__(self) -> str:
        best = f"best_k={self.best_k}, {self.scoring}={self.scores.min():.4g}"
        return f"Tuning({best}, of {len(self.k)} values from {self.k.min()} to {self.k.max()})"


def tune_k(
    X: ArrayLike,
    y: ArrayLike,
    k: Iterable[int] | int | None = None,
    *,
    scoring: Literal["log_loss", "brier", "error"] = "log_loss",
    smoothing: float = 1.0,
    **knn_params: Any,
) -> Tuning:
    """Evaluate every k by exact leave-one-out cross-validation, from one search.

    Only a row itself is left out, not its duplicates. The column scales and the class frequencies
    come from all rows.

    Parameters
    ----------
    X : array-like or data frame of shape (n_samples, n_features)
        The numeric features.
    y : array-like of shape (n_samples,)
        The class labels.
    k : iterable of int, or int, optional
        The values to try; an integer means 1 up to it. By default, 1 to min(100, n_samples - 1).
    scoring : {"log_loss", "brier", "error"}, default "log_loss"
        The loss to minimize.
    smoothing : float, default 1.0
        As for `KNN`. Without it, one row whose neighbors are all wrong makes the log loss infinite.
    **knn_params
        The other parameters of `KNN`.

    Returns
    -------
    Tuning
        The loss of each k, and a model fitted with the best.

    Raises
    ------
    ValueError
        If a parameter is invalid.
    DataError
        If `X` or `y` is invalid, or a k is not below the number of rows.

    Examples
    --------
    >>> od.tune_k([[0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1]).best_k
    2
    """
    check_choice("scoring", scoring, *_LOSSES)
    if "n_neighbors" in knn_params:
        raise ValueError("tune_k chooses n_neighbors: pass the values to try as k.")
    model = KNN(smoothing=smoothing).set_params(**knn_params)
    table = read_training_table("X", X)
    labels = model._encode_target(table.row_count, y)
    if k is None:
        k = max(min(100, table.row_count - 1), 1)
    if isinstance(k, np.ndarray):
        k = k.tolist()
    integers = (check_integer("k", each) for each in (k if isinstance(k, Iterable) else [k]))
    values = [_check_below_row_count(each, table.row_count) for each in integers]
    if not values:
        raise ValueError("k must have at least one value.")
    ks = np.array(values) if isinstance(k, Iterable) else np.arange(1, values[0] + 1)

    distinct_ks, indices = np.unique(ks, return_inverse=True)
    fit = model.set_params(n_neighbors=max(values))._fit_table(table, labels)
    try:
        with track_progress("searching"):
            losses = fit.classifier.compute_leave_one_out_losses(
                table.to_block(), labels.codes, ks=distinct_ks.tolist(), loss=_LOSSES[scoring]
            )
    except core.Overflow as error:
        raise make_overflow_error(table, error.args[0]) from None
    best_k = int(distinct_ks[np.argmin(losses)])
    model.set_params(n_neighbors=best_k)._fit = replace(fit, k=best_k)
    return Tuning(ks, np.array(losses)[indices], best_k, model, scoring)


def _check_below_row_count(k: int, row_count: int) -> int:
    if k >= row_count:
        raise DataError(
            f"k reaches {k:,}, but leaving one row out leaves {row_count - 1:,}. Lower k, or add "
            "rows."
        )
    return k
