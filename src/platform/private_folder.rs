//! Temporary folders for copies of charts and values.

use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};
use std::{fs, io};

use super::signals;

/// The folders that exist. Writing into one takes the read lock, so that a writer cannot bring
/// back a folder that a signal has just removed.
static FOLDERS: RwLock<Vec<PathBuf>> = RwLock::new(Vec::new());

/// A folder that only the user can read. It is removed when dropped, and on a stop signal.
#[derive(Debug)]
pub struct PrivateFolder {
    path: PathBuf,
}

impl PrivateFolder {
    /// Creates the folder in the system's temporary directory.
    pub fn new() -> io::Result<Self> {
        signals::catch()?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let mut folders = lock_folders();
        let path = builder.prefix("caulk-").tempdir()?.keep();
        folders.push(path.clone());
        Ok(Self { path })
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file, and the folders above it, at the relative path `name`. Returns its path.
    pub fn write(&self, name: impl AsRef<Path>, content: &[u8]) -> io::Result<PathBuf> {
        let _keeps_the_folder = FOLDERS.read();
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.path))?;
        fs::write(&path, content)?;
        Ok(path)
    }
}

impl Drop for PrivateFolder {
    fn drop(&mut self) {
        // Ctrl-C also ends the child that used the folder, which is no failure to report.
        signals::stop_if_asked();
        remove(&self.path);
        lock_folders().retain(|path| *path != self.path);
    }
}

/// Removes every folder. No other is made or written while the result is held.
pub(super) fn remove_all() -> impl Sized {
    let folders = lock_folders();
    for path in folders.iter() {
        remove(path);
    }
    folders
}

fn lock_folders() -> RwLockWriteGuard<'static, Vec<PathBuf>> {
    FOLDERS.write().unwrap_or_else(PoisonError::into_inner)
}

/// Removes a folder, with retries: a child process may add a file while it is being emptied.
fn remove(path: &Path) {
    const ATTEMPTS: usize = 5;
    for _ in 0..ATTEMPTS {
        if fs::remove_dir_all(path).is_ok() {
            return;
        }
    }
}
