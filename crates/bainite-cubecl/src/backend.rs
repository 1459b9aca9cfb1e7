//! The backend, for any of CubeCL's runtimes.

use std::sync::{Arc, Mutex};

use bainite_backend::{Backend, Buffer, Compiled, Device, Foreign, Info, Location, Precision, Scalar, Stream};
use bainite_error::{Result, bail, ensure, error};
use bainite_gpu::split::{Variants, in_binding_order};
use bainite_gpu::{choose, lock, loop_watch, own};
use bainite_kernel::Routine;
use cubecl::Runtime;
use cubecl::client::ComputeClient;
use cubecl::server::{ComputeServer, Handle};
use cubecl_common::stream_id::StreamId;

use crate::kernel::Kernel;
use crate::memory::{Memory, in_order};
use crate::runtimes::{Hardware, Platform};
use crate::server::{STREAM, Server, failure};
use crate::transfer;

pub struct Cubecl<R: Runtime> {
    info: Info,
    hardware: Hardware,
    server: Arc<Server<R>>,
    /// Where routines report a loop cut short. It also stands for the buffers of a launch that only compiles.
    cut_short: Memory<R>,
    /// Whether a routine may have done so since the host last looked.
    may_be_cut_short: Mutex<bool>,
}

struct CompiledRoutine {
    /// Whether it takes `cut_short` as one more buffer.
    is_watched: bool,
    variants: Variants<Arc<Kernel>>,
}

impl Compiled for CompiledRoutine {}

pub fn open_card<R: Platform>(precision: Precision, index: Option<usize>) -> Result<Device> {
    let index = choose(&R::cards()?, precision, index)?;
    Cubecl::<R>::open(&R::device(index)?, precision)
}

/// Whether a device sends its work to the server of `client`.
pub fn runs_on<R: Runtime>(device: &Device, client: &ComputeClient<R>) -> bool {
    own::<Cubecl<R>>(device.backend()).is_ok_and(|backend| backend.server.serves(client))
}

impl<R: Platform> Cubecl<R> {
    pub fn open(device: &R::Device, precision: Precision) -> Result<Device> {
        let server = Server::<R>::of(device)?;
        let (hardware, limits) = (R::hardware(&server.client, device)?, &server.client.properties().hardware);
        let card = &hardware.card;
        choose(std::slice::from_ref(card), precision, None)?;
        let native = hardware.native.as_ref().map(Device::info);
        let info = Info {
            kind: R::KIND,
            name: card.name.clone(),
            driver: format!("CubeCL 0.10, {}", card.driver),
            precision,
            is_software: card.is_software,
            runs_on_host: false,
            has_cheap_waits: false,
            limits_registers: native.is_some_and(|native| native.limits_registers),
            shared_bytes: limits.max_shared_memory_size,
            group_size: limits.max_units_per_cube.min(limits.max_cube_dim.0),
            processors: native.map_or(card.guessed_processors(), |native| native.processors),
        };
        let cut_short = Memory::new(&server, 8, hardware.binding_bytes)?;
        transfer::write(&cut_short, 0, &[0; 8])?;
        Ok(Device::new(Box::new(Cubecl { info, hardware, server, cut_short, may_be_cut_short: Mutex::new(false) })))
    }

    fn build(&self, routine: &Routine) -> Result<Arc<Kernel>> {
        Kernel::new(&self.server, &self.info, self.hardware.most_arrays, routine, &self.cut_short.parts.buffers()[0])
    }

    /// Fails if a loop of the launches so far is cut short, which means waiting for them.
    fn check_loops(&self) -> Result<()> {
        let mut may_be_cut_short = lock(&self.may_be_cut_short);
        if *may_be_cut_short {
            let mut word = [0; 4];
            transfer::read(&self.cut_short, 0, &mut word)?;
            loop_watch::check(word, &self.info.name)?;
            *may_be_cut_short = false;
        }
        Ok(())
    }

    /// Where a handle's memory is. CubeCL finds it by its position in a pool, whichever server it is from.
    fn find(&self, handle: &Handle) -> Result<Location> {
        let binding = handle.clone().binding();
        let found = self.server.call(|server| server.get_resource(binding, STREAM).map(|it| R::locate(it.resource())));
        match found.and_then(|found| found.map_err(failure)) {
            Ok((location, bytes)) if bytes == handle.size_in_used() => Ok(location),
            _ => self.server.check().and(Err(error!(Invalid, "the handle names no memory of this client"))),
        }
    }
}

