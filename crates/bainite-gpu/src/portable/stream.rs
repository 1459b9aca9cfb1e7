//! The device's one line of work: launches gathered into command buffers, and transfers between them.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::mpsc;

use bainite_error::{Result, ensure, error};
use wgpu::{BufferUsages, MapMode, SubmissionIndex};

use super::adapter::Gpu;
use super::memory::SplitBuffer;
use super::pipeline::Launch;
use crate::copy::{on_threads, share};
use crate::loop_watch;

/// The launches in one command buffer. A submission costs as much as many launches, but nothing runs before it.
const BATCH: usize = 32;
/// The command buffers that may wait for the device.
const BACKLOG: usize = 16;
/// Room for the arguments of one batch.
const ARGUMENT_BYTES: u64 = 1 << 16;
/// The most that a staging buffer holds. Two take turns, so that the host and the card copy at the same time.
const CHUNK: u64 = 32 << 20;
/// Uploads up to this size go through wgpu's own staging, and do not wait.
const SMALL_UPLOAD: usize = 1 << 20;

struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    grid: [u32; 2],
}

pub struct Stream {
    batch: Vec<Dispatch>,
    arguments: Vec<u8>,
    argument_buffer: wgpu::Buffer,
    submitted: VecDeque<SubmissionIndex>,
    /// Where a shader reports a loop cut short, where the host reads that, and whether a shader may have done so.
    cut_short: wgpu::Buffer,
    cut_short_copy: wgpu::Buffer,
    may_be_cut_short: bool,
    uploads: [Option<wgpu::Buffer>; 2],
    downloads: [Option<wgpu::Buffer>; 2],
}

/// A buffer that is being mapped, once a submission has ended.
pub struct PendingMap {
    buffer: wgpu::Buffer,
    after: Option<SubmissionIndex>,
    outcome: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl PendingMap {
    fn start(buffer: &wgpu::Buffer, mode: MapMode, len: usize, after: Option<SubmissionIndex>) -> PendingMap {
        let (sender, outcome) = mpsc::channel();
        buffer.map_async(mode, ..len as u64, move |result| drop(sender.send(result)));
        PendingMap { buffer: buffer.clone(), after, outcome }
    }

    /// Waits for the mapping, lets `access` at it, and ends it.
    fn finish(self, gpu: &Gpu, access: impl FnOnce(&wgpu::Buffer)) -> Result<()> {
        gpu.wait(self.after)?;
        let outcome = self.outcome.try_recv().or_else(|_| {
            gpu.wait(None)?;
            self.outcome.try_recv().map_err(|_| error!(Device, "wgpu does not finish a transfer"))
        })?;
        outcome.map_err(|cause| error!(Device, "wgpu cannot finish a transfer: {cause}"))?;
        access(&self.buffer);
        self.buffer.unmap();
        gpu.check()
    }

    pub fn read(self, gpu: &Gpu, data: &mut [u8]) -> Result<()> {
        self.finish(gpu, |buffer| {
            let (view, share) = (buffer.get_mapped_range(..data.len() as u64), share(data.len()));
            on_threads(data.chunks_mut(share).zip(view.chunks(share)), |(to, from)| to.copy_from_slice(from));
        })
    }

    fn write(self, gpu: &Gpu, data: &[u8]) -> Result<()> {
        self.finish(gpu, |buffer| {
            let (mut view, share) = (buffer.get_mapped_range_mut(..data.len() as u64), share(data.len()));
            let start = view.slice(..).as_raw_element_ptr().as_ptr().expose_provenance();
            on_threads(data.chunks(share).enumerate(), |(i, from)| {
                let to = std::ptr::with_exposed_provenance_mut(start + i * share);
                // SAFETY: the view is as long as `data` and outlives the threads, whose shares of it are disjoint.
                unsafe { std::ptr::copy_nonoverlapping(from.as_ptr(), to, from.len()) }
            });
        })
    }
}

/// The staging buffer in `slot`, grown to hold `len` bytes.
fn staging(gpu: &Gpu, slot: &mut Option<wgpu::Buffer>, len: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
    let size = (len as u64).next_power_of_two().max(4096);
    match slot {
        Some(buffer) if buffer.size() >= size => Ok(buffer.clone()),
        _ => Ok(slot.insert(gpu.buffer(size, usage, size)?).clone()),
    }
}

impl Stream {
    pub fn new(gpu: &Gpu, cut_short: wgpu::Buffer) -> Result<Stream> {
        let buffer = |size, usage| gpu.buffer(size, usage, size);
        Ok(Stream {
            batch: Vec::new(),
            arguments: Vec::new(),
            argument_buffer: buffer(ARGUMENT_BYTES, BufferUsages::UNIFORM | BufferUsages::COPY_DST)?,
            submitted: VecDeque::new(),
            cut_short,
            cut_short_copy: buffer(4, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?,
            may_be_cut_short: false,
            uploads: Default::default(),
            downloads: Default::default(),
        })
    }

    pub fn launch(&mut self, gpu: &Gpu, launch: Launch) -> Result<()> {
        let size = launch.arguments.len();
        let room = size.next_multiple_of(gpu.limits.min_uniform_buffer_offset_alignment as usize);
        ensure!(room as u64 <= ARGUMENT_BYTES, TooLarge, "a launch has {size} bytes of arguments, too many for wgpu");
        if (self.arguments.len() + room) as u64 > ARGUMENT_BYTES {
            self.submit(gpu, |_| {})?;
        }
        let offset = self.arguments.len();
        let arguments = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &self.argument_buffer,
            offset: offset as u64,
            size: wgpu::BufferSize::new(size as u64),
        });
        let resources = [arguments].into_iter().chain(launch.buffers.iter().map(|buffer| buffer.as_entire_binding()));
        let entries: Vec<_> =
            (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &launch.pipeline.bindings, entries: &entries };
        let bindings = gpu.device.create_bind_group(&descriptor);
        gpu.check()?;
        self.may_be_cut_short |= launch.is_watched;
        self.arguments.extend(launch.arguments);
        self.arguments.resize(offset + room, 0);
        self.batch.push(Dispatch { pipeline: launch.pipeline.pipeline.clone(), bindings, grid: launch.grid });
        if self.batch.len() >= BATCH {
            self.submit(gpu, |_| {})?;
        }
        Ok(())
    }

