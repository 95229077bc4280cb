//! Reads the block YAML that charts are made of, straight into a value.
//!
//! This is several times faster than the full parser, which still reads each entry that is spelt
//! in any other way, and the whole document if anything is uncertain.

use serde_json::{Map, Value};

use super::emit::needs_escape;
use super::lines::{Line, content_lines, line_at};
use super::one_line::{self, split_key};
use super::syntax::{self, MAX_DEPTH};

/// Half of the limit is for the levels read here, half for those of a fully parsed entry.
const DEEPEST: usize = MAX_DEPTH / 2 - 1;

/// The value of a document; `None` if it needs the full parser, whether or not it is valid.
pub fn read(text: &str) -> Option<Value> {
    if !text.ends_with('\n') || !is_ordinary_text(text) {
        return None;
    }
    let mut reader = Reader {
        text,
        next: content_lines(text.as_bytes(), 0).next(),
        tabs_in_blocks: 0,
    };
    let first = reader.next?;
    split_key(reader.content(first))?;
    let value = reader.mapping(first, 1)?;
    let has_stray_tab = reader.tabs_in_blocks != tabs_in(text);
    (reader.next.is_none() && !has_stray_tab).then_some(value)
}

/// Free of control characters but the tab, and of any line break but the line feed.
fn is_ordinary_text(text: &str) -> bool {
    // Without an early exit, the loop is vectorised.
    let has_control = text.bytes().fold(false, |found, byte| {
        found | (byte.is_ascii_control() & (byte != b'\n') & (byte != b'\t'))
    });
    !has_control && (text.is_ascii() || !text.contains(needs_escape))
}

fn tabs_in(text: &str) -> usize {
    memchr::memchr_iter(b'\t', text.as_bytes()).count()
}

struct Reader<'a> {
    text: &'a str,
    /// The first line with content that has not been read.
    next: Option<Line<'a>>,
    /// Tabs read inside block scalars. A tab anywhere else needs the full parser.
    tabs_in_blocks: usize,
}

impl<'a> Reader<'a> {
    fn resume_at(&mut self, offset: usize) {
        self.next = content_lines(self.text.as_bytes(), offset).next();
    }

    fn content(&self, line: Line) -> &'a str {
        &self.text[line.start + line.indent..][..line.content.len()]
    }

    fn mapping(&mut self, first: Line<'a>, depth: usize) -> Option<Value> {
        if depth > DEEPEST {
            return None;
        }
        let mut entries = Map::new();
        self.next = Some(first);
        while let Some(line) = self.next.filter(|line| line.indent == first.indent) {
            self.entry(line, depth, &mut entries)?;
        }
        Some(entries.into())
    }

    fn entry(
        &mut self,
        line: Line<'a>,
        depth: usize,
        entries: &mut Map<String, Value>,
    ) -> Option<()> {
        let content = self.content(line);
        if let Some((key, rest)) = split_key(content) {
            self.resume_at(line.end);
            let value = if !rest.is_empty() {
                self.scalar(line, rest)
            } else if let Some(below) = self.collection_below(line) {
                Some(self.collection(below, depth + 1)?)
            } else {
                (!self.continues(line)).then_some(Value::Null)
            };
            if let Some(value) = value {
                entries.insert(key.to_owned(), value);
                return Some(());
            }
        } else if !content.starts_with(|first: char| first.is_alphanumeric() || first == '"') {
            return None;
        }
        let Value::Object(parsed) = self.parse_in_full(line)? else {
            return None;
        };
        entries.extend(parsed);
        Some(())
    }

    /// The first line of the mapping or sequence that is the value of the key on `line`.
    fn collection_below(&self, line: Line) -> Option<Line<'a>> {
        self.next.filter(|&below| {
            below.indent >= line.indent && below.is_item()
                || below.indent > line.indent && split_key(self.content(below)).is_some()
        })
    }

    fn collection(&mut self, first: Line<'a>, depth: usize) -> Option<Value> {
        if !first.is_item() {
            return self.mapping(first, depth);
        }
        let mut items = Vec::new();
        while let Some(line) = self.next
            && line.indent == first.indent
            && line.is_item()
        {
            items.push(self.item(line, depth)?);
        }
        Some(items.into())
    }

    fn item(&mut self, line: Line<'a>, depth: usize) -> Option<Value> {
        let inner = line.past_dash();
        let content = self.content(inner);
        if split_key(content).is_some() {
            return self.mapping(inner, depth + 1);
        }
        self.resume_at(line.end);
        if let Some(value) = self.scalar(line, content) {
            return Some(value);
        }
        self.parse_in_full(line)?.as_array_mut()?.pop()
    }

    /// The value that is `written` at the end of `line`.
    fn scalar(&mut self, line: Line, written: &str) -> Option<Value> {
        match written {
            "|" => self.literal(line).map(|text| (text + "\n").into()),
            "|-" => self.literal(line).map(Value::String),
            _ if self.continues(line) => None,
            _ => one_line::value(written),
        }
    }

    fn continues(&self, line: Line) -> bool {
        self.next.is_some_and(|next| next.indent > line.indent)
    }

    /// The text of the block under `header`, without its last line breaks.
    fn literal(&mut self, header: Line) -> Option<String> {
        let first = line_at(self.text.as_bytes(), header.end)?;
        let starts_plainly = first.content.first().is_some_and(|&byte| byte != b'\t');
        if !starts_plainly || first.indent <= header.indent {
            return None;
        }
        let (mut text, mut end) = (String::new(), first.start);
        for line in self.lines_from(first.start, first.indent) {
            if line.indent >= first.indent {
                text += &self.text[line.start + first.indent..line.end];
            } else {
                text.push('\n');
            }
            end = line.end;
        }
        self.tabs_in_blocks += tabs_in(&text);
        text.truncate(text.trim_end_matches('\n').len());
        self.resume_at(end);
        Some(text)
    }

    /// The lines from `start` on, for as long as they are blank or have this `indent` at least.
    fn lines_from(&self, start: usize, indent: usize) -> impl Iterator<Item = Line<'a>> + use<'a> {
        let text = self.text.as_bytes();
        std::iter::successors(line_at(text, start), move |line| line_at(text, line.end))
            .take_while(move |line| line.indent >= indent || line.content.is_empty())
    }

    /// Has the full parser read `line` and what is under it, as a collection of one.
    fn parse_in_full(&mut self, line: Line) -> Option<Value> {
        let last = self.lines_from(line.end, line.indent + 1).last();
        let end = last.unwrap_or(line).end;
        let part = " ".repeat(line.indent) + &self.text[line.start + line.indent..end];
        let tree = syntax::parse_alone(&part)?;
        if !tree.root.is_block() || !tree.anchors.is_empty() || tree.root.height > DEEPEST {
            return None;
        }
        self.resume_at(end);
        Some(tree.root.to_value())
    }
}
