"""The data and third-party estimators that the adapter tests have in common."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import GridSearchCV, KFold
from xgboost import XGBClassifier

import oddsmith as od

rng = np.random.default_rng(0)
X = rng.standard_normal((300, 3))
Y = (rng.logistic(size=300) < X @ [2, 1, 0] - 1.5).astype(int)
# The positive label sorts first, so label encoding would make it class 0.
Y_STRINGS = np.where(Y, "fraud", "ok")
WEIGHTS = rng.integers(1, 5, 300) * (1.0 + 2 * Y)
FRAME = pd.DataFrame(X, columns=["loan size", "age", "income"])
SPLITTER = KFold(2)


def make_xgboost(**params):
    return XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1, **params)


def make_lightgbm(**params):
    return LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1, **params)


def make_search(estimator, grid, **params):
    return GridSearchCV(estimator, grid, cv=SPLITTER, error_score="raise", **params)


def predict_through_rule(estimator, y=Y_STRINGS, pos_label="fraud", **params):
    """Fit a `DecisionRule` around `estimator` on `X`, and return its probability of `pos_label`."""
    rule = od.DecisionRule(estimator, pos_label=pos_label, **params).fit(X, y)
    return rule.probability(X, pos_label)
