"""The definition of a benchmark, and the measurement of one implementation."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

MB = 1e6
# Calls are timed in batches of at least this duration, so that timer overhead is negligible.
MIN_BATCH_SECONDS = 0.005
MAX_REPEAT_COUNT = 40
# Longer outputs are subsampled to about this length before they are sent between processes.
OUTPUT_SAMPLE_SIZE = 100_003
# Restricts the peer libraries to AVX2.
AVX2_ENVIRONMENT = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "FAISS_SIMD_LEVEL": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass(frozen=True)
class Workload:
    """The `call` to time. `extract_output` maps its result to the numbers that are compared."""

    call: Callable
    extract_output: Callable = np.asarray
    tolerance: float = 1e-9
    min_match_fraction: float = 1.0
    """Fraction of the output that must be within `tolerance`: below 1 for an approximate peer."""


@dataclass(frozen=True)
class Benchmark:
    """One table row. Each setup function maps the values of `make_data()` to a `Workload`."""

    name: str
    make_data: Callable[[], tuple]
    setup_oddsmith: Callable[..., Workload]
    peers: dict[str, Callable[..., Workload]]
    """The setup function of each peer library, by name."""
    target_speedup: float = 2
    peer_target_speedups: dict[str, float] = field(default_factory=dict)
    """Peers that are reported in separate rows, each with a separate target."""
    memory_limit: float | None = None
    """Maximum of oddsmith's `peak_bytes`."""


@dataclass(frozen=True)
class Measurement:
    """The median time per call, peak memory and output of one `Workload`."""

    seconds: float
    peak_bytes: float
    """Peak increase in resident memory during the first call, excluding its result."""
    output: np.ndarray
    tolerance: float
    min_match_fraction: float


def run_in_subprocess(function, selection, implementation):
    """Return `function(selection, implementation)`, evaluated in a new process.

    Peers use their fastest instruction set, or AVX2 if `ODDSMITH_SIMD` restricts oddsmith to it.
    """
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_THREAD_TIMEOUT"):
        os.environ.pop(name, None)
    if implementation == "oddsmith":
        # Only data generation uses OpenBLAS, whose threads would busy-wait during the timing.
        os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"
    cpu_info = Path("/proc/cpuinfo")
    if os.environ.get("ODDSMITH_SIMD", "").strip().lower() == "avx2":
        os.environ.update(AVX2_ENVIRONMENT)
    elif implementation == "faiss" and cpu_info.exists() and "avx512f" in cpu_info.read_text():
        # faiss bundles an old OpenBLAS that does not detect newer AVX-512 processors.
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, selection, implementation).result()


def measure_implementation(benchmark, implementation, duration_seconds=1.5):
    """Repeat the call for about `duration_seconds`. Use it through `run_in_subprocess`."""
    data = benchmark.make_data()
    workload = benchmark.peers.get(implementation, benchmark.setup_oddsmith)(*data)
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM, the peak resident size.
    baseline_bytes = _read_memory_bytes("VmRSS")
    first_seconds, result = _time_call(workload.call)
    peak_bytes = _read_memory_bytes("VmHWM") - baseline_bytes - _count_result_bytes(result)
    output = np.ravel(workload.extract_output(result)).astype(np.float64)
    odd_stride = max(len(output) // OUTPUT_SAMPLE_SIZE, 1) | 1
    output = output[::odd_stride].copy()
    del result

    # Fast calls are timed in batches. A very slow call is timed only once after the first.
    warm_seconds = _time_call(workload.call)[0]
    batch_size = max(int(MIN_BATCH_SECONDS / warm_seconds), 1)
    min_repeat_count = 2 if first_seconds < 3 * duration_seconds else 0
    repeat_count = int(
        np.clip(duration_seconds / (batch_size * warm_seconds), min_repeat_count, MAX_REPEAT_COUNT)
    )
    times = [_time_call(workload.call, batch_size)[0] for _ in range(repeat_count)]
    return Measurement(
        seconds=statistics.median(times or [warm_seconds]),
        peak_bytes=max(peak_bytes, 0),
        output=output,
        tolerance=workload.tolerance,
        min_match_fraction=workload.min_match_fraction,
    )


def has_matching_output(measurement, peer):
    """Return whether two measurements have the same output, within the tolerance of `peer`."""
    if measurement.output.shape != peer.output.shape:
        return False
    is_close = np.isclose(measurement.output, peer.output, peer.tolerance, peer.tolerance)
    return is_close.mean() >= peer.min_match_fraction


def _time_call(call, call_count=1):
    """Return the mean seconds per call, and the last result."""
    start = time.perf_counter()
    for _ in range(call_count):
        result = call()
    return (time.perf_counter() - start) / call_count, result


def _read_memory_bytes(key):
    """Return the field `key` of /proc/self/status in bytes, or NaN outside Linux."""
    with suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith(key):
                return int(line.split()[1]) * 1024
    return np.nan


def _count_result_bytes(result):
    if isinstance(result, tuple):
        return sum(map(_count_result_bytes, result))
    return getattr(result, "nbytes", 0)


def format_count(count):
    """Format 1000 as "1k" and 1000000 as "1M"."""
    if count >= 10**6:
        return f"{count // 10**6}M"
    return f"{count // 1000}k" if count >= 1000 else str(count)


def format_milliseconds(seconds):
    """Format `seconds` in milliseconds, to three significant figures."""
    return f"{float(format(seconds * 1e3, '.3g')):g}"


def print_table_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)
