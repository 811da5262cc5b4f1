"""The fast paths that pass series, lists and frames to the Rust extension preserve every value."""

import enum
import threading
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import raises_naming
from support import assert_equal, generate_blobs, generate_predictions

import oddsmith as od
from oddsmith._data.arrays import to_array
from oddsmith._data.reader import read_table

LABEL_COUNT = 3000


def to_chunked_array(strings, arrow_type=None):
    return pa.chunked_array([strings[:1000], strings[1000:]], arrow_type)


def to_distinct_objects(strings):
    """Return an object array in which equal strings are separate objects. None is preserved."""
    return np.array([string and "".join(string) for string in strings], object)


def to_unaligned_objects(strings):
    return np.array([(0, string) for string in strings], "i1, O")["f1"]


STRING_FORMATS = {
    "list": list,
    "objects": lambda strings: np.array(strings, object),
    "distinct objects": to_distinct_objects,
    "unaligned objects": to_unaligned_objects,
    "pandas": pd.Series,
    "pandas objects": lambda strings: pd.Series(strings, dtype=object),
    "pandas python strings": lambda strings: pd.Series(strings, dtype="string[python]"),
    "pandas slice": lambda strings: pd.Series(["first", *strings, "last"]).iloc[1:-1],
    "pandas categorical": lambda strings: pd.Series(strings, dtype="category"),
    "polars": pl.Series,
    "polars slice": lambda strings: pl.Series(["too long to be stored inline", *strings])[1:],
    "polars chunked": lambda strings: pl.concat(
        [pl.Series(strings[:9]), pl.Series(strings[9:])], rechunk=False
    ),
    "polars categorical": lambda strings: pl.Series(strings, dtype=pl.Categorical),
    "arrow": pa.array,
    "arrow chunked": to_chunked_array,
    "arrow from polars": lambda strings: pl.Series(strings, dtype=pl.Categorical).to_arrow(
        compat_level=pl.CompatLevel.newest()
    ),
    "arrow string view": lambda strings: to_chunked_array(strings, pa.string_view()),
    "arrow dictionary": lambda strings: to_chunked_array(strings).dictionary_encode(),
}
parametrize_string_formats = pytest.mark.parametrize(
    "convert", STRING_FORMATS.values(), ids=STRING_FORMATS
)

FRAME_FORMATS = {
    "pandas single block": lambda frame: pd.DataFrame(frame.to_numpy(float), columns=frame.columns),
    "pandas": lambda frame: frame,
    "pandas nullable": pd.DataFrame.convert_dtypes,
    "pandas arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "polars slice": lambda frame: pl.from_pandas(pd.concat([frame[:1] * 2, frame]))[1:],
    "polars chunked": lambda frame: pl.from_pandas(frame[:1]).vstack(pl.from_pandas(frame[1:])),
    "arrow": pa.Table.from_pandas,
}


