//! Compiled kernels on disk. A file is a checksum followed by the code; one that is damaged or absent is compiled anew.

use std::path::PathBuf;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::source::write_whole;

/// The place of one kernel in the cache.
pub struct Entry {
    folder: PathBuf,
    name: String,
}

/// The cache's folder, unless it is turned off or the user has none.
pub fn folder() -> Option<PathBuf> {
    if let Some(folder) = std::env::var_os("BAINITE_CACHE_DIR") {
        return (!folder.is_empty()).then(|| folder.into());
    }
    let under =
        |variable, path| Some(PathBuf::from(std::env::var_os(variable)?).join(path)).filter(|p| p.is_absolute());
    under("XDG_CACHE_HOME", "bainite").or(under("LOCALAPPDATA", "bainite")).or(under("HOME", ".cache/bainite"))
}

impl Entry {
    /// The entry for `source` as compiled for `target`, which names the compiler, its version and the architecture.
    pub fn new(folder: &std::path::Path, target: &str, source: &str) -> Entry {
        let key = xxh3_128(format!("{target}\n{source}").as_bytes());
        Entry { folder: folder.join("kernels"), name: format!("{key:032x}") }
    }

    /// It covers the name too, so that another kernel's file does not pass.
    fn checksum(&self, code: &[u8]) -> [u8; 16] {
        let mut hasher = Xxh3Default::new();
        hasher.update(self.name.as_bytes());
        hasher.update(code);
        hasher.digest128().to_le_bytes()
    }

    pub fn load(&self) -> Option<Vec<u8>> {
        let file = std::fs::read(self.folder.join(&self.name)).ok()?;
        let (checksum, code) = file.split_first_chunk()?;
        (*checksum == self.checksum(code)).then(|| code.to_vec())
    }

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
        let entry = |target, source| Entry::new(folder.path(), target, source);
        entry("sm_90", "a").store(b"code");
        assert_eq!(entry("sm_90", "a").load().as_deref(), Some(&b"code"[..]));
        assert_eq!((entry("sm_80", "a").load(), entry("sm_90", "b").load()), (None, None));
        Ok(())
    }

    #[test]
    fn a_damaged_file_is_a_miss_and_is_replaced() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        let entry = Entry::new(folder.path(), "sm_90", "a");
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
        let entry = Entry::new(file.path(), "sm_90", "a");
        entry.store(b"code");
        assert_eq!(entry.load(), None);
        Ok(())
    }
}
