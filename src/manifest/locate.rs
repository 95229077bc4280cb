//! Finds the line and column of a field.

use std::collections::HashMap;

use super::tree::{Entry, KeyIndex, Kind, Tree};
use super::{FieldPath, Manifest, Origin, Step, split, syntax};

/// The offset at which each line starts.
pub(super) struct Lines(Vec<usize>);

impl Lines {
    /// Indexes the lines of `text`.
    pub fn of(text: &[u8]) -> Self {
        let later = memchr::memchr_iter(b'\n', text).map(|newline| newline + 1);
        Self([0].into_iter().chain(later).collect())
    }

    /// The line and column of `offset`, counted from one.
    pub fn at(&self, text: &[u8], offset: usize) -> (usize, usize) {
        /// Counting characters on a whole file of minified JSON, per finding, would be quadratic.
        const LONGEST_COUNTED: usize = 4096;
        let line = self.0.partition_point(|&start| start <= offset);
        let before = &text[self.0[line - 1]..offset];
        let column = match before.len() {
            0..LONGEST_COUNTED => String::from_utf8_lossy(before)
                .trim_start_matches('\u{feff}')
                .chars()
                .count(),
            bytes => bytes,
        };
        (line, column + 1)
    }
}

/// Where a key is written.
pub struct Position<'a> {
    /// Within the document.
    pub offset: usize,
    pub line: usize,
    pub column: usize,
    pub key: &'a str,
    /// What stands between the key and its colon.
    pub padding: &'a str,
    /// The value as written, if it is a scalar.
    pub scalar: Option<&'a str>,
}

/// Finds where fields are written in a manifest, parsing each document at most once.
pub struct Locator<'a> {
    manifest: &'a Manifest,
    lines: Lines,
    trees: HashMap<usize, Option<(&'a str, Tree)>>,
    keys: KeyIndex,
}

impl<'a> Locator<'a> {
    /// Indexes the manifest's lines. Documents are parsed when they are first asked about.
    pub fn new(manifest: &'a Manifest) -> Self {
        Self {
            manifest,
            lines: Lines::of(&manifest.text),
            trees: HashMap::new(),
            keys: KeyIndex::default(),
        }
    }

    /// The field at `path`, or the nearest key above it that exists.
    pub fn find(&mut self, origin: &Origin, path: &FieldPath) -> Option<Position<'a>> {
        let range = self.manifest.documents.get(origin.document)?.clone();
        let bytes = &self.manifest.text[range.clone()];
        let (text, tree) = self
            .trees
            .entry(origin.document)
            .or_insert_with(|| parse(bytes))
            .as_ref()?;
        let text: &'a str = text;
        let entry = nearest_entry(tree, &mut self.keys, &origin.path.join(path))?;

        let padding = split::leading_blanks(&bytes[entry.key.end..]);
        let scalar = match entry.value.kind {
            Kind::Scalar { .. } | Kind::Alias(_) => text.get(entry.value.span.clone()),
            _ => None,
        };
        let (line, column) = self
            .lines
            .at(&self.manifest.text, range.start + entry.key.start);
        Some(Position {
            offset: entry.key.start,
            line,
            column,
            key: text.get(entry.key.clone())?,
            padding: text.get(entry.key.end..entry.key.end + padding)?,
            scalar,
        })
    }
}

fn parse(document: &[u8]) -> Option<(&str, Tree)> {
    let text = str::from_utf8(document).ok()?;
    Some((text, syntax::parse_alone(text)?))
}

fn nearest_entry<'t>(tree: &'t Tree, keys: &mut KeyIndex, path: &FieldPath) -> Option<&'t Entry> {
    let mut node = tree.root.as_ref();
    let mut nearest = None;
    for step in path.steps() {
        let next = match (step, &node.resolved().kind) {
            (Step::Index(index), Kind::Sequence { items, .. }) => items.get(*index),
            (Step::Index(_), _) => None,
            (Step::Key(key), _) => {
                let Some((_, _, entry)) = keys.definitions_of(node, key).pop() else {
                    break;
                };
                nearest = Some(entry);
                Some(&entry.value)
            }
        };
        let Some(next) = next else { break };
        node = next;
    }
    nearest
}
