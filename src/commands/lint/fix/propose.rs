//! Turns a change to an object into the edit that a maintainer would make in its source.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Candidate, deciders};
use crate::chart::Home;
use crate::chart::template::{Template, TemplateAction, TemplateEdit, TemplateLine, sole_option};
use crate::chart::values::{is_empty, value_at};
use crate::input::{ChartSource, Loaded, Recipe, Written, read_manifest, read_text};
use crate::manifest::{Action, Edit, FieldPath, Manifest, Object, Origin, STDIN_NAME, Schemas};
use crate::repair::Change;

/// An edit to a template or to a manifest file.
#[derive(Debug, Clone, PartialEq)]
pub enum SourceEdit {
    Template(TemplateEdit),
    Manifest(Origin, Edit),
}

impl SourceEdit {
    /// The file's name in its chart, or else its path.
    pub fn file(&self) -> &str {
        match self {
            Self::Template(edit) => &edit.place.file,
            Self::Manifest(origin, _) => &origin.file,
        }
    }

    /// For an edit that wraps an entry in `with`: the entry's key, and the keys of the option.
    pub fn guard(&self) -> Option<(&str, &[String])> {
        match self {
            Self::Template(TemplateEdit {
                place,
                action: TemplateAction::Guard(option),
            }) => Some((&place.key, option)),
            _ => None,
        }
    }

    /// The place that it changes. One place takes one edit.
    pub fn id(&self) -> (String, usize, FieldPath) {
        let (position, path) = match self {
            Self::Template(edit) => (edit.place.offset, FieldPath::default()),
            Self::Manifest(origin, edit) => (origin.document, origin.path.join(&edit.path)),
        };
        (self.file().to_owned(), position, path)
    }
}

/// Why no edit is made. It follows "left FILE:LINE alone: ".
type Refusal = &'static str;

/// Finds the source edits for the changes of one rendering.
pub struct Proposer<'a> {
    loaded: &'a Loaded<'a>,
    candidate: &'a Candidate<'a>,
    /// Whether each file may be changed at all.
    verdicts: HashMap<String, Result<(), Refusal>>,
    templates: HashMap<&'a str, Option<Template<'a>>>,
    /// What the chart's templates saw.
    values: Option<Value>,
    /// Those of a kustomization's build, and of the source files read so far.
    objects: HashMap<Origin, Arc<Object>>,
}

impl<'a> Proposer<'a> {
    /// A proposer for `candidate`, a rendering of `loaded`.
    pub fn new(loaded: &'a Loaded, candidate: &'a Candidate) -> Self {
        Self {
            loaded,
            candidate,
            verdicts: HashMap::new(),
            templates: HashMap::new(),
            values: None,
            objects: HashMap::new(),
        }
    }

    /// The edits that make `change` in the sources, or why there are none.
    pub fn edits_for(&mut self, change: &Change) -> Result<Vec<SourceEdit>, Refusal> {
        const UNTRACED: Refusal = "caulk cannot tell which line writes the field";
        let origin = change.origin.clone().ok_or(UNTRACED)?;
        let edit = match (&self.candidate.rendering.recipe, &change.edits[..]) {
            (Recipe::AsWritten, edits) => {
                self.check_file(Path::new(&*origin.file))?;
                let edits = edits.iter().cloned();
                return Ok(edits
                    .map(|edit| SourceEdit::Manifest(origin.clone(), edit))
                    .collect());
            }
            (Recipe::Unbuilt, _) => return Err("a patch may need it, and only a build would show"),
            (_, [edit]) => edit,
            _ => return Err("the fix takes more than one edit"),
        };
        let written = self.candidate.lines.get(&(origin, edit.path.clone()));
        match (written, &self.loaded.chart) {
            (Some(Written::InManifest(source, path)), _) => {
                self.check_file(Path::new(&*source.file))?;
                if depends_on_neighbours(change) && self.is_made_wrong_by_patch(change, source) {
                    return Err("a patch changes the `type`, and without it the field is right");
                }
                let (path, action) = (path.clone(), edit.action.clone());
                let edit = Edit { path, action };
                Ok(vec![SourceEdit::Manifest(source.clone(), edit)])
            }
            (Some(Written::InTemplate(place)), Some(source))
                if edit.path.last_key() == Some(&place.key) =>
            {
                let file = &source.chart.files[&place.file];
                if file.home != Home::Folder {
                    return Err("it belongs to a dependency or an archive");
                }
                self.check_file(&file.shown)?;
                let action = self.template_action(source, place, change)?;
                let place = place.clone();
                Ok(vec![SourceEdit::Template(TemplateEdit { place, action })])
            }
            _ => Err(UNTRACED),
        }
    }

