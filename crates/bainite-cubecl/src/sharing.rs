//! Devices and arrays that the user's CubeCL code and Bainite both use.

use std::any::Any;

use bainite_backend::{Array, Device, Element, Foreign, Precision, Stream};
use bainite_error::{Error, Result, bail, ensure, error};
use bainite_gpu::{own, unavailable};
use cubecl::Runtime;
use cubecl::client::ComputeClient;
use cubecl::server::{ComputeServer, Handle};

use crate::backend::{Cubecl, runs_on};
use crate::memory::Memory;
use crate::runtimes::Platform;
use crate::server::{STREAM, Server, failure};

/// Opens the card of a `client`, which CubeCL has made for `device`.
pub fn open_client<R: Runtime>(client: &ComputeClient<R>, device: &R::Device, precision: Precision) -> Result<Device> {
    fn open<R: Platform>(device: &R::Device, precision: Precision) -> Result<Device> {
        Cubecl::<R>::open(device, precision).map_err(unavailable(R::KIND))
    }
    ensure!(Server::<R>::of(device)?.serves(client), Invalid, "the client is not that of {device:?}");
    // The user's code need only know that `R` is a runtime.
    let device: &dyn Any = device;
    #[cfg(feature = "cuda")]
    if let Some(device) = device.downcast_ref() {
        return open::<cubecl::cuda::CudaRuntime>(device, precision);
    }
    #[cfg(feature = "hip")]
    if let Some(device) = device.downcast_ref() {
        return open::<cubecl::hip::HipRuntime>(device, precision);
    }
    #[cfg(feature = "wgpu")]
    if let Some(device) = device.downcast_ref() {
        return open::<cubecl::wgpu::WgpuRuntime>(device, precision);
    }
    bail!(
        Unsupported,
        "this build does not run on CubeCL's {} runtime; Bainite's features are cubecl-cuda, cubecl-hip and cubecl-wgpu",
        R::name(client)
    )
}

fn other_client(device: &Device) -> Error {
    error!(Invalid, "{device} does not run on this client; open the device with `cubecl::open_client`")
}

/// The memory of an array that lives on the card of `client`.
fn memory<'a, R: Runtime, T: Element>(array: &'a Array<T>, client: &ComputeClient<R>) -> Result<&'a Memory<R>> {
    let memory = own::<Memory<R>>(array.buffer()).ok().filter(|memory| memory.lease.server.serves(client));
    memory.ok_or_else(|| other_client(array.device()))
}

/// From now on, work on `array` keeps its order with the launches that `client` makes on this thread.
fn share<R: Runtime, T: Element>(array: &Array<T>, client: &ComputeClient<R>) -> Result<()> {
    // Only a handle tells which stream a client uses.
    let stream = client.empty(4).stream;
    memory(array, client)?.share_with(stream);
    let (backend, stream) = (array.device().backend(), Stream(stream.value));
    // SAFETY: CubeCL makes a stream for any number.
    unsafe { backend.wait_for_stream(stream).and_then(|()| backend.make_stream_wait(stream)) }
}

/// An array of the first `len` elements of a handle of `client`.
pub fn import<R: Runtime, T: Element>(
    device: &Device,
    client: &ComputeClient<R>,
    handle: &Handle,
    len: usize,
) -> Result<Array<T>> {
    ensure!(runs_on(device, client), Invalid, "{}", other_client(device));
    // The launch that was to fill the memory may not have run.
    client.flush().map_err(|cause| failure(cause).context("the client's own work"))?;
    // SAFETY: the handle keeps the card's memory alive, any bits are a number, and `share` orders the user's launches.
    let array = unsafe { device.import(Foreign::Object(Box::new(handle.clone())), len) }?;
    share(&array, client).map(|()| array)
}

/// A handle to the memory of an array, for the launches of `client`.
pub fn export<R: Runtime, T: Element>(array: &Array<T>, client: &ComputeClient<R>) -> Result<Handle> {
    let memory = memory(array, client)?;
    let handle = memory.parts.buffers()[0].clone();
    // The launch that was to fill the array may not have run.
    memory.lease.server.run(|server| server.flush(STREAM))?;
    array.expose()?;
    share(array, client)?;
    // An empty array has room for one element.
    let spare = handle.size_in_used() - (array.len() * array.device().element_bytes::<T>()) as u64;
    Ok(handle.offset_end(spare))
}
