//! Launches that wait for their code, so that the host can go on and find the next routines to compile.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use bainite_error::{Error, Result};

use crate::backend::{Backend, Buffer, Scalar};
use crate::code::Code;
use crate::device::Device;

/// The most launches that wait. More would only repeat routines that are known.
const LONGEST: usize = 4096;

pub(crate) struct Launch {
    pub code: Arc<Code>,
    pub groups: u32,
    /// While a launch waits, no other array can get this memory.
    pub buffers: Vec<Arc<dyn Buffer>>,
    pub scalars: Vec<Scalar>,
}

#[derive(Default)]
pub(crate) struct Queue {
    waiting: VecDeque<Launch>,
    /// Later results would be wrong without a launch that has failed, so its error is reported ever after.
    failure: Option<Error>,
}

impl Launch {
    fn start(&self, backend: &dyn Backend) -> Result<()> {
        let buffers: Vec<&dyn Buffer> = self.buffers.iter().map(|buffer| &**buffer).collect();
        backend.launch(self.code.get(backend)?, self.groups, &buffers, &self.scalars)
    }
}

impl Device {
    /// Starts the waiting launches in their order: all of them, or those whose code is ready.
    fn drain(&self, queue: &mut Queue, waits: bool) -> Result<()> {
        while let Some(launch) = queue.waiting.pop_front_if(|launch| waits || launch.code.is_ready()) {
            if let Err(cause) = self.wait_for(&launch.code).and_then(|()| launch.start(self.unordered())) {
                *queue = Queue { failure: Some(cause), ..Queue::default() };
            }
        }
        queue.failure.clone().map_or(Ok(()), Err)
    }

    fn wait_for(&self, code: &Code) -> Result<()> {
        let start = (!code.is_ready()).then(Instant::now);
        let outcome = code.get(self.unordered()).map(drop);
        start.inspect(|start| self.count(|counters| counters.compile_time += start.elapsed()));
        outcome
    }

    pub(crate) fn launch(&self, launch: Launch) -> Result<()> {
        let mut queue = self.queue();
        let is_full = queue.waiting.len() >= LONGEST;
        self.drain(&mut queue, is_full)?;
        if queue.waiting.is_empty() && launch.code.is_ready() {
            drop(queue);
            return launch.start(self.unordered());
        }
        queue.waiting.push_back(launch);
        Ok(())
    }

    /// The backend, once it has been given every launch so far.
    pub(crate) fn flushed(&self) -> Result<&dyn Backend> {
        self.drain(&mut self.queue(), true).map(|()| self.unordered())
    }
}