def generate_string_labels(class_count):
    """Return labels of varied lengths, many differing in one character, plus one empty string."""
    classes = [
        "é" * (k % 3) + "a" * (k // 4) + "bc"[k % 2] + "a" * (k // 4) for k in range(class_count)
    ]
    labels = [classes[k] for k in np.random.default_rng(0).integers(class_count, size=LABEL_COUNT)]
    labels[1234] = ""
    return labels


@parametrize_string_formats
@pytest.mark.parametrize("class_count", [2, 5, 90, 400])
def test_string_labels_are_encoded_like_np_unique(convert, class_count):
    labels = generate_string_labels(class_count)
    classes, codes = np.unique(labels, return_inverse=True)
    matrix = od.confusion_matrix(convert(labels), convert(labels[::-1]))
    assert_equal(matrix.labels, classes)
    assert_equal(matrix, od.confusion_matrix(codes, codes[::-1]))


@parametrize_string_formats
@pytest.mark.parametrize(
    "class_pair",
    [
        ("yes", "no"),
        ("", "a"),
        ("a" * 12, "a" * 11),
        ("a" * 13, "a" * 12),
        ("a" * 15, "a" * 14),
        ("a" * 14 + "c", "a" * 15),
        ("a" * 16, "a" * 15),
    ],
    ids=str,
)
@pytest.mark.parametrize("last_code", [0, 1, 2])
def test_binary_string_encoding_detects_third_class_in_last_row(convert, class_pair, last_code):
    class_names = [*class_pair, class_pair[0][1:] + "b"]
    codes = [*np.random.default_rng(0).integers(2, size=LABEL_COUNT), last_code]
    labels = [class_names[code] for code in codes]
    classes, counts = np.unique(labels, return_counts=True)
    matrix = od.confusion_matrix(convert(labels), labels)
    assert_equal(matrix.labels, classes)
    assert_equal(matrix, np.diag(counts))


@pytest.mark.parametrize(
    "convert", [*STRING_FORMATS.values(), np.array], ids=[*STRING_FORMATS, "fixed width"]
)
@pytest.mark.parametrize("classes", [("no", "yes"), ("the later one, and long", "early")], ids=str)
class TestStringPosLabel:
    y, y_prob, _ = generate_predictions(1200)

    def test_selects_positive_class(self, convert, classes):
        labels = convert([classes[code] for code in self.y])
        for code, pos_label in enumerate(classes):
            expected = od.brier_score(self.y == code, self.y_prob)
            assert od.brier_score(labels, self.y_prob, pos_label=pos_label) == expected

    def test_error_names_only_class_with_weight(self, convert, classes):
        labels = convert([classes[code] for code in self.y])
        for code, label in enumerate(classes):
            with raises_naming(od.DataError, "y_true", "one class", repr(label)):
                od.roc_auc(labels, self.y_prob, pos_label=classes[0], sample_weight=self.y == code)

    def test_invalid_label_in_last_row_raises(self, convert, classes):
        labels = [classes[code] for code in self.y[:-1]]
        with raises_naming(od.DataError, "y_true", 3, "'other'"):
            od.roc_auc(convert([*labels, "other"]), self.y_prob, pos_label=classes[0])
        with raises_naming(od.DataError, "y_true", "null", row=1199):
            od.roc_auc(convert([*labels, None]), self.y_prob, pos_label=classes[0])

    def test_unknown_pos_label_raises(self, convert, classes):
        labels = convert([classes[code] for code in self.y])
        with raises_naming(od.DataError, "pos_label", "'neither'"):
            od.roc_auc(labels, self.y_prob, pos_label="neither")


def test_unaligned_object_array_of_length_one_is_read():
    assert od.brier_score(to_unaligned_objects(["a"]), [0.5], pos_label="a") == 0.25


def test_labels_that_differ_in_trailing_nul_bytes_stay_distinct():
    labels = pa.array(["a", "a\0", "a\0\0"] * 400)
    assert_equal(od.confusion_matrix(labels, labels), 400 * np.eye(3))


@parametrize_string_formats
def test_null_string_label_raises(convert):
    y_pred = generate_string_labels(2)
    y_true = y_pred.copy()
    y_true[2345] = None
    with raises_naming(od.DataError, "y_true", "null", row=2345):
        od.confusion_matrix(convert(y_true), y_pred)


def test_label_that_defines_len_is_a_scalar():
    flags = enum.IntFlag("Flags", ["a", "b"])
    assert od.roc_auc([flags.a, flags.b], [0, 1], pos_label=flags.b) == 1


def test_date_classes_match_polars_date_labels():
    X, _ = generate_blobs(600)
    dates = [date(2020, 1, 1), date(2020, 1, 2)]
    assert len(od.LDA().partial_fit(X, pl.Series(dates * 300), classes=dates).classes_) == 2


@pytest.mark.parametrize("dtype", ["?", "i2", ">i4", "f8", "M8[us]", "S3", "U3", "U5", "U9", "U40"])
def test_predict_on_large_input_returns_class_labels(dtype):
    X, y = generate_blobs(60_000, 4, 2)
    classes = np.array(["a" * 40, "ab" + "c" * 38] if dtype[0] in "SU" else [0, 1]).astype(dtype)
    expected = classes[od.LDA().fit(X, y).predict(X)]
    assert_equal(od.LDA().fit(X, classes[y]).predict(X), expected)


@pytest.mark.parametrize(
    "values",
    [
        [1, 2],
        [1, 2.5],
        [True, 2],
        [True, False],
        [2.5, True],
        pytest.param([*range(-300, 300)] * 2, id="1200 integers"),
        [[1, 2], [3, -4]],
        [[1, 2], [3, 0.5]],
        [[True], [3]],
        [[1.0], (2.0,)],
        [[], []],
    ],
    ids=str,
)
def test_list_conversion_matches_np_asarray(values):
    np.testing.assert_array_equal(to_array("X", values), np.asarray(values), strict=True)


def test_large_integer_labels_in_list_stay_distinct():
    assert len(od.confusion_matrix([2**63 + 1, 2**63 + 2, -1], [-1] * 3).labels) == 3


def test_integer_score_that_float64_would_round_raises():
    with raises_naming(od.DataError, "y_score", "float64", row=1):
        od.roc_auc([0, 1, 0], [2**53, 2**53 + 1, 0.5])


def test_null_in_arrow_dictionary_of_floats_raises():
    y_prob = pa.chunked_array([pa.array([0.5, None, 0.6]).dictionary_encode()])
    with raises_naming(od.DataError, "y_prob", "null", row=1):
        od.log_loss([0, 1, 1], y_prob)


def test_masked_row_in_list_raises():
    model = od.LDA().fit(*generate_blobs(200, 2))
    with raises_naming(od.DataError, "X", "masked", row=1):
        model.predict([[1.0, 1.0], np.ma.array([5.0, 1.0], mask=[1, 0])])


def test_nonzero_byte_in_boolean_array_is_true():
    model = od.LDA().fit(*generate_blobs(200, 2))
    booleans = np.uint8([[255, 0]]).view(bool)
    assert_equal(model.predict_proba(booleans), model.predict_proba([[1, 0]]))


def test_polars_column_name_is_not_interpreted_as_pattern():
    X, y = generate_blobs(200, 3)
    model = od.LDA().fit(pl.DataFrame(X[:, :2], schema=["^a$", "*"]), y)
    frame = pl.DataFrame(X[:, ::-1], schema=["a", "*", "^a$"])
    assert_equal(model.predict_proba(frame), model.predict_proba(X[:, :2]))


@pytest.mark.parametrize("null_count", [99, 100])
def test_object_column_with_leading_nulls_is_numeric(null_count):
    column = pd.Series([None] * null_count + np.arange(50.0).tolist(), dtype=object)
    y = np.arange(len(column)) > null_count + 24
    assert "x <= 24.5" in od.DecisionTree().fit(pd.DataFrame({"x": column}), y).to_text()


@pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
@pytest.mark.parametrize("model_factory", [od.QDA, od.LogisticRegression, od.DecisionTree, od.KNN])
def test_array_slice_matches_contiguous_copy(model_factory, dtype):
    X, y = generate_blobs(301, 14)
    view = (X * 9).astype(dtype)[::2, 2:-1]
    contiguous = np.ascontiguousarray(view)
    expected = model_factory().fit(contiguous, y[::2]).predict_proba(contiguous)
    assert_equal(model_factory().fit(view, y[::2]).predict_proba(view), expected)


@pytest.mark.parametrize("row_count", [1, 40])
def test_small_frame_columns_are_matched_by_name(row_count):
    X, y = generate_blobs(200, 3)
    model = od.LDA().fit(pd.DataFrame(X, columns=["a", "b", "c"]), y)
    swapped = pd.DataFrame(X[:row_count, [0, 2, 1]], columns=["a", "c", "b"])
    assert_equal(model.predict_proba(swapped), model.predict_proba(X[:row_count]))
    with raises_naming(od.DataError, "X", "'b'", "'d'"):
        model.predict(swapped.rename(columns={"b": "d"}))


@pytest.mark.parametrize(
    "second_type", [pa.float32(), pa.int32(), pa.uint64(), pa.float16(), pa.bool_()], ids=str
)
def test_arrow_table_of_mixed_types_is_converted_exactly(second_type):
    # float32 cannot represent odd integers above 2**24.
    X = np.column_stack([2**24 + 1 + 2 * np.arange(6), [0, 1, 1, 0, 1, 0]])
    table = pa.table(
        {"a": pa.array(X[:, 0], pa.int32()), "b": pa.array(X[:, 1] * 1.0).cast(second_type)}
    )
    distances, _ = od.NeighborIndex(X).query(table, 1)
    assert_equal(distances, 0)


@pytest.mark.parametrize("row_count", [40, 40_000])
def test_arrow_dictionary_of_numbers_is_categorical(row_count):
    X, y = generate_blobs(row_count, 2)
    table = pa.table({"a": X[:, 0], "b": pa.array(X[:, 1].round()).dictionary_encode()})
    with raises_naming(od.DataError, "'b'", "Categorical"):
        od.LDA().fit(table, y)


@pytest.fixture(scope="module")
def large_frame_and_model():
    X, y = generate_blobs(30_000, 3)
    frame = pd.DataFrame({"a": X[:, 0], "b": (X[:, 1] * 9).astype("i4"), "c": X[:, 2].astype("f4")})
    return frame, od.LDA().fit(frame, y)


@pytest.mark.parametrize("convert", FRAME_FORMATS.values(), ids=FRAME_FORMATS)
@pytest.mark.parametrize("row_count", [1, 30, 200, 30_000])
def test_frame_of_any_length_matches_array_and_is_validated(
    convert, row_count, large_frame_and_model
):
    large_frame, model = large_frame_and_model
    frame = large_frame[:row_count].copy()
    assert_equal(model.predict_proba(convert(frame)), model.predict_proba(frame.to_numpy(float)))
    frame.loc[row_count - 1, "a"] = np.nan
    with raises_naming(od.DataError, "'a'", "NaN", row=row_count - 1):
        model.predict_proba(convert(frame))


@pytest.mark.parametrize("format_name", [name for name in FRAME_FORMATS if "pandas" in name])
def test_large_pandas_frame_is_not_copied(format_name):
    frame = pd.DataFrame({"a": np.arange(30_000) / 7})
    frame["b"] = frame["a"] / 3  # Assignment creates a second pandas block.
    frame = FRAME_FORMATS[format_name](frame)
    first_table = read_table("X", frame)
    second_table = read_table("X", frame)
    assert first_table.is_readable_in_place
    assert np.shares_memory(first_table.get_column(1), second_table.get_column(1))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4", "i2", "i1", "u1"])
def test_polars_columns_outlive_their_frame(dtype):
    X = (generate_blobs(500, 2)[0] * 9).astype(int).astype(dtype)
    table = read_table("X", pl.DataFrame({"a": X[:, 0].copy(), "b": X[:, 1].copy()}))
    pl.DataFrame({name: np.ones(500, dtype) for name in "abcd"})  # Overwrites any freed buffers.
    assert_equal(np.column_stack(table.to_block()), X)


def test_large_frame_with_uncopyable_attrs_is_accepted():
    X, y = generate_blobs(30_000, 2)
    model = od.LDA().fit(X, y)
    frame = pd.DataFrame(X).astype({1: "f4"})
    expected = model.predict_proba(frame.to_numpy())
    frame.attrs["lock"] = threading.Lock()
    assert_equal(model.predict_proba(frame), expected)
