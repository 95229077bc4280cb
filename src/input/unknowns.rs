//! Values that are not the ones that will be deployed: variables, and caulk's own stand-ins.

use serde_json::Value;

use crate::chart::values::{STAND_IN, STAND_IN_NUMBER};
use crate::pki::decode_base64;

/// What stands in a rendering in place of real values.
#[derive(Debug, Clone, Copy, Default)]
pub struct Unknowns {
    pub stand_ins: bool,
    /// `${NAME}` and its kind, which something substitutes later.
    pub variables: bool,
    /// `CERTIFICATE_NAME` and its kind, which a build or a person replaces.
    pub blanks: bool,
}

impl Unknowns {
    /// Whether the rendering can have any unknown value.
    pub fn are_possible(self) -> bool {
        self.stand_ins || self.variables || self.blanks
    }

    /// Whether `value`, or anything in it, is unknown.
    pub fn are_in(self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.are_in_prose(text) || self.blanks && is_blank(text),
            Value::Number(_) => self.stand_ins && *value == STAND_IN_NUMBER,
            Value::Array(items) => items.iter().any(|item| self.are_in(item)),
            // `{{ name }}` without quotes reads as a mapping whose key is a mapping.
            Value::Object(entries) => entries.iter().any(|(key, value)| {
                self.variables && key.starts_with('{') && value.is_null() || self.are_in(value)
            }),
            Value::Null | Value::Bool(_) => false,
        }
    }

    /// Whether `text` holds a stand-in or a variable.
    pub fn are_in_prose(self, text: &str) -> bool {
        self.stand_ins && has_stand_in(text) || self.variables && has_variable(text)
    }
}

fn has_stand_in(text: &str) -> bool {
    text.contains(STAND_IN)
        || text.contains(&STAND_IN_NUMBER.to_string()) && text.len() < 200
        || decode_base64(text.as_bytes()).is_some_and(|own| own.starts_with(STAND_IN.as_bytes()))
}

fn has_variable(text: &str) -> bool {
    const OPENERS: [&str; 10] = [
        "${", "$(", "{{", "{%", "((", "<%", "%{", "ENC[", "<path:", "ref+",
    ];
    let opens_variable = OPENERS.iter().any(|opener| match *opener {
        // It is also three letters and a sign of base64.
        "ref+" => text.starts_with(opener) && text.contains("://"),
        _ => text.contains(opener),
    });
    let mut after_dollars = text.split('$').skip(1);
    opens_variable || after_dollars.any(|rest| rest.starts_with(char::is_alphabetic))
}

/// Whether `text` is like `<NAME>` or `CA_BUNDLE`, which no Kubernetes name and no base64 is.
fn is_blank(text: &str) -> bool {
    let mut words = text.split(|own: char| !own.is_ascii_alphanumeric() && own != '_');
    text.starts_with('<') && text.ends_with('>')
        || words.any(|word| {
            word.contains('_')
                && word.contains(char::is_uppercase)
                && !word.contains(char::is_lowercase)
        })
}
