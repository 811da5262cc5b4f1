"""Diagnoses a rank deficiency in an LDA or QDA covariance.

The covariance does not determine the cause, so another pass over the rows computes the residuals of
its linear relations:

- Residuals within rounding error: the columns are collinear, and the model projects them.
- Larger residuals, as with start and end timestamps: they become extra columns of the moments (see
  `src/models/gaussian/collinearity.rs`).
- Outliers that dominate the covariance: a `DataError` names one.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._models.gaussian.batch import Batch, Reducer
from oddsmith._models.gaussian.fit import GaussianFit, ResidualColumns, find_involved_columns
from oddsmith._models.outliers import (
    OUTLIER_ADVICE,
    OUTLIER_RATIO,
    Outlier,
    find_outliers,
    summarize_values,
)
from oddsmith.errors import DataError

# The number of rows from which a column's resolution and typical spread are estimated.
SAMPLE_ROW_COUNT = 128
# In standard deviations. Rounding to a coarser step would not have left the covariance singular.
MAX_ROUNDING_STEP = 2e-5
# The chi-squared statistic per degree of freedom at which class means differ: five standard errors.
MIN_SEPARATION = 25.0
# Rows beyond the number of columns and classes. With fewer, a regression can fit spuriously.
MIN_DEGREES_OF_FREEDOM = 10
# The factor by which a scatter norm may grow before the rank is tested again. Its square is well
# within the factor of 16 between `RANK_TOLERANCE` and `SPAN_TOLERANCE` in the Rust code.
MAX_NORM_GROWTH = 1.5
# A fraction of a column's variance that is far above any rounding error.
CONSERVATIVE_RANK_TOLERANCE = 1e-4


class RelationTest(NamedTuple):
    """The result of testing, on the rows, the linear relations that make a covariance singular."""

    origins: np.ndarray
    """A scale and a center for each column."""
    violated_coefficients: np.ndarray
    """A row for each relation that the rows violate by more than rounding error."""
    columns: list[int]
    """The columns in any relation."""
    may_have_outliers: bool


class ResidualMeasurement(NamedTuple):
    """The moments of the relations' residuals, and a sample of the columns involved."""

    moments: core.Moments
    sample: np.ndarray

    def merge(self, other: ResidualMeasurement) -> ResidualMeasurement:
        sample = _subsample_rows(np.vstack([self.sample, other.sample]))
        return ResidualMeasurement(self.moments.merge(other.moments), sample)


def complete_fit(fit: GaussianFit, reduce: Reducer) -> GaussianFit:
    """Return a non-singular fit of all the rows that `reduce` visits, or raise a `DataError`."""
    if fit.requires_full_rank:
        try:
            is_full_rank = fit.core_classifier.rank == fit.feature_count
        except DataError:
            is_full_rank = False
        if not is_full_rank:
            fit = _resolve_collinearity(fit, reduce, None)
    fit.model  # noqa: B018 - a singular covariance raises here, not at first use
    return fit


def check_batch(fit: GaussianFit, batch: Batch, previous: GaussianFit | None) -> GaussianFit:
    """Return `fit`, which adds `batch` to `previous`, or raise if it has lost rank to rounding."""
    if previous is None:
        return _resolve_collinearity(fit, batch.reduce, None)
    norms = fit.scatter_norms
    if not _has_enough_rows(fit, fit.moments.compute_sample_size()):
        # So few rows are collinear in any case, and only outliers in several columns are evidence.
        previous_norms = previous.scatter_norms
        has_jumped = (previous_norms > 0) & (norms / OUTLIER_RATIO > previous_norms)
        columns = np.flatnonzero(has_jumped).tolist()
        outliers = _find_outliers(columns, batch.reduce, previous) if len(columns) > 1 else []
        if len(outliers) > 1:
            _raise_outlier_error(fit, batch.reduce, outliers)
        return fit
    # More rows never reduce a column's residual sum of squares, given the other columns. So full
    # rank needs no new test until some column's total sum of squares has grown.
    tested_norms = previous.rank_test_cache.full_rank_norms
    if (
        tested_norms is None
        or not ((tested_norms <= norms) & (norms / MAX_NORM_GROWTH <= tested_norms)).all()
    ):
        varying_columns = np.flatnonzero(norms).tolist()
        if fit.moments.compute_rank(varying_columns, feature_count=fit.feature_count) < len(
            varying_columns
        ):
            return _resolve_collinearity(fit, batch.reduce, previous)
        tested_norms = norms
    fit.rank_test_cache.full_rank_norms = tested_norms
    return fit


