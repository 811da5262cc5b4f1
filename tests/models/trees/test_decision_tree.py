"""`DecisionTree`: exact splits, missing values, weights, pruning and text export."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    TINY_X,
    TINY_Y,
    assert_close,
    assert_equal,
    compute_leaf_impurity,
    compute_split_impurity,
    generate_blobs,
)

import oddsmith as od


@pytest.mark.parametrize(
    "X",
    [TINY_X + 1.7e9, TINY_X * 1e-8, 1 + TINY_X * 2**-52, (TINY_X - 2.5) * 7e307, TINY_X * 5e-324],
    ids=["large-offset", "small-scale", "adjacent-floats", "near-overflow", "subnormal"],
)
def test_tree_splits_between_any_distinct_values(X):
    for y in (TINY_Y, np.arange(6) % 2):
        assert_equal(od.DecisionTree().fit(X, y).predict(X), y)


def test_query_is_compared_in_float64():
    assert_equal(od.DecisionTree().fit([[0], [1]], [0, 1]).predict([[0.5], [0.5 + 1e-9]]), [0, 1])


@given(
    seed=st.integers(0, 2**32),
    row_count=st.sampled_from([5, 40, 70, 300, 900]),
    value_count=st.sampled_from([2, 20, 400, 10**9]),
    class_count=st.integers(2, 12),
    criterion=st.sampled_from(["gini", "entropy"]),
    min_samples_leaf=st.integers(1, 9),
    missing_fraction=st.sampled_from([0, 0.3]),
)
def test_split_matches_exhaustive_search(
    seed, row_count, value_count, class_count, criterion, min_samples_leaf, missing_fraction
):
    rng = np.random.default_rng(seed)
    is_missing = rng.random((row_count, 2)) < missing_fraction
    X = np.where(is_missing, np.nan, rng.integers(value_count, size=(row_count, 2)))
    y = rng.integers(class_count, size=row_count)
    weights = rng.random(row_count) + 0.01

    # Masks of the left child: first with NaN in the right child, then with NaN in the left child.
    masks = [x <= threshold for x in X.T for threshold in np.unique(x)]
    if missing_fraction:
        masks += [~(x > threshold) for x in X.T for threshold in np.unique(x)]
    masks = [mask for mask in masks if min(mask.sum(), (~mask).sum()) >= min_samples_leaf]
    if not masks:
        masks = [np.ones(row_count, bool)]  # Without a valid split, the root is a leaf.
    min_cost = min(compute_split_impurity(mask, y, weights, criterion) for mask in masks)

    tree = od.DecisionTree(max_depth=1, criterion=criterion, min_samples_leaf=min_samples_leaf)
    assert_close(
        compute_leaf_impurity(tree.fit(X, y, weights), X, weights, criterion), min_cost, 1e-10
    )


def test_tree_accepts_zero_gain_split_to_fit_xor():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    y = [0, 1, 1, 0]
    assert_equal(od.DecisionTree().fit(X, y).predict(X), y)


def test_tree_of_depth_5999_supports_pruning_pickling_and_text():
    X = np.arange(6000.0)[:, None]
    y = np.arange(6000) % 2
    tree = pickle.loads(pickle.dumps(od.DecisionTree(ccp_alpha=1e-300).fit(X, y)))
    assert tree.get_depth() == 5999
    assert tree.get_n_leaves() == 6000
    assert_equal(tree.predict(X), y)
    assert tree.to_text().count("\n") == 2 * 5999


@pytest.mark.parametrize("model_class", [od.DecisionTree, od.RandomForest])
@pytest.mark.parametrize("nan_label", [0, 1, 2])
def test_nan_direction_is_learned(model_class, nan_label):
    x = np.r_[np.linspace(0, 1, 300), [np.nan] * 40]
    y = np.where(np.isnan(x), nan_label, x > 0.5)
    model = model_class().fit(x[:, None], y)
    assert_equal(model.predict([[0.2], [0.8], [np.nan]]), [0, 1, nan_label])


@pytest.mark.parametrize("label", [0, 1])
def test_unseen_nan_is_routed_to_child_with_larger_weight(label):
    weights = 1 + (label == TINY_Y)
    assert_equal(od.DecisionTree().fit(TINY_X, TINY_Y, weights).predict([[np.nan]]), [label])


def test_to_text_formats_splits_and_truncates_at_max_depth():
    tree = od.DecisionTree().fit([[0], [1], [2], [np.nan], [np.nan]], ["a", "a", "b", "b", "a"])
    assert tree.to_text().splitlines() == [
        "all rows (n = 5)",
        "|  x0 <= 1.5 (n = 2): P(a) = 1",
        "|  x0 > 1.5 or missing (n = 3)",
        "|  |  x0 is missing (n = 2): P(a) = 0.5, P(b) = 0.5",
        "|  |  x0 is not missing (n = 1): P(b) = 1",
    ]
    assert tree.to_text(1).endswith("(n = 3): ...")


@pytest.mark.parametrize("class_count", [2, 12])
def test_smoothing_adds_pseudocounts_to_leaves(class_count):
    X = np.arange(3.0 * class_count)[:, None]
    y = np.arange(3 * class_count) // 3
    expected = (3 * np.eye(class_count)[y] + 2 / class_count) / 5
    assert_close(od.DecisionTree(smoothing=2).fit(X, y).predict_proba(X), expected)


def test_pruning_path_matches_fits_at_and_below_each_alpha():
    X, y = generate_blobs(400)

    def count_leaves(ccp_alpha):
        return od.DecisionTree(ccp_alpha=ccp_alpha).fit(X, y).get_n_leaves()

    path = od.DecisionTree().fit(X, y).pruning_path()
    assert path.ccp_alphas[0] == 0
    assert path.n_leaves[-1] == 1
    assert (np.diff(path.ccp_alphas) > 0).all()
    assert_equal([count_leaves(alpha) for alpha in path.ccp_alphas[1:]], path.n_leaves[1:])
    assert_equal(
        [count_leaves(alpha * (1 - 1e-7)) for alpha in path.ccp_alphas[1:]], path.n_leaves[:-1]
    )

    single_leaf_tree = od.DecisionTree(ccp_alpha=1).fit(X, y)
    assert_close(single_leaf_tree.predict_proba(X[:1])[0], np.bincount(y) / 400)
    assert_equal(single_leaf_tree.pruning_path().n_leaves, path.n_leaves)


def test_integer_weights_are_equivalent_to_repeated_rows():
    X, y = generate_blobs()
    weights = np.arange(200) % 4
    reference = od.DecisionTree().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert od.DecisionTree().fit(X, y, weights).to_text() == reference.to_text()
    for scale in (2.0**-700, 2.0**700):
        assert_equal(od.DecisionTree().fit(X, y, weights * scale).predict(X), reference.predict(X))
