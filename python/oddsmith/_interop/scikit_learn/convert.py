"""`from_sklearn`, which unwraps a pipeline and selects the converter of its model."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from oddsmith._base.fit import Fit
from oddsmith._data.tables import ColumnNames
from oddsmith._interop.adapter import get_priors
from oddsmith._interop.boosted.catboost.convert import convert_catboost
from oddsmith._interop.boosted.lightgbm.convert import convert_lightgbm
from oddsmith._interop.boosted.scikit_learn import (
    convert_gradient_boosting,
    convert_hist_gradient_boosting,
)
from oddsmith._interop.boosted.xgboost.convert import convert_xgboost
from oddsmith._interop.conversion import (
    Conversion,
    Converter,
    Features,
    make_imported_model,
    wrap_fit,
)
from oddsmith._interop.graph.simplification import simplify_model
from oddsmith._interop.imported import ImportedModel
from oddsmith._interop.scikit_learn.calibrated import convert_calibrated
from oddsmith._interop.scikit_learn.discrete_bayes import (
    convert_bernoulli_bayes,
    convert_multinomial_bayes,
)
from oddsmith._interop.scikit_learn.gaussian import convert_naive_bayes, convert_qda
from oddsmith._interop.scikit_learn.linear import convert_linear
from oddsmith._interop.scikit_learn.linear_scores import SCORE_CONVERTERS, convert_sgd
from oddsmith._interop.scikit_learn.neighbors import convert_knn
from oddsmith._interop.scikit_learn.own_models import OWN_MODEL_TYPES, convert_own_model
from oddsmith._interop.scikit_learn.source import (
    SourceColumns,
    get_type_name,
    make_conversion_error,
)
from oddsmith._interop.scikit_learn.steps import (
    check_feature_count,
    check_fitted,
    get_feature_count,
    list_steps,
)
from oddsmith._interop.scikit_learn.transformers.convert import (
    apply_transformers,
    check_transformer,
)
from oddsmith._interop.scikit_learn.trees import check_tree_features, convert_trees

# The models that need no graph if they are alone or, except for trees, after one StandardScaler.
FIT_CONVERTERS: dict[str, Callable[[Any, SourceColumns], Fit]] = {
    "KNeighborsClassifier": convert_knn,
    "LinearDiscriminantAnalysis": convert_linear,
    "QuadraticDiscriminantAnalysis": convert_qda,
    "GaussianNB": convert_naive_bayes,
    "LogisticRegression": convert_linear,
    "LogisticRegressionCV": convert_linear,
    "DecisionTreeClassifier": convert_trees,
    "ExtraTreeClassifier": convert_trees,
    "RandomForestClassifier": convert_trees,
    "ExtraTreesClassifier": convert_trees,
}


def _convert_after_graph(model: Any, features: Features) -> Conversion:
    convert_model = FIT_CONVERTERS[get_type_name(model)]
    if convert_model is convert_trees and not features.is_input:
        check_tree_features(model, features)
    return Conversion(convert_model(model, SourceColumns.from_model(model)), features.columns)


def _convert_calibrated(model: Any, features: Features) -> Conversion:
    convert_member = partial(convert_estimator, converters=CONVERTERS | SCORE_CONVERTERS)
    return convert_calibrated(model, features, convert_member)


# By `get_type_name`, which includes the module of a class that is not scikit-learn's.
CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(FIT_CONVERTERS, _convert_after_graph),
    "MultinomialNB": convert_multinomial_bayes,
    "BernoulliNB": convert_bernoulli_bayes,
    "SGDClassifier": convert_sgd,
    "CalibratedClassifierCV": _convert_calibrated,
    "catboost.core.CatBoostClassifier": convert_catboost,
    "GradientBoostingClassifier": convert_gradient_boosting,
    "HistGradientBoostingClassifier": convert_hist_gradient_boosting,
    "lightgbm.sklearn.LGBMClassifier": convert_lightgbm,
    "xgboost.sklearn.XGBClassifier": convert_xgboost,
    "xgboost.sklearn.XGBRFClassifier": convert_xgboost,
}


def from_sklearn(fitted: Any) -> ImportedModel:
    """Convert a fitted scikit-learn classifier to a faster model with the same probabilities.

    The probabilities agree to 1e-9, or to 2e-6 where the source sums in float32, with three
    exceptions. Neighbors that are tied at the k-th distance split their vote. A model other than
    trees computes in float64 even on float32 input, as does a `StandardScaler` that is the only
    step before it. `PCA` agrees to rounding, so a row that close to a tree's threshold may differ.

    Parameters
    ----------
    fitted : scikit-learn classifier
        A fitted nearest-neighbors, discriminant, naive Bayes, logistic, tree, forest or boosted
        classifier. It may be inside a `Pipeline`, a search, a `FrozenEstimator` or a
        `CalibratedClassifierCV`, as may an oddsmith classifier. A pipeline may contain
        `ColumnTransformer`, `SimpleImputer`, `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler`,
        `RobustScaler`, `OneHotEncoder`, `OrdinalEncoder`, `TargetEncoder`, `PCA` and feature
        selectors.

    Returns
    -------
    ImportedModel
        A copy of the fitted values, which does not need scikit-learn.

    Raises
    ------
    ValueError
        If `fitted` has any other type, including a subclass, or an unsupported configuration.
    NotFittedError
        If `fitted` has not been fitted.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = od.from_sklearn(DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"]))
    >>> model.predict([[0.9]]).tolist()
    ['yes']
    """
    if type(fitted) in OWN_MODEL_TYPES:
        raise make_conversion_error(fitted, "because it already is an oddsmith model")
    *transformers, model = steps = _list_checked_steps(fitted, CONVERTERS)
    source, priors, names = type(model).__name__, get_priors(model), _get_input_names(steps[0])
    if (fit := _try_convert_without_graph(transformers, model, names)) is not None:
        return wrap_fit(source, fit, priors)
    features = Features.from_input(get_feature_count(steps[0]), names)
    conversion = convert_estimator(fitted, features)
    imported = make_imported_model(source, features.graph, conversion, priors)
    if type(model) in OWN_MODEL_TYPES:
        imported._matches_source_ties = getattr(model, "_matches_source_ties", False)
    return imported


def convert_estimator(
    estimator: Any, features: Features, converters: dict[str, Converter] = CONVERTERS
) -> Conversion:
    """Convert a classifier, or a pipeline or search that ends in one, which receives `features`."""
    *transformers, model = _list_checked_steps(estimator, converters)
    features = apply_transformers(transformers, features)
    if features.stores_zeros and get_type_name(model).startswith("xgboost."):
        raise make_conversion_error(
            model,
            "after a SimpleImputer or transformer_weights that store zeros in a sparse matrix, "
            "because XGBoost treats only absent zeros as missing. Set sparse_threshold=0",
        )
    convert_model = converters.get(get_type_name(model), convert_own_model)
    if convert_model is not convert_own_model or features.names is None:
        check_feature_count(model, features)
    return Conversion(*simplify_model(*convert_model(model, features)))


def _list_checked_steps(estimator: Any, converters: dict[str, Converter]) -> list[Any]:
    """Return the fitted steps of `estimator`, of which the last is a supported classifier."""
    steps = list_steps(estimator) or [estimator]
    model = steps[-1]
    if get_type_name(model) not in converters and type(model) not in OWN_MODEL_TYPES:
        supported = ", ".join(name.rpartition(".")[2] for name in converters)
        raise make_conversion_error(model, f"because it supports only {supported}")
    for step in steps[:-1]:
        check_transformer(step)
    check_fitted(model, "classes_")
    check_fitted(steps[0])
    if isinstance(model.classes_, list):
        raise make_conversion_error(model, "with several outputs")
    return steps


def _get_input_names(first_step: Any) -> ColumnNames:
    names = getattr(first_step, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def _try_convert_without_graph(
    transformers: list[Any], model: Any, names: ColumnNames
) -> Fit | None:
    """Return the fit of a model that is alone or absorbs its `StandardScaler`, otherwise None."""
    convert_model = FIT_CONVERTERS.get(get_type_name(model))
    absorbed_types = [] if convert_model is convert_trees else ["StandardScaler"]
    if convert_model is None or list(map(get_type_name, transformers)) not in ([], absorbed_types):
        return None
    return convert_model(model, SourceColumns.from_model(model, names, *transformers))
