"""Benchmarks of confidence intervals, hypothesis tests, cutoff selection and calibration."""

from functools import partial

import numpy as np

import oddsmith as od
from benches.benchmark import Benchmark, Workload

from . import data


def setup_oddsmith_bootstrap(y, p, _):
    def compute_interval():
        return od.roc(y, p).auc_interval(method="bootstrap", n_resamples=1000)

    return Workload(compute_interval, lambda interval: [interval.low, interval.high])


def setup_rapidstats_bootstrap(y, p, _):
    import rapidstats

    bootstrap = rapidstats.Bootstrap(iterations=1000, seed=0)
    return Workload(
        partial(bootstrap.roc_auc, y.astype(bool), p), lambda interval: interval[::2], 1e-3
    )


def make_paired_scores(row_count):
    y, p, _ = data.make_scores(row_count)
    return y, p, p + np.random.default_rng(1).normal(0, 0.02, row_count)


def setup_oddsmith_delong(y, score_a, score_b):
    return Workload(partial(od.compare_auc, y, score_a, score_b), lambda test: abs(test.z))


def setup_mlstatkit_delong(y, score_a, score_b):
    from MLstatkit import Delong_test

    return Workload(partial(Delong_test, y, score_a, score_b), lambda test: abs(test[0]), 1e-6)


def setup_calibrator_fit(make_calibrator, y, p, _):
    grid = np.linspace(0.05, 0.8, 99)
    return Workload(lambda: make_calibrator().fit(p, y), lambda fitted: fitted.predict(grid), 1e-5)


def make_sklearn_isotonic():
    from sklearn.isotonic import IsotonicRegression

    return IsotonicRegression()


def make_sklearn_platt():
    from sklearn.calibration import _SigmoidCalibration

    return _SigmoidCalibration()


CUTOFF_SELECTORS = {
    "min_cost": lambda curve: curve.min_cost(od.Costs(fp=1, fn=5)),
    "max_youden": od.Roc.max_youden,
    "max_f1": od.Roc.max_f1,
    "constrained": lambda curve: curve.constrained(min_ppv=0.8),
    "neyman_pearson": lambda curve: curve.neyman_pearson(0.05),
}


def setup_cutoff_selection(select_cutoff, y, p, _):
    return Workload(
        partial(select_cutoff, od.roc(y, p)), lambda cutoff: cutoff.confusion.prevalence
    )


def setup_curve_construction(y, p, _):
    return Workload(partial(od.roc, y, p), lambda curve: curve.confusion(0).prevalence)


def generate_benchmarks():
    make_data = partial(data.make_scores, 1_000_000)
    name = "Bootstrap AUC, 1,000 resamples, 100k"
    peers = {"rapidstats": setup_rapidstats_bootstrap}
    yield Benchmark(name, partial(data.make_scores, 100_000), setup_oddsmith_bootstrap, peers, 20)
    peers = {"MLstatkit": setup_mlstatkit_delong}
    yield Benchmark(
        "Paired DeLong test, 1M",
        partial(make_paired_scores, 1_000_000),
        setup_oddsmith_delong,
        peers,
        20,
    )
    for calibrator_class, make_peer, target_speedup in [
        (od.Isotonic, make_sklearn_isotonic, 5),
        (od.Platt, make_sklearn_platt, 2),
    ]:
        peers = {"scikit-learn": partial(setup_calibrator_fit, make_peer)}
        yield Benchmark(
            f"{calibrator_class.__name__} fit, 1M",
            make_data,
            partial(setup_calibrator_fit, calibrator_class),
            peers,
            target_speedup,
        )
    for name, select_cutoff in CUTOFF_SELECTORS.items():
        peers = {"building the curve": setup_curve_construction}
        yield Benchmark(
            f"Cutoff by {name}, 1M",
            make_data,
            partial(setup_cutoff_selection, select_cutoff),
            peers,
            1,
        )
