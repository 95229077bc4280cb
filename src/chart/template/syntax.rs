//! Splits a template into its actions, and nests them in branches.

use std::collections::HashMap;
use std::ops;

use ActionKind::{Assignment, Comment, Define, Else, End, If, Output, Range, With};

/// Far deeper than any chart nests, and shallow enough to walk for each line.
const MAX_NESTING: usize = 64;

/// What an action does, by its keyword.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ActionKind {
    If,
    With,
    Range,
    Define,
    /// Without a condition. `else if` and `else with` count as `if` and `with`.
    Else,
    End,
    Comment,
    Assignment,
    Output,
}

/// One `{{ }}` of a template.
pub struct Action<'a> {
    pub kind: ActionKind,
    /// With the braces.
    pub span: ops::Range<usize>,
    /// What follows the keyword, or the variable that is assigned.
    pub pipeline: &'a str,
    /// The branch that holds the text after this action.
    branch_after: Option<usize>,
}

/// The body of an `if`, `else`, `with`, `range` or `define`. Numbers index actions and branches.
pub struct Branch {
    pub opener: usize,
    pub closer: usize,
    parent: Option<usize>,
    /// The branch that this one is the `else` of.
    earlier: Option<usize>,
}

/// A Go template, split into actions and branches.
pub struct Template<'a> {
    pub text: &'a str,
    pub actions: Vec<Action<'a>>,
    pub branches: Vec<Branch>,
    /// The actions that declare each variable. One that is assigned again has none.
    declarations: HashMap<&'a str, Option<Vec<usize>>>,
}

