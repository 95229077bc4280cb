//! Reads a document, skipping the `versions` of a CRD.
//!
//! Schemas are most of the bytes in a large chart and caulk needs none of them.

use std::ops::Range;

use memchr::memmem;
use serde_json::Value;

use super::syntax::{self, AliasBudget, Failure, Node};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Schemas {
    Skip,
    /// Gives the same objects, and also notices a syntax error inside a schema.
    Parse,
}

pub fn read(document: &[u8], schemas: Schemas, budget: &mut AliasBudget) -> Result<Value, Failure> {
    let skipped = match schemas {
        Schemas::Skip => read_without_versions(document),
        Schemas::Parse => None,
    };
    let mut value = match skipped {
        Some(value) => value,
        None => {
            let text = str::from_utf8(document).map_err(|error| Failure::Syntax {
                offset: error.valid_up_to(),
                problem: "found bytes that are not UTF-8",
            })?;
            syntax::parse(text, budget)?.root.to_value()
        }
    };
    if value["kind"] == "CustomResourceDefinition"
        && let Some(Value::Object(spec)) = value.get_mut("spec")
    {
        spec.shift_remove("versions");
    }
    Ok(value)
}

/// The block is found by indentation alone, so any doubt means a full parse.
fn read_without_versions(document: &[u8]) -> Option<Value> {
    let (key, block) = find_versions(document)?;
    let rest = [&document[..block.start], &document[block.end..]].concat();
    let tree = syntax::parse(str::from_utf8(&rest).ok()?, &mut AliasBudget::default()).ok()?;
    let (_, spec) = child(&tree.root, "spec")?;
    let (found_at, versions) = child(spec, "versions")?;
    let value = tree.root.to_value();
    let certain = !tree.has_anchors && found_at == key && versions.span.is_empty();
    (certain && value["kind"] == "CustomResourceDefinition").then_some(value)
}

fn child<'a>(node: &'a Node, name: &str) -> Option<(usize, &'a Node)> {
    let (_, _, entry) = node.definitions().into_iter().rfind(|(_, _, entry)| entry.name == name)?;
    Some((entry.key.start, &entry.value))
}

/// The offset of the `versions` key, and the lines under it.
fn find_versions(document: &[u8]) -> Option<(usize, Range<usize>)> {
    memmem::find(document, b"CustomResourceDefinition")?;
    let spec = memmem::find(document, b"\nspec:")? + 1;
    let mut lines = content_lines(document, spec).skip(1).peekable();
    let depth = lines.peek()?.indent;
    let key = lines.find(|line| line.indent == depth && line.content == b"versions:")?;

    let mut last = key;
    while let Some(line) =
        lines.next_if(|line| line.indent > depth || line.indent == depth && line.content.starts_with(b"- "))
    {
        last = line;
    }
    let end = lines.peek().map_or(document.len(), |line| line.start);
    // Go lets a quoted or flow value run on at any indentation.
    let runs_on = lines.peek().is_some_and(|next| !is_plain_entry(next.content))
        || leaves_quote_open(last.content) && end < document.len();
    (!runs_on).then_some((key.start + depth, key.end..end))
}

fn is_plain_entry(line: &[u8]) -> bool {
    let key = line.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    key > 0 && line.get(key) == Some(&b':') && !leaves_quote_open(line)
}

fn leaves_quote_open(line: &[u8]) -> bool {
    [b'"', b'\''].into_iter().any(|quote| memchr::memchr_iter(quote, line).count() % 2 == 1)
}

#[derive(Clone, Copy)]
struct Line<'a> {
    start: usize,
    end: usize,
    indent: usize,
    content: &'a [u8],
}

/// The lines from `start` that are neither blank nor comments.
fn content_lines(document: &[u8], mut start: usize) -> impl Iterator<Item = Line<'_>> {
    std::iter::from_fn(move || {
        let rest = document.get(start..).filter(|rest| !rest.is_empty())?;
        let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1);
        let indent = rest.iter().take_while(|&&byte| byte == b' ').count();
        let line = Line { start, end: start + length, indent, content: rest[indent..length].trim_ascii_end() };
        start = line.end;
        Some(line)
    })
    .filter(|line| !matches!(line.content.first(), None | Some(b'#')))
}
