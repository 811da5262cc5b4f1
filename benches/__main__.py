"""Run each implementation in a separate process, sequentially, and print a Markdown table."""

import argparse
import re
import sys

import numpy as np

from .benchmark import (
    MB,
    format_milliseconds,
    has_matching_output,
    print_table_row,
    run_in_subprocess,
)
from .suite import BENCHMARKS, measure_by_name

HEADER = (
    "Work",
    "Fastest peer",
    "Its ms",
    "Our ms",
    "Ratio",
    "Target",
    "Its MB",
    "Our MB",
    "Verdict",
)


def measure_in_subprocess(benchmark, implementation):
    return run_in_subprocess(measure_by_name, benchmark.name, implementation)


def run_benchmark(benchmark):
    """Print the table rows of `benchmark`, and return whether all outputs match."""
    measurement = measure_in_subprocess(benchmark, "oddsmith")
    peers = {}
    for name in benchmark.peers:
        try:
            peers[name] = measure_in_subprocess(benchmark, name)
        except ImportError as error:
            print(f"{benchmark.name}: cannot import {name} ({error})", file=sys.stderr)
    mismatches = [
        name for name, peer in peers.items() if not has_matching_output(measurement, peer)
    ]

    peer_targets = benchmark.peer_target_speedups
    groups = [([name for name in peers if name not in peer_targets], benchmark.target_speedup)]
    groups += [([name], target) for name, target in peer_targets.items() if name in peers]
    for names, target in groups:
        if not names:
            continue
        fastest_name = min(names, key=lambda name: peers[name].seconds)
        peer = peers[fastest_name]
        speedup = peer.seconds / measurement.seconds
        failures = [f"differs from {name}" for name in mismatches]
        if speedup < target:
            failures.append("too slow")
        if measurement.peak_bytes > (benchmark.memory_limit or np.inf):
            failures.append("too much memory")
        times = [format_milliseconds(result.seconds) for result in (peer, measurement)]
        speedups = [f"{speedup:.1f}x", f"{target:g}x"]
        peaks = [f"{result.peak_bytes / MB:.0f}" for result in (peer, measurement)]
        status = ", ".join(failures) or "ok"
        print_table_row([benchmark.name, fastest_name, *times, *speedups, *peaks, status])
    return not mismatches


def main():
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions that select benchmarks")
    parser.add_argument("--list", action="store_true", help="print the benchmark names and exit")
    parser.add_argument("--alone", action="store_true", help="time oddsmith without its peers")
    options = parser.parse_args()
    pattern = re.compile("|".join(options.patterns))
    benchmarks = [benchmark for name, benchmark in BENCHMARKS.items() if pattern.search(name)]
    if not benchmarks:
        parser.error(f"no benchmark name matches {pattern.pattern!r}; see --list")
    if options.alone:
        for benchmark in benchmarks:
            seconds = measure_in_subprocess(benchmark, "oddsmith").seconds
            print(f"{benchmark.name}: {seconds * 1e3:.4g} ms", flush=True)
        return 0
    if options.list:
        for benchmark in benchmarks:
            print(benchmark.name)
        return 0
    print_table_row(HEADER)
    print_table_row(["---"] * len(HEADER))
    matches = [run_benchmark(benchmark) for benchmark in benchmarks]
    return 0 if all(matches) else 1


if __name__ == "__main__":
    sys.exit(main())
