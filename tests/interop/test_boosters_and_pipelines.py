"""`DecisionRule` and `compare` with XGBoost, LightGBM and a scikit-learn pipeline."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from rule_helpers import STRING_Y, X, Y
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_close, assert_equal
from xgboost import XGBClassifier

import oddsmith as od

FRAME = pd.DataFrame(X, columns=list("abcd"), index=range(len(X), 0, -1))
# With more than one job, the OpenMP threads busy-wait and are very slow on a loaded machine.
MODELS = {
    "pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
    "xgboost": XGBClassifier(n_estimators=20, max_depth=2, n_jobs=1),
    "lightgbm": LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
}
parametrize_third_party_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@parametrize_third_party_model
@pytest.mark.parametrize("calibration", [None, "isotonic", "platt", "likelihood_ratio"])
def test_decision_rule_wraps_third_party_model(model, calibration):
    rule = od.DecisionRule(model, od.Roc.max_youden, calibration=calibration, pos_label="late")
    rule = pickle.loads(pickle.dumps(rule.fit(FRAME, STRING_Y)))
    p = rule.probability(FRAME, "late")
    assert_equal(rule.predict(FRAME), np.where(p >= rule.threshold_, "late", "ok"))
    assert_close(rule.predict_proba(FRAME).sum(axis=1), 1, 1e-6)
    assert od.roc_auc(Y, p) > 0.75


@parametrize_third_party_model
def test_compare_accepts_third_party_model(model):
    assert od.compare({"model": model}, FRAME, STRING_Y, cv=2).table()["auc"][0] > 0.7


def test_decision_rule_passes_sample_weight_to_pipeline():
    weights = 1 + Y
    rule = od.DecisionRule(make_pipeline(StandardScaler(), od.LDA())).fit(X, Y, weights)
    assert_close(rule.predict_proba(X), od.LDA().fit(X, Y, weights).predict_proba(X))