impl<'a> Template<'a> {
    /// Parses `text`. `None` when an action or a branch is left open.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut template = Self {
            text,
            actions: Vec::new(),
            branches: Vec::new(),
            declarations: HashMap::new(),
        };
        let (mut at, mut current) = (0, None);
        while let Some(distance) = text[at..].find("{{") {
            let start = at + distance;
            at = action_end(text, start)?;
            current = template.add_action(start..at, current)?;
            if template.lineage(current).count() > MAX_NESTING {
                return None;
            }
        }
        current.is_none().then_some(template)
    }

    /// Records the action at `span`, and returns the branch that is open after it.
    fn add_action(
        &mut self,
        span: ops::Range<usize>,
        open: Option<usize>,
    ) -> Option<Option<usize>> {
        let index = self.actions.len();
        let body = action_body(&self.text[span.clone()]);
        let (is_else, body) = match split_keyword(body) {
            ("else", rest) => (true, rest),
            _ => (false, body),
        };
        let (kind, pipeline) = match split_keyword(body) {
            ("if", rest) => (If, rest),
            ("with", rest) => (With, rest),
            ("range", rest) => (Range, rest),
            ("define" | "block", rest) => (Define, rest),
            ("end", _) => (End, ""),
            _ if is_else => (Else, ""),
            _ if body.starts_with("/*") => (Comment, ""),
            _ => self.assignment_or_output(body, index),
        };
        let (mut current, mut earlier) = (open, None);
        if is_else || kind == End {
            let closed = &mut self.branches[open?];
            closed.closer = index;
            (current, earlier) = (closed.parent, open);
        }
        if matches!(kind, If | With | Range | Define | Else) {
            self.branches.push(Branch {
                opener: index,
                closer: index,
                parent: current,
                earlier,
            });
            current = Some(self.branches.len() - 1);
        }
        self.actions.push(Action {
            kind,
            span,
            pipeline,
            branch_after: current,
        });
        Some(current)
    }

    fn assignment_or_output(&mut self, body: &'a str, index: usize) -> (ActionKind, &'a str) {
        let Some(named) = body.strip_prefix('$') else {
            return (Output, body);
        };
        let (name, rest) = split_keyword(named);
        if let Some(pipeline) = rest.strip_prefix(":=") {
            if let Some(declarations) = self.declarations.entry(name).or_insert(Some(Vec::new())) {
                declarations.push(index);
            }
            (Assignment, pipeline.trim())
        } else if let Some(pipeline) = rest.strip_prefix('=') {
            self.declarations.insert(name, None);
            (Assignment, pipeline.trim())
        } else {
            (Output, body)
        }
    }

    /// The action that gives `$name` the value that it has at `offset`.
    pub fn declaration(&self, name: &str, offset: usize) -> Option<&Action<'a>> {
        let all = self.declarations.get(name)?.as_ref()?;
        let before = all.partition_point(|&index| self.actions[index].span.end <= offset);
        Some(&self.actions[*all[..before].last()?])
    }

    /// The number of the line that holds `offset`, from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    /// How many actions end at or before `offset`.
    fn actions_before(&self, offset: usize) -> usize {
        self.actions
            .partition_point(|action| action.span.end <= offset)
    }

    /// The action that holds `offset`.
    pub fn action_at(&self, offset: usize) -> Option<&Action<'a>> {
        let next = self.actions.get(self.actions_before(offset))?;
        next.span.contains(&offset).then_some(next)
    }

    /// The actions that lie within `range`.
    pub fn actions_in(&self, range: ops::Range<usize>) -> &[Action<'a>] {
        let first = self.actions_before(range.start);
        &self.actions[first..self.actions_before(range.end).max(first)]
    }

    /// The run of plain text that holds `offset`, from one action to the next.
    pub fn text_around(&self, offset: usize) -> ops::Range<usize> {
        let (before, after) = self.actions.split_at(self.actions_before(offset));
        let start = before.last().map_or(0, |action| action.span.end);
        let end = after
            .first()
            .map_or(self.text.len(), |next| next.span.start);
        start..end.max(start)
    }

    /// The branches around `offset`, from the inside out.
    pub fn branches_at(&self, offset: usize) -> impl Iterator<Item = &Branch> {
        let last = self.actions[..self.actions_before(offset)].last();
        self.lineage(last.and_then(|action| action.branch_after))
    }

    fn lineage(&self, innermost: Option<usize>) -> impl Iterator<Item = &Branch> {
        std::iter::successors(innermost, |&index| self.branches[index].parent)
            .map(|index| &self.branches[index])
    }

    /// The branches whose conditions must all have failed for `branch` to run.
    pub fn branches_before(&self, branch: &Branch) -> impl Iterator<Item = &Branch> {
        std::iter::successors(branch.earlier, |&index| self.branches[index].earlier)
            .map(|index| &self.branches[index])
    }

    /// The action that opens `branch`.
    pub fn opener(&self, branch: &Branch) -> &Action<'a> {
        &self.actions[branch.opener]
    }

    /// The text between the actions that open and close `branch`.
    pub fn body(&self, branch: &Branch) -> ops::Range<usize> {
        self.opener(branch).span.end..self.actions[branch.closer].span.start
    }

    /// The name of the `define` that holds `offset`.
    pub fn definition_at(&self, offset: usize) -> Option<&'a str> {
        let outermost = self.branches_at(offset).last()?;
        self.opener(outermost).defined_name()
    }

    /// The offsets at which something is written within `range`: text, or an action with output.
    pub fn outputs_in(&self, range: ops::Range<usize>) -> Vec<usize> {
        let (mut offsets, mut at) = (Vec::new(), range.start);
        for action in self.actions_in(range.clone()) {
            if !self.text[at..action.span.start].trim().is_empty() {
                offsets.push(at);
            }
            if action.kind == Output {
                offsets.push(action.span.start);
            }
            at = action.span.end;
        }
        if !self.text[at..range.end].trim().is_empty() {
            offsets.push(at);
        }
        offsets
    }

    /// Every mention of `word` outside actions, provided that each is certain to be written
    /// exactly once whenever the template writes anything.
    pub fn certain_mentions(&self, word: &str) -> Option<Vec<usize>> {
        let outputs = self.outputs_in(0..self.text.len());
        let (first, last) = (*outputs.first()?, *outputs.last()?);
        let mut offsets = Vec::new();
        for (offset, _) in self.text.match_indices(word) {
            if self.action_at(offset).is_some() {
                continue;
            }
            for branch in self.branches_at(offset) {
                // A branch around all output, such as `if .Values.enabled`, must have been entered.
                let body = self.body(branch);
                let may_repeat = matches!(self.opener(branch).kind, Range | Define);
                if may_repeat || !body.contains(&first) || !body.contains(&last) {
                    return None;
                }
            }
            offsets.push(offset);
        }
        Some(offsets)
    }
}

