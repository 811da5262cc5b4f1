"""Every supported container, dtype and memory layout gives the same result as a float64 array."""

from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import raises_naming, warns_naming
from support import assert_close, assert_equal, generate_blobs, parametrize_models

import oddsmith as od
from oddsmith._base import fit
from oddsmith._data import tables
from oddsmith.errors import DataConversionWarning

X, Y = generate_blobs(131)
X = (X * 8 + 64).round().clip(0, 127)  # Exactly representable in every dtype.
FEATURE_NAMES = list("abcde")
CLASS_NAMES = np.array(["ant", "bee", "cat"])


def to_pandas(X):
    return pd.DataFrame(X, columns=FEATURE_NAMES)


def to_polars(X):
    return pl.DataFrame(X, schema=FEATURE_NAMES)


def to_arrow(X):
    return pa.table(dict(zip(FEATURE_NAMES, X.T, strict=True)))


def to_read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def to_unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def to_class_indices(y):
    return np.searchsorted(CLASS_NAMES, y)


DTYPES = ["f2", "f4", "g", ">f8", ">f4", ">i4", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "O"]
FEATURE_FORMATS = {dtype: partial(np.array, dtype=dtype) for dtype in DTYPES} | {
    "Fortran order": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": to_read_only,
    "unaligned": to_unaligned,
    "empty mask": np.ma.array,
    "lists": np.ndarray.tolist,
    "tuples": lambda X: tuple(map(tuple, X)),
    "decimals": lambda X: [[Decimal(value) for value in row] for row in X.tolist()],
    "pandas": to_pandas,
    "pandas unnamed": pd.DataFrame,
    "pandas multi-block": lambda X: to_pandas(X).astype({"a": "i4", "c": "f4"}),
    "pandas mixed dtypes": lambda X: to_pandas(X).astype(
        {"a": "Int64", "b": "f4", "c": "float64[pyarrow]", "d": object, "e": "u1"}
    ),
    "polars": to_polars,
    "polars chunked": lambda X: pl.concat(
        [to_polars(X[:50]), to_polars(X[50:])], rechunk=False
    ).cast({"a": pl.Decimal(10, 2), "b": pl.Int16}),
    "arrow chunked": lambda X: pa.concat_tables([to_arrow(X[:50]), to_arrow(X[50:])]),
    "arrow record batch": lambda X: to_arrow(X).to_batches()[0],
}
LABEL_FORMATS = {
    "list": list,
    "bytes": lambda y: y.astype("S"),
    "object": lambda y: y.astype(object),
    "StringDType": lambda y: y.astype(np.dtypes.StringDType()),
    "strided": lambda y: np.repeat(y, 2)[::2],
    "pandas": pd.Series,
    "pandas categorical": lambda y: pd.Series(pd.Categorical(y, ["unused", "cat", "bee", "ant"])),
    "pandas index": pd.Index,
    "polars": pl.Series,
    "polars categorical": lambda y: pl.Series(y, dtype=pl.Categorical),
    "polars enum": lambda y: pl.Series(y, dtype=pl.Enum(["cat", "unused", "ant", "bee"])),
    "arrow": pa.array,
    "arrow chunked": lambda y: pa.chunked_array([y[:9].tolist(), y[9:].tolist()]),
    "arrow dictionary": lambda y: pa.chunked_array([pa.array(y).dictionary_encode()]),
    "negative integers": lambda y: to_class_indices(y).astype(">i2") * 7 - 9,
    "floats": lambda y: to_class_indices(y) * 1e3,
    "nullable integers": lambda y: pd.Series(to_class_indices(y), dtype="Int64"),
    "datetimes": lambda y: to_class_indices(y).astype("M8[s]"),
}
VECTOR_FORMATS = {
    "list": list,
    "pandas": pd.Series,
    "polars": pl.Series,
    "arrow": pa.array,
    "column vector": lambda values: values[:, None],
    "big-endian": lambda values: values.astype(">f4"),
    "one-column frame": lambda values: pd.DataFrame({"only": values}),
}


@parametrize_models
@pytest.mark.parametrize("convert", FEATURE_FORMATS.values(), ids=FEATURE_FORMATS)
def test_feature_format_does_not_change_probabilities(model_factory, convert):
    expected = model_factory().fit(X, Y).predict_proba(X)
    assert_equal(model_factory().fit(convert(X), Y).predict_proba(convert(X)), expected)


