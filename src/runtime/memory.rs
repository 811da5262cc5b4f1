//! Fallible allocation. A failed `Vec` allocation aborts the process, so code whose memory use
//! grows with its input either uses an `AlignedBuffer` or calls `check_available_memory` first.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;
use memmap2::MmapMut;
use sysinfo::{MemoryRefreshKind, System};

use crate::error::{Error, Result};

/// The cache line size of x86-64 processors.
pub const CACHE_LINE_BYTES: usize = 64;

/// Requests up to this size are not checked, because a probe takes about as long as using them.
/// `MARGIN_BYTES` reserves memory for them.
const MAX_UNCHECKED_BYTES: usize = 1 << 20;
/// The memory that must remain available after a checked request.
const MARGIN_BYTES: usize = 32 << 20;
/// Requests are clamped to this size, so that their sum cannot overflow.
const MAX_REQUEST_BYTES: u64 = u64::MAX >> 16;
/// Reading the cgroup takes about 0.1 ms, so it is done once per this many requested bytes.
const CGROUP_READ_INTERVAL_BYTES: u64 = 64 << 20;

static BYTES_SINCE_CGROUP_READ: AtomicU64 = AtomicU64::new(0);
/// If nonzero, overrides the bytes available in the cgroup. Tests cannot create a container.
pub static AVAILABLE_BYTES_OVERRIDE: AtomicU64 = AtomicU64::new(0);

/// Returns `Error::OutOfMemory` unless `byte_count` more bytes can be allocated. The check retains
/// no memory and touches no page.
pub fn check_available_memory(byte_count: usize) -> Result<()> {
    if byte_count > MAX_UNCHECKED_BYTES {
        // Probe with `mmap`. An allocator would write a header, and unmapping a dirty page causes
        // a TLB shootdown on every core that runs a thread of this process.
        MmapMut::map_anon(byte_count.saturating_add(MARGIN_BYTES))
            .map_err(|_| Error::OutOfMemory)?;
    }
    check_memory_limit(byte_count)
}

/// Returns `Error::OutOfMemory` if `byte_count` more bytes would exceed the container's memory
/// limit. Such an allocation succeeds, but the kernel kills the process when it writes the pages.
#[inline]
pub fn check_memory_limit(byte_count: usize) -> Result<()> {
    if byte_count <= MAX_UNCHECKED_BYTES {
        return Ok(());
    }
    let requested = (byte_count as u64).min(MAX_REQUEST_BYTES);
    let total_requested = BYTES_SINCE_CGROUP_READ.fetch_add(requested, Relaxed) + requested;
    if total_requested < CGROUP_READ_INTERVAL_BYTES {
        return Ok(());
    }
    BYTES_SINCE_CGROUP_READ.store(0, Relaxed);
    match read_available_bytes() {
        Some(available) if requested + MARGIN_BYTES as u64 > available => Err(Error::OutOfMemory),
        _ => Ok(()),
    }
}

/// Returns the cgroup's limit minus its anonymous memory. The page cache is reclaimable, so it
/// counts as available.
fn read_available_bytes() -> Option<u64> {
    if let byte_count @ 1.. = AVAILABLE_BYTES_OVERRIDE.load(Relaxed) {
        return Some(byte_count);
    }
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::everything());
    // `cgroup_limits` panics if /proc could not be read.
    if system.total_memory() == 0 {
        return None;
    }
    let limits = system.cgroup_limits()?;
    // `free_swap` is that of the host, and a container may have no access to it.
    let swap_bytes = if limits.total_memory < system.total_memory() { 0 } else { limits.free_swap };
    Some(limits.total_memory.saturating_sub(limits.rss) + swap_bytes)
}

/// A zero-initialized array that is aligned to a cache line, and uses huge pages if available.
pub struct AlignedBuffer<T> {
    values: Vec<T>,
    /// The index of the first aligned element of `values`.
    start: usize,
}

impl<T: Pod> AlignedBuffer<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        check_memory_limit(len.saturating_mul(size_of::<T>()))?;
        let max_padding = CACHE_LINE_BYTES / size_of::<T>();
        let mut values =
            bytemuck::try_zeroed_vec::<T>(len + max_padding).map_err(|()| Error::OutOfMemory)?;
        let start = values.as_ptr().align_offset(CACHE_LINE_BYTES).min(max_padding);
        values.truncate(start + len);
        // Huge pages speed up both the first write and random reads.
        #[cfg(target_os = "linux")]
        if let (_, pages @ [_, ..], _) = bytemuck::pod_align_to_mut::<T, HugePage>(&mut values) {
            // SAFETY: `values` owns the range, and `MADV_HUGEPAGE` does not change its contents.
            unsafe {
                libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE)
            };
        }
        Ok(Self { values, start })
    }
}

/// A type with the size and alignment of a transparent huge page: 2 MiB.
#[cfg(target_os = "linux")]
#[derive(Clone, Copy, Pod, bytemuck::Zeroable)]
#[repr(C, align(2097152))]
struct HugePage([[[u8; 4096]; 32]; 16]);

impl<T> Deref for AlignedBuffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.values[self.start..]
    }
}

impl<T> DerefMut for AlignedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..]
    }
}
