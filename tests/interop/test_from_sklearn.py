"""`from_sklearn` reproduces the probabilities and predictions of a scikit-learn model."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from stored_examples import NUMERIC_FRAME
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od

VERSION_1_DIRECTORY = Path(__file__).parents[1] / "files" / "version_1"

NON_TREE_MODELS = [
    KNeighborsClassifier(),
    KNeighborsClassifier(3, p=1, weights="distance"),
    KNeighborsClassifier(1, metric="chebyshev"),
    KNeighborsClassifier(metric="cosine"),
    LinearDiscriminantAnalysis(),
    LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    QuadraticDiscriminantAnalysis(tol=0),
    QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.1, tol=0),
    GaussianNB(var_smoothing=0.01),
    LogisticRegression(solver="newton-cholesky"),
    LogisticRegression(solver="newton-cholesky", fit_intercept=False, class_weight="balanced"),
]
TREE_MODELS = [
    DecisionTreeClassifier(),
    DecisionTreeClassifier(max_leaf_nodes=9, class_weight="balanced"),
    ExtraTreeClassifier(min_samples_leaf=3),
    RandomForestClassifier(10),
    ExtraTreesClassifier(10, min_samples_leaf=2),
]
SCALERS = [None, StandardScaler(), StandardScaler(with_mean=False), StandardScaler(with_std=False)]


@pytest.fixture(scope="module", params=[load_breast_cancer, load_wine])
def jittered_dataset(request):
    """A dataset with 1% noise, so that no distances are tied."""
    X, y = request.param(return_X_y=True)
    return X * np.random.default_rng(0).uniform(0.99, 1.01, X.shape), y


@pytest.mark.parametrize("scaler", SCALERS, ids=repr)
@pytest.mark.parametrize("model", NON_TREE_MODELS, ids=repr)
def test_probabilities_match_source(jittered_dataset, model, scaler):
    X, y = jittered_dataset
    source = clone(model if scaler is None else make_pipeline(scaler, model)).fit(X[::2], y[::2])
    assert_close(
        od.from_sklearn(source).predict_proba(X[1::2]), source.predict_proba(X[1::2]), 1e-9
    )


@pytest.mark.parametrize(
    "model_class",
    [LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis, GaussianNB, LogisticRegression],
)
def test_scaler_preserves_precision_with_large_offset(model_class):
    X, y = generate_blobs()
    X += 1e11
    source = make_pipeline(StandardScaler(), model_class()).fit(X, y)
    assert_close(od.from_sklearn(source).predict_proba(X), source.predict_proba(X), 1e-12)


@pytest.mark.parametrize("model", TREE_MODELS, ids=repr)
@pytest.mark.parametrize("class_count", [1, 2, 12])
@pytest.mark.parametrize("missing_fraction", [0, 0.1])
def test_imported_trees_compare_in_float32(model, class_count, missing_fraction):
    X, y = generate_blobs(300, 2, class_count)
    rng = np.random.default_rng(0)
    X = np.where(rng.random(X.shape) < missing_fraction, np.nan, X + 1e5)
    source = clone(model).set_params(random_state=0).fit(X, y)
    # The float32 spacing at 1e5 is 1/128, so the grid has float32 values and their midpoints.
    grid = 1e5 + rng.integers(-800, 800, (3000, 2)) / 256
    queries = np.vstack(
        [grid, np.nextafter(grid, 0), np.nextafter(grid, np.inf), X, [[np.nan, np.nan]]]
    )
    assert_close(od.from_sklearn(source).predict_proba(queries), source.predict_proba(queries))


def test_imported_cosine_knn_accepts_zero_vectors():
    source = KNeighborsClassifier(3, metric="cosine", weights="distance")
    source.fit([[1, 0], [0, 0], [-1, 1], [1, 1]], [0, 1, 0, 1])
    assert_close(od.from_sklearn(source).predict_proba([[2, 1]]), source.predict_proba([[2, 1]]))


@pytest.fixture
def frame_pipeline():
    """A pipeline fitted to named columns and string labels, with its X and y."""
    X, codes = generate_blobs(200, 3, 2)
    frame = pd.DataFrame(X, columns=list("abc"))
    y = np.array(["no", "yes"])[codes]
    pipeline = make_pipeline(StandardScaler(), "passthrough", LogisticRegression())
    return pipeline.fit(frame, y), frame, y


def test_pickle_preserves_labels_and_column_names_without_sklearn(frame_pipeline):
    source, frame, _ = frame_pipeline
    pickled = pickle.dumps(od.from_sklearn(source))
    assert b"sklearn" not in pickled
    assert_equal(pickle.loads(pickled).predict(frame[list("cab")]), source.predict(frame))


def test_decision_rule_requires_prefit_for_imported_model(frame_pipeline):
    source, frame, y = frame_pipeline
    model = od.from_sklearn(source)
    rule = od.DecisionRule(model, pos_label="yes", cv="prefit").fit(frame, y)
    assert_equal(rule.predict(frame), source.predict(frame))
    with raises_naming(ValueError, "LogisticRegression", 'cv="prefit"'):
        od.DecisionRule(model, pos_label="yes").fit(frame, y)


def test_binary_softmax_logistic_regression_of_older_sklearn_is_converted(monkeypatch):
    def predict_softmax_proba(model, X):
        return softmax(np.outer(model.decision_function(X), [-1, 1]), axis=1)

    X, y = generate_blobs(200, 3, 3)
    source = LogisticRegression().fit(X, y > 0)
    monkeypatch.setattr(LogisticRegression, "predict_proba", predict_softmax_proba)
    assert_close(od.from_sklearn(source).predict_proba(X), source.predict_proba(X), 1e-9)


def test_one_vs_rest_logistic_regression_of_older_sklearn_is_rejected(monkeypatch):
    def predict_one_vs_rest_proba(model, X):
        proba = expit(model.decision_function(X))
        return proba / proba.sum(axis=1, keepdims=True)

    source = LogisticRegression().fit(*generate_blobs(200, 3, 3))
    monkeypatch.setattr(LogisticRegression, "predict_proba", predict_one_vs_rest_proba)
    with raises_naming(ValueError, "one-vs-rest", "LogisticRegression"):
        od.from_sklearn(source)


class GaussianNBSubclass(GaussianNB):
    pass


@pytest.mark.parametrize(
    ("model", "facts"),
    [
        (AdaBoostClassifier(n_estimators=1), ["AdaBoostClassifier"]),
        (GaussianNBSubclass(), ["GaussianNBSubclass"]),
        (od.LDA(), ["oddsmith", "LDA"]),
        (make_pipeline(Normalizer(), LinearDiscriminantAnalysis()), ["Normalizer"]),
        (KNeighborsClassifier(p=3), ["p=3"]),
        (KNeighborsClassifier(metric="canberra"), ["'canberra'"]),
        (KNeighborsClassifier(metric_params={"w": np.arange(1.0, 6)}), ["metric", "'minkowski'"]),
        (KNeighborsClassifier(weights=np.exp), ["weights"]),
    ],
)
def test_unsupported_model_error_names_cause(model, facts):
    model.fit(*generate_blobs())
    with raises_naming(ValueError, *facts):
        od.from_sklearn(model)


def test_unfitted_model_is_rejected():
    with raises_naming(od.NotFittedError, "from_sklearn", "fit"):
        od.from_sklearn(LinearDiscriminantAnalysis())


def test_multioutput_model_is_rejected():
    X, y = generate_blobs()
    source = DecisionTreeClassifier().fit(X, np.c_[y, y])
    with raises_naming(ValueError, "DecisionTreeClassifier") as raised:
        od.from_sklearn(source)
    assert raised.match("output")


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(class_weight={0: 0.1, 1: 0.3}),
        ExtraTreesClassifier(6),
        RandomForestClassifier(4, class_weight="balanced"),
        RandomForestClassifier(4, min_samples_leaf=2),
        RandomForestClassifier(10, min_samples_leaf=2),
    ],
    ids=repr,
)
def test_imported_trees_break_ties_like_source(model, class_count):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (400, 4))
    y = rng.integers(0, class_count, 400)
    source = clone(model).set_params(random_state=0).fit(X, y)
    queries = rng.choice([0, 1, 2, 3, 4, np.nan], (3000, 4))
    assert_equal(od.from_sklearn(source).predict(queries), source.predict(queries))


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(4),
        KNeighborsClassifier(2, weights="distance"),
        LogisticRegression(fit_intercept=False),
        LinearDiscriminantAnalysis(),
        QuadraticDiscriminantAnalysis(),
        GaussianNB(),
    ],
    ids=repr,
)
def test_imported_non_tree_models_break_ties_like_source(model):
    source = clone(model).fit([[-3.0], [-1], [1], [3]], ["a", "a", "b", "b"])
    assert np.ptp(source.predict_proba([[0]])) == 0
    assert source.predict([[0]]).tolist() == ["a"]
    for queries in (np.zeros((1, 1)), [[0]]):
        assert od.from_sklearn(source).predict(queries).tolist() == ["a"]


def test_saved_model_breaks_ties_toward_first_class(tmp_path):
    source = KNeighborsClassifier(2).fit([[0], [1]], ["a", "b"])
    od.save(od.from_sklearn(source), tmp_path / "model.odd")
    assert od.load(tmp_path / "model.odd").predict([[0]]).tolist() == ["a"]


def test_version_1_model_breaks_ties_toward_second_class_when_saved_again(tmp_path):
    od.save(od.load(VERSION_1_DIRECTORY / "imported_tie.odd"), tmp_path / "model.odd")
    assert od.load(tmp_path / "model.odd").predict(NUMERIC_FRAME[:1]).tolist() == [True]
