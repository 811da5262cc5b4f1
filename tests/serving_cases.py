"""Seeded tables and source models for the tests of wrappers, saved rules and serving."""

import pickle

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import assert_equal
from xgboost import XGBClassifier

import oddsmith as od

NUMERIC_NAMES = ["age", "monthly spend", "visits"]


def generate_customers(row_count, seed):
    """Return a frame with text and gaps, and the labels "left" and "stayed".

    The columns have few distinct values, so that many rows have the same score.
    """
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 4, (row_count, 4))
    log_odds = values @ [0.9, -0.7, 0.3, 0.8] - 2
    frame = pd.DataFrame(values[:, :3] * [11.3, 0.7, 1] + [20, 0, 0], columns=NUMERIC_NAMES)
    frame["plan"] = np.array(["free", "gold", "team", "trial"])[values[:, 3]]
    frame.loc[rng.random(row_count) < 0.1, "age"] = np.nan
    return frame, np.where(rng.logistic(size=row_count) < log_odds, "left", "stayed")


def make_customer_pipeline(model):
    """Return `model` after the imputation, scaling and encoding of `generate_customers`."""
    numeric_steps = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numeric_steps, NUMERIC_NAMES), (OneHotEncoder(), ["plan"]))
    return make_pipeline(columns, model)


# With more than one thread, the boosting libraries busy-wait and are very slow on a loaded machine.
def make_xgboost(**params):
    return XGBClassifier(n_estimators=8, max_depth=2, n_jobs=1, **params)


def make_lightgbm(**params):
    return LGBMClassifier(n_estimators=8, num_leaves=4, n_jobs=1, verbose=-1, **params)


def make_catboost(**params):
    return CatBoostClassifier(
        8, depth=2, thread_count=1, verbose=0, allow_writing_files=False, **params
    )


def save_and_load(obj, directory):
    od.save(obj, directory / "model.odd")
    return od.load(directory / "model.odd")


def assert_reproducible(model, X, directory):
    """Assert the same bits at any batch size, and after a pickle or a file."""
    expected = model.predict_proba(X)
    for rows in (slice(0, 1), slice(3, 10), slice(29, 330)):
        assert_equal(model.predict_proba(X[rows]), expected[rows])
    for copy in (pickle.loads(pickle.dumps(model)), save_and_load(model, directory)):
        assert_equal(copy.predict_proba(X), expected)
