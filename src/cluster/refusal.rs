//! Why the API server refused a request, without the values that it quotes.

use serde_json::Value;

use crate::manifest::{FieldPath, Fields, Object, Step, masked};
use crate::pki::decode_base64;

const LONGEST_MESSAGE: usize = 300;
/// Everything under these keys may be private.
const PRIVATE_KEYS: [&str; 7] = [
    "data",
    "stringData",
    "binaryData",
    "value",
    "args",
    "command",
    "url",
];
/// The kinds of cause whose message goes on with the value.
const QUOTING_CAUSES: [&str; 4] = [
    "Invalid value",
    "Unsupported value",
    "Duplicate value",
    "Not found",
];
const DENIAL: &str = "denied the request";

/// One cause for which the API server refused a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// In the server's spelling; empty when it names none.
    pub field: String,
    pub words: String,
    /// For a conflict of server-side apply, the field's manager.
    pub owner: Option<String>,
}

impl Refusal {
    /// Whether the cause is a change to an immutable field.
    pub fn is_immutability(&self) -> bool {
        [
            "immutable",
            "may not change",
            "cannot change",
            "may not be changed",
            "updates to",
        ]
        .iter()
        .any(|words| self.words.contains(words))
    }

    /// Whether this is about `path`, a part of it, or something that holds it.
    pub fn concerns(&self, path: &FieldPath) -> bool {
        let (ours, theirs) = (
            without_brackets(&self.field),
            without_brackets(&path.to_string()),
        );
        ours.starts_with(&theirs) || theirs.starts_with(&ours)
    }

    /// The field in `object`, as far as it can be followed there.
    pub fn path_in(&self, object: &Object) -> FieldPath {
        let (mut path, mut rest) = (FieldPath::default(), self.field.as_str());
        while !rest.is_empty() {
            let value = path.read(&object.value);
            if let Some((selector, tail)) = rest.strip_prefix('[').and_then(|it| it.split_once(']'))
            {
                path = match position_in(value, selector) {
                    Some(index) => path.index(index),
                    None if value.get(selector).is_some() => path.key(selector),
                    None => break,
                };
                rest = tail;
            } else {
                // The server does not quote the dots in a key, such as that of an annotation.
                let whole = rest.trim_start_matches('.');
                let end = match value.get(whole) {
                    Some(_) => whole.len(),
                    None => whole
                        .find(['.', '['])
                        .filter(|&end| end > 0)
                        .unwrap_or(whole.len()),
                };
                (path, rest) = (path.key(&whole[..end]), &whole[end..]);
            }
        }
        path
    }
}

/// The item of `list` that `selector` names: an index, or keys as in `port=80,protocol="TCP"`.
fn position_in(list: &Value, selector: &str) -> Option<usize> {
    if let Ok(index) = selector.parse() {
        return list.get(index).map(|_| index);
    }
    list.items().iter().position(|item| {
        selector.split(',').all(|term| {
            let (key, json) = term.split_once('=').unwrap_or_default();
            let wanted = serde_json::from_str::<Value>(json).ok();
            wanted.is_some_and(|it| item[key] == it || item[key].is_null() && it == "TCP")
        })
    })
}

/// The causes in a `Status`. `versions` are those of the object, whose values it may quote.
pub fn refusals(status: &Value, versions: &[&Object]) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let message = status["message"].text();
    // A webhook's causes are as free a text as its message.
    if !message.contains(DENIAL) {
        for cause in status["details"]["causes"].items() {
            let words = cause["message"].text();
            let owner = match cause["reason"].text() {
                "FieldManagerConflict" => words.split('"').nth(1),
                _ => None,
            };
            refusals.push(Refusal {
                field: cause["field"].text().trim_start_matches('.').to_owned(),
                words: harmless(&without_value(words), versions),
                owner: owner.map(str::to_owned),
            });
        }
    }
    if refusals.is_empty() {
        refusals.push(Refusal {
            field: String::new(),
            words: harmless(message, versions),
            owner: None,
        });
    }
    refusals
}

fn without_brackets(field: &str) -> String {
    let parts = field.split('[');
    parts
        .map(|part| part.rsplit(']').next().unwrap_or_default())
        .collect()
}

/// `Invalid value: VALUE: why` without its middle, which may be a whole object.
fn without_value(message: &str) -> String {
    let Some((kind, rest)) = message.split_once(": ") else {
        return message.to_owned();
    };
    if !QUOTING_CAUSES.contains(&kind) {
        return message.to_owned();
    }
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    for (at, character) in rest.char_indices() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' if is_quoted => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth -= 1,
            ':' if depth == 0 && rest[at..].starts_with(": ") => {
                return format!("{kind}{}", &rest[at..]);
            }
            _ => {}
        }
    }
    kind.to_owned()
}

/// One short line that holds no private value of the object.
pub fn harmless(message: &str, versions: &[&Object]) -> String {
    let mut message = message;
    if versions.iter().any(|object| object.kind() == "Secret")
        && let Some(at) = message.find(DENIAL)
    {
        message = &message[..at + DENIAL.len()];
    }
    let private = versions.iter().flat_map(|it| private_values(it)).collect();
    let message = masked(message, private);
    // A policy's reasons start on a later line. In any other message, that is a diff of values.
    let lines = if message.contains(DENIAL) {
        usize::MAX
    } else {
        1
    };
    let lines = message.lines().take(lines);
    let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    words.join(" ").chars().take(LONGEST_MESSAGE).collect()
}

fn private_values(object: &Object) -> Vec<String> {
    let mut values = Vec::new();
    FieldPath::for_each_scalar(&object.value, &mut |path, value| {
        let mut steps = path.steps().iter();
        if steps.any(|step| matches!(step, Step::Key(key) if PRIVATE_KEYS.contains(&key.as_str())))
        {
            let text = value.as_str().map_or(value.to_string(), str::to_owned);
            values.extend(decode_base64(text.as_bytes()).and_then(|it| String::from_utf8(it).ok()));
            values.push(text);
        }
    });
    values
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_quoted_value_is_cut_out_however_it_is_written() {
        for value in [
            r#""a: \"b\": c""#,
            r#"{"env":[{"value":"x}: y"}]}"#,
            r#"core.Spec{Env:[]core.Var{core.Var{Value:"x", From:(*core.Source)(nil)}}}"#,
            "7",
        ] {
            assert_eq!(
                without_value(&format!("Invalid value: {value}: field is immutable")),
                "Invalid value: field is immutable"
            );
        }
        assert_eq!(without_value(r#"Invalid value: "cut"#), "Invalid value");
    }

    #[test]
    fn a_webhook_cannot_echo_a_private_value() {
        let status = json!({"message": "webhook \"w\" denied the request: hunter2 is weak"});
        let pod = Object::live(json!({"kind": "Pod", "spec": {"env": [{"value": "hunter2"}]}}));
        assert_eq!(
            refusals(&status, &[&pod])[0].words,
            "webhook \"w\" denied the request: … is weak"
        );
        let secret = Object::live(json!({"kind": "Secret"}));
        assert_eq!(
            refusals(&status, &[&secret])[0].words,
            "webhook \"w\" denied the request"
        );
    }
}
