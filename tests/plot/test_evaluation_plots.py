"""The data that the plots of curves, scores, confusion matrices and tuning results display."""

import numpy as np
import pytest
from plot_helpers import create_axes, find_line, get_legend_labels, render_axes
from probability_samples import sample_predictions
from support import TINY_X, assert_close, assert_equal

import oddsmith as od
from oddsmith import plot
from oddsmith._metrics.downsampling import MAX_RELATIVE_ERROR, downsample_curve
from oddsmith._metrics.roc import get_counts

Y = np.array([0, 0, 1, 0, 1, 1])
P = np.array([0.1, 0.4, 0.4, 0.6, 0.8, 0.9])
CURVE = od.roc(Y, P)


def evaluate_step_line(line, x):
    """Return the rendered y coordinate at `x` of a line with a step draw style."""
    vertices = line.get_path().vertices
    starts, ends = vertices[:-1], vertices[1:]
    (segment_index,) = np.flatnonzero((starts[:, 0] - x) * (ends[:, 0] - x) < 0)
    return starts[segment_index, 1]


def test_roc_draws_tied_scores_as_diagonal_segment():
    points = find_line(plot.roc(CURVE, ax=create_axes()), "AUC").get_xydata()
    assert_close(points * 3, [[0, 0], [0, 1], [0, 2], [1, 2], [2, 3], [3, 3]])


@pytest.mark.parametrize("scenario", ["balanced", "rare", "tied", "weighted"])
def test_roc_downsampling_error_is_within_tolerance(scenario):
    y, p = sample_predictions(300_000, mean=-8 if scenario == "rare" else 0)
    if scenario == "tied":
        p[(p > 0.3) & (p < 0.6)] = 0.5
    weights = np.random.default_rng(1).lognormal(0, 3, len(y)) if scenario == "weighted" else None
    curve = od.roc(y, p, sample_weight=weights)
    point_count = len(curve.thresholds)
    indices = downsample_curve(get_counts(curve))
    assert len(indices) < point_count / 4
    preceding_indices = indices[np.searchsorted(indices, np.arange(1, point_count), "right") - 1]
    for rates in (curve.fpr, curve.tpr, curve.precision):
        assert abs(rates[1:] - rates[preceding_indices]).max() <= MAX_RELATIVE_ERROR
    fpr, tpr = find_line(plot.roc(curve, ax=create_axes()), "AUC").get_data()
    assert_close(np.trapezoid(tpr, fpr), curve.auc, 1e-5)


def test_precision_recall_area_equals_average_precision():
    curve = od.roc(Y, P, sample_weight=[1, 2, 3, 4, 5, 6])
    ax = plot.precision_recall(curve, ax=create_axes())
    recall, precision = find_line(ax, "Average").get_path().vertices.T
    assert_close(np.trapezoid(precision, recall), curve.average_precision)
    weighted_prevalence = 14 / 21
    assert_close(find_line(ax, "Chance").get_ydata(), weighted_prevalence)


@pytest.mark.parametrize(
    "scores", [P, [-np.inf, 0.4, 0.4, np.inf, 0.8, 1.7e308]], ids=["probabilities", "extreme"]
)
def test_threshold_plot_rates_match_confusion(scores):
    curve = od.roc(Y, scores)
    ax = render_axes(plot.thresholds(curve, ax=create_axes()))
    for threshold in np.linspace(*ax.get_xlim(), 10):
        for label in ("Sensitivity", "Specificity", "PPV", "Accuracy"):
            expected = getattr(curve.confusion(threshold), label.lower())
            assert_close(evaluate_step_line(find_line(ax, label), threshold), expected)


def test_decision_curve_matches_net_benefit_formula():
    ax = plot.decision_curve(CURVE, ax=create_axes())
    thresholds, net_benefit = find_line(ax, "Model").get_data()
    predicted = thresholds[:, None] <= P
    tp, fp = predicted @ Y, predicted @ (1 - Y)
    assert_close(net_benefit, (tp - fp * thresholds / (1 - thresholds)) / len(Y))
    thresholds, net_benefit = find_line(ax, "Flag all").get_data()
    assert_close(net_benefit, 0.5 - 0.5 * thresholds / (1 - thresholds))


def test_decision_curve_of_stream_is_exact_at_plotted_thresholds():
    y, p = sample_predictions(5000, mean=-1)
    ax = plot.decision_curve(od.ScoreStream().update(y, p).roc(), ax=create_axes())
    thresholds, net_benefit = find_line(ax, "Model").get_data()
    assert_close(net_benefit, od.roc(y, p).net_benefit(thresholds))


def test_axis_scales_adapt_to_low_prevalence():
    y, p = sample_predictions(50_000, mean=-8)
    assert plot.decision_curve(od.roc(y, p), ax=create_axes()).get_ylim()[1] < 2 * y.mean()
    assert render_axes(plot.reliability(y, p, ax=create_axes())).get_xscale() == "symlog"


@pytest.mark.parametrize("decimals", [2, 15])
def test_score_histograms_show_weighted_fractions_of_each_class(decimals):
    y, p = sample_predictions(2000)
    p = p.round(decimals)
    weights = np.arange(len(y)) % 3 + 1
    labels = np.where(y, "_a", "$b$")
    ax = render_axes(
        plot.scores(labels, p, pos_label="_a", sample_weight=weights, ax=create_axes())
    )
    assert get_legend_labels(ax) == ["$b$", "_a"]
    for histogram, is_in_class in zip(ax.patches, (~y, y), strict=True):
        fractions, edges, _ = histogram.get_data()
        bin_weights, _ = np.histogram(p[is_in_class], edges, weights=weights[is_in_class])
        assert_close(fractions, bin_weights / weights[is_in_class].sum())
        assert_close(fractions.sum(), 1)
        assert edges[-1] < 1.006


