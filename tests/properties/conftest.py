"""Fixtures for the property tests."""

import pytest


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    """A file that each example overwrites. Hypothesis does not allow `tmp_path`."""
    return tmp_path_factory.mktemp("properties") / "model"
