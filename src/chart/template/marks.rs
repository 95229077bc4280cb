//! Tells which template line wrote a rendered key.
//!
//! YAML allows blanks between a key and its colon. A copy of the chart gets a
//! different pattern of tabs and spaces at each place where a wanted key is
//! written. Rendering it gives the same objects, and the pattern that arrives
//! names the line, through any `if`, `range`, `include` or subchart.

use std::collections::{BTreeMap, BTreeSet};

use super::{Template, lines};
use crate::chart::Chart;

/// The place in a template where a key is written.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TemplateLine {
    /// The file's name in its [`Chart`].
    pub file: String,
    /// The key's offset in the file.
    pub offset: usize,
    pub line: usize,
    pub column: usize,
    pub key: String,
}

impl TemplateLine {
    /// What follows the key and its colon on this line of `template`.
    pub fn value_in<'a>(&self, template: &'a [u8]) -> &'a str {
        let rest = &template[self.offset + self.key.len()..];
        let end = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        let line = str::from_utf8(&rest[..end]).unwrap_or_default();
        line.split_once(':').map_or("", |(_, value)| value.trim())
    }
}

/// Every place in a chart's templates where one of some keys is written.
pub struct Marks {
    pub places: Vec<TemplateLine>,
}

impl Marks {
    /// Finds each place where one of `keys` is written, in templates and in `crds/`.
    pub fn find(chart: &Chart, keys: &BTreeSet<&str>) -> Self {
        let mut places = Vec::new();
        for (name, file) in chart.files.iter().filter(|(name, _)| is_rendered(name)) {
            if let Ok(text) = str::from_utf8(&file.content)
                && keys.iter().any(|key| text.contains(key))
            {
                places.extend(places_in(name, text, keys));
            }
        }
        places.sort();
        Self { places }
    }

    /// The place that starts at `offset` in `file`.
    pub fn place_at(&self, file: &str, offset: usize) -> Option<&TemplateLine> {
        let found = self
            .places
            .binary_search_by_key(&(file, offset), |place| (&place.file, place.offset));
        Some(&self.places[found.ok()?])
    }

    /// The templates with a mark at each place.
    pub fn marked_files(&self, chart: &Chart) -> BTreeMap<String, Vec<u8>> {
        let (mut files, mut number) = (BTreeMap::new(), 0);
        for places in self.places.chunk_by(|a, b| a.file == b.file) {
            let content = &chart.files[&places[0].file].content;
            let (mut marked, mut copied) = (Vec::new(), 0);
            for place in places {
                let end = place.offset + place.key.len();
                let colon = (end + usize::from(content[end] != b':')).max(copied);
                let mark = format!("\t{number:b}").replace('0', " ").replace('1', "\t");
                marked.extend_from_slice(&content[copied..colon]);
                marked.extend_from_slice(mark.as_bytes());
                (copied, number) = (colon, number + 1);
            }
            marked.extend_from_slice(&content[copied..]);
            files.insert(places[0].file.clone(), marked);
        }
        files
    }

    /// The place whose mark is `padding`, read after `key` in the marked render.
    pub fn place_of(&self, key: &str, padding: &str) -> Option<&TemplateLine> {
        let bits = padding
            .strip_prefix('\t')?
            .replace(' ', "0")
            .replace('\t', "1");
        self.places
            .get(usize::from_str_radix(&bits, 2).ok()?)
            .filter(|place| place.key == key)
    }
}

fn is_rendered(name: &str) -> bool {
    name.split('/')
        .rev()
        .skip(1)
        .any(|folder| folder == "templates" || folder == "crds")
}

fn is_key(line: &str, at: usize, key: &str) -> bool {
    let (before, after) = (&line[..at], &line[at + key.len()..]);
    let is_quoted = ['"', '\''].into_iter().any(|quote| {
        before.ends_with(quote)
            && after
                .strip_prefix(quote)
                .is_some_and(|rest| rest.starts_with(':'))
    });
    let starts_word = before
        .chars()
        .next_back()
        .is_none_or(|last| last.is_whitespace() || "{},\u{feff}".contains(last));
    is_quoted || starts_word && after.starts_with(':')
}

fn places_in(name: &str, text: &str, keys: &BTreeSet<&str>) -> Vec<TemplateLine> {
    // A file in `crds/` is no template, whatever braces it has.
    let template = if name.contains("templates/") {
        Template::parse(text)
    } else {
        None
    };
    let mut places = Vec::new();
    for (index, (start, line)) in lines(text).enumerate() {
        for &key in keys {
            for (at, _) in line.match_indices(key) {
                // Inside `{{ }}` a key is part of an expression, which a mark could change.
                let action = template.as_ref().and_then(|own| own.action_at(start + at));
                if is_key(line, at, key) && action.is_none() {
                    places.push(TemplateLine {
                        file: name.to_owned(),
                        offset: start + at,
                        line: index + 1,
                        column: line[..at].trim_end_matches(['"', '\'']).chars().count() + 1,
                        key: key.to_owned(),
                    });
                }
            }
        }
    }
    places
}