def _has_enough_rows(fit: GaussianFit, row_count: float) -> bool:
    """Return whether `row_count` rows suffice to establish the rank of `fit`'s covariance."""
    return row_count > fit.feature_count + len(fit.classes) + MIN_DEGREES_OF_FREEDOM


def _make_empty_like(moments: core.Moments, extra_column_count: int = 0) -> core.Moments:
    return core.Moments(
        moments.scatter_type,
        column_count=moments.column_count + extra_column_count,
        class_count=moments.class_count,
    )


def _resolve_collinearity(
    fit: GaussianFit, reduce: Reducer, previous: GaussianFit | None
) -> GaussianFit:
    """Return `fit` with the residual columns that it needs, or raise a `DataError`.

    `reduce` visits the rows that `fit` adds to `previous`. Earlier rows cannot be read again, so
    only a fit without a `previous` one can gain residual columns.
    """
    if (test := _test_relations(fit.moments, reduce, previous)) is None:
        return fit
    residual_count = 0 if fit.residuals is None else len(fit.residuals.coefficients)
    is_violated = len(test.violated_coefficients) > residual_count
    has_lost_rank = previous is not None and _has_higher_rank(previous.extended_moments, fit)

    if is_violated or has_lost_rank or test.may_have_outliers:
        outliers = _find_outliers(test.columns, reduce, previous)
        if outliers and (
            has_lost_rank
            or (is_violated and previous is not None)
            or _has_higher_rank(_accumulate_inliers(fit.moments, reduce, outliers), fit)
        ):
            _raise_outlier_error(fit, reduce, outliers)

    if previous is None:
        if not is_violated:
            return fit
        return replace(fit, residuals=_accumulate_residual_columns(fit.moments, reduce, test))
    if (
        is_violated
        or (
            has_lost_rank
            and _has_higher_rank(previous.extended_moments, fit, CONSERVATIVE_RANK_TOLERANCE)
        )
        or _has_dominated_rows(fit, reduce, previous, test.columns)
    ):
        raise DataError(
            f"X columns {fit.format_columns(test.columns)} look collinear in the float64 "
            "covariance, but are not, and partial_fit cannot read the earlier rows again. Their "
            f"largest magnitude is {fit.moments.max_abs[test.columns].max():g}. Remove any "
            "outliers, replace nearly equal columns by their differences, or use fit."
        )
    return fit


def _has_dominated_rows(
    fit: GaussianFit, reduce: Reducer, previous: GaussianFit, columns: list[int]
) -> bool:
    """Return whether the rows far below the largest values of `columns` exceed the rank of `fit`.

    One small batch cannot establish a rank, so their moments accumulate in `rank_test_cache`.
    """
    if _has_enough_rows(fit, reduce(lambda batch: len(batch.find_weighted_rows()), operator.add)):
        return False
    limits = (fit.moments.max_abs / OUTLIER_RATIO).tolist()
    outliers = [
        Outlier(OUTLIER_RATIO, j, value=0.0, lower_limit=-limits[j], upper_limit=limits[j])
        for j in columns
    ]
    moments = previous.rank_test_cache.dominated_moments
    if (
        moments is None
        or moments.scatter_type != fit.moments.scatter_type
        or moments.class_count != fit.moments.class_count
    ):
        moments = _make_empty_like(fit.moments)
    add_inliers = partial(_apply_to_inliers, partial(Batch.add_rows, moments=moments), outliers)
    dominated: core.Moments = reduce(add_inliers, core.Moments.merge)
    fit.rank_test_cache.dominated_moments = dominated
    has_rows = bool(dominated.weight_sums.any())
    return has_rows and _has_higher_rank(dominated, fit, CONSERVATIVE_RANK_TOLERANCE)


