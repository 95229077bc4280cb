//! A chart's values: reading and merging them, and finding the key that holds a literal.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::manifest::{self, FieldPath, MAX_INPUT_BYTES, Manifest, Schemas};
use crate::pki::decode_base64;
use crate::platform;

/// What caulk supplies for a value that a chart requires. It is a valid name, and unlike any.
pub const STAND_IN: &str = "caulk-stand-in";
/// The same for a number. It is a valid port.
pub const STAND_IN_NUMBER: u16 = 48731;

/// Text this long does not turn up twice by chance.
const DISTINCTIVE_LENGTH: usize = 64;

pub struct ValuesFile {
    pub shown: String,
    pub values: Value,
}

impl ValuesFile {
    pub fn read(path: &Path) -> Result<Self> {
        let shown = path.display().to_string();
        let content = platform::read_limited(path, MAX_INPUT_BYTES)
            .with_context(|| format!("cannot read {shown}"))?;
        Self::parse(shown, content)
    }

    /// Fails only past a limit. Bad syntax is left to Helm, whose verdict is the one that counts.
    pub fn parse(shown: String, content: Vec<u8>) -> Result<Self> {
        let values =
            manifest::to_utf8(content.clone()).and_then(|text| manifest::read_value(&text));
        if values.is_none() {
            Manifest::parse(&shown, content, Schemas::Skip)?;
        }
        Ok(Self {
            shown,
            values: values.unwrap_or_default(),
        })
    }
}

pub fn value_at<'a>(values: &'a Value, keys: &[String]) -> &'a Value {
    keys.iter().fold(values, |value, key| &value[key])
}

/// Makes a mapping of whatever lies on the way.
pub fn set_value(values: &mut Value, keys: &[String], value: Value) {
    let mut place = values;
    for key in keys {
        if !place.is_object() {
            *place = Value::Object(serde_json::Map::new());
        }
        place = &mut place[key];
    }
    *place = value;
}

/// Lays `stronger` over `values`, as Helm does with values files.
pub fn merge_values(values: &mut Value, stronger: &Value) {
    match (values, stronger) {
        (Value::Object(own), Value::Object(theirs)) => {
            for (key, value) in theirs {
                merge_values(own.entry(key).or_insert(Value::Null), value);
            }
        }
        (own, _) => *own = stronger.clone(),
    }
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The keys and values of one `--set`. It serves to tell switches, so lists are not read.
pub fn settings_in(argument: &str) -> Vec<(Vec<String>, Value)> {
    let mut settings = Vec::new();
    let (mut keys, mut word) = (Vec::new(), String::new());
    let (mut is_in_value, mut is_in_list) = (false, false);
    let mut letters = argument.chars().chain([',']);
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.extend(letters.next()),
            '.' | '=' if !is_in_value => {
                keys.push(std::mem::take(&mut word));
                is_in_value = letter == '=';
            }
            '{' if word.is_empty() => is_in_list = true,
            '}' if is_in_list => is_in_list = false,
            ',' if !is_in_list => {
                let (keys, text) = (std::mem::take(&mut keys), std::mem::take(&mut word));
                if std::mem::take(&mut is_in_value) {
                    settings.push((keys, text.parse().map_or(Value::String(text), Value::Bool)));
                }
            }
            _ => word.push(letter),
        }
    }
    settings
}

/// The key of a `--set`.
pub fn dotted(keys: &[String]) -> String {
    let escaped: Vec<_> = keys.iter().map(|key| key.replace('.', "\\.")).collect();
    escaped.join(".")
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
    files: &[&ValuesFile],
    name: &str,
    rendered: &Value,
    template: Option<&str>,
) -> Option<ValuesKey> {
    if template.is_some_and(|line| !line.contains("{{")) {
        return None;
    }
    let is_distinctive = rendered.as_str().unwrap_or_default().trim().len() >= DISTINCTIVE_LENGTH;
    for file in files {
        let mut keys = keys_holding(&file.values, rendered);
        match template {
            Some(_) if is_distinctive && keys.len() == 1 => {}
            Some(line) => keys.retain(|key| line.contains(&format!(".{key}"))),
            None => keys.retain(|key| key.last_key() == Some(name)),
        }
        if let Ok([key]) = <[FieldPath; 1]>::try_from(keys) {
            let file = file.shown.clone();
            return Some(ValuesKey { file, key });
        }
    }
    None
}

/// The keys whose value is `rendered`, or becomes it in base64.
fn keys_holding(values: &Value, rendered: &Value) -> Vec<FieldPath> {
    let text = rendered.as_str().unwrap_or_default().trim().as_bytes();
    let decoded = decode_base64(text).unwrap_or_default();
    let mut keys = Vec::new();
    FieldPath::for_each_scalar(values, &mut |path, value| {
        let own = value.as_str().unwrap_or_default().trim().as_bytes();
        if value == rendered || !own.is_empty() && (own == text || own == decoded.trim_ascii()) {
            keys.push(path.clone());
        }
    });
    keys
}

#[cfg(test)]
mod tests {
    use super::{dotted, settings_in};

    #[test]
    fn a_value_in_a_setting_is_never_taken_for_a_key() {
        let keys: Vec<_> = settings_in(r"a.b=true,list={x=1,y=2},c\.d=p\,q=r,e=f.g=h")
            .iter()
            .map(|(keys, _)| dotted(keys))
            .collect();
        assert_eq!(keys, ["a.b", "list", r"c\.d", "e"]);
    }
}
