"""Short benchmarks of the entire public API across input sizes and types."""

import warnings

from benches.benchmark import measure_implementation

from . import curves, metrics, models, options

BENCHMARKS = {
    benchmark.name: benchmark
    for module in (models, options, metrics, curves)
    for benchmark in module.generate_benchmarks()
}
DURATION_SECONDS = 0.15


def measure_benchmarks(names, implementation):
    """Measure one implementation per process, so that no other library's threads busy-wait."""
    warnings.simplefilter("ignore")
    return {
        name: measure_implementation(BENCHMARKS[name], implementation, DURATION_SECONDS)
        for name in names
    }