impl<'a> Action<'a> {
    /// The name that a `define` or `block` gives.
    pub fn defined_name(&self) -> Option<&'a str> {
        match self.kind {
            Define => self.pipeline.split(['"', '`']).nth(1),
            _ => None,
        }
    }
}

/// The lines of `text` with their line breaks, each with its offset.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let offset = std::mem::replace(next, *next + line.len());
        Some((offset, line))
    })
}

/// The offset after the `}}` of the action at `start`, passing over strings and comments.
fn action_end(text: &str, start: usize) -> Option<usize> {
    let mut at = start + 2;
    if text[at..].trim_start_matches(['-', ' ']).starts_with("/*") {
        at += text[at..].find("*/")?;
    }
    loop {
        at += text[at..].find(['}', '"', '`', '\''])?;
        if text[at..].starts_with("}}") {
            return Some(at + 2);
        }
        at += if text[at..].starts_with('}') {
            1
        } else {
            quoted_length(&text[at..])?
        };
    }
}

/// The length of the string that `text` starts with, quotes included.
pub fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (quote, mut at) = (*bytes.first()?, 1);
    loop {
        match *bytes.get(at)? {
            byte if byte == quote => return Some(at + 1),
            b'\\' if quote != b'`' => at += 2,
            _ => at += 1,
        }
    }
}

fn action_body(action: &str) -> &str {
    let inside = &action[2..action.len() - 2];
    let inside = inside.strip_prefix('-').unwrap_or(inside);
    inside.strip_suffix('-').unwrap_or(inside).trim()
}

/// The word that `text` starts with, and the rest.
fn split_keyword(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(is_word_letter);
    (&text[..text.len() - rest.len()], rest.trim_start())
}

/// Whether `letter` can be part of a Go identifier.
pub fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

#[cfg(test)]
mod tests {
    use super::Template;

    #[test]
    fn only_text_that_must_be_written_once_is_certain() {
        for (text, count) in [
            ("ca: 1\nb: {{ .Values.ca }}\nca: 2\n", Some(2)),
            (
                "{{/* ca */}}{{ $x := 1 }}{{- if .a }}\nca: 1\n{{ if .b }}b{{ end }}{{ end }}",
                Some(1),
            ),
            ("{{/* {{ end }} */}}{{ \"}}\" }}ca: 1", Some(1)),
            ("a: 1\n{{ if .a }}ca: 1{{ end }}", None),
            ("{{ if .a }}ca: 1{{ else }}{{ toYaml .b }}{{ end }}", None),
            ("{{ range .a }}ca: 1{{ end }}", None),
            ("{{ define \"x\" }}ca: 1{{ end }}", None),
        ] {
            let mentions = Template::parse(text).unwrap().certain_mentions("ca");
            assert_eq!(mentions.map(|offsets| offsets.len()), count, "{text}");
        }
    }

    #[test]
    fn a_damaged_template_is_not_read() {
        for text in [
            "{{ if .a }}",
            "{{ end }}",
            "{{ \"a }}",
            "{{/* }}",
            "{{",
            "{{ else }}",
        ] {
            assert!(Template::parse(text).is_none(), "{text}");
        }
    }
}
