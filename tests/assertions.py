"""Assertions on the type of an error and the facts that it names, whatever its wording."""

import re
from contextlib import contextmanager

import pytest


def assert_names(message, *facts, row=None):
    """Assert that `message` contains each fact as a whole token, and the row index `row`."""
    for fact in map(str, facts):
        start = r"(?<!\w)" if fact[0].isalnum() else ""
        end = r"(?!\w|[.,]\d)" if fact[-1].isalnum() else ""
        assert re.search(start + re.escape(fact) + end, message), f"{fact!r} not in {message!r}"
    if row is not None:
        assert re.search(rf"\brow (index )?{row}\b", message), f"row {row} not in {message!r}"


@contextmanager
def raises_naming(error_type, *facts, row=None):
    """Expect an `error_type` whose message names `facts` and `row`."""
    with pytest.raises(error_type) as raised:
        yield raised
    assert_names(str(raised.value), *facts, row=row)


@contextmanager
def warns_naming(category, *facts, row=None):
    """Expect warnings of `category` whose messages together name `facts` and `row`."""
    with pytest.warns(category) as records:
        yield records
    messages = [str(record.message) for record in records if issubclass(record.category, category)]
    assert_names("\n".join(messages), *facts, row=row)
