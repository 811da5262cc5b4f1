"""Records, dicts of columns and Series rows give the results of the equivalent frame."""

import subprocess
import sys
from collections import OrderedDict, defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import raises_naming, warns_naming
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import assert_equal

import oddsmith as od

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": RNG.integers(18, 80, 200),
        "plan": RNG.choice(["free", "gold", "a plan with a long name"], 200),
        "income": RNG.normal(size=200),
        "is_new": RNG.random(200) < 0.5,
    }
)
NUMERIC_FRAME = FRAME.drop(columns="plan")
Y = (FRAME["income"] + (FRAME["plan"] == "gold") + RNG.normal(size=200) > 0).to_numpy()
RECORD = {"age": 41, "plan": "gold", "income": 0.5, "is_new": True}

FORMATS = {
    "records": lambda frame: frame.to_dict("records"),
    "tuple": lambda frame: tuple(frame.to_dict("records")),
    "mappings": lambda frame: frame.to_dict("records", into=OrderedDict),
    "lists": lambda frame: frame.to_dict("list"),
    "arrays": lambda frame: {name: np.array(frame[name].tolist()) for name in frame},
    "pandas series": dict,
    "pandas arrays": lambda frame: {name: frame[name].array for name in frame},
    "polars series": lambda frame: pl.from_pandas(frame).to_dict(),
    "arrow arrays": lambda frame: {name: pa.array(frame[name].tolist()) for name in frame},
}
parametrize_formats = pytest.mark.parametrize("convert", FORMATS.values(), ids=FORMATS)

MODELS = {
    "LDA": (od.LDA, NUMERIC_FRAME),
    "KNN": (od.KNN, NUMERIC_FRAME),
    "NaiveBayes": (od.NaiveBayes, FRAME),
    "LogisticRegression": (od.LogisticRegression, FRAME),
    "DecisionTree": (od.DecisionTree, FRAME),
    "DecisionRule": (lambda: od.DecisionRule(od.NaiveBayes(), calibration="platt", cv=2), FRAME),
}


def make_foreign_rule():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["plan"]), (SimpleImputer(), ["age", "income"])
    )
    return od.DecisionRule(make_pipeline(columns, LogisticRegression()))


@pytest.fixture(scope="module")
def tree():
    return od.DecisionTree().fit(FRAME, Y)


@parametrize_formats
@pytest.mark.parametrize(("model_factory", "frame"), MODELS.values(), ids=MODELS)
def test_fit_and_prediction_match_frame(convert, model_factory, frame):
    expected = model_factory().fit(frame, Y)
    model = model_factory().fit(convert(frame), Y)
    query = convert(frame.assign(unused="text").iloc[:, ::-1])
    assert_equal(model.feature_names_in_, expected.feature_names_in_)
    assert_equal(model.predict_proba(query), expected.predict_proba(frame))
    assert_equal(model.predict(query), expected.predict(frame))
    assert model.score(query, Y) == expected.score(frame, Y)


@pytest.mark.parametrize(("model_factory", "frame"), MODELS.values(), ids=MODELS)
def test_single_row_matches_frame(model_factory, frame):
    model = model_factory().fit(frame, Y)
    row = frame.iloc[7].iloc[::-1]
    expected = model.predict_proba(frame)[7:8]
    for query in [row, row.to_dict(), OrderedDict(row), {**row, "unused": [1, 2]}]:
        assert_equal(model.predict_proba(query), expected)


@parametrize_formats
def test_other_entry_points_match_frame(convert):
    frame, X = NUMERIC_FRAME, convert(NUMERIC_FRAME)
    knn, lda = od.KNN().fit(frame, Y), od.LDA().fit(frame, Y)
    assert_equal(knn.kneighbors(X), knn.kneighbors(frame))
    assert_equal(od.NeighborIndex(X).query(X, 2), od.NeighborIndex(frame).query(frame, 2))
    assert_equal(lda.transform(X), lda.transform(frame))
    assert_equal(od.LDA().partial_fit(X, Y).predict_proba(X), lda.predict_proba(frame))
    normal = od.MultivariateNormal(frame.mean(), frame.cov())
    assert_equal(normal.logpdf(X), normal.logpdf(frame))


@pytest.mark.parametrize("format_name", ["records", "lists", "pandas series", "arrow arrays"])
def test_compare_matches_frame(format_name):
    models = {"bayes": od.NaiveBayes(), "foreign": make_foreign_rule().model}
    actual = od.compare(models, FORMATS[format_name](FRAME), Y, cv=2)
    assert str(actual) == str(od.compare(models, FRAME, Y, cv=2))


def test_none_is_missing(tree):
    record = {**RECORD, "income": None, "plan": None}
    expected = tree.predict_proba(pd.DataFrame([{**record, "income": np.nan}]))
    for query in [record, OrderedDict(record), {key: [record[key]] for key in record}]:
        assert_equal(tree.predict_proba(query), expected)


@pytest.mark.parametrize("key", ["income", "plan"])
def test_missing_value_error_names_key_and_row(key):
    model = od.LogisticRegression().fit(FRAME, Y)
    with raises_naming(od.DataError, repr(key), "missing", row=1):
        model.predict([RECORD, {**RECORD, key: None}])


def test_levels_are_normalized_and_unseen_levels_warn():
    model = od.LogisticRegression().fit(FRAME, Y)
    assert_equal(model.predict_proba({**RECORD, "plan": " Gold"}), model.predict_proba(RECORD))
    with warns_naming(od.UnseenLevelWarning, "'plan'", "'new'") as records:
        model.predict({**RECORD, "plan": "new"})
    assert len(records) == 1


