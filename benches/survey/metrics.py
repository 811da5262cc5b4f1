"""Survey of metrics and elementwise decision functions."""

from functools import partial
from importlib import import_module

import numpy as np

import oddsmith as od
from benches.benchmark import Benchmark, Workload, format_count
from benches.suite.data import format_name
from benches.suite.scores import get_confusion_counts

from . import inputs
from .inputs import make_setup

ROW_COUNTS = (300, 200_000)
VARIANTS = ["default", "float32", "booleans", "weighted", "sorted", "heavy ties", "rare positives"]
VARIANTS += [*inputs.COLUMN_CONVERTERS, *inputs.LABEL_CONVERTERS]
POSITIVE_LABEL = "class 1"


def has_string_labels(y):
    return isinstance(y[0], str)


def setup_oddsmith(metric, extract_output, y, p, weights):
    label_params = {"pos_label": POSITIVE_LABEL} if has_string_labels(y) else {}
    return Workload(partial(metric, y, p, sample_weight=weights, **label_params), extract_output)


def setup_peer(metric, y, p, weights, extract_output=np.asarray):
    """`metric` takes arrays, with boolean labels. Converting strings or containers is timed."""
    if has_string_labels(y):
        return Workload(
            lambda: metric(np.asarray(y == POSITIVE_LABEL), p, weights), extract_output, 1e-5
        )
    if isinstance(y, np.ndarray):
        return Workload(partial(metric, y.astype(bool), p, weights), extract_output, 1e-5)
    return Workload(
        lambda: metric(np.asarray(y, bool), np.asarray(p), weights), extract_output, 1e-5
    )


def make_library_setup(module, name, weight_parameter="sample_weight", **params):
    def setup(y, p, weights, **options):
        function = getattr(import_module(module), name)
        return setup_peer(
            lambda y, p, weights: function(y, p, **{weight_parameter: weights}, **params),
            y,
            p,
            weights,
            **options,
        )

    return setup


def setup_polars_ds(function_name, y, p, _):
    import polars as pl

    expression = getattr(import_module("polars_ds"), function_name)("y", "p")
    make_frame = lambda y, p: pl.DataFrame({"y": y.view(np.int8), "p": p})  # noqa: E731
    return setup_peer(lambda y, p, _: make_frame(y, p).select(expression).item(), y, p, None)


def compute_curve_arrays(y, p, **params):
    curve = od.roc(y, p, **params)
    return curve.fpr, curve.tpr


def make_binary_predictions(row_count, variant):
    y, p, weights = inputs.make_scores(row_count, variant)
    return y, np.asarray(p) >= np.quantile(p, 0.7), weights


make_sklearn_setup = partial(make_library_setup, "sklearn.metrics")
METRIC_PEERS = {
    "roc_auc": {"scors": make_library_setup("scors", "roc_auc", "weights")},
    "average_precision": {"scors": make_library_setup("scors", "average_precision", "weights")},
    "log_loss": {
        "scikit-learn": make_sklearn_setup("log_loss"),
        "polars-ds": partial(setup_polars_ds, "query_log_loss"),
    },
    "brier_score": {
        "scikit-learn": make_sklearn_setup("brier_score_loss"),
        "polars-ds": partial(setup_polars_ds, "query_l2"),
    },
}


def generate_binary_benchmarks():
    for row_count, variant in [
        *((row_count, variant) for row_count in ROW_COUNTS for variant in VARIANTS),
        (2_000_000, "default"),
    ]:
        if (row_count, variant) == (ROW_COUNTS[0], "rare positives"):
            continue
        make_data = partial(inputs.make_scores, row_count, variant)
        make_name = partial(format_name, size_label=format_count(row_count), variant=variant)
        for metric, peers in METRIC_PEERS.items():
            supported_peers = {
                peer_name: setup
                for peer_name, setup in peers.items()
                if (peer_name, variant) != ("polars-ds", "weighted")
            }
            yield Benchmark(
                make_name(metric),
                make_data,
                partial(setup_oddsmith, getattr(od, metric), float),
                supported_peers,
            )
        setup_curve = partial(
            make_sklearn_setup("roc_curve", drop_intermediate=False),
            extract_output=lambda result: result[:2],
        )
        yield Benchmark(
            make_name("roc"),
            make_data,
            partial(setup_oddsmith, compute_curve_arrays, np.array),
            {"scikit-learn": setup_curve},
        )
        peers = {
            "scikit-learn": make_sklearn_setup("confusion_matrix"),
            "rapidstats": partial(
                make_library_setup("rapidstats.metrics", "confusion_matrix"),
                extract_output=get_confusion_counts,
            ),
        }
        make_data = partial(make_binary_predictions, row_count, variant)
        yield Benchmark(
            make_name("confusion"),
            make_data,
            partial(setup_oddsmith, od.confusion, get_confusion_counts),
            peers,
        )


