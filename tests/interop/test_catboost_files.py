"""A malformed or oversized CatBoost file is a `DataError`, and so is a corrupt saved model."""

import json
from dataclasses import replace
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from assertions import raises_naming
from interop.catboost_cases import CATEGORICAL, FRAME, make_classifier, make_labels, save_json

import oddsmith as od

DELETE = object()
FIRST_TABLE = object()
SYMMETRIC_TREE = ("oblivious_trees", 0)
NUMERIC_FEATURE = ("features_info", "float_features", 0)
CTR = ("features_info", "ctrs", 0)
CLASSES = ("model_info", "class_params")
TABLE = ("ctr_data", FIRST_TABLE)


@pytest.fixture(scope="module")
def sources():
    options = {"iterations": 4, "depth": 3, "cat_features": CATEGORICAL}
    nested = make_classifier(grow_policy="Depthwise", **options)
    return {
        "oblivious_trees": make_classifier(**options).fit(FRAME, make_labels(FRAME)),
        "trees": nested.fit(FRAME, make_labels(FRAME, 3)),
    }


@pytest.mark.parametrize(
    ("keys", "value", "fact"),
    [
        (("oblivious_trees",), [], "trees"),
        (("oblivious_trees",), DELETE, "'trees'"),
        ((*SYMMETRIC_TREE, "splits"), [{"split_index": 0}] * 64, "depth 64"),
        ((*SYMMETRIC_TREE, "splits", 0, "split_index"), -1, "split_index"),
        ((*SYMMETRIC_TREE, "splits", 0, "split_index"), 10**6, "split_index"),
        ((*SYMMETRIC_TREE, "splits", 0, "split_index"), 0.5, "float"),
        ((*SYMMETRIC_TREE, "leaf_values", 0), DELETE, "leaf_values"),
        ((*SYMMETRIC_TREE, "leaf_values", 0), float("nan"), "finite"),
        ((*SYMMETRIC_TREE, "leaf_values", 0), 1e300, "leaf values"),
        ((*SYMMETRIC_TREE, "leaf_values", 0), "1", "str"),
        (("trees", 0, "left"), DELETE, "'left'"),
        (("trees", 0, "left"), {"value": [1, 2]}, "3 values"),
        (("trees", 0, "split", "split_index"), -1, "split_index"),
        (("scale_and_bias", 1), [0, 0], "biases"),
        (("scale_and_bias", 0), float("inf"), "scale_and_bias"),
        ((*NUMERIC_FEATURE, "flat_feature_index"), 2**40, "flat_feature_index"),
        ((*NUMERIC_FEATURE, "flat_feature_index"), 0, "flat_feature_index"),
        ((*NUMERIC_FEATURE, "feature_index"), 1, "feature_index"),
        ((*NUMERIC_FEATURE, "feature_id"), "city", "distinct"),
        ((*NUMERIC_FEATURE, "borders"), [float("nan")], "borders"),
        ((*NUMERIC_FEATURE, "nan_value_treatment"), "AsZero", "AsZero"),
        ((*CTR, "identifier"), "absent", "'absent'"),
        ((*CTR, "elements"), [], "elements"),
        ((*CTR, "elements", 0, "cat_feature_index"), -1, "cat_feature_index"),
        ((*CTR, "elements", 0, "combination_element"), "other", "'other'"),
        ((*CTR, "target_border_idx"), 2, "target_border_idx"),
        ((*CTR, "scale"), float("nan"), "finite"),
        (("ctr_data",), DELETE, "identifier"),
        ((*TABLE, "hash_stride"), 0, "hash_stride"),
        ((*TABLE, "hash_stride"), 2**40, "hash_stride"),
        ((*TABLE, "hash_map", 0), DELETE, "hash_stride"),
        ((*TABLE, "hash_map", 0), "key", "'key'"),
        ((*CLASSES, "class_names"), [0, 0], "distinct"),
        ((*CLASSES, "class_names"), [0, 1, 2], "3 classes"),
        ((*CLASSES, "class_names"), [0, "1"], "class_label_type"),
        ((*CLASSES, "class_to_label"), [0, 2], "class_to_label"),
        (CLASSES, {"class_names": [], "class_to_label": [0, 1], "classes_count": 10**12}, "4,096"),
        (("model_info", "binclass_probability_threshold"), "2", "binclass_probability_threshold"),
    ],
)
def test_invalid_value_is_named(sources, keys, value, fact, tmp_path):
    path, content = save_json(sources.get(keys[0], sources["oblivious_trees"]), tmp_path)
    *parents, key = (min(content["ctr_data"]) if key is FIRST_TABLE else key for key in keys)
    parent = reduce(getitem, parents, content)
    if value is DELETE:
        del parent[key]
    else:
        parent[key] = value
    path.write_text(json.dumps(content))
    with raises_naming(od.DataError, "model.json", fact):
        od.from_catboost(path)


def test_truncated_file_is_an_error(sources, tmp_path):
    path, _ = save_json(sources["trees"], tmp_path)
    content = path.read_bytes().rstrip()
    for length in np.linspace(0, len(content) - 1, 20).astype(int):
        path.write_bytes(content[:length])
        with raises_naming(od.DataError, "truncated"):
            od.from_catboost(path)


def test_deeply_nested_tree_is_an_error(tmp_path):
    (path := tmp_path / "model.json").write_text('{"trees": [' + '{"left": ' * 100_000)
    with raises_naming(od.DataError, "nested"):
        od.from_catboost(path)


def test_binary_file_is_an_error_with_the_remedy(sources, tmp_path):
    sources["trees"].save_model(str(tmp_path / "model.cbm"))
    with raises_naming(od.DataError, 'format="json"'):
        od.from_catboost(tmp_path / "model.cbm")


@pytest.mark.parametrize("key", ["text_features", "embedding_features"])
def test_file_with_other_feature_types_is_refused(sources, key, tmp_path):
    path, content = save_json(sources["trees"], tmp_path)
    content["features_info"][key] = [{"feature_index": 0, "flat_feature_index": 7}]
    path.write_text(json.dumps(content))
    with raises_naming(ValueError, key):
        od.from_catboost(path)


@pytest.mark.parametrize("hashed_columns", [{1: [None]}, {0: []}, {0: [3]}, {99: [None]}])
def test_saved_model_with_invalid_hashed_columns_is_an_error(sources, hashed_columns, tmp_path):
    model = od.from_catboost(sources["trees"])
    model._fit = replace(model._fit, hashed_columns=hashed_columns)
    od.save(model, tmp_path / "model.odd")
    with raises_naming(od.DataError, "hashed_columns"):
        od.load(tmp_path / "model.odd")
