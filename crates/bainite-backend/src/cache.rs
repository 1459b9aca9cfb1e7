//! Compiled kernels and tuned plans on disk. A file is a checksum followed by the content; one that is damaged counts
//! as absent.

use std::io::Write;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

/// The place of one kernel or plan in the cache.
pub struct Entry {
    folder: PathBuf,
    name: String,
}

/// The cache's folder, unless it is turned off or the user has none.
pub fn folder() -> Option<PathBuf> {
    match std::env::var_os("BAINITE_CACHE_DIR") {
        Some(folder) => (!folder.is_empty()).then(|| folder.into()),
        None => Some(dirs::cache_dir()?.join("bainite")),
    }
}

/// Writes a file so that no other process sees a part of it.
pub fn write_whole(folder: &Path, name: &str, content: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.persist(folder.join(name))?;
    Ok(())
}

impl Entry {
    /// The entry in the subfolder `kind` for what is made from `source` for `target`, which names the hardware and tools.
    pub fn new(folder: &Path, kind: &str, target: &str, source: &str) -> Entry {
        let key = xxh3_128(format!("{target}\n{source}").as_bytes());
        Entry { folder: folder.join(kind), name: format!("{key:032x}") }
    }

    /// It covers the name too, so that another entry's file does not pass.
    fn checksum(&self, code: &[u8]) -> [u8; 16] {
        let mut hasher = Xxh3Default::new();
        hasher.update(self.name.as_bytes());
        hasher.update(code);
        hasher.digest128().to_le_bytes()
    }

    /// The content, if it is there and whole.
    pub fn load(&self) -> Option<Vec<u8>> {
        let file = std::fs::read(self.folder.join(&self.name)).ok()?;
        let (checksum, code) = file.split_first_chunk()?;
        (*checksum == self.checksum(code)).then(|| code.to_vec())
    }

    /// Replaces the content.
    pub fn store(&self, code: &[u8]) {
        // A cache that cannot be written only costs time.
        let _ = write_whole(&self.folder, &self.name, &[&self.checksum(code), code].concat());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_source_and_target_find_the_code() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        let entry = |target, source| Entry::new(folder.path(), "kernels", target, source);
        entry("sm_90", "a").store(b"code");
        assert_eq!(entry("sm_90", "a").load().as_deref(), Some(&b"code"[..]));
        assert_eq!((entry("sm_80", "a").load(), entry("sm_90", "b").load()), (None, None));
        Ok(())
    }

    #[test]
    fn a_damaged_file_is_a_miss_and_is_replaced() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        let entry = Entry::new(folder.path(), "kernels", "sm_90", "a");
        entry.store(b"code");
        let path = entry.folder.join(&entry.name);
        let whole = std::fs::read(&path)?;
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                std::fs::write(&path, damaged)?;
                assert_eq!(entry.load(), None);
            }
        }
        entry.store(b"code");
        assert!(entry.load().is_some());
        Ok(())
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_a_miss() -> std::io::Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        let entry = Entry::new(file.path(), "kernels", "sm_90", "a");
        entry.store(b"code");
        assert_eq!(entry.load(), None);
        Ok(())
    }
}