def _test_relations(
    moments: core.Moments, reduce: Reducer, previous: GaussianFit | None
) -> RelationTest | None:
    """Test the relations in `moments` on the rows. Return None without relations or rows."""
    if (relations := moments.find_relations(by_class=previous is None)) is None:
        return None
    origins = relations.origins
    coefficients = relations.coefficients
    sds = moments.compute_sds().max(axis=0)
    columns = find_involved_columns(coefficients, sds * origins[:, 0])
    max_abs = moments.max_abs[columns]
    empty_moments = core.Moments(
        core.ScatterType.DIAGONAL, column_count=len(coefficients), class_count=moments.class_count
    )
    measure_batch = partial(_measure_residuals, empty_moments, origins, coefficients, columns)
    residuals, sample = reduce(measure_batch, ResidualMeasurement.merge)
    if not (class_weights := residuals.weight_sums).any():
        return None

    # These arrays are classes by relations.
    is_applicable = ~np.isnan(relations.expected_residuals)
    expected_means = np.where(is_applicable, relations.expected_residuals, 0)
    class_weights = is_applicable * class_weights[:, None]
    with np.errstate(all="ignore"):
        fractions = class_weights / class_weights.sum(axis=0)
        means = residuals.compute_means()
        variances = residuals.compute_sds() ** 2
        mean_squares = (fractions * (variances + (means - expected_means) ** 2)).sum(axis=0)
        row_count = residuals.compute_sample_size()
        total_row_count = moments.compute_sample_size()
        # The relations are scaled so that float64 leaves a mean square of at most 1 over all rows.
        is_violated = mean_squares * min(row_count / total_row_count, 1) > 1
        if is_violated.any():
            # Float32 or decimal rounding excuses a residual, unless it separates the classes.
            steps = _estimate_rounding_steps(np.vstack([sample, max_abs]), sds[columns])
            rounding_error = abs(coefficients[:, columns]) @ (steps * origins[columns, 0])
            rounding_error *= 1 + relations.separation / total_row_count**0.5
            between_variance = (fractions * means**2).sum(axis=0)
            within_variance = (fractions * variances).sum(axis=0)
            min_statistic = MIN_SEPARATION * max(len(means) - 1, 1)
            is_separating = row_count * between_variance > min_statistic * within_variance
            is_separating &= is_applicable.all(axis=0) & (previous is None)
            is_violated &= (mean_squares > rounding_error**2) | is_separating
        may_have_outliers = (max_abs / OUTLIER_RATIO > _estimate_spreads(sample)).any()
    return RelationTest(origins, coefficients[is_violated], columns, bool(may_have_outliers))


def _measure_residuals(
    empty_moments: core.Moments,
    origins: np.ndarray,
    coefficients: np.ndarray,
    columns: list[int],
    batch: Batch,
) -> ResidualMeasurement:
    row_indices = np.asarray(_subsample_rows(batch.find_weighted_rows()), np.intp)
    sample = batch.table.take_rows(row_indices)[:, columns].astype(np.float64)
    return ResidualMeasurement(batch.add_residuals(empty_moments, origins, coefficients), sample)


