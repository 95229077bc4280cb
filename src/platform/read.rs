//! Reads a file or stream whole, up to a limit.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

const FIRST_CHUNK_BYTES: usize = 64 << 10;

/// The content of a file or pipe. Past `limit` bytes, a `FileTooLarge` error that names the limit.
pub fn read_limited(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if metadata.is_file() && metadata.len() > limit as u64 {
        return Err(too_large(limit));
    }
    if is_disguised_device(path, &metadata) {
        let limit = size_text(limit);
        return Err(io::Error::other(format!(
            "it is a device, not a file within the limit of {limit}"
        )));
    }
    let expected = metadata.len().min(limit as u64) as usize;
    read_in_chunks(File::open(path)?, expected + 1, limit)
}

/// Like [`read_limited`], for standard input or the output of a decompressor.
pub fn read_stream_limited(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    read_in_chunks(source, FIRST_CHUNK_BYTES, limit)
}

/// Reads to the end, growing the buffer by hand: `Vec` would double it to twice the limit.
fn read_in_chunks(mut source: impl Read, first_chunk: usize, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut chunk = first_chunk;
    while bytes.len() <= limit {
        chunk = chunk.min(limit + 1 - bytes.len());
        if bytes.try_reserve_exact(chunk).is_err() {
            // Under a cap on memory, the limit is still the cause to name if it is passed.
            let room = (limit - bytes.len()) as u64;
            if io::copy(&mut source.take(room + 1), &mut io::sink())? > room {
                break;
            }
            return Err(ErrorKind::OutOfMemory.into());
        }
        if source.by_ref().take(chunk as u64).read_to_end(&mut bytes)? < chunk {
            return Ok(bytes);
        }
        chunk = bytes.len().max(FIRST_CHUNK_BYTES);
    }
    Err(too_large(limit))
}

/// Whether `path` is a pipe, as with `<(...)`. Always false outside Unix.
#[cfg(unix)]
pub fn is_pipe(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;
    fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_fifo())
}

/// Whether `path` is a pipe, as with `<(...)`. Always false outside Unix.
#[cfg(not(unix))]
pub fn is_pipe(_path: &Path) -> bool {
    false
}

/// Whether a path outside `/dev` leads to a device, such as a terminal that would block for ever.
#[cfg(unix)]
fn is_disguised_device(path: &Path, metadata: &Metadata) -> bool {
    use std::os::unix::fs::FileTypeExt;
    let kind = metadata.file_type();
    (kind.is_char_device() || kind.is_block_device())
        && !path.starts_with("/dev")
        && !fs::canonicalize(path).is_ok_and(|target| target == Path::new("/dev/null"))
}

#[cfg(not(unix))]
fn is_disguised_device(_path: &Path, _metadata: &Metadata) -> bool {
    false
}

fn too_large(limit: usize) -> io::Error {
    let message = format!("it is over the limit of {}", size_text(limit));
    io::Error::new(ErrorKind::FileTooLarge, message)
}

fn size_text(bytes: usize) -> String {
    match bytes >> 20 {
        0 => format!("{bytes} bytes"),
        mebibytes => format!("{mebibytes} MiB"),
    }
}
