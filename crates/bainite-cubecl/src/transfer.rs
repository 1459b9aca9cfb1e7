//! Copies between the host and an array, in pieces and on several threads.

use std::collections::VecDeque;

use bainite_error::Result;
use bainite_gpu::copy::{on_threads, share};
use cubecl::server::{ComputeServer, CopyDescriptor};
use cubecl_common::bytes::Bytes;

use crate::memory::Memory;
use crate::runtimes::Platform;
use crate::server::STREAM;

/// A larger piece makes CubeCL pin a larger page, of up to a quarter of the card's memory.
const PIECE: u64 = 4 << 20;
/// Pinning is not worth a call to the server for less than this.
const SMALL_PIECE: usize = 1 << 16;
/// The pieces that one thread has on their way.
const IN_FLIGHT: usize = 2;

fn pieces<R: Platform>(memory: &Memory<R>, offset: usize, len: usize) -> impl Iterator<Item = (CopyDescriptor, usize)> {
    memory.parts.pieces(offset as u64, len, PIECE).map(|(handle, start, len)| {
        let piece = handle.clone().offset_start(start).offset_end(handle.size_in_used() - start - len as u64);
        (piece.copy_descriptor([len].into(), [1].into(), 1), len)
    })
}

/// The bytes that each thread copies. wgpu copies only whole words.
fn thread_share(len: usize) -> usize {
    share(len).next_multiple_of(8)
}

pub fn write<R: Platform>(memory: &Memory<R>, offset: usize, data: &[u8]) -> Result<()> {
    let (server, share) = (&memory.lease.server, thread_share(data.len()));
    let write = |(thread, mut data): (usize, &[u8])| {
        for (count, (piece, len)) in (1..).zip(pieces(memory, offset + thread * share, data.len())) {
            let now;
            (now, data) = data.split_at(len);
            let bytes = if R::IS_GRAPHICS || len <= SMALL_PIECE {
                Bytes::from_bytes_vec(now.to_vec())
            } else {
                let mut pinned = server.run(|server| server.staging(&[len], STREAM))?.remove(0);
                pinned.copy_from_slice(now);
                pinned
            };
            // CubeCL holds on to the pieces until it is flushed.
            let is_flushed = count % IN_FLIGHT == 0;
            let upload = move |server: &mut R::Server| {
                server.write(vec![(piece, bytes)], STREAM);
                if is_flushed { server.flush(STREAM) } else { Ok(()) }
            };
            if is_flushed { server.run(upload) } else { server.post(upload) }?;
        }
        Ok(())
    };
    on_threads(data.chunks(share).enumerate(), write).into_iter().collect()
}

pub fn read<R: Platform>(memory: &Memory<R>, offset: usize, data: &mut [u8]) -> Result<()> {
    let (server, share) = (&memory.lease.server, thread_share(data.len()));
    let read = |(thread, mut data): (usize, &mut [u8])| {
        let (mut pieces, mut started) = (pieces(memory, offset + thread * share, data.len()), VecDeque::new());
        loop {
            for (piece, len) in pieces.by_ref().take(IN_FLIGHT - started.len()) {
                let future = server.run(|server| {
                    let future = server.read(vec![piece], STREAM);
                    // On wgpu a read ignores the launches that have failed.
                    if R::IS_GRAPHICS { server.flush(STREAM).map(|()| future) } else { Ok(future) }
                })?;
                started.push_back((future, len));
            }
            let Some((future, len)) = started.pop_front() else { return Ok(()) };
            let now;
            (now, data) = data.split_at_mut(len);
            now.copy_from_slice(&server.wait(future)?[0]);
        }
    };
    on_threads(data.chunks_mut(share).enumerate(), read).into_iter().collect()
}
