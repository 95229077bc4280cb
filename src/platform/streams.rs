//! Where the standard streams lead, ours and those of other processes.

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal};
use std::path::Path;

pub use system::{is_same_file, stderr_of};

/// Whether `path` is the file or pipe behind our standard input.
pub fn is_standard_input(path: &Path) -> bool {
    system::is_behind(path, io::stdin())
}

/// Whether `path` is the file or pipe behind our standard output, as `/dev/stdout` is.
pub fn is_standard_output(path: &Path) -> bool {
    system::is_behind(path, io::stdout())
}

/// Whether `path` is the file or pipe behind our standard error.
pub fn is_standard_error(path: &Path) -> bool {
    system::is_behind(path, io::stderr())
}

/// Opens the user's terminal for writing, wherever the standard streams lead.
pub fn controlling_terminal() -> Option<File> {
    let path = if cfg!(windows) { "CONOUT$" } else { "/dev/tty" };
    OpenOptions::new().write(true).open(path).ok()
}

/// Whether `parent` may have given `child` an input of its own, rather than a terminal, nothing
/// or what it had itself. Only Linux can tell; elsewhere a terminal is the sign against it.
pub fn may_feed(parent: u32, child: u32) -> bool {
    let [theirs, its] = [parent, child].map(|pid| format!("/proc/{pid}/fd/0"));
    match system::is_device(Path::new(&its)) {
        Ok(is_device) => !is_device && !is_same_file(Path::new(&theirs), Path::new(&its)),
        Err(_) => !io::stderr().is_terminal(),
    }
}

#[cfg(unix)]
mod system {
    use std::fs::{self, File, Metadata, OpenOptions};
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    use std::path::Path;

    /// Whether two paths lead to one file. It opens neither, which for a pipe would block.
    pub fn is_same_file(one: &Path, other: &Path) -> bool {
        is_same(fs::metadata(one), fs::metadata(other))
    }

    /// Whether `stream` leads to `path`. False for a terminal or `/dev/null`, which can be shared.
    pub fn is_behind(path: &Path, stream: impl AsFd) -> bool {
        let stream = stream.as_fd().try_clone_to_owned().map(File::from);
        let stream = stream.and_then(|stream| stream.metadata());
        is_same(fs::metadata(path), stream) && !is_device(path).unwrap_or(false)
    }

    /// Whether `path` is a character device, such as a terminal.
    pub fn is_device(path: &Path) -> io::Result<bool> {
        Ok(fs::metadata(path)?.file_type().is_char_device())
    }

    /// The standard error of another process on Linux, if it is a terminal or a pipe.
    /// In a file, that process would write over our text.
    pub fn stderr_of(pid: u32) -> Option<File> {
        let path = format!("/proc/{pid}/fd/2");
        let kind = fs::metadata(&path).ok()?.file_type();
        if !kind.is_fifo() && !kind.is_char_device() {
            return None;
        }
        OpenOptions::new().write(true).open(path).ok()
    }

    fn is_same(one: io::Result<Metadata>, other: io::Result<Metadata>) -> bool {
        match (one, other) {
            (Ok(one), Ok(other)) => (one.dev(), one.ino()) == (other.dev(), other.ino()),
            _ => false,
        }
    }
}

#[cfg(not(unix))]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::windows::io::AsHandle;
    use std::path::Path;

    use same_file::Handle;

    /// Whether two paths lead to one file.
    pub fn is_same_file(one: &Path, other: &Path) -> bool {
        same_file::is_same_file(one, other).unwrap_or(false)
    }

    /// Whether `stream` leads to `path`.
    pub fn is_behind(path: &Path, stream: impl AsHandle) -> bool {
        let stream = stream.as_handle().try_clone_to_owned().map(File::from);
        match (Handle::from_path(path), stream.and_then(Handle::from_file)) {
            (Ok(file), Ok(stream)) => file == stream,
            _ => false,
        }
    }

    /// Always an error: Windows cannot tell.
    pub fn is_device(_path: &Path) -> io::Result<bool> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Always `None`: Windows does not expose another process's streams.
    pub fn stderr_of(_pid: u32) -> Option<File> {
        None
    }
}
