"""`from_catboost` agrees with CatBoost, or refuses the model by name."""

import pickle
import subprocess
import sys

import catboost
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import raises_naming
from interop.catboost_cases import (
    CATEGORICAL,
    FRAME,
    NUMERIC,
    make_classifier,
    make_labels,
    make_probe_rows,
    save_json,
)
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import oddsmith as od

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in cast")

Y, Y3 = make_labels(FRAME), make_labels(FRAME, 3)
# Below 200 iterations, CatBoost combines features only if this is explicit.
COMBINATIONS = {"cat_features": CATEGORICAL, "max_ctr_complexity": 4, "model_size_reg": 0}
CTRS = ["Borders:Prior=0.3:Prior=-1:CtrBorderCount=50", "Counter:Prior=0.7"]

OPTIONS = {
    "default": {},
    "nan_max": {"nan_mode": "Max"},
    "depth_0": {"depth": 0},
    "depth_9": {"depth": 9, "iterations": 2},
    "depthwise": {"grow_policy": "Depthwise", "min_data_in_leaf": 40},
    "lossguide": {"grow_policy": "Lossguide", "depth": 12, "max_leaves": 20, "nan_mode": "Max"},
    "ordered": {"boosting_type": "Ordered", "ignored_features": ["income"]},
    "shrinkage": {"model_shrink_rate": 0.1, "auto_class_weights": "Balanced"},
}


def assert_agreement(model, source, X):
    order = np.argsort(source.classes_)
    np.testing.assert_array_equal(model.classes_, source.classes_[order], strict=True)
    expected = source.predict_proba(X)[:, order]
    np.testing.assert_allclose(model.predict_proba(X), expected, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X), source.predict(X).ravel())


def assert_import_agrees(source, columns, directory):
    """Compare the object, its file, and single rows. Return the content of the file."""
    path, content = save_json(source, directory)
    rows = make_probe_rows(content, list(columns))
    model = od.from_catboost(source)
    assert_agreement(model, source, rows)
    proba = model.predict_proba(rows)
    np.testing.assert_array_equal(od.from_catboost(path).predict_proba(rows), proba)
    single_rows = [model.predict_proba(record)[0] for record in rows[:40].to_dict("records")]
    np.testing.assert_array_equal(single_rows, proba[:40])
    return content


@pytest.fixture(scope="module")
def source():
    return make_classifier(iterations=30, **COMBINATIONS).fit(FRAME, Y)


@pytest.fixture(scope="module")
def model(source):
    return od.from_catboost(source)


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize(("is_mixed", "class_count"), [(False, 3), (True, 2)])
def test_tree_options_agree(name, is_mixed, class_count, tmp_path):
    X = FRAME if is_mixed else FRAME[NUMERIC]
    options = OPTIONS[name] | (COMBINATIONS if is_mixed else {})
    source = make_classifier(**options).fit(X, make_labels(FRAME, class_count))
    assert_import_agrees(source, X, tmp_path)


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {"one_hot_max_size": 255},
        {"one_hot_max_size": 0, "counter_calc_method": "Full"},
        {"simple_ctr": CTRS, "combinations_ctr": CTRS},
        {"simple_ctr": CTRS[1:], "combinations_ctr": CTRS[1:]},
        {"ctr_leaf_count_limit": 4, "store_all_simple_ctr": False},
        {"ignored_features": ["city", "age"]},
    ],
)
def test_categorical_options_agree(options, class_count, tmp_path):
    source = make_classifier(**COMBINATIONS, **options)
    assert_import_agrees(source.fit(FRAME, make_labels(FRAME, class_count)), FRAME, tmp_path)


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
def test_combinations_with_numeric_and_one_hot_tests_agree(nan_mode, tmp_path):
    options = COMBINATIONS | {"one_hot_max_size": 3, "nan_mode": nan_mode}
    source = make_classifier(iterations=60, depth=5, **options).fit(FRAME, Y)
    ctrs = assert_import_agrees(source, FRAME, tmp_path)["features_info"]["ctrs"]
    kinds = {element["combination_element"] for ctr in ctrs for element in ctr["elements"]}
    assert kinds == {"cat_feature_value", "cat_feature_exact_value", "float_feature"}


