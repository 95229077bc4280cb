//! Makes an edit on the template line that wrote the field.
//!
//! A template is not YAML, so this is a guess, which the caller must check by rendering.

use std::ops::Range;

use serde_json::Value;

use super::TemplateLine;
use crate::manifest::Action;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TemplateEdit {
    pub place: TemplateLine,
    pub action: Action,
}

/// `None` when an edit is of a kind that cannot be made in a template.
pub fn edit_template(template: &[u8], edits: &[TemplateEdit]) -> Option<Vec<u8>> {
    let mut text = str::from_utf8(template).ok()?.to_owned();
    let mut edits: Vec<_> = edits.iter().collect();
    edits.sort_by_key(|edit| std::cmp::Reverse(edit.place.offset));
    for TemplateEdit { place, action } in edits {
        let key = place.offset..place.offset + place.key.len();
        let (range, replacement) = match action {
            Action::Remove => (removal(&text, &key)?, String::new()),
            Action::Rename(name) => (key, (*name).to_owned()),
            Action::Set(value @ (Value::String(_) | Value::Null)) => {
                let colon = key.end + text.get(key.end..)?.find(':')?;
                let entry = entry_lines(&text, key.start)?;
                (
                    colon + 1..entry.start + text[entry].trim_end().len(),
                    format!(" {value}"),
                )
            }
            _ => return None,
        };
        text.get(range.clone())?;
        text.replace_range(range, &replacement);
    }
    Some(text.into_bytes())
}

fn removal(text: &str, key: &Range<usize>) -> Option<Range<usize>> {
    let lines = entry_lines(text, key.start)?;
    let before = text[lines.start..key.start].trim_end_matches(['"', '\'']);
    let start = lines.start + before.len();
    match before.trim_end().chars().next_back() {
        None => Some(lines),
        Some('-') => Some(start..text.len() - text[lines.end..].trim_start_matches(' ').len()),
        Some(opener @ ('{' | ',')) => {
            let end = flow_value_end(text, key.end)?;
            Some(match text[end..].strip_prefix(',') {
                Some(rest) => start..text.len() - rest.trim_start_matches(' ').len(),
                None if opener == ',' => lines.start + before.trim_end().len() - 1..end,
                None => start..end,
            })
        }
        Some(_) => None,
    }
}

/// The line of a key, and the deeper lines that continue its value.
fn entry_lines(text: &str, key: usize) -> Option<Range<usize>> {
    let start = text
        .get(..key)?
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    let continues = |line: &&str| {
        !line.trim().is_empty() && line.len() - line.trim_start_matches(' ').len() > key - start
    };
    let mut lines = text[start..].split_inclusive('\n');
    let length = lines.next()?.len() + lines.take_while(continues).map(str::len).sum::<usize>();
    Some(start..start + length)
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

    #[test]
    fn removes_the_whole_entry_and_nothing_else() {
        for (template, expected) in [
            (
                "c:\r\n  ca: {{ .Values.ca }}\r\n  b: 1\r\n",
                "c:\r\n  b: 1\r\n",
            ),
            ("c:\n  ca: |\n    X\n    Y\n  b: 1\n", "c:\n  b: 1\n"),
            ("- ca: X\n  b: 1\n", "- b: 1\n"),
            ("c: {ca: {{ list 1 2 }}, b: 1}\n", "c: {b: 1}\n"),
            ("c: {b: 1, \"ca\": X}\n", "c: {b: 1}\n"),
        ] {
            let offset = template.find("ca").unwrap();
            let place = TemplateLine {
                file: String::new(),
                offset,
                line: 0,
                column: 0,
                key: "ca".into(),
            };
            let edited = edit_template(
                template.as_bytes(),
                &[TemplateEdit {
                    place,
                    action: Action::Remove,
                }],
            );
            assert_eq!(String::from_utf8(edited.unwrap()).unwrap(), expected);
        }
    }
}
