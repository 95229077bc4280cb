//! Gives each finding in a build its place: in the last patch that wrote the field, or else in
//! the resource.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::Built;
use super::kustomization::Patch;
use crate::chart::shortest_spelling;
use crate::input::comments::Comments;
use crate::input::locate_in_files::{by_origin, location_of, whole_file};
use crate::input::{Lines, Written, read_text};
use crate::manifest::{self, FieldPath, Fields, Locator, Manifest, Object, Origin, Schemas, Step};
use crate::rules::Finding;

/// A resource file or a patch.
struct Source {
    manifest: Manifest,
    /// Its objects, by kind.
    by_kind: HashMap<String, Vec<Arc<Object>>>,
    by_name: HashMap<String, Vec<Arc<Object>>>,
    /// The operations, if it is a JSON patch.
    operations: Value,
    target: Value,
    /// For a patch within a kustomization: that file, and the line before the patch's first.
    host: Option<(String, usize)>,
}

/// A field of a source.
struct Spot {
    origin: Origin,
    path: FieldPath,
    /// It is a field of an object, and has the value that was built.
    is_verbatim: bool,
}

impl Built {
    /// Sets the location of each finding in `render`, and returns the fields that a fix can edit.
    pub fn locate(&self, render: &Manifest, findings: &mut [Finding]) -> Lines {
        let objects = by_origin(&render.objects);
        let patches = self.build.patches.iter();
        let mut sources: Vec<_> = patches.filter_map(Source::of_patch).collect();
        let patches = sources.len();
        let mut resources = HashMap::new();
        for origin in findings.iter().flat_map(|own| &own.origin) {
            if let Some(file) = self.source_of(origin)
                && !resources.contains_key(file)
                && let Some(source) = Source::parse(file, read_text(file))
            {
                resources.insert(file, sources.len());
                sources.push(source);
            }
        }

        let manifests = sources.iter().map(|own| &own.manifest);
        let mut locators: Vec<_> = manifests.map(Locator::new).collect();
        let (mut lines, mut comments) = (Lines::new(), Comments::default());
        for finding in findings {
            let (Some(origin), Some(built)) = (&finding.origin, objects.get(&finding.origin))
            else {
                continue;
            };
            let (file, path) = (self.source_of(origin), &finding.path);
            let resource = file.and_then(|file| resources.get(file));
            let written =
                resource.and_then(|&index| Some((index, sources[index].original(built)?)));
            let name = written.map_or(built.name(), |(_, object)| object.name());
            finding.written_as = written.map(|(_, object)| object.full_name());
            let mut in_patches = (0..patches).rev();
            let found = in_patches
                .find_map(|index| Some((index, sources[index].patched_spot(built, name, path)?)))
                .or_else(|| {
                    written
                        .and_then(|(index, own)| Some((index, Spot::in_object(own, built, path)?)))
                });
            let Some((index, spot)) = found else {
                let file = file.map(shortest_spelling);
                finding.location = Some(whole_file(file.as_ref().unwrap_or(&self.build.shown)));
                continue;
            };
            let (source, id) = (&sources[index], (origin.clone(), path.clone()));
            let location = location_of(finding, &mut locators[index], &spot.origin, &spot.path);
            let own = finding.location.insert(location);
            if let Some((file, lines_before)) = &source.host {
                (own.line, own.column) = (own.line.map(|line| line + lines_before), None);
                comments.apply(finding, read_text(Path::new(file)).as_bytes());
                continue;
            }
            comments.apply(finding, source.manifest.text());
            if spot.is_verbatim {
                lines.insert(id, Written::InManifest(spot.origin, spot.path));
            }
        }
        lines
    }
}

