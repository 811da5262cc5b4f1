"""The base classes of every model, calibrator and rule: parameters and one fitted state."""

from __future__ import annotations

import inspect
from functools import cache
from typing import Any, Generic, Self, TypeVar

from oddsmith._base.sklearn_compat import get_sklearn_compatible_type
from oddsmith._data.validation import format_values
from oddsmith._utils.parameters import check_boolean
from oddsmith._utils.results import Result
from oddsmith.errors import NotFittedError


class Estimator:
    """scikit-learn's parameter protocol: `__init__` stores parameters, and `fit` validates them."""

    @classmethod
    @cache
    def _get_default_params(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor parameters.

        Parameters
        ----------
        deep : bool, default True
            Also return the parameters of nested estimators, as `model__parameter`.

        Returns
        -------
        dict
            The value of each parameter, by name.
        """
        deep = check_boolean("deep", deep)
        params = {name: getattr(self, name) for name in self._get_default_params()}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params |= {
                    f"{name}__{key}": nested_value
                    for key, nested_value in value.get_params().items()
                }
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, which take effect at the next fit.

        Parameters
        ----------
        **params
            New values by name. `model__parameter` sets a parameter of a nested estimator.

        Returns
        -------
        self
            This estimator.

        Raises
        ------
        ValueError
            If a name is not a parameter.
        """
        defaults = self._get_default_params()
        if unknown := [name for name in params if name.partition("__")[0] not in defaults]:
            raise ValueError(
                f"Invalid parameter {format_values(unknown)} for {type(self).__name__}, which "
                f"takes {', '.join(defaults) or 'none'}."
            )
        for name in params.keys() & defaults.keys():
            setattr(self, name, params[name])
        # One call per owner, which can then replace a step before it configures that step.
        nested_params: dict[str, dict[str, Any]] = {}
        for name, value in params.items():
            if name not in defaults:
                owner, _, nested_name = name.partition("__")
                nested_params.setdefault(owner, {})[nested_name] = value
        for owner, owner_params in nested_params.items():
            getattr(self, owner).set_params(**owner_params)
        return self

    def __repr__(self) -> str:
        arguments = (
            f"{name}={text}"
            for name, default in self._get_default_params().items()
            if (text := repr(getattr(self, name))) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(arguments)})"


FitT = TypeVar("FitT", bound=Result)


class FittableEstimator(Estimator, Generic[FitT]):
    """An estimator whose fitted state is one frozen object.

    `fit` assigns it in one step, so a failed fit changes nothing, and a concurrent prediction sees
    either the old fit or the new one.
    """

    _fit: FitT | None = None

    @property
    def _fitted(self) -> FitT:
        if (fit := self._fit) is None:
            message = f"This {type(self).__name__} is not fitted yet. Call fit first."
            raise get_sklearn_compatible_type(NotFittedError)(message)
        return fit

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None
