"""scikit-learn's estimator protocols, implemented without importing it eagerly."""

from __future__ import annotations

import copy
import inspect
import sys
from functools import cache
from importlib import import_module
from typing import Any, Self, TypeVar

E = TypeVar("E", bound=Exception)


def get_sklearn_compatible_type(error_type: type[E]) -> type[E]:
    """Return `error_type`, or once scikit-learn is loaded, a subclass of its namesake there too."""
    module = sys.modules.get("sklearn.exceptions")
    if module is None:
        return error_type
    sklearn_type = getattr(module, error_type.__name__)
    return _make_joint_type(error_type, sklearn_type)  # type: ignore[arg-type]


@cache
def _make_joint_type(error_type: type[E], sklearn_type: type) -> type[E]:
    members = {
        "__module__": error_type.__module__,
        "__reduce__": lambda error: (_unpickle_error, (error_type, *error.args)),
    }
    return type(error_type.__name__, (error_type, sklearn_type), members)


def _unpickle_error(error_type: type[E], *args: object) -> E:
    return get_sklearn_compatible_type(error_type)(*args)


def make_classifier_tags(
    *, transforms: bool, multi_class: bool = True, allow_nan: bool = False
) -> Any:
    from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags, TransformerTags

    return Tags(
        estimator_type="classifier",
        input_tags=InputTags(allow_nan=allow_nan),
        target_tags=TargetTags(required=True),
        classifier_tags=ClassifierTags(multi_class=multi_class),
        transformer_tags=TransformerTags() if transforms else None,
    )


def make_calibrator_tags() -> Any:
    from sklearn.utils import InputTags, Tags, TargetTags

    scores = InputTags(one_d_array=True, two_d_array=False)
    return Tags(estimator_type=None, target_tags=TargetTags(required=True), input_tags=scores)


class MetadataRoutingMixin:
    """Implements scikit-learn's metadata routing. `clone` copies `_metadata_request`."""

    def get_metadata_routing(self) -> Any:
        """Return the metadata that each method requests from scikit-learn's routing.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            A copy of the requests.
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("fit", "partial_fit", "score"):
            parameters = inspect.signature(getattr(self, name, lambda: None)).parameters
            for argument in sorted({"sample_weight", "classes"} & set(parameters)):
                getattr(request, name).add_request(param=argument, alias=None)
        return request

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Request metadata for `fit` from a scikit-learn pipeline or search.

        Parameters
        ----------
        **requests : bool, str or None
            For example, `sample_weight=True` routes the weights to `fit`. A string is an alias.

        Returns
        -------
        self
            This estimator.

        Raises
        ------
        TypeError
            If `fit` has no such parameter.
        """
        return self._set_requests("fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Request metadata for `score` from a scikit-learn pipeline or search.

        Parameters
        ----------
        **requests : bool, str or None
            For example, `sample_weight=True` routes the weights to `score`. A string is an alias.

        Returns
        -------
        self
            This estimator.

        Raises
        ------
        TypeError
            If `score` has no such parameter.
        """
        return self._set_requests("score", requests)

    def _set_requests(self, method: str, requests: dict[str, Any]) -> Self:
        from sklearn.utils.metadata_routing import UNCHANGED

        routing = self.get_metadata_routing()
        for argument, alias in requests.items():
            if argument not in getattr(routing, method).requests:
                raise TypeError(f"{type(self).__name__}.{method} takes no {argument}.")
            if alias != UNCHANGED:
                getattr(routing, method).add_request(param=argument, alias=alias)
        self._metadata_request: Any = routing
        return self


def wrap_transform_output(transformer: Any, values: Any, X: Any) -> Any:
    """Wrap the transform of `X` in the container that `set_output` or `set_config` selects."""
    library = getattr(transformer, "_sklearn_output_config", {}).get("transform")
    if library is None and "sklearn" in sys.modules:
        library = sys.modules["sklearn"].get_config()["transform_output"]
    if library in (None, "default"):
        return values
    names = transformer.get_feature_names_out().tolist()
    frame_type = import_module(library).DataFrame
    if library == "polars":
        return frame_type(values, schema=names, orient="row")
    return frame_type(values, index=X.index if isinstance(X, frame_type) else None, columns=names)
