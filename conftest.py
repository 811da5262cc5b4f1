"""Configuration for the tests in tests/ and the doctests."""

import gc
import os

import pytest
from hypothesis import HealthCheck, settings

import oddsmith as od

SHARED_SETTINGS = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", max_examples=100, derandomize=True, **SHARED_SETTINGS)
settings.register_profile("long", max_examples=3000, **SHARED_SETTINGS)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(autouse=True)
def _add_oddsmith_to_doctests(doctest_namespace):
    doctest_namespace["od"] = od


@pytest.fixture
def remove_gc_callbacks():
    """Remove hypothesis's callback, in which Python would discard a `KeyboardInterrupt`."""
    callbacks = gc.callbacks.copy()
    gc.callbacks.clear()
    yield
    gc.callbacks.extend(callbacks)
