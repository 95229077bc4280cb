//! Turns edits into the smallest byte replacements that make them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::{Map, Value};

use super::edit::descend;
use super::layout::Layout;
use super::splice_mapping::{self, MappingChanges};
use super::tree::{Entry, KeyIndex, Kind, Node};
use super::{Action, Edit, Step, emit};

/// A range of bytes, and the text that replaces it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    /// Replaces `range` with `text`. An empty range inserts, and empty text deletes.
    pub fn new(range: Range<usize>, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { range, text }
    }
}

/// `text` after the splices; `None` if they overlap or are out of order.
pub fn apply(text: &str, splices: &[Splice]) -> Option<String> {
    let mut edited = String::with_capacity(text.len());
    let mut copied = 0;
    for splice in splices {
        edited.push_str(text.get(copied..splice.range.start)?);
        edited.push_str(&splice.text);
        copied = splice.range.end;
    }
    edited.push_str(text.get(copied..)?);
    Some(edited)
}

/// The same splices, with a bare `#` for removed lines that a comment or a blank line follows.
/// Without it, a block scalar above them would take those in.
pub fn with_comment_markers(text: &str, splices: &[Splice]) -> Vec<Splice> {
    let layout = Layout(text);
    let mut marked = splices.to_vec();
    for Splice { range, text: new } in &mut marked {
        let Some(removed) = text.get(range.clone()) else {
            continue;
        };
        let below = text[range.end..layout.line_end(range.end)].trim_start();
        let takes_whole_lines =
            layout.line_start(range.start) == range.start && removed.ends_with('\n');
        if new.is_empty() && takes_whole_lines && (below.is_empty() || below.starts_with('#')) {
            let indentation = &removed[..removed.len() - removed.trim_start_matches(' ').len()];
            *new = format!("{indentation}#{}", layout.line_break_at(range.start));
        }
    }
    marked
}

/// The splices for `edits`, in order, following aliases and merges to where a field is written.
pub fn plan(text: &str, root: &Node, edits: &[Edit]) -> Option<Vec<Splice>> {
    let mut planner = Planner {
        text,
        keys: KeyIndex::default(),
        splices: Vec::new(),
        mappings: BTreeMap::new(),
        replacements: BTreeMap::new(),
    };
    for edit in edits {
        planner.edit(root, edit.path.steps(), &edit.action)?;
    }
    for (entry, flow, value) in std::mem::take(&mut planner.replacements).into_values() {
        planner.replace(entry, flow, &value)?;
    }
    let mut splices = planner.splices;
    for changes in planner.mappings.into_values() {
        splices.extend(splice_mapping::plan(Layout(text), &changes)?);
    }
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    splices.dedup();
    Some(splices)
}

struct Planner<'a> {
    text: &'a str,
    keys: KeyIndex,
    splices: Vec<Splice>,
    mappings: BTreeMap<(usize, usize), MappingChanges<'a>>,
    /// New values for entries, by the offset of the key.
    replacements: BTreeMap<usize, (&'a Entry, bool, Value)>,
}

impl<'a> Planner<'a> {
    fn edit(&mut self, node: &'a Node, steps: &[Step], action: &Action) -> Option<()> {
        let node = node.resolved();
        let (key, rest) = match (steps.split_first(), &node.kind, action) {
            (Some((Step::Key(key), rest)), ..) => (key, rest),
            (Some((Step::Index(index), rest)), Kind::Sequence { items, flow }, _) => {
                let item = items.get(*index)?;
                let (Action::Set(value), []) = (action, rest) else {
                    return self.edit(item, rest, action);
                };
                let spell = if *flow { emit::flow } else { emit::inline };
                self.splice(item.span.clone(), spell(value));
                return Some(());
            }
            (None, Kind::Sequence { items, flow }, Action::Prepend(new)) => {
                return self.prepend(items.first()?, *flow, new);
            }
            _ => return None,
        };
        let definitions = self.keys.definitions_of(node, key);
        match (definitions.last(), action) {
            (None, Action::Set(value)) => {
                *descend(&mut self.changes_to(node).added, steps)? = value.clone()
            }
            (None, _) => {}
            (Some(&(mapping, _, entry)), Action::Set(value))
                if rest.is_empty() || entry.value.is_null() =>
            {
                let flow = matches!(mapping.kind, Kind::Mapping { flow: true, .. });
                let slot = self.replacements.entry(entry.key.start);
                let (_, _, replacement) = slot.or_insert((entry, flow, Value::Null));
                *descend(replacement, rest)? = value.clone();
            }
            // Remove every duplicate, or an earlier one would take effect.
            (_, Action::Remove) if rest.is_empty() => {
                for (mapping, index, _) in definitions {
                    self.changes_to(mapping).removed.insert(index);
                }
            }
            (_, Action::Rename(name)) if rest.is_empty() => {
                for (_, _, entry) in definitions {
                    let renamed = self.text.get(entry.key.clone())?.replace(key, name);
                    self.splice(entry.key.clone(), renamed);
                }
            }
            (Some((_, _, entry)), _) => self.edit(&entry.value, rest, action)?,
        }
        Some(())
    }

    fn changes_to(&mut self, mapping: &'a Node) -> &mut MappingChanges<'a> {
        self.mappings
            .entry((mapping.span.start, mapping.span.end))
            .or_insert_with(|| MappingChanges {
                mapping,
                removed: BTreeSet::new(),
                added: Value::Object(Map::new()),
            })
    }

    fn splice(&mut self, range: Range<usize>, text: String) {
        self.splices.push(Splice { range, text });
    }

    fn replace(&mut self, entry: &Entry, flow: bool, value: &Value) -> Option<()> {
        let old = &entry.value;
        let quoted = flow || matches!(old.kind, Kind::Scalar { quoted: true, .. });
        let new = if quoted {
            emit::flow(value)
        } else {
            emit::inline(value)
        };
        let layout = Layout(self.text);
        if !old.span.is_empty() && !old.is_block() && !layout.starts_line(old.span.start) {
            self.splice(old.span.clone(), new);
            return Some(());
        }
        let after_colon = entry.key.end + self.text.get(entry.key.end..)?.find(':')? + 1;
        let gap = after_colon..old.span.start.max(after_colon);
        if old.span.is_empty() {
            self.splice(after_colon..after_colon, format!(" {new}"));
        } else if !layout.has_comment(&gap) {
            self.splice(after_colon..old.span.end, format!(" {new}"));
        } else if old.is_block() {
            self.splice(after_colon..after_colon, format!(" {new}"));
            self.splice(layout.whole_lines(&old.span), String::new());
        } else {
            self.splice(old.span.clone(), new);
        }
        Some(())
    }

    fn prepend(&mut self, first: &Node, flow: bool, items: &[Value]) -> Option<()> {
        let (at, text) = if flow {
            let text = items.iter().map(|item| emit::flow(item) + ", ").collect();
            (first.span.start, text)
        } else {
            let dash = self.text.get(..first.span.start)?.rfind('-')?;
            let separator = Layout(self.text).separator_at(dash);
            let mut text = String::new();
            for item in items.iter().filter_map(Value::as_object) {
                let entries = emit::block(item, &format!("{separator}  "));
                text += &format!("- {entries}{separator}");
            }
            (dash, text)
        };
        self.splice(at..at, text);
        Some(())
    }
}
