"""The Rust modules import only from lower layers. import-linter checks the Python ones."""

import re
from pathlib import Path

import pytest

SOURCE_DIRECTORY = Path(__file__).parents[1] / "src"
LAYERS = re.findall(r"^(?:pub )?mod (\w+);", (SOURCE_DIRECTORY / "lib.rs").read_text(), re.M)
# The bindings are the highest layer, so they may import anything.
SOURCE_PATHS = sorted(
    path.relative_to(SOURCE_DIRECTORY)
    for layer in LAYERS
    if layer != "bindings"
    for path in (SOURCE_DIRECTORY / layer).rglob("*.rs")
)


def find_imports(path, source):
    """Return each `crate::` and `super::` path in `source`, as its parts from the crate root."""
    module = [part for part in path.with_suffix("").parts if part != "mod"]
    code, _, test_code = re.sub(r"//.*", "", source).partition("mod tests {")
    assert "crate::{" not in source, "Import each layer in a statement of its own."
    imports = [match.split("::") for match in re.findall(r"crate::([\w:]+)", code + test_code)]
    for scope, text in (module, code), ([*module, "tests"], test_code):
        for parents, rest in re.findall(r"((?:super::)+)([\w:]*)", text):
            imports.append(scope[: -parents.count("super")] + rest.split("::"))
    return imports


def find_violations(path, source):
    """Return the imports from a higher layer, or from another model family."""
    layer, family = path.parts[:2]
    return [
        "::".join(parts)
        for parts in find_imports(path, source)
        if LAYERS.index(parts[0]) > LAYERS.index(layer)
        or (layer == parts[0] == "models" and parts[1] != family)
    ]


@pytest.mark.parametrize("path", SOURCE_PATHS, ids=str)
def test_module_imports_only_lower_layers(path):
    source = (SOURCE_DIRECTORY / path).read_text(encoding="utf-8")
    assert find_violations(path, source) == []
    assert "pyo3" not in source


@pytest.mark.parametrize(
    ("path", "statement"),
    [
        ("simd/mod.rs", "use crate::data::Matrix;"),
        ("simd/mod.rs", "use super::data::Matrix;"),
        ("models/tree/grow.rs", "use super::super::gaussian::Covariances;"),
    ],
)
def test_violation_is_detected(path, statement):
    assert len(find_violations(Path(path), statement)) == 1
