"""A categorical column with many levels gives the estimates of a dense fit at linear cost."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming, warns_naming
from logistic_helpers import fit_without_warning
from scipy.special import expit
from support import assert_close, assert_relatively_close

import oddsmith as od


def make_frame(row_count, level_count, class_count=2, slope=0.5):
    """Return a frame whose column "zip" has `level_count` levels, y, and the codes of "zip"."""
    rng = np.random.default_rng(0)
    codes = rng.permutation(row_count) % level_count
    x, z = rng.standard_normal((2, row_count))
    scores = slope * np.outer(x - z, range(class_count))
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    shops = rng.choice(list("abc"), row_count)
    zip_codes = [f"z{code:05}" for code in codes]
    return pd.DataFrame({"zip": zip_codes, "x": x, "shop": shops, "z": 1e3 * z + 1e5}), y, codes


def encode_dummies(frame, terms):
    """Return the numeric matrix of `terms`, which is fitted with a dense Hessian."""
    return pd.get_dummies(frame, prefix_sep="=")[terms].to_numpy(float)


COLUMN_FACTORIES = {
    "none": lambda frame, codes: {},
    "nested-factor": lambda frame, codes: {"state": np.array(list("pqrst"))[codes % 5]},
    "constant-within-levels": lambda frame, codes: {"income": 50 + np.sin(codes)},
    "nearly-constant-within-levels": lambda frame, codes: {
        "start": 1e4 * np.sin(codes) + np.cos(frame.index),
        "end": 1e4 * np.sin(codes) + np.cos(frame.index) + frame["x"],
    },
    "duplicate-factor": lambda frame, codes: {"town": frame["zip"] + " town"},
    "sum-and-constant": lambda frame, codes: {"sum": frame["x"] + frame["z"], "one": 1.0},
    "powers": lambda frame, codes: {f"year{k}": (1990.0 + frame.index % 31) ** k for k in (1, 2)},
    "outlier": lambda frame, codes: {"x": frame["x"].mask(frame.index == 0, 1e9)},
    "sentinel-in-one-level": lambda frame, codes: {"x": frame["x"].mask(codes == 3, 999_999)},
}


@pytest.mark.parametrize("make_columns", COLUMN_FACTORIES.values(), ids=COLUMN_FACTORIES)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("row_count", "level_count", "class_count", "method"),
    [(400, 66, 2, "firth"), (1600, 66, 2, "mle"), (1600, 44, 3, "mle")],
)
def test_summary_matches_dummy_encoding(
    row_count, level_count, class_count, method, fit_intercept, make_columns
):
    frame, y, codes = make_frame(row_count, level_count, class_count)
    frame = frame.assign(**make_columns(frame, codes))
    if method == "firth":
        y[codes == 5] = 1  # A level with a single class causes separation.
    weights = 1 + np.arange(row_count) % 3
    model = fit_without_warning(frame, y, weights, fit_intercept=fit_intercept)
    dummies = encode_dummies(frame, model.terms_)
    reference = fit_without_warning(dummies, y, weights, fit_intercept=fit_intercept)
    assert model.summary().method == method
    assert_close(model.predict_proba(frame), reference.predict_proba(dummies), 1e-7)
    assert_close(model.summary().z, reference.summary().z, 1e-5)
    assert_relatively_close(model.summary().se, reference.summary().se, 1e-5)


@pytest.mark.parametrize("penalties", [{"l2": 0.1}, {"l1": 1}, {"l1": 1, "l2": 1}], ids=str)
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("column_names", [["zip"], ["shop", "x", "zip"]], ids=str)
def test_penalized_fit_matches_dummy_encoding(column_names, class_count, penalties):
    frame, y, _ = make_frame(600, 110, class_count)
    model = od.LogisticRegression(**penalties).fit(frame[column_names], y)
    dummies = encode_dummies(frame, model.terms_)
    expected = od.LogisticRegression(**penalties).fit(dummies, y).predict_proba(dummies)
    assert_close(model.predict_proba(frame[column_names]), expected, 1e-8)


@pytest.mark.parametrize(("level_count", "class_count"), [(66, 2), (44, 3)])
@pytest.mark.parametrize("l2", [0, 1e-15])
def test_qr_newton_fit_matches_dummy_encoding(level_count, class_count, l2):
    """An outlier in two columns makes the Hessian too ill-conditioned for a Cholesky factor."""
    frame, y, _ = make_frame(1600, level_count, class_count)
    frame.loc[[0, 1], ["x", "z"]] = 1e9
    y[:2] = [0, 1]
    model = od.LogisticRegression(l2=l2).fit(frame, y)
    dummies = encode_dummies(frame, model.terms_)
    reference = od.LogisticRegression(l2=l2).fit(dummies, y)
    assert_close(model.predict_proba(frame[2:]), reference.predict_proba(dummies[2:]), 1e-7)
    assert_relatively_close(model.summary().se, reference.summary().se, 1e-5)


# Peak resident memory never decreases, so it is measured in a new process.
PEAK_MEMORY_SCRIPT = """
import re
from pathlib import Path