def make_multiclass_sklearn_setup(name, **params):
    return lambda *args: Workload(
        partial(getattr(import_module("sklearn.metrics"), name), *args, **params)
    )


def make_multiclass_predictions(row_count, class_count, variant):
    y, p = inputs.make_class_probabilities(row_count, class_count)
    return tuple(map(inputs.LABEL_CONVERTERS.get(variant, inputs.identity), (y, p.argmax(axis=1))))


def shift_prevalence_with_numpy(p, factors):
    weighted = p * factors
    return weighted / weighted.sum(axis=1, keepdims=True)


def generate_multiclass_benchmarks():
    for row_count, class_count in [(300, 2), (300, 5), (200_000, 2), (200_000, 5), (20_000, 100)]:
        size_label = f"{format_count(row_count)}, {class_count} classes"
        make_data = partial(inputs.make_class_probabilities, row_count, class_count)
        for name, setup_sklearn in [
            ("log_loss", make_multiclass_sklearn_setup("log_loss")),
            ("brier_score", make_multiclass_sklearn_setup("brier_score_loss")),
            *[("roc_auc", make_multiclass_sklearn_setup("roc_auc_score", multi_class="ovr"))]
            * (class_count > 2),
        ]:
            yield Benchmark(
                f"{name}, {size_label}",
                make_data,
                make_setup(getattr(od, name)),
                {"scikit-learn": setup_sklearn},
            )
        if 2 < class_count < 100:
            setup_ovo = make_setup(partial(od.roc_auc, multi_class="ovo"))
            peers = {
                "scikit-learn": make_multiclass_sklearn_setup("roc_auc_score", multi_class="ovo")
            }
            yield Benchmark(f"roc_auc, one against one, {size_label}", make_data, setup_ovo, peers)
        for variant in ("default", "string labels", "object labels"):
            yield Benchmark(
                format_name("confusion_matrix", size_label, variant),
                partial(make_multiclass_predictions, row_count, class_count, variant),
                make_setup(od.confusion_matrix),
                {"scikit-learn": make_multiclass_sklearn_setup("confusion_matrix")},
            )
        rng = np.random.default_rng(0)
        costs = rng.random((class_count, class_count))
        old_priors, new_priors = rng.dirichlet([9] * class_count, 2)
        yield Benchmark(
            f"decide_by_cost, {size_label}",
            make_data,
            make_setup(lambda _, p, costs=costs: od.decide_by_cost(p, costs)),
            {"NumPy": make_setup(lambda _, p, costs=costs: (p @ costs).argmin(axis=1))},
        )
        yield Benchmark(
            f"shift_prevalence, {size_label}",
            make_data,
            make_setup(
                lambda _, p, old_priors=old_priors, new_priors=new_priors: od.shift_prevalence(
                    p, old_priors, new_priors
                )
            ),
            {
                "NumPy": make_setup(
                    lambda _, p, factors=new_priors / old_priors: shift_prevalence_with_numpy(
                        p, factors
                    )
                )
            },
        )


def compute_numpy_predictive_values(p):
    tp, tn = 0.9 * p, 0.8 * (1 - p)
    return tp / (tp + 0.2 * (1 - p)), tn / (tn + 0.1 * p)


ELEMENTWISE_CASES = {
    "decide": (lambda p: od.decide(p, 0.3), lambda p: p >= 0.3),
    "shift_prevalence": (
        lambda p: od.shift_prevalence(p, 0.5, 0.1),
        lambda p: p * 0.1 / (p * 0.1 + (1 - p) * 0.9),
    ),
    "predictive_values": (
        lambda p: od.predictive_values(0.9, 0.8, p),
        compute_numpy_predictive_values,
    ),
}


def generate_elementwise_benchmarks():
    for row_count in (*ROW_COUNTS, 5_000_000):
        for name, (function, numpy_function) in ELEMENTWISE_CASES.items():
            yield Benchmark(
                f"{name}, {format_count(row_count)}",
                lambda row_count=row_count: inputs.make_scores(row_count, "default")[1:2],
                make_setup(function),
                {"NumPy": make_setup(numpy_function)},
            )


def generate_benchmarks():
    yield from generate_binary_benchmarks()
    yield from generate_multiclass_benchmarks()
    yield from generate_elementwise_benchmarks()