def test_model_without_numeric_features_agrees(tmp_path):
    source = make_classifier(**COMBINATIONS).fit(FRAME[CATEGORICAL], Y)
    assert_import_agrees(source, CATEGORICAL, tmp_path)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (Y == 1, {}),
        (Y * 0.1 + 1, {}),
        (Y * 3 - 1, {"boost_from_average": True}),
        (np.array(["nein", "sí"])[Y], {}),
        (np.array(["no", "yes"])[Y], {"class_names": ["yes", "no"], "boost_from_average": True}),
        (Y * 0.8, {"loss_function": "CrossEntropy"}),
        (Y3, {"loss_function": "Logloss", "target_border": 1.5}),
        (Y, {"loss_function": "Focal:focal_alpha=0.3;focal_gamma=2"}),
        (Y, {"loss_function": "MultiClass"}),
        (Y, {"loss_function": "MultiClassOneVsAll"}),
        (Y3, {"loss_function": "MultiClassOneVsAll", "grow_policy": "Depthwise"}),
        (np.array(["10", "9", "b"])[Y3], {"class_names": ["b", "10", "9"]}),
        (Y3, {"class_names": [2, 7, 0, 1]}),
        (Y3 * 2, {"classes_count": 6}),
        (Y3 * 2, {"classes_count": 6, "loss_function": "MultiClassOneVsAll"}),
    ],
)
def test_labels_and_losses_agree(y, options, tmp_path):
    assert_import_agrees(make_classifier(**options).fit(FRAME[NUMERIC], y), NUMERIC, tmp_path)


@pytest.mark.parametrize(("y", "bias"), [(Y, 0.25), (Y3, [0.5, -1.0, 0.0])])
def test_scale_and_bias_agree(y, bias, tmp_path):
    source = make_classifier().fit(FRAME[NUMERIC], y)
    source.set_scale_and_bias(-0.7, bias)
    assert_import_agrees(source, NUMERIC, tmp_path)


@pytest.mark.parametrize("class_names", [[0, 1], [1, 0]])
@pytest.mark.parametrize("threshold", [0.0, 0.4, 0.5, 1.0])
@pytest.mark.parametrize("scale", [1, 0])  # With the scale 0, each probability is exactly 0.5.
def test_probability_threshold_decides_the_label(scale, threshold, class_names):
    source = make_classifier(iterations=3, class_names=class_names).fit(FRAME[NUMERIC], Y)
    source.set_scale_and_bias(scale, 0.0)
    source.set_probability_threshold(threshold)
    assert_agreement(od.from_catboost(source), source, FRAME[NUMERIC])


def test_early_stopping_keeps_the_best_iteration(tmp_path):
    X = FRAME[NUMERIC]
    source = make_classifier(iterations=50, early_stopping_rounds=5)
    source.fit(X[:150], Y[:150], eval_set=(X[150:], Y[150:]))
    assert source.tree_count_ < 45
    assert_import_agrees(source, NUMERIC, tmp_path)


def test_sum_of_numeric_models_agrees():
    X = FRAME[NUMERIC]
    total = catboost.sum_models([make_classifier(depth=d).fit(X, Y) for d in (2, 3)], [0.3, 2])
    expected = total.predict(X, prediction_type="Probability")
    np.testing.assert_allclose(od.from_catboost(total).predict_proba(X), expected, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.int8])
def test_unnamed_array_agrees(dtype):
    X = np.random.default_rng(0).normal(0, 20, (300, 3))
    source = make_classifier().fit(X, X[:, 0] > X[:, 1])
    model = od.from_catboost(source)
    assert not hasattr(model, "feature_names_in_")
    assert_agreement(model, source, X.astype(dtype))


def test_hashes_agree_for_text_of_each_length_and_for_integers():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abc \0"), length)) for length in range(301)]
    texts += ["é東🙂"[: 1 + count % 3] * count for count in range(1, 40)]
    integers = [0, -1, 10, 2**53 - 1, 2**53 + 1, -(2**63), 2**63 - 1]
    X = pd.DataFrame({"level": pd.Series(texts + integers, dtype=object)})
    source = make_classifier(cat_features=["level"], simple_ctr=["Borders:Prior=0"])
    source.fit(pd.concat([X] * 4 + [X.map(lambda v: f"{v}?")] * 4), np.repeat([1, 0], 4 * len(X)))
    # A wrong hash would be an unseen level, which has the statistic of the other class.
    assert source.predict(X).all()
    assert not source.predict([["unseen"]]).any()
    model = od.from_catboost(source)
    assert_agreement(model, source, X)
    assert model.predict(pl.DataFrame({"level": texts})).all()
    assert model.predict(pl.DataFrame({"level": integers})).all()
    assert all(model.predict({"level": value})[0] for value in X.level)


