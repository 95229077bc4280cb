//! Finds the values key in which a rendered literal lives.

use serde_json::Value;

use crate::manifest::{self, FieldPath};
use crate::pki::decode_base64;

/// Text this long does not turn up twice by chance.
const DISTINCTIVE_LENGTH: usize = 64;

pub struct ValuesFile {
    pub shown: String,
    values: Value,
}

impl ValuesFile {
    pub fn parse(shown: String, content: &[u8]) -> Self {
        let text = manifest::to_utf8(content.to_vec()).unwrap_or_default();
        Self {
            shown,
            values: manifest::read_value(&text).unwrap_or_default(),
        }
    }
}

pub struct ValuesKey {
    pub file: String,
    pub key: FieldPath,
}

/// Searches `files`, strongest first, for the source of the field `name: rendered`.
///
/// With the `template` line known, a key counts if the line names it, or if the
/// line computes a value that only this key holds. Without it, the key must
/// have the field's own name, as after `toYaml`.
pub fn find_values_key(
    files: &[ValuesFile],
    name: &str,
    rendered: &Value,
    template: Option<&str>,
) -> Option<ValuesKey> {
    let text = rendered.as_str().unwrap_or_default().trim();
    let decoded = decode_base64(text.as_bytes()).filter(|decoded| !decoded.is_empty());
    let holds_it = |value: &Value| {
        let encoded = || {
            value
                .as_str()
                .zip(decoded.as_ref())
                .is_some_and(|(raw, decoded)| raw.trim().as_bytes() == decoded.trim_ascii())
        };
        value == rendered
            || !text.is_empty() && (value.as_str().map(str::trim) == Some(text) || encoded())
    };
    let is_used = |path: &FieldPath| match template {
        Some(line) if line.contains(&format!(".{path}")) => true,
        Some(line) => line.contains("{{") && text.len() >= DISTINCTIVE_LENGTH,
        None => path.last_key() == Some(name),
    };
    files.iter().find_map(|file| {
        let mut keys = Vec::new();
        FieldPath::for_each_scalar(&file.values, &mut |path, value| {
            if holds_it(value) && is_used(path) {
                keys.push(path.clone());
            }
        });
        if keys.len() > 1 {
            keys.retain(|path| template.is_some_and(|line| line.contains(&format!(".{path}"))));
        }
        let [key] = <[FieldPath; 1]>::try_from(keys).ok()?;
        Some(ValuesKey {
            file: file.shown.clone(),
            key,
        })
    })
}
