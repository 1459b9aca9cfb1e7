//! Buffers in the host's memory.

use std::alloc::{self, Layout};
use std::any::Any;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use bainite_backend::{Buffer, Foreign};
use bainite_error::{Result, bail, error};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// The bytes in all blocks of the process.
static IN_USE: AtomicU64 = AtomicU64::new(0);

/// Memory that starts as zeros, unless it is imported.
pub struct HostBuffer {
    start: NonNull<u8>,
    bytes: usize,
    /// What keeps imported memory alive.
    owner: Option<Box<dyn Any + Send + Sync>>,
}

// SAFETY: a block holds its memory or that memory's owner, and gives out only a raw pointer to it.
unsafe impl Send for HostBuffer {}
// SAFETY: as above.
unsafe impl Sync for HostBuffer {}

impl Buffer for HostBuffer {}

impl HostBuffer {
    pub fn new(bytes: usize) -> Result<HostBuffer> {
        let bytes = bytes.max(1);
        // An operating system that overcommits grants any size, and ends the process when it is touched.
        let reserve = |used: u64| used.checked_add(bytes as u64).filter(|&total| total <= capacity());
        let used = IN_USE.fetch_update(Ordering::Relaxed, Ordering::Relaxed, reserve).map_err(|used| {
            let capacity = capacity();
            error!(OutOfMemory, "the CPU cannot allocate {bytes} bytes: {used} of its {capacity} bytes are in use")
        })?;
        let start = NonNull::new(acquire(bytes)).ok_or_else(|| {
            IN_USE.fetch_sub(bytes as u64, Ordering::Relaxed);
            error!(OutOfMemory, "a further {bytes} bytes do not fit in the host's memory, with {used} bytes in arrays")
        })?;
        Ok(HostBuffer { start, bytes, owner: None })
    }

    /// # Safety
    /// The memory has `bytes` initialised, writable bytes for as long as its owner lives.
    pub unsafe fn imported(memory: Foreign, bytes: usize) -> Result<HostBuffer> {
        let Foreign::Address { start, owner, .. } = memory else {
            bail!(Invalid, "the CPU imports memory by its address")
        };
        let start = NonNull::new(start).ok_or_else(|| error!(Invalid, "the memory's address is null"))?;
        Ok(HostBuffer { start, bytes, owner: Some(owner) })
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        if self.owner.is_some() {
            return;
        }
        IN_USE.fetch_sub(self.bytes as u64, Ordering::Relaxed);
        #[cfg(target_os = "linux")]
        if self.bytes >= HUGE_PAGE {
            // SAFETY: `acquire` mapped exactly this range, and nothing else refers to it.
            unsafe { libc::munmap(self.start().cast(), self.bytes) };
            return;
        }
        // SAFETY: `acquire` allocated the block with this layout.
        unsafe { alloc::dealloc(self.start(), Layout::from_size_align_unchecked(self.bytes, ALIGNMENT)) };
    }
}

#[cfg(target_os = "linux")]
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed memory of a size above zero, or null.
fn acquire(bytes: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if bytes >= HUGE_PAGE {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: an anonymous mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return std::ptr::null_mut();
        }
        // SAFETY: the range is the new mapping. The advice changes no content, so its failure does no harm.
        unsafe { libc::madvise(start, bytes, libc::MADV_HUGEPAGE) };
        return start.cast();
    }
    // SAFETY: the size is not zero.
    Layout::from_size_align(bytes, ALIGNMENT)
        .map_or(std::ptr::null_mut(), |layout| unsafe { alloc::alloc_zeroed(layout) })
}

/// The host's memory now, where the operating system says.
fn host_memory() -> Option<System> {
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    system.ok().filter(|system| system.total_memory() > 0)
}

/// The most memory that the process can have.
fn capacity() -> u64 {
    static CAPACITY: OnceLock<u64> = OnceLock::new();
    *CAPACITY.get_or_init(|| {
        let Some(host) = host_memory() else { return u64::MAX };
        host.cgroup_limits().map_or(host.total_memory(), |container| container.total_memory) + host.total_swap()
    })
}

/// The bytes that can still be allocated without swapping, where the operating system says.
pub fn free_bytes() -> Option<u64> {
    Some(host_memory()?.available_memory().min(capacity().saturating_sub(IN_USE.load(Ordering::Relaxed))))
}
