"""The fitted state of a logistic regression, and its assembly from the solver's result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.training import TrainingSet
from oddsmith._data.categories import Levels
from oddsmith._data.table_checks import check_missing_categories, check_table
from oddsmith._data.tables import Table
from oddsmith._data.validation import format_values
from oddsmith._models.boundary import check_coefficients
from oddsmith._models.linear.fit import LinearFit
from oddsmith._models.outliers import raise_outlier_error
from oddsmith.errors import DataError

# Coefficients in the dense part of an unpenalized fit's Hessian, which takes 512 MB at this size.
MAX_DENSE_COEFFICIENTS = 8192

Method = Literal["mle", "firth", "penalized"]
SeparatingSet = list[tuple[int, int | None]]
"""Indices of columns that together separate the classes, each with a level's if that alone does."""


class Penalty(NamedTuple):
    l1: float
    l2: float
    firth: bool

    @property
    def has_norm(self) -> bool:
        return bool(self.l1 or self.l2)


@dataclass(frozen=True, eq=False)
class LogisticFit(LinearFit):
    has_intercept: bool
    standard_errors: np.ndarray
    """Of each later class against the first: the intercept's, and then those of `coef`."""
    is_separated: bool
    method: Method

    @property
    def coef(self) -> np.ndarray:
        """The coefficients on the raw columns, class by term."""
        with np.errstate(over="ignore"):
            numeric = self.weights * self.origins[:, 0]
        check_coefficients(np.isfinite(numeric).all())
        return np.vstack(
            [
                self.effects[j][self._count_reference_levels(j) : -1]
                if j in self.effects
                else numeric[:, j]
                for j in range(self.feature_count)
            ]
        ).T

    @property
    def intercept(self) -> np.ndarray:
        return np.asarray(self.offsets - self.weights @ self.origins[:, 1])

    @property
    def terms(self) -> list[str]:
        terms = []
        for j, name in enumerate(self.column_names):
            if j in self.levels:
                levels = self.levels[j][self._count_reference_levels(j) :]
                terms += [f"{name}={level}" for level in levels]
            else:
                terms.append(name)
        return terms

    def _count_reference_levels(self, column: int) -> int:
        return _count_reference_levels(self.levels, column, self.has_intercept)


def _count_reference_levels(levels: Levels, column: int, has_intercept: bool) -> int:
    """Return 1 if the first level of the categorical `column` has no term, otherwise 0."""
    return int(has_intercept or column != min(levels))


def select_method(is_penalized: bool, firth: bool, is_separated: bool, class_count: int) -> Method:
    """Name the estimate of a fit to `class_count` classes with positive weight."""
    if is_penalized or (is_separated and class_count > 2):
        return "penalized"
    return "firth" if firth or is_separated else "mle"


class _TermLayout:
    """The order of the solver's terms.

    That is the intercept, the numeric columns, and then the levels of each categorical column, in
    ascending order of the level counts.
    """

    def __init__(self, table: Table, has_intercept: bool) -> None:
        self.has_intercept = has_intercept
        self.level_counts = [len(table.levels.get(j, ())) for j in range(table.column_count)]
        self.numeric_columns = [j for j in range(table.column_count) if j not in table.levels]
        self.term_count = has_intercept + len(self.numeric_columns)
        self.numeric_terms = slice(int(has_intercept), self.term_count)
        self.terms_by_column = {
            j: [term] for term, j in enumerate(self.numeric_columns, int(has_intercept))
        }
        # All terms but those of the last categorical column, whose Hessian block is diagonal.
        self.dense_term_count = self.term_count
        for j in sorted(sorted(table.levels), key=self.level_counts.__getitem__):
            self.dense_term_count = start = self.term_count
            reference_count = _count_reference_levels(table.levels, j, has_intercept)
            self.term_count += self.level_counts[j] - reference_count
            self.terms_by_column[j] = list(range(start, self.term_count))