@pytest.mark.parametrize("row_count", [3, 40_000])
@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(dict.fromkeys(CATEGORICAL, "category")),
        lambda X: X.astype(dict.fromkeys(CATEGORICAL, object)),
        lambda X: X.astype({"zone": "Int16", "city": "string"})[X.columns[::-1]],
        lambda X: X.astype({"zone": str}),
        lambda X: X.to_numpy(object),
        lambda X: X.to_dict("list"),
        pl.from_pandas,
        pa.Table.from_pandas,
    ],
)
def test_containers_give_the_same_bits(model, convert, row_count):
    rows = np.arange(row_count) % len(FRAME)
    proba = model.predict_proba(convert(FRAME.iloc[rows].reset_index(drop=True)))
    np.testing.assert_array_equal(proba, model.predict_proba(FRAME)[rows])


def test_integers_in_nested_lists_booleans_and_bytes_agree():
    rows = [[index % 4, index / 7] for index in range(40)]
    source = make_classifier(cat_features=[0]).fit(rows, [row[0] == 1 for row in rows])
    model = od.from_catboost(source)
    assert_agreement(model, source, rows)
    for value in (True, np.True_, np.uint8(1), b"1", np.str_("1")):
        assert_agreement(model, source, [[value, 0.5], [2, 0.5]])


@pytest.mark.parametrize(
    "value", [1000.0, np.float32(1000), 0.5, None, np.nan, pd.NA, [1], "\ud800"]
)
def test_float_or_missing_level_is_an_error(model, value):
    records = FRAME[:3].to_dict("records")
    records[2]["zone"] = value
    with raises_naming(od.DataError, "'zone'", row=2):
        model.predict_proba(records)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize(
    ("values", "row"),
    [
        (pd.Series([0.0, 0.0]), 0),
        (pd.Series([0.0, 0.0], dtype="category"), 0),
        (pd.Series([0, None], dtype="Int64"), 1),
        (pd.Series(["0", None], dtype="string"), 1),
        (pd.Series(["0", None], dtype="category"), 1),
    ],
)
def test_float_or_null_column_is_an_error(model, convert, values, row):
    with raises_naming(od.DataError, "'zone'", row=row):
        model.predict_proba(convert(FRAME[:2].assign(zone=values)))


