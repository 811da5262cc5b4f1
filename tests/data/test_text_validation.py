"""Malformed text columns and labels are either normalized or rejected, depending on the defect."""

import io
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from assertions import assert_names, raises_naming, warns_naming
from support import assert_equal

import oddsmith as od

parametrize_categorical_models = pytest.mark.parametrize(
    "model_factory",
    [od.NaiveBayes, od.LogisticRegression, od.DecisionTree, partial(od.RandomForest, 3)],
    ids=["NaiveBayes", "Logistic", "Tree", "Forest"],
)
parametrize_frame_types = pytest.mark.parametrize(
    "make_frame", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"]
)

ROW_COUNT = 60
X = np.arange(ROW_COUNT, dtype=float)[:, None]
Y = np.arange(ROW_COUNT) * 7 % 11 % 2
DECIMAL_STRINGS = [f"{1 + index * 0.37:.2f}" for index in range(ROW_COUNT)]
INTEGER_STRINGS = [str(18 + index) for index in range(ROW_COUNT)]
DATES = pd.date_range("2020-01-01", periods=3)
REPLACED_ROW = 7


def replace_cell(cells, value):
    """Return a copy of `cells` with `value` at `REPLACED_ROW`."""
    return [*cells[:REPLACED_ROW], value, *cells[REPLACED_ROW + 1 :]]


def repeat_levels(*levels):
    return [levels[index % len(levels)] for index in range(ROW_COUNT)]


@pytest.mark.parametrize(
    "read_csv", [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv], ids=["pandas", "polars", "arrow"]
)
@pytest.mark.parametrize(
    ("cells", "row_index"),
    [
        (replace_cell(DECIMAL_STRINGS, "?"), REPLACED_ROW),
        (replace_cell(DECIMAL_STRINGS, "<0.5"), REPLACED_ROW),
        (replace_cell(DECIMAL_STRINGS, "1,234.5"), REPLACED_ROW),
        (replace_cell(INTEGER_STRINGS, "unknown"), REPLACED_ROW),
        ([cell.replace(".", ",") for cell in DECIMAL_STRINGS], 0),
        ([f"${cell}" for cell in DECIMAL_STRINGS], 0),
        ([f"{cell} %" for cell in INTEGER_STRINGS], 0),
    ],
)
def test_fit_rejects_numbers_parsed_as_text(read_csv, cells, row_index):
    lines = ["dose", *(f'"{cell}"' for cell in cells)]
    frame = read_csv(io.BytesIO("\n".join(lines).encode()))
    for model in (od.LogisticRegression(), od.NaiveBayes(), od.RandomForest(), od.LDA(), od.KNN()):
        with raises_naming(od.DataError, "'dose'", repr(cells[row_index]), row=row_index):
            model.fit(frame, Y)


def test_predict_rejects_placeholder_in_numeric_column():
    model = od.NaiveBayes().fit(pd.DataFrame({"dose": X[:, 0]}), Y)
    with raises_naming(od.DataError, "'dose'", "'?'", row=REPLACED_ROW):
        model.predict(pd.DataFrame({"dose": replace_cell(DECIMAL_STRINGS, "?")}))


def test_fit_rejects_placeholder_among_python_floats():
    frame = pd.DataFrame({"dose": ["?", *map(float, DECIMAL_STRINGS[1:])]})
    with raises_naming(od.DataError, "'dose'", "'?'", row=0):
        od.NaiveBayes().fit(frame, Y)


@pytest.mark.parametrize(
    "column",
    [
        [str(10115 + index) for index in range(ROW_COUNT)],
        replace_cell([f"0{2134 + index}" for index in range(ROW_COUNT)], "unknown"),
        repeat_levels("0", "1", "2", "3+"),
        repeat_levels("1.2.0", "1.3.0", "2.0.1"),
        pd.Categorical(replace_cell(DECIMAL_STRINGS, "?")),
        repeat_levels("a", "A", "b"),
        pd.Categorical(repeat_levels("AA", "Aa", "aa")),
    ],
)
def test_codes_and_declared_categories_stay_categorical(column):
    model = od.LogisticRegression(l2=1).fit(pd.DataFrame({"code": column}), Y)
    assert len(model.terms_) == len(set(column)) - 1