def test_score_histogram_of_uniform_integers_is_flat():
    ax = plot.scores(np.arange(202) % 2, np.arange(101).repeat(2), ax=create_axes())
    fractions = ax.patches[0].get_data().values
    assert_close(fractions[:-1], fractions[0])


def test_scores_with_few_distinct_values_are_drawn_as_stems():
    ax = plot.scores([0, 0, 0, 0, 1, 1], [0, 0, 0, 0.01, 0.01, 1], ax=create_axes())
    assert_close(find_line(ax, "0").get_xydata(), [[0, 0.75], [0.01, 0.25]])
    assert_close(find_line(ax, "1").get_xydata(), [[0.01, 0.5], [1, 0.5]])


def test_outlier_scores_are_counted_in_legend_and_excluded_from_axis_limits():
    scores = np.linspace(0, 1, 400)
    scores[:20:2] = -np.inf
    scores[1] = 1e9
    ax = render_axes(plot.scores(np.arange(400) % 2, scores, ax=create_axes()))
    assert get_legend_labels(ax) == ["0 (5% below the axis)", "1 (0.5% above the axis)"]
    assert ax.get_xlim()[1] < 1.1


@pytest.mark.parametrize(
    "scores",
    [[3] * 6, [-np.inf, -np.inf, 0, 0, np.inf, np.inf], P * 1e-300, P * 1e300],
    ids=["constant", "infinite", "near-underflow", "near-overflow"],
)
def test_axis_limits_are_finite_for_degenerate_scores(scores):
    for ax in (
        plot.scores(Y, scores, ax=create_axes()),
        plot.likelihood_ratio(Y, scores, ax=create_axes()),
        plot.thresholds(od.roc(Y, scores), ax=create_axes()),
    ):
        left, right = ax.get_xlim()
        assert -np.inf < left < scores[2] < right < np.inf


def test_likelihood_ratio_plot_matches_calibrator_and_shades_decreasing_ranges():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.3
    scores = rng.normal(y, 1 + 2 * y)
    ax = plot.likelihood_ratio(y, scores, ax=create_axes())
    x, ratios = find_line(ax, "One class").get_data()
    assert_close(ratios, od.LikelihoodRatio().fit(scores, y).ratio(x))
    is_outside_negative_range = (x < scores[~y].min()) | (x > scores[~y].max())
    assert_equal(np.isnan(find_line(ax, "Kernel").get_ydata()), is_outside_negative_range)
    shaded_ranges = [(span.get_x(), span.get_x() + span.get_width()) for span in ax.patches]
    assert_close(shaded_ranges, od.roc(y, scores).monotonicity().dips)


def test_likelihood_ratio_plot_of_monotonic_score_has_no_shading():
    assert not plot.likelihood_ratio(*sample_predictions(2000), ax=create_axes()).patches


def test_reliability_plot_matches_bins_and_intervals():
    y, p = sample_predictions(500)
    options = {"bins": 5, "sample_weight": 1 + p, "weight_type": "sampling"}
    ax = plot.reliability(y, p, ax=create_axes(), **options)
    expected = od.reliability(y, p, **options)
    assert_equal(find_line(ax, "Mean gap").get_data(), [expected.predicted, expected.observed])
    interval_segments = np.array(ax.collections[0].get_segments())
    assert_equal(interval_segments[..., 1].T, [expected.low, expected.high])


def test_reliability_plot_without_positives_has_linear_scale():
    assert (
        render_axes(plot.reliability([0, 0], [0.2, 0.4], ax=create_axes())).get_xscale() == "linear"
    )


def test_confusion_plot_normalizes_rows_of_true_classes():
    ax = plot.confusion(od.Confusion(tp=1, fp=2, fn=3, tn=99_998), ax=create_axes())
    cell_texts = {text.get_position(): text.get_text().split() for text in ax.texts}
    assert cell_texts[0, 0] == ["99,998", "99.998%"]
    assert cell_texts[0, 1] == ["3", "75%"]
    assert_close(ax.images[0].get_array(), [[0.99998, 0.00002], [0.75, 0.25]])


def test_confusion_plot_masks_class_without_rows():
    matrix = od.confusion_matrix(["$^$", "b"], ["b", "b"], labels=["b", "$^$", "_c"])
    ax = render_axes(plot.confusion(matrix, ax=create_axes()))
    assert [text.get_text() for text in ax.get_yticklabels()] == ["b", "$^$", "_c"]
    assert_equal(ax.images[0].get_array().mask.all(axis=1), [False, False, True])
    assert ax.texts[-1].get_text() == "0"


def test_confusion_plot_of_many_classes_uses_colorbar_instead_of_cell_text():
    ax = plot.confusion(od.confusion_matrix(range(100), range(100)), ax=create_axes())
    assert len(ax.texts) == 0
    assert len(ax.get_xticks()) == 25
    assert len(ax.figure.axes) == 2


def test_tuning_plot_sorts_k_and_marks_infinite_and_best_scores():
    tuning = od.tune_k(TINY_X, [0, 1, 0, 1, 0, 1], k=[5, 1, 3], smoothing=0)
    ax = render_axes(plot.tuning(tuning, ax=create_axes()))
    assert_equal(ax.lines[0].get_data(), [[1, 3, 5], tuning.scores[[1, 2, 0]]])
    assert_equal(find_line(ax, "Infinite").get_xdata(), [1])
    assert_equal(find_line(ax, "Best").get_xydata(), [[tuning.best_k, tuning.scores.min()]])
