"""Reads the numeric and categorical input features of a CatBoost model."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oddsmith._data.tables import ColumnNames
from oddsmith._interop.boosted.catboost.values import read_floats, read_indices
from oddsmith._interop.boosted.files import UnsupportedModelError, check_count
from oddsmith._interop.boosted.sources import check_feature_names
from oddsmith._interop.thresholds import convert_float32_thresholds
from oddsmith.errors import DataError

_IS_MISSING_RIGHT = {"AsIs": False, "AsFalse": False, "AsTrue": True}


class NumericFeature(NamedTuple):
    column_index: int
    thresholds: np.ndarray
    is_missing_right: bool


class CategoricalFeature(NamedTuple):
    column_index: int
    one_hot_hashes: np.ndarray


class Inputs(NamedTuple):
    """A CTR refers to a feature by its index in `numeric` or in `categorical`."""

    numeric: list[NumericFeature]
    categorical: list[CategoricalFeature]
    column_count: int
    names: ColumnNames


def read_inputs(model: Any) -> Inputs:
    info = model["features_info"]
    for key in ("text_features", "embedding_features"):
        if info.get(key):
            raise make_feature_type_error(key)
    numeric, categorical = info.get("float_features", []), info.get("categorical_features", [])
    features = [*numeric, *categorical]
    count = check_count("features", len(features))
    indices = read_indices("flat_feature_index", (f["flat_feature_index"] for f in features), count)
    if len(np.unique(indices)) < count:
        raise DataError("two features have the same flat_feature_index")
    for group in (numeric, categorical):
        if [feature["feature_index"] for feature in group] != list(range(len(group))):
            raise DataError("the features are not in the order of their feature_index")

    names = [features[index].get("feature_id", "") for index in indices.argsort()]
    return Inputs(
        numeric=[
            NumericFeature(
                feature["flat_feature_index"],
                read_thresholds(feature["borders"] or []),
                _IS_MISSING_RIGHT[feature["nan_value_treatment"]],
            )
            for feature in numeric
        ],
        categorical=[
            CategoricalFeature(
                feature["flat_feature_index"], read_floats("values", feature.get("values", []))
            )
            for feature in categorical
        ],
        column_count=count,
        names=check_feature_names(names, count) if all(names) else None,
    )


def read_borders(values: Any) -> np.ndarray:
    """Return the float32 borders as float64. A row goes right if its value exceeds a border."""
    return read_floats("borders", values).astype(np.float32).astype(np.float64)


def read_thresholds(values: Any) -> np.ndarray:
    """Return the equivalent of each border for a value that is not yet rounded to float32."""
    return convert_float32_thresholds(read_borders(values)) if values else np.empty(0)


def make_feature_type_error(parameter: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"A CatBoost model with {parameter} cannot be imported. Only numeric and categorical "
        "features are supported."
    )
