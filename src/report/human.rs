//! Findings for a person, drawn by miette.

use std::fmt::{self, Write};

use anstyle::AnsiColor;
use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError,
    MietteSpanContents, SourceCode, SourceSpan, SpanContents,
};

use super::text::{count, paint, printable, wrap};
use super::{Report, Style, grouped, place, subject, table};
use crate::rules::{Finding, Location, Severity};

const DEFAULT_WIDTH: usize = 80;
const WIDEST: usize = 110;
const MOST_PLACES: usize = 3;
/// Deeper keys are shown at this indentation, to fit.
const DEEPEST_INDENT: usize = 16;

pub fn format(report: &Report, style: Style) -> String {
    let width = style.width.unwrap_or(DEFAULT_WIDTH).clamp(40, WIDEST);
    let handler = GraphicalReportHandler::new_themed(if style.color {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    })
    .with_width(width)
    .with_links(false)
    .with_break_words(false)
    .with_word_separator(textwrap::WordSeparator::AsciiSpace)
    .with_word_splitter(textwrap::WordSplitter::NoHyphenation);

    let mut text = table::format(&report.trust_points, style);
    for group in grouped(report.unfixed()) {
        let _ = handler.render_report(&mut text, &Cause::new(&group));
        text.truncate(text.trim_end().len());
        text += "\n";
        text += &details(&group, width);
        text += "\n";
    }
    let mut labelled = |label: &str, color, line: &str| {
        let _ = writeln!(
            text,
            "{}{}",
            paint(label, color, style.color),
            &wrap(&printable(line), width, label, "  ")[label.len()..]
        );
    };
    report
        .changes
        .iter()
        .for_each(|change| labelled("fixed: ", AnsiColor::Green, change));
    report
        .notices
        .iter()
        .for_each(|notice| labelled("note: ", AnsiColor::Cyan, notice));
    text + &wrap(&totals(report), width, "", "") + "\n"
}

fn totals(report: &Report) -> String {
    let counts = [Severity::Error, Severity::Warning, Severity::Note]
        .into_iter()
        .filter_map(|severity| {
            let number = report
                .unfixed()
                .filter(|finding| finding.severity == severity)
                .count();
            (number > 0).then(|| count(number, &severity.to_string()))
        });
    let found = Some(counts.collect::<Vec<_>>().join(", "))
        .filter(|found| !found.is_empty())
        .unwrap_or("No findings".into());
    let mut totals = format!(
        "{found} in {} with {}.",
        count(report.objects_checked, "object"),
        count(report.trust_points.len(), "trust point")
    );
    match report.unfixed().filter(|finding| finding.fixable).count() {
        0 => {}
        fixable => totals += &format!(" --fix can repair {fixable}."),
    }
    if !report.errors.is_empty() {
        totals += &format!(
            " The check is incomplete: {}.",
            count(report.errors.len(), "failure")
        );
    }
    totals
}

/// What follows the snippet: where else, what the server says, the certificates, and what to do.
fn details(group: &[&Finding], width: usize) -> String {
    let first = group[0];
    let mut lines = vec![("object", subject(first))];
    match &first.location {
        Some(Location {
            file, line: None, ..
        }) => lines.push(("file", format!("{file} (the line cannot be told)"))),
        Some(location @ Location { snippet: None, .. }) => lines.push(("file", place(location))),
        _ => {}
    }
    if let Some(values) = first
        .location
        .as_ref()
        .and_then(|location| location.values.as_ref())
    {
        lines.push(("value", format!("{} in {}", values.key, values.file)));
    }
    if group.len() > 1 {
        lines.push(("also", others(group)));
    }
    lines.extend(
        first
            .api_server_error
            .clone()
            .map(|words| ("server", words)),
    );
    for facts in &first.certificates {
        let issuer = if facts.issuer == facts.subject {
            "self-signed".to_owned()
        } else {
            format!("issued by {}", facts.issuer)
        };
        lines.push((
            "cert",
            format!(
                "{}: {}, {issuer}, valid {:.10} to {:.10}, SHA-256 {:.16}…",
                facts.role, facts.subject, facts.not_before, facts.not_after, facts.sha256
            ),
        ));
    }
    lines.push(("help", first.help.clone()));
    lines
        .iter()
        .map(|(label, line)| {
            wrap(
                &printable(line),
                width,
                &format!("{label:>8}: "),
                &" ".repeat(10),
            ) + "\n"
        })
        .collect()
}

fn others(group: &[&Finding]) -> String {
    let describe = |finding: &&Finding| match (&finding.location, &group[0].location) {
        (
            Some(Location {
                file,
                line: Some(line),
                ..
            }),
            Some(first),
        ) if *file == first.file && Some(*line) != first.line => {
            format!("line {line}")
        }
        (Some(location), Some(first)) if location.file != first.file => place(location),
        _ => finding
            .webhook
            .clone()
            .filter(|_| finding.object == group[0].object)
            .unwrap_or_else(|| subject(finding)),
    };
    let shown: Vec<_> = group[1..].iter().take(MOST_PLACES).map(describe).collect();
    match group.len() - 1 - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[derive(Debug)]
struct Cause<'a> {
    finding: &'a Finding,
    occurrences: usize,
    line: Option<Line>,
}

impl<'a> Cause<'a> {
    fn new(group: &[&'a Finding]) -> Self {
        let line = group[0].location.as_ref().and_then(|location| {
            let (number, column) = (location.line? - 1, location.column? - 1);
            let indent = column.min(DEEPEST_INDENT);
            Some(Line {
                file: printable(&location.file),
                number,
                column,
                indent,
                text: " ".repeat(indent) + &printable(location.snippet.as_ref()?),
            })
        });
        Self {
            finding: group[0],
            occurrences: group.len(),
            line,
        }
    }
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.finding.message))
    }
}

impl std::error::Error for Cause<'_> {}

impl Diagnostic for Cause<'_> {
    fn code(&self) -> Option<Box<dyn fmt::Display + '_>> {
        let times = if self.occurrences > 1 {
            format!(" ({} times)", self.occurrences)
        } else {
            String::new()
        };
        Some(Box::new(format!(
            "{}[{}]{times}",
            self.finding.severity, self.finding.rule
        )))
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.finding.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
            Severity::Note => miette::Severity::Advice,
        })
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.line.as_ref().map(|line| line as &dyn SourceCode)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let line = self.line.as_ref()?;
        Some(Box::new(std::iter::once(LabeledSpan::underline(
            line.indent..line.text.len(),
        ))))
    }
}

/// A source of one line that knows its number, since the rest of the file must not be shown.
#[derive(Debug)]
struct Line {
    file: String,
    number: usize,
    column: usize,
    indent: usize,
    text: String,
}

impl SourceCode for Line {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let whole = SourceSpan::from(0..self.text.len());
        Ok(Box::new(MietteSpanContents::new_named(
            self.file.clone(),
            self.text.as_bytes(),
            whole,
            self.number,
            self.column,
            1,
        )))
    }
}
