//! Makes an edit on the template line that wrote the field.
//!
//! A template is not YAML, so this is a guess, which the caller must check by rendering.

use std::ops::Range;

use serde_json::Value;

use super::syntax::Branch;
use super::{ActionKind, Template, TemplateLine, Term, quoted_length};
use crate::manifest::{Action, Layout};

/// A change to the entry on one line of a template.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TemplateEdit {
    pub place: TemplateLine,
    pub action: TemplateAction,
}

/// What to do with an entry in a template.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TemplateAction {
    Change(Action),
    /// Writes the entry only when the option with these keys is set.
    Guard(Vec<String>),
}

/// What to put in place of a range of the template.
type Splice = (Range<usize>, String);

/// The template with `edits` made. `None` when one of them cannot be made in a template.
pub fn edit_template(content: &[u8], edits: &[&TemplateEdit]) -> Option<Vec<u8>> {
    let mut text = str::from_utf8(content).ok()?.to_owned();
    let mut pending = edits.to_vec();
    pending.sort_by_key(|edit| edit.place.offset);
    while !pending.is_empty() {
        text = edit_from_the_end(&text, &mut pending)?;
    }
    Some(text.into_bytes())
}

/// Makes the last edits, as far as they stay apart. The two branches of an `if` share a line,
/// so the earlier one must see what the later one has left.
fn edit_from_the_end(text: &str, pending: &mut Vec<&TemplateEdit>) -> Option<String> {
    let template = Template::parse(text).or_else(|| Template::parse(""))?;
    let (mut pieces, mut untouched) = (Vec::new(), text.len());
    while let Some(edit) = pending.last() {
        let (range, replacement) = splice_for(text, &template, edit)?;
        if range.end > untouched {
            break;
        }
        pieces.push(replacement + &text[range.end..untouched]);
        untouched = range.start;
        pending.pop();
    }
    pieces.push(text[..untouched].to_owned());
    Some(pieces.into_iter().rev().collect())
}

fn splice_for(text: &str, template: &Template, edit: &TemplateEdit) -> Option<Splice> {
    let entry = Entry::at(text, &edit.place)?;
    match &edit.action {
        TemplateAction::Change(Action::Remove) => entry.removal(template),
        TemplateAction::Change(Action::Rename(name)) => Some((entry.key, (*name).to_owned())),
        TemplateAction::Change(Action::Set(value @ (Value::String(_) | Value::Null))) => {
            Some((entry.value, format!(" {value}")))
        }
        TemplateAction::Change(_) => None,
        TemplateAction::Guard(keys) => entry.guarded(template, keys),
    }
}

/// The keys of the one option from which a written value is computed, as in
/// `{{ .Values.tls.ca | b64enc }}`.
pub fn sole_option(written: &str) -> Option<Vec<String>> {
    let template = Template::parse(written)?;
    let [action] = &template.actions[..] else {
        return None;
    };
    let term = Term::parse(action.pipeline);
    let mut inputs = term.parts();
    inputs.retain(|part| !matches!(part, Term::Call(..) | Term::Literal(_)));
    match (action.kind, &inputs[..]) {
        (ActionKind::Output, [input]) => Some(input.values_keys()?.to_vec()),
        _ => None,
    }
}

/// A key and its value in a template.
struct Entry<'a> {
    text: &'a str,
    key: Range<usize>,
    /// From the colon to the end of the value, without a comment.
    value: Range<usize>,
    /// The line of the key, and the deeper lines that continue its value.
    lines: Range<usize>,
}

impl<'a> Entry<'a> {
    fn at(text: &'a str, place: &TemplateLine) -> Option<Self> {
        let key = place.offset..place.offset + place.key.len();
        let value_start = key.end + text.get(key.end..)?.find(':')? + 1;
        let mut lines = line_at(text, key.start);
        let first = text.get(value_start..lines.end)?;
        let mut value_end = value_start + first.split(" #").next()?.trim_end().len();
        let depth = key.start - lines.start;
        for line in text[lines.end..].split_inclusive('\n') {
            let content = line.trim_start_matches(' ');
            let is_other = content.trim().is_empty() || content.starts_with(['#', '{']);
            if is_other || line.len() - content.len() <= depth {
                break;
            }
            value_end = lines.end + line.trim_end().len();
            lines.end += line.len();
        }
        Some(Self {
            text,
            key,
            value: value_start..value_end,
            lines,
        })
    }

