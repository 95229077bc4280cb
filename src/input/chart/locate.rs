//! Gives each finding in a rendered chart its place in the chart's files.

use std::collections::HashMap;

use serde_json::Value;

use super::{ChartSource, trace};
use crate::chart::template::TemplateLine;
use crate::chart::{RenderOptions, ValuesFile};
use crate::helm::source_files;
use crate::input::comments::Comments;
use crate::input::locate_in_files::{by_origin, whole_file};
use crate::input::{Lines, Written, snippet};
use crate::manifest::{FieldPath, Fields, Manifest};
use crate::pki::decode_base64;
use crate::rules::{Finding, Location, ValuesLocation};

/// Text this long does not turn up twice by chance.
const DISTINCTIVE_LENGTH: usize = 64;

impl ChartSource<'_> {
    /// Sets the location of each finding in `render`, and returns the template line of each field.
    pub fn locate(
        &self,
        options: &RenderOptions,
        render: &Manifest,
        findings: &mut [Finding],
    ) -> Lines {
        let lines = trace::lines(self, options, render, findings);
        let (sources, objects) = (source_files(render), by_origin(&render.objects));
        let given = options.values.iter().rev();
        let given: Vec<_> = given.flat_map(|path| ValuesFile::read(path)).collect();
        let values: Vec<_> = given.iter().chain(&self.values_files).collect();
        for finding in findings.iter_mut() {
            let Some(origin) = finding.origin.clone() else {
                continue;
            };
            let source = sources.get(origin.document).copied().flatten();
            let line = lines.get(&(origin, finding.path.clone()));
            let mut location = match line {
                Some(line) => self.location_of_line(line, finding),
                None => self.location_of_file(source.unwrap_or_default()),
            };
            if let Some(object) = objects.get(&finding.origin) {
                let written = line.map(|line| self.written_value(line));
                location.values = values_location(&values, &finding.path, &object.value, written);
            }
            finding.location = Some(location);
        }
        self.apply_comments(findings);
        let lines = lines.into_iter();
        lines
            .map(|(field, line)| (field, Written::InTemplate(line)))
            .collect()
    }

    fn location_of_line(&self, line: &TemplateLine, finding: &Finding) -> Location {
        let written = self.written_value(line);
        // After the start of a flow collection, the line holds other fields too.
        let opens_collection = written.starts_with(['[', '{']) && !written.starts_with("{{");
        let may_show = finding.may_show_value() && !opens_collection;
        Location {
            line: Some(line.line),
            column: Some(line.column),
            snippet: Some(snippet::entry(&line.key, may_show.then_some(written))),
            ..whole_file(&self.chart.files[&line.file].shown)
        }
    }

    /// The file that Helm calls `source`.
    fn location_of_file(&self, source: &str) -> Location {
        match (self.chart.resolve(source), source.split_once('/')) {
            (Some(name), _) => whole_file(&self.chart.files[name].shown),
            (None, Some((_, inside))) => whole_file(&self.path.join(inside)),
            (None, None) => whole_file(&self.path),
        }
    }

    /// What follows the key on a template's line.
    pub fn written_value(&self, line: &TemplateLine) -> &str {
        line.value_in(&self.chart.files[&line.file].content)
    }

    fn apply_comments(&self, findings: &mut [Finding]) {
        let files = self.chart.files.values();
        let by_path: HashMap<_, _> = files.map(|own| (own.shown.as_os_str(), own)).collect();
        let mut comments = Comments::default();
        for finding in findings {
            if let Some(location) = &finding.location
                && let Some(file) = by_path.get(std::ffi::OsStr::new(&location.file))
            {
                comments.apply(finding, &file.content);
            }
        }
    }
}

/// Searches `files`, strongest first, for the source of the scalar at `path` in `object`.
///
/// With the `template` line known, a key counts if the line names it, or if the
/// line computes a value that only this key holds. Without it, the key must
/// have the field's own name, as after `toYaml`.
fn values_location(
    files: &[&ValuesFile],
    path: &FieldPath,
    object: &Value,
    template: Option<&str>,
) -> Option<ValuesLocation> {
    let (name, rendered) = (path.last_key()?, path.get(object)?);
    if rendered.is_object()
        || rendered.is_array()
        || template.is_some_and(|line| !line.contains("{{"))
    {
        return None;
    }
    let is_distinctive = rendered.text().trim().len() >= DISTINCTIVE_LENGTH;
    for file in files {
        let mut keys = keys_holding(&file.values, rendered);
        match template {
            Some(_) if is_distinctive && keys.len() == 1 => {}
            Some(line) => keys.retain(|key| line.contains(&format!(".{key}"))),
            None => keys.retain(|key| key.last_key() == Some(name)),
        }
        if let Ok([key]) = <[FieldPath; 1]>::try_from(keys) {
            let file = file.shown.clone();
            return Some(ValuesLocation { file, key });
        }
    }
    None
}

/// The keys whose value is `rendered`, or becomes it in base64.
fn keys_holding(values: &Value, rendered: &Value) -> Vec<FieldPath> {
    let text = rendered.text().trim().as_bytes();
    let decoded = decode_base64(text).unwrap_or_default();
    let mut keys = Vec::new();
    FieldPath::for_each_scalar(values, &mut |path, value| {
        let own = value.text().trim().as_bytes();
        if value == rendered || !own.is_empty() && (own == text || own == decoded.trim_ascii()) {
            keys.push(path.clone());
        }
    });
    keys
}
