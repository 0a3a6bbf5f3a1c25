//! Compiled code in a directory, one file for each module.
//!
//! A file is a digest followed by the module. The digest is keyed by the module's key, so it rejects a
//! file that is truncated, corrupt or for other code. Files are renamed into place and copied on
//! loading, so replacing or deleting one affects no process. They are not synced, since the digest
//! detects a partial write.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use super::key::CacheKey;
use super::private::{self, is_private};
use crate::Compiled;

const SUFFIX: &str = ".code";
/// Eviction frees this fraction of the limit, so that the directory is seldom listed.
const SLACK_DIVISOR: u64 = 8;

/// Why a cache directory is not used, or was not written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum DiskProblem {
    /// Another user could write code to the directory, so it is neither read nor written.
    #[error("{directory:?} is not used, since other users may be able to write it")]
    NotPrivate { directory: PathBuf },
    /// The directory could not be created or written. The file system may be full or read-only.
    #[error("{directory:?} could not be written: {message}")]
    Io { directory: PathBuf, kind: io::ErrorKind, message: String },
}

impl DiskProblem {
    fn io(directory: &Path, error: &io::Error) -> Self {
        Self::Io { directory: directory.to_owned(), kind: error.kind(), message: error.to_string() }
    }
}

#[derive(Debug)]
pub(super) struct DiskCache {
    /// A subdirectory of the host's directory, which holds nothing but entries.
    directory: PathBuf,
    limit: u64,
    /// The bytes that may be written before the directory is listed again.
    byte_budget: AtomicU64,
}

impl DiskCache {
    pub fn new(parent: &Path, limit: u64) -> Result<Self, DiskProblem> {
        // The host may change its working directory later.
        let parent =
            std::path::absolute(parent).map_err(|error| DiskProblem::io(parent, &error))?;
        let directory = parent.join(format!("rowforge-cache-{}", private::get_user_id()));
        Ok(Self { directory, limit, byte_budget: AtomicU64::new(0) })
    }

    /// Creates the directory if it is missing, and checks that no other user can write it. Another user
    /// may be able to write its parent, so a symbolic link is rejected.
    pub fn create_directory(&self) -> Result<(), DiskProblem> {
        let directory = &self.directory;
        let metadata = private::private_directory_builder()
            .create(directory)
            .and_then(|()| fs::symlink_metadata(directory))
            .map_err(|error| DiskProblem::io(directory, &error))?;
        match is_private_directory(&metadata) {
            true => Ok(()),
            false => Err(DiskProblem::NotPrivate { directory: directory.clone() }),
        }
    }

    fn path(&self, key: CacheKey) -> PathBuf {
        self.directory.join(format!("{}{SUFFIX}", key.0.to_hex()))
    }

    pub fn read(&self, key: CacheKey) -> Option<Vec<Compiled>> {
        fs::symlink_metadata(&self.directory).ok().filter(is_private_directory)?;
        let path = self.path(key);
        // Opening a FIFO would block.
        fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
        let file = File::open(path).ok()?;
        // The directory could have been replaced since it was checked, so the open file is checked too.
        let metadata =
            file.metadata().ok().filter(|it| is_private(it) && it.len() <= self.limit)?;
        let mut bytes = vec![0; usize::try_from(metadata.len()).ok()?];
        (&file).read_exact(&mut bytes).ok()?;
        let (stored_digest, payload) = bytes.split_first_chunk::<{ blake3::OUT_LEN }>()?;
        let compiled = (compute_digest(key, payload) == *stored_digest)
            .then(|| postcard::from_bytes(payload))?;
        // The modification time only orders eviction.
        let _ = file.set_modified(SystemTime::now());
        compiled.ok()
    }

    pub fn write(&self, key: CacheKey, compiled: &[Compiled]) -> Result<(), DiskProblem> {
        self.create_directory()?;
        self.try_write(key, compiled).map_err(|error| DiskProblem::io(&self.directory, &error))
    }

    fn try_write(&self, key: CacheKey, compiled: &[Compiled]) -> io::Result<()> {
        let payload =
            postcard::to_vec(compiled).map_err(|error| io::Error::other(error.to_string()))?;
        let bytes = [compute_digest(key, &payload).as_bytes(), &payload[..]].concat();
        let size = bytes.len() as u64;
        if size > self.limit {
            return Ok(());
        }
        if self.byte_budget.try_update(Relaxed, Relaxed, |bytes| bytes.checked_sub(size)).is_err() {
            self.byte_budget.store(self.evict_entries(size)?, Relaxed);
        }
        // The name starts like an entry's, so that a file left by a crash is evicted too.
        let mut file = tempfile::Builder::new()
            .prefix(key.0.to_hex().as_str())
            .suffix(SUFFIX)
            .tempfile_in(&self.directory)?;
        file.write_all(&bytes)?;
        match file.persist(self.path(key)) {
            // Another writer has evicted the temporary file.
            Err(error) if error.error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.map(drop).map_err(Into::into),
        }
    }

    /// Deletes the least recently used entries until `size` bytes fit, and returns the new budget.
    /// Other processes write too, so the budget never exceeds the slack.
    fn evict_entries(&self, size: u64) -> io::Result<u64> {
        let describe = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let key = name.to_str()?.strip_suffix(SUFFIX)?.get(..2 * blake3::OUT_LEN)?;
            blake3::Hash::from_hex(key).ok()?;
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> =
            fs::read_dir(&self.directory)?.flatten().filter_map(describe).collect();
        entries.sort_unstable();
        let mut used = entries.iter().fold(size, |used, &(_, len, _)| used.saturating_add(len));
        let slack = self.limit / SLACK_DIVISOR;
        let goal = if used > self.limit { self.limit - slack } else { self.limit };
        for (_, len, path) in entries {
            if used <= goal {
                break;
            }
            match fs::remove_file(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => used = used.saturating_sub(len),
            }
        }
        Ok(self.limit.saturating_sub(used).min(slack))
    }
}

fn is_private_directory(metadata: &fs::Metadata) -> bool {
    metadata.is_dir() && is_private(metadata)
}

fn compute_digest(key: CacheKey, payload: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(key.0.as_bytes(), payload)
}
