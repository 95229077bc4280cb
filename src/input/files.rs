//! Reads the manifests among a project's YAML and JSON files, and passes over the rest.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Problems, read_manifest};
use crate::manifest::{self, Manifest, Schemas};

/// A smaller file is parsed faster than it is scanned and then parsed.
const LARGE_FILE_BYTES: u64 = 1 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads a file's manifests. `None` if it cannot be read, which is a problem unless it is data.
pub fn read_source(path: &Path, problems: &mut Problems) -> Option<Manifest> {
    let is_large = path
        .metadata()
        .is_ok_and(|own| own.len() > LARGE_FILE_BYTES);
    if is_large && is_only_data(path) {
        tracing::debug!("{} is large and holds no manifest", path.display());
        return None;
    }
    match read_manifest(path, Schemas::Parse) {
        Ok(manifest) => return Some(without_strays(manifest, path, problems)),
        Err(error) if error.is::<manifest::Error>() && is_only_data(path) => {}
        Err(error) => problems.errors.push(format!("{error:#}")),
    }
    None
}

/// Whether no document has an `apiVersion` at its top. Takes little memory, whatever the file.
fn is_only_data(path: &Path) -> bool {
    #[derive(Deserialize)]
    struct Head {
        #[serde(rename = "apiVersion")]
        api_version: Option<IgnoredAny>,
    }
    let (true, Ok(json), Ok(yaml)) = (path.is_file(), File::open(path), File::open(path)) else {
        return false;
    };
    match serde_json::from_reader::<_, Head>(BufReader::new(json)) {
        Ok(head) => head.api_version.is_none(),
        Err(_) => names_api_version(BufReader::new(yaml)).is_ok_and(|found| !found),
    }
}

fn names_api_version(mut reader: impl BufRead) -> io::Result<bool> {
    const LONGEST_LINE: u64 = 64 << 10;
    let (mut line, mut top_indent) = (Vec::new(), None);
    // A document in flow style has its keys anywhere.
    let mut is_flow = false;
    loop {
        line.clear();
        let mut limited = reader.by_ref().take(LONGEST_LINE);
        if limited.read_until(b'\n', &mut line)? == 0 {
            return Ok(false);
        }
        // UTF-16 has a zero beside each letter.
        line.retain(|byte| ![0, 0xFE, 0xFF].contains(byte));
        let mut text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
        if let Some(rest) = text.strip_prefix(b"---") {
            (text, top_indent, is_flow) = (rest, None, false);
        }
        let content = text.trim_ascii_start();
        if content.is_empty() || content.starts_with(b"#") || content.starts_with(b"%") {
            continue;
        }
        let indent = text.len() - content.len();
        is_flow |= top_indent.is_none() && content.starts_with(b"{");
        let is_at_top = indent <= *top_indent.get_or_insert(indent);
        if let Some(column) = memmem::find(content, b"apiVersion")
            && (is_flow || is_at_top && column <= 1)
        {
            return Ok(true);
        }
    }
}

/// Drops what is not for the cluster: kustomize's own files, and syntax errors in other YAML.
fn without_strays(mut manifest: Manifest, path: &Path, problems: &mut Problems) -> Manifest {
    manifest
        .objects
        .retain(|object| object.group() != "kustomize.config.k8s.io");
    if manifest.unreadable.is_empty() {
        return manifest;
    }
    let (mut is_manifest, mut is_template) = (path.is_file() && !is_only_data(path), false);
    for line in manifest.text().split(|byte| b"\r\n".contains(byte)) {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        is_manifest |= line.starts_with(b"apiVersion:")
            || line.starts_with(b"kind:")
            || memmem::find(line, b"\"apiVersion\"").is_some();
        is_template |= has_template_action(line);
    }
    if is_manifest && is_template {
        problems.details.insert(format!(
            "{} looks like a template outside a chart, so parts of it were not checked",
            manifest.file
        ));
    }
    if !is_manifest || is_template {
        manifest.unreadable.clear();
    }
    manifest
}

/// Whether a line, or an unquoted value on it, begins as a template's action or variable does.
fn has_template_action(line: &[u8]) -> bool {
    const LINE_OPENERS: [&[u8]; 5] = [b"{{", b"{%", b"${", b"%{", b"<%"];
    const VALUE_OPENERS: [&[u8]; 5] = [b": {{", b"- {{", b": ${", b": %", b": @"];
    let content = line.trim_ascii_start();
    LINE_OPENERS
        .iter()
        .any(|opener| content.starts_with(opener))
        || VALUE_OPENERS
            .iter()
            .any(|opener| memmem::find(line, opener).is_some())
}
