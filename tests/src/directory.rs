//! Temporary directories for code caches.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// A new directory that no other user can write, whatever the umask.
pub fn create_private_directory() -> tempfile::TempDir {
    let owner_only = Permissions::from_mode(0o700);
    tempfile::Builder::new().permissions(owner_only).tempdir().expect("a directory")
}

/// The directory that holds the entries of a code cache in `directory`, which this user owns.
pub fn get_cache_subdirectory(directory: &Path) -> PathBuf {
    directory.join(format!("rowforge-cache-{}", directory.metadata().expect("a directory").uid()))
}
