//! Cuts a stream into documents, so that one bad document spoils no other.

use std::ops::Range;

use memchr::memmem;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The range of each document. Like Helm, this cuts at every line that starts
/// with `---`, whatever follows on it.
pub fn documents(text: &[u8]) -> Vec<Range<usize>> {
    let first = skip_byte_order_mark(text, 0);
    let mut cuts: Vec<usize> = line_starts(text, b"\n---")
        .chain(
            line_starts(text, b"\n...")
                .filter(|&start| text.get(start + 3).is_none_or(u8::is_ascii_whitespace)),
        )
        .chain(line_starts(text, b"\n\xEF\xBB\xBF---"))
        .chain(text[first..].starts_with(b"---").then_some(first))
        .collect();
    cuts.sort_unstable();

    let mut documents = Vec::with_capacity(cuts.len() + 1);
    let mut start = first;
    for cut in cuts {
        if start < cut {
            documents.push(start..cut);
        }
        start = content_start(text, skip_byte_order_mark(text, cut) + 3).min(text.len());
    }
    if start < text.len() {
        documents.push(start..text.len());
    }
    documents.retain(|range| !is_directives(&text[range.clone()]));
    documents
}

/// `marker` begins with a line feed.
fn line_starts<'a>(text: &'a [u8], marker: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    memmem::find_iter(text, marker).map(|newline| newline + 1)
}

/// How many spaces and tabs `text` starts with.
pub fn leading_blanks(text: &[u8]) -> usize {
    text.iter().take_while(|byte| b" \t".contains(byte)).count()
}

fn content_start(text: &[u8], after_marker: usize) -> usize {
    let start = after_marker + leading_blanks(&text[after_marker..]);
    let line_break = match text[start..] {
        [b'\r', b'\n', ..] => 2,
        [b'\n', ..] => 1,
        _ => 0,
    };
    skip_byte_order_mark(text, start + line_break)
}

fn skip_byte_order_mark(text: &[u8], at: usize) -> usize {
    if text[at..].starts_with(BYTE_ORDER_MARK) {
        at + BYTE_ORDER_MARK.len()
    } else {
        at
    }
}

/// Whether the text is only `%` directives, comments and blank lines, and so holds no object.
fn is_directives(document: &[u8]) -> bool {
    document.starts_with(b"%")
        && document
            .split(|&byte| byte == b'\n')
            .all(|line| matches!(line.trim_ascii().first(), None | Some(b'%' | b'#')))
}
