"""Time every public function against its peers, and print the lowest speedups first."""

import argparse
import re
import sys

from benches.benchmark import (
    format_milliseconds,
    has_matching_output,
    print_table_row,
    run_in_subprocess,
)

from . import BENCHMARKS, measure_benchmarks


def measure_peers(names):
    measurements = {name: {} for name in names}
    for peer in {peer for name in names for peer in BENCHMARKS[name].peers}:
        peer_benchmarks = [name for name in names if peer in BENCHMARKS[name].peers]
        for name, result in run_in_subprocess(measure_benchmarks, peer_benchmarks, peer).items():
            measurements[name][peer] = result
    return measurements


def print_report(measurements, peers):
    """Print the table, and return whether all outputs match."""
    rows = []
    for name, measurement in measurements.items():
        seconds, fastest_name = min((result.seconds, peer) for peer, result in peers[name].items())
        mismatches = [
            peer
            for peer, result in peers[name].items()
            if not has_matching_output(measurement, result)
        ]
        times = format_milliseconds(seconds), format_milliseconds(measurement.seconds)
        rows.append(
            (seconds / measurement.seconds, name, fastest_name, *times, ", ".join(mismatches))
        )
    print_table_row(["Work", "Fastest peer", "Its ms", "Our ms", "Ratio", "Differs from"])
    print_table_row(["---"] * 6)
    for speedup, *cells, mismatches in sorted(rows):
        print_table_row([*cells, f"{speedup:.2f}x", mismatches])
    return not any(row[-1] for row in rows)


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.survey", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions that select benchmarks")
    pattern = re.compile("|".join(parser.parse_args().patterns))
    names = list(filter(pattern.search, BENCHMARKS))
    if not names:
        parser.error(f"no benchmark name matches {pattern.pattern!r}")
    measurements = run_in_subprocess(measure_benchmarks, names, "oddsmith")
    return 0 if print_report(measurements, measure_peers(names)) else 1


if __name__ == "__main__":
    sys.exit(main())
