//! The host's memory. Running out of it is an ordinary failure, where Rust's own answer is to abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

/// The system's allocator, which ends the command with a message and the status 1 where it fails.
pub struct Reporting;

fn or_exit(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() {
        // Writing to standard error allocates nothing.
        _ = writeln!(std::io::stderr(), "error: a further {bytes} bytes do not fit in the host's memory");
        std::process::exit(1);
    }
    block
}

// SAFETY: every call goes to `System` with its arguments unchanged, and nothing here unwinds.
unsafe impl GlobalAlloc for Reporting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        or_exit(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Lets freed blocks of up to 32 MiB serve later requests. Otherwise glibc returns them to the system, and a small job
/// spends an eighth of its time on page faults.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (option, mebibytes) in [(libc::M_MMAP_THRESHOLD, 32), (libc::M_TRIM_THRESHOLD, 256), (libc::M_TOP_PAD, 16)] {
        // SAFETY: the call only sets a parameter of the allocator.
        unsafe { libc::mallopt(option, mebibytes << 20) };
    }
}
