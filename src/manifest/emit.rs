//! Spells new values so that every YAML reader gives them one meaning.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::scalar;

/// The value as JSON, which is valid YAML in any position.
pub fn flow(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        if needs_escape(character) {
            let _ = write!(text, "\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

/// Whether JSON leaves the character bare, but YAML refuses it or reads a line break.
pub fn needs_escape(character: char) -> bool {
    matches!(
        character,
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
    )
}

/// A value on one line of a block mapping: bare where that is safe.
pub fn inline(value: &Value) -> String {
    match value {
        Value::String(text) if is_safe_bare(text) => text.clone(),
        _ => flow(value),
    }
}

fn is_safe_bare(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/=.-_".contains(&byte))
        && scalar::typed(text).is_none()
}

/// Block entries joined by `separator`: a line break and the indentation.
pub fn block(entries: &Map<String, Value>, separator: &str) -> String {
    let mut lines = Vec::new();
    for (key, value) in entries {
        let key = inline(&Value::from(key.as_str()));
        lines.push(match value {
            Value::Object(children) if !children.is_empty() => {
                let deeper = format!("{separator}  ");
                format!("{key}:{deeper}{}", block(children, &deeper))
            }
            _ => format!("{key}: {}", inline(value)),
        });
    }
    lines.join(separator)
}

/// Entries of a flow mapping, without its braces.
pub fn flow_entries(entries: &Map<String, Value>) -> String {
    let mut spelt = Vec::new();
    for (key, value) in entries {
        spelt.push(format!("{}: {}", flow(&key.as_str().into()), flow(value)));
    }
    spelt.join(", ")
}

/// Adds `object` to the end of a stream, as a document in block style.
pub fn append_document(stream: &mut Vec<u8>, object: &Value) {
    if stream.last().is_some_and(|&last| last != b'\n') {
        stream.push(b'\n');
    }
    let body = object
        .as_object()
        .map_or_else(|| flow(object), |entries| block(entries, "\n"));
    stream.extend_from_slice(format!("---\n{body}\n").as_bytes());
}
