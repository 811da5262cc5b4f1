"""The terms that a `SeparationWarning` names, and the method that the summary reports."""

import pickle
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from assertions import assert_names, warns_naming
from logistic_helpers import OVERLAPPING_Y, THREE_CLASS_X, THREE_CLASS_Y, fit_without_warning
from support import TINY_X, TINY_Y

import oddsmith as od

VERSION_1_DIRECTORY = Path(__file__).parents[2] / "files" / "logistic_version_1"


def make_overlapping_frame(class_count=2, feature_count=4):
    """Return a frame and y. No column separates the classes, although "c0" is predictive."""
    rng = np.random.default_rng(0)
    y = np.arange(600) % class_count
    frame = pd.DataFrame(rng.standard_normal((600, feature_count))).add_prefix("c")
    return frame.assign(c0=frame["c0"] + 1.5 * y, shop=rng.choice(list("abc"), 600)), y


def find_separating_terms(X, y, sample_weight=None, **params):
    """Fit a model, and return the column and level names that its `SeparationWarning` quotes."""
    with pytest.warns(od.SeparationWarning) as records:
        od.LogisticRegression(**params).fit(X, y, sample_weight)
    return re.findall(r"'([\w=]+)'", str(records[0].message))


@pytest.mark.parametrize("class_count", [2, 3, 5])
@pytest.mark.parametrize("is_complete", [True, False])
@pytest.mark.parametrize("scale", [1, -1e-9])
def test_warning_names_only_separating_column(class_count, is_complete, scale):
    frame, y = make_overlapping_frame(class_count)
    leak = y + np.arange(600) / 1000 if is_complete else (y == 1) * (np.arange(600) < 30)
    assert find_separating_terms(frame.assign(leak=scale * leak), y) == ["leak"]


def test_warning_uses_term_names_for_array_columns():
    frame, y = make_overlapping_frame()
    assert find_separating_terms(np.c_[frame["c1"], y, frame["c2"], -y], y) == ["x1", "x3"]


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("level", ["a", "c"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_warning_names_level_that_lacks_one_class(class_count, level, fit_intercept):
    frame, y = make_overlapping_frame(class_count)
    is_included = (frame["shop"] != level) | (y != 1)
    expected = [f"shop={level}"]
    params = {"fit_intercept": fit_intercept}
    assert find_separating_terms(frame[is_included], y[is_included], **params) == expected
    assert find_separating_terms(frame, y, is_included.astype(float), **params) == expected


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("is_complete", [True, False])
@pytest.mark.parametrize("feature_count", [4, 30])
def test_warning_names_only_columns_of_separating_combination(
    class_count, is_complete, feature_count
):
    frame, y = make_overlapping_frame(class_count, feature_count)
    margin = (y == 1) * (1 if is_complete else np.arange(600) < 60)
    frame["debit"] = frame["c2"] - frame["c3"] + 0.1 * margin
    assert find_separating_terms(frame, y) == ["c2", "c3", "debit"]


def test_warning_names_categorical_column_of_separating_combination():
    frame, _ = make_overlapping_frame()
    y = frame["c1"] > frame["shop"].map({"a": -1, "b": 0, "c": 1})
    assert find_separating_terms(frame, y) == ["c1", "shop"]


def test_warning_without_intercept_names_only_column_that_separates_at_zero():
    frame, y = make_overlapping_frame()
    frame = frame.drop(columns="shop").assign(offset=y + 5.0, signed=y - 0.5)
    assert find_separating_terms(frame, y, fit_intercept=False) == ["signed"]


def test_warning_truncates_long_lists_of_columns_and_levels():
    y = np.arange(60) % 2
    numeric_columns = {f"leak{j}": y * (j + 1) for j in range(20)}
    text_columns = {f"id{j}": [f"v{i // 2}_{i % 2}" for i in range(60)] for j in range(6)}
    # The message lists 8 of the 20 numeric columns, and 5 of the 60 levels of a text column.
    with warns_naming(od.SeparationWarning, "'leak0'", 12, "'id0=v0_0'", 55, "'id5'") as records:
        od.LogisticRegression().fit(pd.DataFrame(numeric_columns | text_columns), y)
    assert len(str(records[0].message)) < 900


class MethodCase(NamedTuple):
    fit_arguments: tuple
    params: dict
    method: str
    footer_facts: list[str]
    """Terms that `str(summary)` must contain below its table."""


# Each key is also the name of a file in VERSION_1_DIRECTORY.
METHOD_CASES = {
    "mle": MethodCase((TINY_X, OVERLAPPING_Y), {}, "mle", []),
    "requested_firth": MethodCase((TINY_X, OVERLAPPING_Y), {"firth": True}, "firth", ["Firth"]),
    "separated": MethodCase((TINY_X, TINY_Y), {}, "firth", ["Firth", "separated"]),
    "two_classes_with_weight": MethodCase(
        (TINY_X, [0, 0, 0, 1, 1, 2], [1] * 5 + [0]), {}, "firth", ["Firth"]
    ),
    "three_separated_classes": MethodCase(
        (THREE_CLASS_X, THREE_CLASS_Y), {}, "penalized", ["l2=1", "separated"]
    ),
    "l1": MethodCase((TINY_X, TINY_Y), {"l1": 1}, "penalized", ["l1"]),
    "l2": MethodCase((TINY_X, OVERLAPPING_Y), {"l2": 1}, "penalized", ["l2"]),
    "l2_without_class_0": MethodCase(
        (TINY_X, [0, 1, 2, 1, 2, 2], [0] + [1] * 5), {"l2": 1}, "penalized", ["l2"]
    ),
}


@pytest.mark.parametrize("case", METHOD_CASES.values(), ids=METHOD_CASES)
def test_summary_reports_fitted_method_after_set_params_and_serialization(case, tmp_path):
    model = fit_without_warning(*case.fit_arguments, **case.params)
    model.set_params(firth=not model.firth, l1=0, l2=float(not model.l2))
    od.save(model, tmp_path / "model.odd")
    for instance in (model, od.load(tmp_path / "model.odd"), pickle.loads(pickle.dumps(model))):
        summary = instance.summary()
        assert summary.method == case.method
        table_line_count = 1 + len(summary.table()["term"])
        footer = "\n".join(str(summary).splitlines()[table_line_count:])
        assert bool(footer) == (case.method != "mle")
        assert_names(footer, *case.footer_facts)


def test_method_is_inferred_for_version_1_files():
    """Release 0.1.0 wrote these files from `METHOD_CASES`."""
    expected = {name: case.method for name, case in METHOD_CASES.items()}
    expected["l2_with_changed_params"] = "penalized"  # Saved after set_params(l2=0, firth=True).
    paths = VERSION_1_DIRECTORY.glob("*.odd")
    assert {path.stem: od.load(path).summary().method for path in paths} == expected
