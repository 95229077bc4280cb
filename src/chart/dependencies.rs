//! Completes a chart in memory with the dependencies that its `charts/` folder lacks.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::archive::{Limit, MAX_SUBCHART_DEPTH};
use super::files::CHART_FILE;
use super::subcharts::switch_of;
use super::template::{ActionKind, Template, TemplateIndex, Term};
use super::values::STAND_IN;
use super::{Chart, DependencySources, Home};
use crate::manifest::Fields;

/// A dependency that could not be found.
pub struct Absent {
    pub name: String,
    /// The keys of its condition, when it is a dependency of the outermost chart.
    pub switch: Option<Vec<String>>,
}

/// What [`Chart::complete`] did, and what it could not find.
#[derive(Default)]
pub struct Completion {
    /// Whether the chart now differs from its folder.
    pub is_changed: bool,
    pub absent: Vec<Absent>,
}

impl Chart {
    /// Adds the dependencies that `sources` has, and removes the others from its list of them.
    pub fn complete(&mut self, folder: &Path, sources: &DependencySources) -> Result<Completion> {
        let mut completion = Completion::default();
        let lineage = &mut vec![folder.canonicalize().unwrap_or_default()];
        self.complete_part("", sources, lineage, &mut completion)?;
        completion.is_changed |= self.drop_remote_schemas() || self.has_unread_files;
        if completion.is_changed {
            self.find_parts();
        }
        if !completion.absent.is_empty() {
            let helpers = stand_in_helpers(&TemplateIndex::new(self));
            self.put("templates/_caulk_stand_ins.tpl".into(), helpers.into());
        }
        Ok(completion)
    }

    /// Removes the schemas that would make Helm fetch another. Returns whether there were any.
    fn drop_remote_schemas(&mut self) -> bool {
        let mut remote = Vec::new();
        for name in self.files.keys() {
            if name.ends_with("values.schema.json") && refers_elsewhere(&self.document(name)) {
                tracing::debug!("{name} refers to another schema, so it is left out");
                remote.push(name.clone());
            }
        }
        self.files.retain(|name, _| !remote.contains(name));
        !remote.is_empty()
    }

    /// Completes the chart at `prefix`. `lineage` lists the charts that it lies in, to stop cycles.
    fn complete_part(
        &mut self,
        prefix: &str,
        sources: &DependencySources,
        lineage: &mut Vec<PathBuf>,
        completion: &mut Completion,
    ) -> Result<()> {
        if prefix.matches("charts/").count() > MAX_SUBCHART_DEPTH {
            bail!(Limit::Depth);
        }
        let Some(metadata) = self.files.get(&format!("{prefix}{CHART_FILE}")) else {
            return Ok(());
        };
        let folder = metadata.shown.with_file_name(".");
        let (file, mut declaration) = self.declaration(prefix);
        let present = self.subcharts(prefix);
        for (own, _) in &present {
            if self.files[&format!("{own}{CHART_FILE}")].home != Home::Archive {
                self.complete_part(own, sources, lineage, completion)?;
            }
        }

        let (mut entries, mut added) = (Vec::new(), BTreeMap::new());
        for mut entry in declaration["dependencies"].items().to_vec() {
            let name = entry["name"].text().to_owned();
            if !entry.is_object() || present.iter().any(|(_, own)| *own == name) {
                entries.push(entry);
                continue;
            }
            if !added.contains_key(&name) {
                let wanted = self.locked(prefix, &entry);
                let Some((source, found)) = sources.fetch(&wanted, &folder, lineage)? else {
                    let switch = switch_of(&entry).filter(|_| prefix.is_empty());
                    completion.absent.push(Absent { name, switch });
                    continue;
                };
                tracing::debug!("the dependency {name} comes from {}", source.display());
                added.insert(name.clone(), found.document(CHART_FILE)["version"].take());
                let own = format!("{prefix}charts/caulk-{}/", added.len());
                self.embed(&own, found)
                    .with_context(|| format!("cannot add the dependency {name}"))?;
                lineage.push(source);
                self.complete_part(&own, sources, lineage, completion)?;
                lineage.pop();
            }
            // Helm ignores the alias and condition of an entry whose version does not match.
            entry["version"] = added[&name].clone();
            entries.push(entry);
        }
        if !added.is_empty() || entries.len() < declaration["dependencies"].items().len() {
            declaration["dependencies"] = entries.into();
            self.put(file, declaration.to_string().into());
            completion.is_changed = true;
        }
        Ok(())
    }

    /// A dependency's entry, with the version in the chart's lock file under `locked`.
    fn locked(&self, prefix: &str, entry: &Value) -> Value {
        let mut entry = entry.clone();
        for lock in ["Chart.lock", "requirements.lock"] {
            for pinned in self.document(&format!("{prefix}{lock}"))["dependencies"].items() {
                if pinned["name"] == entry["name"] {
                    entry["locked"] = pinned["version"].clone();
                }
            }
        }
        entry
    }
}

fn refers_elsewhere(schema: &Value) -> bool {
    let is_remote = schema
        .entries()
        .any(|(key, value)| match (key, value.as_str()) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Some(target)) => !target.starts_with('#'),
            // Helm has the standard's own schemas built in.
            ("$schema", Some(target)) => target.split('/').nth(2) != Some("json-schema.org"),
            _ => refers_elsewhere(value),
        });
    is_remote || schema.items().iter().any(refers_elsewhere)
}

/// Definitions for the helpers that only an absent dependency could have defined. One that is used
/// as a word gives a stand-in, and one that is used for lines or as a condition gives nothing.
fn stand_in_helpers(index: &TemplateIndex) -> String {
    let mut is_word = BTreeMap::new();
    for function in ["include", "template"] {
        for (place, action) in index.actions_with(function) {
            let term = Term::parse(action.pipeline);
            let template = &index.files[place.file].template;
            let is_used_as_word = !action.pipeline.contains("indent")
                && match action.kind {
                    ActionKind::Assignment => true,
                    ActionKind::Output => follows_text(template, place.offset),
                    _ => false,
                };
            for arguments in term.calls_of(function) {
                if let Some(name) = arguments.first().and_then(Term::text)
                    && !index.defines(name)
                {
                    *is_word.entry(name.to_owned()).or_insert(true) &= is_used_as_word;
                }
            }
        }
    }
    let mut helpers = String::new();
    for (number, (name, is_word)) in is_word.into_iter().enumerate() {
        let body = if is_word {
            format!("{STAND_IN}-{number}")
        } else {
            String::new()
        };
        let _ = writeln!(helpers, "{{{{ define {name:?} }}}}{body}{{{{ end }}}}");
    }
    helpers
}

fn follows_text(template: &Template, offset: usize) -> bool {
    let line = template.text[..offset].rsplit('\n').next();
    line.is_some_and(|line| !line.trim().is_empty())
}
