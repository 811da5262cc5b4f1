"""`from_catboost`, and the converter of a `CatBoostClassifier` in a pipeline."""

from __future__ import annotations

import os
import tempfile
from typing import Any

from oddsmith._base.sklearn_compat import get_sklearn_compatible_type
from oddsmith._interop.boosted.catboost.inputs import Inputs, make_feature_type_error, read_inputs
from oddsmith._interop.boosted.catboost.outputs import read_outputs
from oddsmith._interop.boosted.catboost.splits import read_splits
from oddsmith._interop.boosted.catboost.trees import read_trees
from oddsmith._interop.boosted.files import (
    UnsupportedModelError,
    is_path,
    parse_json,
    read_model_file,
    report_malformed_model,
)
from oddsmith._interop.boosted.trees import convert_trees
from oddsmith._interop.conversion import Conversion, Features, make_imported_model
from oddsmith._interop.imported import ImportedModel
from oddsmith._interop.scikit_learn.source import get_type_name
from oddsmith._models.trees.boosted import BoostedFit
from oddsmith.errors import DataError, NotFittedError

FORMAT_NAME = "a CatBoost JSON model"
TYPE_NAMES = ("catboost.core.CatBoost", "catboost.core.CatBoostClassifier")

# The first bytes of CatBoost's default, binary format.
_BINARY_SIGNATURE = b"CBM1"


def from_catboost(source: Any) -> ImportedModel:
    """Convert a CatBoost classifier to a faster model with the same probabilities and labels.

    The probabilities agree to 1e-9. `classes_` is sorted, also if `class_names` gave the source
    another order. As in CatBoost, a categorical feature takes text and integers, and rejects floats
    and missing values.

    Parameters
    ----------
    source : CatBoostClassifier, CatBoost or path-like
        A fitted model, or the path of the file from its `save_model(path, format="json")`. A path
        does not need CatBoost.

    Returns
    -------
    ImportedModel
        A copy of the trees and the categorical statistics, which does not need CatBoost.

    Raises
    ------
    ValueError
        If `source` has any other type, is no classifier with one label, has text or embedding
        features, or has CTRs of a type other than Borders and Counter.
    DataError
        If the file is malformed or exceeds a size limit.
    NotFittedError
        If `source` has not been fitted.

    Examples
    --------
    >>> from catboost import CatBoostClassifier
    >>> source = CatBoostClassifier(5, cat_features=[0], verbose=False, allow_writing_files=False)
    >>> model = od.from_catboost(source.fit([["free"], ["gold"]] * 5, ["no", "yes"] * 5))
    >>> model.predict([["gold"]]).tolist()
    ['yes']
    """
    if not (is_path(source) or get_type_name(source) in TYPE_NAMES):
        raise ValueError(
            "source must be a CatBoostClassifier, a CatBoost or the path of a JSON model for "
            f"from_catboost, but is a {get_type_name(source)}."
        )
    content = None if is_path(source) else _export_model(source)
    with report_malformed_model(source, FORMAT_NAME):
        model = _parse_model(content or read_model_file(source))
        inputs = read_inputs(model)
        features = Features.from_input(inputs.column_count, inputs.names)
        name = "CatBoost" if is_path(source) else type(source).__name__
        return make_imported_model(name, features.graph, _convert_model(model, inputs, features))


def convert_catboost(estimator: Any, features: Features) -> Conversion:
    content = _export_model(estimator)
    with report_malformed_model(estimator, FORMAT_NAME):
        model = _parse_model(content)
        inputs = read_inputs(model)
        if features.is_input:
            # The estimator has no `feature_names_in_`.
            features.graph.names = features.graph.names or inputs.names
        return _convert_model(model, inputs, features)


def _export_model(estimator: Any) -> bytes:
    """Return the JSON of `estimator`, which CatBoost writes only to a file."""
    from catboost import CatBoostError

    if not estimator.is_fitted():
        raise get_sklearn_compatible_type(NotFittedError)(
            f"The {type(estimator).__name__} is not fitted. Call fit first."
        )
    if estimator.get_text_feature_indices():
        raise make_feature_type_error("text_features")
    if estimator.get_embedding_feature_indices():
        raise make_feature_type_error("embedding_features")
    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, "model.json")
        try:
            estimator.save_model(path, format="json")
        except CatBoostError as error:
            raise UnsupportedModelError(
                f"The {type(estimator).__name__} cannot be imported, because CatBoost cannot save "
                f"it as JSON, as happens if a feature was infinite in fit: {error}"
            ) from error
        with report_malformed_model(estimator, FORMAT_NAME):
            return read_model_file(path)


def _parse_model(content: bytes) -> Any:
    if content.startswith(_BINARY_SIGNATURE):
        raise DataError('it has the binary format. Save it with save_model(path, format="json")')
    return parse_json(content)


def _convert_model(model: Any, inputs: Inputs, features: Features) -> Conversion:
    if len(features.columns) != inputs.column_count:
        raise DataError(f"it has {inputs.column_count} features, but gets {len(features.columns)}")
    outputs = read_outputs(model)
    splits = read_splits(model, inputs, features)
    trees, _ = convert_trees(read_trees(model, splits, outputs), len(splits.columns))
    fit = BoostedFit(
        outputs.classes,
        len(splits.columns),
        None,
        {},
        trees=trees,
        base_scores=outputs.base_scores,
        link=outputs.link,
        score_scale=1.0,
        is_float32=False,
        decision_threshold=outputs.decision_threshold,
    )
    return Conversion(fit, splits.columns)
