//! Tells which template line wrote a rendered key.
//!
//! YAML allows blanks between a key and its colon. A copy of the chart gets a
//! different pattern of tabs and spaces at each place where a wanted key is
//! written. Rendering it gives the same objects, and the pattern that arrives
//! names the line, through any `if`, `range`, `include` or subchart.

use std::collections::{BTreeMap, BTreeSet};

use super::Chart;
use super::template_blocks::certain_mentions;
use crate::manifest::Manifest;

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
        let line = template[self.offset + self.key.len()..]
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default();
        str::from_utf8(line)
            .ok()
            .and_then(|line| line.split_once(':'))
            .map_or("", |(_, value)| value.trim())
    }
}

/// Every place in a chart's templates where one of some keys is written.
pub struct Marks {
    places: Vec<TemplateLine>,
}

impl Marks {
    pub fn find(chart: &Chart, keys: &BTreeSet<&str>) -> Self {
        let mut places = Vec::new();
        for (name, file) in chart.files.iter().filter(|(name, _)| is_rendered(name)) {
            let Ok(text) = str::from_utf8(&file.content) else {
                continue;
            };
            let (mut start, mut starts_in_action) = (0, false);
            for (index, line) in text.split_inclusive('\n').enumerate() {
                for &key in keys {
                    for (at, _) in line.match_indices(key).filter(|&(at, _)| {
                        is_key(line, at, key) && !ends_in_action(&line[..at], starts_in_action)
                    }) {
                        let column = line[..at].trim_end_matches(['"', '\'']).chars().count() + 1;
                        places.push(TemplateLine {
                            file: name.clone(),
                            offset: start + at,
                            line: index + 1,
                            column,
                            key: key.to_owned(),
                        });
                    }
                }
                start += line.len();
                starts_in_action = ends_in_action(line, starts_in_action);
            }
        }
        places.sort();
        Self { places }
    }

    /// The place of each mention of `key` in what `file` rendered, if counting proves it, which saves a render.
    pub fn counted_places(
        &self,
        chart: &Chart,
        file: &str,
        key: &str,
    ) -> Option<Vec<Option<&TemplateLine>>> {
        let offsets = certain_mentions(str::from_utf8(&chart.files.get(file)?.content).ok()?, key)?;
        let place_at = |offset| {
            self.places
                .binary_search_by_key(&(file, offset), |place| (&place.file, place.offset))
                .ok()
        };
        Some(
            offsets
                .into_iter()
                .map(|offset| place_at(offset).map(|index| &self.places[index]))
                .collect(),
        )
    }

    /// The templates with a mark at each place.
    pub fn marked_files(&self, chart: &Chart) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::<String, Vec<u8>>::new();
        for (number, place) in self.places.iter().enumerate().rev() {
            let content = files
                .entry(place.file.clone())
                .or_insert_with(|| chart.files[&place.file].content.clone());
            let colon = place.offset + place.key.len();
            let colon = colon + usize::from(content[colon] != b':');
            let mark = format!("\t{number:b}").replace('0', " ").replace('1', "\t");
            content.splice(colon..colon, mark.bytes());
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

/// Inside `{{ }}` a key is part of an expression, which a mark could change.
fn ends_in_action(text: &str, starts_in_action: bool) -> bool {
    match text.rsplit_once("{{") {
        Some((_, action)) => !action.contains("}}"),
        None => starts_in_action && !text.contains("}}"),
    }
}

/// The `# Source:` of each document. Helm names a file in `crds/` once, however many documents it has.
pub fn source_files(render: &Manifest) -> Vec<Option<&str>> {
    let mut current = None;
    let source = |document| {
        let first_line = <[u8]>::split(document, |&byte| byte == b'\n').next();
        let named =
            first_line.and_then(|line| str::from_utf8(line).ok()?.strip_prefix("# Source: "));
        current = named.map(str::trim).or(current);
        current
    };
    render.documents().map(source).collect()
}
