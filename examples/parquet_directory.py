"""Score a directory of Parquet files in batches, and evaluate the scores by day and segment.

    python examples/parquet_directory.py [DIRECTORY]

The files need the columns day, segment, amount, age and fraud. Without DIRECTORY, the script
simulates data in which the web segment drifts over time. It requires pyarrow.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

import oddsmith as od

FEATURES = ["amount", "age"]
GROUPS = ["day", "segment"]


def write_simulated_data(directory, day_count=4, row_count=100_000):
    rng = np.random.default_rng(0)
    for day in range(day_count):
        segment = rng.choice(["shop", "web", "staff"], row_count, p=[0.6, 0.399, 0.001])
        is_fraud = (rng.random(row_count) < 0.02) & (segment != "staff")
        columns = {
            "day": np.full(row_count, np.datetime64("2026-03-01") + day),
            "segment": segment,
            "amount": rng.normal(4 + is_fraud * (2 - 0.5 * day * (segment == "web"))),
            "age": rng.normal(45 - 8 * is_fraud, 12),
            "fraud": is_fraud,
        }
        pa.parquet.write_table(pa.table(columns), directory / f"day-{day}.parquet")
    return directory


def evaluate_directory(directory):
    dataset = pa.dataset.dataset(directory, partitioning="hive")
    # To use a previously fitted model, call od.load instead.
    sample = dataset.head(50_000)
    model = od.LDA().fit(sample.select(FEATURES), sample["fraud"])

    stream = od.ScoreStream()
    for batch in dataset.to_batches(columns=[*FEATURES, *GROUPS, "fraud"]):
        if batch.num_rows:
            probability = model.probability(batch, True)
            stream.update(batch["fraud"], probability, group=batch.select(GROUPS))
    return stream


with TemporaryDirectory() as temporary_directory:
    stream = evaluate_directory(
        sys.argv[1] if sys.argv[1:] else write_simulated_data(Path(temporary_directory))
    )
print(stream)