@parametrize_models
@pytest.mark.parametrize(
    "format_name", ["f2", "O", "arrow chunked", "pandas mixed dtypes", "Fortran order"]
)
def test_blockwise_conversion_does_not_change_predictions(model_factory, format_name, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BLOCK_CELLS", 200)
    monkeypatch.setattr(fit, "MAX_PREDICTION_BLOCK_ROWS", 30)
    converted = FEATURE_FORMATS[format_name](X)
    model = model_factory().fit(X, Y)
    expected = model.predict_proba(X)
    assert_equal(model.predict_proba(converted), expected)
    assert_equal(model.predict(converted), expected.argmax(axis=1))
    assert_close(model_factory().fit(converted, Y).predict_proba(X), expected)


@parametrize_models
def test_memory_mapped_boolean_features_match_floats(model_factory, tmp_path):
    np.save(tmp_path / "X.npy", X > 64)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    floats = (X > 64).astype(float)
    assert_equal(
        model_factory().fit(mapped, Y % 2).predict(mapped),
        model_factory().fit(floats, Y % 2).predict(floats),
    )


@pytest.mark.parametrize("convert", LABEL_FORMATS.values(), ids=LABEL_FORMATS)
def test_label_format_does_not_change_predictions(convert):
    y = convert(CLASS_NAMES[Y])
    model = od.LDA().fit(X, y)
    reference = od.LDA().fit(X, Y)
    assert_equal(model.predict_proba(X), reference.predict_proba(X))
    assert model.classes_[Y].tolist() == np.asarray(y).tolist()
    assert_equal(model.predict(X), model.classes_[reference.predict(X)])
    assert_equal(model.probability(X, model.classes_[1]), reference.probability(X, 1))
    assert model.score(X, y) == reference.score(X, Y)


def test_positive_and_negative_zero_are_one_class():
    assert_equal(od.LDA().fit(X[:4, :1], [0.0, -0.0, 1.0, 1.0]).classes_, [0, 1])


def test_datetime_labels_match_across_units():
    dates = Y.astype("M8[D]")
    model = od.LDA().fit(X, dates.astype("M8[ns]"))
    assert model.score(X, dates) == od.LDA().fit(X, Y).score(X, Y)
    assert_equal(model.probability(X, pd.Timestamp("1970-01-02")), model.predict_proba(X)[:, 1])


def test_column_vector_of_labels_warns():
    with warns_naming(DataConversionWarning, "y", "column-vector"):
        assert_equal(od.LDA().fit(X, Y[:, None]).classes_, [0, 1, 2])


@pytest.mark.parametrize("convert", VECTOR_FORMATS.values(), ids=VECTOR_FORMATS)
@pytest.mark.parametrize("metric", [od.log_loss, od.brier_score, od.roc_auc, od.average_precision])
def test_vector_format_does_not_change_metric(metric, convert):
    y_true = (Y == 1).astype(float)
    y_prob = X[:, 0] / 128
    weights = X[:, 1]
    expected = metric(y_true, y_prob, sample_weight=weights)
    assert metric(convert(y_true), convert(y_prob), sample_weight=convert(weights)) == expected


@parametrize_models
@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas],
    ids=["pandas", "polars", "arrow"],
)
def test_columns_are_matched_by_name(model_factory, convert):
    model = model_factory().fit(to_pandas(X), Y)
    assert_equal(model.feature_names_in_, FEATURE_NAMES)
    shuffled = to_pandas(X)[list("edbca")].assign(note="extra")
    assert_equal(model.predict_proba(convert(shuffled)), model.predict_proba(X))
    with raises_naming(od.DataError, "X", "'b', 'e'"):
        model.predict(convert(shuffled.drop(columns=["b", "e"])))


@parametrize_models
def test_integer_column_labels_are_matched_after_reordering(model_factory):
    ordered = pd.DataFrame(X)
    shuffled = ordered[[4, 2, 0, 1, 3]]
    expected = model_factory().fit(shuffled.to_numpy(), Y).predict_proba(shuffled.to_numpy())
    assert_equal(model_factory().fit(shuffled, Y).predict_proba(ordered), expected)

    expected = model_factory().fit(X, Y).predict_proba(X)
    assert_equal(model_factory().fit(ordered, Y).predict_proba(shuffled), expected)
    assert_equal(model_factory().fit(to_pandas(X), Y).predict_proba(ordered), expected)


@parametrize_models
def test_default_integer_column_labels_do_not_select_a_subset(model_factory):
    frame = pd.DataFrame(X)
    model = model_factory().fit(frame[[0, 1]], Y)
    with raises_naming(od.DataError, "X", "5 features", "2 features"):
        model.predict(frame)