    /// Submits the launches so far, followed by what `then` records.
    fn submit(&mut self, gpu: &Gpu, then: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<SubmissionIndex> {
        gpu.check()?;
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        if !self.batch.is_empty() {
            gpu.queue.write_buffer(&self.argument_buffer, 0, &self.arguments);
            self.arguments.clear();
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for Dispatch { pipeline, bindings, grid } in self.batch.drain(..) {
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &bindings, &[]);
                pass.dispatch_workgroups(grid[0], grid[1], 1);
            }
        }
        then(&mut encoder);
        let index = gpu.queue.submit([encoder.finish()]);
        self.submitted.push_back(index.clone());
        if self.submitted.len() > BACKLOG {
            gpu.wait(self.submitted.pop_front())?;
        }
        gpu.check().map(|()| index)
    }

    /// Submits as [`Stream::submit`] does, and fails if a loop was cut short on the way.
    fn submit_watching(&mut self, gpu: &Gpu, then: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<SubmissionIndex> {
        if !std::mem::take(&mut self.may_be_cut_short) {
            return self.submit(gpu, then);
        }
        let (word, copy) = (self.cut_short.clone(), self.cut_short_copy.clone());
        let index = self.submit(gpu, |encoder| {
            then(encoder);
            encoder.copy_buffer_to_buffer(&word, 0, &copy, 0, 4);
        })?;
        let mut number = [0; 4];
        PendingMap::start(&copy, MapMode::Read, 4, Some(index.clone())).read(gpu, &mut number)?;
        if let Err(error) = loop_watch::check(number, &gpu.info.name) {
            gpu.fail(error);
        }
        gpu.check().map(|()| index)
    }

    pub fn sync(&mut self, gpu: &Gpu) -> Result<()> {
        gpu.garbage.store(0, Ordering::Relaxed);
        self.submit_watching(gpu, |_| {})?;
        self.submitted.clear();
        gpu.wait(None)
    }

    pub fn write(&mut self, gpu: &Gpu, target: &SplitBuffer, offset: u64, mut data: &[u8]) -> Result<()> {
        let is_small = data.len() <= SMALL_UPLOAD;
        // The queue's own writes overtake launches that are not submitted.
        if is_small && !self.batch.is_empty() {
            self.submit(gpu, |_| {})?;
        }
        let mut last_use = [None, None];
        for (chunk, (buffer, start, len)) in target.parts.pieces(offset, data.len(), CHUNK).enumerate() {
            let piece;
            (piece, data) = data.split_at(len);
            if is_small {
                gpu.queue.write_buffer(buffer, start, piece);
                continue;
            }
            let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
            let stage = staging(gpu, &mut self.uploads[chunk % 2], len, usage)?;
            PendingMap::start(&stage, MapMode::Write, len, last_use[chunk % 2].take()).write(gpu, piece)?;
            let copy = |encoder: &mut wgpu::CommandEncoder| {
                encoder.copy_buffer_to_buffer(&stage, 0, buffer, start, len as u64)
            };
            last_use[chunk % 2] = Some(self.submit(gpu, copy)?);
        }
        gpu.check()
    }

    pub fn read(&mut self, gpu: &Gpu, source: &SplitBuffer, offset: u64, mut data: &mut [u8]) -> Result<()> {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let mut previous: Option<(PendingMap, &mut [u8])> = None;
        for (chunk, (buffer, start, len)) in source.parts.pieces(offset, data.len(), CHUNK).enumerate() {
            let piece;
            (piece, data) = data.split_at_mut(len);
            // The slot stays empty if the transfer fails, as its buffer may then be left mapped.
            let stage = staging(gpu, &mut self.downloads[chunk % 2].take(), len, usage)?;
            let copy = |encoder: &mut wgpu::CommandEncoder| {
                encoder.copy_buffer_to_buffer(buffer, start, &stage, 0, len as u64)
            };
            let mapping = PendingMap::start(&stage, MapMode::Read, len, Some(self.submit_watching(gpu, copy)?));
            if let Some((mapping, piece)) = previous.replace((mapping, piece)) {
                self.receive(gpu, mapping, piece, (chunk + 1) % 2)?;
            }
        }
        let slot = usize::from(self.downloads[0].is_some());
        previous.map_or(Ok(()), |(mapping, piece)| self.receive(gpu, mapping, piece, slot))
    }

    /// Starts a download of the first `len` bytes into `stage`, and does not wait for it.
    pub fn start_read(
        &mut self,
        gpu: &Gpu,
        source: &SplitBuffer,
        stage: &wgpu::Buffer,
        len: usize,
    ) -> Result<PendingMap> {
        let submission = self.submit(gpu, |encoder| {
            source.parts.pieces(0, len, u64::MAX).fold(0, |done, (buffer, start, len)| {
                encoder.copy_buffer_to_buffer(buffer, start, stage, done, len as u64);
                done + len as u64
            });
        })?;
        Ok(PendingMap::start(stage, MapMode::Read, len, Some(submission)))
    }

    /// Lets the device start on the launches so far.
    pub fn flush(&mut self, gpu: &Gpu) -> Result<()> {
        if self.batch.is_empty() { Ok(()) } else { self.submit(gpu, |_| {}).map(drop) }
    }

    /// Hands all work so far to the queue, small uploads too.
    pub fn submit_all(&mut self, gpu: &Gpu) -> Result<()> {
        self.submit_watching(gpu, |_| {}).map(drop)
    }

    /// Ends a download, and keeps its staging buffer in `slot`.
    fn receive(&mut self, gpu: &Gpu, mapping: PendingMap, data: &mut [u8], slot: usize) -> Result<()> {
        let stage = mapping.buffer.clone();
        mapping.read(gpu, data)?;
        self.downloads[slot] = Some(stage);
        Ok(())
    }
}
