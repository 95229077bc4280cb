//! Applies edits to one document, and proves that they did only what was meant.

use serde_json::{Map, Value};

use super::splice::{self, Splice};
use super::syntax::parse_alone;
use super::tree::Tree;
use super::{FieldPath, Step, emit, quick_reader, split};

/// A change to one field of an object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub path: FieldPath,
    pub action: Action,
}

/// What an [`Edit`] does to its field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Remove,
    /// Creates the mappings above the field where they are missing.
    Set(Value),
    Rename(&'static str),
    /// Puts items at the front of a list. Must be the last edit to that list.
    Prepend(Vec<Value>),
}

impl Edit {
    /// Makes the change to a parsed value. `None` when the path leads nowhere.
    pub fn apply_to(&self, root: &mut Value) -> Option<()> {
        match &self.action {
            Action::Set(value) => *descend(root, self.path.steps())? = value.clone(),
            Action::Prepend(items) => {
                descend(root, self.path.steps())?
                    .as_array_mut()?
                    .splice(..0, items.iter().cloned());
            }
            Action::Remove | Action::Rename(_) if self.path.get(root).is_none() => {}
            Action::Remove | Action::Rename(_) => {
                let (_, parents) = self.path.steps().split_last()?;
                let map = descend(root, parents)?.as_object_mut()?;
                let value = map.swap_remove(self.path.last_key()?)?;
                if let Action::Rename(name) = self.action {
                    map.insert(name.to_owned(), value);
                }
            }
        }
        Some(())
    }
}

/// The value at `steps`, with any missing keys on the way created.
pub(super) fn descend<'a>(root: &'a mut Value, steps: &[Step]) -> Option<&'a mut Value> {
    steps.iter().try_fold(root, |value, step| match step {
        Step::Index(index) => value.get_mut(index),
        Step::Key(key) => {
            if value.is_null() {
                *value = Value::Object(Map::new());
            }
            Some(value.as_object_mut()?.entry(key).or_insert(Value::Null))
        }
    })
}

/// The edited document, or `None` if no splice gives exactly the intended result.
///
/// A field is first changed where it is written. When an anchor shares it with
/// a place that must not change, the aliases involved are written out and the
/// splice is tried again.
pub(super) fn apply(document: &str, edits: &[Edit]) -> Option<String> {
    let mut text = document.to_owned();
    let mut tree = parse_alone(&text)?;
    let mut intended = tree.root.to_value();
    for edit in edits {
        edit.apply_to(&mut intended)?;
    }
    loop {
        let splices = splice::plan(&text, &tree.root, edits)?;
        let attempt = |splices: &[Splice]| {
            let edited = splice::apply(&text, splices)?;
            let is_exact = is_still_one_document(document, &edited)
                && value_of(&edited).as_ref() == Some(&intended);
            is_exact.then_some(edited)
        };
        let edited =
            attempt(&splices).or_else(|| attempt(&splice::with_comment_markers(&text, &splices)));
        if edited.is_some() {
            return edited;
        }
        let expansions = expand_aliases(&tree, &splices);
        if expansions.is_empty() {
            return None;
        }
        text = splice::apply(&text, &expansions)?;
        tree = parse_alone(&text)?;
    }
}

/// False if the edit added a document separator, or would swallow the next one.
fn is_still_one_document(original: &str, edited: &str) -> bool {
    let is_whole =
        matches!(&split::documents(edited.as_bytes())[..], [only] if only.len() == edited.len());
    is_whole && (edited.ends_with('\n') || !original.ends_with('\n'))
}

fn value_of(text: &str) -> Option<Value> {
    quick_reader::read(text).or_else(|| Some(parse_alone(text)?.root.to_value()))
}

/// Writes out each alias whose target one of `splices` touches.
fn expand_aliases(tree: &Tree, splices: &[Splice]) -> Vec<Splice> {
    let mut expansions = Vec::new();
    for (span, target) in &tree.aliases {
        // Splices are sorted and disjoint, so only the last that starts early enough can overlap.
        let beyond = splices.partition_point(|splice| splice.range.start <= target.span.end);
        let last = splices[..beyond].last();
        if last.is_some_and(|splice| splice.range.end >= target.span.start) {
            expansions.push(Splice::new(span.clone(), emit::flow(&target.to_value())));
        }
    }
    expansions
}
