//! Turns edits into the smallest byte replacements that make them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::{Map, Value};

use super::edit::descend;
use super::tree::{Entry, Kind, Node};
use super::{Action, Edit, Step, emit};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

/// `None` when splices overlap.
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

/// The splices for `edits`, in order, following aliases and merges to where a field is written.
pub fn plan(text: &str, root: &Node, edits: &[Edit]) -> Option<Vec<Splice>> {
    let mut planner = Planner {
        text,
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
    for changes in std::mem::take(&mut planner.mappings).into_values() {
        planner.change_mapping(&changes)?;
    }
    planner
        .splices
        .sort_by_key(|splice| (splice.range.start, splice.range.end));
    planner.splices.dedup();
    Some(planner.splices)
}

/// Entries that leave or join one mapping. They share its commas and indentation, so they are spliced together.
struct MappingChanges<'a> {
    mapping: &'a Node,
    removed: BTreeSet<usize>,
    added: Value,
}

struct Planner<'a> {
    text: &'a str,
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
                return match action {
                    Action::Set(value) if rest.is_empty() => {
                        self.splice(
                            item.span.clone(),
                            if *flow {
                                emit::flow(value)
                            } else {
                                emit::inline(value)
                            },
                        );
                        Some(())
                    }
                    _ => self.edit(item, rest, action),
                };
            }
            (None, Kind::Sequence { items, flow }, Action::Prepend(new)) => {
                return self.prepend(items.first()?, *flow, new);
            }
            _ => return None,
        };
        let mut definitions = node.definitions();
        definitions.retain(|(_, _, entry)| entry.name == *key);
        match (definitions.last(), action) {
            (None, Action::Set(value)) => {
                *descend(&mut self.changes_to(node).added, steps)? = value.clone()
            }
            (None, _) => {}
            (Some(&(mapping, _, entry)), Action::Set(value))
                if rest.is_empty() || is_null(&entry.value) =>
            {
                let flow = matches!(mapping.kind, Kind::Mapping { flow: true, .. });
                let (_, _, replacement) =
                    self.replacements
                        .entry(entry.key.start)
                        .or_insert((entry, flow, Value::Null));
                *descend(replacement, rest)? = value.clone();
            }
            // Every duplicate goes, or an earlier one would take effect.
            (_, Action::Remove) if rest.is_empty() => {
                for (mapping, index, _) in definitions {
                    self.changes_to(mapping).removed.insert(index);
                }
            }
            (_, Action::Rename(name)) if rest.is_empty() => {
                for (_, _, entry) in definitions {
                    self.splice(
                        entry.key.clone(),
                        self.text.get(entry.key.clone())?.replace(key, name),
                    );
                }
            }
            (Some((_, _, entry)), _) => self.edit(&entry.value, rest, action)?,
        }
        Some(())
    }

    fn changes_to(&mut self, mapping: &'a Node) -> &mut MappingChanges<'a> {
        let new = || MappingChanges {
            mapping,
            removed: BTreeSet::new(),
            added: Value::Object(Map::new()),
        };
        self.mappings
            .entry((mapping.span.start, mapping.span.end))
            .or_insert_with(new)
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
        if old.span.is_empty()
            || matches!(
                old.kind,
                Kind::Mapping { flow: false, .. } | Kind::Sequence { flow: false, .. }
            )
            || self.starts_line(old.span.start)
        {
            let after_colon = entry.key.end + self.text.get(entry.key.end..)?.find(':')? + 1;
            let end = if old.span.is_empty() {
                after_colon
            } else {
                old.span.end
            };
            self.splice(after_colon..end, format!(" {new}"));
        } else {
            self.splice(old.span.clone(), new);
        }
        Some(())
    }

    fn prepend(&mut self, first: &Node, flow: bool, items: &[Value]) -> Option<()> {
        let (at, text) = if flow {
            (
                first.span.start,
                items.iter().map(|item| emit::flow(item) + ", ").collect(),
            )
        } else {
            let dash = self.text.get(..first.span.start)?.rfind('-')?;
            let separator = self.separator_at(dash);
            let block = |item: &Map<_, _>| {
                format!(
                    "- {}{separator}",
                    emit::block(item, &format!("{separator}  "))
                )
            };
            (
                dash,
                items
                    .iter()
                    .filter_map(Value::as_object)
                    .map(block)
                    .collect(),
            )
        };
        self.splice(at..at, text);
        Some(())
    }

    fn change_mapping(&mut self, changes: &MappingChanges) -> Option<()> {
        let Kind::Mapping { entries, flow } = &changes.mapping.kind else {
            return None;
        };
        let added = changes.added.as_object()?;
        let spans: Vec<_> = entries.iter().map(|entry| self.entry_span(entry)).collect();
        let kept: Vec<_> = (0..spans.len())
            .filter(|index| !changes.removed.contains(index))
            .collect();

        let (Some(&first_kept), Some(&last_kept)) = (kept.first(), kept.last()) else {
            let range = match (*flow, spans.first(), spans.last()) {
                (false, Some(first), Some(last)) => first.start..last.end,
                (_, first, _) => {
                    let brace = changes.mapping.span.end.checked_sub(1)?;
                    first.map_or(brace, |first| first.start)..brace
                }
            };
            let text = if added.is_empty() && !flow {
                "{}".to_owned()
            } else {
                self.spell(added, *flow, range.start)
            };
            self.splice(range, text);
            return Some(());
        };

        if !added.is_empty() {
            let at = spans[first_kept].start;
            let separator = if *flow {
                ", ".to_owned()
            } else {
                self.separator_at(at)
            };
            self.splice(at..at, self.spell(added, *flow, at) + &separator);
        }
        // The first key may share its line with a dash or a brace, which must stay.
        let shares_line = *flow || !self.starts_line(spans[0].start);
        for &index in &changes.removed {
            let range = if *flow && index > last_kept {
                spans[index - 1].end..spans[index].end
            } else if *flow || shares_line && index < first_kept {
                spans[index].start..spans[index + 1].start
            } else {
                self.line_start(spans[index].start)..self.line_end(spans[index].end)
            };
            self.splice(range, String::new());
        }
        Some(())
    }

    fn spell(&self, entries: &Map<String, Value>, flow: bool, at: usize) -> String {
        if !flow {
            return emit::block(entries, &self.separator_at(at));
        }
        let entry = |(key, value): (&String, &Value)| {
            format!(
                "{}: {}",
                emit::flow(&key.as_str().into()),
                emit::flow(value)
            )
        };
        entries.iter().map(entry).collect::<Vec<_>>().join(", ")
    }

    /// From the key, or the `?` before it, to the end of the value.
    fn entry_span(&self, entry: &Entry) -> Range<usize> {
        let before = self.text.get(..entry.key.start).unwrap_or_default();
        let explicit = before
            .strip_suffix(' ')
            .and_then(|before| before.trim_end_matches(' ').strip_suffix('?'));
        explicit.map_or(entry.key.start, str::len)..entry.value.span.end.max(entry.key.end)
    }

    fn line_start(&self, offset: usize) -> usize {
        memchr::memrchr(b'\n', &self.text.as_bytes()[..offset]).map_or(0, |newline| newline + 1)
    }

    fn line_end(&self, offset: usize) -> usize {
        memchr::memchr(b'\n', &self.text.as_bytes()[offset..])
            .map_or(self.text.len(), |newline| offset + newline + 1)
    }

    fn starts_line(&self, offset: usize) -> bool {
        self.text.as_bytes()[..offset]
            .iter()
            .rfind(|&&byte| byte != b' ')
            .is_none_or(|&byte| byte == b'\n')
    }

    /// The line break in use at `offset`, then spaces up to its column.
    fn separator_at(&self, offset: usize) -> String {
        let bytes = self.text.as_bytes();
        let crlf = memchr::memrchr(b'\n', &bytes[..self.line_end(offset)])
            .is_some_and(|end| bytes[..end].ends_with(b"\r"));
        format!(
            "{}{}",
            if crlf { "\r\n" } else { "\n" },
            " ".repeat(offset - self.line_start(offset))
        )
    }
}

fn is_null(node: &Node) -> bool {
    matches!(
        node.resolved().kind,
        Kind::Scalar {
            value: Value::Null,
            ..
        }
    )
}
