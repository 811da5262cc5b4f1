"""The coefficient table of a logistic regression."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith._models.boundary import check_coefficients
from oddsmith._models.linear.logistic_fit import LogisticFit, Method
from oddsmith._stats.estimate import normal_cdf
from oddsmith._utils.results import Result, format_table


@dataclass(frozen=True, eq=False)
class Summary(Result):
    """Wald tests of the coefficients of a logistic regression.

    With two classes, each array has one value for each of `terms`. With more, it has a row for each
    class after the first, which compares that class with the first. `se`, `z` and `p_value` are NaN
    under an l1 or l2 penalty, and for a column that was ignored.

    Attributes
    ----------
    terms : list of str
        "(Intercept)" if there is one, then the model's `terms_`.
    classes : ndarray
        The sorted class labels.
    coef : ndarray
        The coefficients, in log odds.
    se : ndarray
        Their standard errors.
    z : ndarray
        The Wald statistics, `coef / se`.
    p_value : ndarray
        The two-sided p-values.
    method : {"mle", "firth", "penalized"}
        The estimator: maximum likelihood, Firth's, or penalized by l1 or l2 (as for more than two
        separated classes). The printed table names it unless it is "mle".
    """

    terms: list[str]
    classes: np.ndarray
    coef: np.ndarray
    se: np.ndarray
    z: np.ndarray
    p_value: np.ndarray
    method: Method
    _is_separated: bool

    def table(self) -> dict[str, Any]:
        """Return the tests as columns, which pandas and polars accept directly.

        Returns
        -------
        dict
            "term", "coef", "se", "z" and "p_value", preceded by "class" for more than two classes.
        """
        later_classes = self.classes[1:].tolist()
        class_column = (
            {"class": [k for k in later_classes for _ in self.terms]}
            if len(later_classes) > 1
            else {}
        )
        statistics = {name: getattr(self, name).ravel() for name in ("coef", "se", "z", "p_value")}
        return class_column | {"term": self.terms * len(later_classes)} | statistics

    def __str__(self) -> str:
        table = self.table()
        text = format_table([list(table), *zip(*table.values(), strict=True)])
        if self.method == "mle":
            return text
        description = describe_method(self.method, self._is_separated)
        reason = " The classes are separated." if self._is_separated else ""
        return f"{text}\nMethod: {description}.{reason}"

    __repr__ = __str__


def describe_method(method: Method, is_separated: bool) -> str:
    if method == "firth":
        return "Firth's penalized likelihood"
    penalty = "l2=1" if is_separated else "l1 or l2"
    return f"the likelihood penalized by {penalty}, which gives no standard errors"


def make_summary(fit: LogisticFit) -> Summary:
    """Compute the Wald test of each coefficient, for each later class against the first."""
    term_range = slice(0 if fit.has_intercept else 1, None)
    coefficients = np.column_stack([fit.intercept, fit.coef])
    with np.errstate(invalid="ignore"):
        coef = (coefficients[1:] - coefficients[0])[:, term_range]
    se = fit.standard_errors[:, term_range]
    check_coefficients(not np.isinf(se).any())
    z = coef / se
    p_value = 2 * np.vectorize(normal_cdf, otypes=[float])(-abs(z))
    if len(coef) == 1:
        coef, se, z, p_value = coef[0], se[0], z[0], p_value[0]
    terms = ["(Intercept)", *fit.terms][term_range]
    return Summary(terms, fit.classes, coef, se, z, p_value, fit.method, fit.is_separated)