    fn check_file(&mut self, path: &Path) -> Result<(), Refusal> {
        let loader = self.loaded.loader;
        let verdict = self.verdicts.entry(path.display().to_string());
        *verdict.or_insert_with(|| {
            if path == STDIN_NAME {
                Ok(())
            } else if loader.tree_of(path).is_none() {
                Err("it lies outside the tree that is being checked, or is a link that does")
            } else if is_sealed_by_sops(path) {
                Err("SOPS would refuse to decrypt the file after any change")
            } else {
                Ok(())
            }
        })
    }

    fn is_made_wrong_by_patch(&mut self, change: &Change, source: &Origin) -> bool {
        if self.objects.is_empty() {
            let built = &self.candidate.rendering.manifests;
            self.objects.extend(built.iter().flat_map(by_origin));
        }
        if !self.objects.contains_key(source)
            && let Ok(manifest) = read_manifest(Path::new(&*source.file), Schemas::Parse)
        {
            self.objects.extend(by_origin(&manifest));
        }
        let built = change.origin.as_ref().and_then(|own| self.objects.get(own));
        match (self.objects.get(source), built) {
            (Some(written), Some(built)) => {
                !deciders::agree_above(&change.about, &written.value, &built.value)
            }
            _ => false,
        }
    }

    /// How to make `change` at `place`. A computed value is kept, since other values may need it.
    fn template_action(
        &mut self,
        source: &'a ChartSource,
        place: &'a TemplateLine,
        change: &Change,
    ) -> Result<TemplateAction, Refusal> {
        let (action, written) = (&change.edits[0].action, source.written_value(place));
        let content = &source.chart.files[&place.file].content;
        let is_redundant_removal = *action == Action::Remove && change.is_redundant;
        if matches!(action, Action::Rename(_))
            || is_redundant_removal && is_repeated(content, place, written)
        {
            return Ok(TemplateAction::Change(action.clone()));
        }
        if !written.contains("{{") {
            let parse = || Template::parse(str::from_utf8(content).ok()?);
            let template = self.templates.entry(&place.file);
            if let Some(template) = template.or_insert_with(parse)
                && depends_on_neighbours(change)
                && deciders::are_left_to_values(template, place.offset)
            {
                return Err(
                    "the chart lets its user choose a `type`, for which the field is right",
                );
            }
            return Ok(TemplateAction::Change(action.clone()));
        }
        let Some(keys) = sole_option(written) else {
            return Err("the chart computes the value, and other values may need it");
        };
        if self.is_set(source, place, &keys) {
            return Err("the value comes from the chart's values, so change it there");
        }
        if !is_redundant_removal {
            return Err("the chart expects its user to supply the value");
        }
        Ok(TemplateAction::Guard(keys))
    }

    /// Whether the option with these `keys`, as the template of `place` names it, has a value.
    fn is_set(&mut self, source: &ChartSource, place: &TemplateLine, keys: &[String]) -> bool {
        let (Recipe::Helm(options, _), Some(part)) = (
            &self.candidate.rendering.recipe,
            source.chart.part_of(&place.file),
        ) else {
            return false;
        };
        let values = self.values.get_or_insert_with(|| source.values(options));
        !is_empty(value_at(values, &[&part.keys[..], keys].concat()))
    }
}

fn by_origin(manifest: &Manifest) -> impl Iterator<Item = (Origin, Arc<Object>)> {
    let objects = manifest.objects.iter();
    objects.filter_map(|own| Some((own.origin.clone()?, Arc::clone(own))))
}

/// Whether a key nearby with a longer name has the same value, as `serviceAccountName` may have.
fn is_repeated(template: &[u8], place: &TemplateLine, written: &str) -> bool {
    const NEARBY_BYTES: usize = 8 << 10;
    let end = template.len().min(place.offset + NEARBY_BYTES);
    let nearby = String::from_utf8_lossy(&template[place.offset.saturating_sub(NEARBY_BYTES)..end]);
    let mut entries = nearby
        .lines()
        .filter_map(|line| line.trim().split_once(':'));
    entries.any(|(key, value)| {
        key != place.key && key.starts_with(&place.key) && value.trim() == written
    })
}

/// Whether the field is wrong only for the `type` or the like that stands beside it.
fn depends_on_neighbours(change: &Change) -> bool {
    !change.is_redundant && change.about.last_key() != Some("caBundle")
}

/// Whether SOPS encrypted the file. Its MAC covers all values, the unencrypted ones too.
fn is_sealed_by_sops(path: &Path) -> bool {
    let text = read_text(path);
    text.contains("ENC[") && (text.contains("sops:") || text.contains("\"sops\""))
}
