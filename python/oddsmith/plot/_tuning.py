"""Plots the leave-one-out loss of KNN against its number of neighbors."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from oddsmith._selection.tuning import Tuning
from oddsmith._utils.formatting import format_number
from oddsmith.plot._style import COLORS, GRAY, check_result_type, draw_legend, prepare_axes

LOSS_NAMES = {"log_loss": "log loss", "brier": "Brier score", "error": "error rate"}


def tuning(tuned: Tuning, *, ax: Axes | None = None) -> Axes:
    """Plot the leave-one-out loss of each k, and mark the best.

    Infinite losses are drawn along the top edge.

    Parameters
    ----------
    tuned : Tuning
        The result of `od.tune_k`.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes with the plot.

    Raises
    ------
    ValueError
        If `tuned` is not a `Tuning`.

    Examples
    --------
    >>> from oddsmith import plot
    >>> ax = plot.tuning(od.tune_k([[0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1]))
    >>> ax.get_ylabel()
    'Leave-one-out log loss'
    """
    check_result_type("tuned", tuned, "od.tune_k", Tuning)
    k, first_indices = np.unique(tuned.k, return_index=True)
    losses = tuned.scores[first_indices]
    ax = prepare_axes(ax, "Neighbours, k", f"Leave-one-out {LOSS_NAMES[tuned.scoring]}")
    ax.plot(k, losses, marker="o", markersize=2.5)
    if np.isfinite(min_loss := losses.min()):
        label = f"Best: k = {tuned.best_k} ({format_number(min_loss)})"
        ax.plot(tuned.best_k, min_loss, "D", color=COLORS[1], linestyle="", label=label)
    if len(infinite_k := k[np.isinf(losses)]):
        ax.plot(
            infinite_k,
            np.ones(len(infinite_k)),
            "^",
            color=GRAY,
            linestyle="",
            markersize=4,
            transform=ax.get_xaxis_transform(),
            clip_on=False,
            label="Infinite",
        )
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    draw_legend(ax)
    return ax
