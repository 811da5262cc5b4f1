"""Survey of `Roc` methods, calibrators, cross-validation tools and serialization."""

from functools import partial
from importlib import import_module
from tempfile import TemporaryDirectory

import numpy as np

import oddsmith as od
from benches.benchmark import Benchmark, Workload, format_count
from benches.suite import inference

from . import inputs
from .inputs import make_setup

NORMAL_QUANTILE_975 = 1.959963984540054
COSTS = od.Costs(fp=1, fn=5)
RISK_THRESHOLDS = np.linspace(0.01, 0.99, 99)


def import_sklearn(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"sklearn.{module}"), name)


def compute_sklearn_curve(y, p):
    return import_sklearn("metrics.roc_curve")(y, p, drop_intermediate=False)


def find_min_loss_threshold(loss, y, p):
    fpr, tpr, thresholds = compute_sklearn_curve(y, p)
    return thresholds[loss(fpr * (y == 0).sum(), tpr * y.sum(), y.sum()).round(9).argmin()]


def compute_scipy_hull_area(y, p):
    points = np.vstack([np.column_stack(compute_sklearn_curve(y, p)[:2]), [1, 0]])
    return import_module("scipy.spatial").ConvexHull(points).volume


def compute_numpy_net_benefit(y, p):
    tp, fp = (
        len(class_scores) - np.sort(class_scores).searchsorted(RISK_THRESHOLDS)
        for class_scores in (p[y == 1], p[y == 0])
    )
    return (tp - fp * RISK_THRESHOLDS / (1 - RISK_THRESHOLDS)) / len(y)


def find_neyman_pearson_threshold(y, p):
    negatives = p[y == 0]
    max_false_positives = int(import_module("scipy.stats").binom.ppf(0.05, len(negatives), 0.1)) - 1
    return np.partition(negatives, -max_false_positives - 1)[-max_false_positives - 1]


def compute_delong_lower_bound(y, p):
    rank = import_module("scipy.stats").rankdata
    ranks = rank(p)
    is_positive = y == 1
    positive_placements, negative_placements = (
        (ranks[mask] - rank(p[mask])) / (~mask).sum() for mask in (is_positive, ~is_positive)
    )
    standard_error = np.sqrt(
        positive_placements.var(ddof=1) / len(positive_placements)
        + negative_placements.var(ddof=1) / len(negative_placements)
    )
    return positive_placements.mean() - NORMAL_QUANTILE_975 * standard_error


def compute_bootstrap_lower_bound(y, p):
    rng = np.random.default_rng(0)
    average_precision = import_module("scors").average_precision
    resamples = (rng.integers(len(y), size=len(y)) for _ in range(50))
    return np.quantile(
        [average_precision(y[indices] == 1, p[indices]) for indices in resamples], 0.025
    )


def compute_calibration_loss(y, p):
    fitted = import_sklearn("isotonic.IsotonicRegression")().fit_transform(p, y)
    return ((p - y) ** 2).mean() - ((fitted - y) ** 2).mean()


def estimate_binormal_parameters(y, p):
    return [
        statistic
        for class_scores in (p[y == 0], p[y == 1])
        for statistic in (class_scores.mean(), class_scores.std(ddof=1))
    ]


def compute_mean_kde_posterior(y, p):
    kde = import_module("scipy.stats").gaussian_kde
    grid = np.linspace(0, 1, 50)
    negative_density, positive_density = (kde(p[y == k])(grid) * (y == k).mean() for k in (0, 1))
    return np.interp(p, grid, positive_density / (positive_density + negative_density)).mean()


# name: (oddsmith function, peer name, peer function[, tolerance]). The functions take (y, p).
SCORE_CASES = {
    "min_cost": (
        lambda y, p: od.roc(y, p).min_cost(COSTS).threshold,
        "scikit-learn",
        partial(find_min_loss_threshold, lambda fp, tp, _: fp - 5 * tp),
    ),
    "max_f1": (
        lambda y, p: od.roc(y, p).max_f1().threshold,
        "scikit-learn",
        partial(
            find_min_loss_threshold, lambda fp, tp, positive_count: -tp / (tp + fp + positive_count)
        ),
    ),
    "constrained": (
        lambda y, p: od.roc(y, p).constrained(min_sensitivity=0.9).threshold,
        "scikit-learn",
        partial(
            find_min_loss_threshold,
            lambda fp, tp, positive_count: np.where(
                tp >= 0.9 * positive_count - 1e-9, fp - tp / positive_count / 2, 1e9
            ),
        ),
    ),
    "neyman_pearson": (
        lambda y, p: od.roc(y, p).neyman_pearson(0.1).threshold,
        "scikit-learn",
        lambda y, p: (compute_sklearn_curve(y, p), find_neyman_pearson_threshold(y, p))[1],
    ),
    "partial_auc": (
        lambda y, p: od.roc(y, p).partial_auc(0.2, standardized=True),
        "scikit-learn",
        lambda y, p: import_sklearn("metrics.roc_auc_score")(y, p, max_fpr=0.2),
    ),
    "hull": (lambda y, p: od.roc(y, p).hull().auc, "scipy", compute_scipy_hull_area),
    "net_benefit": (
        lambda y, p: od.roc(y, p).net_benefit(RISK_THRESHOLDS),
        "NumPy",
        compute_numpy_net_benefit,
    ),
    "auc_interval": (
        lambda y, p: od.roc(y, p).auc_interval().low,
        "scipy",
        compute_delong_lower_bound,
        0.02,
    ),
    "bootstrap of 50": (
        lambda y, p: (
            od.roc(y, p).bootstrap(lambda curve: curve.average_precision, n_resamples=50).low
        ),
        "scors",
        compute_bootstrap_lower_bound,
        0.05,
    ),
    "compare_auc": (
        lambda y, p: abs(od.compare_auc(y, p, p.round(1)).z),
        "MLstatkit",
        lambda y, p: abs(import_module("MLstatkit").Delong_test(y, p, p.round(1))[0]),
    ),
    "reliability": (
        lambda y, p: od.reliability(y, p).observed.max(),
        "scikit-learn",
        lambda y, p: import_sklearn("isotonic.IsotonicRegression")().fit_transform(p, y).max(),
    ),
    "reliability in bins": (
        lambda y, p: np.sort(od.reliability(y, p, bins=10).predicted)[0] < 0.1,
        "scikit-learn",
        lambda y, p: import_sklearn("calibration.calibration_curve")(y, p, n_bins=10)[1][0] < 0.1,
    ),
    "decompose": (
        lambda y, p: od.decompose(y, p).calibration,
        "scikit-learn",
        compute_calibration_loss,
    ),
    "Binormal.from_scores": (
        lambda y, p: list(vars(od.Binormal.from_scores(y, p)).values()),
        "NumPy",
        estimate_binormal_parameters,
    ),
    "LikelihoodRatio": (
        lambda y, p: od.LikelihoodRatio().fit(p, y).predict(p).mean(),
        "scipy",
        compute_mean_kde_posterior,
        0.02,
    ),
}


