//! The address of a field inside an object.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

/// One level of a [`FieldPath`].
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// The keys and indices that lead to a field. The default is the whole object.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldPath(Vec<Step>);

impl FieldPath {
    /// A path from keys joined by dots. Use [`FieldPath::key`] for a key that has one.
    pub fn of(dotted: &str) -> Self {
        Self(
            dotted
                .split('.')
                .map(|key| Step::Key(key.to_owned()))
                .collect(),
        )
    }

    /// The path of a field of the mapping here.
    pub fn key(&self, key: &str) -> Self {
        self.with([Step::Key(key.to_owned())])
    }

    /// The path of an item of the list here.
    pub fn index(&self, index: usize) -> Self {
        self.with([Step::Index(index)])
    }

    /// This path, followed by `tail`.
    pub fn join(&self, tail: &Self) -> Self {
        self.with(tail.0.iter().cloned())
    }

    fn with(&self, steps: impl IntoIterator<Item = Step>) -> Self {
        Self(self.0.iter().cloned().chain(steps).collect())
    }

    /// Its levels, from the top.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The path of the mapping or list that holds this field.
    pub fn parent(&self) -> Option<Self> {
        Some(Self(self.0.split_last()?.1.to_vec()))
    }

    /// The keys alone, which stay the same when a list is reordered.
    pub fn without_indices(&self) -> Self {
        Self(
            self.0
                .iter()
                .filter(|step| matches!(step, Step::Key(_)))
                .cloned()
                .collect(),
        )
    }

    /// The path of the outermost list that holds the field, or else its own.
    pub fn up_to_first_list(&self) -> Self {
        let keys = self
            .0
            .iter()
            .take_while(|step| matches!(step, Step::Key(_)));
        Self(keys.cloned().collect())
    }

    /// The field's own key. `None` for an item of a list.
    pub fn last_key(&self) -> Option<&str> {
        match self.0.last()? {
            Step::Key(key) => Some(key),
            Step::Index(_) => None,
        }
    }

    /// The value here. A field that is present and null gives `Some(Null)`.
    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }

    /// The value here, or null.
    pub fn read<'a>(&self, root: &'a Value) -> &'a Value {
        self.get(root).unwrap_or(&Value::Null)
    }

    /// The same field in `other`, another version of `root`, where named items of a list may have
    /// moved. `None` when such an item is not there.
    pub fn counterpart(&self, mut root: &Value, mut other: &Value) -> Option<Self> {
        let mut steps = Vec::with_capacity(self.0.len());
        for step in &self.0 {
            match step {
                Step::Key(key) => {
                    (root, other) = (&root[key], &other[key]);
                    steps.push(step.clone());
                }
                Step::Index(index) => {
                    root = &root[index];
                    let position = match other.get(index) {
                        Some(item) if item["name"] == root["name"] => *index,
                        _ if root["name"].is_null() => return None,
                        _ => other
                            .as_array()?
                            .iter()
                            .position(|item| item["name"] == root["name"])?,
                    };
                    other = &other[position];
                    steps.push(Step::Index(position));
                }
            }
        }
        Some(Self(steps))
    }

    /// Calls `visit` with every scalar under `root` and its path.
    pub fn for_each_scalar(root: &Value, visit: &mut impl FnMut(&Self, &Value)) {
        Self::default().walk(root, visit);
    }

    fn walk(&mut self, value: &Value, visit: &mut impl FnMut(&Self, &Value)) {
        let children: Vec<(Step, &Value)> = match value {
            Value::Object(map) => map
                .iter()
                .map(|(key, child)| (Step::Key(key.clone()), child))
                .collect(),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, child)| (Step::Index(index), child))
                .collect(),
            scalar => return visit(self, scalar),
        };
        for (step, child) in children {
            self.0.push(step);
            self.walk(child, visit);
            self.0.pop();
        }
    }

    /// The path as an RFC 6901 JSON pointer.
    pub fn pointer(&self) -> String {
        let mut pointer = String::new();
        for step in &self.0 {
            pointer += &match step {
                Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
                Step::Index(index) => format!("/{index}"),
            };
        }
        pointer
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if key.contains(['.', '[', ' ']) => write!(f, "[{key:?}]")?,
                Step::Key(key) if position == 0 => f.write_str(key)?,
                Step::Key(key) => write!(f, ".{key}")?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// Text that cannot be read as a [`FieldPath`].
#[derive(Debug, thiserror::Error)]
#[error("write it as in spec.replicas, spec.containers[0].image or data[\"tls.crt\"]")]
pub struct NotAFieldPath;

/// Reads what `Display` writes.
impl FromStr for FieldPath {
    type Err = NotAFieldPath;

    fn from_str(mut text: &str) -> Result<Self, Self::Err> {
        let mut steps = Vec::new();
        while !text.is_empty() || steps.is_empty() {
            let step;
            if let Some(bracketed) = text.strip_prefix('[') {
                let inside;
                (inside, text) = bracketed.split_once(']').ok_or(NotAFieldPath)?;
                step = match serde_json::from_str(inside) {
                    Ok(key) => Step::Key(key),
                    Err(_) => Step::Index(inside.parse().map_err(|_| NotAFieldPath)?),
                };
            } else {
                let key;
                text = text.strip_prefix('.').unwrap_or(text);
                (key, text) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
                if key.is_empty() {
                    return Err(NotAFieldPath);
                }
                step = Step::Key(key.to_owned());
            }
            steps.push(step);
        }
        Ok(Self(steps))
    }
}
