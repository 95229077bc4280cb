//! What a GitOps tool must be told about each object, before it has the tool's spelling.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::manifest::{FieldPath, Inventory, Object, Step};

/// What a GitOps tool must be told about a set of objects, and remarks for the user.
#[derive(Clone, Default)]
pub struct Settings {
    /// Every object of the input, in its order.
    pub objects: Vec<ObjectSettings>,
    /// Sorted with the gravest first.
    pub remarks: BTreeSet<(Level, String)>,
}

/// The fields of one object that a GitOps tool must ignore, remove or keep in sync.
#[derive(Clone)]
pub struct ObjectSettings {
    pub object: Arc<Object>,
    pub namespace: Option<String>,
    /// The fields to leave alone.
    pub ignored: BTreeSet<FieldPath>,
    /// The fields to leave alone for as long as one of `managers` owns them.
    pub yielded: BTreeSet<FieldPath>,
    pub managers: BTreeSet<String>,
    /// The fields to take out of the manifest, since its value would overwrite the live one.
    pub removed: BTreeSet<FieldPath>,
    /// The fields that would break something if they were left alone.
    pub synced: BTreeSet<FieldPath>,
}

/// How grave a remark is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Some objects are not in the input, so the entries may be incomplete.
    Unseen,
    /// A fault that no entry cures.
    Warning,
    Note,
}

impl Settings {
    /// Adds the objects and remarks of `other`.
    pub fn absorb(&mut self, other: &Self) {
        self.objects.extend_from_slice(&other.objects);
        self.remarks.extend(other.remarks.iter().cloned());
    }

    /// Adds a remark, unless it is there already.
    pub fn remark(&mut self, level: Level, text: impl Into<String>) {
        self.remarks.insert((level, text.into()));
    }

    /// Whether some object has a field to ignore.
    pub fn has_entries(&self) -> bool {
        self.objects.iter().any(ObjectSettings::has_entry)
    }

    /// Whether some object has a field that a patch must remove.
    pub fn has_removals(&self) -> bool {
        self.objects.iter().any(|own| !own.removed.is_empty())
    }
}

impl ObjectSettings {
    /// Whether it has a field to ignore.
    pub fn has_entry(&self) -> bool {
        !self.ignored.is_empty() || !self.yielded.is_empty()
    }
}

/// Settings that are being collected, indexed by object.
pub(super) struct Draft {
    settings: Settings,
    positions: HashMap<*const Object, usize>,
}

impl Draft {
    /// Empty settings for each object of `input`.
    pub fn new(input: &Inventory) -> Self {
        let (mut settings, mut positions) = (Settings::default(), HashMap::new());
        for object in input.shared_objects() {
            positions.insert(Arc::as_ptr(object), settings.objects.len());
            settings.objects.push(ObjectSettings {
                object: object.clone(),
                namespace: input.namespace_of(object).map(str::to_owned),
                ignored: BTreeSet::new(),
                yielded: BTreeSet::new(),
                managers: BTreeSet::new(),
                removed: BTreeSet::new(),
                synced: BTreeSet::new(),
            });
        }
        Self {
            settings,
            positions,
        }
    }

    /// The settings of `object`, which must be one of the input's.
    pub fn of(&mut self, object: &Object) -> &mut ObjectSettings {
        &mut self.settings.objects[self.positions[&std::ptr::from_ref(object)]]
    }

    /// Adds a remark, unless it is there already.
    pub fn remark(&mut self, level: Level, text: impl Into<String>) {
        self.settings.remark(level, text);
    }

    /// The settings, in which an ignored field no longer counts as synced.
    pub fn finish(mut self) -> Settings {
        for own in &mut self.settings.objects {
            own.synced
                .retain(|path| !own.ignored.contains(path) && !own.yielded.contains(path));
        }
        self.settings
    }
}

/// The field as the cluster spells it: a Secret's key is under `data`.
pub(super) fn live_path(object: &Object, path: &FieldPath) -> FieldPath {
    if object.kind() != "Secret" {
        return path.clone();
    }
    match path.steps() {
        [Step::Key(section)] if section == "stringData" => FieldPath::of("data"),
        [Step::Key(section), Step::Key(key)] if section == "stringData" => {
            FieldPath::of("data").key(key)
        }
        _ => path.clone(),
    }
}

/// The field as the chart spells it and as the cluster does. Argo CD needs both: it restores a
/// live key under `data`, and one left under `stringData` would be written over it.
pub(super) fn spellings(object: &Object, path: &FieldPath) -> [FieldPath; 2] {
    [path.clone(), live_path(object, path)]
}
