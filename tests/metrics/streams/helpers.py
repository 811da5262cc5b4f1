"""Construction of, and assertions on, a `ScoreStream`."""

import numpy as np
from support import assert_relatively_close

import oddsmith as od


def make_stream(y, p, pos_label=None, **options):
    return od.ScoreStream(pos_label).update(y, p, **options)


def assert_matches_batch_metrics(stream, y, p, weights=None):
    """Assert that the metrics of `stream` equal those of all rows, the AUC within its bound."""
    p = np.asarray(p, float)
    row_weights = np.ones(len(y)) if weights is None else weights
    assert_relatively_close(stream.n, row_weights.sum())
    assert_relatively_close(stream.log_loss, od.log_loss(y, p, sample_weight=weights))
    assert_relatively_close(stream.brier_score, od.brier_score(y, p, sample_weight=weights))
    assert_relatively_close(stream.observed_over_expected, (row_weights @ y) / (row_weights @ p))
    assert abs(stream.auc - od.roc_auc(y, p, sample_weight=weights)) <= stream.auc_bound


def assert_same_state(actual, expected):
    expected_state = expected._state
    for name, value in vars(actual._state).items():
        if isinstance(value, np.ndarray):
            assert np.array_equal(value, getattr(expected_state, name)), name
        else:
            assert value == getattr(expected_state, name), name
