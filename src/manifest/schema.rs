//! Reads a CRD, skipping its `versions`.
//!
//! Schemas are most of the bytes in a large chart and caulk needs none of them.

use std::ops::Range;

use memchr::memmem;
use serde_json::Value;

use super::lines::{Line, content_lines, line_at};
use super::syntax::{self, AliasBudget};
use super::tree::KeyIndex;

/// Whether the OpenAPI schemas in CRDs are parsed, or skipped for speed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Schemas {
    Skip,
    /// Gives the same objects, and also notices a syntax error inside a schema.
    Parse,
}

/// The value of a CRD, with only the name of each version. The block is found by indentation alone,
/// so any doubt gives `None`, which means a full parse.
pub fn read_without_versions(document: &[u8]) -> Option<Value> {
    let (key, block) = find_versions(document)?;
    let rest = [&document[..block.start], &document[block.end..]].concat();
    let tree = syntax::parse_alone(str::from_utf8(&rest).ok()?)?;
    let mut keys = KeyIndex::default();
    let (_, _, spec) = keys.definitions_of(&tree.root, "spec").pop()?;
    let (_, _, entry) = keys.definitions_of(&spec.value, "versions").pop()?;
    let mut value = tree.root.to_value();
    let is_certain =
        tree.anchors.is_empty() && entry.key.start == key && entry.value.span.is_empty();
    if !is_certain || value["kind"] != "CustomResourceDefinition" {
        return None;
    }
    if let Some(versions) = outline(&document[block]) {
        value["spec"]["versions"] = versions.into();
    }
    Some(value)
}

/// Each item of a block sequence, with its name if that is plain to see. `None` if a line could
/// be anything but an item or part of one.
fn outline(block: &[u8]) -> Option<Vec<Value>> {
    const DASH: &[u8] = b"- ";
    let depth = content_lines(block, 0).next()?.indent;
    let mut items = Vec::new();
    for line in lines_up_to_depth(block, 0, depth + DASH.len()) {
        let mut entry = line.content;
        if line.indent == depth && (entry == b"-" || entry.starts_with(DASH)) {
            items.push(Value::Null);
            entry = entry.get(DASH.len()..).unwrap_or_default();
        } else if line.indent <= depth {
            return None;
        }
        if entry.starts_with(b"name:") {
            *items.last_mut()? = syntax::read(entry, &mut AliasBudget::default()).ok()?;
        }
    }
    Some(items)
}

/// The lines from `start` on that have content and are indented by at most `depth`.
fn lines_up_to_depth(text: &[u8], start: usize, depth: usize) -> impl Iterator<Item = Line<'_>> {
    // Nearly every line is deeper, which its first bytes show.
    let deeper = vec![b' '; depth + 1];
    let later = memchr::memchr_iter(b'\n', &text[start..]).map(move |newline| start + newline + 1);
    std::iter::once(start)
        .chain(later)
        .filter(move |&start| !text[start..].starts_with(&deeper))
        .filter_map(|start| line_at(text, start))
        .filter(Line::has_content)
}

/// The offset of the `versions` key, and the lines under it.
fn find_versions(document: &[u8]) -> Option<(usize, Range<usize>)> {
    memmem::find(document, b"CustomResourceDefinition")?;
    let spec = memmem::find(document, b"\nspec:")? + 1;
    let mut lines = content_lines(document, spec).skip(1).peekable();
    let depth = lines.peek()?.indent;
    let key = lines.find(|line| line.indent == depth && line.content == b"versions:")?;

    let next = lines_up_to_depth(document, key.end, depth)
        .find(|line| !(line.indent == depth && line.content.starts_with(b"- ")));
    let block = key.end..next.map_or(document.len(), |line| line.start);

    // Go lets a quoted or flow value run on at any indentation.
    let last = document[block.clone()]
        .rsplit(|&byte| byte == b'\n')
        .find(|line| !line.trim_ascii().is_empty());
    let runs_on = next
        .is_some_and(|next| !is_plain_entry(next.content) || last.is_some_and(leaves_quote_open));
    (!runs_on).then_some((key.start + depth, block))
}

fn is_plain_entry(line: &[u8]) -> bool {
    let key_end = line.iter().position(|byte| !byte.is_ascii_alphanumeric());
    key_end.is_some_and(|end| end > 0 && line[end] == b':') && !leaves_quote_open(line)
}

fn leaves_quote_open(line: &[u8]) -> bool {
    [b'"', b'\'']
        .into_iter()
        .any(|quote| memchr::memchr_iter(quote, line).count() % 2 == 1)
}
