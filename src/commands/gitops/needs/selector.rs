//! Reads the JSON pointers and simple jq paths with which a committed entry names fields.

use serde_json::Value;

use crate::manifest::{FieldPath, Fields, Step};

/// The fields that a JSON pointer or a jq path selects.
pub(super) struct Selector {
    /// As it was written.
    pub text: String,
    parts: Vec<Segment>,
}

enum Segment {
    /// A key, or the position of an item.
    Exact(String),
    Each,
    Named(String),
}

impl Selector {
    /// Reads an RFC 6901 JSON pointer.
    pub fn of_pointer(text: &str) -> Self {
        let segments = text.split('/').skip(1);
        let parts = segments.map(|own| Segment::Exact(own.replace("~1", "/").replace("~0", "~")));
        Self {
            text: text.to_owned(),
            parts: parts.collect(),
        }
    }

    /// Reads a jq path. `None` if it uses more than keys, `[]` and `select(.name == "...")`.
    pub fn of_jq(text: &str) -> Option<Self> {
        let (mut rest, mut parts) = (text, Vec::new());
        loop {
            rest = rest.trim_start_matches([' ', '\n', '|', '?', '.']);
            if rest.is_empty() {
                let text = text.to_owned();
                return Some(Self { text, parts });
            }
            let part;
            (part, rest) = jq_part(rest)?;
            if matches!(part, Segment::Named(_)) {
                parts.pop_if(|last| matches!(last, Segment::Each))?;
            }
            parts.push(part);
        }
    }

    /// Whether it selects `path` in `root`, or something that holds it.
    pub fn covers(&self, path: &FieldPath, root: &Value) -> bool {
        let mut value = root;
        for (part, step) in self.parts.iter().zip(path.steps()) {
            value = match step {
                Step::Key(key) => &value[key],
                Step::Index(index) => &value[index],
            };
            let fits = match (part, step) {
                (Segment::Each, _) => true,
                (Segment::Named(name), _) => value["name"] == **name,
                (Segment::Exact(own), Step::Key(key)) => own == key,
                (Segment::Exact(own), Step::Index(index)) => own.parse() == Ok(*index),
            };
            if !fits {
                return false;
            }
        }
        self.parts.len() <= path.steps().len()
    }

    /// Whether it names a webhook that `root` does not have.
    pub fn misses_its_webhook(&self, root: &Value) -> bool {
        let webhooks = root["webhooks"].items();
        match &self.parts[..] {
            [Segment::Exact(key), Segment::Named(name), ..] if key == "webhooks" => {
                !webhooks.iter().any(|webhook| webhook["name"] == **name)
            }
            [Segment::Exact(key), Segment::Exact(position), ..] if key == "webhooks" => position
                .parse()
                .is_ok_and(|position: usize| position >= webhooks.len()),
            _ => false,
        }
    }
}

/// The part at the start of `text`, and what follows it.
fn jq_part(text: &str) -> Option<(Segment, &str)> {
    if let Some(condition) = text.strip_prefix("select(") {
        let condition = condition.trim_start().strip_prefix(".name")?;
        let (name, rest) = quoted(condition.trim_start().strip_prefix("==")?)?;
        return Some((Segment::Named(name), rest.trim_start().strip_prefix(')')?));
    }
    if let Some(rest) = text.strip_prefix("[]") {
        return Some((Segment::Each, rest));
    }
    if let Some(inside) = text.strip_prefix('[') {
        if let Some((key, rest)) = quoted(inside) {
            return Some((Segment::Exact(key), rest.strip_prefix(']')?));
        }
        let (position, rest) = inside.split_once(']')?;
        position.parse::<usize>().ok()?;
        return Some((Segment::Exact(position.to_owned()), rest));
    }
    if let Some((key, rest)) = quoted(text) {
        return Some((Segment::Exact(key), rest));
    }
    let end = text.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let (key, rest) = text.split_at(end.unwrap_or(text.len()));
    (!key.is_empty()).then(|| (Segment::Exact(key.to_owned()), rest))
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter();
    let string = strings.next()?.ok()?;
    Some((string, &text[strings.byte_offset()..]))
}