@parametrize_categorical_models
@parametrize_frame_types
def test_fit_rejects_levels_that_differ_only_in_case_or_whitespace(model_factory, make_frame):
    frame = make_frame({"answer": repeat_levels("yes", "Yes", "yes ", "no")})
    with raises_naming(od.DataError, "'answer'", "'yes'", "'Yes'", "'yes '"):
        model_factory().fit(frame, Y)


@pytest.mark.parametrize("make_labels", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("variant", ["Yes", "yes ", "yes\N{NO-BREAK SPACE}"])
def test_fit_rejects_labels_that_differ_only_in_case_or_whitespace(make_labels, variant):
    y = make_labels(repeat_levels("yes", variant, "no"))
    for fit in (od.LDA().fit, od.KNN().fit, od.RandomForest().fit, od.QDA().partial_fit, od.tune_k):
        with raises_naming(od.DataError, "y", "'yes'", repr(variant)):
            fit(X, y)


def test_score_rejects_spelling_variant_of_fitted_class():
    model = od.LDA().fit(X, repeat_levels("yes", "no"))
    with raises_naming(od.DataError, "'yes'", "' yes'"):
        model.score(X, repeat_levels(" yes", " no"))


def test_partial_fit_rejects_spelling_variant_in_later_batch():
    model = od.LDA().partial_fit(X, repeat_levels("yes", "no"))
    with raises_naming(od.DataError, "'yes'", "'Yes'"):
        model.partial_fit(X, repeat_levels("Yes", "no"))
    assert_equal(model.classes_, ["no", "yes"])


def test_confusion_matrix_rejects_spelling_variant_unless_in_labels():
    y_true = repeat_levels("yes", "no")
    y_pred = repeat_levels("Yes", "no")
    with raises_naming(od.DataError, "y_pred", "'yes'", "'Yes'"):
        od.confusion_matrix(y_true, y_pred)
    assert od.confusion_matrix(y_true, y_pred, labels=["no", "yes", "Yes"]).accuracy == 0.5


@pytest.mark.parametrize("metric", [od.roc_auc, od.log_loss, od.roc])
def test_binary_metric_names_spelling_variants(metric):
    with raises_naming(od.DataError, "y_true", "'Bad', 'bad'", "case"):
        metric(["bad", "good", "Bad", "good"], [0.9, 0.1, 0.8, 0.3], pos_label="bad")


def test_categorical_labels_may_differ_only_in_case():
    labels = repeat_levels("AA", "Aa", "aa")
    for y in (
        pd.Categorical(labels),
        pl.Series(labels, dtype=pl.Categorical),
        pa.array(labels).dictionary_encode(),
    ):
        assert od.DecisionTree().fit(X % 3, y).score(X % 3, labels) == 1


def test_rule_and_compare_reject_spelling_variants_unless_categorical():
    labels = repeat_levels("AA", "aa")
    rule = od.DecisionRule(od.LDA(), calibration="platt", pos_label="aa")
    for fit in (rule.fit, partial(od.compare, {"rule": rule})):
        with raises_naming(od.DataError, "'AA'", "'aa'"):
            fit(X, labels)
        fit(X, pd.Categorical(labels))
    assert_equal(rule.classes_, ["AA", "aa"])


@parametrize_categorical_models
@parametrize_frame_types
@pytest.mark.parametrize("repeat_count", [1, 200])
def test_predict_normalizes_case_whitespace_and_unicode(model_factory, make_frame, repeat_count):
    colors = make_frame({"color": repeat_levels("red", "blue", "grün")})
    # The prevalence differs by level, so an unseen level cannot match all three predictions.
    model = model_factory().fit(colors, np.arange(ROW_COUNT) // 3 < np.tile([3, 8, 17], 20))
    variants = [" red", "Red", "\uff22LUE\t", "\ufeffgru\u0308n"] * repeat_count
    normalized = ["red", "red", "blue", "grün"] * repeat_count
    expected = model.predict_proba(make_frame({"color": normalized}))
    assert_equal(model.predict_proba(make_frame({"color": variants})), expected)


def test_predict_is_case_sensitive_if_case_distinguishes_levels():
    model = od.NaiveBayes().fit(pd.DataFrame({"grade": repeat_levels("a", "b", "B")}), Y)
    with warns_naming(od.UnseenLevelWarning, "'grade'", "'A'"):
        proba = model.predict_proba(pd.DataFrame({"grade": ["A", " B", "B"]}))
    assert_equal(proba[1], proba[2])


@parametrize_categorical_models
@pytest.mark.parametrize(
    ("training_column", "query_column"),
    [
        (pd.cut(np.arange(ROW_COUNT), 3), [5.0]),
        (pd.Categorical(repeat_levels(*DATES)), [5]),
        (pd.Categorical(repeat_levels(*DATES)), DATES.tz_localize("UTC")),
        (pd.Categorical(repeat_levels(1, 2, 3)), DATES),
    ],
)
def test_predict_rejects_values_of_different_type_than_levels(
    model_factory, training_column, query_column
):
    model = model_factory().fit(pd.DataFrame({"band": training_column}), Y)
    with raises_naming(od.DataError, "'band'", repr(query_column[0])):
        model.predict(pd.DataFrame({"band": query_column}))


@pytest.mark.parametrize(
    ("levels", "equal_values"), [([1, 2, 3], [1.0, 2.0, 3.0]), (DATES, DATES.date)]
)
def test_predict_matches_equal_values_of_different_type(levels, equal_values):
    model = od.NaiveBayes().fit(pd.DataFrame({"band": pd.Categorical(repeat_levels(*levels))}), Y)
    expected = model.predict_proba(pd.DataFrame({"band": pd.Categorical(levels)}))
    assert_equal(model.predict_proba(pd.DataFrame({"band": equal_values})), expected)


@parametrize_categorical_models
@pytest.mark.parametrize("repeat_count", [1, 400])
def test_unseen_levels_warn_once_per_column(model_factory, repeat_count):
    columns = {"color": repeat_levels("red", "blue"), "size": repeat_levels("S", "M", "L")}
    model = model_factory().fit(pd.DataFrame(columns), Y)
    queries = {"color": ["teal", "pink"] * repeat_count, "size": ["XL", "S"] * repeat_count}
    with pytest.warns(od.UnseenLevelWarning) as records:
        model.predict(pd.DataFrame(queries))
    color_message, size_message = (str(record.message) for record in records)
    assert_names(color_message, "'color'", "'teal'", "'pink'")
    assert_names(size_message, "'size'", "'XL'")


def test_default_warning_filter_shows_one_warning_for_many_unseen_levels():
    model = od.NaiveBayes().fit(pd.DataFrame({"user": repeat_levels("ann", "bob")}), Y)
    requests = [pa.table({"user": [f"user {index}"]}) for index in range(5)]
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("default")
        for request in requests:
            model.predict(request)
    assert len(records) == 1


def test_cross_validation_does_not_warn_about_level_absent_from_a_fold():
    frame = pd.DataFrame({"color": replace_cell(repeat_levels("red", "blue"), "teal")})
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always")
        od.compare({"bayes": od.NaiveBayes()}, frame, Y)
        rule = od.DecisionRule(od.NaiveBayes(), od.Roc.max_f1, calibration="platt").fit(frame, Y)
        assert records == []
        rule.predict(frame.replace("teal", "pink"))
    assert [record.category for record in records] == [od.UnseenLevelWarning]


@pytest.mark.parametrize("classes", [["a", "b"], [0, 1]])
@pytest.mark.parametrize("make_table", [pa.table, pa.record_batch])
def test_null_label_in_arrow_dictionary_column_raises(classes, make_table):
    labels = pa.array(replace_cell(repeat_levels(*classes), None)).dictionary_encode()
    table = make_table({"y": labels})
    with raises_naming(od.DataError, "y", "null", row=REPLACED_ROW):
        od.KNN().fit(X, table)
    with raises_naming(od.DataError, "y_true", "null", row=REPLACED_ROW):
        od.roc_auc(table, X[:, 0], pos_label=classes[1])


def test_small_batch_does_not_convert_all_levels_of_large_categorical(monkeypatch):
    frame = pd.DataFrame({"code": pd.Categorical([f"level {index}" for index in range(2000)])})
    model = od.DecisionTree().fit(frame, np.arange(2000) % 2)
    converted_lengths = []
    original_tolist = pd.Index.tolist

    def record_tolist(index):
        converted_lengths.append(len(index))
        return original_tolist(index)

    # A level that needs normalization is looked up in Python.
    batch = frame[10:13]["code"].cat.rename_categories({"level 11": "Level 11"}).to_frame()
    monkeypatch.setattr(pd.Index, "tolist", record_tolist)
    assert_equal(model.predict(batch.mask(batch == "level 12"))[:2], [0, 1])
    assert max(converted_lengths) == len(batch)
