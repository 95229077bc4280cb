//! Traces rendered fields back to the template lines that wrote them.
//!
//! Counting and the text around a key settle most fields. The rest cost one more render.

use std::collections::{BTreeSet, HashMap};

use memchr::memmem;

use super::ChartSource;
use crate::chart::template::{Marks, Template, TemplateLine};
use crate::chart::{Chart, RenderOptions};
use crate::helm::source_files;
use crate::manifest::{FieldPath, Locator, Manifest, Origin};
use crate::rules::Finding;

/// How many bytes on each side of a key are compared, not counting blanks.
const CONTEXT_BYTES: usize = 160;
/// Comparing every field with more lines than this would cost more than a render.
const MOST_CANDIDATES: usize = 200;

/// A finding's field, and the nearest key to it that the render has.
struct Field<'a> {
    origin: &'a Origin,
    path: &'a FieldPath,
    key: &'a str,
    /// Of the key, within its document.
    offset: usize,
}

/// The places in the render of a key that one template wrote, each with the line that wrote it.
type Mentions<'a> = Vec<((usize, usize), Option<&'a TemplateLine>)>;

struct Tracer<'a> {
    chart: &'a Chart,
    marks: &'a Marks,
    templates: HashMap<&'a str, Template<'a>>,
    documents: Vec<&'a [u8]>,
    /// For each document, the template that Helm names, and what Helm sorts it by.
    sources: Vec<Option<&'a str>>,
    sort_keys: HashMap<usize, (&'a str, bool)>,
}

/// The template line that wrote each finding's field, where that can be told.
pub fn lines(
    source: &ChartSource,
    options: &RenderOptions,
    render: &Manifest,
    findings: &[Finding],
) -> HashMap<(Origin, FieldPath), TemplateLine> {
    let fields = fields_of(render, findings);
    let keys: BTreeSet<_> = fields.iter().map(|field| field.key).collect();
    let marks = Marks::find(&source.chart, &keys);
    let tracer = Tracer::new(&source.chart, &marks, render);
    let (mut counted, mut lines, mut in_doubt) = (HashMap::new(), HashMap::new(), Vec::new());
    for field in &fields {
        let Some(file) = tracer.sources[field.origin.document] else {
            continue;
        };
        let key = field.key;
        let (mentions, candidates) = counted
            .entry((file, key))
            .or_insert_with(|| (tracer.count(file, key), tracer.candidates(file, key)));
        match by_counting(mentions, field).or_else(|| tracer.by_context(candidates, file, field)) {
            Some(line) => drop(lines.insert(field.id(), line.clone())),
            None => in_doubt.push(field),
        }
    }
    in_doubt.retain(|field| marks.places.iter().any(|place| place.key == field.key));
    // Any surprise here costs only the line numbers.
    if !in_doubt.is_empty()
        && let Ok(marked) = source.render(options, &marks.marked_files(&source.chart))
    {
        let chart = source.path.display();
        tracing::debug!("{chart} was rendered again to tell its lines");
        lines.extend(by_marks(&marks, render, &marked, &in_doubt));
    }
    lines
}

fn fields_of<'a>(render: &'a Manifest, findings: &'a [Finding]) -> Vec<Field<'a>> {
    let (mut locator, mut fields) = (Locator::new(render), Vec::new());
    for finding in findings.iter().filter(|finding| finding.object.is_some()) {
        if let Some(origin) = &finding.origin
            && let Some(position) = locator.find(origin, &finding.path)
        {
            let key = unquoted(position.key);
            fields.push(Field {
                origin,
                path: &finding.path,
                key,
                offset: position.offset + usize::from(key.len() < position.key.len()),
            });
        }
    }
    fields.retain(|field| !field.key.is_empty());
    fields
}

impl Field<'_> {
    fn id(&self) -> (Origin, FieldPath) {
        (self.origin.clone(), self.path.clone())
    }
}

fn unquoted(key: &str) -> &str {
    key.trim_matches(['"', '\''])
}

impl<'a> Tracer<'a> {
    fn new(chart: &'a Chart, marks: &'a Marks, render: &'a Manifest) -> Self {
        let mut templates = HashMap::new();
        for places in marks.places.chunk_by(|a, b| a.file == b.file) {
            let name = places[0].file.as_str();
            let text = str::from_utf8(&chart.files[name].content).unwrap_or_default();
            templates.extend(Template::parse(text).map(|template| (name, template)));
        }
        let mut sort_keys = HashMap::new();
        for object in &render.objects {
            if let Some(origin) = &object.origin {
                sort_keys.insert(origin.document, (object.kind(), object.is_hook()));
            }
        }
        let sources = source_files(render).into_iter();
        Self {
            chart,
            marks,
            templates,
            documents: render.documents().collect(),
            sources: sources.map(|source| chart.resolve(source?)).collect(),
            sort_keys,
        }
    }

