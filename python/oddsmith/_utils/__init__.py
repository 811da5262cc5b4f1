"""Utilities that do not depend on data or models."""