def _subsample_rows(rows: Any) -> Any:
    """Return evenly spaced `rows`, fewer than twice `SAMPLE_ROW_COUNT`."""
    return rows[:: max(len(rows) // SAMPLE_ROW_COUNT, 1)]


def _estimate_spreads(sample: np.ndarray) -> np.ndarray:
    """Return each column's median gap between distinct values, times the number of gaps."""
    gaps = np.zeros_like(sample)
    gaps[1:] = np.diff(np.sort(sample, axis=0), axis=0)
    gaps[gaps == 0] = np.inf
    gap_counts = np.maximum(np.isfinite(gaps).sum(axis=0), 1)
    median_gaps = np.sort(gaps, axis=0)[(gap_counts - 1) // 2, np.arange(len(gap_counts))]
    return np.asarray(median_gaps * gap_counts)


def _estimate_rounding_steps(sample: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """Return the float32 or decimal step to which each column was rounded. Integers are exact."""
    float32_sample = sample.astype(np.float32)
    is_float32 = (float32_sample == sample).all(axis=0)
    float32_steps = np.where(is_float32, np.spacing(abs(float32_sample).max(axis=0)), 0.0)
    powers_of_ten = 10.0 ** np.arange(np.finfo(np.float64).precision + 1)[:, None, None]
    is_on_grid = (np.rint(sample * powers_of_ten) / powers_of_ten == sample).all(axis=1)
    steps = np.maximum(float32_steps, (is_on_grid / powers_of_ten[:, 0]).max(axis=0))
    return np.where(is_on_grid[0] | (steps > MAX_ROUNDING_STEP * sds), 0.0, steps)


def _accumulate_residual_columns(
    moments: core.Moments, reduce: Reducer, test: RelationTest
) -> ResidualColumns:
    """Accumulate the features together with the residuals of the violated relations."""
    coefficients = test.violated_coefficients
    add_residuals = partial(
        Batch.add_residuals,
        moments=_make_empty_like(moments, extra_column_count=len(coefficients)),
        origins=test.origins,
        coefficients=coefficients,
    )
    return ResidualColumns(test.origins, coefficients, reduce(add_residuals, core.Moments.merge))


def _has_higher_rank(
    subset: core.Moments, fit: GaussianFit, tolerance: float | None = None
) -> bool:
    """Return whether the moments of a `subset` of the rows have a higher rank than `fit` has."""
    moments = fit.extended_moments
    compute_rank = partial(core.Moments.compute_rank, feature_count=fit.feature_count)
    is_varying = subset.compute_sds().max(axis=0) > 0
    rank = compute_rank(subset, np.flatnonzero(is_varying).tolist(), tolerance=tolerance)
    # Columns that are constant in the subset, such as a sentinel's indicator, add to its rank.
    if constant_columns := np.flatnonzero(~is_varying[: fit.feature_count]).tolist():
        rank += compute_rank(moments, constant_columns, tolerance=tolerance)
    return rank > compute_rank(moments, list(range(moments.column_count)))


def _find_outliers(
    columns: list[int], reduce: Reducer, previous: GaussianFit | None
) -> list[Outlier]:
    summaries = reduce(partial(_summarize_columns, columns), _merge_summaries)
    if previous is None:
        return find_outliers(summaries)
    # The earlier rows cannot be read again. If they are inliers, each class's mean ± sd represents
    # them. If they contain the outlier, the largest magnitude does.
    moments = previous.moments
    has_rows = moments.weight_sums > 0
    means = moments.compute_means()[has_rows]
    sds = moments.compute_sds()[has_rows]
    with np.errstate(over="ignore"):
        typical_rows = np.vstack([means - sds, means + sds])
        extreme_rows = np.copysign(moments.max_abs, means.sum(axis=0, keepdims=True))

    def find_outliers_with(rows: np.ndarray) -> list[Outlier]:
        return find_outliers(_merge_summaries(summaries, {j: rows[:, j] for j in columns}))

    return find_outliers_with(typical_rows) or find_outliers_with(extreme_rows)


def _summarize_columns(columns: list[int], batch: Batch) -> dict[int, np.ndarray]:
    rows = slice(None) if batch.weights is None else batch.weights > 0
    return {j: summarize_values(batch.table.get_column(j)[rows]) for j in columns}


def _merge_summaries(
    first: dict[int, np.ndarray], second: dict[int, np.ndarray]
) -> dict[int, np.ndarray]:
    return {j: summarize_values(np.concatenate([first[j], second[j]])) for j in first}


def _accumulate_inliers(
    moments: core.Moments, reduce: Reducer, outliers: list[Outlier]
) -> core.Moments:
    """Return the moments of the rows without `outliers`, with any residual columns they need."""

    def reduce_inliers(function: Callable[[Batch], Any], merge: Callable[[Any, Any], Any]) -> Any:
        return reduce(partial(_apply_to_inliers, function, outliers), merge)

    add_rows = partial(Batch.add_rows, moments=_make_empty_like(moments))
    inlier_moments: core.Moments = reduce_inliers(add_rows, core.Moments.merge)
    test = _test_relations(inlier_moments, reduce_inliers, None)
    if test is None or not len(test.violated_coefficients):
        return inlier_moments
    return _accumulate_residual_columns(inlier_moments, reduce_inliers, test).moments


def _apply_to_inliers(
    function: Callable[[Batch], Any], outliers: list[Outlier], batch: Batch
) -> Any:
    """Apply `function` to `batch`, with zero weight for the rows beyond any outlier's limits."""
    weights = np.ones(batch.table.row_count) if batch.weights is None else batch.weights.copy()
    for outlier in outliers:
        values = batch.table.get_column(outlier.column).astype(np.float64, copy=False)
        weights[(values < outlier.lower_limit) | (values > outlier.upper_limit)] = 0
    return function(batch._replace(weights=weights))


def _raise_outlier_error(fit: GaussianFit, reduce: Reducer, outliers: list[Outlier]) -> None:
    columns = fit.format_columns([outlier.column for outlier in outliers])
    max_outlier = max(outliers)
    prefix = (
        f"X columns {columns} look collinear only because of outliers: X column "
        f"{fit.format_columns([max_outlier.column])}"
    )
    reduce(partial(_raise_if_present, prefix, max_outlier), operator.or_)
    magnitude = fit.moments.max_abs[max_outlier.column]
    raise DataError(
        f"{prefix} has the magnitude {magnitude:g} in an earlier batch. {OUTLIER_ADVICE}"
    )


def _raise_if_present(prefix: str, outlier: Outlier, batch: Batch) -> bool:
    """Raise if `batch` contains `outlier`. Raising inside the pass lets Dask name the partition."""
    is_match = batch.table.get_column(outlier.column) == np.float64(outlier.value)
    if batch.weights is not None:
        is_match &= batch.weights > 0
    if is_match.any():
        raise DataError(
            f"{prefix} is {outlier.value:g} at row index {is_match.argmax()}. {OUTLIER_ADVICE}"
        )
    return False
