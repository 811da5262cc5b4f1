"""Bayes' rule for a population with other class frequencies."""

from __future__ import annotations

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._data.alignment import align_arguments, get_axis_labels
from oddsmith._data.arrays import (
    has_multiple_columns,
    to_array,
    to_checked_array,
    to_numeric_vector,
)
from oddsmith._data.kernels import run_kernel
from oddsmith._data.libraries import get_series_library
from oddsmith._data.reader import read_table
from oddsmith._data.table_checks import check_distributions
from oddsmith._data.validation import PROBABILITY, RATE, check_values
from oddsmith._utils.parameters import check_class_proportions, check_number
from oddsmith.errors import DataError

_UNLABELED_TYPES = (list, np.ndarray)


def shift_prevalence(y_prob: ArrayLike, old: ArrayLike, new: ArrayLike) -> Any:
    """Adjust probabilities from the prevalence `old` to the prevalence `new`.

    This assumes that the distribution of the features within each class is unchanged.

    Parameters
    ----------
    y_prob : float, or array-like of shape (n_samples,) or (n_samples, n_classes)
        Probabilities of the positive class, or of every class.
    old : float in (0, 1), or array-like, Series or mapping of shape (n_classes,)
        The prevalence under which `y_prob` holds; for a matrix, the prior of each column. A Series
        or mapping is matched to the column names, or else to the sorted labels.
    new : float in (0, 1), or array-like, Series or mapping of shape (n_classes,)
        The target prevalence or priors.

    Returns
    -------
    float or ndarray
        The adjusted probabilities, in the shape of `y_prob`.

    Raises
    ------
    ValueError
        If `old` or `new` is out of range, or does not have one prior for each column.
    DataError
        If `y_prob` contains a value or row that is not a probability or distribution.

    References
    ----------
    Saerens, M., Latinne, P. and Decaestecker, C. (2002). Adjusting the outputs of a classifier to
    new a priori probabilities: a simple procedure. Neural Computation 14(1), 21-41.

    Examples
    --------
    >>> od.shift_prevalence([0.5, 0.9], old=0.5, new=0.1).round(3)
    array([0.1, 0.5])
    """
    if type(y_prob) is not np.ndarray and isinstance(y_prob, Real):
        return float(shift_prevalence([y_prob], old, new)[0])
    if has_multiple_columns(y_prob):
        return _shift_priors(y_prob, old, new)
    old_prevalence, new_prevalence = (
        check_number("old", old, 0, 1, "()"),
        check_number("new", new, 0, 1, "()"),
    )
    probabilities = to_numeric_vector("y_prob", y_prob)
    try:
        return core.shift_prevalence(
            probabilities, old_prevalence=old_prevalence, new_prevalence=new_prevalence
        )
    except core.BadValue:
        check_values("y_prob", probabilities, PROBABILITY)
        raise


def _shift_priors(y_prob: Any, old: Any, new: Any) -> np.ndarray:
    table = None if type(y_prob) is np.ndarray else read_table("y_prob", y_prob)
    class_count = table.column_count if table else y_prob.shape[1]
    if type(old) not in _UNLABELED_TYPES or type(new) not in _UNLABELED_TYPES:
        old, new = align_arguments(
            {"old": old, "new": new}, "y_prob", table.column_names if table else None
        )
    old_priors, new_priors = (
        check_class_proportions("old", old, class_count),
        check_class_proportions("new", new, class_count),
    )
    if 0 in old_priors or 0 in new_priors:
        raise ValueError("Every prior in old and new must be above 0.")
    plan = core.make_prior_shift_plan(old_priors=old_priors, new_priors=new_priors)
    source = table.data if table else y_prob
    shifted = plan.try_predict_values(source, core.Link.IDENTITY, is_column_list=True)
    if shifted is not None:
        return shifted
    table = table or read_table("y_prob", y_prob)
    out = np.empty((table.row_count, class_count))
    return run_kernel(
        table,
        partial(plan.write_values, link=core.Link.IDENTITY),
        out,
        on_invalid_value=check_distributions,
    )


def predictive_values(
    sensitivity: ArrayLike, specificity: ArrayLike, prevalence: ArrayLike
) -> tuple[Any, Any]:
    """Compute the positive and negative predictive values of a test.

    Arrays broadcast. pandas Series are matched by label, in the order of the first.

    Parameters
    ----------
    sensitivity : float or array-like
        The true positive rate, in [0, 1].
    specificity : float or array-like
        The true negative rate, in [0, 1].
    prevalence : float or array-like
        The fraction of the population that is positive, in [0, 1].

    Returns
    -------
    ppv : float or ndarray
        The probability that a flagged row is positive; NaN if no row is flagged.
    npv : float or ndarray
        The probability that an unflagged row is negative; NaN if all rows are flagged.

    Raises
    ------
    DataError
        If a rate is outside [0, 1], or the shapes do not broadcast.

    Examples
    --------
    >>> ppv, npv = od.predictive_values(0.9, 0.9, prevalence=0.1)
    >>> round(ppv, 3), round(npv, 3)
    (0.5, 0.988)
    """
    rate_values = sensitivity, specificity, prevalence
    if (result := core.try_compute_predictive_values(*rate_values)) is not None:
        return (
            result if np.ndarray in map(type, rate_values) else (result[0].item(), result[1].item())
        )
    names = "sensitivity", "specificity", "prevalence"
    arguments: dict[str, Any] = dict(zip(names, rate_values, strict=True))
    series = {
        name: values for name, values in arguments.items() if get_series_library(values) == "pandas"
    }
    if len(series) > 1:
        first_name, first = next(iter(series.items()))
        if not all(values.index.equals(first.index) for values in series.values()):
            aligned = align_arguments(series, first_name, get_axis_labels(first))
            arguments |= zip(series, aligned, strict=True)
    rates = {name: to_array(name, values) for name, values in arguments.items()}
    try:
        shape = np.broadcast(*rates.values()).shape
    except ValueError:
        shapes = ", ".join(f"{name} {values.shape}" for name, values in rates.items())
        raise DataError(f"These shapes do not broadcast: {shapes}.") from None
    flat = core.try_compute_predictive_values(
        *(_broadcast_rate(*rate, shape) for rate in rates.items())
    )
    if flat is None:
        for name, values in rates.items():
            to_checked_array(name, values, RATE)
        raise core.BadValue("The rates changed while they were read. Pass a copy.")
    ppv, npv = (values.reshape(shape) for values in flat)
    return (ppv, npv) if shape else (float(ppv), float(npv))


def _broadcast_rate(name: str, values: np.ndarray, shape: tuple[int, ...]) -> float | np.ndarray:
    """Return a single value as a float, and other `values` broadcast to `shape` and flattened."""
    flat = to_numeric_vector(name, values.ravel())
    if len(flat) == 1:
        return float(flat[0])
    return np.broadcast_to(flat.reshape(values.shape), shape).ravel()
