"""Base classes of estimators, and the handle of an inference plan."""
