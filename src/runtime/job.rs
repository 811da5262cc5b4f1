//! Parallel execution of tasks, with cancellation and progress reports.
//!
//! The calling thread runs tasks itself, and idle worker threads join it. Results are returned in
//! task order, so a sum over tasks of a fixed size is bitwise identical at any thread count.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Instant;

use fearless_simd::Level;

use super::memory::check_available_memory;
use super::pool::{POLL_INTERVAL, Pool, TaskLoop};
use crate::error::{Error, Result};

/// The minimum number of arithmetic operations per task, which amortizes waking a thread.
const MIN_TASK_OPERATIONS: usize = 400_000;
/// The maximum number of arithmetic operations per task, which bounds the cancellation latency.
const MAX_TASK_OPERATIONS: usize = 100_000_000;
/// Several tasks per thread balance the load when threads run at different speeds.
const TASKS_PER_THREAD: usize = 4;

/// Receives `(completed_task_count, total_task_count)` of the current loop, and returns `false` to
/// cancel the job.
pub type ProgressCallback<'a> = &'a (dyn Fn(usize, usize) -> bool + Sync);

struct ProgressReporter<'a> {
    callback: ProgressCallback<'a>,
    /// Only this thread invokes `callback`.
    thread_id: ThreadId,
    next_report_time: Mutex<Instant>,
}

/// The execution context of one call into the library.
pub struct Job<'a> {
    pub simd_level: Level,
    thread_count: usize,
    reporter: Option<ProgressReporter<'a>>,
    completed_task_count: AtomicUsize,
    total_task_count: AtomicUsize,
    is_canceled: AtomicBool,
}

impl<'a> Job<'a> {
    pub fn new(simd_level: Level, thread_count: usize) -> Self {
        Self {
            simd_level,
            thread_count,
            reporter: None,
            completed_task_count: AtomicUsize::new(0),
            total_task_count: AtomicUsize::new(0),
            is_canceled: AtomicBool::new(false),
        }
    }

    /// Makes the current thread invoke `callback` about once per `POLL_INTERVAL` during the job.
    pub fn with_progress_callback(self, callback: ProgressCallback<'a>) -> Self {
        let reporter = ProgressReporter {
            callback,
            thread_id: thread::current().id(),
            next_report_time: Mutex::new(Instant::now() + POLL_INTERVAL),
        };
        Self { reporter: Some(reporter), ..self }
    }

    /// Reports progress if a report is due, and returns `Error::Interrupted` if the job is
    /// canceled. `map` calls this before each task; a long task must also call it periodically.
    pub fn check_interrupt(&self) -> Result<()> {
        if let Some(reporter) = &self.reporter
            && thread::current().id() == reporter.thread_id
            && !self.is_canceled.load(Relaxed)
            && let Ok(mut next_report_time) = reporter.next_report_time.lock()
            && Instant::now() >= *next_report_time
        {
            let should_continue = (reporter.callback)(
                self.completed_task_count.load(Relaxed),
                self.total_task_count.load(Relaxed),
            );
            self.is_canceled.store(!should_continue, Relaxed);
            *next_report_time = Instant::now() + POLL_INTERVAL;
        }
        if self.is_canceled.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Like `check_interrupt`, but invokes the callback even if no report is due. Call it before
    /// committing a state change.
    pub fn check_interrupt_now(&self) -> Result<()> {
        if let Some(reporter) = &self.reporter
            && let Ok(mut next_report_time) = reporter.next_report_time.lock()
        {
            *next_report_time = Instant::now();
        }
        self.check_interrupt()
    }

    /// Chooses a task size in rows. It depends on the thread count, so use it only for
    /// computations whose result is independent of the task boundaries.
    pub fn choose_rows_per_task(&self, row_count: usize, operations_per_row: usize) -> usize {
        let row_cost = operations_per_row.max(1);
        row_count
            .div_ceil(TASKS_PER_THREAD * self.thread_count)
            .clamp(MIN_TASK_OPERATIONS / row_cost, MAX_TASK_OPERATIONS / row_cost)
            .max(1)
    }

    /// Returns the largest task size up to `max_task_size` that assigns the same number of tasks
    /// to every thread.
    pub fn choose_balanced_task_size(&self, row_count: usize, max_task_size: usize) -> usize {
        let task_count = row_count.div_ceil(max_task_size).next_multiple_of(self.thread_count);
        row_count.div_ceil(task_count.max(1))
    }

    /// Calls `run_task` on every task in parallel. Returns the results in task order, or the error
    /// of the first failed task in that order.
    pub fn map<T, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        run_task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_with_scratch(tasks, |(): &mut (), task| run_task(task))
    }

