"""Files of every format version load, and the schema is complete and documented."""

import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
from stored_examples import FILES_DIRECTORY, NUMERIC_FRAME, STORED_PATHS, compute_outputs
from support import assert_close

import oddsmith as od
from oddsmith._io.schema import KINDS, ROOT_KINDS


@pytest.mark.parametrize("path", STORED_PATHS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_file_reproduces_recorded_outputs(path):
    assert_close(compute_outputs(od.load(path)), np.load(path.with_suffix(".npy")))


def test_version_1_rule_decides_by_rank_if_probabilities_saturate():
    rule = od.load(FILES_DIRECTORY / "version_1" / "rule_by_ranks.odd")
    assert rule.threshold_ > 1 - 1e-12
    assert 0 < rule.predict(NUMERIC_FRAME).mean() < 1


def test_every_root_kind_has_stored_file():
    assert {type(od.load(path)).__name__ for path in STORED_PATHS} == set(ROOT_KINDS)


def test_every_kind_and_key_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    documented_names = set(re.findall(r"\w+", page))
    for name, kind in KINDS.items():
        assert {name, *kind.attributes} <= documented_names


def test_schema_maps_every_dataclass_field():
    for kind in KINDS.values():
        if is_dataclass(kind.codec.cls):
            field_names = {field.name for field in fields(kind.codec.cls)}
            if "trees" in field_names:  # Its codec converts this field to three arrays.
                field_names ^= {"trees", "roots", "nodes", "entries"}
            assert sorted(kind.attributes.values()) == sorted(field_names)
