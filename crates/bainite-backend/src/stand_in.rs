//! A device that takes a card's choices but runs on the CPU, so that a small problem shows which routines a large one
//! will need.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bainite_error::{Result, error};
use bainite_kernel::Routine;

use crate::backend::{Backend, Buffer, Compiled, Info, Scalar};
use crate::device::Device;

struct StandIn {
    card: Device,
    cpu: Device,
    launches_left: Arc<AtomicUsize>,
}

#[doc(hidden)]
impl Device {
    /// A device with this one's [`Info`] that computes on `cpu`, and has this one compile each of its routines too. Each
    /// launch takes one from `launches_left`, and fails if there is none.
    pub fn stand_in(&self, cpu: Device, launches_left: Arc<AtomicUsize>) -> Device {
        Device::new(Box::new(StandIn { card: self.clone(), cpu, launches_left }))
    }
}

impl Backend for StandIn {
    fn info(&self) -> &Info {
        self.card.info()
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
        self.card.compile_ahead(routine)?;
        self.cpu.backend().compile(routine)
    }

    fn launch(&self, routine: &dyn Compiled, groups: u32, buffers: &[&dyn Buffer], scalars: &[Scalar]) -> Result<()> {
        let taken = self.launches_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        taken.map_err(|_| error!(Device, "compiling ahead has ended"))?;
        self.cpu.backend().launch(routine, groups, buffers, scalars)
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }
}
