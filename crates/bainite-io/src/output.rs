//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bainite_error::{Result, error};

/// Writes a file beside `path` and renames it, so that a failure leaves the old file or none.
///
/// A link keeps pointing at the new file. A device or a pipe is written in place and never replaced.
///
/// # Errors
/// If the file cannot be made or `write` fails, as on a full disk.
pub fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut write = Some(write);
    let mut fill = |file: &File| {
        let mut buffered = BufWriter::with_capacity(1 << 18, file);
        write.take().map_or(Ok(()), |write| write(&mut buffered))?;
        buffered.flush()
    };
    replace(path, &mut fill).map_err(|cause| error!(Io, "cannot write {}: {cause}", path.display()))
}

fn replace(path: &Path, fill: &mut dyn FnMut(&File) -> io::Result<()>) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    let is_special = existing.as_ref().is_some_and(|metadata| !metadata.is_file());
    let (false, Some(target)) = (is_special, follow_links(path)?) else {
        return fill(&File::options().append(true).open(path)?);
    };
    if existing.as_ref().is_some_and(|metadata| metadata.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    // The file is opened here because `tempfile` would make it private to its owner.
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let temporary = tempfile::Builder::new().prefix(".bainite-").make_in(folder_of(&target), create)?;
    fill(temporary.as_file())?;
    if let Some(metadata) = existing {
        // Some file systems have no permissions, which is no reason to lose the result.
        _ = temporary.as_file().set_permissions(metadata.permissions());
    }
    // A network file system may report a full disk only now.
    temporary.as_file().sync_data()?;
    temporary.persist(&target).map(drop).map_err(|failure| failure.error)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where `path` leads, or `None` if it names an open descriptor, as `/dev/stdout` does even when redirected to a file.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        let folder = folder_of(&path).canonicalize()?;
        if folder.starts_with("/proc") || folder.starts_with("/dev/fd") {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(next) => path = folder.join(next),
            Err(_) => return Ok(Some(path)),
        }
    }
    Err(io::Error::other("its links form a loop"))
}
