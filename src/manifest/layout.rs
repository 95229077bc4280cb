//! Lines, indentation and comments in the text of a document.

use std::ops::Range;

use super::tree::Entry;

/// The text of a document, for questions about the lines around a byte offset.
#[derive(Clone, Copy)]
pub struct Layout<'a>(pub &'a str);

impl<'a> Layout<'a> {
    fn bytes(self) -> &'a [u8] {
        self.0.as_bytes()
    }

    /// The bytes of an entry: from the key, or the `?` before it, to the end of the value.
    pub fn entry_span(self, entry: &Entry) -> Range<usize> {
        let before = self.0.get(..entry.key.start).unwrap_or_default();
        let explicit = before
            .strip_suffix(' ')
            .and_then(|before| before.trim_end_matches(' ').strip_suffix('?'));
        explicit.map_or(entry.key.start, str::len)..entry.value.span.end.max(entry.key.end)
    }

    /// The offset at which the line that holds `offset` starts.
    pub fn line_start(self, offset: usize) -> usize {
        memchr::memrchr(b'\n', &self.bytes()[..offset]).map_or(0, |newline| newline + 1)
    }

    /// The offset just past the line break of the line that holds `offset`.
    pub fn line_end(self, offset: usize) -> usize {
        memchr::memchr(b'\n', &self.bytes()[offset..])
            .map_or(self.0.len(), |newline| offset + newline + 1)
    }

    /// `span`, widened to whole lines.
    pub fn whole_lines(self, span: &Range<usize>) -> Range<usize> {
        self.line_start(span.start)..self.line_end(span.end)
    }

    /// `span`, widened over the white space before it.
    pub fn with_spaces_before(self, span: &Range<usize>) -> Range<usize> {
        self.bytes()[..span.start].trim_ascii_end().len()..span.end
    }

    /// Where the line break is, if `span` lies within one line and opens no block scalar.
    pub fn end_of_only_line(self, span: &Range<usize>) -> Option<usize> {
        let line = self.0.get(span.start..self.line_end(span.start))?;
        let end = span.start + line.trim_end_matches(['\r', '\n']).len();
        (span.end <= end && !line.contains(['|', '>'])).then_some(end)
    }

    /// Whether only indentation precedes `offset` on its line.
    pub fn starts_line(self, offset: usize) -> bool {
        self.bytes()[..offset]
            .iter()
            .rfind(|&&byte| byte != b' ')
            .is_none_or(|&byte| byte == b'\n')
    }

    /// Whether the line above is a comment.
    pub fn follows_comment(self, offset: usize) -> bool {
        let end = self.line_start(offset).saturating_sub(1);
        let above = &self.bytes()[self.line_start(end)..end];
        above.trim_ascii_start().starts_with(b"#")
    }

    /// Whether `gap` holds a comment. It must lie between tokens, where every `#` begins one.
    pub fn has_comment(self, gap: &Range<usize>) -> bool {
        self.bytes()[gap.clone()].contains(&b'#')
    }

    /// The first comma of `gap` that is outside a comment.
    pub fn comma_in(self, gap: &Range<usize>) -> Option<usize> {
        let mut is_comment = false;
        for offset in gap.clone() {
            match self.bytes()[offset] {
                b'#' => is_comment = true,
                b'\n' => is_comment = false,
                b',' if !is_comment => return Some(offset),
                _ => {}
            }
        }
        None
    }

    /// The line break that ends the line at `offset`, or the line before if that one has none.
    pub fn line_break_at(self, offset: usize) -> &'static str {
        let up_to_here = &self.bytes()[..self.line_end(offset)];
        let is_crlf = memchr::memrchr(b'\n', up_to_here)
            .is_some_and(|end| up_to_here[..end].ends_with(b"\r"));
        if is_crlf { "\r\n" } else { "\n" }
    }

    /// The line break in use at `offset`, then spaces up to its column.
    pub fn separator_at(self, offset: usize) -> String {
        self.line_break_at(offset).to_owned() + &" ".repeat(offset - self.line_start(offset))
    }
}
