"""Text and categorical columns of X, in every model that supports them."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import raises_naming, warns_naming
from sklearn.naive_bayes import CategoricalNB
from support import (
    assert_close,
    assert_equal,
    compute_leaf_impurity,
    compute_split_impurity,
    generate_blobs,
)

import oddsmith as od

ROW_COUNT = 700
X, Y = generate_blobs(ROW_COUNT, 3)
BINARY_Y = np.arange(ROW_COUNT) % 2
LEVELS = np.array(["ash", "elm", "fir", "oak"])
LEVEL_CODES = np.digitize(X[:, 1], [-1, 0, 1])
FRAME = pd.DataFrame({"age": X[:, 0], "wood": LEVELS[LEVEL_CODES], "debt": X[:, 2]})

MODEL_FACTORIES = {
    "NaiveBayes": od.NaiveBayes,
    "LogisticRegression": partial(od.LogisticRegression, l2=1),
    "DecisionTree": od.DecisionTree,
    "RandomForest": od.RandomForest,
}
# "aaa" and "yew" are declared levels that no row contains.
CONVERTERS = {
    "pandas-object": lambda frame: frame.astype({"wood": object}),
    "pandas-category": lambda frame: frame.astype({"wood": pd.CategoricalDtype(["aaa", *LEVELS])}),
    "pandas-python-string": lambda frame: frame.astype({"wood": "string[python]"}),
    "polars-string": pl.from_pandas,
    "polars-categorical": lambda frame: pl.from_pandas(frame).cast({"wood": pl.Categorical}),
    "polars-enum": lambda frame: pl.from_pandas(frame).cast({"wood": pl.Enum([*LEVELS, "yew"])}),
    "arrow-string": pa.Table.from_pandas,
    "arrow-string-view": lambda frame: pa.table(pl.from_pandas(frame)),
    "arrow-dictionary": lambda frame: pa.Table.from_pandas(frame.astype({"wood": "category"})),
}
parametrize_model_factory = pytest.mark.parametrize(
    "create_model", MODEL_FACTORIES.values(), ids=MODEL_FACTORIES
)
parametrize_converter = pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)


@parametrize_model_factory
@parametrize_converter
def test_predictions_are_independent_of_column_dtype(create_model, convert):
    model = create_model().fit(convert(FRAME), Y)
    expected = create_model().fit(FRAME, Y).predict_proba(FRAME)
    assert_equal(model.predict_proba(convert(FRAME[["debt", "wood", "age"]])), expected)
    assert_equal(model.predict_proba(convert(FRAME[:1])), expected[:1])
    assert_equal(model.predict_proba(FRAME.to_numpy().tolist()), expected)


@parametrize_model_factory
def test_integer_levels_are_equivalent_to_text_levels(create_model):
    expected = create_model().fit(FRAME, Y).predict_proba(FRAME)
    frame = FRAME.assign(wood=LEVEL_CODES * 10)
    model = create_model().fit(frame.astype({"wood": "category"}), Y)
    for queries in (frame, frame.to_numpy(), pl.from_pandas(frame), pa.table(frame)):
        assert_equal(model.predict_proba(queries), expected)


@parametrize_model_factory
def test_zero_weight_level_is_equivalent_to_dropped_rows(create_model):
    has_weight = LEVEL_CODES != 0
    remaining_rows = FRAME[has_weight]
    model = create_model().fit(FRAME, Y, has_weight)
    reference = create_model().fit(remaining_rows, Y[has_weight])
    assert_close(model.predict_proba(remaining_rows), reference.predict_proba(remaining_rows), 1e-9)


@parametrize_model_factory
def test_predict_rejects_integer_codes_for_text_column(create_model):
    model = create_model().fit(FRAME, Y)
    with raises_naming(od.DataError, "'wood'", LEVEL_CODES[0], "'ash'"):
        model.predict(FRAME.assign(wood=LEVEL_CODES))


@pytest.mark.parametrize("model_name", ["NaiveBayes", "LogisticRegression"])
@parametrize_converter
def test_missing_value_error_names_column_and_row(model_name, convert):
    model = MODEL_FACTORIES[model_name]()
    frame = convert(FRAME.assign(wood=FRAME["wood"].mask(FRAME.index == 41)))
    with raises_naming(od.DataError, "'wood'", "NaN", row=41):
        model.fit(frame, Y)
    model.fit(FRAME, Y)
    with raises_naming(od.DataError, "'wood'", "NaN", row=41):
        model.predict(frame)


@pytest.mark.parametrize("model_class", [od.KNN, od.LDA, od.QDA])
def test_numeric_only_model_rejects_text_column(model_class):
    with raises_naming(od.DataError, "'wood'", "NaiveBayes"):
        model_class().fit(FRAME, BINARY_Y)


@pytest.mark.parametrize("model_class", [od.NaiveBayes, od.LogisticRegression])
def test_boundary_rejects_text_column(model_class):
    model = model_class().fit(FRAME, BINARY_Y)
    with raises_naming(od.DataError, "boundary", "'wood'"):
        model.boundary()


def test_partial_fit_rejects_text_column():
    with raises_naming(od.DataError, "'wood'"):
        od.NaiveBayes().partial_fit(FRAME, BINARY_Y)
    fitted_model = od.NaiveBayes().fit(FRAME, BINARY_Y)
    with raises_naming(od.DataError, "partial_fit", "'wood'"):
        fitted_model.partial_fit(FRAME, BINARY_Y)


def test_naive_bayes_multiplies_categorical_and_gaussian_likelihoods():
    weights = np.arange(ROW_COUNT) % 3
    codes = LEVEL_CODES[:, None]
    categorical_proba = CategoricalNB(alpha=0.5).fit(codes, Y, weights).predict_proba(codes)
    categorical_model = od.NaiveBayes(alpha=0.5).fit(FRAME[["wood"]], Y, weights)
    assert_close(categorical_model.predict_proba(FRAME), categorical_proba)

    numeric_X = X[:, [0, 2]]
    gaussian_model = od.NaiveBayes().fit(numeric_X, Y, weights)
    gaussian_proba = gaussian_model.predict_proba(numeric_X)
    joint = categorical_proba * gaussian_proba / gaussian_model.priors_
    model = od.NaiveBayes(alpha=0.5).fit(FRAME, Y, weights)
    assert_close(model.predict_proba(FRAME), joint / joint.sum(axis=1, keepdims=True))
    with warns_naming(od.UnseenLevelWarning, "'wood'", "'teak'"):
        assert_close(model.predict_proba(FRAME.assign(wood="teak")), gaussian_proba)
    assert np.isnan(model.means_[:, 1]).all()
    level_parameter_count = len(model.classes_) * (len(LEVELS) - 1)
    assert model.n_parameters_ == gaussian_model.n_parameters_ + level_parameter_count


@pytest.mark.parametrize(
    ("params", "class_count"),
    [*product([{}, {"l2": 3}, {"l1": 2}, {"fit_intercept": False}], [2, 3]), ({"firth": True}, 2)],
    ids=str,
)
def test_logistic_regression_uses_treatment_coding(params, class_count):
    y = np.random.default_rng(0).integers(class_count, size=ROW_COUNT)
    frame = FRAME.assign(even=np.where(np.arange(ROW_COUNT) % 2, "no", "yes"))
    # Without an intercept, the first categorical column has no reference level.
    first_level = 1 if params.get("fit_intercept", True) else 0
    dummies = np.eye(len(LEVELS))[LEVEL_CODES][:, first_level:]
    encoded_X = np.c_[X[:, 0], dummies, X[:, 2], frame["even"] == "yes"]
    model = od.LogisticRegression(**params).fit(frame, y)
    reference = od.LogisticRegression(**params).fit(encoded_X, y)
    level_terms = [f"wood={level}" for level in LEVELS[first_level:]]
    assert model.terms_ == ["age", *level_terms, "debt", "even=yes"]
    assert_close(model.predict_proba(frame), reference.predict_proba(encoded_X), 1e-8)
    assert_close(model.summary().coef, reference.summary().coef, 1e-8)
    assert_close(model.summary().se, reference.summary().se, 1e-8)


def test_logistic_regression_uses_first_declared_level_as_reference():
    declared_levels = ["oak", "ash", "fir", "elm"]
    for frame in (
        FRAME.astype({"wood": pd.CategoricalDtype(declared_levels)}),
        pl.from_pandas(FRAME).cast({"wood": pl.Enum(declared_levels)}),
    ):
        model = od.LogisticRegression().fit(frame, BINARY_Y)
        assert model.terms_[1:4] == ["wood=ash", "wood=fir", "wood=elm"]


@pytest.mark.parametrize("query_count", [9, ROW_COUNT])
def test_logistic_regression_assigns_mean_effect_to_unseen_level(query_count):
    weights = 1 + LEVEL_CODES
    model = od.LogisticRegression(l2=1).fit(FRAME, Y, weights)

    def compute_log_odds(level):
        return np.diff(model.predict_log_proba(FRAME[:query_count].assign(wood=level)))

    log_odds_by_level = [compute_log_odds(level) for level in LEVELS]
    expected = np.average(log_odds_by_level, axis=0, weights=np.bincount(LEVEL_CODES, weights))
    with warns_naming(od.UnseenLevelWarning, "'wood'", "'teak'"):
        assert_close(compute_log_odds("teak"), expected)


@pytest.mark.parametrize(("level_count", "class_count"), [(3, 2), (11, 2), (5, 3), (9, 4)])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_tree_split_matches_exhaustive_subset_search(level_count, class_count, criterion):
    rng = np.random.default_rng(level_count)
    codes = rng.integers(level_count, size=150)
    y = rng.integers(class_count, size=150)
    weights = rng.random(150)
    frame = pd.DataFrame({"code": pd.Categorical(codes)})
    tree = od.DecisionTree(max_depth=1, criterion=criterion).fit(frame, y, weights)
    level_masks = map(np.array, product([False, True], repeat=level_count))
    min_cost = min(
        compute_split_impurity(mask[codes], y, weights, criterion) for mask in level_masks
    )
    assert_close(compute_leaf_impurity(tree, frame, weights, criterion), min_cost, 1e-10)


@pytest.mark.parametrize("class_count", [2, 4])
def test_tree_partitions_1000_levels_into_one_leaf_per_class(class_count):
    codes = np.arange(3000) % 1000
    frame = pl.DataFrame({"id": codes.astype(str)})
    y = codes % class_count
    tree = od.DecisionTree().fit(frame, y)
    assert tree.get_n_leaves() == class_count
    assert_equal(tree.predict(frame), y)


@pytest.mark.parametrize(
    "create_frame", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"]
)
def test_tree_treats_null_as_level_and_routes_unseen_level_to_larger_child(create_frame):
    frame = create_frame({"kind": ["a", "a", "a", "b", None]})
    tree = od.DecisionTree().fit(frame, [0, 0, 0, 1, 1])
    assert "kind in {'b', missing} (n = 2): P(1) = 1" in tree.to_text()
    assert_equal(tree.predict(create_frame({"kind": ["b"]})), [1])
    assert_equal(tree.predict(create_frame({"kind": [None]})), [1])
    with warns_naming(od.UnseenLevelWarning, "'kind'", "'new'"):
        assert_equal(tree.predict(create_frame({"kind": ["new"]})), [0])
