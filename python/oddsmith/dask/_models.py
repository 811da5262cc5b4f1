"""Scoring partition by partition, and Gaussian fits from merged moments."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import dask.array
import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.estimator import FittableEstimator
from oddsmith._data.arrays import to_weight_vector
from oddsmith._data.frames import find_categorical_columns
from oddsmith._data.labels import encode_labels, find_label_indices, merge_classes
from oddsmith._data.libraries import to_narwhals_frame
from oddsmith._data.reader import read_table
from oddsmith._data.text_levels import check_label_spelling
from oddsmith._data.validation import format_values
from oddsmith._interop.adapter import InputSchema, is_native
from oddsmith._models.gaussian.base import GaussianClassifier, check_class_scales
from oddsmith._models.gaussian.batch import Batch
from oddsmith._models.gaussian.collinearity import complete_fit
from oddsmith._models.gaussian.fit import GaussianFit
from oddsmith.dask._graph import Graph
from oddsmith.dask._partitions import PartitionedRows, annotate_partition_errors
from oddsmith.errors import DataTypeError

Model = TypeVar("Model", bound=GaussianClassifier)


def predict_proba(model: Any, X: Any) -> dask.array.Array:
    """Build a lazy array of class probabilities.

    Parameters
    ----------
    model : estimator
        Any fitted classifier with `predict_proba`. A later refit does not affect the result.
    X : Dask array or frame of shape (n_samples, n_features)
        The features.

    Returns
    -------
    dask.array.Array of shape (n_samples, n_classes)
        `model.predict_proba(X)`, with the row chunks of `X`.

    Raises
    ------
    DataError
        At compute time, if a partition is invalid. The message names the partition.
    """
    graph, class_count = Graph(), len(model.classes_)
    # oddsmith's models replace their fit atomically. Others may modify it in place.
    snapshot = copy.copy(model) if isinstance(model, FittableEstimator) else copy.deepcopy(model)
    model_node, (blocks, lengths, _) = graph.add_value(snapshot), graph.add_collection("X", X)
    for index, block in enumerate(blocks):
        graph.add_task(_predict_partition, model_node, index, block, key=(graph.name, index, 0))
    chunks = lengths or (np.nan,) * len(blocks), (class_count,)
    return dask.array.Array(graph.build(), graph.name, chunks, meta=np.empty((0, class_count)))


def _predict_partition(model: Any, index: int, X: Any) -> np.ndarray:
    if not len(X):
        return np.empty((0, len(model.classes_)))
    with annotate_partition_errors(index):
        X = X if is_native(model) else InputSchema.infer(model).align(X)
        return np.asarray(model.predict_proba(X), np.float64)


def fit(model: Model, X: Any, y: Any, *, sample_weight: Any = None) -> Model:
    """Fit a Gaussian classifier from the merged moments of the partitions.

    The result equals `model.fit` on all rows, up to rounding. It takes one pass, or two with
    `shrinkage="auto"` or collinear columns. Nearly collinear columns take more.

    Parameters
    ----------
    model : LDA, QDA or NaiveBayes
        The model to fit in place.
    X : Dask array or frame of shape (n_samples, n_features)
        Numeric features.
    y : Dask array or series of shape (n_samples,)
        The class labels.
    sample_weight : Dask array or series of shape (n_samples,), optional
        A non-negative weight for each row.

    Returns
    -------
    LDA, QDA or NaiveBayes
        `model`, fitted.

    Raises
    ------
    ValueError
        If `model` has another type.
    DataError
        If a partition is invalid, or the arguments' rows cannot be matched.
    """
    if not isinstance(model, GaussianClassifier):
        raise ValueError(
            f"oddsmith.dask.fit takes an LDA, QDA or NaiveBayes, not {type(model).__name__}. Fit "
            "it on a sample, and score with oddsmith.dask.predict_proba."
        )
    shrinkage, template = model._check_shrinkage(), type(model)(**model.get_params())
    if shrinkage == "auto":
        template.set_params(shrinkage=1.0)  # A placeholder until the moments are merged.
    rows = PartitionedRows(X=X, y=y, sample_weight=sample_weight)
    merged_fit: GaussianFit = rows.reduce(_fit_partition, _merge_fits, template)
    check_class_scales(merged_fit)
    classes, moments = merged_fit.classes, merged_fit.moments
    check_label_spelling("y", classes, getattr(y, "_meta", y))

    def reduce_batches(function: Callable[[Batch], Any], merge: Callable[[Any, Any], Any]) -> Any:
        return rows.reduce(_apply_to_batch, partial(reduce, merge), function, classes)

    if shrinkage == "auto":
        powers = reduce_batches(partial(Batch.sum_fourth_powers, moments=moments), np.add)
        merged_fit = replace(merged_fit, shrinkage=moments.estimate_ledoit_wolf(powers.tolist()))
    elif shrinkage is not None:
        merged_fit = replace(merged_fit, shrinkage=moments.bound_shrinkage(shrinkage))
    model._fit = complete_fit(merged_fit, reduce_batches)
    return model


def _fit_partition(template: GaussianClassifier, X: Any, y: Any, sample_weight: Any) -> GaussianFit:
    if (frame := to_narwhals_frame("X", X)) is not None and (
        categorical_indices := find_categorical_columns(frame.to_native())
    ):
        raise DataTypeError(
            "oddsmith.dask.fit takes numeric columns only, but X has the text or category columns "
            f"{format_values([frame.columns[j] for j in categorical_indices])}. Encode them as "
            "numbers, or drop them."
        )
    table = read_table("X", X)
    labels = template._encode_target(table.row_count, y)
    batch = Batch(table, labels.codes, to_weight_vector(sample_weight, "X", table.row_count))
    return template._accumulate(batch, labels.classes, None, has_fixed_classes=False)


def _merge_fits(fits: list[GaussianFit]) -> GaussianFit:
    classes = reduce(partial(merge_classes, "y"), (fit.classes for fit in fits))
    moments = (
        fit.moments.reindex_classes(
            find_label_indices(fit.classes, classes), class_count=len(classes)
        )
        for fit in fits
    )
    return replace(fits[0], classes=classes, moments=reduce(core.Moments.merge, moments))


def _apply_to_batch(
    function: Callable[[Batch], Any], classes: np.ndarray, X: Any, y: Any, sample_weight: Any
) -> Any:
    table, codes = read_table("X", X), encode_labels("y", y).extend_classes(classes).codes
    return function(Batch(table, codes, to_weight_vector(sample_weight, "X", table.row_count)))
