//! The CPU under the `Info` of another device, so that choices which depend on a card are tested without one.

use bainite_backend::{Backend, Buffer, Compiled, Device, Info, Precision, Scalar};
use bainite_error::Result;
use bainite_kernel::Routine;

struct Imitation {
    info: Info,
    cpu: Device,
}

pub fn cpu(threads: usize) -> Device {
    bainite_cpu::open(Precision::F64, Some(threads)).unwrap()
}

/// A GPU whose groups may have this much shared memory.
pub fn gpu(shared_kib: usize) -> Device {
    let cpu = cpu(1);
    let info = Info { runs_on_host: false, shared_bytes: shared_kib << 10, processors: 132, ..cpu.info().clone() };
    Device::new(Box::new(Imitation { info, cpu }))
}

impl Backend for Imitation {
    fn info(&self) -> &Info {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        self.cpu.backend().allocate(bytes)
    }

    fn write(&self, buffer: &dyn Buffer, offset: usize, data: &[u8]) -> Result<()> {
        self.cpu.backend().write(buffer, offset, data)
    }

    fn read(&self, buffer: &dyn Buffer, offset: usize, data: &mut [u8]) -> Result<()> {
        self.cpu.backend().read(buffer, offset, data)
    }

    fn compile(&self, routine: &Routine) -> Result<Box<dyn Compiled>> {
        self.cpu.backend().compile(routine)
    }

    fn launch(&self, routine: &dyn Compiled, groups: u32, buffers: &[&dyn Buffer], scalars: &[Scalar]) -> Result<()> {
        self.cpu.backend().launch(routine, groups, buffers, scalars)
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }
}
