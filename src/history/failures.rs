//! What failed revisions have left in the cluster.
//!
//! Helm compares the next manifest with the last one that was deployed. So it never removes a field
//! or an object that only a failed revision had.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::deletions;
use crate::apply::{LiveField, Method, merge_key};
use crate::context::Context;
use crate::helm::release_of;
use crate::manifest::{FieldPath, Fields, Inventory, Object};
use crate::trust::Graph;

/// The fields of one object that stay as a failed revision has set them.
pub struct LeftFields {
    /// In the live object.
    pub paths: Vec<FieldPath>,
    /// The last manifest's version with those fields in it. Given that, Helm would correct them.
    pub base: Value,
}

/// An object that only failed revisions have had.
pub struct LeftObject<'a> {
    pub live: &'a Object,
    /// It holds no data, and nothing uses it.
    pub is_removable: bool,
}

/// The manifests of the release's failed revisions that are still on record, oldest first.
pub fn failed_manifests(context: Context<'_>) -> Vec<&Inventory> {
    let Some((namespace, name)) = context
        .input
        .namespace()
        .zip(context.operation.release.as_deref())
    else {
        return Vec::new();
    };
    let release = context.cluster.release(namespace, name).found();
    let Some(release) = release.filter(|_| !context.operation.is_install) else {
        return Vec::new();
    };
    let earlier = release.earlier_failures.iter();
    let earlier = earlier.filter_map(|&it| context.cluster.revision(namespace, name, it).found());
    earlier.chain(&release.attempts).collect()
}

/// The live objects that are in the `failed` manifests, and neither in the last nor in the input.
pub fn left_objects<'a>(graph: &Graph<'a>, failed: &[&'a Inventory]) -> Vec<LeftObject<'a>> {
    let (context, mut seen, mut left) = (graph.context, HashSet::new(), Vec::new());
    for object in failed
        .iter()
        .flat_map(|it| it.objects())
        .filter(|it| !it.is_hook())
    {
        let namespace = context.input.namespace_of(object);
        if context
            .input
            .find(object.kind(), namespace, object.name())
            .is_none()
            && context.last(object).is_absent()
            && let Some(live) = context.live(object).found()
            && release_of(live) == context.release_name(object)
            && !deletions::is_kept(live)
            && seen.insert(live.full_name())
        {
            let is_removable = deletions::is_harmless(context, live);
            left.push(LeftObject { live, is_removable });
        }
    }
    left
}

/// What the `failed` manifests have left in `object`. Only a patch leaves anything.
pub fn left_fields<'a>(
    context: Context<'a>,
    failed: &[&Inventory],
    object: &'a Object,
) -> Option<LeftFields> {
    let namespace = context.input.namespace_of(object);
    let attempts = failed
        .iter()
        .filter_map(|it| it.find(object.kind(), namespace, object.name()));
    let last = context
        .last(object)
        .found()
        .map_or(&Value::Null, |it| &it.value);
    let attempts: Vec<_> = attempts
        .filter(|it| !it.is_hook() && *it.value != *last)
        .collect();
    if attempts.is_empty() || !Method::of(context, object).is_patch() {
        return None;
    }
    let mut search = Search {
        live: context.live(object).found()?,
        is_two_way: Method::of(context, object) == Method::TwoWayPatch,
        paths: Vec::new(),
    };
    let mut base = last.clone();
    for attempt in attempts {
        search.in_mapping(
            &FieldPath::default(),
            &attempt.value,
            &object.value,
            &mut base,
        );
    }
    let paths = search.paths;
    (!paths.is_empty()).then_some(LeftFields { paths, base })
}

/// Walks a failed revision's version of an object beside the output's, the live one and the base.
struct Search<'a> {
    live: &'a Object,
    is_two_way: bool,
    paths: Vec<FieldPath>,
}

impl Search<'_> {
    fn in_mapping(&mut self, path: &FieldPath, failed: &Value, output: &Value, base: &mut Value) {
        // Bundles are decided apart.
        for (key, value) in failed.entries().filter(|(key, _)| *key != "caBundle") {
            let (path, wanted, mut stored) = (path.key(key), &output[key], base[key].clone());
            // Helm adds labels and annotations of its own to those of the output.
            let is_shared = path.steps().len() == 2 && matches!(key, "labels" | "annotations");
            if value.is_object() && (wanted.is_object() || is_shared) {
                self.in_mapping(&path, value, wanted, &mut stored);
            } else if let Some(merge_key) =
                merge_key(&path).filter(|_| !self.is_two_way && wanted.is_array())
            {
                self.in_list(&path, merge_key, value, wanted, &mut stored);
            } else if stored == *wanted
                && wanted != value
                && (wanted.is_null() || self.is_two_way)
                && self.note(path, value)
            {
                stored = value.clone();
            }
            if stored != base[key] && (base.is_object() || base.is_null()) {
                base[key] = stored;
            }
        }
    }

    fn in_list(
        &mut self,
        path: &FieldPath,
        key: &str,
        failed: &Value,
        output: &Value,
        base: &mut Value,
    ) {
        for item in failed.items() {
            let place_in = |list: &Value| list.items().iter().position(|it| it[key] == item[key]);
            let Some(index) = place_in(path.read(&self.live.value)) else {
                continue;
            };
            let (mut items, stored) = (base.items().to_vec(), place_in(base));
            match (place_in(output), stored) {
                (Some(wanted), Some(stored)) => self.in_mapping(
                    &path.index(index),
                    item,
                    &output[wanted],
                    &mut items[stored],
                ),
                (Some(wanted), None) => {
                    let mut added = json!({key: item[key]});
                    self.in_mapping(&path.index(index), item, &output[wanted], &mut added);
                    items.extend(added.entries().nth(1).is_some().then_some(added.clone()));
                }
                (None, None) if self.note(path.index(index), item) => items.push(item.clone()),
                (None, _) => {}
            }
            if items != base.items() {
                *base = items.into();
            }
        }
    }

    /// Notes `path`, if Helm has put `value` there and nobody has touched it since.
    fn note(&mut self, path: FieldPath, value: &Value) -> bool {
        let field = LiveField::read(self.live, &path);
        // The server fills in defaults within a mapping or a list.
        let has_arrived =
            field.value == value || !self.is_two_way && (value.is_object() || value.is_array());
        let is_left = has_arrived
            && !field.value.is_null()
            && !field.managers.is_empty()
            && field.other_owner().is_none();
        if is_left {
            self.paths.push(path);
        }
        is_left
    }
}
