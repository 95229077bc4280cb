//! Traces rendered fields back to the template lines that wrote them.

use std::collections::{BTreeSet, HashMap};

use memchr::memmem;

use super::InputLoader;
use crate::helm::{self, Chart, Marks, RenderOptions, TemplateLine};
use crate::manifest::{FieldPath, Locator, Manifest, Origin};
use crate::rules::Finding;

/// The template line of each field that has a finding.
pub type Lines = HashMap<(Origin, FieldPath), TemplateLine>;

/// A finding's field, and the nearest key to it that the render has.
struct Field<'a> {
    origin: &'a Origin,
    path: &'a FieldPath,
    key: &'a str,
    /// Of the key, within its document.
    offset: usize,
}

impl Field<'_> {
    fn at(&self, line: &TemplateLine) -> ((Origin, FieldPath), TemplateLine) {
        ((self.origin.clone(), self.path.clone()), line.clone())
    }
}

pub fn lines(
    loader: &InputLoader,
    chart: &Chart,
    options: &RenderOptions,
    render: &Manifest,
    findings: &[Finding],
) -> Lines {
    let mut locator = Locator::new(render);
    let mut fields = Vec::new();
    for finding in findings.iter().filter(|finding| finding.object.is_some()) {
        let Some(origin) = &finding.origin else {
            continue;
        };
        let position = locator.find(origin, &finding.path);
        fields.extend(position.map(|found| Field {
            origin,
            path: &finding.path,
            key: unquoted(found.key),
            offset: found.offset,
        }));
    }
    let marks = Marks::find(
        chart,
        &fields
            .iter()
            .map(|field| field.key)
            .collect::<BTreeSet<_>>(),
    );
    let render_marked = || {
        loader
            .render(
                chart.copy_with(&marks.marked_files(chart)).ok()?.path(),
                options,
            )
            .ok()
    };
    // Any surprise here costs only the line numbers.
    by_counting(chart, &marks, render, &fields)
        .or_else(|| by_marks(&marks, render, &render_marked()?, &fields))
        .unwrap_or_default()
}

fn unquoted(key: &str) -> &str {
    key.trim_matches(['"', '\''])
}

/// When a template must write a key N times and its output has it N times, the two line up.
fn by_counting(chart: &Chart, marks: &Marks, render: &Manifest, fields: &[Field]) -> Option<Lines> {
    let (sources, documents) = (
        helm::source_files(render),
        render.documents().collect::<Vec<_>>(),
    );
    let sort_keys: HashMap<_, _> = render
        .objects
        .iter()
        .filter_map(|object| {
            Some((
                object.origin.as_ref()?.document,
                (object.kind(), object.is_hook()),
            ))
        })
        .collect();
    let line_up = |source: &str, key: &str| {
        let own = documents
            .iter()
            .enumerate()
            .filter(|&(document, _)| sources[document] == Some(source));
        let found = own.flat_map(|(document, text)| {
            memmem::find_iter(text, key).map(move |offset| (document, offset))
        });
        let mentions: Vec<_> = found.collect();
        let places = marks.counted_places(chart, chart.resolve(source)?, key)?;
        // Helm sorts a file's documents by kind, and puts hooks last.
        let keeps_order = mentions
            .windows(2)
            .all(|pair| sort_keys.get(&pair[0].0) == sort_keys.get(&pair[1].0));
        (keeps_order && places.len() == mentions.len()).then_some((mentions, places))
    };
    let mut lined_up = HashMap::new();
    let place = |field: &Field| {
        let source = sources[field.origin.document]?;
        let (mentions, places) = lined_up
            .entry((source, field.key.to_owned()))
            .or_insert_with(|| line_up(source, field.key))
            .as_ref()?;
        let index =
            mentions.partition_point(|&mention| mention < (field.origin.document, field.offset));
        Some(field.at((*places.get(index)?)?))
    };
    fields.iter().map(place).collect()
}

fn by_marks(
    marks: &Marks,
    render: &Manifest,
    marked: &Manifest,
    fields: &[Field],
) -> Option<Lines> {
    if marked.objects.len() != render.objects.len() {
        return None;
    }
    let pairs = render
        .objects
        .iter()
        .zip(&marked.objects)
        .filter(|(plain, marked)| plain.kind() == marked.kind());
    let twins: HashMap<_, _> = pairs
        .filter_map(|(plain, marked)| plain.origin.as_ref().zip(marked.origin.as_ref()))
        .collect();
    let mut locator = Locator::new(marked);
    let read_mark = |field: &Field| {
        let position = locator
            .find(twins.get(field.origin)?, field.path)
            .filter(|position| unquoted(position.key) == field.key)?;
        Some(field.at(marks.place_of(field.key, position.padding)?))
    };
    Some(fields.iter().filter_map(read_mark).collect())
}
