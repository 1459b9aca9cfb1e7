//! The memory of an array, and the user's streams that share it.

use std::sync::{Arc, Mutex};

use bainite_backend::Buffer;
use bainite_error::{Result, ensure, error};
use bainite_gpu::lock;
use bainite_gpu::split::Parts;
use cubecl::Runtime;
use cubecl::server::Handle;
use cubecl_common::stream_id::StreamId;

use crate::server::{STREAM, Server, note};

pub struct Memory<R: Runtime> {
    pub parts: Parts<Handle>,
    /// The user's streams that may use it. There are none until it is imported or exported.
    streams: Mutex<Vec<StreamId>>,
    // This comes last, so that the handles have gone when it drops.
    pub lease: Lease<R>,
}

impl<R: Runtime> Buffer for Memory<R> {}

/// The bytes that an array takes from the server's pool.
pub struct Lease<R: Runtime> {
    pub server: Arc<Server<R>>,
    bytes: u64,
}

impl<R: Runtime> Drop for Lease<R> {
    fn drop(&mut self) {
        self.server.release(self.bytes);
    }
}

impl<R: Runtime> Memory<R> {
    /// New memory, in parts of at most `binding_bytes`.
    pub fn new(server: &Arc<Server<R>>, bytes: u64, binding_bytes: u64) -> Result<Memory<R>> {
        let allocate = || Parts::new(bytes, binding_bytes, |size| server.allocate(size));
        let parts = allocate().or_else(|_| {
            // Dropped blocks are free only once their launches have ended.
            server.empty_pool().and_then(|()| server.sync())?;
            allocate().or_else(|cause| {
                server.empty_pool()?;
                Err(error!(OutOfMemory, "the card is out of memory: {bytes} bytes are needed ({cause})"))
            })
        })?;
        Ok(Memory { parts, streams: Mutex::default(), lease: Lease { server: server.clone(), bytes } })
    }

    /// The first `bytes` of a handle of the user's.
    pub fn imported(server: &Arc<Server<R>>, handle: Handle, bytes: u64) -> Result<Memory<R>> {
        let [start, end] = [handle.offset_start, handle.offset_end].map(Option::unwrap_or_default);
        let size = handle.size().saturating_sub(start).saturating_sub(end);
        ensure!(bytes <= size, Invalid, "the handle has {size} bytes, and {bytes} are needed");
        ensure!(
            handle.stream != STREAM || server.has_lent(&handle)?,
            Invalid,
            "the handle names no memory of this client"
        );
        let (origin, parts) = (handle.stream, Parts::whole(handle.offset_end(size - bytes)));
        let memory = Memory { parts, streams: Mutex::default(), lease: Lease { server: server.clone(), bytes: 0 } };
        // Its pool will reuse it on that stream.
        memory.share_with(origin);
        Ok(memory)
    }

    /// Orders all later work on this memory with the launches on `stream`.
    pub fn share_with(&self, stream: StreamId) {
        let mut streams = lock(&self.streams);
        let was_private = streams.is_empty();
        note(&mut streams, stream);
        if was_private && !streams.is_empty() && self.lease.bytes > 0 {
            self.lease.server.keep(&self.parts.buffers()[0]);
        }
        if self.parts.buffers()[0].stream == STREAM {
            self.lease.server.lend_to(stream);
        }
    }
}

/// Runs `work`, which queues something on `arrays`, after what the user has queued on them and before what comes next.
pub fn in_order<R: Runtime>(
    server: &Server<R>,
    arrays: &[&Memory<R>],
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut streams = Vec::new();
    for array in arrays {
        if !lock(&array.streams).is_empty() {
            // The handle may have come to this thread together with the array.
            array.share_with(StreamId::current());
            lock(&array.streams).iter().for_each(|&stream| note(&mut streams, stream));
        }
    }
    if streams.is_empty() {
        return work();
    }
    server.wait_for(streams.clone())?;
    let outcome = work();
    outcome.and(server.make_wait(streams))
}
