"""Survey of less common model parameters and methods."""

import pickle
from functools import partial

import numpy as np
import pandas as pd

import oddsmith as od
from benches.benchmark import Benchmark, Workload, format_count

from . import inputs
from .curves import import_sklearn, make_sklearn_lda
from .models import SHALLOW_TREE_PARAMS


def make_sklearn_estimator(path, **params):
    return import_sklearn(path)(**params)


def make_sklearn_forest(**params):
    return make_sklearn_estimator(
        "ensemble.RandomForestClassifier",
        n_estimators=20,
        n_jobs=-1,
        **SHALLOW_TREE_PARAMS,
        **params,
    )


def make_sklearn_tree():
    return make_sklearn_estimator("tree.DecisionTreeClassifier", min_samples_leaf=5)


def make_sklearn_knn(**params):
    return make_sklearn_estimator("neighbors.KNeighborsClassifier", n_jobs=-1, **params)


def make_pipeline(step, model):
    return import_sklearn("pipeline.make_pipeline")(step, model)


def insert_missing_values(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


def to_string_frame(X):
    categories = np.array(inputs.make_names(7, "level "))[(X + 3.5).clip(0, 6).astype(int)]
    return pd.DataFrame(categories, columns=inputs.make_names(X.shape[1]))


def make_sklearn_discriminant(kind, params):
    return make_sklearn_estimator(
        f"discriminant_analysis.{kind}DiscriminantAnalysis", solver="eigen", **params
    )


# name: (oddsmith factory, scikit-learn factory, feature converter). Times fit plus predict_proba.
FIT_CASES = {
    'LDA, shrinkage="auto"': (
        lambda: od.LDA(shrinkage="auto"),
        lambda: make_sklearn_discriminant("Linear", {"shrinkage": "auto"}),
        inputs.identity,
    ),
    'QDA, shrinkage="auto"': (
        lambda: od.QDA(shrinkage="auto"),
        lambda: make_sklearn_discriminant("Quadratic", {"shrinkage": "auto"}),
        inputs.identity,
    ),
    "KNN, by distance": (
        lambda: od.KNN(weights="distance"),
        lambda: make_sklearn_knn(weights="distance"),
        inputs.identity,
    ),
    "KNN, standardised": (
        lambda: od.KNN(standardize=True),
        lambda: make_pipeline(
            make_sklearn_estimator("preprocessing.StandardScaler"), make_sklearn_knn()
        ),
        inputs.identity,
    ),
    "KNN, cosine": (
        lambda: od.KNN(metric="cosine"),
        lambda: make_pipeline(
            make_sklearn_estimator("preprocessing.Normalizer"), make_sklearn_knn()
        ),
        inputs.identity,
    ),
    "Forest, out of bag": (
        lambda: od.RandomForest(20, oob=True, **SHALLOW_TREE_PARAMS),
        lambda: make_sklearn_forest(oob_score=True),
        inputs.identity,
    ),
    "Forest, missing values": (
        lambda: od.RandomForest(20, **SHALLOW_TREE_PARAMS),
        make_sklearn_forest,
        insert_missing_values,
    ),
    "Forest, text columns": (
        lambda: od.RandomForest(20, **SHALLOW_TREE_PARAMS),
        lambda: make_pipeline(
            make_sklearn_estimator("preprocessing.OrdinalEncoder"), make_sklearn_forest()
        ),
        to_string_frame,
    ),
    "NaiveBayes, text columns": (
        od.NaiveBayes,
        lambda: make_pipeline(
            make_sklearn_estimator("preprocessing.OrdinalEncoder"),
            make_sklearn_estimator("naive_bayes.CategoricalNB"),
        ),
        to_string_frame,
    ),
    "Logistic, text columns": (
        lambda: od.LogisticRegression(l2=1),
        lambda: make_pipeline(
            make_sklearn_estimator("preprocessing.OneHotEncoder"),
            make_sklearn_estimator("linear_model.LogisticRegression"),
        ),
        to_string_frame,
    ),
}


def setup_fit_and_predict(make_model, convert_features, X, y, _):
    features = convert_features(X)
    return Workload(
        lambda: make_model().fit(features, y).predict_proba(features), lambda p: p.mean(0), 0.02
    )


def setup_fitted_operation(make_model, operation, X, y, _):
    return Workload(partial(operation, make_model().fit(X, y), X, y), np.asarray, 0.1)


def predict_after_pickling(model, X, _):
    return pickle.loads(pickle.dumps(model)).predict_proba(X[:200]).mean(0)


def make_sklearn_rule():
    calibrated_class = import_sklearn("calibration.CalibratedClassifierCV")
    return calibrated_class(make_sklearn_lda(), method="isotonic", ensemble=False)


def make_oddsmith_rule():
    return od.DecisionRule(od.LDA(), calibration="isotonic")


def make_oddsmith_forest():
    return od.RandomForest(20, **SHALLOW_TREE_PARAMS)


def make_oddsmith_tree():
    return od.DecisionTree(min_samples_leaf=5)


def query_distances(model, X, _):
    return model.kneighbors(X)[0]


def get_feature_importances(model, *_):
    return model.feature_importances_


def predict_mean_probability(model, X, _):
    return model.predict_proba(X)[:, 1].mean()


# name: (oddsmith factory, operation on the fitted model, scikit-learn factory, its operation)
FITTED_MODEL_CASES = {
    "kneighbors": (od.KNN, query_distances, make_sklearn_knn, query_distances),
    "feature_importances_": (
        make_oddsmith_forest,
        get_feature_importances,
        make_sklearn_forest,
        get_feature_importances,
    ),
    "pickle a forest": (
        make_oddsmith_forest,
        predict_after_pickling,
        make_sklearn_forest,
        predict_after_pickling,
    ),
    "pickle an LDA": (od.LDA, predict_after_pickling, make_sklearn_lda, predict_after_pickling),
    "pickle a KNN": (od.KNN, predict_after_pickling, make_sklearn_knn, predict_after_pickling),
    "pruning_path": (
        make_oddsmith_tree,
        lambda model, X, y: model.fit(X, y).pruning_path().ccp_alphas[-1],
        make_sklearn_tree,
        lambda model, X, y: model.cost_complexity_pruning_path(X, y).ccp_alphas[-1],
    ),
    "to_text": (
        make_oddsmith_tree,
        lambda model, *_: bool(model.to_text()),
        make_sklearn_tree,
        lambda model, *_: bool(import_sklearn("tree.export_text")(model, max_depth=99)),
    ),
    "DecisionRule predict_proba": (
        make_oddsmith_rule,
        predict_mean_probability,
        make_sklearn_rule,
        predict_mean_probability,
    ),
}


def setup_statsmodels_summary(X, y, _):
    from statsmodels.api import Logit, add_constant

    return Workload(lambda: Logit(y, add_constant(X)).fit(disp=False).bse, tolerance=1e-6)


def generate_benchmarks():
    for row_count in (300, 10_000):
        size_label = f"{format_count(row_count)} x 13"
        make_data = partial(inputs.make_training_data, row_count, 13, "default")
        for name, (make_oddsmith, make_peer, convert_features) in FIT_CASES.items():
            setup_oddsmith, setup_peer = (
                partial(setup_fit_and_predict, make_model, convert_features)
                for make_model in (make_oddsmith, make_peer)
            )
            yield Benchmark(
                f"{name}, {size_label}", make_data, setup_oddsmith, {"scikit-learn": setup_peer}
            )
        for name, (
            make_oddsmith,
            operation,
            make_peer,
            peer_operation,
        ) in FITTED_MODEL_CASES.items():
            peers = {"scikit-learn": partial(setup_fitted_operation, make_peer, peer_operation)}
            yield Benchmark(
                f"{name}, {size_label}",
                make_data,
                partial(setup_fitted_operation, make_oddsmith, operation),
                peers,
            )
        setup_oddsmith = inputs.make_setup(
            lambda X, y, _: od.LogisticRegression().fit(X, y).summary().se
        )
        yield Benchmark(
            f"summary, {size_label}",
            make_data,
            setup_oddsmith,
            {"statsmodels": setup_statsmodels_summary},
        )
