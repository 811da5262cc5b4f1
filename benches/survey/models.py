"""Survey of the methods of every model."""

from functools import partial
from importlib import import_module

import numpy as np

import oddsmith as od
from benches.benchmark import Benchmark, Workload, format_count
from benches.suite.data import format_name

from . import inputs
from .inputs import make_setup


def make_lazy_factory(path, **params):
    module, _, name = path.rpartition(".")
    return lambda: getattr(import_module(module), name)(**params)


def make_peer_factories(path, **params):
    return {
        name: make_lazy_factory(f"{module}.{path}", **params)
        for name, module in [("scikit-learn", "sklearn"), ("sklearnex", "sklearnex")]
    }


DISCRIMINANT_PATH = "sklearn.discriminant_analysis.{}DiscriminantAnalysis"
SHALLOW_TREE_PARAMS = {"max_depth": 8, "min_samples_leaf": 5, "random_state": 0}
# name: (oddsmith factory, peer factories, row count of the medium-sized case)
MODELS = {
    "LDA": (
        partial(od.LDA, covariance="mle"),
        {"scikit-learn": make_lazy_factory(DISCRIMINANT_PATH.format("Linear"), solver="eigen")},
        100_000,
    ),
    "QDA": (
        partial(od.QDA, covariance="mle"),
        {"scikit-learn": make_lazy_factory(DISCRIMINANT_PATH.format("Quadratic"), solver="eigen")},
        100_000,
    ),
    "NaiveBayes": (
        partial(od.NaiveBayes, covariance="mle"),
        {"scikit-learn": make_lazy_factory("sklearn.naive_bayes.GaussianNB", var_smoothing=0)},
        100_000,
    ),
    "Logistic": (
        od.LogisticRegression,
        make_peer_factories("linear_model.LogisticRegression", C=1e12, tol=1e-8, max_iter=1000),
        50_000,
    ),
    "Tree": (
        partial(od.DecisionTree, max_depth=8, min_samples_leaf=5),
        {
            "scikit-learn": make_lazy_factory(
                "sklearn.tree.DecisionTreeClassifier", **SHALLOW_TREE_PARAMS
            )
        },
        20_000,
    ),
    "Forest": (
        partial(od.RandomForest, 20, **SHALLOW_TREE_PARAMS),
        make_peer_factories(
            "ensemble.RandomForestClassifier", n_estimators=20, n_jobs=-1, **SHALLOW_TREE_PARAMS
        ),
        10_000,
    ),
    "KNN": (od.KNN, make_peer_factories("neighbors.KNeighborsClassifier", n_jobs=-1), 4000),
}
SMALL_ROW_COUNT = 300
FEATURE_COUNT = 13
WEIGHTED_MODELS = {"NaiveBayes", "Logistic", "Tree", "Forest"}


def fit_model(make_model, X, y, weights):
    return make_model().fit(X, y, **({} if weights is None else {"sample_weight": weights}))


def setup_fit(make_model, X, y, weights):
    make_model()
    return Workload(
        partial(fit_model, make_model, X, y, weights),
        lambda model: model.predict_proba(X).mean(0),
        0.02,
    )


def setup_fit_and_predict(make_model, X, y, weights):
    """Time both methods, because some peers build their index lazily at the first query."""
    return Workload(lambda: make_model().fit(X, y).predict_proba(X), lambda p: p.mean(0), 0.02)


def setup_method(name, extract_output, make_model, X, y, weights):
    return Workload(
        partial(getattr(fit_model(make_model, X, y, weights), name), X), extract_output, 0.05
    )


def setup_score(make_model, X, y, _):
    """Score held-out rows, because equally accurate forests differ in training accuracy."""
    train_count = len(X) // 2
    return Workload(
        partial(
            make_model().fit(X[:train_count], y[:train_count]).score,
            X[train_count:],
            y[train_count:],
        ),
        float,
        0.05,
    )


def setup_probability(make_model, X, y, weights):
    model = fit_model(make_model, X, y, weights)
    if hasattr(model, "probability"):
        return Workload(partial(model.probability, X, 1), np.mean, 0.02)
    return Workload(lambda: model.predict_proba(X)[:, 1], np.mean, 0.02)


def setup_partial_fit(make_model, X, y, _):
    model = make_model().partial_fit(X, y, classes=[0, 1])
    return Workload(partial(model.partial_fit, X, y), lambda model: model.theta_)


SETUPS = {
    "fit": setup_fit,
    "fit and predict_proba": setup_fit_and_predict,
    "predict_proba": partial(setup_method, "predict_proba", lambda p: p.mean(0)),
    "predict": partial(setup_method, "predict", lambda labels: np.mean(labels == min(labels))),
    "predict_log_proba": partial(setup_method, "predict_log_proba", lambda p: np.exp(p).mean(0)),
    "probability": setup_probability,
    "score": setup_score,
    "transform": partial(
        setup_method, "transform", lambda z: abs(np.corrcoef(z[:-1, 0], z[1:, 0]))
    ),
    "partial_fit": setup_partial_fit,
}


