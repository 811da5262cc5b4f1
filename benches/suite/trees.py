"""Benchmarks of decision trees and random forests.

Random draws and tie-breaking differ between libraries, so the compared output is the test log loss.
"""

from functools import partial
from importlib import import_module

import numpy as np

import oddsmith as od
from benches.benchmark import Benchmark, Workload

from . import data

# ((row_count, feature_count, class_count), variant, min_samples_leaf, target speedups of fit and
# predict_proba)
FOREST_CASES = [
    ((50_000, 20, 2), "default", 5, (2, 3)),
    ((1000, 10, 3), "default", 1, (2, 2)),
    ((300_000, 7, 2), "correlated", 20, (2, 2)),
    ((10_000, 300, 10), "correlated", 3, (2, 2)),
    ((50_000, 30, 2), "few values", 1, (2, 2)),
]
TREE_CASES = [
    ((50_000, 20, 2), "default"),
    ((1000, 10, 3), "default"),
    ((100_000, 30, 5), "few values"),
]


def make_train_test_data(row_count, feature_count, class_count, variant):
    X, y = data.make_classification(2 * row_count, feature_count, class_count, variant)
    return X[:row_count], y[:row_count], X[row_count:], y[row_count:]


def compute_log_of_log_loss(y, proba):
    """Return log(log loss), so that an absolute tolerance bounds the relative error of the loss."""
    return np.log(od.log_loss(y, proba, clip=1e-3))


def setup_fit(make_model, tolerance, X, y, X_test, y_test):
    make_model()
    return Workload(
        lambda: make_model().fit(X, y),
        lambda model: compute_log_of_log_loss(y_test, model.predict_proba(X_test)),
        tolerance,
    )


def setup_predict_proba(make_model, tolerance, X, y, X_test, y_test):
    return Workload(
        partial(make_model().fit(X, y).predict_proba, X_test),
        partial(compute_log_of_log_loss, y_test),
        tolerance,
    )


SETUPS = {"fit": setup_fit, "predict_proba": setup_predict_proba}


def make_peer_forest(module, min_samples_leaf):
    forest_class = import_module(f"{module}.ensemble").RandomForestClassifier
    return forest_class(min_samples_leaf=min_samples_leaf, n_jobs=-1, random_state=0)


def make_sklearn_tree(**params):
    return import_module("sklearn.tree").DecisionTreeClassifier(random_state=0, **params)


def generate_benchmarks():
    for shape, variant, min_samples_leaf, target_speedups in FOREST_CASES:
        size_label = f"{data.format_shape(*shape)}, leaves of {min_samples_leaf}"
        tolerance = 0.006 if shape[0] > 10_000 else 0.02
        peer_modules = {"scikit-learn": "sklearn", "sklearnex": "sklearnex"}
        for operation, target_speedup in zip(SETUPS, target_speedups, strict=True):
            yield Benchmark(
                data.format_name(f"Forest {operation}", size_label, variant),
                partial(make_train_test_data, *shape, variant),
                partial(
                    SETUPS[operation],
                    partial(od.RandomForest, min_samples_leaf=min_samples_leaf),
                    tolerance,
                ),
                {
                    name: partial(
                        SETUPS[operation],
                        partial(make_peer_forest, module, min_samples_leaf),
                        tolerance,
                    )
                    for name, module in peer_modules.items()
                },
                target_speedup,
            )
    for shape, variant in TREE_CASES:
        for operation, criterion in [
            ("fit", "gini"),
            ("fit", "entropy"),
            ("predict_proba", "gini"),
        ]:
            size_label = f"{data.format_shape(*shape)}, {criterion}"
            yield Benchmark(
                data.format_name(f"Tree {operation}", size_label, variant),
                partial(make_train_test_data, *shape, variant),
                partial(SETUPS[operation], partial(od.DecisionTree, criterion=criterion), 0.03),
                {
                    "scikit-learn": partial(
                        SETUPS[operation], partial(make_sklearn_tree, criterion=criterion), 0.03
                    )
                },
            )
