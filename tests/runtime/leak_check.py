"""A script that makes a million small calls, and prints the objects and bytes that they leak."""

import ctypes
import gc
import sys

import numpy as np

import oddsmith as od

WARMUP_ROUND_COUNT = 20
# Rounds between two measurements. Each round makes every call at least once.
INTERVAL_ROUND_COUNT = 250
INTERVAL_COUNT = 4
# Repeats of each prediction call in a round, which bring the total to a million calls.
PREDICTION_REPEAT_COUNT = 110

X = np.random.default_rng(0).random((20, 2))
Y = np.arange(20) % 2
STRING_LABELS = np.array(["no", "yes"])
INFINITE_ROW = np.full((1, 2), np.inf)
MODEL_TYPES = [od.LDA, od.QDA, od.NaiveBayes, od.KNN, od.LogisticRegression, od.DecisionTree]
MODELS = [model_type().fit(X, Y) for model_type in MODEL_TYPES] + [od.RandomForest(2).fit(X, Y)]
RULE = od.DecisionRule(od.LDA(), calibration="platt").fit(X, Y)
INDEX = od.NeighborIndex(X)
ISOTONIC = od.Isotonic().fit(X[:, 0], Y)
STREAM = od.ScoreStream()

PREDICTION_CALLS = [model.predict_proba for model in MODELS] + [RULE.predict, MODELS[0].predict]
OTHER_CALLS = [
    lambda row: INDEX.query(row, 1),
    lambda row: ISOTONIC.predict(row[0]),
    lambda row: od.log_loss([0, 1], row[0]),
    lambda row: od.roc_auc(STRING_LABELS, row[0], pos_label="yes"),
    lambda row: od.roc([0, 1], row[0]).tpr,
    lambda row: od.confusion([0, 1], row[0] > 0.5),
    lambda row: STREAM.update([0, 1], row[0]),
    lambda row: od.LDA().partial_fit(row, [0]),
]
INVALID_CALLS = [
    lambda row: MODELS[0].predict(row + INFINITE_ROW),
    lambda row: od.log_loss([0, 1], row[0] + 2),
]


class MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo`."""

    _fields_ = (
        ("arena", ctypes.c_int),
        ("ordblks", ctypes.c_int),
        ("smblks", ctypes.c_int),
        ("hblks", ctypes.c_int),
        ("hblkhd", ctypes.c_int),  # Bytes allocated with mmap.
        ("usmblks", ctypes.c_int),
        ("fsmblks", ctypes.c_int),
        ("uordblks", ctypes.c_int),  # Bytes allocated on the heap.
        ("fordblks", ctypes.c_int),
        ("keepcost", ctypes.c_int),
    )


def measure_allocations():
    """Return Python's block count and malloc's byte count. The process size is too coarse."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = MallocInfo
    statistics = mallinfo()
    return np.array([sys.getallocatedblocks(), statistics.hblkhd + statistics.uordblks])


def run_rounds(round_count):
    # Each call receives a new array, so that a leaked reference also leaks memory.
    for _ in range(round_count):
        for call in PREDICTION_CALLS * PREDICTION_REPEAT_COUNT + OTHER_CALLS:
            call(X[:1].copy())
        for call in INVALID_CALLS:
            try:
                call(X[:1].copy())
            except od.DataError:
                continue
            raise AssertionError("A call in INVALID_CALLS did not raise DataError.")


def measure_leak():
    """Return the minimum growth over the intervals. A cache grows once, but a leak in each."""
    measurements = []
    for round_count in [WARMUP_ROUND_COUNT] + [INTERVAL_ROUND_COUNT] * INTERVAL_COUNT:
        run_rounds(round_count)
        measurements.append(measure_allocations())
    return np.diff(measurements, axis=0).min(axis=0)


if __name__ == "__main__":
    print(*measure_leak())
