"""Detects text that would silently become the wrong classes or levels."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from oddsmith._data.arrays import is_missing
from oddsmith._data.factorization import Factorization, factorize_series
from oddsmith._data.libraries import NativeSeries
from oddsmith._data.series import is_declared_categorical
from oddsmith._data.validation import format_values
from oddsmith.errors import DataError, DataTypeError

# A number as spreadsheets and instruments write it: "1,234.5", "1.234,5", "$12", "7 %" or "<0.5".
_NUMBER_PATTERN = (
    r"[<>=≤≥~(]{0,2}\s?[-+\u2212]?[$€£¥]?\s?(?=[.,]?\d)"
    r"(?P<magnitude>(?:\d{1,3}(?:[,.'\s]\d{3})+|\d*)(?:[.,]\d+)?(?:[eE][-+]?\d+)?)"
    r"\s?[%$€£¥)]?"
)
# A byte order mark and a zero-width space.
_INVISIBLE_CHARACTERS = "\ufeff\u200b"
# A numeric column has few distinct placeholders, such as "?". The limit is the larger of this count
# and this fraction of its distinct values.
MAX_PLACEHOLDERS = 3
MAX_PLACEHOLDER_FRACTION = 0.1
# With fewer distinct integers, as in "0", "1", "2", "3+", categories lose no information.
MIN_DISTINCT_INTEGERS = 10

_accepted_labels: ContextVar[Collection[Any]] = ContextVar("accepted_labels", default=())


@contextmanager
def accept_labels(classes: Collection[Any]) -> Iterator[None]:
    """Exempt checked `classes` from `check_spelling`, for a nested fit on a NumPy array."""
    token = _accepted_labels.set(classes)
    try:
        yield
    finally:
        _accepted_labels.reset(token)


def strip_text(text: str) -> str:
    """Remove surrounding whitespace and invisible padding, and normalize the Unicode form."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFKC", text).strip().strip(_INVISIBLE_CHARACTERS).strip()


def fold_text(text: str) -> str:
    """Apply `strip_text` and Unicode case folding."""
    return strip_text(text).casefold()


def find_spelling_variants(distinct: Iterable[Any], accepted: Collection[Any] = ()) -> list[str]:
    """Return the values that `check_spelling` rejects."""
    texts = [value for value in dict.fromkeys([*distinct, *accepted]) if isinstance(value, str)]
    keys = [text if len(text) == 1 else text.casefold() for text in map(strip_text, texts)]
    if len(set(keys)) == len(keys):
        return []
    groups: dict[str, list[str]] = {}
    for key, text in zip(keys, texts, strict=True):
        groups.setdefault(key, []).append(text)
    return [
        value
        for group in groups.values()
        if len(group) > 1 and not all(value in accepted for value in group)
        for value in group
    ]


def check_spelling(
    name: str, distinct: Iterable[Any], source: object, accepted: Collection[Any] = ()
) -> None:
    """Raise a `DataError` if labels or levels differ only in case or surrounding whitespace.

    Single letters may differ in case, as grades and codes do.

    Parameters
    ----------
    name : str
        The argument or column, for the error message.
    distinct : iterable
        The distinct values.
    source : array-like
        The input column. Declared categories may differ in any way.
    accepted : collection
        Values that are known to be distinct, such as a model's classes.
    """
    variants = find_spelling_variants(distinct, accepted)
    if variants and not is_declared_categorical(source):
        raise DataError(
            f"{name} contains {format_values(variants)}, which differ only in case, surrounding "
            "whitespace or Unicode form. Normalize the text. If the values are distinct, declare "
            "the column as categorical."
        )


def check_label_spelling(
    name: str, classes: np.ndarray, source: object, known_classes: Collection[Any] = ()
) -> None:
    """Apply `check_spelling` to the `classes` found in `source`."""
    if classes.dtype.kind in "OU":
        accepted = {*known_classes, *_accepted_labels.get()}
        if not accepted.issuperset(labels := classes.tolist()):
            check_spelling(name, labels, source, accepted)


def factorize_text_column(name: str, values: NativeSeries) -> Factorization:
    """Factorize a series, and reject numbers as text unless it is declared as categorical."""
    distinct, codes = factorize_series(name, values)
    if not is_declared_categorical(values):
        _check_not_numeric(name, distinct, codes)
    return distinct, codes


def _check_not_numeric(name: str, distinct: Sequence[Any], codes: np.ndarray) -> None:
    """Raise a `DataTypeError` if a text column contains numeric measurements.

    One unparsable cell, or a decimal comma, makes a CSV reader return a numeric column as text.
    Text of digits alone, such as postcodes, is accepted. `codes` indexes `distinct`, by row.
    """
    number_regex = re.compile(_NUMBER_PATTERN)  # Compiled on first use, to keep the import fast.
    max_placeholders = max(MAX_PLACEHOLDERS, MAX_PLACEHOLDER_FRACTION * len(distinct))
    texts: dict[int, str] = {}
    numbers: list[str] = []
    placeholder_indices: list[int] = []
    for index, value in enumerate(distinct):
        if is_missing(value):
            continue
        texts[index] = str(value).strip()
        if match := number_regex.fullmatch(texts[index]):
            numbers.append(match["magnitude"])
        else:
            placeholder_indices.append(index)
            if len(placeholder_indices) > max_placeholders:
                return
    if len(numbers) <= len(placeholder_indices):
        return
    if all(map(str.isdecimal, numbers)):
        is_identifier = all(map(str.isdecimal, texts.values())) or any(
            len(number) > 1 and number[0] == "0" for number in numbers
        )
        if is_identifier or len(numbers) < MIN_DISTINCT_INTEGERS:
            return
    # Report the cell that most likely prevented numeric parsing.
    unparsable_indices = [index for index, text in texts.items() if not _is_float(text)]
    index = (placeholder_indices or unparsable_indices or list(texts))[0]
    raise DataTypeError(
        f"{name} contains numbers as text, including {distinct[index]!r} at row index "
        f"{int((codes == index).argmax())}. Convert it to numbers, for example with the na_values, "
        "decimal or thousands option of read_csv. If the values are categories, declare the column "
        "as categorical."
    )


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
