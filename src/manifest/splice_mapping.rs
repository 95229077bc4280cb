//! Adds entries to a mapping and removes them, leaving the lines and comments around them alone.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::{Map, Value};

use super::emit;
use super::layout::Layout;
use super::splice::Splice;
use super::tree::{Kind, Node};

/// Entries that leave or join one mapping. They share its commas and indentation, so they are
/// spliced together.
pub struct MappingChanges<'a> {
    pub mapping: &'a Node,
    pub removed: BTreeSet<usize>,
    pub added: Value,
}

/// The splices that make `changes`, in the mapping's own block or flow style.
pub fn plan(layout: Layout, changes: &MappingChanges) -> Option<Vec<Splice>> {
    let Kind::Mapping { entries, flow } = &changes.mapping.kind else {
        return None;
    };
    let mapping = Mapping {
        layout,
        spans: entries.iter().map(|it| layout.entry_span(it)).collect(),
        kept: (0..entries.len())
            .filter(|index| !changes.removed.contains(index))
            .collect(),
        removed: &changes.removed,
        added: changes.added.as_object()?,
    };
    if *flow {
        mapping.change_flow(changes.mapping.span.end.checked_sub(1)?)
    } else {
        mapping.change_block()
    }
}

struct Mapping<'a> {
    layout: Layout<'a>,
    spans: Vec<Range<usize>>,
    kept: Vec<usize>,
    removed: &'a BTreeSet<usize>,
    added: &'a Map<String, Value>,
}

impl Mapping<'_> {
    fn change_block(&self) -> Option<Vec<Splice>> {
        let (layout, spans) = (self.layout, &self.spans);
        let first = spans.first()?;
        let mut splices = Vec::new();
        // The entries before this one are dealt with; the others go with their whole lines.
        let mut next = 0;
        match self.kept.first() {
            None => {
                let text = if self.added.is_empty() {
                    "{}".to_owned()
                } else {
                    emit::block(self.added, &layout.separator_at(first.start))
                };
                splices.push(Splice::new(first.clone(), text));
                next = 1;
            }
            Some(&first_kept) => {
                // The first key may share its line with a dash, which must stay.
                if first_kept > 0 && !layout.starts_line(first.start) {
                    if (1..=first_kept).all(|index| self.follows_directly(index)) {
                        splices.push(Splice::new(first.start..spans[first_kept].start, ""));
                        next = first_kept;
                    } else {
                        splices.push(Splice::new(layout.with_spaces_before(first), ""));
                        next = 1;
                    }
                }
                if !self.added.is_empty() {
                    splices.push(self.add_beside(&spans[first_kept]));
                }
            }
        }
        for &index in self.removed.range(next..) {
            splices.push(Splice::new(layout.whole_lines(&spans[index]), ""));
        }
        Some(splices)
    }

    /// Whether no other line stands between an entry and the one before it.
    fn follows_directly(&self, index: usize) -> bool {
        let (before, entry) = (&self.spans[index - 1], &self.spans[index]);
        self.layout.line_end(before.end) == self.layout.line_start(entry.start)
    }

    /// Adds the new entries before `entry`, or after it if it has a dash or a comment above it.
    fn add_beside(&self, entry: &Range<usize>) -> Splice {
        let layout = self.layout;
        let separator = layout.separator_at(entry.start);
        let new = emit::block(self.added, &separator);
        let is_attached = !layout.starts_line(entry.start) || layout.follows_comment(entry.start);
        match layout.end_of_only_line(entry) {
            Some(end) if is_attached => Splice::new(end..end, separator + &new),
            _ => Splice::new(entry.start..entry.start, new + &separator),
        }
    }

    fn change_flow(&self, brace: usize) -> Option<Vec<Splice>> {
        let spans = &self.spans;
        let mut splices = Vec::new();
        if !self.added.is_empty() {
            let new = emit::flow_entries(self.added);
            splices.push(match self.kept.first() {
                Some(&index) => Splice::new(spans[index].start..spans[index].start, new + ", "),
                None => {
                    let at = spans.first().map_or(brace, |first| first.start);
                    Splice::new(at..at, new)
                }
            });
        }
        let mut gaps = Vec::new();
        for (index, span) in spans.iter().enumerate() {
            let next = spans.get(index + 1).map_or(brace, |next| next.start);
            gaps.push(span.end..next.max(span.end));
        }
        let has_comments = gaps.iter().any(|gap| self.layout.has_comment(gap));
        for &index in self.removed {
            let span = &spans[index];
            if has_comments {
                splices.extend(self.remove_with_comma(span, &gaps[index]));
            } else if self.kept.last().is_some_and(|&last| last < index) {
                splices.push(Splice::new(spans[index - 1].end..span.end, ""));
            } else {
                splices.push(Splice::new(span.start..gaps[index].end, ""));
            }
        }
        Some(splices)
    }

    /// Removes an entry and its comma from a flow mapping with comments. That may leave a trailing
    /// comma, which YAML allows; JSON has no comments, and never gets here.
    fn remove_with_comma(&self, entry: &Range<usize>, gap: &Range<usize>) -> Vec<Splice> {
        let layout = self.layout;
        let mut range = entry.clone();
        let mut splices = Vec::new();
        match layout.comma_in(gap) {
            Some(comma) if comma < layout.line_end(entry.end) => range.end = comma + 1,
            Some(comma) => splices.push(Splice::new(comma..comma + 1, "")),
            None => {}
        }
        let has_own_lines =
            layout.starts_line(range.start) && layout.line_end(range.end) <= gap.end;
        if has_own_lines && self.added.is_empty() {
            range = layout.whole_lines(&range);
        }
        splices.push(Splice::new(range, ""));
        splices
    }
}
