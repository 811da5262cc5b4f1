"""The contours and regions of `plot.boundary` match the predictions of the model."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import raises_naming
from matplotlib.contour import ContourSet
from plot_helpers import create_axes, find_line, get_legend_labels, render_axes
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od
from oddsmith import plot

GRID_RESOLUTION = 60
X, Y = generate_blobs(200, 2, 2)
# matplotlib hides a label that starts with "_", and "$ok^$" is invalid mathtext.
STRING_Y = np.array(["_late", "$ok^$"])[Y]
MULTICLASS_X, MULTICLASS_Y = generate_blobs(201, 4, 3)


class SpyClassifier:
    """Has no `predict_proba`, and records the last argument of `predict`."""

    def predict(self, X):
        self.last_X = X
        return np.arange(len(X)) * 2 // len(X)


def plot_boundary(model, X, y, *args, **options):
    return plot.boundary(
        model, X, y, *args, resolution=GRID_RESOLUTION, ax=create_axes(), **options
    )


def get_contour_points(ax, label_prefix):
    points = find_line(ax, label_prefix).get_xydata()
    points = points[~np.isnan(points[:, 0])]
    assert len(points) > 20
    return points


def find_region_indices(ax, points):
    """Return the index of the filled region that contains each point."""
    regions = [artist.get_paths()[0] for artist in ax.collections if isinstance(artist, ContourSet)]
    return np.argmax([region.contains_points(points) for region in regions], axis=0)


def compute_cell_size(ax):
    """Return the width and height of a grid cell."""
    return np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1) / (GRID_RESOLUTION - 1)


@pytest.mark.parametrize("model_class", [od.LDA, LogisticRegression], ids=["oddsmith", "sklearn"])
def test_each_contour_is_at_its_probability_threshold(model_class):
    model = model_class().fit(X, STRING_Y)
    thresholds = (0.5, 0.2, od.Costs(fp=7, fn=3))
    ax = render_axes(plot_boundary(model, X, STRING_Y, thresholds, pos_label="$ok^$"))
    assert get_legend_labels(ax)[:2] == ["$ok^$", "_late"]
    assert len(get_legend_labels(ax)) == 5
    for probability in (0.5, 0.2, 0.7):
        points = get_contour_points(ax, f"P($ok^$) = {probability}")
        assert_close(model.predict_proba(points)[:, 0], probability, 1e-8)


def test_regions_of_decision_rule_use_its_threshold():
    rule = od.DecisionRule(od.LDA(), od.Costs(fp=1, fn=3), pos_label="$ok^$").fit(X, STRING_Y)
    ax = plot_boundary(rule, X, STRING_Y)
    assert_close(rule.probability(get_contour_points(ax, "Decision"), "$ok^$"), 0.25, 1e-8)
    assert_close(rule.probability(get_contour_points(ax, "P($ok^$)"), "$ok^$"), 0.5, 1e-8)
    assert_equal(rule.classes_[find_region_indices(ax, X)], rule.predict(X))


@pytest.mark.parametrize(
    ("threshold", "expected_x"),
    [(0.3, -1), (od.Cutoff(0.3, False, None), 1)],
    ids=["inclusive", "exclusive"],
)
def test_probability_equal_to_threshold_is_positive_only_if_inclusive(threshold, expected_x):
    class StepClassifier(SpyClassifier):
        def predict_proba(self, X):
            p = np.select([X[:, 0] < -1, X[:, 0] < 1], [0, 0.3], 1)
            return np.c_[1 - p, p]

    ax = plot_boundary(StepClassifier(), X, Y, threshold)
    assert abs(get_contour_points(ax, "P(1)")[:, 0] - expected_x).max() < compute_cell_size(ax)[0]


def test_cutoff_without_positive_predictions_has_no_contour():
    cutoff = od.roc([1, 0], [0.2, 0.8]).constrained(max_fpr=0)
    ax = plot_boundary(od.LDA().fit(X, Y), X, Y, cutoff)
    assert get_legend_labels(ax)[2:] == ["Decision boundary", "P(1) = 1 (not in view)"]


def test_boundary_without_predict_proba_is_accurate_to_one_cell():
    model = RidgeClassifier().fit(X, Y)
    ax = plot_boundary(model, X, Y)
    scores = model.decision_function(get_contour_points(ax, "Decision"))
    assert abs(scores).max() < abs(model.coef_) @ compute_cell_size(ax)


def test_multiclass_slice_fixes_other_columns_at_medians():
    model = od.LDA().fit(MULTICLASS_X, MULTICLASS_Y)
    ax = plot_boundary(model, MULTICLASS_X, MULTICLASS_Y, columns=(3, 1))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Column 3", "Column 1")
    assert "typical" in ax.get_legend().get_title().get_text()

    def predict_slice_proba(points):
        queries = np.tile(np.median(MULTICLASS_X, axis=0), (len(points), 1))
        queries[:, [3, 1]] = points
        return model.predict_proba(queries)

    contour_proba = predict_slice_proba(get_contour_points(ax, "P(any class)"))
    assert_close(abs(contour_proba - 0.5).min(axis=1), 0, 0.01)
    points = MULTICLASS_X[:, [3, 1]]
    points = points[predict_slice_proba(points).max(axis=1) > 0.5]
    assert_equal(find_region_indices(ax, points), predict_slice_proba(points).argmax(axis=1))


def test_frame_columns_are_matched_to_model_by_name():
    frame = pd.DataFrame(MULTICLASS_X, columns=["$a^$", "b", "c", "d"])
    model = LogisticRegression().fit(frame, MULTICLASS_Y)
    reordered = frame[["d", "b", "c", "$a^$"]].assign(note="x").set_index(np.arange(201)[::-1])
    ax = render_axes(plot_boundary(model, reordered, MULTICLASS_Y, columns=(3, "b")))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$a^$", "b")
    expected = get_contour_points(plot_boundary(model, frame, MULTICLASS_Y), "Decision")
    assert_equal(get_contour_points(ax, "Decision"), expected)


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas],
    ids=["pandas", "polars", "arrow"],
)
def test_fixed_columns_keep_dtype_and_ignore_missing_values(convert):
    frame = pd.DataFrame(
        {
            "town": [None, None, None, "b", "a", "a"],
            "x": [0, 1, 2, 3, 4, 5],
            "grade": pd.Categorical(list("uvvwwv")),
            "y": [np.nan, 1, 2, 3, 4, 5.5],
            "age": [np.nan, np.nan, np.nan, 9, 1, 2],
            "owner": [False, True, True, True, True, False],
        }
    )
    converted = convert(frame)
    spy = SpyClassifier()
    ax = plot_boundary(spy, converted, [0, 0, 0, 1, 1, 1])
    assert type(spy.last_X) is type(converted)
    grid = spy.last_X if convert is pd.DataFrame else spy.last_X.to_pandas()
    assert list(grid) == list(frame)
    assert grid["grade"].dtype.name == "category"
    assert grid["owner"].dtype.name == "bool"
    fixed_values = grid.drop(columns=["x", "y"]).drop_duplicates()
    assert fixed_values.to_numpy().tolist() == [["a", "v", 2, True]]
    assert grid["x"].nunique() == GRID_RESOLUTION
    assert get_legend_labels(ax)[0] == "0 (2 of 3 rows)"


@pytest.mark.parametrize(
    "convert",
    [np.array, np.ndarray.tolist, pd.DataFrame, lambda X: X.astype(object)],
    ids=["array", "list", "pandas", "object-array"],
)
def test_grid_is_not_rounded_for_integer_input(convert):
    integer_X = np.round(X * 3).astype(int)
    model = od.LDA().fit(integer_X, Y)
    ax = plot_boundary(model, convert(integer_X), Y)
    assert_close(model.predict_proba(get_contour_points(ax, "P(1)")), 0.5, 1e-8)


def test_minority_class_is_not_subsampled_and_has_higher_zorder():
    X = np.random.default_rng(0).normal(size=(9000, 2))
    y = np.arange(9000) >= 20
    ax = plot_boundary(od.LDA().fit(X, y), X, y)
    expected_labels = ["False", "True (1,500 of 8,980 rows)", "P(True) = 0.5 (not in view)"]
    assert get_legend_labels(ax) == expected_labels
    minority_scatter, majority_scatter = ax.collections[-2:]
    assert_equal(minority_scatter.get_offsets(), X[:20])
    assert minority_scatter.get_zorder() > majority_scatter.get_zorder()


@pytest.mark.parametrize(
    ("model", "options", "error_type", "facts"),
    [
        (od.LDA(), {}, od.NotFittedError, ["LDA", "fit"]),
        (od.LDA, {}, ValueError, ["model", "predict", "LDA"]),
        (SpyClassifier(), {"thresholds": 0.2}, ValueError, ["predict_proba", "SpyClassifier"]),
        (SpyClassifier(), {"thresholds": [1.5]}, ValueError, ["thresholds", 1.5]),
        (SpyClassifier(), {"columns": (0, 2)}, ValueError, ["columns", 2, "0, 1"]),
        (SpyClassifier(), {"columns": (1, -1)}, ValueError, ["columns", "(1, -1)"]),
    ],
)
def test_boundary_plot_rejects_invalid_model_or_options(model, options, error_type, facts):
    with raises_naming(error_type, *facts):
        plot_boundary(model, X, Y, **options)


@pytest.mark.parametrize(
    ("X", "y", "facts"),
    [
        (X, Y[1:], ["X", 200, "y", 199]),
        (X[:, :1], Y, ["X", "numeric", 1]),
        (X * [1, np.nan], Y, ["X", "column 1", "columns"]),
    ],
    ids=["length-mismatch", "single-column", "all-nan-column"],
)
def test_boundary_plot_rejects_invalid_data(X, y, facts):
    with raises_naming(od.DataError, *facts):
        plot_boundary(SpyClassifier(), X, y)


def test_boundary_plot_rejects_labels_unknown_to_model():
    with raises_naming(od.DataError, "y", "'$ok^$'", "0, 1"):
        plot_boundary(od.LDA().fit(X, Y), X, STRING_Y)


def test_threshold_with_string_labels_requires_pos_label():
    with raises_naming(od.DataError, "pos_label", "'$ok^$'", "'_late'"):
        plot_boundary(od.LDA().fit(X, STRING_Y), X, STRING_Y, 0.2)
