"""`fit` raises a `ValueError` that names an invalid constructor parameter."""

import numpy as np
import pytest
from assertions import raises_naming
from support import TREE_MODELS, generate_blobs

import oddsmith as od

X, Y = generate_blobs(90, 3)

INVALID_PARAMETERS = [
    *((od.LDA, "shrinkage", value) for value in (0, -0.1, 1.5, np.nan, "ledoit", True)),
    *((od.QDA, "priors", value) for value in ([0.5, 0.5], [1, 1, 1], [-1, 1, 1], 0.5, {0: 1})),
    (od.NaiveBayes, "covariance", "biased"),
    (od.NaiveBayes, "alpha", -1),
    *((od.KNN, "n_neighbors", value) for value in (0, 2.5, "5", True, None)),
    (od.KNN, "metric", "hamming"),
    (od.KNN, "weights", None),
    (od.KNN, "standardize", "yes"),
    (od.KNN, "smoothing", -1),
    (od.KNN, "algorithm", "ball_tree"),
    *((od.LogisticRegression, name, -1) for name in ("l1", "l2", "firth", "fit_intercept")),
    *((model_type, name, -1) for model_type in TREE_MODELS for name in model_type().get_params()),
    *((od.RandomForest, "max_features", value) for value in (0, 4, 1.5, "all", True)),
]


@pytest.mark.parametrize(("model_type", "name", "value"), INVALID_PARAMETERS)
def test_fit_rejects_invalid_parameter(model_type, name, value):
    with raises_naming(ValueError, name):
        model_type(**{name: value}).fit(X, Y)
