"""Represents a threshold function as data, so that a rule can be stored without its code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

from oddsmith._metrics.cutoff import Cutoff
from oddsmith._metrics.roc import Roc

CutoffMethod = Literal["min_cost", "max_youden", "max_f1", "constrained", "neyman_pearson"]
CutoffFunction = Callable[[Roc], Cutoff]


@dataclass(frozen=True)
class CutoffSpec:
    """One call of a cutoff method of `Roc`."""

    method: CutoffMethod
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def __call__(self, curve: Roc) -> Cutoff:
        return getattr(curve, self.method)(*self.arguments, **self.keywords)  # type: ignore[no-any-return]


def choose_cutoff(
    function: CutoffFunction, get_curve: Callable[[CutoffSpec | None], Roc]
) -> tuple[Cutoff, CutoffFunction]:
    """Call a threshold function on a curve that is computed on demand.

    Parameters
    ----------
    function : callable
        Maps a `Roc` to a `Cutoff`.
    get_curve : callable
        Returns the curve for a call of a cutoff method, or given None, for any other attribute.

    Returns
    -------
    cutoff : Cutoff
    cutoff_function : callable
        A `CutoffSpec` if `function` only returned the result of one call, otherwise `function`. A
        spec also captures the values that a closure had at the time.
    """
    bound = function if isinstance(function, partial) else partial(function)
    for method in get_args(CutoffMethod):
        if bound.func is getattr(Roc, method) and not bound.args:
            function = CutoffSpec(method, (), bound.keywords)
    calls: list[tuple[Cutoff, CutoffSpec] | None] = []

    def record_call(method: CutoffMethod, /, *arguments: Any, **keywords: Any) -> Cutoff:
        spec = CutoffSpec(method, arguments, keywords)
        calls.append((cutoff := spec(get_curve(spec)), spec))
        return cutoff

    class RocCallRecorder(Roc):
        """A proxy for the curve that records each attribute access."""

        def __getattribute__(self, name: str) -> Any:
            if name in get_args(CutoffMethod):
                return partial(record_call, name)  # type: ignore[arg-type]
            calls.append(None)
            return getattr(get_curve(None), name)

    cutoff = function(object.__new__(RocCallRecorder))
    if not isinstance(cutoff, Cutoff):
        raise ValueError(
            f"A threshold function must return a Cutoff, as Roc.max_f1 does: {cutoff!r}."
        )
    only_call = calls[0] if len(calls) == 1 else None
    return cutoff, only_call[1] if only_call and only_call[0] is cutoff else function
