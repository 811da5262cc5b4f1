"""Metrics of scores, probabilities and weights of any magnitude, against exact arithmetic."""

from functools import partial

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from properties import weight_limits
from properties.invariants import (
    assert_in_range,
    assert_probabilities,
    assert_valid,
    raises_from_oddsmith,
)
from properties.strategies import (
    MAX_FLOAT,
    MIN_SUBNORMAL,
    Sample,
    finite_floats,
    magnitudes,
    open_probabilities,
    probabilities,
    probability_samples,
    scale_example_count,
    score_samples,
    to_fractions,
)
from support import assert_close, assert_equal

import oddsmith as od

CALIBRATOR_TYPES = [od.Isotonic, od.Platt, od.LikelihoodRatio]
weight_types = st.sampled_from(["frequency", "sampling"])


def compute_valid(sample, metric, **options):
    result = sample.apply(metric, **options)
    assert_valid(result)
    return result


def normalize_weights(sample, mask):
    """Return each row's fraction of the total weight of the rows in `mask`, and 0 elsewhere."""
    weights = sample.exact_weights * mask
    return (weights / weights.sum()).astype(float)


def compute_exact_auc(sample):
    y, scores, _ = sample
    pair_credits = (scores[:, None] > scores) + (scores[:, None] == scores) / 2
    return normalize_weights(sample, y == 1) @ pair_credits @ normalize_weights(sample, y == 0)


def compute_exact_losses(sample):
    """Return the log loss and the Brier score."""
    y, p, _ = sample
    has_weight = sample.exact_weights > 0
    fractions = normalize_weights(sample, has_weight)[has_weight]
    with np.errstate(divide="ignore"):
        log_losses = -np.where(y, np.log(p), np.log1p(-p))[has_weight]
    # A fraction can underflow to 0, but its infinite loss still counts.
    log_loss = np.inf if np.isinf(log_losses).any() else fractions @ log_losses
    return [log_loss, fractions @ (p - y)[has_weight] ** 2]


def update_new_stream(y, p, sample_weight):
    return od.ScoreStream().update(y, p, sample_weight=sample_weight)


# The weight of the negative is negligible, but it outranks one of the two positives.
LIGHT_NEGATIVE = Sample(np.array([0, 1, 1]), np.array([1.0, 0, 2]), np.array([1e-23, 1e200, 1e200]))


@example(LIGHT_NEGATIVE)
@given(score_samples().filter(weight_limits.supports_auc))
def test_roc_auc_matches_exact_arithmetic(sample):
    assert_close(compute_valid(sample, od.roc_auc), compute_exact_auc(sample))


@example(LIGHT_NEGATIVE)
@given(score_samples().filter(weight_limits.supports_curve))
def test_curve_auc_matches_exact_arithmetic(sample):
    assert_close(compute_valid(sample, od.roc).auc, compute_exact_auc(sample))


@given(score_samples().filter(weight_limits.supports_average_precision))
def test_average_precision_matches_exact_arithmetic(sample):
    y, scores, _ = sample
    order = np.argsort(-scores)
    last_tie_indices = np.searchsorted(-scores[order], -scores, "right") - 1
    tp = (sample.exact_weights * y)[order].cumsum()[last_tie_indices]
    flagged = sample.exact_weights[order].cumsum()[last_tie_indices]
    precision = (tp / np.where(flagged, flagged, 1)).astype(float)
    assert_close(
        compute_valid(sample, od.average_precision), normalize_weights(sample, y == 1) @ precision
    )


@given(probability_samples().filter(weight_limits.supports_mean))
def test_scoring_rules_match_exact_arithmetic(sample):
    actual = [compute_valid(sample, od.log_loss), compute_valid(sample, od.brier_score)]
    assert_close(actual, compute_exact_losses(sample))


@given(probability_samples().filter(weight_limits.supports_stream))
def test_stream_scoring_rules_match_exact_arithmetic(sample):
    stream = compute_valid(sample, update_new_stream)
    expected = compute_exact_losses(sample) if weight_limits.supports_mean(sample) else np.nan
    assert_close([stream.log_loss, stream.brier_score], expected)


