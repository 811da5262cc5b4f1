"""Pickling, saving and loading a `ScoreStream`."""

import dataclasses
import pickle

import numpy as np
import pytest
from assertions import raises_naming
from metrics.streams.helpers import assert_same_state, make_stream
from support import generate_predictions

import oddsmith as od
from oddsmith import _oddsmith as core


def test_unpickled_stream_updates_identically():
    y, p, weights = generate_predictions(20_000)
    original = make_stream(
        y, p, sample_weight=weights, group=np.where(weights < 0.55, "small", "large")
    )
    unpickled = pickle.loads(pickle.dumps(original))
    for stream in (original, unpickled):
        stream.update(y, p, sample_weight=weights, group="small")
    assert_same_state(unpickled, original)


def test_empty_stream_can_be_saved_and_updated(tmp_path):
    od.save(od.ScoreStream(), tmp_path / "stream")
    assert od.load(tmp_path / "stream").update([0, 1], [0.1, 0.9]).auc == 1


# Replacement values for the fields of the stream's state.
CORRUPTIONS = {
    "unknown_pos_label": {"pos_label": 5},
    "three_classes": {"classes": (0, 1, 2)},
    "duplicate_classes": {"classes": (0, 0)},
    "non_boolean_flag": {"is_weighted": 1},
    "reserved_group_name": {"group_names": ("auc",)},
    "duplicate_groups": {"groups": (("a",), ("a",))},
    "unhashable_group": {"groups": (("a",), ([],))},
    "ragged_groups": {"groups": (("a",), ("b", "c"))},
    "sums_shape": {"sums": np.ones((2, 4))},
    "inconsistent_sums": {"sums": np.full((2, 5), 9.0)},
    "nan_sums": {"sums": np.full((2, 5), np.nan)},
    "negative_bin_count": {"bin_counts": np.array([4, -1])},
    "inconsistent_bin_counts": {"bin_counts": np.array([1, 1])},
    "bins_dtype": {"bins": np.array([1, 2, 3])},
    "unsorted_bins": {"bins": np.uint32([2, 1, 3])},
    "bin_out_of_range": {"bins": np.uint32([1, 2, core.STREAM_BINS])},
    "negative_bin_weights": {"bin_weights": np.full((3, 2), -1.0)},
}


@pytest.mark.parametrize("fields", CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_load_rejects_corrupt_state(fields, tmp_path, monkeypatch):
    path = tmp_path / "stream"
    stream = make_stream([0, 1, 1], [0.1, 0.9, 0.5], group=list("aab"))
    with monkeypatch.context() as patch:
        patch.setattr(od.ScoreStream, "_state", dataclasses.replace(stream._state, **fields))
        od.save(stream, path)
    with raises_naming(od.DataError, path) as raised:
        od.load(path)
    raised.match(r"\b(damaged|corrupt(ed)?)\b")