def setup_calibrator_predict(make_calibrator, y, p):
    return Workload(partial(make_calibrator().fit(p, y).predict, p), tolerance=1e-4)


def generate_score_benchmarks():
    for row_count in (300, 200_000):
        make_data = partial(
            lambda row_count: inputs.make_scores(row_count, "default")[:2], row_count
        )
        for name, (function, peer_name, peer_function, *tolerance) in SCORE_CASES.items():
            peers = {peer_name: make_setup(peer_function, np.asarray, *tolerance)}
            yield Benchmark(
                f"{name}, {format_count(row_count)}", make_data, make_setup(function), peers
            )
        for calibrator_class, make_peer in [
            (od.Isotonic, inference.make_sklearn_isotonic),
            (od.Platt, inference.make_sklearn_platt),
        ]:
            for operation, setup in [
                ("fit", partial(inference.setup_calibrator_fit, _=None)),
                ("predict", setup_calibrator_predict),
            ]:
                peers = {"scikit-learn": partial(setup, make_peer)}
                yield Benchmark(
                    f"{calibrator_class.__name__} {operation}, {format_count(row_count)}",
                    make_data,
                    partial(setup, calibrator_class),
                    peers,
                )


def make_sklearn_lda():
    return import_sklearn("discriminant_analysis.LinearDiscriminantAnalysis")(solver="lsqr")


def cross_validate_with_sklearn(X, y, _):
    proba = import_sklearn("model_selection.cross_val_predict")(
        make_sklearn_lda(), X, y, method="predict_proba"
    )
    return proba[:, 1].mean()


def fit_sklearn_rule(X, y, _):
    calibrated_class = import_sklearn("calibration.CalibratedClassifierCV")
    return calibrated_class(make_sklearn_lda(), method="isotonic", ensemble=False).fit(X, y)


def save_and_load(model, path):
    od.save(model, path)
    return od.load(path)


def setup_joblib_round_trip(X, y, _):
    joblib = import_module("joblib")
    directory = TemporaryDirectory()
    forest = import_sklearn("ensemble.RandomForestClassifier")(10, random_state=0).fit(X, y)
    return Workload(lambda: joblib.load(*joblib.dump(forest, f"{directory.name}/model")), len)


def setup_oddsmith_round_trip(X, y, _):
    forest = od.RandomForest(10).fit(X, y)
    directory = TemporaryDirectory()
    return Workload(
        lambda: save_and_load(forest, f"{directory.name}/model"), lambda model: model.n_estimators
    )


def generate_tool_benchmarks():
    for row_count in (300, 50_000):
        size_label = f"{format_count(row_count)} x 13"
        make_data = partial(inputs.make_training_data, row_count, 13, "default")
        setup_oddsmith = make_setup(
            lambda X, y, _: od.compare({"": od.LDA()}, X, y).proba[""][:, 1].mean()
        )
        peers = {"scikit-learn": make_setup(cross_validate_with_sklearn, tolerance=0.02)}
        yield Benchmark(f"compare, {size_label}", make_data, setup_oddsmith, peers)

        def predict_one_row(rule):
            return rule.predict_proba(np.full((1, 13), 0.15))

        setup_oddsmith = make_setup(
            lambda X, y, _: od.DecisionRule(od.LDA(), calibration="isotonic").fit(X, y),
            predict_one_row,
        )
        peers = {"scikit-learn": make_setup(fit_sklearn_rule, predict_one_row, 0.1)}
        yield Benchmark(f"DecisionRule fit, {size_label}", make_data, setup_oddsmith, peers)
        yield Benchmark(
            f"save and load a forest, {size_label}",
            make_data,
            setup_oddsmith_round_trip,
            {"joblib": setup_joblib_round_trip},
        )


def generate_benchmarks():
    yield from generate_score_benchmarks()
    yield from generate_tool_benchmarks()
