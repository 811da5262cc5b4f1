"""`from_xgboost` agrees with XGBoost."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from assertions import raises_naming
from booster_helpers import (
    CODE_VALUES,
    NON_FINITE_VALUES,
    assert_agrees,
    assert_agrees_on_dtypes,
    assert_round_trips,
    convert_to_codes,
    convert_to_records,
    generate_arrays,
    generate_frame,
    generate_queries,
)
from booster_helpers import FLOAT32_TOLERANCE as TOLERANCE
from support import assert_close, assert_equal
from xgboost import XGBClassifier, XGBRanker, XGBRegressor, XGBRFClassifier

import oddsmith as od

# XGBoost 3.4 deprecates dart, gblinear and its random forest.
pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated")

DEFAULTS = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1, "random_state": 0}
# The class count and the parameters of each case.
OPTIONS = {
    "binary": (2, {}),
    "multiclass": (3, {}),
    "softmax": (3, {"objective": "multi:softmax"}),
    "reg_logistic": (2, {"objective": "reg:logistic"}),
    "pruned": (2, {"tree_method": "exact", "gamma": 8}),
    "lossguide": (2, {"grow_policy": "lossguide", "max_depth": 0, "tree_method": "approx"}),
    "one_leaf": (3, {"gamma": 1e9}),
    "base_score": (2, {"base_score": 0.9}),
    "small_base_score": (2, {"base_score": 1e-9, "learning_rate": 1, "min_child_weight": 0}),
    "multiclass_base_score": (3, {"base_score": 0.3}),
    "parallel_trees": (3, {"num_parallel_tree": 2, "subsample": 0.6}),
    "dart": (2, {"booster": "dart", "rate_drop": 0.5}),
    "multiclass_dart": (3, {"booster": "dart", "rate_drop": 0.5}),
    "vector_leaves": (3, {"multi_strategy": "multi_output_tree"}),
}


def fit_classifier(X, y, estimator_type=XGBClassifier, **parameters):
    return estimator_type(**DEFAULTS | parameters).fit(X, y)


def read_document(fitted):
    return json.loads(fitted.get_booster().save_raw("json"))


def write_document(document, directory):
    (directory / "model.json").write_text(json.dumps(document))
    return directory / "model.json"


def list_splits(fitted):
    booster = read_document(fitted)["learner"]["gradient_booster"]
    return [
        (feature, threshold)
        for tree in booster.get("gbtree", booster)["model"]["trees"]
        for feature, threshold, child in zip(
            tree["split_indices"], tree["split_conditions"], tree["left_children"], strict=True
        )
        if child >= 0
    ]


@pytest.mark.parametrize(("class_count", "parameters"), OPTIONS.values(), ids=OPTIONS)
def test_estimator_booster_and_file_agree(class_count, parameters, tmp_path):
    X, y = generate_arrays(class_count)
    fitted = fit_classifier(X, y, **parameters)
    queries = generate_queries(X, list_splits(fitted))
    model = od.from_xgboost(fitted)
    assert_agrees_on_dtypes(model, fitted, queries, TOLERANCE)
    assert_round_trips(model, queries, tmp_path)
    assert_equal(od.from_sklearn(fitted).predict_proba(queries), model.predict_proba(queries))
    fitted.save_model(path := tmp_path / "model.json")
    for source in (fitted.get_booster(), path, str(path)):
        probabilities = od.from_xgboost(source).predict_proba(queries)
        assert_close(probabilities, fitted.predict_proba(queries), TOLERANCE)


@pytest.mark.parametrize(
    "case", ["binary", "base_score", "dart", "multiclass_dart", "vector_leaves"]
)
def test_margins_have_the_same_bits(case):
    class_count, parameters = OPTIONS[case]
    X, y = generate_arrays(class_count)
    fitted = fit_classifier(X, y, n_estimators=20, **parameters)
    booster = fitted.get_booster()
    for source, margins in [
        (fitted, fitted.predict(X, output_margin=True)),
        (booster, booster.predict(xgboost.DMatrix(X, nthread=1), output_margin=True)),
    ]:
        margins = np.c_[np.zeros(len(X)), margins][:, -class_count:]
        log_probabilities = np.log(od.from_xgboost(source).predict_proba(X))
        assert_close(np.diff(log_probabilities), np.diff(margins), 1e-12)


def test_random_forest_agrees():
    X, y = generate_arrays(3)
    fitted = fit_classifier(X, y, XGBRFClassifier)
    queries = generate_queries(X, list_splits(fitted))
    for model in (od.from_xgboost(fitted), od.from_sklearn(fitted)):
        assert_agrees(model, fitted, queries, TOLERANCE)


@pytest.mark.parametrize("missing", [0, 0.1, -np.inf, np.inf])
def test_missing_is_compared_in_float32(missing):
    X, y = generate_arrays()
    fitted = fit_classifier(np.where(np.isnan(X), missing, X), y, missing=missing)
    queries = generate_queries(X, [*list_splits(fitted), (1, missing), (2, missing)])
    assert_agrees_on_dtypes(od.from_xgboost(fitted), fitted, queries, TOLERANCE)


@pytest.mark.parametrize("threshold", [-np.inf, np.inf, -3.4028235e38, 3.4028235e38, 0.0, 1e-45])
def test_extreme_threshold_agrees(threshold, tmp_path):
    X, y = generate_arrays()
    fitted = fit_classifier(X, y, n_estimators=1, max_depth=1)
    document = read_document(fitted)
    document["learner"]["gradient_booster"]["model"]["trees"][0]["split_conditions"][0] = threshold
    fitted.load_model(path := write_document(document, tmp_path))
    queries = generate_queries(X, list_splits(fitted))
    assert_agrees(od.from_xgboost(path), fitted, queries, TOLERANCE)


def test_label_agrees_at_margins_near_zero(tmp_path):
    X, y = generate_arrays()
    fitted = fit_classifier(X, y, n_estimators=1, max_depth=1, base_score=0.5)
    document = read_document(fitted)
    tree = document["learner"]["gradient_booster"]["model"]["trees"][0]
    boundary = np.float32(1.5 * 2**-24)
    for margins in ([0.0, 1e-30], [-1e-8, 1e-6], [boundary, np.nextafter(boundary, np.float32(1))]):
        tree["split_conditions"][1:] = map(float, margins)
        fitted.load_model(path := write_document(document, tmp_path))
        assert_equal(od.from_xgboost(path).predict(X), fitted.predict(X))
    assert set(fitted.predict(X)) == {0, 1}


def test_only_estimator_and_its_file_stop_at_best_iteration(tmp_path):
    X, y = generate_arrays(3)
    fitted = XGBClassifier(**DEFAULTS, early_stopping_rounds=3, num_parallel_tree=2)
    fitted.fit(X, y, eval_set=[(X, y[::-1])], verbose=False)
    booster = fitted.get_booster()
    assert fitted.best_iteration + 1 < booster.num_boosted_rounds()
    fitted.save_model(tmp_path / "estimator.json")
    booster.save_model(tmp_path / "booster.json")
    old_document = json.loads((tmp_path / "estimator.json").read_text())
    del old_document["learner"]["gradient_booster"]["model"]["iteration_indptr"]
    for source in (fitted, tmp_path / "estimator.json", write_document(old_document, tmp_path)):
        assert_agrees(od.from_xgboost(source), fitted, X, TOLERANCE)
    assert_agrees(od.from_sklearn(fitted), fitted, X, TOLERANCE)
    for source in (booster, tmp_path / "booster.json"):
        assert_close(
            od.from_xgboost(source).predict_proba(X), booster.inplace_predict(X), TOLERANCE
        )


@pytest.mark.parametrize("class_count", [2, 3])
def test_scalar_base_score_of_older_files_is_read(class_count, tmp_path):
    X, y = generate_arrays(class_count)
    fitted = fit_classifier(X, y, base_score=0.25)
    document = read_document(fitted)
    document["learner"]["learner_model_param"]["base_score"] = "2.5E-1"
    assert_agrees(od.from_xgboost(write_document(document, tmp_path)), fitted, X, TOLERANCE)


@pytest.mark.parametrize(("class_count", "missing"), [(2, np.nan), (3, np.nan), (2, 2)])
def test_linear_booster_agrees(class_count, missing, tmp_path):
    X, y = generate_arrays(class_count)
    fitted = fit_classifier(X, y, booster="gblinear", max_depth=None, missing=missing)
    assert_agrees_on_dtypes(model := od.from_xgboost(fitted), fitted, X, TOLERANCE)
    assert_round_trips(model, X, tmp_path)


@pytest.mark.parametrize(
    ("class_count", "parameters"),
    [(2, {}), (3, {}), (2, {"max_cat_to_onehot": 100}), (2, {"missing": 1})],
)
def test_categories_agree_by_value_and_by_code(class_count, parameters, tmp_path):
    frame, y = generate_frame(class_count)
    fitted = fit_classifier(frame, y, enable_categorical=True, **parameters)
    model = od.from_xgboost(fitted)
    assert_agrees(model, fitted, frame, TOLERANCE)
    assert_round_trips(model, frame, tmp_path)
    expected = model.predict_proba(frame)
    assert_equal(od.from_sklearn(fitted).predict_proba(frame), expected)
    assert_equal(model.predict_proba(convert_to_records(frame)), expected)
    reordered = frame.assign(
        plan=frame["plan"].cat.reorder_categories(["trial", "basic", "free", "gold"]),
        zone=frame["zone"].cat.reorder_categories([1, 7, 30]),
    )
    assert_equal(model.predict_proba(reordered[frame.columns[::-1]]), expected)
    codes = generate_queries(convert_to_codes(frame), [], CODE_VALUES + NON_FINITE_VALUES)
    assert_agrees_on_dtypes(model, fitted, codes, TOLERANCE)


@pytest.mark.parametrize(("name", "level"), [("plan", "platinum"), ("zone", 2)])
def test_unseen_level_is_rejected(name, level):
    frame, y = generate_frame()
    model = od.from_xgboost(fit_classifier(frame, y, enable_categorical=True))
    records = convert_to_records(frame[:3])
    records[2][name] = level
    with raises_naming(od.DataError, name, row=2):
        model.predict_proba(records)


def test_categorical_codes_of_an_array_agree():
    X, y = generate_arrays()
    fitted = fit_classifier(X, y, enable_categorical=True, feature_types=["q", "q", "q", "c"])
    queries = generate_queries(X, [], CODE_VALUES + NON_FINITE_VALUES)
    assert_agrees_on_dtypes(od.from_xgboost(fitted), fitted, queries, TOLERANCE)


def test_frame_with_default_names_agrees():
    X, y = generate_arrays()
    fitted = fit_classifier(frame := pd.DataFrame(X), y)
    for model in (od.from_xgboost(fitted), od.from_sklearn(fitted)):
        assert_agrees(model, fitted, frame, TOLERANCE)


def test_non_ascii_levels_are_rejected():
    frame, y = generate_frame()
    frame["plan"] = frame["plan"].cat.rename_categories({"gold": "doré"})
    with raises_naming(ValueError, "plan", "non-ASCII"):
        od.from_xgboost(fit_classifier(frame, y, enable_categorical=True))


def test_older_file_without_levels_is_rejected(tmp_path):
    document = read_document(fit_classifier(*generate_frame(), enable_categorical=True))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    with raises_naming(ValueError, "categorical", "3.1"):
        od.from_xgboost(write_document(document, tmp_path))


@pytest.mark.parametrize(
    "objective", ["binary:logitraw", "binary:hinge", "reg:squarederror", "rank:pairwise"]
)
def test_objective_without_probabilities_is_rejected(objective):
    X, y = generate_arrays()
    booster = xgboost.train(
        {"objective": objective, "nthread": 1}, xgboost.DMatrix(X, y, nthread=1), 1
    )
    with raises_naming(ValueError, objective) as raised:
        od.from_xgboost(booster)
    assert not isinstance(raised.value, od.DataError)


@pytest.mark.parametrize("convert", [od.from_xgboost, od.from_sklearn])
def test_unsupported_estimator_is_rejected(convert):
    X, y = generate_arrays()
    with raises_naming(ValueError, "multi-label"):
        convert(fit_classifier(X, np.c_[y, 1 - y]))
    with raises_naming(od.NotFittedError, "fit"):
        convert(XGBClassifier())
    for estimator_type in (XGBRegressor, XGBRanker, type("Subclass", (XGBClassifier,), {})):
        with raises_naming(ValueError, estimator_type.__name__):
            convert(estimator_type())
