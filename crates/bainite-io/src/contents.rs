//! The bytes of a file, in memory.

use std::fs;
use std::io;
use std::ops::Deref;
use std::path::Path;

use bainite_error::{Result, error};

pub(crate) type Contents = Box<dyn Deref<Target = [u8]>>;

pub(crate) fn read(path: &Path) -> Result<Contents> {
    let read = || -> io::Result<Contents> {
        #[cfg(unix)]
        {
            let metadata = fs::metadata(path)?;
            // A device may never end.
            if std::os::unix::fs::FileTypeExt::is_char_device(&metadata.file_type()) {
                return Err(io::Error::other("it is a device"));
            }
            if metadata.is_file() && metadata.len() > PIECE_BYTES as u64 {
                return Ok(Box::new(read_in_pieces(&fs::File::open(path)?)?));
            }
        }
        Ok(Box::new(fs::read(path)?))
    };
    read().map_err(|cause| error!(Io, "cannot read {}", path.display()).caused_by(cause))
}

/// One large page.
#[cfg(unix)]
const PIECE_BYTES: usize = 2 << 20;

/// Most of the time goes to faulting in new memory, which large pages and several threads shorten. The file itself is not
/// mapped, since a mesher that rewrites it meanwhile would then kill this process.
#[cfg(unix)]
fn read_in_pieces(file: &fs::File) -> io::Result<memmap2::MmapMut> {
    use std::os::unix::fs::FileExt;

    use rayon::prelude::*;

    let mut bytes = memmap2::MmapMut::map_anon(file.metadata()?.len().try_into().map_err(io::Error::other)?)?;
    #[cfg(target_os = "linux")]
    let _ = bytes.advise(memmap2::Advice::HugePage);
    let pieces = bytes.par_chunks_mut(PIECE_BYTES).enumerate();
    pieces.try_for_each(|(index, piece)| file.read_exact_at(piece, (index * PIECE_BYTES) as u64))?;
    Ok(bytes)
}