WITHOUT_AGE = {key: value for key, value in RECORD.items() if key != "age"}
COLUMNS = {key: [value] * 2 for key, value in RECORD.items()}
INVALID_INPUTS = {
    "absent key": (WITHOUT_AGE, ["'age'"], 0),
    "absent key in later record": ([RECORD, RECORD, WITHOUT_AGE], ["'age'"], 2),
    "absent key with default": (defaultdict(int, WITHOUT_AGE), ["'age'"], 0),
    "absent label": (pd.Series(WITHOUT_AGE), ["'age'"], 0),
    "absent column": ({key: COLUMNS[key] for key in WITHOUT_AGE}, ["'age'"], None),
    "repeated label": (pd.Series(RECORD).iloc[[0, 0, 1, 2, 3]], ["'age'", "repeats"], None),
    "ragged": ({**COLUMNS, "income": [1.0] * 3}, ["'income'", "ragged", 3, 2], None),
    "scalar among columns": ({**COLUMNS, "income": 1.0}, ["'income'", "scalar"], None),
    "matrix as column": ({**COLUMNS, "income": np.ones((2, 2))}, ["'income'", "(2, 2)"], None),
    "list as field": ([{**RECORD, "age": [1]}], ["'age'", "[1]"], 0),
    "number as text": ([RECORD, {**RECORD, "age": "41"}], ["'age'", "'41'"], 1),
    "number as level": ({**RECORD, "plan": 3}, ["'plan'", 3], None),
    "infinity": ([RECORD, {**RECORD, "income": np.inf}], ["'income'", "infinite"], 1),
    "list among records": ([RECORD, [41, "gold", 0.5, True]], ["list"], 1),
    "empty columns": ({key: [] for key in RECORD}, ["empty"], None),
}


@pytest.mark.parametrize(("X", "facts", "row"), INVALID_INPUTS.values(), ids=INVALID_INPUTS)
def test_invalid_input_raises(tree, X, facts, row):
    with raises_naming(od.DataError, "X", *facts, row=row):
        tree.predict_proba(X)


def test_fit_rejects_key_that_first_record_lacks():
    with raises_naming(od.DataError, "'age'", row=0):
        od.DecisionTree().fit([WITHOUT_AGE, RECORD], [0, 1])


@pytest.mark.parametrize("model", [od.LDA(), od.DecisionRule(LogisticRegression())], ids=str)
def test_model_without_names_rejects_records(model):
    model.fit(NUMERIC_FRAME.to_numpy(float), Y)
    for X in [RECORD, [RECORD], COLUMNS]:
        with raises_naming(od.DataError, "X", "column names"):
            model.predict(X)


def test_series_with_row_labels_is_not_a_record(tree):
    with raises_naming(od.DataError, "X", "Reshape your data"):
        tree.predict(FRAME["income"][:4])


def test_series_row_matches_positional_names():
    frame = pd.DataFrame(NUMERIC_FRAME.to_numpy(float))
    model = od.LDA().fit(frame, Y)
    assert_equal(model.predict_proba(frame.iloc[3]), model.predict_proba(frame)[3:4])


@parametrize_formats
def test_foreign_rule_matches_frame(convert):
    expected = make_foreign_rule().fit(FRAME, Y).predict_proba(FRAME)
    rule = make_foreign_rule().fit(convert(FRAME), Y)
    assert_equal(rule.predict_proba(convert(FRAME.drop(columns="is_new"))), expected)


@pytest.mark.parametrize("to_frame", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_foreign_rule_reads_one_record(to_frame):
    rule = make_foreign_rule().fit(to_frame(FRAME), Y)
    frame = FRAME[:2].assign(age=[np.nan, 30], plan=[None, "gold"])
    expected = rule.predict_proba(to_frame(frame))
    record = {**frame.iloc[0], "age": None, "plan": None}
    np.testing.assert_allclose(rule.predict_proba(record), expected[:1], rtol=1e-14)
    np.testing.assert_allclose(rule.predict_proba(frame.iloc[1]), expected[1:], rtol=1e-14)
    with raises_naming(od.DataError, "'age'", row=1):
        rule.predict([RECORD, WITHOUT_AGE])
    with raises_naming(od.DataError, "'age'", "'41'", row=0):
        rule.predict({**RECORD, "age": "41"})


def test_foreign_rule_receives_fitted_categories():
    frame = FRAME.astype({"plan": "category"})
    rule = od.DecisionRule(HistGradientBoostingClassifier(max_iter=3)).fit(frame, Y)
    assert_equal(rule.predict_proba(frame.iloc[5].to_dict()), rule.predict_proba(frame)[5:6])


def test_dict_vectorizer_receives_records():
    records = [{plan: income} for plan, income in zip(FRAME["plan"], FRAME["income"], strict=True)]
    pipeline = make_pipeline(DictVectorizer(), LogisticRegression())
    actual = od.DecisionRule(pipeline).fit(records, Y).predict_proba(records)
    np.testing.assert_allclose(actual, pipeline.fit(records, Y).predict_proba(records), rtol=1e-14)


def test_records_need_no_frame_library():
    script = """if True:
        import sys
        import oddsmith as od
        records = [{"x": index, "plan": "ab"[index % 2]} for index in range(8)]
        model = od.DecisionTree().fit(records, [0, 1] * 4)
        assert model.predict({"x": None, "plan": " b"}) == [1]
        assert not {"pandas", "polars", "pyarrow", "narwhals"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], check=True)
