"""The exceptions and warnings that oddsmith raises."""

from __future__ import annotations


class DataError(ValueError):
    """Raised for invalid input data.

    Examples are missing, masked, ragged or empty input, inconsistent lengths, negative weights and
    a singular covariance. The message names the argument, the column and row index where they
    apply, and the remedy. An invalid parameter raises `ValueError` instead.
    """


class DataTypeError(DataError, TypeError):
    """Raised for input data of an unsupported type, such as text in a numeric column.

    It is both a `DataError` and a `TypeError`.
    """


class NotFittedError(ValueError, AttributeError):
    """Raised if an estimator is used before `fit`.

    It is both a `ValueError` and an `AttributeError`, so `hasattr` returns False for a fitted
    attribute of an unfitted estimator.
    """


class DataConversionWarning(UserWarning):
    """Issued if input is reshaped, as when `y` is a column vector instead of a 1-D array."""


class SeparationWarning(UserWarning):
    """Issued if the features separate the classes in an unpenalized logistic regression.

    The maximum likelihood estimate does not exist, so `LogisticRegression.fit` applies a penalty
    and sets `separated_`. The message names the separating columns and levels.
    """


class UnseenLevelWarning(UserWarning):
    """Issued if a text or category column contains a level that was not seen in `fit`.

    Such rows get the model's result for an unseen level. The message names the column and the
    first unseen levels.
    """