impl<R: Platform> Backend for Cubecl<R> {
    fn info(&self) -> &Info {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(Memory::new(&self.server, bytes as u64, self.hardware.binding_bytes)?))
    }

    fn write(&self, buffer: &dyn Buffer, offset: usize, data: &[u8]) -> Result<()> {
        let memory = own::<Memory<R>>(buffer)?;
        in_order(&self.server, &[memory], || transfer::write(memory, offset, data))
    }

    fn read(&self, buffer: &dyn Buffer, offset: usize, data: &mut [u8]) -> Result<()> {
        let memory = own::<Memory<R>>(buffer)?;
        in_order(&self.server, &[memory], || transfer::read(memory, offset, data))?;
        self.check_loops()
    }

    fn compile(&self, routine: &Routine) -> Result<Box<dyn Compiled>> {
        let watched = self.info.is_software.then(|| loop_watch::watched(routine)).flatten();
        let (is_watched, routine) = (watched.is_some(), watched.unwrap_or_else(|| routine.clone()));
        let build = |routine: &Routine| self.build(routine);
        let variants = Variants::new(routine, self.info.precision, self.hardware.binding_bytes, build)?;
        Ok(Box::new(CompiledRoutine { is_watched, variants }))
    }

    fn launch(&self, routine: &dyn Compiled, groups: u32, buffers: &[&dyn Buffer], scalars: &[Scalar]) -> Result<()> {
        let CompiledRoutine { is_watched, variants } = own(routine)?;
        let mut arrays = buffers.iter().map(|&buffer| own(buffer)).collect::<Result<Vec<&Memory<R>>>>()?;
        arrays.extend(is_watched.then_some(&self.cut_short));
        let parts: Vec<_> = arrays.iter().map(|array| &array.parts).collect();
        let kernel = variants.get(&parts, |routine| self.build(routine))?;
        let handles: Vec<_> = in_binding_order(&parts).collect();
        // The flag is locked first, so that no thread reads this launch's results and finds it clear.
        let _watch = is_watched.then(|| {
            let mut may_be_cut_short = lock(&self.may_be_cut_short);
            *may_be_cut_short = true;
            may_be_cut_short
        });
        in_order(&self.server, &arrays, || kernel.launch(&self.server, groups, &handles, scalars))
    }

    fn sync(&self) -> Result<()> {
        self.server.sync().and_then(|()| self.check_loops())
    }

    fn free_bytes(&self) -> Option<u64> {
        self.hardware.native.as_ref()?.free_bytes()
    }

    fn device_pointer(&self, buffer: &dyn Buffer) -> Option<*mut u8> {
        let location = (!R::IS_GRAPHICS).then(|| self.locate(buffer).ok())??;
        Some(std::ptr::with_exposed_provenance_mut(location.offset as usize))
    }

    fn locate(&self, buffer: &dyn Buffer) -> Result<Location> {
        match own::<Memory<R>>(buffer)?.parts.buffers() {
            [whole] => self.find(whole),
            _ => {
                bail!(TooLarge, "the array is split, as {} binds {} bytes", self.info.name, self.hardware.binding_bytes)
            }
        }
    }

    unsafe fn import(&self, memory: Foreign, bytes: usize) -> Result<Box<dyn Buffer>> {
        let handle = if let Foreign::Object(object) = memory { object.downcast().ok() } else { None };
        let handle = handle.ok_or_else(|| error!(Invalid, "{} imports only CubeCL's handles", R::KIND))?;
        let memory = Memory::imported(&self.server, *handle, bytes as u64)?;
        let Hardware { binding_bytes, alignment, .. } = self.hardware;
        ensure!(bytes as u64 <= binding_bytes, TooLarge, "{} binds at most {binding_bytes} bytes", self.info.name);
        let is_aligned = self.locate(&memory)?.offset.is_multiple_of(alignment);
        ensure!(
            is_aligned,
            Invalid,
            "the memory is not aligned to the {alignment} bytes that {} needs",
            self.info.name
        );
        Ok(Box::new(memory))
    }

    unsafe fn wait_for_stream(&self, stream: Stream) -> Result<()> {
        self.server.wait_for(vec![StreamId { value: stream.0 }])
    }

    unsafe fn make_stream_wait(&self, stream: Stream) -> Result<()> {
        self.check_loops()?;
        self.server.make_wait(vec![StreamId { value: stream.0 }])
    }
}

impl<R: Runtime> Drop for Cubecl<R> {
    fn drop(&mut self) {
        // Nobody is left to hear of a failure.
        let _ = self.server.empty_pool().and_then(|()| self.server.sync());
    }
}
