"""The survey's data, in each supported container, dtype and memory layout."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from benches.benchmark import Workload
from benches.suite import data


def make_names(count, prefix="x"):
    return [f"{prefix}{j}" for j in range(count)]


def to_string_labels(y):
    return np.array(make_names(y.max() + 1, "class "))[y]


def to_mixed_dtype_frame(X):
    dtypes = [np.float64, np.int64, np.float32, np.int32]
    frame = pd.DataFrame(X * 100, columns=make_names(X.shape[1]))
    return frame.astype({name: dtypes[j % 4] for j, name in enumerate(frame)})


FEATURE_CONVERTERS = {
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (X * 100).astype(np.int64),
    "Fortran order": np.asfortranarray,
    "sliced columns": lambda X: np.hstack([X, X[:, :1]])[:, :-1],
    "skewed": np.exp,
    "few values": lambda X: X.round(),
    "lists": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X, columns=make_names(X.shape[1])),
    "pandas of mixed dtypes": to_mixed_dtype_frame,
    "pandas of nullable floats": lambda X: FEATURE_CONVERTERS["pandas"](X).astype("Float64"),
    "polars": lambda X: pl.DataFrame(np.asfortranarray(X), schema=make_names(X.shape[1])),
    "Arrow": lambda X: pa.table(dict(zip(make_names(X.shape[1]), X.T.copy(), strict=True))),
}
LABEL_CONVERTERS = {
    "string labels": to_string_labels,
    "object labels": lambda y: to_string_labels(y).astype(object),
    "pandas string labels": lambda y: pd.Series(to_string_labels(y)),
    "pandas category labels": lambda y: pd.Series(to_string_labels(y), dtype="category"),
    "polars string labels": lambda y: pl.Series(to_string_labels(y)),
}
COLUMN_CONVERTERS = {"lists": np.ndarray.tolist, "pandas": pd.Series, "polars": pl.Series}


def identity(values):
    return values


@lru_cache(1)
def make_training_data(row_count, feature_count, variant):
    """Return features, labels and weights."""
    X, y = data.make_classification(
        row_count, feature_count, 100 if variant == "100 classes" else 2
    )
    if variant == "100 classes":
        X += (
            np.random.default_rng(1).standard_normal((100, feature_count))[y] / 3 - 0.3 * y[:, None]
        )
    if variant == "sorted":
        order = np.lexsort([X[:, 0], y])
        X, y = X[order], y[order]
    weights = np.random.default_rng(1).integers(1, 4, row_count) if variant == "weighted" else None
    return (
        FEATURE_CONVERTERS.get(variant, identity)(X),
        LABEL_CONVERTERS.get(variant, identity)(y),
        weights,
    )


@lru_cache(1)
def make_scores(row_count, variant):
    """Return labels, probabilities and weights."""
    y, p, weights = data.make_scores(row_count, variant)
    y = y.astype(bool) if variant == "booleans" else LABEL_CONVERTERS.get(variant, identity)(y)
    return *map(COLUMN_CONVERTERS.get(variant, identity), (y, p)), weights


@lru_cache(1)
def make_class_probabilities(row_count, class_count):
    rng = np.random.default_rng(0)
    return rng.permutation(np.arange(row_count) % class_count), rng.dirichlet(
        np.ones(class_count), row_count
    )


def make_setup(function, extract_output=np.asarray, tolerance=1e-6):
    """Return a setup function whose workload calls `function` on the benchmark's data."""
    return lambda *args: Workload(partial(function, *args), extract_output, tolerance)
