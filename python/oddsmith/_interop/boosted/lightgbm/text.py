"""Splits LightGBM's text model into its sections."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from oddsmith._interop.boosted.files import check_count, parse_json
from oddsmith.errors import DataError

_LEVELS_PREFIX = "pandas_categorical:"


class TextModel(NamedTuple):
    header: dict[str, str]
    trees: list[dict[str, str]]
    categorical_features: set[int]
    """The indices in the training parameter `categorical_feature`."""
    category_levels: list[list[Any]]
    """The levels of each category column of the training frame, in the order of the columns."""


def parse_model(text: str) -> TextModel:
    text = text.replace("\r\n", "\n")
    if not text.startswith("tree\n"):
        raise DataError("its first line is not 'tree'")
    body, text = _split_section(text, "end of trees")
    parameters, footer = _split_section(text, "end of parameters")
    check_count("trees", body.count("\nTree="))
    header, *trees = map(_parse_fields, body.split("\nTree="))
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(trees):
        raise DataError(f"tree_sizes differs from the number of trees, {len(trees)}")
    indices = re.search(r"^\[categorical_feature: ([\d,]*)\]$", parameters, re.MULTILINE)
    categorical_features = set(map(int, re.findall(r"\d+", indices[1]))) if indices else set()
    return TextModel(header, trees, categorical_features, _parse_levels(footer.strip()))


def _split_section(text: str, last_line: str) -> tuple[str, str]:
    section, separator, remainder = text.partition(f"\n{last_line}\n")
    if not separator:
        raise DataError(f"it is truncated before the line {last_line!r}")
    return section, remainder


def _parse_fields(section: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in section.split("\n"))


def _parse_levels(footer: str) -> list[list[Any]]:
    if not footer:  # Only the Python package writes one.
        return []
    if not footer.startswith(_LEVELS_PREFIX):
        raise DataError(f"its last line does not start with {_LEVELS_PREFIX!r}")
    columns = parse_json(footer.removeprefix(_LEVELS_PREFIX)) or []
    for levels in columns:
        if not (isinstance(levels, list) and {str, int, float, bool}.issuperset(map(type, levels))):
            raise DataError("pandas_categorical must contain lists of strings or numbers")
    return list(columns)