    /// Like `map`, with one `Scratch` per thread that is reused across tasks.
    pub fn map_with_scratch<Scratch: Default, T, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        run_task: impl Fn(&mut Scratch, T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let task_count = tasks.len();
        check_available_memory(task_count.saturating_mul(2 * size_of::<Result<R>>()))?;
        self.total_task_count.store(task_count, Relaxed);
        self.completed_task_count.store(0, Relaxed);
        let run_with_progress = |scratch: &mut Scratch, task| {
            self.check_interrupt()?;
            let result = run_task(scratch, task);
            self.completed_task_count.fetch_add(1, Relaxed);
            result
        };
        let active_thread_count = task_count.min(self.thread_count);
        if active_thread_count <= 1 {
            let mut scratch = Scratch::default();
            return tasks.map(|task| run_with_progress(&mut scratch, task)).collect();
        }

        let queue = Mutex::new(tasks.enumerate());
        let results = Mutex::new(Vec::from_iter((0..task_count).map(|_| None)));
        let has_failed = AtomicBool::new(false);
        let pop_task = || queue.lock().ok().filter(|_| !has_failed.load(Relaxed))?.next();
        self.run_in_parallel(active_thread_count - 1, &|before_each_task| {
            let mut scratch = Scratch::default();
            loop {
                before_each_task();
                let Some((index, task)) = pop_task() else { break };
                let result = run_with_progress(&mut scratch, task);
                has_failed.fetch_or(result.is_err(), Relaxed);
                results.lock().unwrap_or_else(PoisonError::into_inner)[index] = Some(result);
            }
        })?;
        let results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.into_iter().flatten().collect()
    }

    /// Runs `task_loop` on the calling thread, and on up to `max_worker_count` worker threads as
    /// they become idle. It is not generic, so that it is compiled only once.
    fn run_in_parallel(&self, max_worker_count: usize, task_loop: TaskLoop) -> Result<()> {
        let pool_size = self.thread_count - 1;
        let Some(pool) = Pool::get_or_create(pool_size) else {
            task_loop(&mut || ());
            return self.check_interrupt();
        };
        pool.with_shared_task(task_loop, |shared_task| {
            let mut worker_count = 0;
            task_loop(&mut || {
                while worker_count < max_worker_count && shared_task.try_add_worker(pool_size) {
                    worker_count += 1;
                }
            });
            // Worker threads detect a cancellation in their next `check_interrupt`.
            shared_task.join(|| drop(self.check_interrupt()))
        })?;
        self.check_interrupt()
    }
}

/// Splits `range` into consecutive ranges of length `chunk_size`. The last may be shorter.
pub fn split_range(
    range: Range<usize>,
    chunk_size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(chunk_size).map(move |start| start..end.min(start + chunk_size))
}

/// Creates a two-thread job for each SIMD level, from the baseline to the highest that the CPU
/// supports.
#[cfg(test)]
pub fn create_test_jobs() -> Vec<Job<'static>> {
    let levels = ["baseline", "avx2", "avx512"].map(super::get_capped_simd_level);
    levels.into_iter().map(|level| Job::new(level.unwrap(), 2)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_job(thread_count: usize) -> Job<'static> {
        Job::new(Level::baseline(), thread_count)
    }

    #[test]
    fn map_returns_results_in_task_order() {
        for thread_count in [1, 2, 5] {
            let doubled = create_job(thread_count).map(0..1000, |task| Ok(task * 2)).unwrap();
            assert!(doubled.into_iter().eq((0..2000).step_by(2)));
        }
    }

    #[test]
    fn map_returns_error_of_first_failed_task() {
        let fail_from_500 = |row| if row >= 500 { Err(Error::Overflow { row }) } else { Ok(()) };
        assert_eq!(create_job(4).map(0..1000, fail_from_500), Err(Error::Overflow { row: 500 }));
    }

    #[test]
    fn worker_thread_panic_returns_internal_error() {
        let caller_id = thread::current().id();
        let has_worker_started = AtomicBool::new(false);
        let result = create_job(64).map(0..2, |_| {
            if thread::current().id() != caller_id {
                has_worker_started.store(true, Relaxed);
                panic!("test panic on a worker thread");
            }
            while !has_worker_started.load(Relaxed) {
                thread::yield_now();
            }
            Ok(())
        });
        assert_eq!(result, Err(Error::Internal));
    }

    #[test]
    fn callback_receives_progress_and_cancels_infinite_tasks() {
        for thread_count in [1, 3] {
            let reports = Mutex::new(Vec::new());
            let record_and_cancel = |completed_count, total_count| {
                reports.lock().unwrap().push((completed_count, total_count));
                false
            };
            let job = create_job(thread_count).with_progress_callback(&record_and_cancel);
            // Only tasks 0 and 1 terminate without cancellation.
            let run_task = |task| {
                while std::hint::black_box(task) >= 2 {
                    job.check_interrupt()?;
                }
                Ok(())
            };
            assert_eq!(job.map(0..10, run_task), Err(Error::Interrupted));
            assert!(matches!(reports.lock().unwrap()[..], [(0..=2, 10)]));
        }
    }
}
