"""Converts `SGDClassifier`, and the `decision_function` of any linear classifier."""

from __future__ import annotations

from typing import Any

from oddsmith._interop.conversion import Conversion, Converter, Features
from oddsmith._interop.scikit_learn.linear import make_linear_fit
from oddsmith._interop.scikit_learn.source import SourceColumns, make_conversion_error
from oddsmith._interop.wrapper_fits import emulate_link


def convert_sgd(model: Any, features: Features) -> Conversion:
    if model.loss != "log_loss":
        reason = f"with loss={model.loss!r}. Use loss='log_loss', or a CalibratedClassifierCV"
        raise make_conversion_error(model, reason)
    fit, columns = _convert_scores(model, features)
    return Conversion(fit if len(fit.classes) == 2 else emulate_link(fit, "one_vs_rest"), columns)


def _convert_scores(model: Any, features: Features) -> Conversion:
    return Conversion(make_linear_fit(model, SourceColumns.from_model(model)), features.columns)


# These results have the source's scores, and probabilities that mean nothing until calibrated.
SCORE_CONVERTERS: dict[str, Converter] = dict.fromkeys(
    [
        "LinearSVC",
        "LogisticRegression",
        "LogisticRegressionCV",
        "PassiveAggressiveClassifier",
        "Perceptron",
        "RidgeClassifier",
        "RidgeClassifierCV",
        "SGDClassifier",
    ],
    _convert_scores,
)