@given(probability_samples().filter(weight_limits.supports_auc), st.data())
def test_merged_stream_auc_is_within_its_bound(sample, data):
    split_index = data.draw(st.integers(1, len(sample.y) - 1))
    parts = [sample.select_rows(slice(split_index)), sample.select_rows(slice(split_index, None))]
    assume(all(map(weight_limits.supports_stream, [sample, *parts])))
    stream = sum(part.apply(update_new_stream) for part in parts)
    assert_valid(stream)
    auc = sample.apply(od.roc_auc)
    assert_in_range(stream.auc, auc - stream.auc_bound, auc + stream.auc_bound)
    if weight_limits.supports_curve(sample):
        assert_valid(stream.roc())


def test_stream_curve_rejects_a_class_total_below_the_limit():
    stream = update_new_stream([0, 1], [0.1, 0.9], [1e-310, 1e-160])
    assert stream.auc == 1
    with raises_from_oddsmith(od.DataError, "sample_weight", "float64"):
        stream.roc()


@given(probability_samples().filter(weight_limits.supports_counts))
def test_confusion_accuracy_matches_exact_arithmetic(sample):
    y_pred = sample.scores > 0.5
    expected = normalize_weights(sample, True) @ (sample.y == y_pred)
    assert_close(compute_valid(sample._replace(scores=y_pred), od.confusion).accuracy, expected)
    matrix = compute_valid(sample._replace(scores=y_pred.astype(int)), od.confusion_matrix)
    assert_close(matrix.accuracy, expected)


def fit_calibrator(calibrator_type, y, scores, sample_weight):
    return calibrator_type().fit(scores, y, sample_weight=sample_weight)


def threshold_and_count(metric, y, p, sample_weight):
    return metric(y, (p > 0.5).astype(int), sample_weight=sample_weight)


# Each function of labels, probabilities and weights, with the predicate for its supported weights.
WEIGHTED_METRICS = {
    "log_loss": (od.log_loss, weight_limits.supports_mean),
    "brier_score": (od.brier_score, weight_limits.supports_mean),
    "roc_auc": (od.roc_auc, weight_limits.supports_auc),
    "average_precision": (od.average_precision, weight_limits.supports_average_precision),
    "roc": (od.roc, weight_limits.supports_curve),
    "report": (partial(od.report, weight_type="sampling"), weight_limits.supports_curve),
    "reliability": (
        partial(od.reliability, weight_type="sampling"),
        weight_limits.supports_diagnostics,
    ),
    "decompose": (od.decompose, weight_limits.supports_diagnostics),
    "ScoreStream": (update_new_stream, weight_limits.supports_stream),
    **{
        metric.__name__: (partial(threshold_and_count, metric), weight_limits.supports_counts)
        for metric in (od.confusion, od.confusion_matrix)
    },
    **{
        each.__name__: (partial(fit_calibrator, each), weight_limits.supports_curve)
        for each in CALIBRATOR_TYPES
    },
}


def make_weighted_pair(negative_weight, positive_weight):
    weights = np.array([negative_weight, positive_weight], float)
    return Sample(np.array([0, 1]), np.array([0.25, 0.75]), weights)


@example(make_weighted_pair(0, 0))
@example(make_weighted_pair(0, 1))
@example(make_weighted_pair(1, 0))
@example(make_weighted_pair(1e-23, 1e300))
@example(make_weighted_pair(1e-310, 1e-310))
@example(make_weighted_pair(MAX_FLOAT, MAX_FLOAT))
@scale_example_count(0.5)
@given(
    probability_samples().filter(
        lambda sample: (
            not (weight_limits.supports_curve(sample) and weight_limits.supports_stream(sample))
        )
    )
)
def test_unsupported_weights_are_rejected(sample):
    for metric, supports_weights in WEIGHTED_METRICS.values():
        if not supports_weights(sample):
            with raises_from_oddsmith(od.DataError) as raised:
                sample.apply(metric)
            # The error for a class without weight is about `y_true`.
            raised.match("weight" if sample.class_totals.count(0) == 1 else "sample_weight")


curve_samples = (score_samples() | probability_samples()).filter(weight_limits.supports_curve)


def has_countable_weights(sample):
    """Whether frequency weights can be resampled: they are integers, with totals up to 2**53."""
    weights = sample.weights
    return weights is None or (not (weights % 1).any() and max(sample.class_totals) <= 2**53)


