"""The placeholder for a parameter that a model file cannot store."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NoReturn


@dataclass(frozen=True)
class NotStored:
    """Replaces a parameter whose value was a function or another non-serializable object."""

    parameter: str
    """The name of the parameter."""

    def __call__(self, *_: object) -> NoReturn:
        raise ValueError(
            f"This rule's {self.parameter} was a function that could not be stored. Set it with "
            "set_params and fit again, or call at_prevalence before saving."
        )
