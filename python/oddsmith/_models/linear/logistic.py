"""Logistic regression."""

from __future__ import annotations

import math
import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith._base.classifier import Classifier
from oddsmith._base.training import TrainingSet
from oddsmith._data.validation import format_values
from oddsmith._models.boundary import Boundary, check_boundary
from oddsmith._models.linear.fit import apply_binary_contrast
from oddsmith._models.linear.logistic_fit import LogisticFit, Penalty, SeparatingSet, fit_logistic
from oddsmith._models.linear.summary import Summary, describe_method, make_summary
from oddsmith._utils.parameters import check_boolean, check_number
from oddsmith.errors import SeparationWarning

# Categorical columns, and levels of each, that a SeparationWarning lists.
MAX_LISTED_FACTORS = 4
MAX_LISTED_LEVELS = 5


class LogisticRegression(Classifier[LogisticFit]):
    """Logistic regression; multinomial for more than two classes.

    It minimizes sum(weight * log loss) + l2/2 |b|² + l1 |b|₁, where b are the coefficients of the
    standardized columns, so the result does not depend on the columns' units. By default there is
    no penalty, as in R's `glm`. Separated classes then have no optimum: `fit` warns, sets
    `separated_`, and returns Firth's estimate for two classes, or that of `l2=1` for more.

    A text or category column gets a term for each level but the first. A level that was not seen in
    `fit` gets the mean effect over the training rows.

    Parameters
    ----------
    l2 : float, default 0.0
        The ridge penalty. It equals 1 / `C` of scikit-learn after a `StandardScaler`.
    l1 : float, default 0.0
        The lasso penalty.
    firth : bool, default False
        Use Firth's bias-reduced estimate, which requires two classes and no other penalty.
    fit_intercept : bool, default True
        Whether the log odds have a constant term.

    References
    ----------
    Firth, D. (1993). Bias reduction of maximum likelihood estimates. Biometrika 80(1), 27-38.

    Examples
    --------
    >>> model = od.LogisticRegression().fit([[0], [1], [2], [3], [4], [5]], [0, 0, 1, 0, 1, 1])
    >>> model.predict_proba([[5]]).round(3)
    array([[0.046, 0.954]])
    >>> model.summary().p_value.round(3)
    array([0.233, 0.183])
    """

    def __init__(
        self, *, l2: float = 0.0, l1: float = 0.0, firth: bool = False, fit_intercept: bool = True
    ) -> None:
        self.l2 = l2
        self.l1 = l1
        self.firth = firth
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the coefficients.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. A frame may have text and category columns.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights. An integer weight is equivalent to repeating its row.

        Returns
        -------
        self
            The fitted model.

        Raises
        ------
        ValueError
            If a parameter is invalid.
        DataError
            If the input is invalid or exceeds a size limit, or the solver does not converge.

        Warns
        -----
        SeparationWarning
            If the classes are separated and there is no penalty.
        """
        l1, l2 = (
            check_number(name, getattr(self, name), 0, math.inf, "[)") for name in ("l1", "l2")
        )
        firth = check_boolean("firth", self.firth)
        has_intercept = check_boolean("fit_intercept", self.fit_intercept)
        if firth and (l1 or l2):
            raise ValueError("firth=True cannot be combined with l1 or l2. Set both to 0.")
        training = TrainingSet(self, X, y, sample_weight)
        fit, separating_sets = fit_logistic(training, Penalty(l1, l2, firth), has_intercept)
        if fit.is_separated and not firth:
            warnings.warn(
                "The classes are completely or quasi-completely separated by "
                f"{_format_separating_sets(fit, separating_sets)}. The maximum likelihood estimate "
                f"does not exist, so the fit uses {describe_method(fit.method, True)}. Remove "
                "those columns, merge those levels, or choose l2 by cross-validation.",
                SeparationWarning,
                stacklevel=2,
            )
        self._fit = fit
        return self

    @property
    def coef_(self) -> np.ndarray:
        """The coefficients of `terms_`: a row for each class, or one row of log odds for two."""
        return apply_binary_contrast(self._fitted.coef)

    @property
    def intercept_(self) -> np.ndarray:
        """The intercept of each row of `coef_`."""
        return apply_binary_contrast(self._fitted.intercept)

    @property
    def terms_(self) -> list[str]:
        """The column names, with "column=level" for each level of a categorical column."""
        return self._fitted.terms

    @property
    def separated_(self) -> bool:
        """Whether the classes are separated. It is not tested under an l1 or l2 penalty."""
        return self._fitted.is_separated

    def summary(self) -> Summary:
        """Compute standard errors and Wald tests as R's `glm` does, with weights as frequencies.

        Returns
        -------
        Summary
            The coefficients, standard errors, z statistics and p-values.

        Raises
        ------
        NotFittedError
            If the model is not fitted.
        DataError
            If a coefficient overflows float64 in the units of `X`.
        """
        return make_summary(self._fitted)

    def boundary(self, threshold: float = 0.5) -> Boundary:
        """Compute the hyperplane on which the second class has the probability `threshold`.

        Parameters
        ----------
        threshold : float, default 0.5
            A probability in (0, 1).

        Returns
        -------
        Boundary
            Its `quadratic` is zero.

        Raises
        ------
        NotFittedError
            If the model is not fitted.
        DataError
            If the model does not have two classes, or has a categorical column.
        """
        fit = self._fitted
        constant = float(self.intercept_[0]) - check_boundary(fit, threshold)
        return Boundary(
            np.zeros((fit.feature_count, fit.feature_count)),
            self.coef_[0],
            constant,
            fit.feature_count + 1,
        )


def _format_separating_sets(fit: LogisticFit, separating_sets: list[SeparatingSet]) -> str:
    """List a bounded number of the columns and levels, the latter as `terms_` spells them."""
    names = fit.column_names
    if len(separating_sets[0]) > 1:
        columns = [names[column] for column, _ in separating_sets[0]]
        return f"a linear combination of the columns {format_values(columns)}"
    columns = []
    levels_by_column: dict[int, list[str]] = {}
    for [(column, level)] in separating_sets:
        if level is None:
            columns.append(names[column])
        else:
            term = f"{names[column]}={fit.levels[column][level]}"
            levels_by_column.setdefault(column, []).append(term)
    parts = [f"the column{'s' * (len(columns) > 1)} {format_values(columns)}"] if columns else []
    for terms in list(levels_by_column.values())[:MAX_LISTED_FACTORS]:
        parts.append(f"the level{'s' * (len(terms) > 1)} {format_values(terms, MAX_LISTED_LEVELS)}")
    if unlisted := [names[column] for column in levels_by_column][MAX_LISTED_FACTORS:]:
        parts.append(f"levels of {format_values(unlisted)}")
    return "; ".join(parts)
