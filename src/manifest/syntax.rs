//! Parses one document into a tree, within the limits.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Once;

use libyaml_safer::{Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};
use serde_json::Value;

use super::dialect::respell;
use super::scalar;
use super::tree::{Entry, Kind, Node, Tree};

pub const MAX_DEPTH: usize = 256;
const MAX_ALIASED_NODES: usize = 1_000_000;
const TOO_DEEP: Failure = Failure::Limit("the YAML is nested deeper than the limit of 256 levels");
const TOO_MANY_ALIASES: Failure =
    Failure::Limit("YAML aliases expand past the limit of a million nodes");
/// A long scalar weighs as several nodes, so that aliases cannot multiply it without bound.
const SCALAR_BYTES_PER_NODE: usize = 256;
const MAX_DIALECT_RETRIES: usize = 32;
const MAX_NESTED_KEY_BYTES: usize = 64;
pub const UNKNOWN_ANCHOR: &str = "found an alias without an anchor";

/// The node that each anchor names.
pub type Anchors = HashMap<String, Rc<Node>>;

/// Why a document was not parsed: a syntax error, or a limit that it exceeds.
#[derive(Debug)]
pub enum Failure {
    /// The byte offset of a syntax error, and a description that never quotes the input.
    Syntax(usize, &'static str),
    Limit(&'static str),
}

/// The nodes that aliases have added to a stream so far.
#[derive(Default, Clone)]
pub struct AliasBudget(usize);

/// The value of one document.
pub fn read(document: &[u8], budget: &mut AliasBudget) -> Result<Value, Failure> {
    if let Some(offset) = memchr::memchr(0, document) {
        let problem = "found a NUL byte, as in UTF-16 without a byte-order mark; save it as UTF-8";
        return Err(Failure::Syntax(offset, problem));
    }
    let text = str::from_utf8(document)
        .map_err(|error| Failure::Syntax(error.valid_up_to(), "found bytes that are not UTF-8"))?;
    Ok(parse(text, budget)?.root.to_value())
}

/// Parses one document, in the dialect that Helm reads.
pub fn parse(text: &str, budget: &mut AliasBudget) -> Result<Tree, Failure> {
    parse_after(text, &Anchors::new(), budget)
}

/// Like [`parse`], with an alias budget of its own, for a caller that needs no error.
pub fn parse_alone(text: &str) -> Option<Tree> {
    parse(text, &mut AliasBudget::default()).ok()
}

/// Like [`parse`], but aliases may also refer to the anchors of `earlier` documents.
pub fn parse_after(
    text: &str,
    earlier: &Anchors,
    budget: &mut AliasBudget,
) -> Result<Tree, Failure> {
    let mut current = Cow::Borrowed(text);
    let mut retries = 0..MAX_DIALECT_RETRIES;
    loop {
        let mut spent = budget.clone();
        let result = without_panic(|| Builder::new(&current, earlier, &mut spent).document());
        let Err(Failure::Syntax(offset, problem)) = result else {
            *budget = spent;
            return result;
        };
        match retries.next().and(respell(&current, offset, problem)) {
            Some(respelt) => current = respelt.into(),
            None => return Err(Failure::Syntax(offset.min(text.len()), problem)),
        }
    }
}

/// libyaml-safer panics on some malformed tags. That is a syntax error, and prints nothing.
fn without_panic(parse: impl FnOnce() -> Result<Tree, Failure>) -> Result<Tree, Failure> {
    thread_local!(static PARSING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !PARSING.get() {
                report(info);
            }
        }));
    });
    PARSING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(parse));
    PARSING.set(false);
    result.unwrap_or(Err(Failure::Syntax(0, "found a malformed tag or scalar")))
}

/// What an editor or a paste has left at a syntax error, and the parser's own message does not name.
pub fn slip_near(text: &str, offset: usize) -> Option<&'static str> {
    let (before, after) = text.split_at_checked(offset)?;
    let mut lines = before.rsplit('\n').take(2).chain(after.lines().take(1));
    if after.starts_with('\t') {
        Some("found a tab; indent with spaces")
    } else if after.starts_with("```") {
        Some("found a Markdown code fence; delete that line")
    } else if lines.any(|it| it.contains('\u{a0}')) {
        Some("found a no-break space (U+00A0) on this line or the one above; use a plain space")
    } else {
        None
    }
}

/// Whether the parser refuses this character, which it does without saying where.
fn is_refused(character: char) -> bool {
    character.is_control() && !character.is_whitespace()
}