def test_saved_and_pickled_models_give_the_same_bits(model, tmp_path):
    od.save(model, tmp_path / "model.odd")
    for restored in (od.load(tmp_path / "model.odd"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(restored.predict_proba(FRAME), model.predict_proba(FRAME))


def test_rule_and_metric_follow_reversed_class_names():
    y = np.array(["no", "yes"])[Y]
    source = make_classifier(class_names=["yes", "no"], **COMBINATIONS).fit(FRAME, y)
    model, yes_proba = od.from_catboost(source), source.predict_proba(FRAME)[:, 0]
    expected = od.log_loss(y, yes_proba, pos_label="yes")
    assert od.log_loss(y, model.predict_proba(FRAME)) == pytest.approx(expected, rel=1e-12)
    rule = od.DecisionRule(model, 0.3, calibration=None, cv="prefit", pos_label="yes").fit(FRAME, y)
    np.testing.assert_array_equal(rule.predict(FRAME) == "yes", yes_proba >= 0.3)


def test_file_is_imported_without_catboost(source, tmp_path):
    path, _ = save_json(source, tmp_path)
    script = "import sys; sys.modules['catboost'] = None\n"
    script += "import oddsmith; oddsmith.from_catboost(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_from_sklearn_matches_columns_by_name(source, tmp_path):
    source.save_model(str(tmp_path / "model.cbm"))
    loaded = catboost.CatBoostClassifier().load_model(str(tmp_path / "model.cbm"))
    for estimator in (source, loaded, make_pipeline(source)):
        model = od.from_sklearn(estimator)
        assert list(model.feature_names_in_) == list(FRAME)
        assert_agreement(model, source, FRAME[FRAME.columns[::-1]])


def make_text_pipeline(text_step):
    """Return a fitted pipeline, and its training rows, whose text has missing values."""
    X = FRAME.astype({"tier": object, "city": object})
    X.loc[::5, "city"] = getattr(text_step, "missing_values", "?")
    transformer = ColumnTransformer(
        [("text", text_step, ["city", "tier"]), ("numbers", StandardScaler(), ["age", "income"])],
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    return make_pipeline(transformer, make_classifier(**COMBINATIONS)).fit(X, Y), X


@pytest.mark.parametrize(
    "text_step",
    [
        SimpleImputer(strategy="constant", fill_value="absent"),
        SimpleImputer(strategy="most_frequent"),
        SimpleImputer(strategy="most_frequent", missing_values="?"),
        SimpleImputer(strategy="most_frequent", missing_values=None),
        OrdinalEncoder(dtype=np.int64, handle_unknown="use_encoded_value", unknown_value=-1),
    ],
)
def test_pipeline_agrees(text_step, tmp_path):
    pipeline, X = make_text_pipeline(text_step)
    X.loc[1::7, "city"] = "new"
    od.save(od.from_sklearn(pipeline), tmp_path / "model.odd")
    model = od.load(tmp_path / "model.odd")
    assert_agreement(model, pipeline, X)
    proba = model.predict_proba(X)
    np.testing.assert_array_equal(model.predict_proba(X.to_dict("records")), proba)
    # Bytes are not read by the extension, so each value of this column is converted in Python.
    if isinstance(text_step, SimpleImputer):
        X.loc[1, "city"] = b"new"
        np.testing.assert_array_equal(model.predict_proba(X), proba)


def test_nan_is_an_error_if_the_imputer_has_another_marker():
    pipeline, X = make_text_pipeline(SimpleImputer(strategy="most_frequent", missing_values="?"))
    X.loc[3, "city"] = np.nan
    with raises_naming(od.DataError, "'city'", row=3):
        od.from_sklearn(pipeline).predict(X)


def test_imputer_of_text_and_integers_agrees():
    X = FRAME[["city", "zone", "age"]].astype(object)
    X.loc[::5, ["city", "zone"]] = np.nan
    imputer, classifier = SimpleImputer(strategy="most_frequent"), make_classifier()
    pipeline = make_pipeline(imputer, classifier.set_params(cat_features=[0, 1])).fit(X, Y)
    assert_agreement(od.from_sklearn(pipeline), pipeline, X)


def test_calibrated_classifier_agrees():
    calibrated = CalibratedClassifierCV(make_classifier(), cv=2)
    calibrated.fit(FRAME, Y, cat_features=CATEGORICAL)
    proba = od.from_sklearn(calibrated).predict_proba(FRAME)
    np.testing.assert_allclose(proba, calibrated.predict_proba(FRAME), rtol=0, atol=1e-9)


def test_indicator_of_a_hashed_column_is_refused():
    pipeline, _ = make_text_pipeline(SimpleImputer(strategy="most_frequent", add_indicator=True))
    with raises_naming(ValueError, "'city'", "indicator"):
        od.from_sklearn(pipeline)


TWO_TARGET_BORDERS = ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=2"]


@pytest.mark.parametrize(
    ("y", "options", "fact"),
    [
        (np.c_[Y, 1 - Y], {"loss_function": "MultiLogloss"}, "MultiLogloss"),
        (Y, {"simple_ctr": ["Buckets"]}, "Buckets"),
        (Y, {"simple_ctr": ["BinarizedTargetMeanValue"]}, "BinarizedTargetMeanValue"),
        (Y3, {"simple_ctr": TWO_TARGET_BORDERS}, "TargetBorderCount"),
        (Y * 0, {"allow_const_label": True}, "allow_const_label"),
    ],
)
def test_unsupported_option_is_refused_by_name(y, options, fact, tmp_path):
    source = make_classifier(cat_features=CATEGORICAL, **options).fit(FRAME, y)
    for argument in (source, save_json(source, tmp_path)[0]):
        with raises_naming(ValueError, fact) as raised:
            od.from_catboost(argument)
        assert not isinstance(raised.value, od.DataError)


def test_regressor_is_refused_by_name(tmp_path):
    regressor = catboost.CatBoostRegressor(**make_classifier().get_params()).fit(FRAME[NUMERIC], Y)
    with raises_naming(ValueError, "CatBoostRegressor"):
        od.from_catboost(regressor)
    with raises_naming(ValueError, "RMSE"):
        od.from_catboost(save_json(regressor, tmp_path)[0])


@pytest.mark.parametrize(
    ("values", "options", "fact"),
    [
        (np.array(["red fox", "blue whale"])[Y], {"text_features": ["x"]}, "text_features"),
        (list(np.c_[Y, FRAME.income]), {"embedding_features": ["x"]}, "embedding_features"),
        (np.where(Y, np.inf, FRAME.age), {"nan_mode": "Max"}, "infinite"),
    ],
)
def test_unsupported_feature_is_refused_by_name(values, options, fact):
    source = make_classifier(iterations=2, **options).fit(pd.DataFrame({"x": values}), Y)
    with raises_naming(ValueError, fact):
        od.from_catboost(source)


def test_sum_of_models_with_ctrs_is_refused(source):
    with raises_naming(ValueError, "sum_models"):
        od.from_catboost(catboost.sum_models([source, source]))


@pytest.mark.parametrize("convert", [od.from_catboost, od.from_sklearn])
def test_unfitted_model_is_an_error(convert):
    with raises_naming(od.NotFittedError, "CatBoostClassifier"):
        convert(make_classifier())
