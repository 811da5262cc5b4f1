"""Converts a k-nearest-neighbors classifier."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._data.reader import read_table
from oddsmith._interop.scikit_learn.source import (
    SourceColumns,
    copy_as_float64,
    get_type_name,
    make_conversion_error,
)
from oddsmith._models.neighbors.knn import KnnFit
from oddsmith._models.neighbors.search import Metric, check_rows, create_index

# By scikit-learn's `effective_metric_`.
METRICS: dict[str, Metric] = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "manhattan": "manhattan",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "chebyshev": "chebyshev",
    "infinity": "chebyshev",
    "cosine": "cosine",
}
# Discrete features tie in many rows, so a sample of this many finds a tie.
MAX_PROBED_ROWS = 1000


def has_tied_neighbors(model: Any) -> bool:
    """Return whether a training row has a tie at its k-th distance, which the import splits."""
    if get_type_name(model) != "KNeighborsClassifier":
        return False
    probe = copy.copy(model)
    vars(probe).pop("feature_names_in_", None)
    rows = model._fit_X[:: model.n_samples_fit_ // MAX_PROBED_ROWS + 1]
    # Each row is its own first neighbor.
    distances, _ = probe.kneighbors(rows, min(model.n_neighbors + 2, model.n_samples_fit_))
    return bool(np.isclose(distances[:, -2], distances[:, -1], rtol=1e-12, atol=0).any())


def convert_knn(model: Any, columns: SourceColumns) -> KnnFit:
    metric = METRICS.get(model.effective_metric_)
    has_metric_params = any(value is not None for value in model.effective_metric_params_.values())
    if metric is None or has_metric_params:
        raise make_conversion_error(model, f"with metric={model.metric!r} and p={model.p!r}")
    if callable(model.weights):
        raise make_conversion_error(model, "whose weights parameter is a function")
    rows = copy_as_float64(model._fit_X)
    standardization = None
    if columns.has_scaler:
        rows, _ = columns.unscale_points(rows)
        standardization = columns.means.tolist(), (1 / columns.scales).tolist()
    k = int(model.n_neighbors)
    try:
        index = create_index(rows, metric, standardization, "auto", k)
    except core.BadValue:
        check_rows(read_table("The fitted model's X", rows), standardization)
        raise
    class_indices = model._y.astype(np.uint32)
    return KnnFit(*columns.fit_fields, index, class_indices, k, model.weights == "distance", 0.0)