def list_operations(model_name, variant):
    primary = ["fit and predict_proba"] if model_name == "KNN" else ["fit", "predict_proba"]
    if variant == "weighted" and model_name not in WEIGHTED_MODELS:
        return []
    if variant in inputs.LABEL_CONVERTERS:
        return [primary[0], *["predict", "score"] * (model_name == "Logistic")]
    if variant in ("default", "100 classes"):
        model_specific = {
            "LDA": ["transform"],
            "NaiveBayes": ["partial_fit"] * (variant == "default"),
        }
        log_operations = ["predict_log_proba"] * (model_name != "KNN")
        return [
            *primary,
            "predict",
            *log_operations,
            "probability",
            "score",
            *model_specific.get(model_name, []),
        ]
    return primary


def generate_model_benchmarks():
    for model_name, (make_oddsmith_model, peers, row_count) in MODELS.items():
        variants = [*inputs.FEATURE_CONVERTERS, *inputs.LABEL_CONVERTERS, "weighted", "sorted"]
        cases = [
            (case_row_count, variant)
            for case_row_count in (SMALL_ROW_COUNT, row_count)
            for variant in ["default", *variants]
        ]
        for case_row_count, variant in [
            *cases,
            (row_count // 2, "100 classes"),
            (10 * row_count, "default"),
        ]:
            for operation in list_operations(model_name, variant)[
                : 2 if case_row_count > row_count else None
            ]:
                yield Benchmark(
                    format_name(
                        f"{model_name} {operation}",
                        f"{format_count(case_row_count)} x {FEATURE_COUNT}",
                        variant,
                    ),
                    partial(inputs.make_training_data, case_row_count, FEATURE_COUNT, variant),
                    partial(SETUPS[operation], make_oddsmith_model),
                    {
                        name: partial(SETUPS[operation], make_model)
                        for name, make_model in peers.items()
                    },
                )


def make_normal_data(row_count, feature_count):
    X = inputs.make_training_data(max(row_count, 2 * feature_count), feature_count, "default")[0]
    return X.mean(axis=0), np.cov(X.T), X[:row_count]


def make_scipy_normal(mean, cov):
    return import_module("scipy.stats").multivariate_normal(mean, cov)


def setup_density(make_model, name, mean, cov, X):
    return Workload(partial(getattr(make_model(mean, cov), name), X))


def setup_numpy_mahalanobis(mean, cov, X):
    whitening = np.linalg.inv(np.linalg.cholesky(cov)).T

    def compute_distances():
        whitened = (X - mean) @ whitening
        return np.sqrt(np.einsum("ij,ij->i", whitened, whitened))

    return Workload(compute_distances)


def generate_normal_benchmarks():
    for row_count, feature_count in [(1, 5), (300, 13), (100_000, 13), (2000, 400)]:
        size_label = f"{format_count(row_count)} x {feature_count}"
        make_data = partial(make_normal_data, row_count, feature_count)
        for name in ("logpdf", "pdf", "mahalanobis"):
            peers = {"scipy": partial(setup_density, make_scipy_normal, name)}
            peers = {"NumPy": setup_numpy_mahalanobis} if name == "mahalanobis" else peers
            yield Benchmark(
                f"{name}, {size_label}",
                make_data,
                partial(setup_density, od.MultivariateNormal, name),
                peers,
            )
        setup_oddsmith, setup_peer = (
            make_setup(
                lambda mean, cov, _, make_model=make_model: make_model(mean, cov),
                lambda distribution: distribution.mean,
            )
            for make_model in (od.MultivariateNormal, make_scipy_normal)
        )
        yield Benchmark(
            f"MultivariateNormal, {size_label}", make_data, setup_oddsmith, {"scipy": setup_peer}
        )


def generate_wide_benchmarks():
    for model_name, row_count, feature_count in [
        ("LDA", 3000, 1000),
        ("QDA", 3000, 700),
        ("NaiveBayes", 100, 20_000),
    ]:
        make_oddsmith_model, peers, _ = MODELS[model_name]
        for operation in ("fit", "predict_proba"):
            yield Benchmark(
                f"{model_name} {operation}, {format_count(row_count)} x {feature_count}",
                partial(inputs.make_training_data, row_count, feature_count, "default"),
                partial(SETUPS[operation], make_oddsmith_model),
                {
                    name: partial(SETUPS[operation], make_model)
                    for name, make_model in peers.items()
                },
            )


def generate_benchmarks():
    yield from generate_model_benchmarks()
    yield from generate_wide_benchmarks()
    yield from generate_normal_benchmarks()
