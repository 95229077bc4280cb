//! Keys and values in their simplest spellings. `None` leaves the text to the full parser.

use serde_json::{Map, Value};

use super::scalar;

/// Well short of the 1,024 characters at which YAML stops taking text for a key.
const LONGEST_KEY: usize = 512;

/// A key that is plainly a string, and what follows it on its line.
pub fn split_key(content: &str) -> Option<(&str, &str)> {
    let (key, rest) = match content.strip_prefix('"') {
        Some(quoted) => {
            let (key, rest) = split_word(quoted);
            (key, rest.strip_prefix('"')?)
        }
        None if content.starts_with(|first: char| first.is_ascii_alphabetic()) => {
            Some(split_word(content)).filter(|(key, _)| scalar::typed(key).is_none())?
        }
        None => return None,
    };
    let rest = rest.strip_prefix(':')?;
    let is_key = key.len() <= LONGEST_KEY && (rest.is_empty() || rest.starts_with(' '));
    is_key.then(|| (key, rest.trim_ascii_start()))
}

/// A word is made of characters that mean nothing to YAML, once the word has begun.
fn split_word(text: &str) -> (&str, &str) {
    let ends_it =
        |byte| !matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'/');
    text.split_at(text.bytes().position(ends_it).unwrap_or(text.len()))
}

/// The scalar, or simple list in brackets, that is `written` after a key or dash.
pub fn value(written: &str) -> Option<Value> {
    match written.as_bytes() {
        b"{}" => Some(Map::new().into()),
        b"[]" => Some(Value::Array(Vec::new())),
        [b'[', .., b']'] => written[1..written.len() - 1].split(',').map(item).collect(),
        [b'"' | b'\'', ..] => quoted(written),
        [b'-', second, ..] if *second != b' ' => plain(written),
        [first, ..] if !b"-?:,[]{}#&*!|>%@`".contains(first) => plain(written),
        _ => None,
    }
}

/// One item of a list in brackets.
fn item(written: &str) -> Option<Value> {
    let written = written.trim_ascii();
    match split_word(written) {
        ("" | "-", _) => quoted(written),
        (word, "") => plain(word),
        _ => None,
    }
}

fn quoted(written: &str) -> Option<Value> {
    let [quote @ (b'"' | b'\''), inner @ .., last] = written.as_bytes() else {
        return None;
    };
    let is_verbatim = last == quote && memchr::memchr2(*quote, b'\\', inner).is_none();
    is_verbatim.then(|| written[1..=inner.len()].into())
}

fn plain(written: &str) -> Option<Value> {
    let bytes = written.as_bytes();
    let stops_early = memchr::memchr2_iter(b':', b'#', bytes).any(|at| match bytes[at] {
        b':' => matches!(bytes.get(at + 1), None | Some(b' ')),
        _ => bytes[..at].ends_with(b" "),
    });
    (!stops_early).then(|| scalar::typed(written).unwrap_or_else(|| written.into()))
}
