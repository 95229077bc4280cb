//! Proves edits to a chart or a kustomization, by making every rendering again with them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rayon::prelude::*;
use serde_json::Value;

use super::{Candidate, SourceEdit, rewrite};
use crate::chart::values::is_empty;
use crate::config::absolute;
use crate::input::{Loaded, Recipe, Replacements};
use crate::manifest::Manifest;

pub const REASON: &str =
    "with that fix, some set of values or some overlay comes out differently than intended";

/// Checks that edits change each rendering as intended, and in no other way.
pub struct Check<'a> {
    pub loaded: &'a Loaded<'a>,
    pub candidates: &'a [Candidate<'a>],
    /// The edits behind each change, by candidate and by index in its repairs.
    pub intended: BTreeMap<(usize, usize), Vec<SourceEdit>>,
}

impl Check<'_> {
    /// The edits that pass. Tries all at once, which nearly always works, and then one by one.
    pub fn sound_among<'e>(&self, edits: Vec<&'e SourceEdit>) -> Vec<&'e SourceEdit> {
        // An edit to a plain manifest is checked by `Manifest::rewrite`.
        let mut recipes = self.candidates.iter().map(|own| &own.rendering.recipe);
        if edits.is_empty()
            || recipes.all(|recipe| matches!(recipe, Recipe::AsWritten))
            || self.passes(&edits)
        {
            return edits;
        }
        let mut sound = Vec::new();
        for &edit in &edits {
            sound.push(edit);
            if sound.len() == edits.len() || !self.passes(&sound) {
                sound.pop();
            }
        }
        sound
    }

    fn passes(&self, edits: &[&SourceEdit]) -> bool {
        let Ok(rewrites) = rewrite::all(self.loaded, edits) else {
            return false;
        };
        let files = rewrites.into_iter().map(|own| (own.name, own.after));
        let files = Replacements::from_iter(files);
        let made: HashMap<_, _> = edits.iter().map(|&edit| (edit.id(), edit)).collect();
        let guarded_keys: Vec<_> = edits
            .iter()
            .filter_map(|edit| Some(edit.guard()?.0))
            .collect();
        (0..self.candidates.len()).into_par_iter().all(|position| {
            let changes = self.intended.range((position, 0)..(position + 1, 0));
            let changes: Vec<_> = changes
                .filter(|(_, own)| own.iter().all(|edit| made.get(&edit.id()) == Some(&edit)))
                .map(|(&(_, index), _)| index)
                .collect();
            self.comes_out_as_intended(&self.candidates[position], &changes, &files, &guarded_keys)
                .unwrap_or(false)
        })
    }

    fn comes_out_as_intended(
        &self,
        candidate: &Candidate,
        changes: &[usize],
        files: &Replacements,
        guarded_keys: &[&str],
    ) -> Option<bool> {
        let rendering = candidate.rendering;
        let mut names = files.keys();
        match &rendering.recipe {
            Recipe::Unbuilt => {
                let read = &rendering.manifests;
                return Some(!names.any(|name| read.iter().any(|own| *own.file == **name)));
            }
            Recipe::Kustomize(built) => {
                let mut paths = names.map(|name| absolute(Path::new(name)));
                if !paths.any(|path| built.build.files.contains(&path)) {
                    return Some(true);
                }
            }
            _ => {}
        }
        let original = &rendering.manifests[0];
        let origins = original.objects.iter().map(|own| &own.origin);
        let positions: HashMap<_, usize> = origins.zip(0..).collect();
        let mut intended = values_of(original);
        for change in changes
            .iter()
            .map(|&index| &candidate.repairs.changes[index])
        {
            for edit in &change.edits {
                edit.apply_to(&mut intended[*positions.get(&change.origin)?])?;
            }
        }
        let edited = self.loaded.remake(rendering, files).ok()?;
        if edited.unreadable.len() != original.unreadable.len() {
            return Some(false);
        }
        let mut actual = values_of(&edited);
        for key in guarded_keys {
            drop_if_empty(&mut intended, key);
            drop_if_empty(&mut actual, key);
        }
        if actual == intended {
            return Some(true);
        }
        let again = self.loaded.remake(rendering, &Replacements::new()).ok()?;
        let (first, second) = (values_of(original), values_of(&again));
        Some(agree(&intended, &actual, &first, &second))
    }
}

fn values_of(manifest: &Manifest) -> Value {
    let objects = manifest.objects.iter();
    objects.map(|object| object.value.clone()).collect()
}

/// Removes each empty entry named `key`, as a guard does in every mode, which is harmless.
fn drop_if_empty(value: &mut Value, key: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| drop_if_empty(item, key)),
        Value::Object(entries) => {
            if entries.get(key).is_some_and(is_empty) {
                entries.remove(key);
            }
            entries.values_mut().for_each(|own| drop_if_empty(own, key));
        }
        _ => {}
    }
}

/// Equality, except for values that the unedited chart makes anew each time: `first` and `second`
/// are two renders of it.
fn agree(intended: &Value, actual: &Value, first: &Value, second: &Value) -> bool {
    match (intended, actual) {
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.len() == theirs.len()
                && ours.iter().all(|(key, ours)| {
                    theirs
                        .get(key)
                        .is_some_and(|theirs| agree(ours, theirs, &first[key], &second[key]))
                })
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len()
                && (0..ours.len())
                    .all(|index| agree(&ours[index], &theirs[index], &first[index], &second[index]))
        }
        _ if first != second => intended == first,
        _ => intended == actual,
    }
}
