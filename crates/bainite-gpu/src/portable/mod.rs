//! The wgpu backend: Vulkan, Metal and DX12.

mod adapter;
mod async_copies;
mod memory;
mod pipeline;
mod stream;

use std::sync::Mutex;

use bainite_backend::{AsyncCopies, Backend, Buffer, Compiled, Info, Precision, Scalar};
use bainite_error::Result;
use bainite_kernel::Routine;

use crate::{lock, own};
use adapter::Gpu;
pub use adapter::cards;
use async_copies::StagedCopies;
use memory::SplitBuffer;
use pipeline::Shader;
use stream::Stream;

struct Portable {
    stream: Mutex<Stream>,
    gpu: Gpu,
}

pub fn open(precision: Precision, index: Option<usize>) -> Result<Box<dyn Backend>> {
    let gpu = Gpu::open(precision, index)?;
    Ok(Box::new(Portable { stream: Mutex::new(Stream::new(&gpu)?), gpu }))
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
        let buffers = buffers.iter().map(|&buffer| own(buffer)).collect::<Result<Vec<&SplitBuffer>>>()?;
        let launch = own::<Shader>(routine)?.prepare(&self.gpu, groups, &buffers, scalars)?;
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
}

impl Drop for Portable {
    fn drop(&mut self) {
        // Nobody is left to hear of a failure.
        let _ = self.sync();
    }
}
