"""Format versions: upgrades the fields of a stored object, one version at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith._models.linear.logistic_fit import LogisticFit, select_method

FORMAT_VERSION = 2

Fields = dict[str, Any]
"""The values of a stored object, by file key."""


def _infer_logistic_method(fields: Fields) -> Fields:
    """Version 1 has no `method`. The parameters decide only what the fit leaves open, because they
    may have been changed since."""
    fit, params = fields["fit"], fields["params"]
    if not isinstance(fit, LogisticFit) or not isinstance(params, dict):
        return fields
    has_weight = np.isfinite(fit.offsets)
    if fit.is_separated:
        is_penalized = False
    elif has_weight[0] and has_weight.sum() > 1:
        is_penalized = bool(np.isnan(fit.standard_errors).all())
    else:  # No method gives standard errors without the first class and another.
        is_penalized = bool(params.get("l1") or params.get("l2"))
    class_count = int(has_weight.sum())
    firth = bool(params.get("firth")) and class_count <= 2
    method = select_method(is_penalized, firth, fit.is_separated, class_count)
    return fields | {"fit": replace(fit, method=method)}


# By source version and kind: converts the fields to those that the next version would store.
MIGRATIONS: dict[int, dict[str, Callable[[Fields], Fields]]] = {
    1: {
        "ImportedModel": lambda fields: fields | {"matches_source_ties": False, "priors": None},
        "RuleFit": lambda fields: fields | {"training_curve": None},
        "PlattFit": lambda fields: fields | {"knots": None, "knot_values": None},
        "ForestFit": lambda fields: fields | {"calibration": None},
        "GaussianFit": lambda fields: fields | {"shrinkage_target": "pooled", "residuals": None},
        "Moments": lambda fields: fields | {"factor": None},
        "LogisticFit": lambda fields: fields | {"method": "mle"},
        "LogisticRegression": _infer_logistic_method,
    },
}


class UnknownContentError(Exception):
    """An intact file uses a version, kind, key or parameter that only a later release defines."""


def migrate_fields(kind_name: str, fields: Fields, version: int) -> Fields:
    """Convert `fields` from format `version` to `FORMAT_VERSION`."""
    for source_version in range(version, FORMAT_VERSION):
        if migrate := MIGRATIONS[source_version].get(kind_name):
            fields = migrate(fields)
    return fields
