//! Escapes, colours and wraps text, so that nothing in a manifest can act on a terminal or CI log.

use std::fmt::Write;

use anstyle::AnsiColor;

use crate::rules::Severity;

const LONGEST_TEXT: usize = 2000;

/// Escapes terminal controls, and breaks up what a CI runner would take for a command.
pub fn printable(text: &str) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => printable_whole(&text[..end]) + "…",
        None => printable_whole(text),
    }
}

/// Like [`printable`], for a command or a diff, which must not be cut short.
pub fn printable_whole(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_invisible(character) {
            safe.extend(character.escape_default());
        } else {
            if matches!(character, ':' | '#') && safe.ends_with(character) {
                safe.push('\\');
            }
            safe.push(character);
        }
    }
    safe
}

/// Like [`printable`], for text whose line breaks are its own.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Whether the character is a control, or one that can hide or reorder text.
pub fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(
            character,
            '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Pretty JSON, with escapes for the characters that a terminal or CI runner would act on.
pub fn json(value: &impl serde::Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("reports have only strings as keys");
    let mut safe = String::with_capacity(text.len() + 1);
    for character in text.chars() {
        if character != '\n' && is_invisible(character) || character == '#' && safe.ends_with('#') {
            let _ = write!(safe, "\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe + "\n"
}

/// A number with its noun, as in `1 object` or `2 objects`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text` in bold and `color`, if colours are `enabled`.
pub fn paint(text: &str, color: AnsiColor, enabled: bool) -> String {
    let style = color.on_default().bold();
    if enabled {
        format!("{style}{text}{style:#}")
    } else {
        text.to_owned()
    }
}

/// The name of a severity in its colour, if colours are `enabled`.
pub fn paint_severity(severity: Severity, enabled: bool) -> String {
    let color = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    };
    paint(&severity.to_string(), color, enabled)
}

/// Wraps at spaces only, and not between backticks, so that names and commands can be copied.
pub fn wrap(text: &str, width: usize, first: &str, rest: &str) -> String {
    let options = textwrap::Options::new(width)
        .initial_indent(first)
        .subsequent_indent(rest)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    const GLUE: char = '\u{a0}';
    let mut is_quoted = false;
    let mut glued = String::with_capacity(text.len());
    for character in text.chars() {
        is_quoted ^= character == '`';
        glued.push(if is_quoted && character == ' ' {
            GLUE
        } else {
            character
        });
    }
    textwrap::fill(&glued, options).replace(GLUE, " ")
}
