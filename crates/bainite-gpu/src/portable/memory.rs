//! Device memory: the backend's own, and buffers that other code has made on its device.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bainite_backend::{Buffer, Location};
use bainite_error::{Result, ensure, error};
use wgpu::BufferUsages;

use super::adapter::Gpu;
use crate::split::Parts;

const USAGE: BufferUsages = BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// The memory of one array.
pub struct SplitBuffer {
    pub parts: Parts<wgpu::Buffer>,
    garbage: Arc<AtomicU64>,
}

impl Buffer for SplitBuffer {}

/// Where a byte of a buffer is.
pub fn location(buffer: &wgpu::Buffer, offset: u64) -> Location {
    Location { allocation: BuildHasherDefault::<DefaultHasher>::new().hash_one(buffer), offset }
}

impl Gpu {
    pub fn binding_bytes(&self) -> u64 {
        self.limits.max_storage_buffer_binding_size.min(self.limits.max_buffer_size)
    }

    /// One buffer, for an array or a transfer that needs `needed` bytes in all.
    pub fn buffer(&self, size: u64, usage: BufferUsages, needed: u64) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.attempt(|| self.device.create_buffer(&descriptor)).map_err(|cause| match cause {
            wgpu::Error::OutOfMemory { .. } => {
                error!(OutOfMemory, "{} is out of memory: {needed} more bytes are needed", self.info.name)
            }
            _ => error!(Device, "wgpu cannot allocate {needed} bytes: {cause}"),
        })
    }
}

impl SplitBuffer {
    pub fn new(gpu: &Gpu, bytes: u64) -> Result<SplitBuffer> {
        let most = gpu.binding_bytes().saturating_mul(gpu.most_arrays as u64);
        ensure!(bytes <= most, OutOfMemory, "{bytes} bytes are needed, and an array on {} holds {most}", gpu.info.name);
        let parts = Parts::new(bytes, gpu.binding_bytes(), |size| gpu.buffer(size, USAGE, bytes))?;
        Ok(SplitBuffer { parts, garbage: gpu.garbage.clone() })
    }

    /// An array in the first `bytes` of a buffer.
    pub fn imported(gpu: &Gpu, buffer: wgpu::Buffer, bytes: u64) -> Result<SplitBuffer> {
        let (size, most) = (buffer.size(), gpu.binding_bytes());
        ensure!(bytes <= size, Invalid, "the buffer has {size} bytes, and {bytes} are needed");
        ensure!(size <= most, TooLarge, "the buffer has {size} bytes, and {} binds {most}", gpu.info.name);
        ensure!(buffer.usage().contains(USAGE), Invalid, "the buffer's usage must include {USAGE:?}");
        Ok(SplitBuffer { parts: Parts::whole(buffer), garbage: gpu.garbage.clone() })
    }
}

impl Drop for SplitBuffer {
    fn drop(&mut self) {
        self.garbage.fetch_add(self.parts.buffers().iter().map(wgpu::Buffer::size).sum(), Ordering::Relaxed);
    }
}
