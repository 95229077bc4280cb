//! One document as a tree of nodes that remember their bytes.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use serde_json::{Map, Value};

/// A scalar, collection or alias, with the bytes that it was read from.
pub struct Node {
    /// Includes the anchor and tag; excludes trailing blanks and comments.
    pub span: Range<usize>,
    pub kind: Kind,
    /// The size and height once aliases are expanded.
    pub weight: usize,
    pub height: usize,
}

/// What a node holds, and in which style it is written.
pub enum Kind {
    Scalar { value: Value, quoted: bool },
    Sequence { items: Vec<Rc<Node>>, flow: bool },
    Mapping { entries: Vec<Entry>, flow: bool },
    Alias(Rc<Node>),
}

/// A key of a mapping, with its value.
pub struct Entry {
    pub name: String,
    pub is_merge: bool,
    pub key: Range<usize>,
    pub value: Rc<Node>,
}

/// An entry, with the mapping that holds it and its index there.
pub type Definition<'a> = (&'a Node, usize, &'a Entry);

/// The span of an alias, with its target.
pub type Alias = (Range<usize>, Rc<Node>);

/// A parsed document, with its anchors and aliases.
#[derive(Default)]
pub struct Tree {
    pub root: Rc<Node>,
    pub aliases: Vec<Alias>,
    /// Those whose anchor is in an earlier document.
    pub inherited_aliases: Vec<Alias>,
    pub anchors: HashMap<String, Rc<Node>>,
}

/// The root of an empty document.
impl Default for Node {
    fn default() -> Self {
        Self {
            span: 0..0,
            kind: Kind::Scalar {
                value: Value::Null,
                quoted: false,
            },
            weight: 1,
            height: 1,
        }
    }
}

impl Node {
    /// Whether this is null, or an alias of null.
    pub fn is_null(&self) -> bool {
        matches!(&self.resolved().kind, Kind::Scalar { value, .. } if value.is_null())
    }

    /// Whether this is a mapping or sequence in block style.
    pub fn is_block(&self) -> bool {
        matches!(self.kind, Kind::Mapping { flow, .. } | Kind::Sequence { flow, .. } if !flow)
    }

    /// The target of an alias; any other node itself.
    pub fn resolved(&self) -> &Self {
        match &self.kind {
            Kind::Alias(target) => target,
            _ => self,
        }
    }

    /// Every entry that gives this mapping a key, with the mapping that holds
    /// it. Of duplicates and merges, Helm's reader lets the last one win.
    fn definitions(&self) -> Vec<Definition<'_>> {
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

    /// The value that Helm reads, with aliases and merges expanded.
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

/// Finds keys in the mappings of one tree, without reading a wide mapping again for each.
#[derive(Default)]
pub struct KeyIndex(HashMap<*const Node, Option<Positions>>);

/// The indexes of the entries of each name.
type Positions = HashMap<String, Vec<usize>>;

impl KeyIndex {
    /// The entries that give a mapping the key `name`, merged ones too. The last takes effect.
    pub fn definitions_of<'a>(&mut self, node: &'a Node, name: &str) -> Vec<Definition<'a>> {
        const WIDE: usize = 32;
        let mapping = node.resolved();
        if let Kind::Mapping { entries, .. } = &mapping.kind
            && entries.len() >= WIDE
            && let Some(positions) = self.0.entry(mapping).or_insert_with(|| positions(entries))
        {
            let indexes = positions.get(name).into_iter().flatten();
            return indexes
                .map(|&index| (mapping, index, &entries[index]))
                .collect();
        }
        let mut definitions = mapping.definitions();
        definitions.retain(|(_, _, entry)| entry.name == name);
        definitions
    }
}

/// `None` for a mapping that merges another.
fn positions(entries: &[Entry]) -> Option<Positions> {
    let mut positions = Positions::new();
    for (index, entry) in entries.iter().enumerate() {
        if entry.is_merge {
            return None;
        }
        positions.entry(entry.name.clone()).or_default().push(index);
    }
    Some(positions)
}
