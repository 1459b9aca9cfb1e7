//! Staging buffers for a halo exchange: download, send and receive, upload, while the device goes on working.

use bainite_error::Result;

use crate::{Array, Backend, Buffer, Device, Reals};

/// How staged values reach the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transfer {
    /// Asynchronous copies to and from pinned memory, or wgpu's staging buffers.
    #[default]
    Pinned,
    /// The same, but on CUDA and HIP the first array *is* its pinned buffer, which kernels reach over the bus.
    Mapped,
    /// Plain copies to and from pageable memory, and nothing overlaps.
    Blocking,
}

/// A host buffer for each of two device buffers, its *sides*, with copies that run beside the launches.
///
/// Each call gets the backend that made it. No copy is of an empty side.
pub trait AsyncCopies: Send {
    /// The first host buffer as memory that launches can use, if it can be that. Copies to or from it do nothing.
    fn mapped(&self) -> Option<Box<dyn Buffer>> {
        None
    }

    /// Starts a copy to the host that follows the launches so far. Later launches do not wait for it.
    fn start_download(&mut self, backend: &dyn Backend, side: usize, source: &dyn Buffer) -> Result<()>;

    /// Marks the launches so far as those to wait for, where there is nothing to download.
    fn mark(&mut self) -> Result<()> {
        Ok(())
    }

    /// Waits for the copies so far, and not for the launches since the last `start_download` or `mark`.
    fn wait(&mut self, backend: &dyn Backend) -> Result<[&mut [u8]; 2]>;

    /// Starts a copy to the device, after `wait`. It may overtake the launches since the last `start_download` or
    /// `mark`, and later launches wait for it.
    fn start_upload(&mut self, backend: &dyn Backend, side: usize, target: &dyn Buffer) -> Result<()>;
}

struct Pageable([Vec<u8>; 2]);

impl AsyncCopies for Pageable {
    fn start_download(&mut self, backend: &dyn Backend, side: usize, source: &dyn Buffer) -> Result<()> {
        backend.read(source, 0, &mut self.0[side])
    }

    fn wait(&mut self, _: &dyn Backend) -> Result<[&mut [u8]; 2]> {
        Ok(self.0.each_mut().map(Vec::as_mut_slice))
    }

    fn start_upload(&mut self, backend: &dyn Backend, side: usize, target: &dyn Buffer) -> Result<()> {
        backend.write(target, 0, &self.0[side])
    }
}

/// When the work that overlaps an exchange is started.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Overlap {
    /// Before the host waits for the download, since the device works by itself.
    Before,
    /// While the messages travel, since the host does the work.
    During,
    /// After the upload: nothing overlaps.
    After,
}

/// Two arrays, each with a buffer on the host. All memory is allocated once.
pub struct StagingBuffers {
    // This comes first, so that it drops first and waits for its copies while the arrays still exist.
    copies: Box<dyn AsyncCopies>,
    arrays: [Reals; 2],
    overlap: Overlap,
}

impl StagingBuffers {
    /// Arrays of the given lengths, with undefined contents.
    pub fn new(device: &Device, lengths: [usize; 2], transfer: Transfer) -> Result<StagingBuffers> {
        let bytes = lengths.map(|len| len * device.precision().bytes());
        let is_plain = transfer == Transfer::Blocking || bytes == [0; 2];
        let copies = if is_plain { None } else { device.backend().async_copies(bytes)? };
        let overlap = match copies {
            Some(_) => Overlap::Before,
            None if is_plain => Overlap::After,
            None => Overlap::During,
        };
        let copies = copies.unwrap_or_else(|| Box::new(Pageable(bytes.map(|bytes| vec![0; bytes]))));
        let first = match copies.mapped().filter(|_| transfer == Transfer::Mapped) {
            Some(buffer) => Array::uncounted(device, buffer, lengths[0]),
            None => device.allocate(lengths[0])?,
        };
        Ok(StagingBuffers { copies, arrays: [first, device.allocate(lengths[1])?], overlap })
    }

    /// The two arrays.
    pub fn arrays(&self) -> &[Reals; 2] {
        &self.arrays
    }

    /// Downloads the array `from`, calls `exchange(outgoing, incoming, idle)`, and uploads `incoming` to the other array.
    ///
    /// `meanwhile` runs once, overlapping as much of this as it can, and touches neither array. `exchange` calls `idle`
    /// while it would otherwise wait.
    pub fn exchange(
        &mut self,
        from: usize,
        meanwhile: impl FnOnce() -> Result<()>,
        exchange: impl FnOnce(&[u8], &mut [u8], &mut dyn FnMut()) -> Result<()>,
    ) -> Result<()> {
        let (source, target, device) = (&self.arrays[from], &self.arrays[1 - from], self.arrays[0].device());
        let (mut pending, mut outcome) = (Some(meanwhile), Ok(()));
        let mut run_if = |overlap: Overlap| {
            if let Some(work) = pending.take_if(|_| overlap == self.overlap) {
                outcome = work();
            }
        };
        if source.is_empty() {
            self.copies.mark()
        } else {
            self.copies.start_download(device.flushed()?, from, source.buffer())
        }?;
        run_if(Overlap::Before);
        let mut buffers = self.copies.wait(device.backend())?;
        buffers.rotate_left(from);
        let [outgoing, incoming] = buffers;
        exchange(outgoing, incoming, &mut || run_if(Overlap::During))?;
        device.count(|counters| {
            counters.downloads += u64::from(!outgoing.is_empty());
            counters.downloaded_bytes += outgoing.len() as u64;
            counters.uploads += u64::from(!incoming.is_empty());
            counters.uploaded_bytes += incoming.len() as u64;
        });
        if !target.is_empty() {
            self.copies.start_upload(device.flushed()?, 1 - from, target.buffer())?;
        }
        run_if(Overlap::After);
        outcome
    }
}