struct Builder<'a> {
    text: &'a str,
    parser: Parser<Box<dyn BufRead + 'a>>,
    earlier: &'a Anchors,
    tree: Tree,
    budget: &'a mut AliasBudget,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, earlier: &'a Anchors, budget: &'a mut AliasBudget) -> Self {
        let mut parser = Parser::<Box<dyn BufRead>>::new();
        // The parser panics on a block scalar that ends the input without a line break.
        let ending: &[u8] = if text.ends_with('\n') { b"" } else { b"\n" };
        parser.set_input(Box::new(BufReader::new(text.as_bytes().chain(ending))));
        // Left to detect the encoding, it would skip a byte-order mark without counting it.
        parser.set_encoding(libyaml_safer::Encoding::Utf8);
        Self {
            text,
            parser,
            earlier,
            tree: Tree::default(),
            budget,
        }
    }

    fn next(&mut self) -> Result<Event, Failure> {
        self.parser.parse().map_err(|error| {
            let offset = match error.problem_mark() {
                Some(mark) => mark.index as usize,
                None => self.text.find(is_refused).unwrap_or(0),
            };
            let problem = slip_near(self.text, offset).unwrap_or(error.problem());
            Failure::Syntax(offset, problem)
        })
    }

    fn document(mut self) -> Result<Tree, Failure> {
        let mut has_root = false;
        loop {
            let event = self.next()?;
            match event.data {
                EventData::StreamEnd => return Ok(self.tree),
                EventData::StreamStart { .. }
                | EventData::DocumentStart { .. }
                | EventData::DocumentEnd { .. } => {}
                _ if has_root => {
                    let problem = "found a second document; Helm splits only at `---` after a \
                                   line feed, not after a lone CR";
                    return Err(Failure::Syntax(event.start_mark.index as usize, problem));
                }
                _ => {
                    self.tree.root = self.node(event, 1)?;
                    has_root = true;
                }
            }
        }
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<Rc<Node>, Failure> {
        let start = (event.start_mark.index as usize).min(self.text.len());
        let end = (event.end_mark.index as usize).clamp(start, self.text.len());
        let (anchor, node) = match event.data {
            EventData::Alias { anchor } => (None, self.alias(&anchor, start..end, depth)?),
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => (anchor, self.scalar(value, tag, style, start..end)),
            EventData::SequenceStart { anchor, style, .. } => {
                let flow = style == SequenceStyle::Flow;
                let kind = |items| Kind::Sequence { items, flow };
                (anchor, self.collection(start, flow, depth, kind)?)
            }
            EventData::MappingStart { anchor, style, .. } => {
                let (flow, text) = (style == MappingStyle::Flow, self.text);
                let kind = |nodes: Vec<_>| Kind::Mapping {
                    entries: entries(&nodes, text),
                    flow,
                };
                (anchor, self.collection(start, flow, depth, kind)?)
            }
            _ => return Err(Failure::Syntax(start, "did not find expected node content")),
        };
        let node = Rc::new(node);
        if let Some(anchor) = anchor {
            self.tree.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn scalar(
        &self,
        text: String,
        tag: Option<String>,
        style: ScalarStyle,
        span: Range<usize>,
    ) -> Node {
        // The missing value of `? key` is marked at the next token, so it moves back.
        let before = &self.text.as_bytes()[..span.end];
        let trimmed = before.trim_ascii_end().len();
        let stays = span.is_empty() && !before[trimmed..].contains(&b'\n');
        let end = if stays { span.end } else { trimmed };
        Node {
            span: span.start.min(end)..end,
            weight: 1 + text.len() / SCALAR_BYTES_PER_NODE,
            height: 0,
            kind: Kind::Scalar {
                value: scalar::resolve(text, tag.as_deref(), style == ScalarStyle::Plain),
                quoted: matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted),
            },
        }
    }

    fn alias(&mut self, anchor: &str, span: Range<usize>, depth: usize) -> Result<Node, Failure> {
        let (target, uses) = match (self.tree.anchors.get(anchor), self.earlier.get(anchor)) {
            (Some(own), _) => (own.clone(), &mut self.tree.aliases),
            (None, Some(inherited)) => (inherited.clone(), &mut self.tree.inherited_aliases),
            (None, None) => return Err(Failure::Syntax(span.start, UNKNOWN_ANCHOR)),
        };
        self.budget.0 += target.weight;
        if self.budget.0 > MAX_ALIASED_NODES {
            return Err(TOO_MANY_ALIASES);
        }
        if depth + target.height > MAX_DEPTH + 1 {
            return Err(TOO_DEEP);
        }
        uses.push((span.clone(), target.clone()));
        Ok(Node {
            span,
            weight: target.weight,
            height: target.height,
            kind: Kind::Alias(target),
        })
    }

    fn collection(
        &mut self,
        start: usize,
        flow: bool,
        depth: usize,
        kind: impl FnOnce(Vec<Rc<Node>>) -> Kind,
    ) -> Result<Node, Failure> {
        if depth > MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        let mut children = Vec::new();
        let closing = loop {
            let event = self.next()?;
            if matches!(event.data, EventData::SequenceEnd | EventData::MappingEnd) {
                break (event.end_mark.index as usize).min(self.text.len());
            }
            children.push(self.node(event, depth + 1)?);
        };
        // A block's closing event sits at the next token, past blank lines and comments.
        let end = match children.last() {
            Some(last) if !flow => last.span.end,
            _ => closing,
        };
        Ok(Node {
            span: start..end.max(start),
            weight: 1 + children.iter().map(|child| child.weight).sum::<usize>(),
            height: 1 + children.iter().map(|child| child.height).max().unwrap_or(0),
            kind: kind(children),
        })
    }
}

fn entries(nodes: &[Rc<Node>], text: &str) -> Vec<Entry> {
    let (pairs, _) = nodes.as_chunks();
    let mut entries = Vec::with_capacity(pairs.len());
    for [key, value] in pairs {
        let written = text.get(key.span.clone()).unwrap_or_default();
        let name = name_of(key, written);
        entries.push(Entry {
            is_merge: name == "<<" && (written.ends_with("<<") || written.starts_with("!!merge")),
            name,
            key: key.span.clone(),
            value: value.clone(),
        });
    }
    entries
}

/// A key as a string. Helm refuses keys that are not scalars, but an unrendered `{{ x }}` has one.
fn name_of(key: &Node, written: &str) -> String {
    // As JSON, a key within a key would double its escapes at each level.
    if key.height > 1 {
        return written[..written.floor_char_boundary(MAX_NESTED_KEY_BYTES)].to_owned();
    }
    match key.to_value() {
        Value::String(name) => name,
        other => other.to_string(),
    }
}