def compute_weight_decades(sample):
    """Return log10 of the ratio of the largest weight to the smallest nonzero weight."""
    return 0 if sample.weights is None else np.ptp(np.log10(sample.weights[sample.weights > 0]))


def compute_effective_class_sizes(sample, weight_type):
    if weight_type == "frequency":
        return sample.class_totals
    class_weights = [sample.exact_weights[sample.y == label] for label in (0, 1)]
    return [weights.sum() ** 2 / (weights**2).sum() for weights in class_weights]


@given(curve_samples, weight_types, open_probabilities)
def test_cutoffs_and_areas_of_a_curve_are_valid(sample, weight_type, rate):
    curve = compute_valid(sample, od.roc, weight_type=weight_type)
    assert_valid(curve.hull())
    assert_valid(curve.max_f1())
    assert_valid(curve.max_youden())
    assert_valid(curve.min_cost(od.Costs(fp=rate, fn=1)))
    assert_in_range(curve.partial_auc(rate), 0, rate)
    assert_in_range(curve.partial_auc(rate, standardized=True), -np.inf)

    # These limits are always feasible.
    assert_valid(curve.constrained(min_ppv=rate * curve.precision[1:].max()))
    assert_valid(curve.constrained(max_flagged_fraction=rate))
    assert_valid(curve.constrained(min_sensitivity=rate, max_flagged_fraction=1))
    with raises_from_oddsmith(od.DataError, "min_sensitivity=0.5", "max_flagged_fraction=0"):
        curve.constrained(min_sensitivity=0.5, max_flagged_fraction=0)


@given(curve_samples, weight_types, open_probabilities)
def test_intervals_and_tests_of_a_curve_are_valid(sample, weight_type, level):
    """tests/metrics covers the errors for curves that violate the conditions below."""
    curve = sample.apply(od.roc, weight_type=weight_type)
    is_sampled = sample.weights is not None and weight_type == "sampling"
    assert_valid(curve.auc_interval(level))
    assert_valid(curve.confusion(level).interval("ppv", level))
    if min(compute_effective_class_sizes(sample, weight_type)) > 1 + 1e-12:
        assert_valid(curve.auc_interval(level, method="delong"))
    if is_sampled or has_countable_weights(sample):
        assert_valid(curve.auc_interval(level, method="bootstrap", n_resamples=9))
        # The class totals of a resample must be within the limits too.
        if compute_weight_decades(sample) < 200:
            assert_valid(curve.bootstrap(lambda resample: resample.ks, level=level, n_resamples=9))
    if not is_sampled and has_countable_weights(sample):
        assert_valid(curve.monotonicity())
    if sample.weights is None:
        # One negative suffices for a confidence below `max_fpr`.
        assert_valid(curve.neyman_pearson(level, confidence=max(level / 4, MIN_SUBNORMAL)))


@scale_example_count(0.5)
@given(probability_samples().filter(weight_limits.supports_curve), open_probabilities)
def test_net_benefit_is_in_range(sample, threshold):
    # The lower bound is minus the odds of the largest threshold, 1 - 2**-53.
    assert_in_range(sample.apply(od.roc).net_benefit(threshold), -1e16)


@given(
    probability_samples().filter(weight_limits.supports_diagnostics),
    weight_types,
    st.sampled_from([None, 1, 10]),
)
def test_calibration_diagnostics_are_valid(sample, weight_type, bins):
    compute_valid(sample, od.reliability, bins=bins, weight_type=weight_type)
    for scoring in ("brier", "log_loss"):
        result = compute_valid(sample, od.decompose, scoring=scoring)
        assert_in_range([result.calibration, result.refinement, result.discrimination], 0, np.inf)


@scale_example_count(0.4)
@given(
    probability_samples().filter(weight_limits.supports_curve),
    weight_types,
    st.none() | probabilities,
)
def test_report_is_valid(sample, weight_type, threshold):
    if weight_type == "frequency":
        # With integer frequencies, the report runs the monotonicity test.
        assume(has_countable_weights(sample) or (sample.weights % 1).any())
    report = compute_valid(sample, od.report, weight_type=weight_type, threshold=threshold)
    assert_valid((report.roc, report.auc, report.reliability, report.log_loss))
    assert report.to_dict()


def test_report_rejects_integer_frequencies_that_are_too_large_to_resample():
    with raises_from_oddsmith(od.DataError, "frequency", 'weight_type="sampling"'):
        make_weighted_pair(1e20, 1e20).apply(od.report, weight_type="frequency")


