"""A pipeline whose `fit` takes `sample_weight`. Imported only once scikit-learn is in use."""

from __future__ import annotations

from typing import Any

from sklearn.pipeline import Pipeline


class WeightedPipeline(Pipeline):  # type: ignore[misc]
    """Passes `sample_weight` to the last step without metadata routing.

    A search weights its scorer only if its estimator takes the weights under that name.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        pipeline, prefix = self, ""
        while isinstance(pipeline, Pipeline):
            name, pipeline = pipeline.steps[-1]
            prefix += f"{name}__"
        return super().fit(X, y, **{f"{prefix}sample_weight": sample_weight}, **params)
