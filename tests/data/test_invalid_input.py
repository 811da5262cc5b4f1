"""Invalid input raises a `DataError` that names the argument, the column and the row."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from assertions import raises_naming
from support import (
    GAUSSIAN_MODELS,
    MODELS,
    TREE_MODELS,
    assert_equal,
    generate_blobs,
    parametrize_gaussian_models,
    parametrize_models,
)

import oddsmith as od
from oddsmith._data import tables

ROW_COUNT = 90
X, Y = generate_blobs(ROW_COUNT, 3)
Y_PROB = np.linspace(0.1, 0.9, ROW_COUNT)
FEATURE_NAMES = ["age", "income", "debt"]
FRAME = pd.DataFrame(X, columns=FEATURE_NAMES)


class InvalidInput(NamedTuple):
    """An argument value, and the facts and row index that its error must name."""

    value: Any
    facts: list
    row: int | None = None


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def parametrize_models_except(excluded_types):
    models = {
        name: model_factory
        for name, model_factory in MODELS.items()
        if not isinstance(model_factory(), excluded_types)
    }
    return pytest.mark.parametrize("model_factory", models.values(), ids=models)


def raises_data_error(case, *facts):
    return raises_naming(od.DataError, *facts, *case.facts, row=case.row)


def make_features_with(value, dtype=float):
    """Return `X` with `value` in column 1 at row indices 41 and 77."""
    features = X.astype(dtype)
    features[[41, 77], 1] = value
    return features


def make_vector_with(value, valid_values="ab"):
    """Return a list that alternates two valid values, with `value` at index 17."""
    return [value if index == 17 else valid_values[index % 2] for index in range(ROW_COUNT)]


X_WITH_NAN = make_features_with(np.nan)
X_WITH_NONE = make_features_with(None, object)
COLUMNS_WITH_NULLS = dict(zip(FEATURE_NAMES, X_WITH_NONE.T.tolist(), strict=True))

# The tree models accept these.
MISSING_FEATURES = {
    "NaN": InvalidInput(X_WITH_NAN, ["column 1", "NaN", "1 more"], 41),
    "None": InvalidInput(X_WITH_NONE.tolist(), ["column 1", "NaN"], 41),
    "pandas": InvalidInput(
        pd.DataFrame(COLUMNS_WITH_NULLS, dtype="Float64"), ["'income'", "null"], 41
    ),
    "polars": InvalidInput(pl.DataFrame(COLUMNS_WITH_NULLS), ["'income'", "null"], 41),
    "arrow": InvalidInput(pa.table(COLUMNS_WITH_NULLS), ["'income'", "null"], 41),
}
# These models accept categorical columns in `fit`.
CATEGORICAL_MODELS = (od.NaiveBayes, od.LogisticRegression, *TREE_MODELS)
CATEGORICAL_FEATURES = {
    "string": InvalidInput(FRAME.assign(debt="high"), ["'debt'", "String"]),
    "category": InvalidInput(FRAME.assign(age=pd.Categorical(Y)), ["'age'", "Categorical"]),
}
# No model accepts these. scikit-learn's estimator checks match the phrases.
INVALID_FEATURES = {
    "-inf": InvalidInput(make_features_with(-np.inf, np.float32), ["column 1", "-inf"], 41),
    "inf in Fortran order": InvalidInput(
        np.asfortranarray(make_features_with(np.inf)), ["column 1", "inf"], 41
    ),
    "string": InvalidInput(make_features_with("7", object).tolist(), ["column 1", "'7'"], 41),
    "masked": InvalidInput(np.ma.masked_invalid(X_WITH_NAN), ["column 1", "masked"], 41),
    "list of masked rows": InvalidInput(list(np.ma.masked_invalid(X_WITH_NAN)), ["masked"], 41),
    "duplicate names": InvalidInput(pd.DataFrame(X, columns=["a", "b", "a"]), ["'a'"]),
    "lazy frame": InvalidInput(pl.DataFrame(X).lazy(), ["lazy"]),
    "ragged": InvalidInput([*X[:89].tolist(), [1.0]], ["ragged", 1, 3], 89),
    "1-D array": InvalidInput(X[:, 0], ["(90,)", "Reshape your data"]),
    "series": InvalidInput(pd.Series(X[:, 0]), ["(90,)", "Reshape your data"]),
    "3-D array": InvalidInput(X[None], ["(1, 90, 3)", "Reshape your data"]),
    "None": InvalidInput(None, ["()", "Reshape your data"]),
    "no rows": InvalidInput(X[:0], ["(0, 3)", "0 sample(s)"]),
    "no columns": InvalidInput(X[:, :0], ["(90, 0)", "0 feature(s)"]),
    "complex": InvalidInput(X + 1j, ["Complex data not supported"]),
    "datetime": InvalidInput(X.astype("M8[s]"), ["datetime64[s]"]),
    "sparse": InvalidInput(scipy.sparse.csr_array(X), ["sparse"]),
}


@pytest.fixture
def _use_small_blocks(monkeypatch):
    """Convert 20 rows at a time, so that row index 41 is not in the first block."""
    monkeypatch.setattr(tables, "MAX_BLOCK_CELLS", 60)


def assert_fit_and_predict_raise(model, case):
    with raises_data_error(case, "X"):
        model.fit(case.value, Y)
    model.fit(X, Y)
    with raises_data_error(case, "X"):
        model.predict(case.value)


@parametrize_models
@parametrize_cases(INVALID_FEATURES)
@pytest.mark.usefixtures("_use_small_blocks")
def test_invalid_features_raise(model_factory, case):
    assert_fit_and_predict_raise(model_factory(), case)


@parametrize_models_except(TREE_MODELS)
@parametrize_cases(MISSING_FEATURES)
@pytest.mark.usefixtures("_use_small_blocks")
def test_missing_features_raise_except_in_trees(model_factory, case):
    assert_fit_and_predict_raise(model_factory(), case)


@pytest.mark.parametrize(
    "model_factory", [MODELS["Tree"], MODELS["Forest"]], ids=["Tree", "Forest"]
)
@parametrize_cases(MISSING_FEATURES)
@pytest.mark.usefixtures("_use_small_blocks")
def test_trees_treat_missing_features_as_nan(model_factory, case):
    expected = model_factory().fit(X_WITH_NAN, Y).predict(X_WITH_NAN)
    assert_equal(model_factory().fit(case.value, Y).predict(case.value), expected)


@parametrize_models_except(CATEGORICAL_MODELS)
@parametrize_cases(CATEGORICAL_FEATURES)
def test_numeric_model_rejects_categorical_column_in_fit(model_factory, case):
    with raises_data_error(case, "X"):
        model_factory().fit(case.value, Y)


@parametrize_models
@parametrize_cases(CATEGORICAL_FEATURES)
def test_predict_rejects_categorical_column_that_was_numeric_in_fit(model_factory, case):
    model = model_factory().fit(X, Y)
    with raises_data_error(case, "X"):
        model.predict(case.value)


@parametrize_models
@pytest.mark.parametrize("row_index", [0, 11, 12, 88, 89])
def test_predict_validates_column_that_was_constant_in_fit(model_factory, row_index):
    padded = np.c_[X, np.zeros(ROW_COUNT)]
    model = model_factory().fit(padded, Y)
    value_text = "inf" if isinstance(model, TREE_MODELS) else "NaN"
    padded[row_index, 3] = float(value_text)
    with raises_naming(od.DataError, "column 3", value_text, row=row_index):
        model.predict_proba(padded)


@parametrize_models
def test_predict_rejects_wrong_feature_count(model_factory):
    model = model_factory().fit(X, Y)
    with raises_naming(od.DataError, "X", "2 features", "3 features", type(model).__name__):
        model.predict(X[:, :2])


INVALID_LABELS = {
    "NaN": InvalidInput(np.array(make_vector_with(np.nan, [0, 1])), ["NaN"], 17),
    "NaN among strings": InvalidInput(make_vector_with(np.nan), ["NaN"], 17),
    "None": InvalidInput(make_vector_with(None), ["null"], 17),
    "pandas null": InvalidInput(pd.Series(make_vector_with(None)), ["null"], 17),
    "pandas NA": InvalidInput(
        pd.Series(make_vector_with(None, [True, False]), dtype="boolean"), ["null"], 17
    ),
    "polars null": InvalidInput(pl.Series(make_vector_with(None)), ["null"], 17),
    "arrow null": InvalidInput(pa.chunked_array([make_vector_with(None, [3, 4])]), ["null"], 17),
    "masked": InvalidInput(np.ma.masked_equal(make_vector_with(9, [0, 1]), 9), ["masked"], 17),
    "mixed types": InvalidInput(make_vector_with(1), ["'a', 'b', 1"]),
    "unhashable": InvalidInput(
        np.array(make_vector_with({}), object), ["Unknown label type", "'dict'"]
    ),
    "continuous": InvalidInput(X[:, 0], ["Unknown label type", "continuous"], 0),
    "inf": InvalidInput(make_vector_with(np.inf, [0, 1]), ["inf"], 17),
    "wrong length": InvalidInput(Y[:-1], ["X", 90, 89]),
    "2-D array": InvalidInput(np.c_[Y, Y], ["(90, 2)"]),
    "omitted": InvalidInput(None, ["None"]),
}


@parametrize_models
@parametrize_cases(INVALID_LABELS)
def test_invalid_labels_raise(model_factory, case):
    with raises_data_error(case, "y"):
        model_factory().fit(X, case.value)
    model = model_factory().fit(X, Y)
    with raises_data_error(case, "y"):
        model.score(X, case.value)


INVALID_WEIGHTS = {
    "negative": InvalidInput(make_vector_with(-1, [1, 2]), [-1], 17),
    "NaN": InvalidInput(make_vector_with(np.nan, [1, 2]), ["NaN"], 17),
    "inf": InvalidInput(make_vector_with(np.inf, [1, 2]), ["inf"], 17),
    "all zero": InvalidInput(np.zeros(ROW_COUNT), ["zero"]),
    "wrong length": InvalidInput(np.ones(89), [90, 89]),
    "2-D array": InvalidInput(np.ones((ROW_COUNT, 2)), ["(90, 2)"]),
}
# Calls that need only `sample_weight`.
WEIGHTED_CALLS = {
    **{
        model_type.__name__: partial(model_type().fit, X, Y)
        for model_type in (*GAUSSIAN_MODELS, od.LogisticRegression, *TREE_MODELS)
    },
    **{
        metric.__name__: partial(metric, Y == 1, Y_PROB)
        for metric in (od.log_loss, od.brier_score, od.roc_auc, od.average_precision, od.roc)
    },
    "multiclass log_loss": partial(od.log_loss, Y, np.full((ROW_COUNT, 3), 1 / 3)),
    "multiclass roc_auc": partial(od.roc_auc, Y, X),
    "confusion": partial(od.confusion, Y == 1, Y_PROB > 0.5),
    "confusion_matrix": partial(od.confusion_matrix, Y, Y),
}


@pytest.mark.parametrize("call", WEIGHTED_CALLS.values(), ids=WEIGHTED_CALLS)
@parametrize_cases(INVALID_WEIGHTS)
def test_invalid_weights_raise(call, case):
    with raises_data_error(case, "sample_weight"):
        call(sample_weight=case.value)


@parametrize_gaussian_models
def test_fit_validates_rows_with_zero_weight(model_factory):
    with raises_naming(od.DataError, "X", "NaN", row=41):
        model_factory().fit(X_WITH_NAN, Y, np.isfinite(X_WITH_NAN[:, 1]))


def test_lda_rejects_covariance_above_size_limit():
    with raises_naming(od.DataError, "100,000", "268,435,456"):
        od.LDA().fit(np.zeros((4, 100_000)), [0, 0, 1, 1])


@pytest.mark.parametrize("model_factory", [od.LogisticRegression, *TREE_MODELS])
def test_fit_rejects_class_count_above_limit(model_factory):
    with raises_naming(od.DataError, "y", "100,000", "4,096"):
        model_factory().fit(np.zeros((100_000, 1)), np.arange(100_000))


def test_confusion_matrix_rejects_label_count_above_limit():
    with raises_naming(od.DataError, "20,000", "16,384"):
        od.confusion_matrix(np.arange(20_000), np.arange(20_000))
