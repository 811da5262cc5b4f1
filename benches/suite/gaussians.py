"""Benchmarks of LDA, QDA, naive Bayes and the multivariate normal density."""

from functools import partial

import numpy as np

import oddsmith as od
from benches.benchmark import MB, Benchmark, Workload, format_count

from . import data

# (row_count, feature_count, class_count): the (fit, predict_proba) target speedups of LDA, QDA
# and naive Bayes.
PRIMARY_CASES = {
    (1_000_000, 8, 2): [(10, 3), (10, 10), (8, 15)],
    (500_000, 32, 4): [(10, 4), (10, 10), (8, 15)],
    (100_000, 128, 10): [(10, 4), (10, 7), (8, 15)],
}
SECONDARY_CASES = [
    ((500, 5, 3), "default"),
    ((5000, 40, 2), "pandas"),
    ((5000, 40, 2), "polars"),
    ((2_000_000, 3, 2), "default"),
    ((100_000, 21, 100), "default"),
    ((20_000, 501, 3), "default"),
    *(
        ((300_000, 19, 3), variant)
        for variant in ("float32", "Fortran order", "pandas", "polars", "string labels")
    ),
]


def make_oddsmith_model(model_name):
    return getattr(od, model_name)(covariance="mle")


def make_sklearn_model(model_name, **params):
    from sklearn import discriminant_analysis, naive_bayes

    return {
        "LDA": discriminant_analysis.LinearDiscriminantAnalysis,
        "QDA": discriminant_analysis.QuadraticDiscriminantAnalysis,
        "NaiveBayes": naive_bayes.GaussianNB,
    }[model_name](**params)


PEER_PARAMS = {
    "LDA": {"scikit-learn (lsqr)": {"solver": "lsqr"}},
    "QDA": {"scikit-learn (svd)": {}, "scikit-learn (eigen)": {"solver": "eigen"}},
    "NaiveBayes": {"scikit-learn": {"var_smoothing": 0}},
}


def get_tolerance(X):
    """Return a larger tolerance for float32 `X`, for which scikit-learn computes in float32."""
    return 2e-2 if getattr(X, "dtype", None) == np.float32 else 1e-7


def setup_fit(make_model, X, y):
    make_model()  # Triggers lazy imports, to exclude them from the peak memory.
    return Workload(
        lambda: make_model().fit(X, y), lambda model: model.predict_proba(X[:999]), get_tolerance(X)
    )


def setup_predict_proba(make_model, X, y):
    return Workload(partial(make_model().fit(X, y).predict_proba, X), tolerance=get_tolerance(X))


SETUPS = {"fit": setup_fit, "predict_proba": setup_predict_proba}


def make_normal_data(row_count, feature_count):
    rng = np.random.default_rng(0)
    cov = np.cov(rng.standard_normal((feature_count, 4 * feature_count)))
    return rng.standard_normal(feature_count), cov, rng.standard_normal((row_count, feature_count))


def setup_oddsmith_logpdf(mean, cov, X):
    return Workload(partial(od.MultivariateNormal(mean, cov).logpdf, X))


def setup_scipy_logpdf(mean, cov, X):
    from scipy.stats import multivariate_normal

    return Workload(partial(multivariate_normal(mean, cov).logpdf, X))


def generate_model_benchmarks(shape, variant, target_speedups):
    row_count = shape[0]
    size_label = data.format_shape(*shape)
    for (model_name, peers), model_targets in zip(
        PEER_PARAMS.items(), target_speedups, strict=True
    ):
        for (operation, setup), target_speedup in zip(SETUPS.items(), model_targets, strict=True):
            yield Benchmark(
                data.format_name(f"{model_name} {operation}", size_label, variant),
                partial(data.make_classification, *shape, variant),
                partial(setup, partial(make_oddsmith_model, model_name)),
                {
                    name: partial(setup, partial(make_sklearn_model, model_name, **params))
                    for name, params in peers.items()
                },
                target_speedup,
                memory_limit=64 * MB + 4 * row_count * (operation == "fit"),
            )


def setup_wide_fit(make_model, X, y):
    """The covariance estimators differ, so only the class means can be compared."""
    make_model()
    return Workload(lambda: make_model().fit(X, y), lambda model: model.means_)


def generate_wide_benchmarks(row_count=200, feature_count=5000):
    """The peer is the SVD solver without shrinkage: the solvers with shrinkage take seconds."""
    for shrinkage in (0.1, "auto"):
        yield Benchmark(
            f"LDA fit, {row_count} x {format_count(feature_count)}, shrinkage={shrinkage}",
            partial(data.make_classification, row_count, feature_count, 2),
            partial(setup_wide_fit, partial(od.LDA, shrinkage=shrinkage)),
            {"scikit-learn (svd)": partial(setup_wide_fit, partial(make_sklearn_model, "LDA"))},
            memory_limit=64 * MB,
        )


def generate_benchmarks():
    for shape, target_speedups in PRIMARY_CASES.items():
        yield from generate_model_benchmarks(shape, "default", target_speedups)
    for row_count, feature_count, target_speedup in [
        (500_000, 32, 5),
        (1_000_000, 2, 2),
        (20_000, 300, 2),
    ]:
        yield Benchmark(
            f"logpdf, {format_count(row_count)} x {feature_count}",
            partial(make_normal_data, row_count, feature_count),
            setup_oddsmith_logpdf,
            {"scipy": setup_scipy_logpdf},
            target_speedup,
            memory_limit=64 * MB,
        )
    for shape, variant in SECONDARY_CASES:
        yield from generate_model_benchmarks(shape, variant, [(2, 2)] * 3)
    yield from generate_wide_benchmarks()
