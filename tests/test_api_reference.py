"""docs/reference.md is up to date and documents every public name."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import oddsmith as od
import oddsmith.dask
import oddsmith.plot

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
REFERENCE_TEXT = (DOCS_DIRECTORY / "reference.md").read_text(encoding="utf-8")
EXPORTS = {
    prefix + name: getattr(module, name)
    for prefix, module in (("", od), ("plot.", oddsmith.plot), ("dask.", oddsmith.dask))
    for name in module.__all__
    if not name.startswith("_")
}


def list_public_members(export):
    """Return the public attribute names of a class, except those of built-in exceptions."""
    if not inspect.isclass(export):
        return set()
    return {name for name in dir(export) if not name.startswith("_")} - set(dir(AttributeError))


def test_reference_matches_generator_output():
    expected = runpy.run_path(str(DOCS_DIRECTORY / "make_reference.py"))["build_reference"]()
    assert REFERENCE_TEXT.splitlines() == expected.splitlines(), "Run python docs/make_reference.py"


@pytest.mark.parametrize(("name", "export"), EXPORTS.items(), ids=EXPORTS)
def test_reference_documents_export_and_its_members(name, export):
    """The generator parses the source, so the imported package is an independent check."""
    heading = f"class {name}" if inspect.isclass(export) else f"{name}()"
    _, text_after_heading = REFERENCE_TEXT.split(f"\n### {heading}\n")
    section = text_after_heading.split("\n##")[0]
    assert list_public_members(export) <= set(re.findall(r"\w+", section))
