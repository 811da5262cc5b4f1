"""Data, query rows and agreement checks for the tests of imported boosted trees."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import assert_close, assert_equal
from threadpoolctl import threadpool_limits

import oddsmith as od

FEATURE_COUNT = 4
ROW_COUNT = 400
# The libraries that compute probabilities in float32, and those that do in float64.
FLOAT32_TOLERANCE = 1e-6
FLOAT64_TOLERANCE = 1e-12
SPECIAL_VALUES = (0.0, -0.0, 5e-324, 1e-46, -1e-46, 1e-36, -1e-36, 3.4e38, -3.4e38)
NON_FINITE_VALUES = (np.nan, np.inf, -np.inf, 1e300, -1e300)
CODE_VALUES = (-1, -0.5, -1e-50, 0.5, 1.5, 2 - 1e-12, 63, 64, 500, 2**24, 2**32 + 1)


@pytest.fixture(autouse=True, scope="module")
def limit_openmp_threads():
    with threadpool_limits(1, user_api="openmp"):
        yield


def generate_arrays(class_count=2, has_nan=True, seed=0):
    """Return continuous, gridded, mostly zero and integer columns, and labels that need all."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROW_COUNT, FEATURE_COUNT))
    X[:, 1] = X[:, 1].round(1)
    X[:, 2] *= rng.random(ROW_COUNT) < 0.5
    X[:, 3] = rng.integers(0, 6, ROW_COUNT)
    is_missing = (rng.random((ROW_COUNT, 2)) < 0.15) & has_nan
    scores = X[:, 0] + X[:, 1] + 2 * (X[:, 2] == 0) + X[:, 2] + 2 * np.isin(X[:, 3], [0, 2, 5])
    X[:, 1::2][is_missing] = np.nan
    return X, make_labels(scores + is_missing @ [3, -2], class_count)


def generate_frame(class_count=2, seed=0):
    """Return a frame with text and integer categories, of which one has 70 levels, and labels."""
    rng = np.random.default_rng(seed)
    plans, zones, shops = (
        rng.integers(low, high, ROW_COUNT) for low, high in [(-1, 4), (-1, 3), (0, 70)]
    )
    frame = pd.DataFrame(
        {
            "account age": rng.normal(size=ROW_COUNT),
            "plan": pd.Categorical.from_codes(plans, ["gold", "free", "trial", "basic"]),
            "visit_count": rng.integers(0, 9, ROW_COUNT),
            "zone": pd.Categorical.from_codes(zones, [30, 1, 7]),
            "shop": pd.Categorical.from_codes(shops, [f"s{code}" for code in range(70)]),
        }
    )
    scores = frame["account age"].to_numpy() + 2 * (plans % 2) + 2 * (zones % 2) + 3 * (shops % 2)
    return frame, make_labels(scores, class_count)


def make_labels(scores, class_count):
    """Return classes of unequal size, so that the base scores are not zero."""
    return np.digitize(scores, np.quantile(scores, np.linspace(0, 1, class_count + 1)[1:-1] ** 0.7))


def convert_to_codes(frame):
    codes = {
        name: frame[name].cat.codes.replace(-1, np.nan) for name in frame.select_dtypes("category")
    }
    return frame.assign(**codes).to_numpy(np.float64)


def convert_to_records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def generate_queries(X, splits, special_values=SPECIAL_VALUES + NON_FINITE_VALUES):
    """Return `X`, and its rows with one value on or next to a threshold, or a special value.

    `splits` has the (feature, threshold) pairs that the source library itself reports.
    """
    cells = [(j, value) for j in range(X.shape[1]) for value in special_values]
    for feature, threshold in sorted(set(splits)):
        with np.errstate(over="ignore"):
            nearest = np.float32(threshold)
            neighbors = np.nextafter(nearest, np.float32([-np.inf, np.inf])).tolist()
        midpoints = [(float(nearest) + neighbor) / 2 for neighbor in neighbors]
        for center in [threshold, float(nearest), *midpoints]:
            cells += [(feature, np.nextafter(center, end)) for end in (-np.inf, center, np.inf)]
        cells += [(feature, neighbor) for neighbor in neighbors]
    # Several rows for each value make it likely that one of them reaches the split.
    features, values = np.repeat(cells, 8, axis=0).T
    queries = X[np.random.default_rng(0).integers(0, len(X), len(values))]
    queries[np.arange(len(values)), features.astype(int)] = values
    return np.vstack([X, queries])


def assert_agrees(model, source, X, tolerance):
    """Assert the probabilities and labels of `source`, and the same bits for a few rows."""
    with np.errstate(over="ignore", invalid="ignore"):
        expected_probabilities, expected_labels = source.predict_proba(X), source.predict(X)
    probabilities = model.predict_proba(X)
    assert_close(probabilities, expected_probabilities, tolerance)
    assert_equal(model.predict(X), expected_labels)
    assert_equal(model.classes_, source.classes_)
    if isinstance(X, np.ndarray):
        pairs = [model.predict_proba(X[start : start + 2]) for start in range(0, len(X), 2)]
        assert_equal(np.vstack(pairs), probabilities)
    for row in (0, len(X) - 1):
        assert_equal(model.predict_proba(X[row : row + 1])[0], probabilities[row])


def assert_agrees_on_dtypes(model, source, queries, tolerance):
    """Assert agreement on `queries` as float64, as float32 and rounded to integers."""
    assert_agrees(model, source, queries, tolerance)
    with np.errstate(over="ignore"):
        assert_agrees(model, source, queries[::5].astype(np.float32), tolerance)
    integers = np.nan_to_num(queries[::15]).clip(-1e9, 1e9).round().astype(np.int64)
    assert_agrees(model, source, integers, tolerance)


def assert_round_trips(model, X, directory):
    od.save(model, directory / "model.npz")
    for copy in (od.load(directory / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_equal(copy.predict_proba(X), model.predict_proba(X))
        assert_equal(copy.predict(X), model.predict(X))
