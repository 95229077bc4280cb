//! Reads packaged charts.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use flate2::read::GzDecoder;
use serde_json::Value;

use crate::manifest::{self, MAX_INPUT_BYTES};
use crate::platform;

/// What an archive spends on each entry besides its content, so that empty files count too.
const HEADER_BYTES: u64 = 512;

/// A file in a packaged chart.
pub struct Entry {
    /// The folder at the top of the archive.
    pub top: PathBuf,
    /// From the chart's root.
    pub path: PathBuf,
    pub content: Vec<u8>,
}

/// How many bytes a chart has unpacked to so far, nested archives included.
#[derive(Default)]
pub struct Budget(u64);

/// A limit on charts that was passed. Unlike other errors, it is not left for Helm to report.
#[derive(Debug, thiserror::Error)]
pub enum Limit {
    #[error("the chart unpacks past the limit of 256 MiB")]
    Size,
    #[error("the chart nests subcharts past the limit of {MAX_SUBCHART_DEPTH} levels")]
    Depth,
}

/// Charts nest a few levels at most; an archive that contains itself would never end.
pub const MAX_SUBCHART_DEPTH: usize = 16;

impl Budget {
    /// Counts one file of `bytes`, and fails once the chart is past the size limit.
    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        self.0 = self.0.saturating_add(bytes).saturating_add(HEADER_BYTES);
        ensure!(self.0 <= MAX_INPUT_BYTES as u64, Limit::Size);
        Ok(())
    }
}

/// The plain files of an archive, less any whose path would leave the chart.
pub fn unpack(bytes: &[u8], budget: &mut Budget) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in open(bytes).entries()? {
        let mut entry = entry?;
        budget.spend(entry.size())?;
        if let Some((top, path)) = place_in_chart(&entry.path()?)
            && entry.header().entry_type().is_file()
        {
            let mut content = Vec::with_capacity(entry.size() as usize);
            entry.read_to_end(&mut content)?;
            entries.push(Entry { top, path, content });
        }
    }
    Ok(entries)
}

/// The `Chart.yaml` of an archive, which Helm packs first. `None` for any other archive.
pub fn packaged_metadata(path: &Path) -> Option<Value> {
    const LARGEST_METADATA: usize = 1 << 20;
    let mut archive = open(File::open(path).ok()?);
    for entry in archive.entries().ok()? {
        let entry = entry.ok()?;
        if place_in_chart(&entry.path().ok()?).is_some_and(|(_, path)| path == *"Chart.yaml") {
            let content = platform::read_stream_limited(entry, LARGEST_METADATA).ok()?;
            return manifest::read_value(&content);
        }
    }
    None
}

/// Opens a gzipped archive. The stream itself is limited too, because headers can be of any length.
fn open(compressed: impl Read) -> tar::Archive<impl Read> {
    tar::Archive::new(GzDecoder::new(compressed).take(MAX_INPUT_BYTES as u64 + (1 << 20)))
}

/// Splits an entry's path into its top folder and the rest. `None` if it would leave the chart.
fn place_in_chart(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let mut parts = path.components();
    let top = PathBuf::from(parts.next()?.as_os_str());
    let inside = parts.as_path().to_owned();
    parts
        .all(|part| matches!(part, Component::Normal(_)))
        .then_some((top, inside))
}
