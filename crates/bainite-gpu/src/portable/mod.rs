//! The wgpu backend: Vulkan, Metal and DX12.

mod adapter;
mod async_copies;
mod memory;
mod pipeline;
mod stream;

use std::sync::Mutex;

use bainite_backend::{AsyncCopies, Backend, Buffer, Compiled, Device, Foreign, Info, Location, Precision, Scalar};
use bainite_error::{Result, bail, error};
use bainite_kernel::Routine;

use crate::{lock, own};
use adapter::Gpu;
pub use adapter::{adapters, card, cards};
use async_copies::StagedCopies;
use memory::SplitBuffer;
pub use memory::location;
use pipeline::Shader;
use stream::Stream;

struct Portable {
    stream: Mutex<Stream>,
    /// Where shaders report a loop cut short.
    cut_short: SplitBuffer,
    gpu: Gpu,
}

pub fn open(precision: Precision, index: Option<usize>) -> Result<Box<dyn Backend>> {
    let gpu = Gpu::open(precision, index)?;
    let cut_short = SplitBuffer::new(&gpu, 4)?;
    let stream = Mutex::new(Stream::new(&gpu, cut_short.parts.buffers()[0].clone())?);
    Ok(Box::new(Portable { stream, cut_short, gpu }))
}

/// The objects with which other code makes buffers that a wgpu `device` can import, and submits work on them.
pub fn wgpu_queue(device: &Device) -> Result<(wgpu::Device, wgpu::Queue)> {
    let Portable { gpu, .. } = own(device.backend())?;
    Ok((gpu.device.clone(), gpu.queue.clone()))
}

impl Backend for Portable {
    fn info(&self) -> &Info {
        &self.gpu.info
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        // Dropped buffers stay allocated until their launches are seen to have ended.
        if self.gpu.holds_much_garbage() {
            self.sync()?;
        }
        let parts = SplitBuffer::new(&self.gpu, bytes as u64).or_else(|_| {
            self.sync()?;
            SplitBuffer::new(&self.gpu, bytes as u64)
        })?;
        Ok(Box::new(parts))
    }

    fn write(&self, buffer: &dyn Buffer, offset: usize, data: &[u8]) -> Result<()> {
        lock(&self.stream).write(&self.gpu, own(buffer)?, offset as u64, data)
    }

    fn read(&self, buffer: &dyn Buffer, offset: usize, data: &mut [u8]) -> Result<()> {
        lock(&self.stream).read(&self.gpu, own(buffer)?, offset as u64, data)
    }

    fn compile(&self, routine: &Routine) -> Result<Box<dyn Compiled>> {
        crate::source::dump(routine, self.gpu.info.precision)?;
        Ok(Box::new(Shader::new(&self.gpu, routine)?))
    }

    fn launch(&self, routine: &dyn Compiled, groups: u32, buffers: &[&dyn Buffer], scalars: &[Scalar]) -> Result<()> {
        let shader = own::<Shader>(routine)?;
        let arrays = buffers.iter().map(|&buffer| Ok(&own::<SplitBuffer>(buffer)?.parts));
        let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
        arrays.extend(shader.is_watched.then_some(&self.cut_short.parts));
        let launch = shader.prepare(&self.gpu, groups, &arrays, scalars)?;
        lock(&self.stream).launch(&self.gpu, launch)
    }

    fn async_copies(&self, bytes: [usize; 2]) -> Result<Option<Box<dyn AsyncCopies>>> {
        // What one staging buffer cannot hold goes the plain way, in pieces.
        let fits = bytes[0].max(bytes[1]) as u64 <= self.gpu.limits.max_buffer_size;
        Ok(if fits { Some(Box::new(StagedCopies::new(&self.gpu, bytes)?)) } else { None })
    }

    fn sync(&self) -> Result<()> {
        lock(&self.stream).sync(&self.gpu)
    }

    fn locate(&self, buffer: &dyn Buffer) -> Result<Location> {
        match own::<SplitBuffer>(buffer)?.parts.buffers() {
            [whole] => Ok(location(whole, 0)),
            _ => {
                bail!(TooLarge, "the array is split, as {} binds {} bytes", self.info().name, self.gpu.binding_bytes())
            }
        }
    }

    unsafe fn import(&self, memory: Foreign, bytes: usize) -> Result<Box<dyn Buffer>> {
        let buffer = if let Foreign::Object(object) = memory { object.downcast().ok() } else { None };
        let buffer = buffer.ok_or_else(|| error!(Invalid, "wgpu imports only a `wgpu::Buffer`"))?;
        Ok(Box::new(SplitBuffer::imported(&self.gpu, *buffer, bytes as u64)?))
    }

    // There is one queue, and what others have submitted to it comes first.
    unsafe fn wait_for_stream(&self, _: bainite_backend::Stream) -> Result<()> {
        Ok(())
    }

    unsafe fn make_stream_wait(&self, _: bainite_backend::Stream) -> Result<()> {
        lock(&self.stream).submit_all(&self.gpu)
    }
}

impl Drop for Portable {
    fn drop(&mut self) {
        // Nobody is left to hear of a failure.
        let _ = self.sync();
    }
}
