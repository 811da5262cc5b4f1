"""A booster at the end of a pipeline reads its features as it does in the source."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from booster_helpers import (
    FLOAT32_TOLERANCE,
    FLOAT64_TOLERANCE,
    assert_agrees,
    assert_agrees_on_dtypes,
    assert_round_trips,
    generate_arrays,
    generate_frame,
    limit_openmp_threads,  # noqa: F401 - an autouse fixture
)
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import oddsmith as od

# XGBoost 3.4 deprecates gblinear.
pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated")

BOOSTERS = {
    "xgboost": XGBClassifier(n_estimators=6, n_jobs=1, enable_categorical=True),
    "linear": XGBClassifier(n_estimators=6, n_jobs=1, booster="gblinear"),
    "lightgbm": LGBMClassifier(n_estimators=6, n_jobs=1, verbose=-1, min_data_per_group=2),
    "histogram": HistGradientBoostingClassifier(max_iter=6),
    "exact": GradientBoostingClassifier(n_estimators=6, random_state=0),
}


def fit_pipeline(transformers, name, X, y):
    """Return the imported model, its source and their tolerance."""
    source = make_pipeline(*transformers, clone(BOOSTERS[name])).fit(X, y)
    tolerance = FLOAT32_TOLERANCE if name in ("xgboost", "linear") else FLOAT64_TOLERANCE
    return od.from_sklearn(source), source, tolerance


@pytest.mark.parametrize("name", BOOSTERS)
def test_booster_agrees_after_imputer_and_scaler(name):
    X, y = generate_arrays()
    transformers = SimpleImputer(add_indicator=True), StandardScaler()
    model, source, tolerance = fit_pipeline(transformers, name, X, y)
    assert_agrees_on_dtypes(model, source, X, tolerance)


@pytest.mark.parametrize("name", ["xgboost", "linear", "lightgbm", "exact"])
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_booster_agrees_after_one_hot_encoder(name, sparse_threshold, tmp_path):
    frame, y = generate_frame()
    transformer = make_column_transformer(
        (OneHotEncoder(), ["plan", "zone", "shop"]),
        remainder="passthrough",
        sparse_threshold=sparse_threshold,
    )
    model, source, tolerance = fit_pipeline([transformer], name, frame, y)
    assert source[0].sparse_output_ == bool(sparse_threshold)
    assert_agrees(model, source, frame, tolerance)
    assert_round_trips(model, frame, tmp_path)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "histogram"])
def test_booster_agrees_on_category_columns_that_pass_through(name):
    frame, y = generate_frame()
    transformer = make_column_transformer(
        (StandardScaler(), ["visit_count"]), remainder="passthrough"
    ).set_output(transform="pandas")
    model, source, tolerance = fit_pipeline([transformer], name, frame, y)
    assert_agrees(model, source, frame, tolerance)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_lightgbm_rounds_integers_only_if_the_transformer_outputs_an_array(output):
    frame = pd.DataFrame({"time": 2**30 + np.arange(400)})
    transformer = make_column_transformer(("passthrough", ["time"])).set_output(transform=output)
    y = np.arange(400) // 50 % 2
    # Thresholds between float32 values show the rounding.
    source = make_pipeline(transformer, clone(BOOSTERS["lightgbm"])).fit(frame.astype(float), y)
    assert_agrees(od.from_sklearn(source), source, frame, FLOAT64_TOLERANCE)


def test_xgboost_after_stored_zeros_is_rejected():
    X = np.c_[np.arange(20) % 5, np.tile([1, np.nan], 10)]
    columns = make_column_transformer(
        (OneHotEncoder(), [0]), remainder="passthrough", sparse_threshold=1
    )
    with raises_naming(ValueError, "XGBClassifier", "SimpleImputer", "sparse_threshold=0"):
        fit_pipeline([columns, SimpleImputer(strategy="constant")], "xgboost", X, np.arange(20) % 2)
