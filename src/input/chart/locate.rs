//! Gives each finding in a rendered chart its place in the chart's files.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use super::{ChartSource, trace};
use crate::chart::template::TemplateLine;
use crate::chart::values::find_values_key;
use crate::chart::{RenderOptions, ValuesFile};
use crate::helm::{Helm, source_files};
use crate::input::comments::Comments;
use crate::input::{Lines, Written, snippet};
use crate::manifest::Manifest;
use crate::rules::{Finding, Location, ValuesLocation};

impl ChartSource {
    pub(in crate::input) fn locate(
        &self,
        helm: &Helm,
        options: &RenderOptions,
        render: &Manifest,
        findings: &mut [Finding],
    ) -> Lines {
        let lines = trace::lines(self, helm, options, render, findings);
        let sources = source_files(render);
        let given = options.values.iter().rev();
        let given: Vec<_> = given
            .filter_map(|path| ValuesFile::read(path).ok())
            .collect();
        let values: Vec<_> = given.iter().chain(&self.values_files).collect();
        let objects: HashMap<_, _> = render
            .objects
            .iter()
            .map(|own| (&own.origin, own))
            .collect();
        for finding in findings.iter_mut() {
            let Some(origin) = finding.origin.clone() else {
                continue;
            };
            let source = sources.get(origin.document).copied().flatten();
            let line = lines.get(&(origin, finding.path.clone()));
            let mut location = self.location(finding, line, source);
            if let Some(object) = objects.get(&finding.origin) {
                let written = line.map(|line| self.written_value(line));
                location.values = values_location(&values, finding, &object.value, written);
            }
            finding.location = Some(location);
        }
        self.apply_comments(findings);
        let lines = lines.into_iter();
        lines
            .map(|(field, line)| (field, Written::InTemplate(line)))
            .collect()
    }

    fn location(
        &self,
        finding: &Finding,
        line: Option<&TemplateLine>,
        source: Option<&str>,
    ) -> Location {
        let Some(line) = line else {
            return Location {
                file: self.shown_path(source).display().to_string(),
                ..Location::default()
            };
        };
        let written = self.written_value(line);
        let may_show = finding.may_show_value() && !opens_collection(written);
        Location {
            file: self.chart.files[&line.file].shown.display().to_string(),
            line: Some(line.line),
            column: Some(line.column),
            values: None,
            snippet: Some(snippet::entry(&line.key, may_show.then_some(written))),
        }
    }

    /// The file that Helm calls `source`.
    fn shown_path(&self, source: Option<&str>) -> PathBuf {
        let source = source.unwrap_or_default();
        match (self.chart.resolve(source), source.split_once('/')) {
            (Some(name), _) => self.chart.files[name].shown.clone(),
            (None, Some((_, inside))) => self.path.join(inside),
            (None, None) => self.path.clone(),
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

fn values_location(
    values: &[&ValuesFile],
    finding: &Finding,
    object: &Value,
    written: Option<&str>,
) -> Option<ValuesLocation> {
    let rendered = finding.path.get(object)?;
    if rendered.is_object() || rendered.is_array() {
        return None;
    }
    let found = find_values_key(values, finding.path.last_key()?, rendered, written)?;
    Some(ValuesLocation {
        file: found.file,
        key: found.key,
    })
}

/// What follows such a key on its line belongs to other fields.
fn opens_collection(written: &str) -> bool {
    written.starts_with(['[', '{']) && !written.starts_with("{{")
}
