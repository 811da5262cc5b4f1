"""Measure the speedup of benchmarks by thread count: `python -m benches.threads [pattern ...]`."""

import re
import sys
import time

import oddsmith as od

from .benchmark import format_milliseconds, print_table_row
from .suite import BENCHMARKS

ROUND_COUNT = 7
DEFAULT_PATTERNS = [
    "^(LDA|QDA) (fit|predict_proba), 100k x 128",
    "^Logistic fit, (500k|200k x 19|20k x 400)",
    "^(Forest|Tree) (fit|predict_proba), 50k x 20.*(leaves of 5|gini)",
    "^(roc_auc|log_loss), 10M",
    "^Bootstrap|^tune_k",
    "^Neighbours, (1M x 3, 200k|200k x 8|100k x 128)",
]


def time_call(call, thread_count):
    od.set_num_threads(thread_count)
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main():
    max_thread_count = od.get_num_threads()
    thread_counts = [2**power for power in range(max_thread_count.bit_length())]
    print_table_row(["Work", *map(str, thread_counts), "Gain"])
    print_table_row(["---"] + ["--:"] * (len(thread_counts) + 1))
    for name in filter(re.compile("|".join(sys.argv[1:] or DEFAULT_PATTERNS)).search, BENCHMARKS):
        benchmark = BENCHMARKS[name]
        call = benchmark.setup_oddsmith(*benchmark.make_data()).call
        # The thread counts are interleaved, so that transient system load affects them equally.
        rounds = [
            [time_call(call, thread_count) for thread_count in thread_counts]
            for _ in range(ROUND_COUNT)
        ]
        min_times = list(map(min, zip(*rounds, strict=True)))
        print_table_row(
            [name, *map(format_milliseconds, min_times), f"{min_times[0] / min_times[-1]:.2f}x"]
        )


if __name__ == "__main__":
    main()
