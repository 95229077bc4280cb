//! The value of an object, which can be dropped and parsed again when it is asked for.
//!
//! As a value, a small document takes some twenty times the memory of its text, and most small
//! objects are of no concern to any rule.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::quick_reader;

/// Past this size, a second reading costs more than the memory is worth.
const LARGEST_LAZY_BYTES: usize = 512;

/// Dereferences to an object's [`Value`]. It is not `Clone`, so that `clone` gives that value.
pub struct Content {
    value: OnceLock<Box<Value>>,
    source: Option<Source>,
}

/// A document that [`quick_reader::read`] has read before.
pub(super) struct Source {
    stream: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl Source {
    /// The document at `range`, if it is small and has no escape or tag that could disguise a key.
    pub fn of(stream: &Arc<Vec<u8>>, range: Range<usize>) -> Option<Self> {
        let is_suitable = range.len() <= LARGEST_LAZY_BYTES
            && memchr::memchr2(b'\\', b'!', &stream[range.clone()]).is_none();
        is_suitable.then(|| Self {
            stream: stream.clone(),
            range,
        })
    }

    fn text(&self) -> &str {
        str::from_utf8(&self.stream[self.range.clone()]).unwrap_or_default()
    }
}

impl Content {
    /// Content that is parsed from `source` on first use.
    pub(super) fn put_away(source: Source) -> Self {
        Self {
            value: OnceLock::new(),
            source: Some(source),
        }
    }

    /// The field under these keys, or null. It skips parsing when the text lacks one of the keys,
    /// which matters for a question that is put to every object.
    pub fn peek(&self, keys: &[&str]) -> &Value {
        if self.value.get().is_none()
            && let Some(text) = self.source.as_ref().map(Source::text)
            && !keys.iter().rev().all(|key| text.contains(key))
        {
            return &Value::Null;
        }
        keys.iter().fold(&**self, |value, key| &value[key])
    }
}

impl From<Value> for Content {
    fn from(value: Value) -> Self {
        Self {
            value: Box::new(value).into(),
            source: None,
        }
    }
}

impl Deref for Content {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.value.get_or_init(|| {
            let text = self.source.as_ref().map(Source::text);
            Box::new(text.and_then(quick_reader::read).unwrap_or_default())
        })
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
