//! A chart's values: reading, merging and setting them.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::read_file;
use crate::manifest::{self, Manifest, Schemas};

/// What caulk supplies for a value that a chart requires. It is a valid name, and unlike any.
pub const STAND_IN: &str = "caulk-stand-in";
/// The same for a number. It is a valid port.
pub const STAND_IN_NUMBER: u16 = 48731;

/// A values file, with the path to show for it.
pub struct ValuesFile {
    pub shown: String,
    pub values: Value,
}

impl ValuesFile {
    /// Reads and parses the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path.display().to_string(), read_file(path)?)
    }

    /// Parses `content`, and fails only past a limit. Bad syntax is left for Helm to report.
    pub fn parse(shown: String, content: Vec<u8>) -> Result<Self> {
        let values = read_document(&content);
        if values.is_none() {
            Manifest::parse(&shown, content, Schemas::Skip)?;
        }
        Ok(Self {
            shown,
            values: values.unwrap_or_default(),
        })
    }
}

/// The first document with content in a YAML or JSON file, which may be in UTF-16.
pub fn read_document(content: &[u8]) -> Option<Value> {
    manifest::read_value(&manifest::to_utf8(content.to_vec())?)
}

/// The value at `keys`, or null.
pub fn value_at<'a>(values: &'a Value, keys: &[String]) -> &'a Value {
    keys.iter().fold(values, |value, key| &value[key])
}

/// Sets the value at `keys`, making a mapping of whatever lies on the way.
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

/// Values that hold `value` at `keys`, and nothing else.
pub fn nested(keys: &[String], value: Value) -> Value {
    let mut values = Value::Null;
    set_value(&mut values, keys, value);
    values
}

/// Merges `stronger` into `values`, unless it is no mapping, as when a values file is empty.
pub fn add_layer(values: &mut Value, stronger: &Value) {
    if stronger.is_object() {
        merge_values(values, stronger);
    }
}

/// Lays `stronger` over `values`, as Helm does with values files.
pub(super) fn merge_values(values: &mut Value, stronger: &Value) {
    match (values, stronger) {
        (Value::Object(own), Value::Object(theirs)) => {
            for (key, value) in theirs {
                merge_values(own.entry(key).or_insert(Value::Null), value);
            }
        }
        (own, _) => *own = stronger.clone(),
    }
}

/// Whether `value` is null, or an empty string, list or mapping.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The keys and values of one `--set`. Only booleans are typed, and a list stays text.
pub fn settings_in(argument: &str) -> Vec<(Vec<String>, Value)> {
    parse_settings(argument, typed)
}

/// The same for `--set-string`.
pub fn string_settings_in(argument: &str) -> Vec<(Vec<String>, Value)> {
    parse_settings(argument, Value::String)
}

/// Helm knows booleans, null and integers. One with a leading zero stays text.
fn typed(text: String) -> Value {
    match (text.to_ascii_lowercase().as_str(), text.parse::<i64>()) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (_, Ok(number)) if text == "0" || !text.starts_with('0') => number.into(),
        _ => text.into(),
    }
}

fn parse_settings(argument: &str, value_of: fn(String) -> Value) -> Vec<(Vec<String>, Value)> {
    let mut settings = Vec::new();
    let (mut keys, mut word) = (Vec::new(), String::new());
    let (mut is_in_value, mut is_in_list, mut items) = (false, false, None::<Vec<Value>>);
    let mut letters = argument.chars().chain([',']);
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.extend(letters.next()),
            '.' | '=' if !is_in_value => {
                keys.push(std::mem::take(&mut word));
                is_in_value = letter == '=';
            }
            '{' if word.is_empty() && !is_in_list => (is_in_list, items) = (true, Some(Vec::new())),
            ',' | '}' if is_in_list => {
                items
                    .get_or_insert_default()
                    .push(value_of(std::mem::take(&mut word)));
                is_in_list = letter == ',';
            }
            ',' => {
                let (keys, text) = (std::mem::take(&mut keys), std::mem::take(&mut word));
                if std::mem::take(&mut is_in_value) {
                    settings.push((
                        keys,
                        items.take().map_or_else(|| value_of(text), Value::Array),
                    ));
                }
            }
            _ => word.push(letter),
        }
    }
    settings
}

/// `keys` as `--set` spells them.
pub fn dotted(keys: &[String]) -> String {
    let escaped: Vec<_> = keys.iter().map(|key| key.replace('.', "\\.")).collect();
    escaped.join(".")
}

/// A value as `--set` would give it: a string without its quotes.
pub fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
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