import numpy as np
import pandas as pd

import oddsmith as od

def read_peak_kilobytes():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

rng = np.random.default_rng(0)
frame = pd.DataFrame({"zip": [f"z{code}" for code in rng.integers(2000, size=20_000)]})
frame["x"] = rng.standard_normal(20_000)
model = od.LogisticRegression()
initial_kilobytes = read_peak_kilobytes()
model.fit(frame, rng.random(20_000) < 0.3)
assert model.separated_
assert model.summary().se.min() > 0
print(read_peak_kilobytes() - initial_kilobytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_fit_of_2000_levels_uses_less_memory_than_dense_hessian():
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT]
    peak_kilobytes = int(subprocess.run(command, capture_output=True, check=True).stdout)
    hessian_bytes = 8 * 2000**2
    assert 1024 * peak_kilobytes < hessian_bytes


# A dense fit of the remaining problems would exceed the limit of 8,192 coefficients, so these
# tests compare with closed forms.


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_firth_adds_one_half_to_each_count_of_9000_levels(fit_intercept):
    frame, y, codes = make_frame(22_500, 9000)
    with warns_naming(od.SeparationWarning, "Firth", "'zip=z00000'"):
        model = od.LogisticRegression(fit_intercept=fit_intercept).fit(frame[["zip"]], y)
    counts = np.bincount(codes)
    p = (np.bincount(codes, y) + 0.5) / (counts + 1)
    assert_close(model.probability(frame[["zip"]], 1), p[codes], 1e-9)
    variances = 1 / (counts * p * (1 - p))
    if fit_intercept:
        variances[1:] += variances[0]  # The coefficients are contrasts with level 0.
    assert_relatively_close(model.summary().se, np.sqrt(variances), 1e-8)


def test_firth_solves_modified_score_equations_with_two_rows_per_level():
    """Many such levels have almost zero curvature, or a saddle point."""
    frame, y, codes = make_frame(17_000, 8500, slope=2)
    model = od.LogisticRegression(firth=True).fit(frame[["zip", "x"]], y)
    p = model.probability(frame, 1)
    x = frame["x"].to_numpy()
    variances = p * (1 - p)
    level_information = np.bincount(codes, variances)
    centered_x = x - (np.bincount(codes, variances * x) / level_information)[codes]
    slope_information = variances @ centered_x**2
    leverages = variances * (1 / level_information[codes] + centered_x**2 / slope_information)
    residuals = y - p + leverages * (0.5 - p)
    assert_close(np.bincount(codes, residuals), 0, 1e-8)
    assert_close(residuals @ x, 0, 1e-6)
    assert_relatively_close(model.summary().se[-1], slope_information**-0.5, 1e-8)


def test_multiclass_coefficients_of_3000_levels_are_log_count_ratios():
    counts = np.random.default_rng(0).integers(1, 9, (3000, 3))
    frame = pd.DataFrame({"zip": pd.Categorical(np.arange(3000).repeat(3))})
    model = od.LogisticRegression(fit_intercept=False)
    summary = model.fit(frame, np.tile(range(3), 3000), counts.ravel()).summary()
    assert_close(summary.coef, np.log(counts[:, 1:] / counts[:, :1]).T, 1e-9)
    assert_relatively_close(summary.se, np.sqrt(1 / counts[:, 1:] + 1 / counts[:, :1]).T, 1e-8)


def test_matched_pairs_estimate_is_twice_conditional_log_odds_ratio():
    """With one level per pair, the estimate is 2 log(n10 / n01) (Andersen, 1973)."""
    is_case_exposed = np.random.default_rng(0).random(9000) < expit(1)
    is_exposed = np.c_[is_case_exposed, ~is_case_exposed].ravel()
    pairs = pd.Categorical(np.arange(9000).repeat(2))
    frame = pd.DataFrame({"exposed": is_exposed, "pair": pairs})
    model = od.LogisticRegression().fit(frame, np.tile([1, 0], 9000))
    assert_close(
        model.coef_[0, 0], 2 * np.log(is_case_exposed.sum() / (~is_case_exposed).sum()), 1e-9
    )


def test_coefficient_limit_excludes_only_largest_factor():
    frame, y, codes = make_frame(20_000, 10_000)
    frame["street"] = pd.Categorical(codes % 9000)
    with raises_naming(od.DataError, "8,192", "9,004"):
        od.LogisticRegression().fit(frame, y)
