"""The groups of a `ScoreStream`, and the merging of streams."""

import copy
import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import raises_naming
from metrics.streams.helpers import assert_matches_batch_metrics, assert_same_state, make_stream
from support import assert_equal, assert_relatively_close, generate_predictions

import oddsmith as od

# Three days by two shops, with 100 rows in each group.
GROUP_COLUMNS = {
    "day": np.datetime64("2026-03-01") + np.arange(600) // 200,
    "shop": ["a", "b"] * 300,
}


def test_merging_is_independent_of_order():
    y, p, _ = generate_predictions(30_000)
    labels = np.array(["ok", "late"])[y]
    group = np.arange(len(y)) // 7000
    masks = [y == 0, (y == 1) & (group < 2), (y == 1) & (group >= 2)]
    a, b, c = (make_stream(labels[mask], p[mask], "late", group=group[mask]) for mask in masks)
    snapshot = copy.copy(a)
    expected = make_stream(labels, p, "late", group=group)
    for total in (a + b + c, c + (a + b), sum([b, c, a]), sum([a, c, b], od.ScoreStream())):
        assert_matches_batch_metrics(total, y, p)
        assert total.table()["auc"] == expected.table()["auc"]
        assert total.pos_label == "late"

    # A sum never aliases or modifies an operand.
    sum([a]).update(["late"], [0.5])
    assert_same_state(a, snapshot)
    assert (a + a).n == 2 * a.n


def test_sum_of_single_group_streams_equals_one_batch():
    y, p, _ = generate_predictions(1400)
    labels = np.random.default_rng(0).permutation(700)
    batches = zip(y.reshape(-1, 2), p.reshape(-1, 2), labels, strict=True)
    total = sum(make_stream(y_pair, p_pair, group=label) for y_pair, p_pair, label in batches)
    expected = make_stream(y, p, group=labels.repeat(2))
    assert list(total) == list(range(700))
    assert [total[label].n for label in total] == expected.table()["n"]
    assert_relatively_close(total.table()["log_loss"], expected.table()["log_loss"])
    assert labels[0] in total
    assert 700 not in total
    assert None not in total


def look_up_absent_group(stream):
    with pytest.raises(KeyError, match="-2"):
        stream[-2]


SINGLE_GROUP_OPERATIONS = {
    "add": lambda large, small: large + small,
    "add_reversed": lambda large, small: small + large,
    "sum": lambda large, small: sum([large, small]),
    "update": lambda large, small: large.update([1], [0.5], group=-2),
    "lookup": lambda large, small: (large[7], 7 in large, -2 in large),
    "failed_lookup": lambda large, small: look_up_absent_group(large),
}


@pytest.mark.parametrize("operation", SINGLE_GROUP_OPERATIONS.values(), ids=SINGLE_GROUP_OPERATIONS)
def test_single_group_operation_does_not_copy_all_labels(operation):
    group_count = 30_000
    y, p, _ = generate_predictions(group_count)
    large = make_stream(y, p, group=np.arange(group_count))
    small = make_stream([1], [0.5], group=-1)
    tracemalloc.start()
    try:
        operation(large, small)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < group_count


@pytest.mark.parametrize("updated_index", range(4), ids=["left", "right", "sum", "group"])
def test_copy_on_write_streams_are_independent(updated_index):
    y, p, _ = generate_predictions(6000)
    group = np.arange(6000).clip(max=600)
    left = make_stream(y, p, group=group)
    right = make_stream(y, p, group=-1)
    total = left + right
    streams = [left, right, total, total[600]]
    snapshots = [copy.copy(stream) for stream in streams]
    for stream in (streams[updated_index], snapshots[updated_index]):
        stream.update(y, p, group=group - 1).update(y, p, group=600).update([1], [0.5], group=999)
    for stream, snapshot in zip(streams, snapshots, strict=True):
        assert_same_state(stream, snapshot)


def test_group_without_both_classes_has_nan_auc_and_a_note():
    stream = make_stream(
        [0, 1, 1, 0], [0.1, 0.9, 0.5, 0.5], group=list("aabc"), sample_weight=[1, 1, 1, 0]
    )
    table = stream.table()
    assert_equal(table["auc"], [1, np.nan, np.nan])
    assert table["note"] == ["", "only one class (no negatives)", "no rows with any weight"]
    assert np.isnan([stream["b"].auc, stream["b"].auc_bound]).all()


def test_multi_column_groups_accept_mappings_and_frames():
    y, p, _ = generate_predictions(600)
    table = make_stream(y, p, group=GROUP_COLUMNS).table()
    assert (table["shop"], table["n"]) == (["a", "b"] * 3, [100] * 6)
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape == (6, 9)
    for make_frame in (pd.DataFrame, pl.DataFrame, pa.table):
        assert make_stream(y, p, group=make_frame(GROUP_COLUMNS)).table() == table


def test_multi_column_group_lookup_accepts_any_date_type():
    y, p, _ = generate_predictions(600)
    stream = make_stream(y, p, group=GROUP_COLUMNS)
    for day in (dt.date(2026, 3, 2), np.datetime64("2026-03-02"), pd.Timestamp("2026-03-02")):
        assert_matches_batch_metrics(stream[day, "b"], y[201:400:2], p[201:400:2])


def test_update_matches_group_columns_by_name_and_broadcasts_scalars():
    y, p, _ = generate_predictions(600)
    stream = make_stream(y, p, group=GROUP_COLUMNS)
    stream.update([0, 1], [0.5, 0.5], group={"shop": ["a", "b"], "day": dt.date(2026, 3, 1)})
    assert [stream[label].n for label in stream] == [101, 101, 100, 100, 100, 100]


def test_tuple_labels_iterate_in_sorted_order():
    assert list(make_stream([0, 1], [0.1, 0.9], group=[(2, "x"), (1, "y")])) == [(1, "y"), (2, "x")]


def test_ungrouped_rows_count_in_the_total():
    stream = make_stream([0], [0.1]).update([1, 1], [0.8, 0.9], group="web")
    assert (stream.n, stream["web"].n) == (3, 2)
    assert stream.table()["group"] == [None, "web"]
    assert repr(stream).splitlines()[-1].split()[:2] == ["all", "3"]
    with raises_naming(KeyError, "'shop'", "'web'"):
        stream["shop"]


def test_group_count_is_limited():
    y, p, _ = generate_predictions(100_001)
    with raises_naming(od.DataError, "group", "100,001", "100,000"):
        make_stream(y, p, group=p)
    full = make_stream(y[1:], p[1:], group=p[1:])
    with raises_naming(od.DataError, "group", "100,001", "100,000"):
        full.update([0], [0.5], group=2.0)