def fit_logistic(
    training: TrainingSet, penalty: Penalty, has_intercept: bool
) -> tuple[LogisticFit, list[SeparatingSet]]:
    """Return the fit, and the sets of columns that separate the classes."""
    table = training.table
    training.check_class_count()
    check_missing_categories(table)
    class_count = len(training.labels.classes)
    observed_classes = np.flatnonzero(training.class_weights)
    layout = _TermLayout(table, has_intercept)
    _check_problem(training, layout, penalty, len(observed_classes))

    origins = np.zeros((table.column_count, 2))
    coefficients = np.zeros((layout.term_count, class_count))
    # The extra row is the standard error of an absent intercept.
    errors = np.full((layout.term_count + 1, class_count), np.nan)
    separating_sets: list[SeparatingSet] = []
    if len(observed_classes) == 1 or layout.term_count == 0:
        check_table(table)
    else:
        solution = _run_solver(training, layout, penalty, observed_classes)
        origins[layout.numeric_columns] = solution.origins[layout.numeric_terms]
        coefficients[:, observed_classes[-solution.coefficients.shape[1] :]] = solution.coefficients
        separating_sets = solution.separating_sets
        if solution.standard_errors is not None and observed_classes[0] == 0:
            with np.errstate(over="ignore"):
                errors[:-1, observed_classes[1:]] = (
                    solution.standard_errors * solution.origins[:, :1]
                )

    weights = np.zeros((class_count, table.column_count))
    weights[:, layout.numeric_columns] = coefficients[layout.numeric_terms].T
    offsets = np.full(class_count, -np.inf)
    offsets[observed_classes] = coefficients[0, observed_classes] if has_intercept else 0
    column_terms = (term for j in range(table.column_count) for term in layout.terms_by_column[j])
    error_order = [0 if has_intercept else -1, *column_terms]
    is_separated = bool(separating_sets)
    fit = LogisticFit(
        *training.base_fit_fields,
        origins=origins,
        weights=weights,
        offsets=offsets,
        effects={j: _make_level_effects(training, layout, coefficients, j) for j in table.levels},
        has_intercept=has_intercept,
        standard_errors=np.where(errors > 0, errors, np.nan)[error_order, 1:].T,
        is_separated=is_separated,
        method=select_method(penalty.has_norm, penalty.firth, is_separated, len(observed_classes)),
    )
    return fit, separating_sets


def _check_problem(
    training: TrainingSet, layout: _TermLayout, penalty: Penalty, class_count: int
) -> None:
    if penalty.firth and class_count > 2:
        classes = format_values(training.labels.classes.tolist())
        raise DataError(f"firth=True requires two classes, but y has {classes}. Use l2 instead.")
    output_count = class_count if class_count > 2 else 1
    if not penalty.has_norm and layout.dense_term_count * output_count > MAX_DENSE_COEFFICIENTS:
        raise DataError(
            f"Without a penalty the limit is {MAX_DENSE_COEFFICIENTS:,} coefficients, not counting "
            f"those of the categorical column with the most levels. X has "
            f"{layout.dense_term_count:,} other terms for {class_count:,} classes. Set l2 or l1, "
            "or drop columns."
        )


def _run_solver(
    training: TrainingSet, layout: _TermLayout, penalty: Penalty, observed_classes: np.ndarray
) -> core.LogisticSolution:
    features, codes, weights = training.training_data
    class_count = len(observed_classes)
    if class_count < len(training.labels.classes):
        # The rows of the other classes have zero weight, so their new codes do not matter.
        codes = (
            np.searchsorted(observed_classes, codes).clip(max=class_count - 1).astype(codes.dtype)
        )
    try:
        return core.fit_logistic(
            (features, codes, weights),
            class_count=class_count,
            level_counts=layout.level_counts,
            has_intercept=layout.has_intercept,
            l1=penalty.l1,
            l2=penalty.l2,
            firth=penalty.firth,
        )
    except DataError:
        check_table(training.table)
        raise_outlier_error(training.table)
        raise


def _make_level_effects(
    training: TrainingSet, layout: _TermLayout, coefficients: np.ndarray, column: int
) -> np.ndarray:
    """Return each level's effect by class. The last row, for unseen levels, is the mean effect."""
    level_count, terms = layout.level_counts[column], layout.terms_by_column[column]
    effects = np.zeros((level_count + 1, coefficients.shape[1]))
    effects[level_count - len(terms) : -1] = coefficients[terms]
    level_weights = np.bincount(
        training.table.get_column(column), training.weights, level_count + 1
    )
    effects[-1] = level_weights / level_weights.sum() @ effects
    return effects
