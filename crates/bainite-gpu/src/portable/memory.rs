//! Device memory, in several buffers where one binding cannot hold it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bainite_backend::Buffer;
use bainite_error::{Result, error};
use wgpu::BufferUsages;

use super::adapter::Gpu;

/// The memory of one array.
pub struct SplitBuffer {
    pub buffers: Vec<wgpu::Buffer>,
    /// The size of each buffer but the last.
    part_bytes: u64,
    garbage: Arc<AtomicU64>,
}

impl Buffer for SplitBuffer {}

impl Gpu {
    fn binding_limit(&self) -> u64 {
        self.limits.max_storage_buffer_binding_size.min(self.limits.max_buffer_size)
    }

    /// The size of the parts of an array that is split. Shaders find the part by a shift.
    pub fn part_bytes(&self) -> u64 {
        1 << self.binding_limit().ilog2().min(31)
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
        let part_bytes = if bytes <= gpu.binding_limit() { bytes } else { gpu.part_bytes() };
        let most = part_bytes * u64::from(gpu.limits.max_storage_buffers_per_shader_stage);
        if bytes > most {
            return Err(error!(
                OutOfMemory,
                "{bytes} bytes are needed, and an array on {} holds {most}", gpu.info.name
            ));
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let part = |index: u64| gpu.buffer(part_bytes.min(bytes - index * part_bytes), usage, bytes);
        let buffers = (0..bytes.div_ceil(part_bytes)).map(part).collect::<Result<_>>()?;
        Ok(SplitBuffer { buffers, part_bytes, garbage: gpu.garbage.clone() })
    }

    /// Cuts `len` bytes from `offset` into pieces of at most `most`: the buffer, the offset in it, and the length.
    pub fn pieces(&self, mut offset: u64, len: usize, most: u64) -> impl Iterator<Item = (&wgpu::Buffer, u64, usize)> {
        let end = offset + len as u64;
        std::iter::from_fn(move || {
            let (part, start) = (offset / self.part_bytes, offset % self.part_bytes);
            let len = (end - offset).min(self.part_bytes - start).min(most);
            offset += len;
            (len > 0).then(|| (&self.buffers[part as usize], start, len as usize))
        })
    }
}

impl Drop for SplitBuffer {
    fn drop(&mut self) {
        self.garbage.fetch_add(self.buffers.iter().map(wgpu::Buffer::size).sum(), Ordering::Relaxed);
    }
}
