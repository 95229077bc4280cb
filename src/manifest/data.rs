//! YAML and JSON that is not a manifest, read within the same limits. No error quotes the input.

use serde_json::Value;

use super::locate::Lines;
use super::syntax::{self, AliasBudget, Failure, MAX_DEPTH};
use super::{split, to_utf8};

/// Why a file or reply could not be read as YAML or JSON.
#[derive(Debug, thiserror::Error)]
pub enum DataError {
    #[error("it starts as UTF-16 but is cut short or damaged")]
    Encoding,
    #[error("line {line}: {problem}")]
    Yaml { line: usize, problem: &'static str },
    #[error("it is not JSON")]
    Json,
    #[error("{0}")]
    Limit(&'static str),
}

/// Reads one document that is not a Kubernetes object, such as a values file.
pub fn read_value(text: &[u8]) -> Option<Value> {
    for range in split::documents(text) {
        match syntax::read(&text[range], &mut AliasBudget::default()) {
            Ok(value) if !value.is_null() => return Some(value),
            _ => {}
        }
    }
    None
}

/// The first document that has content, as Go reads a kubeconfig. `null` if there is none.
pub fn read_first_document(bytes: Vec<u8>) -> Result<Value, DataError> {
    let text = to_utf8(bytes).ok_or(DataError::Encoding)?;
    let mut budget = AliasBudget::default();
    for range in split::documents(&text) {
        match syntax::read(&text[range.clone()], &mut budget) {
            Ok(Value::Null) => {}
            Ok(value) => return Ok(value),
            Err(Failure::Limit(limit)) => return Err(DataError::Limit(limit)),
            Err(Failure::Syntax(offset, problem)) => {
                let (line, _) = Lines::of(&text).at(&text, range.start + offset);
                return Err(DataError::Yaml { line, problem });
            }
        }
    }
    Ok(Value::Null)
}

/// Parses JSON up to caulk's depth limit. CRD schemas go deeper than serde_json's own.
pub fn read_json(text: &[u8]) -> Result<Value, DataError> {
    if let Ok(value) = serde_json::from_slice(text) {
        return Ok(value);
    }
    check_json_depth(text)?;
    let mut reader = serde_json::Deserializer::from_slice(text);
    reader.disable_recursion_limit();
    let value = serde::Deserialize::deserialize(&mut reader).map_err(|_| DataError::Json)?;
    reader.end().map_err(|_| DataError::Json)?;
    Ok(value)
}

fn check_json_depth(text: &[u8]) -> Result<(), DataError> {
    let (mut depth, mut is_in_string) = (0usize, false);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match (is_in_string, byte) {
            (_, b'"') => is_in_string = !is_in_string,
            (true, b'\\') => _ = bytes.next(),
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(DataError::Limit(
                "the JSON is nested deeper than the limit of 256 levels",
            ));
        }
    }
    Ok(())
}
