//! One document as a tree of nodes that remember their bytes.

use std::ops::Range;
use std::rc::Rc;

use serde_json::{Map, Value};

pub struct Node {
    /// Includes the anchor and tag; excludes trailing blanks and comments.
    pub span: Range<usize>,
    pub kind: Kind,
    /// The size and height once aliases are expanded.
    pub weight: usize,
    pub height: usize,
}

pub enum Kind {
    Scalar { value: Value, quoted: bool },
    Sequence { items: Vec<Rc<Node>>, flow: bool },
    Mapping { entries: Vec<Entry>, flow: bool },
    Alias(Rc<Node>),
}

pub struct Entry {
    pub name: String,
    pub is_merge: bool,
    pub key: Range<usize>,
    pub value: Rc<Node>,
}

pub struct Tree {
    pub root: Rc<Node>,
    /// The span of each alias, with its target.
    pub aliases: Vec<(Range<usize>, Rc<Node>)>,
    pub has_anchors: bool,
}

impl Node {
    pub fn resolved(&self) -> &Self {
        match &self.kind {
            Kind::Alias(target) => target,
            _ => self,
        }
    }

    /// Every entry that gives this mapping a key, with the mapping that holds
    /// it. Of duplicates and merges, Helm's reader lets the last one win.
    pub fn definitions(&self) -> Vec<(&Self, usize, &Entry)> {
        let mapping = self.resolved();
        let Kind::Mapping { entries, .. } = &mapping.kind else {
            return Vec::new();
        };
        let mut definitions = Vec::with_capacity(entries.len());
        for (index, entry) in entries.iter().enumerate() {
            match &entry.value.resolved().kind {
                Kind::Mapping { .. } if entry.is_merge => {
                    definitions.extend(entry.value.definitions())
                }
                Kind::Sequence { items, .. } if entry.is_merge => {
                    definitions.extend(items.iter().rev().flat_map(|item| item.definitions()));
                }
                _ => definitions.push((mapping, index, entry)),
            }
        }
        definitions
    }

    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar { value, .. } => value.clone(),
            Kind::Sequence { items, .. } => items.iter().map(|item| item.to_value()).collect(),
            Kind::Mapping { .. } => {
                let definitions = self.definitions();
                let mut map = Map::with_capacity(definitions.len());
                for (_, _, entry) in definitions {
                    map.insert(entry.name.clone(), entry.value.to_value());
                }
                Value::Object(map)
            }
            Kind::Alias(target) => target.to_value(),
        }
    }
}
