//! The process-wide pool of worker threads. It is rebuilt in the child process after a `fork`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

/// The interval at which the calling thread reports progress and checks for cancellation.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How long `SharedTask::join` spins before it blocks. The last tasks usually finish within this
/// time, and waking a blocked thread takes as long.
const SPIN_DURATION: Duration = Duration::from_micros(200);

// Lock-free, because a lock that another thread holds during `fork` is never released in the child.
static GLOBAL_POOL: ArcSwapOption<Pool> = ArcSwapOption::const_empty();

/// Runs tasks until the queue is empty, and calls its argument before each task.
pub type TaskLoop<'a> = &'a (dyn Fn(&mut dyn FnMut()) + Sync);

pub struct Pool {
    threads: ThreadPool,
    /// The process that started `threads`.
    process_id: u32,
    busy_worker_count: Arc<AtomicUsize>,
}

impl Pool {
    /// Returns the pool of this process with at least `worker_count` threads, or `None` if the
    /// operating system fails to start them.
    pub fn get_or_create(worker_count: usize) -> Option<Arc<Self>> {
        let process_id = std::process::id();
        if let Some(pool) = GLOBAL_POOL.load_full() {
            if pool.process_id != process_id {
                // Its threads exist only in the parent process, and `drop` would try to wake them.
                std::mem::forget(pool);
            } else if pool.threads.current_num_threads() >= worker_count {
                return Some(pool);
            }
        }
        let threads = ThreadPoolBuilder::new()
            .num_threads(worker_count)
            .thread_name(|index| format!("oddsmith-{index}"))
            .build()
            .ok()?;
        let pool = Arc::new(Self { threads, process_id, busy_worker_count: Arc::default() });
        GLOBAL_POOL.store(Some(Arc::clone(&pool)));
        Some(pool)
    }

    /// Calls `body` with a `SharedTask` through which worker threads can run `task_loop`.
    pub fn with_shared_task<T>(
        self: Arc<Self>,
        task_loop: TaskLoop,
        body: impl FnOnce(&SharedTask) -> T,
    ) -> T {
        // SAFETY: a worker uses `task_loop` only while it holds a `WorkerHandle`, which it can
        // clone only before `SharedTask::join`. The `SharedTask` is dropped before this function
        // returns or unwinds, and its `drop` calls `join`, which waits until no handle remains.
        let task_loop =
            unsafe { std::mem::transmute::<TaskLoop<'_>, TaskLoop<'static>>(task_loop) };
        let (panic_sender, panic_receiver) = channel();
        let handle = Arc::new(Mutex::new(Some(WorkerHandle { task_loop, panic_sender })));
        body(&SharedTask { pool: self, handle, panic_receiver })
    }
}

/// Each worker thread holds a clone while it runs `task_loop`.
#[derive(Clone)]
struct WorkerHandle {
    task_loop: TaskLoop<'static>,
    /// Sends only after a panic. The channel disconnects when the last handle is dropped.
    panic_sender: Sender<()>,
}

/// A task loop that worker threads may enter until `join` is called. A rayon scope would also wait
/// for workers that have not started, which on a loaded machine can take longer than the tasks.
pub struct SharedTask {
    pool: Arc<Pool>,
    /// `None` once `join` has been called.
    handle: Arc<Mutex<Option<WorkerHandle>>>,
    panic_receiver: Receiver<()>,
}

impl SharedTask {
    /// Wakes a worker thread and returns `true`, unless `max_busy_count` workers are already busy.
    /// The limit prevents one call from queuing behind another.
    pub fn try_add_worker(&self, max_busy_count: usize) -> bool {
        let increment = |count| (count < max_busy_count).then_some(count + 1);
        if self.pool.busy_worker_count.fetch_update(Relaxed, Relaxed, increment).is_err() {
            return false;
        }
        let shared_handle = Arc::clone(&self.handle);
        let busy_worker_count = Arc::clone(&self.pool.busy_worker_count);
        self.pool.threads.spawn(move || {
            let handle = shared_handle.lock().unwrap_or_else(PoisonError::into_inner).clone();
            if let Some(WorkerHandle { task_loop, panic_sender }) = &handle
                && catch_unwind(AssertUnwindSafe(|| task_loop(&mut || ()))).is_err()
            {
                panic_sender.send(()).ok();
            }
            busy_worker_count.fetch_sub(1, Relaxed);
        });
        true
    }

    /// Prevents further workers from starting and waits for the running ones, calling `poll` once
    /// per `POLL_INTERVAL`. Returns `Error::Internal` if a worker panicked.
    pub fn join(&self, poll: impl Fn()) -> Result<()> {
        self.handle.lock().unwrap_or_else(PoisonError::into_inner).take();
        let spin_deadline = Instant::now() + SPIN_DURATION;
        let mut result = Ok(());
        loop {
            let is_spinning = Instant::now() < spin_deadline;
            let timeout = if is_spinning { Duration::ZERO } else { POLL_INTERVAL };
            match self.panic_receiver.recv_timeout(timeout) {
                Ok(()) => result = Err(Error::Internal),
                Err(RecvTimeoutError::Disconnected) => return result,
                Err(RecvTimeoutError::Timeout) if is_spinning => std::thread::yield_now(),
                Err(RecvTimeoutError::Timeout) => poll(),
            }
        }
    }
}

impl Drop for SharedTask {
    fn drop(&mut self) {
        // The calling thread has already called `join`, unless it is unwinding.
        self.join(|| ()).ok();
    }
}
