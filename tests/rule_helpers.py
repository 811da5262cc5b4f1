"""Data and helpers for the tests of `DecisionRule` and `compare`."""

from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from support import generate_blobs

import oddsmith as od

# One class against two others, so that the boundary is nonlinear and the prevalence is 1/3.
X, MULTICLASS_Y = generate_blobs(900, 4, 3)
Y = MULTICLASS_Y == 0
# The positive class, "late", sorts first.
STRING_Y = np.where(Y, "late", "ok")
COSTS = od.Costs(fp=1, fn=4)
SPLITTER = StratifiedKFold(3)


def predict_out_of_fold(model, y=Y):
    return cross_val_predict(model, X, y, cv=SPLITTER, method="predict_proba")


def sample_logistic_data(row_count, seed):
    """Return four normal features, and Boolean labels whose log odds are linear in them."""
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((row_count, 4))
    return features, rng.logistic(size=row_count) < features @ [1.5, 1, 0.5, 0] - 1


def sample_gaussian_data(row_count, prevalence, seed=0):
    """Return two normal features with mean 0 for negatives and 1 for positives, and the labels."""
    rng = np.random.default_rng(seed)
    y = rng.random(row_count) < prevalence
    return rng.standard_normal((row_count, 2)) + y[:, None], y


def make_late_positive_data():
    """Return 40 rows, of which the first 10 are negative and the others alternate."""
    y = np.r_[np.zeros(10, int), np.tile([0, 1], 15)]
    return (4 * y + np.arange(40) % 5)[:, None], y


def make_constrained_threshold(**limits):
    return lambda curve: curve.constrained(**limits)


def make_neyman_pearson_threshold(max_fpr):
    return lambda curve: curve.neyman_pearson(max_fpr)


class RecordedCall(NamedTuple):
    method: str
    first_column: np.ndarray


class RecordingLDA(od.LDA):
    """Records each fit and prediction in `calls`, a class attribute that is common to clones."""

    calls: ClassVar[list[RecordedCall]] = []

    def fit(self, X, y):
        self.calls.append(RecordedCall("fit", X[:, 0]))
        return super().fit(X, y)

    def predict_proba(self, X):
        self.calls.append(RecordedCall("predict", X[:, 0]))
        return super().predict_proba(X)

    def predict_log_proba(self, X):
        self.calls.append(RecordedCall("predict", X[:, 0]))
        return super().predict_log_proba(X)
