"""Importers of boosted trees, from their libraries' objects and files."""
