//! Process-wide settings, error conversion, and `run`, the only entry into the core.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::Level;
use pyo3::create_exception;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::error::{Error, Result};
use crate::runtime::Job;
use crate::runtime::memory::{self, check_available_memory};
use crate::runtime::{get_capped_simd_level, get_simd_level_name};

/// With fewer values to read, reacquiring the GIL could take longer than the work.
const MIN_DETACHED_WORK: usize = 20_000;
/// The scratch memory of a call stops growing with its input at about this size.
const MAX_SCRATCH_BYTES: usize = 1 << 24;

static THREAD_LIMIT: AtomicUsize = AtomicUsize::new(1);
static SIMD_LEVEL: OnceLock<Level> = OnceLock::new();
thread_local!(static IS_SINGLE_THREADED: Cell<bool> = const { Cell::new(false) });

pyo3::import_exception!(oddsmith.errors, DataError);
create_exception!(_oddsmith, BadValue, DataError);
create_exception!(_oddsmith, Overflow, PyValueError);
create_exception!(_oddsmith, Singular, PyValueError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::InvalidValue => BadValue::new_err(error.to_string()),
            Error::Overflow { row } => Overflow::new_err(row),
            Error::Singular { class, columns } => Singular::new_err((class, columns)),
            Error::InvalidArgument(reason) => PyValueError::new_err(reason),
            Error::NoConvergence | Error::UnsupportedData(_) => {
                DataError::new_err(error.to_string())
            }
            Error::OutOfMemory => PyMemoryError::new_err(error.to_string()),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::Internal => PyRuntimeError::new_err(error.to_string()),
        }
    }
}

/// Returns the context variable that holds `None`, or a callback for (completed tasks, all tasks).
pub fn get_progress_variable(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static PROGRESS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let create =
        || py.import("contextvars")?.call_method1("ContextVar", ("progress",)).map(Bound::unbind);
    Ok(PROGRESS.get_or_try_init(py, create)?.bind(py))
}

/// Runs `work`, which reads about `value_count` values. A long call releases the GIL, handles
/// signals and reports progress. A panic becomes an exception.
pub fn run<T: Send>(
    py: Python,
    value_count: usize,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> PyResult<T> {
    let job = Job::new(get_level(), get_num_threads());
    let run_catching_panics =
        |job: Job| catch_unwind(AssertUnwindSafe(|| work(&job))).unwrap_or(Err(Error::Internal));
    if value_count < MIN_DETACHED_WORK {
        return Ok(run_catching_panics(job)?);
    }
    check_available_memory(value_count.min(MAX_SCRATCH_BYTES))?;
    let python_error = OnceLock::new();
    let poll_python = |completed: usize, total: usize| {
        let result = Python::attach(|py| {
            py.check_signals()?;
            let callback = get_progress_variable(py)?.call_method1("get", (py.None(),))?;
            if callback.is_none() { Ok(()) } else { callback.call1((completed, total)).map(drop) }
        });
        result.map_err(|error| python_error.set(error)).is_ok()
    };
    let result = py.detach(|| run_catching_panics(job.with_progress_callback(&poll_python)));
    python_error.into_inner().map_or_else(|| Ok(result?), Err)
}

fn get_level() -> Level {
    *SIMD_LEVEL.get_or_init(Level::new)
}

/// Takes effect only before the first call into the core.
#[pyfunction]
pub fn limit_simd_level(name: &str) -> PyResult<()> {
    let Some(level) = get_capped_simd_level(name) else {
        let message = format!("ODDSMITH_SIMD must be baseline, avx2 or avx512, not {name:?}.");
        return Err(PyValueError::new_err(message));
    };
    SIMD_LEVEL.get_or_init(|| level);
    Ok(())
}

#[pyfunction]
pub fn get_simd_level() -> &'static str {
    get_simd_level_name(get_level())
}

#[pyfunction]
pub fn count_available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[pyfunction]
pub fn get_thread_limit() -> usize {
    THREAD_LIMIT.load(Relaxed)
}

/// Returns the thread count of a call from this thread.
#[pyfunction]
pub fn get_num_threads() -> usize {
    if IS_SINGLE_THREADED.get() { 1 } else { get_thread_limit() }
}

/// Sets whether calls from this thread use no worker threads, and returns the previous setting.
#[pyfunction]
pub fn set_single_threaded(is_single_threaded: bool) -> bool {
    IS_SINGLE_THREADED.replace(is_single_threaded)
}

#[pyfunction]
pub fn set_num_threads(thread_count: std::num::NonZeroUsize) {
    THREAD_LIMIT.store(thread_count.get(), Relaxed);
}

/// Checks an allocation that Python is about to make.
#[pyfunction]
pub fn check_memory_limit(byte_count: usize) -> PyResult<()> {
    Ok(memory::check_memory_limit(byte_count)?)
}

/// For tests: overrides the bytes available in the container. 0 restores the real value.
#[pyfunction]
pub fn override_available_memory(byte_count: u64) {
    memory::AVAILABLE_BYTES_OVERRIDE.store(byte_count, Relaxed);
}
