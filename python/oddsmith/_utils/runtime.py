"""Configures the thread count and the SIMD level, from the environment at import."""

from __future__ import annotations

import os
from contextlib import suppress

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._utils.parameters import check_integer

# The upper limit on the thread count, so that a wrong setting cannot exhaust the system's threads.
MAX_THREADS = 1024


def set_num_threads(n: int) -> None:
    """Set the maximum number of threads for subsequent calls in this process.

    Results do not depend on the thread count.

    Parameters
    ----------
    n : int
        The maximum thread count, from 1 to 1,024.

    Raises
    ------
    ValueError
        If `n` is not an integer from 1 to 1,024.
    """
    core.set_num_threads(check_integer("n", n, max_value=MAX_THREADS))


def get_num_threads() -> int:
    """Return the maximum number of threads that a call uses.

    The default is the environment variable `ODDSMITH_NUM_THREADS`, else `OMP_NUM_THREADS`, else
    the number of cores available to the process. Both variables are read at import.
    `set_num_threads` and `threadpoolctl.threadpool_limits` override the default.

    Returns
    -------
    int
        The maximum thread count, from 1 to 1,024.
    """
    return core.get_num_threads()


def show_config() -> None:
    """Print the versions, the SIMD level and the thread count in use.

    The output lists the versions of oddsmith, Python and NumPy, and the CPU architecture. The
    environment variable `ODDSMITH_SIMD` ("baseline", "avx2" or "avx512"), read at import, limits
    the SIMD level.
    """
    import platform

    print(f"oddsmith {core.__version__}")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.machine()}")
    print(f"SIMD level: {core.get_simd_level()}")
    print(f"threads: {get_num_threads()}")


def _get_default_thread_count() -> int:
    if setting := os.environ.get("ODDSMITH_NUM_THREADS", "").strip():
        value = int(setting) if setting.isdecimal() else setting
        return check_integer("ODDSMITH_NUM_THREADS", value)
    # OpenMP takes a list with one count per nesting level. Other libraries also read this
    # variable, so an invalid value is ignored.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(outermost) if outermost.isdecimal() else 0) or core.count_available_cores()


core.set_num_threads(min(_get_default_thread_count(), MAX_THREADS))
core.limit_simd_level(os.environ.get("ODDSMITH_SIMD", "").strip().lower() or "avx512")

# threadpoolctl is optional, and has `register` from version 3.2.
with suppress(ImportError):
    from threadpoolctl import LibController, register

    class _ThreadPoolController(LibController):  # type: ignore[misc]
        """Lets threadpoolctl read and limit the thread count of the extension."""

        user_api = internal_api = "oddsmith"
        filename_prefixes = ("_oddsmith",)

        def get_num_threads(self) -> int:
            # `core.get_num_threads` returns 1 in a thread that is set to run single-threaded, and
            # threadpoolctl would later restore that value for the entire process.
            return core.get_thread_limit()

        def set_num_threads(self, num_threads: int) -> None:
            core.set_num_threads(min(max(num_threads, 1), MAX_THREADS))

        def get_version(self) -> str:
            return core.__version__

    register(_ThreadPoolController)
