"""Estimators and metrics work in scikit-learn's meta-estimators and model selection."""

import pickle

import numpy as np
import pandas as pd
import pytest
from assertions import raises_naming
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_close, assert_equal, generate_blobs, parametrize_models

import oddsmith as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")

X, Y = generate_blobs(300, 4, 3)
Y_BINARY = Y % 2
Y_STRINGS = np.array(["late", "ok"])[Y_BINARY]
WEIGHTS = 1 + np.arange(300) % 5

parametrize_weighted_models = pytest.mark.parametrize(
    "model",
    [od.LDA(), od.LogisticRegression(), od.DecisionTree(), od.DecisionRule(od.QDA())],
    ids=repr,
)


@parametrize_models
def test_grid_search_fits_model_in_pipeline(model_factory):
    X, y = generate_blobs()
    pipeline = make_pipeline(StandardScaler(), model_factory())
    step_name, model = pipeline.steps[-1]
    parameter, value = next(iter(model.get_params().items()))
    search = GridSearchCV(pipeline, {f"{step_name}__{parameter}": [value]}, cv=3)
    assert search.fit(X + y[:, None], y).best_score_ > 0.6


def test_grid_search_in_worker_processes_matches_serial_search():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.where(X[:, 0] > 0, "up", "down"))
    grid = {
        "model": [od.RandomForest(5), od.LogisticRegression(), od.NaiveBayes()],
        "threshold": [0.3, lambda curve: curve.max_f1()],
    }

    def compute_test_scores(job_count):
        rule = od.DecisionRule(od.LDA(), pos_label="late", cv=2)
        search = GridSearchCV(rule, grid, cv=2, n_jobs=job_count, error_score="raise")
        return search.fit(frame, Y_STRINGS).cv_results_["mean_test_score"]

    assert_equal(compute_test_scores(2), compute_test_scores(1))


@parametrize_models
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibrated_classifier_cv_outperforms_uniform_probabilities(model_factory, method):
    proba = CalibratedClassifierCV(model_factory(), method=method, cv=3).fit(X, Y).predict_proba(X)
    assert od.log_loss(Y, proba) < np.log(3)


def test_stacking_classifier_accepts_models():
    stack = StackingClassifier([("qda", od.QDA()), ("knn", od.KNN())], od.LogisticRegression(l2=1))
    assert stack.fit(X, Y).score(X, Y) > 0.6


@parametrize_models
def test_pipeline_cross_validates_with_metadata_routing(model_factory):
    with config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            make_pipeline(StandardScaler(), model_factory()), X + Y[:, None], Y
        )
    assert scores.min() > 0.5


@parametrize_weighted_models
def test_requested_weights_are_routed_to_fit_and_score(model):
    train = np.arange(200)
    test = np.arange(200, 300)
    score_weights = WEIGHTS[::-1]
    with config_context(enable_metadata_routing=True):
        requester = clone(model).set_fit_request(sample_weight="fit_weight")
        pipeline = make_pipeline(requester.set_score_request(sample_weight=True))
        params = {"fit_weight": WEIGHTS, "sample_weight": score_weights}
        results = cross_validate(pipeline, X, Y_BINARY, cv=[(train, test)], params=params)
    fitted = clone(model).fit(X[train], Y_BINARY[train], WEIGHTS[train])
    assert results["test_score"] == fitted.score(X[test], Y_BINARY[test], score_weights[test])


@parametrize_weighted_models
def test_unrequested_weights_raise_with_metadata_routing(model):
    with (
        config_context(enable_metadata_routing=True),
        raises_naming(UnsetMetadataPassedError, "sample_weight", type(model).__name__),
    ):
        cross_validate(model, X, Y_BINARY, params={"sample_weight": WEIGHTS})


def test_knn_rejects_sample_weight_request():
    with raises_naming(TypeError, "KNN", "sample_weight"):
        od.KNN().set_fit_request(sample_weight=True)


def test_unpickled_not_fitted_error_has_sklearn_and_oddsmith_types():
    with pytest.raises(NotFittedError) as raised:
        od.LDA().predict(X)
    unpickled = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(unpickled, NotFittedError)
    assert isinstance(unpickled, od.NotFittedError)
    assert unpickled.args == raised.value.args


def test_lda_outputs_named_columns_in_pandas_pipeline():
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(300) + 7)
    pipeline = make_pipeline(StandardScaler(), od.LDA(), od.KNN()).set_output(transform="pandas")
    assert clone(pipeline).fit(frame, Y)[-1].feature_names_in_.tolist() == ["lda0", "lda1"]


@pytest.mark.parametrize(
    ("metric", "sklearn_scoring", "y", "scorer_params"),
    [
        (od.log_loss, "neg_log_loss", Y, {"greater_is_better": False}),
        (od.log_loss, "neg_log_loss", Y_STRINGS, {"greater_is_better": False, "pos_label": "late"}),
        (od.brier_score, "neg_brier_score", Y_BINARY, {"greater_is_better": False}),
        (od.roc_auc, "roc_auc", Y_STRINGS, {"pos_label": "late"}),
        (od.roc_auc, "roc_auc_ovr", Y, {}),
        (od.average_precision, "average_precision", Y_BINARY, {}),
    ],
)
def test_metric_as_scorer_matches_sklearn_scorer(metric, sklearn_scoring, y, scorer_params):
    scorer = make_scorer(metric, response_method="predict_proba", **scorer_params)
    expected = cross_val_score(od.LDA(), X, y, scoring=sklearn_scoring)
    assert_close(cross_val_score(od.LDA(), X, y, scoring=scorer), expected)
