//! Gives each finding in a build its place: in the last patch that wrote the field, or else in
//! the resource.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::Built;
use super::kustomization::{Patch, read_text};
use crate::chart::shortest_spelling;
use crate::input::comments::Comments;
use crate::input::locate_in_files::location_of;
use crate::input::{Lines, Written};
use crate::manifest::{self, FieldPath, Fields, Locator, Manifest, Object, Origin, Schemas, Step};
use crate::rules::{Finding, Location};

/// A resource file or a patch.
struct Source {
    manifest: Manifest,
    /// Its objects, by kind.
    by_kind: HashMap<String, Vec<usize>>,
    by_name: HashMap<String, Vec<usize>>,
    /// The operations, if it is a JSON patch.
    operations: Value,
    target: Value,
    /// For a patch within a kustomization: that file, and the line before the patch's first.
    host: Option<(String, usize)>,
}

/// A field of a source.
struct Spot {
    source: usize,
    origin: Origin,
    path: FieldPath,
    /// It is a field of an object, and has the value that was built.
    is_verbatim: bool,
}

impl Built {
    pub fn locate(&self, render: &Manifest, findings: &mut [Finding]) -> Lines {
        let objects: HashMap<_, _> = render
            .objects
            .iter()
            .map(|own| (&own.origin, own))
            .collect();
        let mut sources: Vec<_> = self
            .build
            .patches
            .iter()
            .filter_map(Source::of_patch)
            .collect();
        let patches = sources.len();
        let mut resources = HashMap::new();
        for file in findings
            .iter()
            .filter_map(|own| self.source_of(own.origin.as_ref()?))
        {
            if !resources.contains_key(file)
                && let Some(source) = Source::parse(file, read_text(file))
            {
                resources.insert(file, sources.len());
                sources.push(source);
            }
        }

        let mut locators: Vec<_> = sources
            .iter()
            .map(|own| Locator::new(&own.manifest))
            .collect();
        let (mut lines, mut comments) = (Lines::new(), Comments::default());
        for finding in findings {
            let (Some(origin), Some(built)) = (&finding.origin, objects.get(&finding.origin))
            else {
                continue;
            };
            let resource = self.source_of(origin).and_then(|file| resources.get(file));
            let written =
                resource.and_then(|&index| Some((index, sources[index].original(built)?)));
            let name = written.map_or(built.name(), |(_, object)| object.name());
            finding.written_as = written.map(|(_, object)| object.full_name());
            let mut in_patches = (0..patches).rev();
            let spot = in_patches
                .find_map(|index| sources[index].patched_spot(index, built, name, &finding.path))
                .or_else(|| {
                    written
                        .and_then(|(index, own)| Spot::in_object(index, own, built, &finding.path))
                });
            let Some(spot) = spot else {
                finding.location = Some(self.file_alone(origin));
                continue;
            };
            let (source, id) = (
                &sources[spot.source],
                (origin.clone(), finding.path.clone()),
            );
            let location = location_of(
                finding,
                &mut locators[spot.source],
                &spot.origin,
                &spot.path,
            );
            finding.location = Some(location);
            if let (Some((file, lines_before)), Some(own)) = (&source.host, &mut finding.location) {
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

    fn file_alone(&self, origin: &Origin) -> Location {
        let file = self.source_of(origin).map(shortest_spelling);
        Location {
            file: file
                .as_ref()
                .unwrap_or(&self.build.shown)
                .display()
                .to_string(),
            ..Location::default()
        }
    }
}

impl Source {
    fn parse(file: &Path, text: String) -> Option<Self> {
        let name = shortest_spelling(file).display().to_string();
        let manifest = Manifest::parse(&name, text.into(), Schemas::Skip).ok()?;
        let (mut by_kind, mut by_name) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (index, object) in manifest.objects.iter().enumerate() {
            by_name
                .entry(object.name().to_owned())
                .or_default()
                .push(index);
            by_kind
                .entry(object.kind().to_owned())
                .or_default()
                .push(index);
        }
        Some(Self {
            manifest,
            by_kind,
            by_name,
            operations: Value::Null,
            target: Value::Null,
            host: None,
        })
    }

    fn of_patch(patch: &Patch) -> Option<Self> {
        let whole = read_text(&patch.file);
        let mut source = match &patch.inline {
            None => Self::parse(&patch.file, whole)?,
            Some((field, text)) => {
                let host = Self::parse(&patch.file, whole)?.manifest;
                let position = Locator::new(&host).find(&first_document(&host), field)?;
                let is_block = position
                    .scalar
                    .is_none_or(|own| own.starts_with(['|', '>']));
                let lines_before = position.line - usize::from(!is_block);
                Self {
                    host: Some((host.file.to_string(), lines_before)),
                    ..Self::parse(&patch.file, text.clone())?
                }
            }
        };
        if source.manifest.objects.is_empty() {
            source.operations = manifest::read_value(source.manifest.text())?;
        }
        source.target = patch.target.clone();
        Some(source)
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        let indices = self.by_kind.get(kind).into_iter().flatten();
        indices.map(|&index| &*self.manifest.objects[index])
    }

    /// The object that `built` came from. A build adds prefixes and suffixes to names.
    fn original(&self, built: &Object) -> Option<&Object> {
        const LONGEST_NAME: usize = 253;
        let name = built.name();
        for length in (1..=name.len().min(LONGEST_NAME)).rev() {
            let parts = (0..=name.len() - length).filter_map(|at| name.get(at..at + length));
            let namesakes = parts.filter_map(|part| self.by_name.get(part)).flatten();
            let closest = namesakes
                .map(|&index| &*self.manifest.objects[index])
                .filter(|own| own.kind() == built.kind())
                .max_by_key(|own| own.namespace() == built.namespace());
            if closest.is_some() {
                return closest;
            }
        }
        // A patch may have renamed the only one of its kind.
        let mut all = self.of_kind(built.kind());
        all.next().xor(all.next())
    }

    /// Where this patch writes the field `path` of `built`, whose resource calls it `name`.
    fn patched_spot(
        &self,
        index: usize,
        built: &Object,
        name: &str,
        path: &FieldPath,
    ) -> Option<Spot> {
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
                return Spot::in_object(index, patch, built, path);
            }
        }
        let mut operations = self.operations.items().iter().enumerate().rev();
        let field = operations.find_map(|(position, operation)| {
            Some(
                FieldPath::default()
                    .index(position)
                    .join(&field_in(operation, path)?),
            )
        })?;
        Some(Spot {
            source: index,
            origin: first_document(&self.manifest),
            path: field,
            is_verbatim: false,
        })
    }
}

impl Spot {
    fn in_object(source: usize, own: &Object, built: &Object, path: &FieldPath) -> Option<Self> {
        let moved = path.counterpart(&built.value, &own.value);
        let own_path = moved.unwrap_or_else(|| path.clone());
        Some(Self {
            source,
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
