"""Values of any type, in any container, work as classes, categorical levels and groups."""

import unicodedata
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from properties.invariants import raises_from_oddsmith
from properties.strategies import scale_example_count
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od

X, Y = generate_blobs(30, 2, 3)
# The expected results are those for the integer labels 0, 1 and 2.
REFERENCE_MODEL = od.LDA().fit(X, Y)
REFERENCE_PROBA = REFERENCE_MODEL.predict_proba(X)

INT64_EDGES = [2**53, 2**53 + 1, 2**63 - 1, 2**63 - 2, -(2**63), -1, 0]
# No single NumPy or data frame dtype represents all of these.
BIG_INTEGERS = [*INT64_EDGES, 2**63, 2**63 + 1, 2**64 - 1, 2**64, 10**30]

texts = st.text() | st.sampled_from(["", " ", "nan", "None", "a", "a\0", "1", "01"])
big_integers = st.sampled_from(BIG_INTEGERS)
LABEL_STRATEGIES = [
    texts,
    st.binary(),
    st.sampled_from(INT64_EDGES),
    st.dates(),
    st.datetimes(),
    big_integers,
]

CONTAINERS = {
    "list": list,
    "object_array": lambda values: np.array(values, object),
    "pandas": pd.Series,
    "pandas_category": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow_dictionary": lambda values: pa.chunked_array([pa.array(values).dictionary_encode()]),
}


def normalize_spelling(label):
    """Texts that differ only in case, padding or Unicode form are rejected. See tests/data."""
    if not isinstance(label, str):
        return label
    return unicodedata.normalize("NFKC", label).strip().strip("\ufeff\u200b").strip().casefold()


def sorted_triples(elements):
    return st.lists(elements, min_size=3, max_size=3, unique_by=normalize_spelling).map(sorted)


def has_no_formatted_number(levels):
    """A text column of values such as "1.5" or "$3" is rejected as misparsed numbers."""
    return all(level.isdecimal() or not any(map(str.isdecimal, level)) for level in levels)


@st.composite
def label_sets(draw):
    """Draw three sorted labels, and the name of a container that can represent them."""
    elements = draw(st.sampled_from(LABEL_STRATEGIES))
    names = ["list", "object_array"] if elements is big_integers else list(CONTAINERS)
    return draw(sorted_triples(elements)), draw(st.sampled_from(names))


def relabel(labels, container_name):
    """Return `Y` with each code replaced by its label."""
    return CONTAINERS[container_name]([labels[code] for code in Y])


@scale_example_count(0.5)
@given(label_sets())
def test_class_labels_do_not_change_results(model_path, label_set):
    classes, _ = label_set
    y = relabel(*label_set)
    fitted = od.LDA().fit(X, y)
    od.save(fitted, model_path)
    for model in (fitted, od.load(model_path)):
        assert_equal(model.predict_proba(X), REFERENCE_PROBA)
        assert model.score(X, y) == REFERENCE_MODEL.score(X, Y)
        assert_equal(model.probability(X, classes[1]), REFERENCE_PROBA[:, 1])
    assert od.log_loss(y, REFERENCE_PROBA, labels=classes) == od.log_loss(Y, REFERENCE_PROBA)
    expected_matrix = od.confusion_matrix(Y, REFERENCE_MODEL.predict(X))
    assert_equal(od.confusion_matrix(y, fitted.predict(X)), expected_matrix)


@given(label_sets())
def test_pos_label_matches_a_single_row(label_set):
    classes, container_name = label_set
    y = CONTAINERS[container_name]([classes[1]])
    assert_close(od.brier_score(y, [0.75], pos_label=classes[1]), 0.25**2)
    assert_close(od.brier_score(y, [0.75], pos_label=classes[0]), 0.75**2)


@scale_example_count(0.5)
@given(label_sets())
def test_group_labels_survive_saving(model_path, label_set):
    groups, _ = label_set
    original = od.ScoreStream().update(Y == 1, X[:, 0] > 0, group=relabel(*label_set))
    od.save(original, model_path)
    for stream in (original, od.load(model_path)):
        assert [stream[group].n for group in groups] == [10, 10, 10]


MAX_INTEGER_SCORE = 2**53
exact_scores = st.sampled_from([MAX_INTEGER_SCORE - 1, MAX_INTEGER_SCORE, -1, 0, 0.5])


@given(st.lists(exact_scores, min_size=3, max_size=3))
def test_auc_is_exact_for_a_list_of_integers_that_float64_represents(scores):
    positive, *negatives = scores
    expected = sum((positive > negative) + (positive >= negative) for negative in negatives) / 4
    assert od.roc_auc([1, 0, 0], scores) == expected


@given(
    st.tuples(
        big_integers.filter(lambda score: abs(score) > MAX_INTEGER_SCORE),
        big_integers | st.just(0.5),
        big_integers | st.just(0.5),
    ).flatmap(st.permutations)
)
def test_auc_rejects_a_list_with_an_integer_that_float64_could_tie(scores):
    with raises_from_oddsmith(od.DataError, "y_score", "float64"):
        od.roc_auc([1, 0, 0], scores)


# The data frame type, the series type and the dtype of a text column.
FRAME_TYPES = [
    *((pd.DataFrame, pd.Series, dtype) for dtype in ("str", "string", "category")),
    *((pl.DataFrame, pl.Series, dtype) for dtype in (pl.String, pl.Categorical)),
    *(
        (pa.table, lambda values, dtype: pa.array(values, dtype), dtype)
        for dtype in (pa.string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string()))
    ),
]
CATEGORICAL_MODELS = {
    "NaiveBayes": od.NaiveBayes,
    "Logistic": lambda: od.LogisticRegression(l2=1),
    "Tree": od.DecisionTree,
}


def make_frame(frame_type, levels):
    """Return a frame of a numeric column and a text column with the three `levels`."""
    make_table, make_series, dtype = frame_type
    values = [levels[row_index % 7 % 3] for row_index in range(len(X))]
    return make_table({"x": X[:, 0], "c": make_series(values, dtype=dtype)})


@cache
def predict_with_reference_levels(model_name):
    frame = make_frame(FRAME_TYPES[0], "abc")
    return CATEGORICAL_MODELS[model_name]().fit(frame, Y).predict_proba(frame)


@scale_example_count(0.25)
@given(
    st.sampled_from(list(CATEGORICAL_MODELS)),
    sorted_triples(texts).filter(has_no_formatted_number),
    st.sampled_from(FRAME_TYPES),
    st.sampled_from(FRAME_TYPES),
)
def test_level_names_do_not_change_results(model_path, model_name, levels, fit_type, predict_type):
    od.save(CATEGORICAL_MODELS[model_name]().fit(make_frame(fit_type, levels), Y), model_path)
    actual = od.load(model_path).predict_proba(make_frame(predict_type, levels))
    assert_close(actual, predict_with_reference_levels(model_name))
