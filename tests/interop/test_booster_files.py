"""A malformed XGBoost or LightGBM file is a `DataError`, and a valid one needs no such library."""

import json
import os
import re

import numpy as np
import pytest
from assertions import raises_naming
from booster_helpers import generate_arrays, generate_frame
from lightgbm import LGBMClassifier
from support import run_python
from xgboost import XGBClassifier

import oddsmith as od
from oddsmith._interop.boosted.files import COUNT_LIMITS, MAX_FILE_SIZE

IMPORTERS = {"xgboost": od.from_xgboost, "lightgbm": od.from_lightgbm}
MODEL = ("gradient_booster", "model")
TREE = (*MODEL, "trees", 0)
DELETED = object()


@pytest.fixture(scope="module")
def texts():
    """Return the content of each library's file, for a model with categorical splits."""
    frame, y = generate_frame(3)
    shared = {"n_estimators": 2, "max_depth": 2, "n_jobs": 1}
    xgboost = XGBClassifier(**shared, enable_categorical=True).fit(frame, y)
    lightgbm = LGBMClassifier(**shared, verbose=-1, linear_tree=True, min_data_per_group=2)
    return {
        "xgboost": xgboost.get_booster().save_raw("json").decode(),
        "lightgbm": lightgbm.fit(frame, y).booster_.model_to_string(),
    }


def assert_malformed(library, content, directory, *facts):
    path = directory / "forged.model"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with raises_naming(od.DataError, "forged.model", *facts):
        IMPORTERS[library](path)


@pytest.mark.parametrize(
    ("keys", "value", "fact"),
    [
        ((*TREE, "left_children", 1), 0, "cycle"),
        ((*TREE, "left_children", 0), 2, "shared node"),
        ((*TREE, "left_children", 0), 7, "child index"),
        ((*TREE, "right_children", 0), -1, "child index"),
        ((*TREE, "left_children", 0), 1.5, "left_children"),
        ((*TREE, "left_children", 0), 2**70, "large"),
        ((*TREE, "left_children"), [], "length"),
        ((*TREE, "split_indices", 0), 5, "feature index"),
        ((*TREE, "split_indices", 0), 2**32, "feature index"),
        ((*TREE, "split_indices", 0), -1, "feature index"),
        ((*TREE, "split_conditions", -1), 1e39, "finite"),
        ((*TREE, "split_conditions", -1), np.nan, "finite"),
        ((*TREE, "split_conditions", 0), "1", "split_conditions"),
        ((*TREE, "split_conditions", 0), [1], "split_conditions"),
        ((*TREE, "default_left"), DELETED, "default_left"),
        ((*TREE, "categories", 0), -1, "categories"),
        ((*TREE, "categories", 0), 2**40, "categories"),
        ((*TREE, "categories_sizes", 0), 10**9, "categories"),
        ((*TREE, "categories_nodes", 0), 99, "categories"),
        ((*MODEL, "tree_info", 0), 3, "tree_info"),
        ((*MODEL, "tree_info"), [0], "tree_info"),
        ((*MODEL, "trees", 0), DELETED, "num_trees"),
        ((*MODEL, "cats", "enc", 1, "offsets", 1), 10**9, "offsets"),
        ((*MODEL, "cats", "enc", 3, "values"), [1, 1, 7], "duplicate"),
        (("learner_model_param", "num_feature"), "4000000000", "features"),
        (("learner_model_param", "num_class"), "4000000000", "classes"),
        (("learner_model_param", "base_score"), "[NaN]", "finite"),
        (("objective", "name"), "binary:logistic", "base_score"),
        (("objective",), DELETED, "objective"),
        (("feature_names", 0), "plan", "feature_names"),
        (("feature_names", 0), None, "feature_names"),
        (("attributes",), {"scikit_learn": "{}", "best_iteration": "-2"}, "best_iteration"),
    ],
)
def test_forged_xgboost_value_is_rejected(keys, value, fact, texts, tmp_path):
    document = json.loads(texts["xgboost"])
    parent = document["learner"]
    for key in keys[:-1]:
        parent = parent[key]
    if value is DELETED:
        del parent[keys[-1]]
    else:
        parent[keys[-1]] = value
    assert_malformed("xgboost", json.dumps(document), tmp_path, fact)


def test_forged_xgboost_leaf_size_is_rejected(texts, tmp_path):
    old, new = '"size_leaf_vector":"1"', '"size_leaf_vector":"4000000000"'
    assert_malformed("xgboost", texts["xgboost"].replace(old, new), tmp_path, "tree_info")
    (path := tmp_path / "mixed.json").write_text(texts["xgboost"].replace(old, new, 1))
    with raises_naming(ValueError, "multi_strategy"):
        od.from_xgboost(path)


