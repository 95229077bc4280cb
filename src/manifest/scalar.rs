//! Scalars as Helm's YAML 1.1 reader types them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

/// The value of a scalar, by its tag, and by its text if it is plain (not quoted or a block).
pub fn resolve(text: String, tag: Option<&str>, is_plain: bool) -> Value {
    match tag.map(|tag| tag.trim_start_matches("tag:yaml.org,2002:")) {
        Some("binary") => {
            let compact: String = text.split_ascii_whitespace().collect();
            match BASE64_STANDARD.decode(compact) {
                Ok(bytes) => String::from_utf8_lossy(&bytes).into(),
                Err(_) => Value::String(text),
            }
        }
        Some("null" | "bool" | "int" | "float") => typed(&text).unwrap_or(Value::String(text)),
        None if is_plain => typed(&text).unwrap_or(Value::String(text)),
        _ => Value::String(text),
    }
}

/// What an unquoted scalar means, unless it is a string.
pub fn typed(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false.into())
        }
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            number(text)
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let text = text.replace('_', "");
    let (sign, digits) = match text.strip_prefix('-') {
        Some(digits) => ("-", digits),
        None => ("", text.strip_prefix('+').unwrap_or(&text)),
    };
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', _, ..] => (16, &digits[2..]),
        [b'0', b'o', _, ..] => (8, &digits[2..]),
        [b'0', b'b', _, ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, &digits[1..]),
        _ => (10, digits),
    };
    if digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        if let Ok(integer) = i64::from_str_radix(&format!("{sign}{digits}"), radix) {
            return Some(integer.into());
        }
        if let (Ok(integer), "") = (u64::from_str_radix(digits, radix), sign) {
            return Some(integer.into());
        }
    }
    // On its way through JSON, `443.0` becomes the whole number that a port must be.
    const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let float: f64 = text.parse().ok()?;
    if float.fract() == 0.0 && float.abs() <= LARGEST_EXACT {
        return Some((float as i64).into());
    }
    serde_json::Number::from_f64(float).map(Value::Number)
}