    /// What precedes the key on its line.
    fn lead(&self) -> &'a str {
        self.text[self.lines.start..self.key.start].trim_end_matches(['"', '\''])
    }

    fn removal(&self, template: &Template) -> Option<Splice> {
        let (text, lead) = (self.text, self.lead());
        let start = self.lines.start + lead.len();
        let comment = text[self.value.end..self.lines.end].trim_start();
        let range = match lead.trim_end().chars().next_back() {
            None | Some('-') if !comment.is_empty() => start..self.lines.end - comment.len(),
            None => match self.own_branch(template) {
                Some(branch) => return self.removal_with(template, branch),
                None => self.lines.clone(),
            },
            Some('-') => start..text.len() - text[self.lines.end..].trim_start_matches(' ').len(),
            Some(opener @ ('{' | ',')) => {
                let end = flow_value_end(text, self.key.end)?;
                match text[end..].strip_prefix(',') {
                    Some(rest) => start..text.len() - rest.trim_start_matches(' ').len(),
                    None if opener == ',' => self.lines.start + lead.trim_end().len() - 1..end,
                    None => start..end,
                }
            }
            Some(_) => return None,
        };
        Some((range, String::new()))
    }

    /// The branch that holds this entry alone, and opens and closes on the lines next to it.
    fn own_branch<'t>(&self, template: &'t Template) -> Option<&'t Branch> {
        let branch = template.branches_at(self.key.start).next()?;
        let above = line_at(self.text, self.lines.start.checked_sub(1)?);
        let below = line_at(self.text, self.lines.end);
        let [opener, closer] = [branch.opener, branch.closer]
            .map(|own| &self.text[template.actions[own].span.clone()]);
        let body = template.body(branch);
        let is_tight = above.contains(&body.start) && below.contains(&body.end);
        (is_tight && self.text[above].trim() == opener && self.text[below].trim() == closer)
            .then_some(branch)
    }

    /// Removes the entry together with the branch that it would leave empty.
    fn removal_with(&self, template: &Template, branch: &Branch) -> Option<Splice> {
        let (opener, closer) = (template.opener(branch), &template.actions[branch.closer]);
        let above = line_at(self.text, opener.span.start);
        let below = line_at(self.text, closer.span.start);
        let is_first = template.branches_before(branch).next().is_none();
        match (opener.kind, closer.kind) {
            (ActionKind::Define, _) => Some((self.lines.clone(), String::new())),
            (_, ActionKind::End) if is_first => Some((above.start..below.end, String::new())),
            (_, ActionKind::End) => Some((above.start..below.start, String::new())),
            (ActionKind::If, ActionKind::Else) if is_first => {
                let condition = opener.pipeline;
                let negated = if condition.contains(' ') {
                    format!("not ({condition})")
                } else {
                    format!("not {condition}")
                };
                let line = self.text[above.clone()].replacen(condition, &negated, 1);
                Some((above.start..below.end, line))
            }
            _ => None,
        }
    }

    fn guarded(&self, template: &Template, keys: &[String]) -> Option<Splice> {
        let (lead, entry) = (self.lead(), &self.text[self.lines.clone()]);
        if !lead.trim().is_empty() {
            return None;
        }
        let field = format!(".Values.{}", keys.join("."));
        let rooted = format!("${field}");
        let option = if entry.contains(&rooted) {
            rooted
        } else {
            field
        };
        let entry = without_default(&entry.replacen(&option, ".", 1));
        let newline = Layout(self.text).line_break_at(self.key.start);
        let opening = format!("{lead}{{{{- with {option} }}}}{newline}");
        if let Some(branch) = self.own_branch(template)
            && only_asks_for_key(template, branch, keys)
        {
            let above = line_at(self.text, template.opener(branch).span.start);
            return Some((above.start..self.lines.end, opening + &entry));
        }
        let closing = if entry.ends_with('\n') {
            format!("{lead}{{{{- end }}}}{newline}")
        } else {
            format!("{newline}{lead}{{{{- end }}}}")
        };
        Some((self.lines.clone(), opening + &entry + &closing))
    }
}

/// `entry` without a `default` for its dot, which a `with` never leaves empty.
fn without_default(entry: &str) -> String {
    let shortened = |(start, _): (usize, &str)| {
        let (before, literal) = (
            entry[..start].trim_end(),
            entry[start + "default".len()..].trim_start(),
        );
        let after =
            &literal[quoted_length(literal).filter(|_| literal.starts_with(['"', '`']))?..];
        match before.strip_suffix('|').map(str::trim_end) {
            Some(piped) if piped.ends_with('.') => Some(format!("{piped}{after}")),
            None if after.trim_start().starts_with('.') => {
                Some(format!("{}{}", &entry[..start], after.trim_start()))
            }
            _ => None,
        }
    };
    entry
        .match_indices("default")
        .find_map(shortened)
        .unwrap_or_else(|| entry.to_owned())
}

/// Whether a branch is a lone `if hasKey` for the option, which a `with` makes needless.
fn only_asks_for_key(template: &Template, branch: &Branch, keys: &[String]) -> bool {
    let is_lone = template.actions[branch.closer].kind == ActionKind::End
        && template.branches_before(branch).next().is_none();
    if let Term::Call(function, arguments) = Term::parse(template.opener(branch).pipeline)
        && let ([map, key], Some((last, parents))) = (&arguments[..], keys.split_last())
    {
        let is_for_option = map.values_keys() == Some(parents) && key.text() == Some(last);
        return is_lone && function == "hasKey" && is_for_option;
    }
    false
}