impl Source {
    fn parse(file: &Path, text: String) -> Option<Self> {
        let name = shortest_spelling(file).display().to_string();
        let manifest = Manifest::parse(&name, text.into(), Schemas::Skip).ok()?;
        let index_by = |key: fn(&Object) -> &str| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for object in &manifest.objects {
                let alike = index.entry(key(object).to_owned()).or_default();
                alike.push(object.clone());
            }
            index
        };
        Some(Self {
            by_kind: index_by(Object::kind),
            by_name: index_by(Object::name),
            manifest,
            operations: Value::Null,
            target: Value::Null,
            host: None,
        })
    }

    fn of_patch(patch: &Patch) -> Option<Self> {
        let mut source = Self::parse(&patch.file, read_text(&patch.file))?;
        if let Some((field, text)) = &patch.inline {
            let host = source.manifest;
            let position = Locator::new(&host).find(&first_document(&host), field)?;
            let is_block = position
                .scalar
                .is_none_or(|own| own.starts_with(['|', '>']));
            let lines_before = position.line - usize::from(!is_block);
            source = Self::parse(&patch.file, text.clone())?;
            source.host = Some((host.file.to_string(), lines_before));
        }
        if source.manifest.objects.is_empty() {
            source.operations = manifest::read_value(source.manifest.text())?;
        }
        source.target = patch.target.clone();
        Some(source)
    }

    fn of_kind(&self, kind: &str) -> &[Arc<Object>] {
        self.by_kind.get(kind).map_or(&[], Vec::as_slice)
    }

    /// The object that `built` came from. A build adds prefixes and suffixes to names.
    fn original(&self, built: &Object) -> Option<&Object> {
        const LONGEST_NAME: usize = 253;
        let name = built.name();
        for length in (1..=name.len().min(LONGEST_NAME)).rev() {
            let parts = (0..=name.len() - length).filter_map(|at| name.get(at..at + length));
            let namesakes = parts.filter_map(|part| self.by_name.get(part)).flatten();
            let closest = namesakes
                .filter(|own| own.kind() == built.kind())
                .max_by_key(|own| own.namespace() == built.namespace());
            if let Some(closest) = closest {
                return Some(closest);
            }
        }
        // A patch may have renamed the only one of its kind.
        match self.of_kind(built.kind()) {
            [only] => Some(only),
            _ => None,
        }
    }

    /// Where this patch writes the field `path` of `built`, whose resource calls it `name`.
    fn patched_spot(&self, built: &Object, name: &str, path: &FieldPath) -> Option<Spot> {
        if self.target.is_object() && !is_targeted(&self.target, built) {
            return None;
        }
        for patch in self.of_kind(built.kind()) {
            let is_namesake = patch.name().contains(name) && built.name().contains(patch.name());
            if (is_namesake || self.target.is_object())
                && let Some(own) = path.counterpart(&built.value, &patch.value)
                && own
                    .get(&patch.value)
                    .is_some_and(|value| is_part_of(value, path.read(&built.value)))
            {
                return Spot::in_object(patch, built, path);
            }
        }
        let mut operations = self.operations.items().iter().enumerate().rev();
        let (position, field) =
            operations.find_map(|(position, own)| Some((position, field_in(own, path)?)))?;
        Some(Spot {
            origin: first_document(&self.manifest),
            path: FieldPath::default().index(position).join(&field),
            is_verbatim: false,
        })
    }
}

impl Spot {
    fn in_object(own: &Object, built: &Object, path: &FieldPath) -> Option<Self> {
        let moved = path.counterpart(&built.value, &own.value);
        let own_path = moved.unwrap_or_else(|| path.clone());
        Some(Self {
            origin: own.origin.clone()?,
            is_verbatim: own_path.get(&own.value) == path.get(&built.value),
            path: own_path,
        })
    }
}

fn first_document(manifest: &Manifest) -> Origin {
    let mut documents = manifest.documents();
    let document = documents.position(|text| manifest::read_value(text).is_some());
    Origin {
        file: manifest.file.clone(),
        document: document.unwrap_or_default(),
        path: FieldPath::default(),
    }
}

/// A name in a target is a regular expression, which is taken to match unless it is a plain word.
fn is_targeted(target: &Value, built: &Object) -> bool {
    let (kind, name) = (target["kind"].text(), target["name"].text());
    let [is_any_kind, is_any_name] =
        [kind, name].map(|own| own.is_empty() || own.contains(['*', '|', '(']));
    (is_any_kind || kind == built.kind()) && (is_any_name || built.name().contains(name))
}

/// Whether a patch's value accounts for the built one. Replacements may have changed a scalar
/// since, but a mapping that the patch only adds to is the resource's.
fn is_part_of(patched: &Value, built: &Value) -> bool {
    built.entries().all(|(key, _)| patched.get(key).is_some())
}

/// The field of a JSON patch's operation that writes `path`.
fn field_in(operation: &Value, path: &FieldPath) -> Option<FieldPath> {
    if operation["op"] != "add" && operation["op"] != "replace" {
        return None;
    }
    let (pointer, own) = (path.pointer(), operation["path"].non_empty()?);
    if pointer == own {
        return Some(FieldPath::of("path"));
    }
    pointer.strip_prefix(own)?.strip_prefix('/')?;
    let mut field = FieldPath::of("value");
    for step in &path.steps()[own.matches('/').count()..] {
        field = match step {
            Step::Key(key) => field.key(key),
            Step::Index(index) => field.index(*index),
        };
    }
    field.get(operation).is_some().then_some(field)
}
