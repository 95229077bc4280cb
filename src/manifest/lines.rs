//! The lines of a document, with their indentation.

/// One line, by its byte offsets in the document.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub start: usize,
    /// Past the line break.
    pub end: usize,
    pub indent: usize,
    /// Without indentation and trailing blanks.
    pub content: &'a [u8],
}

impl Line<'_> {
    /// Whether it is neither blank nor a comment.
    pub fn has_content(&self) -> bool {
        !matches!(self.content.first(), None | Some(b'#'))
    }

    /// Whether it starts an item of a block sequence.
    pub fn is_item(&self) -> bool {
        matches!(self.content, [b'-'] | [b'-', b' ', ..])
    }

    /// An item's line, with the dash counted as indentation.
    pub fn past_dash(self) -> Self {
        let content = self.content[1..].trim_ascii_start();
        Self {
            indent: self.indent + self.content.len() - content.len(),
            content,
            ..self
        }
    }
}

/// The line that begins at `start`; `None` at the end of the document.
pub fn line_at(document: &[u8], start: usize) -> Option<Line<'_>> {
    let rest = document.get(start..).filter(|rest| !rest.is_empty())?;
    let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1);
    let indent = rest.iter().take_while(|&&byte| byte == b' ').count();
    Some(Line {
        start,
        end: start + length,
        indent,
        content: rest[indent..length].trim_ascii_end(),
    })
}

/// The lines from `start` on, without blank lines and comments.
pub fn content_lines(document: &[u8], start: usize) -> impl Iterator<Item = Line<'_>> {
    std::iter::successors(line_at(document, start), |line| line_at(document, line.end))
        .filter(Line::has_content)
}
