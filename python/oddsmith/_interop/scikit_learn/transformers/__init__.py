"""Converts scikit-learn's transformers to operations of a graph.

Each converter takes a fitted transformer and its `Features`, and returns its output columns.
"""
