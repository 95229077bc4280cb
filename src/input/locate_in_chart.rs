//! Gives each finding in a rendered chart its place in the chart's files.

use std::collections::HashMap;
use std::path::Path;

use super::trace::{self, Lines};

use super::{InputLoader, snippet};
use crate::helm::{self, Chart, RenderOptions, ValuesFile};
use crate::manifest::{Manifest, Object, Origin};
use crate::rules::{Finding, Location, ValuesLocation};

pub fn locate(
    loader: &InputLoader,
    path: &Path,
    chart: Option<&Chart>,
    options: &RenderOptions,
    render: &Manifest,
    findings: &mut [Finding],
) -> Lines {
    let lines = chart
        .map(|chart| trace::lines(loader, chart, options, render, findings))
        .unwrap_or_default();
    let (source_files, values) = (
        helm::source_files(render),
        chart
            .map(|chart| values_files(chart, options))
            .unwrap_or_default(),
    );
    let objects = by_origin(render);
    for finding in findings {
        let Some(origin) = finding.origin.clone() else {
            continue;
        };
        let line = lines.get(&(origin.clone(), finding.path.clone()));
        let source = source_files.get(origin.document).copied().flatten();
        let name = line
            .map(|line| line.file.as_str())
            .or_else(|| chart?.resolve(source?));
        let file = chart.zip(name).map(|(chart, name)| &chart.files[name]);
        let written = file
            .zip(line)
            .map(|(file, line)| line.value_in(&file.content));

        let rendered = objects
            .get(&origin)
            .and_then(|object| finding.path.get(&object.value))
            .filter(|value| !value.is_object() && !value.is_array());
        let values_key = rendered
            .zip(finding.path.last_key())
            .and_then(|(rendered, key)| helm::find_values_key(&values, key, rendered, written));
        let fallback = || {
            source
                .and_then(|source| source.split_once('/'))
                .map_or(path.to_owned(), |(_, inside)| path.join(inside))
        };
        finding.location = Some(Location {
            file: file
                .map_or_else(fallback, |file| file.shown.clone())
                .display()
                .to_string(),
            line: line.map(|line| line.line),
            column: line.map(|line| line.column),
            values: values_key.map(|found| ValuesLocation {
                file: found.file,
                key: found.key,
            }),
            snippet: line.map(|line| {
                snippet::entry(
                    &line.key,
                    written
                        .filter(|written| finding.may_show_value() && !opens_collection(written)),
                )
            }),
        });
    }
    lines
}

/// What follows such a key on its line belongs to other fields.
fn opens_collection(written: &str) -> bool {
    written.starts_with(['[', '{']) && !written.starts_with("{{")
}

fn by_origin(render: &Manifest) -> HashMap<&Origin, &Object> {
    render
        .objects
        .iter()
        .filter_map(|object| Some((object.origin.as_ref()?, object.as_ref())))
        .collect()
}

/// Strongest first: the user's files, then the chart's own, then its subcharts'.
fn values_files(chart: &Chart, options: &RenderOptions) -> Vec<ValuesFile> {
    let given = options.values.iter().rev().filter_map(|path| {
        Some(ValuesFile::parse(
            path.display().to_string(),
            &std::fs::read(path).ok()?,
        ))
    });
    let mut own: Vec<_> = chart
        .files
        .iter()
        .filter(|(name, _)| {
            *name == "values.yaml" || name.starts_with("charts/") && name.ends_with("/values.yaml")
        })
        .collect();
    own.sort_by_key(|(name, _)| name.matches('/').count());
    given
        .chain(
            own.into_iter().map(|(_, file)| {
                ValuesFile::parse(file.shown.display().to_string(), &file.content)
            }),
        )
        .collect()
}