@pytest.mark.parametrize("calibrator_type", CALIBRATOR_TYPES)
@example(
    Sample(np.array([1, 0, 0]), np.array([0.9, 1.5, -1.1]), np.array([1e-200, 5e-324, 1])), [0]
)
@scale_example_count(0.5)
@given(score_samples().filter(weight_limits.supports_curve), st.lists(finite_floats, min_size=1))
def test_calibrators_predict_probabilities(calibrator_type, sample, other_scores):
    queries = np.sort(np.r_[sample.scores, other_scores])
    if calibrator_type is od.Platt:
        # It requires finite scores, and need not converge if the weights have outliers.
        assume(compute_weight_decades(sample) < 100)
        sample = sample._replace(scores=sample.scores.clip(-MAX_FLOAT, MAX_FLOAT))
    calibrator = sample.apply(partial(fit_calibrator, calibrator_type))
    p = calibrator.predict(queries)
    assert_probabilities(p)
    if calibrator_type is od.Isotonic:
        assert_in_range(np.diff(p))
    if calibrator_type is od.LikelihoodRatio:
        assert_in_range([calibrator.ratio(queries), *calibrator.densities(queries)], 0, np.inf)


@scale_example_count(0.5)
@given(score_samples())
def test_decide_equals_comparison(sample):
    assert_equal(od.decide(sample.scores, sample.scores[0]), sample.scores >= sample.scores[0])


@scale_example_count(0.7)
@given(score_samples().filter(lambda sample: np.bincount(sample.y).min() >= 2), open_probabilities)
def test_compare_auc_difference_equals_the_difference_of_aucs(sample, level):
    y, scores, _ = sample
    result = od.compare_auc(y, scores, scores[::-1], level=level)
    assert_valid(result)
    assert_close(result.difference.value, od.roc_auc(y, scores) - od.roc_auc(y, scores[::-1]))


def test_compare_auc_requires_two_rows_per_class():
    with raises_from_oddsmith(od.DataError, "y_true", "DeLong"):
        od.compare_auc([0, 1, 1], [1, 2, 3], [3, 2, 1])


MAX_CONFUSION_TOTAL = 5e307
counts = st.just(0) | st.integers(1, 10**30) | magnitudes
cell_counts = st.fixed_dictionaries(dict.fromkeys(["tp", "fp", "fn", "tn"], counts))


def has_supported_total(cells):
    return sum(map(float, cells.values())) <= MAX_CONFUSION_TOTAL


def divide_exactly(numerator, denominator):
    return float(numerator / denominator) if denominator else np.nan


@given(cell_counts.filter(has_supported_total), magnitudes, magnitudes, probabilities)
def test_rates_and_costs_match_exact_arithmetic(cells, fp_cost, fn_cost, prevalence):
    confusion = od.Confusion(**cells)
    costs = od.Costs(fp=fp_cost, fn=fn_cost)
    tp, fp, fn, tn = to_fractions(cells[name] for name in ("tp", "fp", "fn", "tn"))
    fp_cost, fn_cost = to_fractions([fp_cost, fn_cost])
    total = tp + fp + fn + tn
    assert_close(costs.threshold, divide_exactly(fp_cost, fp_cost + fn_cost))
    assert_close(confusion.accuracy, divide_exactly(tp + tn, total))
    assert_close(confusion.ppv, divide_exactly(tp, tp + fp))
    assert_close(confusion.f1, divide_exactly(2 * tp, 2 * tp + fp + fn))
    assert_close(confusion.fpr, divide_exactly(fp, fp + tn))
    assert_close(confusion.cost(costs), divide_exactly(fp * fp_cost + fn * fn_cost, total))
    for name in ("sensitivity", "f1", "balanced_accuracy", "lr_positive", "lr_negative"):
        assert_valid(confusion.interval(name, weight_type="frequency"))
    if tp + fn > 0 and fp + tn > 0:
        assert_valid(confusion.at_prevalence(prevalence))


@scale_example_count(0.2)
@given(cell_counts.filter(lambda cells: not has_supported_total(cells)))
def test_confusion_rejects_an_unsupported_total(cells):
    with raises_from_oddsmith(ValueError, MAX_CONFUSION_TOTAL):
        od.Confusion(**cells)


