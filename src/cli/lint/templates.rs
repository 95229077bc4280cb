//! Points each finding in a rendered chart at the template line that wrote it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path as FilePath;

use anyhow::Result;

use crate::cli::sources::Sources;
use crate::helm::{self, Chart, Marks, RenderOptions, TemplateLine, ValuesFile};
use crate::manifest::{Locator, Manifest, Object, Origin, Path};
use crate::report::snippet;
use crate::rules::{Finding, Location, ValuesLocation};

/// The template line of each field that has a finding.
pub type Lines = HashMap<(Origin, Path), TemplateLine>;

pub fn locate(
    sources: &Sources,
    path: &FilePath,
    chart: Option<&Chart>,
    options: &RenderOptions,
    render: &Manifest,
    findings: &mut [Finding],
) -> Lines {
    let lines = chart.map(|chart| trace(sources, chart, options, render, findings)).unwrap_or_default();
    let (source_files, values) =
        (helm::source_files(render), chart.map(|chart| values_files(chart, options)).unwrap_or_default());
    let objects = by_origin(render);
    for finding in findings {
        let Some(origin) = finding.origin.clone() else { continue };
        let line = lines.get(&(origin.clone(), finding.path.clone()));
        let source = source_files.get(origin.document).copied().flatten();
        let name = line.map(|line| line.file.as_str()).or_else(|| chart?.resolve(source?));
        let file = chart.zip(name).map(|(chart, name)| &chart.files[name]);
        let written = file.zip(line).map(|(file, line)| line.value_in(&file.content));

        let rendered = objects
            .get(&origin)
            .and_then(|object| finding.path.get(&object.value))
            .filter(|value| !value.is_object() && !value.is_array());
        let values_key = rendered
            .zip(finding.path.last_key())
            .and_then(|(rendered, key)| helm::find_values_key(&values, key, rendered, written));
        let fallback = || {
            source.and_then(|source| source.split_once('/')).map_or(path.to_owned(), |(_, inside)| path.join(inside))
        };
        finding.location = Some(Location {
            file: file.map_or_else(fallback, |file| file.shown.clone()).display().to_string(),
            line: line.map(|line| line.line),
            column: line.map(|line| line.column),
            values: values_key.map(|found| ValuesLocation { file: found.file, key: found.key }),
            snippet: line.map(|line| {
                snippet::entry(
                    &line.key,
                    written.filter(|written| finding.may_show_value() && !opens_collection(written)),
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
    render.objects.iter().filter_map(|object| Some((object.origin.as_ref()?, object.as_ref()))).collect()
}

fn trace(sources: &Sources, chart: &Chart, options: &RenderOptions, render: &Manifest, findings: &[Finding]) -> Lines {
    let mut locator = Locator::new(render);
    let with_key = |finding: &Finding| {
        let origin = finding.origin.clone().filter(|_| finding.object.is_some())?;
        let key = locator.find(&origin, &finding.path)?.key.trim_matches(['"', '\'']);
        Some(((origin, finding.path.clone()), key))
    };
    let fields: Vec<_> = findings.iter().filter_map(with_key).collect();
    let marks = Marks::find(chart, &fields.iter().map(|&(_, key)| key).collect::<BTreeSet<_>>());

    let has_own_values = !options.values.is_empty() || !options.set.is_empty();
    let source_files = helm::source_files(render);
    let sole = |(field, key): &((Origin, Path), &str)| {
        // A key that is computed or decoded is spelt nowhere, so a mention in another file proves nothing.
        let source = chart.resolve(source_files.get(field.0.document).copied()??)?;
        Some((field.clone(), marks.sole_place(chart, key).filter(|place| place.file == source)?.clone()))
    };
    if let Some(lines) = fields.iter().map(sole).collect::<Option<Lines>>().filter(|_| !has_own_values) {
        return lines;
    }
    // Any surprise here costs only the line numbers.
    let Ok(marked) = render_marked(sources, chart, options, &marks) else { return Lines::new() };
    if marked.objects.len() != render.objects.len() {
        return Lines::new();
    }
    let pairs = render.objects.iter().zip(&marked.objects).filter(|(plain, marked)| plain.kind() == marked.kind());
    let twins: HashMap<_, _> =
        pairs.filter_map(|(plain, marked)| plain.origin.as_ref().zip(marked.origin.as_ref())).collect();
    let mut locator = Locator::new(&marked);
    let read_mark = |((origin, path), key): ((Origin, Path), &str)| {
        let position = locator
            .find(twins.get(&origin)?, &path)
            .filter(|position| position.key.trim_matches(['"', '\'']) == key)?;
        Some(((origin, path), marks.place_of(key, position.padding)?.clone()))
    };
    fields.into_iter().filter_map(read_mark).collect()
}

fn render_marked(sources: &Sources, chart: &Chart, options: &RenderOptions, marks: &Marks) -> Result<Manifest> {
    sources.render(chart.copy_with(&marks.marked_files(chart))?.path(), options)
}

/// Strongest first: the user's files, then the chart's own, then its subcharts'.
fn values_files(chart: &Chart, options: &RenderOptions) -> Vec<ValuesFile> {
    let given = options
        .values
        .iter()
        .rev()
        .filter_map(|path| Some(ValuesFile::parse(path.display().to_string(), &std::fs::read(path).ok()?)));
    let mut own: Vec<_> = chart
        .files
        .iter()
        .filter(|(name, _)| *name == "values.yaml" || name.starts_with("charts/") && name.ends_with("/values.yaml"))
        .collect();
    own.sort_by_key(|(name, _)| name.matches('/').count());
    given
        .chain(own.into_iter().map(|(_, file)| ValuesFile::parse(file.shown.display().to_string(), &file.content)))
        .collect()
}