/// The line that holds `offset`, with its newline.
fn line_at(text: &str, offset: usize) -> Range<usize> {
    let (before, after) = text.as_bytes().split_at(offset);
    let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
    start..memchr::memchr(b'\n', after).map_or(text.len(), |newline| offset + newline + 1)
}

/// The comma or brace that ends a value in a flow mapping, passing over `{{ }}`.
fn flow_value_end(text: &str, mut at: usize) -> Option<usize> {
    loop {
        at += text.get(at..)?.find([',', '{', '}'])?;
        if !text[at..].starts_with("{{") {
            return Some(at);
        }
        at += text[at..].find("}}")? + 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Applies `action` to every key named `ca`.
    fn edited(template: &str, action: TemplateAction) -> String {
        let keys = template
            .match_indices("ca:")
            .chain(template.match_indices("ca\":"));
        let edits: Vec<_> = keys
            .map(|(offset, _)| TemplateEdit {
                place: TemplateLine {
                    file: String::new(),
                    offset,
                    line: 0,
                    column: 0,
                    key: "ca".into(),
                },
                action: action.clone(),
            })
            .collect();
        let edited = edit_template(template.as_bytes(), &edits.iter().collect::<Vec<_>>());
        String::from_utf8(edited.unwrap()).unwrap()
    }

    #[test]
    fn a_removal_takes_the_entry_and_an_emptied_branch_and_nothing_else() {
        for (template, expected) in [
            ("c:\r\n  ca: {{ .a }}\r\n  b: 1\r\n", "c:\r\n  b: 1\r\n"),
            ("c:\n  ca: |\n    X\n    Y\n  b: 1\n", "c:\n  b: 1\n"),
            ("- ca: X\n  b: 1\n", "- b: 1\n"),
            ("c: {ca: {{ list 1 2 }}, b: 1}\n", "c: {b: 1}\n"),
            ("c: {b: 1, \"ca\": X}\n", "c: {b: 1}\n"),
            (
                "# 1\n  ca: X # 2\n    # 3\nb: 1\n",
                "# 1\n  # 2\n    # 3\nb: 1\n",
            ),
            ("ca: X\n  {{- /* 1 */}}\nb: 1\n", "  {{- /* 1 */}}\nb: 1\n"),
            ("a:\n{{- if .a }}\nca: X\n{{- end }}\nb:\n", "a:\nb:\n"),
            (
                "a:\n{{- if .a }}\nca: X\n{{- else }}\nca: Y\n{{- end }}\nb:\n",
                "a:\nb:\n",
            ),
            (
                "{{- if .a }}\nb: 1\n{{- else }}\nca: X\n{{- end }}\n",
                "{{- if .a }}\nb: 1\n{{- end }}\n",
            ),
            (
                "{{- if .a }}\nca: X\n{{- else }}\nb: 1\n{{- end }}\n",
                "{{- if not .a }}\nb: 1\n{{- end }}\n",
            ),
        ] {
            assert_eq!(
                edited(template, TemplateAction::Change(Action::Remove)),
                expected
            );
        }
    }

    #[test]
    fn a_new_value_keeps_the_comment() {
        let action = TemplateAction::Change(Action::Set("Y".into()));
        assert_eq!(edited("ca: X # why\n", action), "ca: \"Y\" # why\n");
    }

    #[test]
    fn a_guard_keeps_the_option() {
        let expected = "c:\n  {{- with .Values.x }}\n  ca: {{ . | quote }}\n  {{- end }}\n";
        for template in [
            "c:\n  ca: {{ .Values.x | quote }}\n",
            "c:\n  {{- if hasKey .Values \"x\" }}\n  ca: {{ .Values.x | quote }}\n  {{- end }}\n",
        ] {
            assert_eq!(
                edited(template, TemplateAction::Guard(vec!["x".into()])),
                expected
            );
        }
    }

    #[test]
    fn a_guard_needs_no_final_newline() {
        let action = TemplateAction::Guard(vec!["x".into()]);
        assert_eq!(
            edited("c:\r\n  ca: {{ .Values.x }}", action),
            "c:\r\n  {{- with .Values.x }}\r\n  ca: {{ . }}\r\n  {{- end }}"
        );
    }

    #[test]
    fn a_guard_ends_its_lines_as_the_entry_does() {
        let action = TemplateAction::Guard(vec!["x".into()]);
        assert_eq!(
            edited("c:\r\n  ca: {{ .Values.x }}\n", action),
            "c:\r\n  {{- with .Values.x }}\n  ca: {{ . }}\n  {{- end }}\n"
        );
    }
}
