"""Benchmarks of logistic regression. Every peer minimizes the same objective, with `tol=1e-8`."""

import warnings
from functools import partial

import numpy as np

import oddsmith as od
from benches.benchmark import Benchmark, Workload

from . import data

# ((row_count, feature_count, class_count), variant, penalty, target_speedup)
FIT_CASES = [
    ((500_000, 32, 2), "default", {}, 5),
    ((500, 5, 2), "default", {}, 2),
    ((2_000_000, 3, 2), "default", {}, 2),
    ((200_000, 19, 5), "default", {}, 2),
    ((100_000, 45, 2), "correlated", {}, 2),
    ((20_000, 400, 2), "correlated", {}, 2),
    ((10_000, 300, 10), "correlated", {"l2": 1}, 2),
    ((2000, 5000, 2), "correlated", {"l2": 1}, 2),
    ((2000, 5000, 2), "correlated", {"l1": 20}, 2),
    ((100_000, 45, 2), "correlated", {"l1": 50}, 2),
    ((200_000, 12, 2), "categories", {}, 2),
]


def make_sklearn_model(solver, *, l1=0, l2=0, categorical=(), module="sklearn"):
    from importlib import import_module

    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    model = import_module(f"{module}.linear_model").LogisticRegression(
        C=1 / (l1 + l2) if l1 or l2 else np.inf,
        l1_ratio=float(l1 > 0),
        solver=solver,
        tol=1e-8,
        max_iter=10_000,
        # liblinear penalizes the intercept; a large intercept_scaling makes that negligible.
        intercept_scaling=30,
    )
    if categorical:
        encoder_step = OneHotEncoder(drop="first"), list(categorical)
        return make_pipeline(make_column_transformer(encoder_step, remainder="passthrough"), model)
    return make_pipeline(StandardScaler(), model) if l1 or l2 else model


def setup_fit(make_model, X, y):
    make_model()
    return Workload(
        lambda: make_model().fit(X, y), lambda model: model.predict_proba(X[:999]), 2e-3
    )


def make_high_cardinality_data(row_count, category_count):
    """Return five numeric columns and a string column in which some categories have one class."""
    X, y = data.make_classification(row_count, 5, 2, "pandas")
    codes = np.random.default_rng(1).integers(category_count, size=row_count)
    return X.assign(zip=[f"level {code}" for code in codes]), y


def setup_oddsmith_high_cardinality(X, y):
    warnings.simplefilter("ignore", od.SeparationWarning)
    return Workload(lambda: od.LogisticRegression().fit(X, y), lambda model: model.predict(X))


def setup_sklearn_high_cardinality(solver, X, y):
    """Compare labels only: scikit-learn has no Firth estimate, and its result depends on `tol`."""
    warnings.simplefilter("ignore")
    make_model = partial(make_sklearn_model, solver, categorical=["zip"])
    make_model()
    return Workload(
        lambda: make_model().fit(X, y), lambda model: model.predict(X), min_match_fraction=0.95
    )


def generate_benchmarks():
    for shape, variant, penalty, target_speedup in FIT_CASES:
        _, feature_count, class_count = shape
        solvers = ["liblinear"] if "l1" in penalty else ["lbfgs"]
        if "l1" not in penalty and feature_count * class_count < 1000:
            solvers.append("newton-cholesky")
        categorical = data.CATEGORY_COUNTS if variant == "categories" else ()
        make_peer = partial(make_sklearn_model, categorical=categorical, **penalty)
        peers = {f"scikit-learn ({solver})": partial(make_peer, solver) for solver in solvers}
        if "l1" not in penalty and variant != "categories":
            peers["sklearnex"] = partial(make_peer, "lbfgs", module="sklearnex")
        size_label = ", ".join([data.format_shape(*shape), *penalty])
        yield Benchmark(
            data.format_name("Logistic fit", size_label, variant),
            partial(data.make_classification, *shape, variant),
            partial(setup_fit, partial(od.LogisticRegression, **penalty)),
            {name: partial(setup_fit, make_model) for name, make_model in peers.items()},
            target_speedup,
        )
    yield Benchmark(
        "Logistic fit, 20k x 6, 2 classes, 2000 levels, separated",
        partial(make_high_cardinality_data, 20_000, 2000),
        setup_oddsmith_high_cardinality,
        {
            f"scikit-learn ({solver})": partial(setup_sklearn_high_cardinality, solver)
            for solver in ("lbfgs", "newton-cholesky")
        },
    )
