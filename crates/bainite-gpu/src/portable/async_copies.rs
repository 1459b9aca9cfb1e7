//! Downloads into staging buffers, behind which the device goes on with later launches.

use bainite_backend::{AsyncCopies, Backend, Buffer};
use bainite_error::Result;
use wgpu::BufferUsages;

use super::Portable;
use super::adapter::Gpu;
use super::stream::PendingMap;
use crate::{lock, own};

pub struct StagedCopies {
    /// wgpu maps a buffer for reading or for writing alone, so messages have plain memory.
    sides: [Vec<u8>; 2],
    stage: wgpu::Buffer,
    fetched: Option<(usize, PendingMap)>,
}

impl StagedCopies {
    pub fn new(gpu: &Gpu, bytes: [usize; 2]) -> Result<StagedCopies> {
        let size = bytes[0].max(bytes[1]) as u64;
        let stage = gpu.buffer(size, BufferUsages::MAP_READ | BufferUsages::COPY_DST, size)?;
        Ok(StagedCopies { sides: bytes.map(|bytes| vec![0; bytes]), stage, fetched: None })
    }
}

impl AsyncCopies for StagedCopies {
    fn start_download(&mut self, backend: &dyn Backend, side: usize, source: &dyn Buffer) -> Result<()> {
        let Portable { stream, gpu, .. } = own(backend)?;
        self.fetched = Some((side, lock(stream).start_read(gpu, own(source)?, &self.stage, self.sides[side].len())?));
        Ok(())
    }

    fn wait(&mut self, backend: &dyn Backend) -> Result<[&mut [u8]; 2]> {
        let Portable { stream, gpu, .. } = own(backend)?;
        let mut stream = lock(stream);
        stream.flush(gpu)?;
        if let Some((side, mapping)) = self.fetched.take() {
            mapping.read(gpu, &mut self.sides[side])?;
        }
        Ok(self.sides.each_mut().map(Vec::as_mut_slice))
    }

    fn start_upload(&mut self, backend: &dyn Backend, side: usize, target: &dyn Buffer) -> Result<()> {
        backend.write(target, 0, &self.sides[side])
    }
}
