//! Writes a file whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::read_limited;
use super::streams::{is_standard_error, is_standard_output};

/// Replaces a file that the user named, through any link, keeping its mode and, if allowed,
/// its owner.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let Ok(existing) = fs::metadata(path) else {
        let path = std::path::absolute(path)?;
        return replace(stage(&path, content, 0o666)?, &path);
    };
    // `/dev/stderr` may lead to a log, which must not be replaced.
    if is_standard_output(path) {
        return io::stdout().write_all(content);
    }
    if is_standard_error(path) {
        return io::stderr().write_all(content);
    }
    if !existing.is_file() {
        return fs::write(path, content);
    }
    let path = fs::canonicalize(path)?;
    let staged = stage(&path, content, 0o600)?;
    let _ = copy_owner(&existing, staged.as_file());
    staged.as_file().set_permissions(existing.permissions())?;
    replace(staged, &path)
}

/// Replaces the content `before` of a source file with `after`, keeping its owner and mode.
///
/// Refuses a file that links lead out of `tree_root`, or that no longer holds `before`.
pub fn rewrite_source(
    path: &Path,
    tree_root: &Path,
    before: &[u8],
    after: &[u8],
) -> io::Result<()> {
    let path = fs::canonicalize(path)?;
    let tree_root = fs::canonicalize(Path::new(".").join(tree_root))?;
    if !path.starts_with(&tree_root) {
        let message = format!("it is a link to a file outside {}", tree_root.display());
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    let existing = fs::metadata(&path)?;
    if !existing.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let staged = stage(&path, after, 0o600)?;
    copy_owner(&existing, staged.as_file())
        .map_err(|cause| io::Error::new(cause.kind(), format!("cannot keep its owner: {cause}")))?;
    staged.as_file().set_permissions(existing.permissions())?;
    // Compared last, which leaves an editor the least time to save in between.
    match read_limited(&path, before.len()) {
        Ok(content) if content == before => replace(staged, &path),
        Err(error) if error.kind() != ErrorKind::FileTooLarge => Err(error),
        _ => Err(io::Error::other(
            "it has changed since it was read; run the command again",
        )),
    }
}

/// Writes a new file that only its owner can read. Never replaces one.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    stage(&path, content, 0o600)?.persist_noclobber(&path)?;
    Ok(())
}

/// A temporary file beside `path`, with `content` safely on the disk.
#[cfg_attr(not(unix), expect(unused_variables))]
fn stage(path: &Path, content: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    let mut file = builder
        .prefix(".caulk")
        .tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn replace(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    staged.persist(path)?;
    Ok(())
}

#[cfg(unix)]
fn copy_owner(from: &Metadata, to: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};
    let current = to.metadata()?;
    // Some file systems refuse even a change to the same owner.
    if (current.uid(), current.gid()) == (from.uid(), from.gid()) {
        return Ok(());
    }
    fchown(to, Some(from.uid()), Some(from.gid()))
}

#[cfg(not(unix))]
fn copy_owner(_from: &Metadata, _to: &File) -> io::Result<()> {
    Ok(())
}

/// Makes `link` stand for a file or folder.
#[cfg(unix)]
pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Makes `link` stand for a file or folder. Symbolic links need a privilege here, so it is a copy.
#[cfg(not(unix))]
pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    if target.is_file() {
        return fs::copy(target, link).map(drop);
    }
    fs::create_dir(link)?;
    for entry in fs::read_dir(target)? {
        let entry = entry?;
        self::link(&entry.path(), &link.join(entry.file_name()))?;
    }
    Ok(())
}

/// caulk's folder among the user's state, made if it is missing.
pub fn state_folder() -> io::Result<std::path::PathBuf> {
    let named = ["XDG_STATE_HOME", "LOCALAPPDATA"]
        .into_iter()
        .filter_map(std::env::var_os);
    let mut candidates = named
        .map(Into::into)
        .chain(std::env::home_dir().map(|it| it.join(".local/state")));
    let state = candidates
        .find(|path| path.is_absolute())
        .ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(state.join("caulk"))?;
    Ok(state.join("caulk"))
}
