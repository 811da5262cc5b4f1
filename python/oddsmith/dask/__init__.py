"""Prediction, fitting and evaluation on Dask arrays and frames. Requires the "dask" extra.

Rows are matched by position, as everywhere in oddsmith, however the arguments are partitioned.
"""

from oddsmith._utils.extras import require_extra

with require_extra("dask"):
    from oddsmith.dask._auc import roc_auc
    from oddsmith.dask._models import fit, predict_proba
    from oddsmith.dask._streams import summarize

__all__ = ["fit", "predict_proba", "roc_auc", "summarize"]