@pytest.mark.parametrize(
    ("prefix", "value", "fact"),
    [
        ("left_child=", "0", "cycle"),
        ("left_child=", "3", "child index"),
        ("left_child=", "-5", "child index"),
        ("left_child=", "1.5", "1.5"),
        ("left_child=", "", "left_child"),
        ("split_feature=", "5", "feature index"),
        ("split_feature=", "-1", "split_feature"),
        ("decision_type=", "12", "decision_type"),
        ("num_leaves=", "4000000000", "leaf_value"),
        ("num_leaves=", "0", "leaf_value"),
        ("leaf_value=", "inf", "finite"),
        ("leaf_const=", "nan", "finite"),
        ("num_features=", "4000000000", "leaf_features"),
        ("leaf_features=", "7 7 7 7 7 7 7 7", "leaf_features"),
        ("cat_boundaries=", "4000000000", "cat_boundaries"),
        ("cat_threshold=", "", "cat_boundaries"),
        ("max_feature_idx=", "4000000000", "features"),
        ("max_feature_idx=", "3", "feature_names"),
        ("num_tree_per_iteration=", "4000000000", "classes"),
        ("num_tree_per_iteration=", "4", "num_tree_per_iteration"),
        ("objective=", "binary", "num_tree_per_iteration"),
        ("objective=", "multiclassova sigmoid:-1", "scale"),
        ("tree_sizes=", "", "tree_sizes"),
        ("pandas_categorical:", '[["free",', "duplicate"),
        ("pandas_categorical:", "[[[],", "pandas_categorical"),
    ],
)
def test_forged_lightgbm_value_is_rejected(prefix, value, fact, texts, tmp_path):
    text = re.sub(rf"\n{prefix}\S*", f"\n{prefix}{value}", texts["lightgbm"], count=1)
    assert_malformed("lightgbm", text, tmp_path, fact)


@pytest.mark.parametrize("library", IMPORTERS)
def test_truncated_file_is_rejected(library, texts, tmp_path):
    text = texts[library].rstrip()
    for length in [*range(0, len(text), len(text) // 50), len(text) - 1]:
        # LightGBM's command line program ends its files there.
        if not re.search(r"end of parameters\n+$", text[:length]):
            assert_malformed(library, text[:length], tmp_path)


@pytest.mark.parametrize("library", IMPORTERS)
@pytest.mark.parametrize("content", [b"", b"\xff\x00\xfe", b"[]", b"null", b"[" * 10**5], ids=len)
def test_other_content_is_rejected(library, content, tmp_path):
    assert_malformed(library, content, tmp_path)


@pytest.mark.parametrize("convert", IMPORTERS.values())
@pytest.mark.parametrize("source", [None, 0, b"model", {}, LGBMClassifier, od.LDA()])
def test_source_of_another_type_is_rejected(convert, source):
    with raises_naming(ValueError, "source", type(source).__name__):
        convert(source)


@pytest.mark.parametrize("convert", IMPORTERS.values())
def test_oversized_or_special_file_is_rejected(convert, tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(MAX_FILE_SIZE + 1)
    with raises_naming(od.DataError, "large", f"{MAX_FILE_SIZE:,}"):
        convert(tmp_path / "large")
    (tmp_path / "large").unlink()
    with raises_naming(od.DataError, "regular file"):
        convert(tmp_path)
    with raises_naming(FileNotFoundError, "absent"):
        convert(tmp_path / "absent")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipe_is_rejected_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with raises_naming(od.DataError, "pipe", "regular file"):
        od.from_lightgbm(tmp_path / "pipe")


def make_chain_model(depth):
    """Return a LightGBM model of one tree, in which only the last leaf is positive."""
    fields = {
        "num_leaves": [depth + 1],
        "split_feature": [0] * depth,
        "threshold": range(depth),
        "decision_type": [2] * depth,
        "left_child": range(-1, -depth - 1, -1),
        "right_child": [*range(1, depth), -depth - 1],
        "leaf_value": [-1] * depth + [1],
        "leaf_count": [1] * (depth + 1),
        "internal_count": [1] * depth,
    }
    lines = "\n".join(f"{key}={' '.join(map(str, values))}" for key, values in fields.items())
    return (
        "tree\nnum_tree_per_iteration=1\nmax_feature_idx=0\nobjective=cross_entropy\n"
        f"feature_names=x\nTree=0\n{lines}\nend of trees\n\nend of parameters\n"
    )


def test_depth_is_limited(tmp_path):
    depth = COUNT_LIMITS["splits between a root and a leaf"]
    (path := tmp_path / "model.txt").write_text(make_chain_model(depth))
    assert od.from_lightgbm(path).predict([[depth - 1], [depth]]).tolist() == [0, 1]
    assert_malformed("lightgbm", make_chain_model(depth + 1), tmp_path, f"{depth:,}")


def test_file_needs_no_other_library(tmp_path):
    X, y = generate_arrays()
    XGBClassifier(n_estimators=2, n_jobs=1).fit(X, y).save_model(tmp_path / "model.json")
    fitted = LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1).fit(X, y)
    fitted.booster_.save_model(tmp_path / "model.txt")
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["xgboost", "lightgbm", "sklearn", "scipy", "pandas"]))
import oddsmith as od
od.from_xgboost({str(tmp_path / "model.json")!r}).predict([[0, 1, 2, 3]])
od.from_lightgbm({str(tmp_path / "model.txt")!r}).predict([[0, 1, 2, 3]])
"""
    run_python("-c", code)