def test_at_prevalence_requires_both_classes():
    with raises_from_oddsmith(od.DataError, "at_prevalence"):
        od.Confusion(tp=1e300, fp=0, fn=MIN_SUBNORMAL, tn=0).at_prevalence(0.5)


@given(st.tuples(*[st.just(0) | st.integers(1, 10**30) | st.floats(1e-30, 1e100)] * 4))
def test_mcc_interval_is_valid(cells):
    tp, fp, fn, tn = cells
    assert_valid(od.Confusion(tp=tp, fp=fp, fn=fn, tn=tn).interval("mcc", weight_type="frequency"))


@pytest.mark.parametrize(("tp", "other"), [(1e300, 1e-300), (MIN_SUBNORMAL, MIN_SUBNORMAL)])
def test_mcc_interval_rejects_counts_that_overflow_its_variance(tp, other):
    with raises_from_oddsmith(od.DataError, "mcc", "f1"):
        od.Confusion(tp=tp, fp=other, fn=other, tn=other).interval("mcc", weight_type="frequency")


@given(probabilities, open_probabilities, open_probabilities)
def test_shift_prevalence_matches_exact_arithmetic(p, old, new):
    exact_p, exact_old, exact_new = to_fractions([p, old, new])
    positive = exact_p * exact_new / exact_old
    negative = (1 - exact_p) * (1 - exact_new) / (1 - exact_old)
    expected = divide_exactly(positive, positive + negative)
    assert_close(od.shift_prevalence(p, old, new), expected)
    assert_close(od.shift_prevalence([[1 - p, p]], [1 - old, old], [1 - new, new])[0, 1], expected)


@given(probabilities, st.tuples(*[finite_floats] * 4))
def test_decide_by_cost_minimizes_the_exact_expected_cost(p, costs):
    expected_costs = to_fractions([1 - p, p]) @ to_fractions(costs).reshape(2, 2)
    (decision,) = od.decide_by_cost([[1 - p, p]], np.reshape(costs, (2, 2)))
    tolerance = max(map(abs, costs)) * 1e-15 + 1e-320
    assert expected_costs[decision] - expected_costs.min() <= tolerance


MAX_BINORMAL_PARAMETER = 1e150
binormal_means = finite_floats.map(
    lambda mean: np.clip(mean, -MAX_BINORMAL_PARAMETER, MAX_BINORMAL_PARAMETER)
)
binormal_sds = magnitudes.map(
    lambda sd: np.clip(sd, 1 / MAX_BINORMAL_PARAMETER, MAX_BINORMAL_PARAMETER)
)


@given(
    st.builds(od.Binormal, binormal_means, binormal_sds, binormal_means, binormal_sds),
    probabilities,
    finite_floats,
)
def test_binormal_results_are_in_range(model, fpr, score):
    assert_valid(model)
    assert_in_range(model.tpr(fpr))
    assert_in_range(model.likelihood_ratio(score), 0, np.inf)


def has_binormal_moments(sample):
    """Whether each class's spread and magnitude are well within the limits of `Binormal`."""
    class_scores = [sample.scores[sample.y == label] for label in (0, 1)]
    max_abs = abs(sample.scores).max()
    return max_abs <= 1e149 and min(map(np.ptp, class_scores)) >= max(max_abs, 1) * 1e-140


@scale_example_count(0.3)
@given(score_samples().filter(has_binormal_moments))
def test_binormal_from_scores_is_valid(sample):
    assert_valid(od.Binormal.from_scores(sample.y, sample.scores))


@pytest.mark.parametrize(
    "scores",
    [
        [1, 1, 2, 3],
        [0, MIN_SUBNORMAL, 0, MIN_SUBNORMAL],
        [1e-160, 2e-160, 1, 2],
        [1, 2, 1e160, 2e160],
        [-MAX_FLOAT, MAX_FLOAT, 1, 2],
        [1, 2, 3, np.inf],
    ],
    ids=["constant", "subnormal", "tiny_sd", "huge_mean", "huge_sd", "infinite"],
)
def test_binormal_from_scores_rejects_moments_outside_the_limits(scores):
    with raises_from_oddsmith(od.DataError, "y_score"):
        od.Binormal.from_scores([0, 0, 1, 1], scores)
