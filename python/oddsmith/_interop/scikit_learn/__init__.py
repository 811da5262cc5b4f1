"""Converts fitted scikit-learn classifiers, with one module for each model family."""
