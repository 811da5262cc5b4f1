"""The adapter matches a third-party estimator's columns by name and its categories by level."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import raises_naming, warns_naming
from interop.adapter_cases import (
    FRAME,
    X,
    Y,
    make_lightgbm,
    make_xgboost,
)
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_close, assert_equal

import oddsmith as od
import oddsmith.dask
from oddsmith import plot


@pytest.mark.parametrize("cv", [2, "prefit"])
@pytest.mark.parametrize("estimator", [make_lightgbm(), make_xgboost(), LogisticRegression()])
def test_columns_are_matched_by_name(estimator, cv):
    fitted = clone(estimator).fit(FRAME, Y)
    shuffled = FRAME.assign(note="text")[["age", "note", "income", "loan size"]]
    rule = od.DecisionRule(fitted, cv=cv).fit(shuffled if cv == "prefit" else FRAME, Y)
    rule = pickle.loads(pickle.dumps(rule))
    assert rule.feature_names_in_.tolist() == list(FRAME)
    for convert in (pd.DataFrame, pl.from_pandas, pa.Table.from_pandas):
        assert_close(rule.predict_proba(convert(shuffled)), fitted.predict_proba(FRAME))
        with raises_naming(od.DataError, "X", "'age'"):
            rule.predict(convert(shuffled.drop(columns="age")))
    assert_close(rule.predict_proba(pd.DataFrame(X)), fitted.predict_proba(FRAME))
    with raises_naming(od.DataError, "X", "'age'"):
        rule.predict(FRAME[["age", *FRAME]])


def test_nested_frozen_model_keeps_column_order():
    calibrated = CalibratedClassifierCV(FrozenEstimator(make_lightgbm().fit(FRAME, Y)))
    rule = od.DecisionRule(calibrated).fit(FRAME.iloc[:, ::-1], Y)
    assert_close(rule.predict_proba(FRAME), calibrated.fit(FRAME, Y).predict_proba(FRAME))


def test_columns_dropped_by_pipeline_are_optional():
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), ["age"])), GaussianNB())
    rule = od.DecisionRule(pipeline).fit(FRAME, Y)
    assert_equal(rule.predict_proba(FRAME[["age"]]), rule.predict_proba(FRAME))


@pytest.mark.parametrize("estimator", [make_lightgbm(), make_xgboost(enable_categorical=True)])
def test_categorical_columns_are_matched_by_level(estimator):
    frame = FRAME.assign(
        size=pd.cut(X[:, 0], 3, labels=list("sml"), ordered=False),
        group=pd.Categorical(np.where(X[:, 1] > 0, "old", "young")),
    )[["size", "group"]]
    rule = od.DecisionRule(estimator).fit(frame, Y)
    reordered = frame.apply(
        lambda column: column.cat.reorder_categories(column.cat.categories[::-1])
    )
    for table in (reordered, frame.astype(str), pl.from_pandas(reordered)):
        assert_equal(rule.predict_proba(table[["group", "size"]]), rule.model_.predict_proba(frame))


@pytest.mark.parametrize("estimator", [make_lightgbm(), make_xgboost(enable_categorical=True)])
def test_categorical_levels_are_normalized_and_type_checked(estimator):
    frame = FRAME.assign(group=pd.Categorical(np.where(Y, "old", "young")))
    frame.loc[:9, "group"] = None
    rule = od.DecisionRule(estimator).fit(frame, Y)
    unnormalized = frame.assign(group=" " + frame["group"].str.title())
    assert_equal(rule.predict_proba(unnormalized), rule.model_.predict_proba(frame))
    with raises_naming(od.DataError, "'group'", "'old', 'young'", "type"):
        rule.predict_proba(frame.assign(group=Y))


def test_unseen_levels_warn_and_are_passed_to_estimator():
    frame = FRAME.assign(group=pd.Categorical(np.where(Y, "old", "young")))
    rule = od.DecisionRule(make_lightgbm()).fit(frame, Y)
    queries = frame[:4].assign(group=pd.Categorical(["teen", "old", "child", None]))
    with warns_naming(od.UnseenLevelWarning, "'group'", "'child', 'teen'"):
        assert_equal(rule.predict_proba(queries), rule.model_.predict_proba(queries))


def test_dask_predict_proba_matches_columns_by_name():
    model = make_lightgbm().fit(FRAME, Y)
    proba = od.dask.predict_proba(model, dd.from_pandas(FRAME.iloc[:, ::-1], npartitions=2))
    assert_equal(proba.compute(scheduler="synchronous"), model.predict_proba(FRAME))


def test_boundary_plot_matches_columns_by_name():
    model = make_lightgbm().fit(FRAME, Y)

    def compute_boundary(frame):
        columns = ("loan size", "age")
        ax = plot.boundary(
            model, frame, Y, [0.3], columns=columns, resolution=20, ax=Figure().gca()
        )
        return ax.lines[-1].get_xydata()

    assert_equal(compute_boundary(FRAME.iloc[:, ::-1]), compute_boundary(FRAME))
