"""The adapter for other libraries' estimators: wrappers, labels, columns, weights, priors, tags.

Everything that oddsmith assumes about scikit-learn, XGBoost, LightGBM and CatBoost is here.
Estimators are recognized by their attributes and parameter names, so none of those is imported.
"""

from oddsmith._interop.adapter.capabilities import (
    get_input_tags,
    get_priors,
    has_precise_log_proba,
    has_predict_proba,
    is_pairwise,
)
from oddsmith._interop.adapter.columns import InputSchema
from oddsmith._interop.adapter.components import (
    clone,
    get_final_estimator,
    is_native,
    map_parameters,
)
from oddsmith._interop.adapter.labels import (
    encode_label_parameters,
    get_class_columns,
    is_pretrained,
    select_class_order,
)
from oddsmith._interop.adapter.weights import fit_weighted

__all__ = [
    "InputSchema",
    "clone",
    "encode_label_parameters",
    "fit_weighted",
    "get_class_columns",
    "get_final_estimator",
    "get_input_tags",
    "get_priors",
    "has_precise_log_proba",
    "has_predict_proba",
    "is_native",
    "is_pairwise",
    "is_pretrained",
    "map_parameters",
    "select_class_order",
]