    /// Pairs each mention of `key` in the output of `file` with its line. That works when the
    /// template must write the key N times and its output has it N times.
    fn count(&self, file: &str, key: &str) -> Mentions<'a> {
        let template = self.templates.get(file);
        let Some(offsets) = template.and_then(|own| own.certain_mentions(key)) else {
            return Vec::new();
        };
        let mut mentions = Vec::new();
        for (document, text) in self.documents.iter().enumerate() {
            if self.sources[document] == Some(file) {
                mentions.extend(memmem::find_iter(text, key).map(|offset| (document, offset)));
            }
        }
        // Helm sorts a file's documents by kind, and puts hooks last.
        let keeps_order = mentions
            .windows(2)
            .all(|pair| self.sort_keys.get(&pair[0].0) == self.sort_keys.get(&pair[1].0));
        if !keeps_order || offsets.len() != mentions.len() {
            return Vec::new();
        }
        let places = offsets
            .into_iter()
            .map(|offset| self.marks.place_at(file, offset));
        mentions.into_iter().zip(places).collect()
    }

    /// The lines that may have written `key` for `file`: its own, and those of any helper.
    fn candidates(&self, file: &str, key: &str) -> Vec<&'a TemplateLine> {
        let mut candidates = Vec::new();
        for place in self.marks.places.iter().filter(|own| own.key == key) {
            let template = self.templates.get(place.file.as_str());
            if place.file == file
                || template.is_some_and(|own| own.definition_at(place.offset).is_some())
            {
                candidates.push(place);
            }
        }
        candidates
    }

    /// The one line whose run of plain text stands around the field in the render too.
    fn by_context(
        &self,
        candidates: &[&'a TemplateLine],
        file: &str,
        field: &Field,
    ) -> Option<&'a TemplateLine> {
        if candidates.len() > MOST_CANDIDATES {
            return None;
        }
        let (before, after) = self.documents[field.origin.document].split_at(field.offset);
        let mut matches = Vec::new();
        for &place in candidates {
            let template = self.templates.get(place.file.as_str())?;
            let run = template.text_around(place.offset);
            // Helm cuts a file into its documents.
            let written_before = template.text[run.start..place.offset]
                .rsplit("\n---")
                .next()?;
            let written_after = template.text[place.offset..run.end].split("\n---").next()?;
            if agree(written_before.bytes().rev(), before.iter().rev().copied())
                && agree(written_after.bytes(), after.iter().copied())
            {
                let spans_lines = [written_before, written_after]
                    .concat()
                    .trim()
                    .contains('\n');
                matches.push((place, spans_lines));
            }
        }
        let [(place, spans_lines)] = matches[..] else {
            return None;
        };
        // One line alone may as well have come from the values, through `toYaml`.
        (spans_lines || place.file == file && self.writes_only_its_own_keys(file)).then_some(place)
    }

    fn writes_only_its_own_keys(&self, file: &str) -> bool {
        let content = &self.chart.files[file].content;
        ["toYaml", "toJson", "tpl", "Files", "indent", "print", "}}:"]
            .iter()
            .all(|word| memmem::find(content, word.as_bytes()).is_none())
    }
}

/// Whether `rendered` starts with `written`, blanks aside.
fn agree(written: impl Iterator<Item = u8>, rendered: impl Iterator<Item = u8>) -> bool {
    let mut rendered = rendered.filter(|byte| !byte.is_ascii_whitespace());
    let written = written.filter(|byte| !byte.is_ascii_whitespace());
    written
        .take(CONTEXT_BYTES)
        .all(|byte| rendered.next() == Some(byte))
}

fn by_counting<'a>(mentions: &Mentions<'a>, field: &Field) -> Option<&'a TemplateLine> {
    let at = (field.origin.document, field.offset);
    mentions[mentions.binary_search_by_key(&at, |(own, _)| *own).ok()?].1
}

fn by_marks(
    marks: &Marks,
    render: &Manifest,
    marked: &Manifest,
    fields: &[&Field],
) -> Vec<((Origin, FieldPath), TemplateLine)> {
    if marked.objects.len() != render.objects.len() {
        return Vec::new();
    }
    let mut twins = HashMap::new();
    for (plain, marked) in render.objects.iter().zip(&marked.objects) {
        if plain.kind() == marked.kind() {
            twins.extend(plain.origin.as_ref().zip(marked.origin.as_ref()));
        }
    }
    let (mut locator, mut lines) = (Locator::new(marked), Vec::new());
    for field in fields {
        if let Some(twin) = twins.get(field.origin)
            && let Some(position) = locator.find(twin, field.path)
            && unquoted(position.key) == field.key
            && let Some(line) = marks.place_of(field.key, position.padding)
        {
            lines.push((field.id(), line.clone()));
        }
    }
    lines
}
