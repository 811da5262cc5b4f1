"""Models, data sets, assertions and reference computations that several test modules use."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import oddsmith as od

GAUSSIAN_MODELS = (od.LDA, od.QDA, od.NaiveBayes)
TREE_MODELS = (od.DecisionTree, od.RandomForest)
# Factories of the models that the contract tests cover, by test id.
MODELS = {
    "LDA": od.LDA,
    "LDA-shrinkage": partial(od.LDA, shrinkage="auto"),
    "QDA": od.QDA,
    "QDA-shrinkage": partial(od.QDA, shrinkage=0.2),
    "NaiveBayes": od.NaiveBayes,
    "KNN-brute": partial(od.KNN, algorithm="brute"),
    "KNN-kd_tree": partial(od.KNN, algorithm="kd_tree", weights="distance", smoothing=0.5),
    "KNN-standardized": partial(od.KNN, standardize=True, metric="manhattan"),
    "Logistic": od.LogisticRegression,
    "Logistic-penalized": partial(od.LogisticRegression, l1=0.5, l2=0.5),
    "Tree": partial(od.DecisionTree, smoothing=1),
    "Forest": partial(od.RandomForest, 10),
}
parametrize_models = pytest.mark.parametrize("model_factory", MODELS.values(), ids=MODELS)
parametrize_gaussian_models = pytest.mark.parametrize("model_factory", GAUSSIAN_MODELS)

# A two-class problem that is small enough to solve analytically.
TINY_X = np.arange(6.0)[:, None]
TINY_Y = np.array([0, 0, 0, 1, 1, 1])
# P(y = 1 | x = 3) for that problem, under each Gaussian model.
TINY_POSTERIOR = 0.8175744761936437

SUBPROCESS_TIMEOUT_SECONDS = 600
# The environment variables that oddsmith reads at import.
ODDSMITH_VARIABLES = ("ODDSMITH_NUM_THREADS", "OMP_NUM_THREADS", "ODDSMITH_SIMD")


def generate_blobs(row_count=200, feature_count=5, class_count=3, seed=0):
    """Return `X` and `y` for overlapping Gaussian classes with correlated features."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(row_count) % class_count)
    mixing = np.eye(feature_count) + rng.standard_normal((feature_count, feature_count)) / (
        3 * feature_count**0.5
    )
    X = rng.standard_normal((row_count, feature_count)) @ mixing * (1 + y[:, None] / class_count)
    return X + rng.standard_normal((class_count, feature_count))[y], y


def generate_predictions(row_count):
    """Return binary labels, their calibrated probabilities, and weights in [0.5, 1.5)."""
    rng = np.random.default_rng(0)
    y_prob = 1 / (1 + np.exp(1 - rng.standard_normal(row_count)))
    y_true = (rng.random(row_count) < y_prob).astype(int)
    return y_true, y_prob, rng.random(row_count) + 0.5


def assert_close(actual, expected, tolerance=1e-12):
    """Assert equality within `tolerance`, which is both relative and absolute."""
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_relatively_close(actual, expected, tolerance=1e-12):
    """Assert equality within the relative `tolerance`."""
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=0)


def assert_equal(actual, expected):
    """Assert exact elementwise equality. NaN equals NaN."""
    np.testing.assert_array_equal(actual, expected)


@contextmanager
def use_threads(thread_count):
    """Set oddsmith's thread count for the duration of the block."""
    previous_count = od.get_num_threads()
    od.set_num_threads(thread_count)
    try:
        yield
    finally:
        od.set_num_threads(previous_count)


def run_python(*arguments, check=True, **environment):
    """Run a new interpreter that imports the oddsmith under test, and return the finished process.

    `ODDSMITH_VARIABLES` are unset unless `environment` sets them. If `check` is true, assert that
    the exit status is 0.
    """
    inherited = {key: value for key, value in os.environ.items() if key not in ODDSMITH_VARIABLES}
    import_paths = [str(Path(__file__).parent), str(Path(od.__file__).parents[1])]
    process = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=inherited | {"PYTHONPATH": os.pathsep.join(import_paths)} | environment,
        capture_output=True,
        text=True,
        timeout=SUBPROCESS_TIMEOUT_SECONDS,
        check=False,
    )
    if check:
        assert process.returncode == 0, process.stdout + process.stderr
    return process


def compute_impurity(proportions, criterion):
    """Return the Gini index or the entropy in bits of the class proportions on the last axis."""
    terms = 1 - proportions if criterion == "gini" else -np.log2(np.maximum(proportions, 1e-300))
    return (proportions * terms).sum(axis=-1)


def compute_split_impurity(is_left, y, weights, criterion):
    """Return the sum of weight times impurity over the two children of a split."""
    children = [np.bincount(y[mask], weights[mask]) for mask in (is_left, ~is_left) if mask.any()]
    return sum(
        class_weights.sum() * compute_impurity(class_weights / class_weights.sum(), criterion)
        for class_weights in children
    )


def compute_leaf_impurity(tree, X, weights, criterion):
    """Return the sum of weight times impurity over the leaves of a tree fitted on `X`."""
    return weights @ compute_impurity(tree.predict_proba(X), criterion)


def normalize_rows(X):
    """Scale each row to unit length without overflow. A zero row is treated as a row of ones."""
    X = np.where(X.any(axis=1, keepdims=True), X, 1)
    X = X / abs(X).max(axis=1, keepdims=True)
    return X * (1 / np.sqrt((X**2).sum(axis=1, keepdims=True)))


def compute_euclidean_norms(magnitudes):
    """Return the norms along the last axis, without overflow or underflow of the squares."""
    # Scaling by a power of two is exact.
    exponents = np.frexp(magnitudes.max(axis=-1))[1]
    scaled = np.ldexp(magnitudes, -exponents[..., None])
    return np.ldexp(np.sqrt((scaled**2).sum(axis=-1)), exponents)


def compute_reference_distances(X, queries, metric):
    """Return the distance from each query to each row of `X`, from float64 differences."""
    X = np.asarray(X, float)
    queries = np.asarray(queries, float)
    if metric == "cosine":
        has_zero_vector = ~queries.any(axis=1)[:, None] | ~X.any(axis=1)
        chords = compute_euclidean_norms(abs(normalize_rows(queries)[:, None] - normalize_rows(X)))
        return np.where(has_zero_vector, 1, np.minimum(0.5 * chords * chords, 2))
    differences = abs(queries[:, None] - X)
    if metric == "manhattan":
        return differences.sum(axis=2)
    if metric == "chebyshev":
        return differences.max(axis=2)
    return compute_euclidean_norms(differences)
