//! Findings for a person, drawn by miette.

use anstyle::AnsiColor;
use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError,
    MietteSpanContents, SourceCode, SourceSpan, SpanContents,
};

use super::groups::{self, FindingGroup};
use super::text::{paint, printable, wrap};
use super::wording::{helm_flags, place, subject, totals, values_key};
use super::{Style, table};
use crate::judge::Report;
use crate::pki::Facts;
use crate::rules::{Finding, Severity};

const DEFAULT_WIDTH: usize = 80;
const NARROWEST: usize = 40;
const WIDEST: usize = 100;
const MOST_PLACES: usize = 3;
/// Deeper keys are shown at this indentation, to fit.
const DEEPEST_INDENT: usize = 16;

/// The report for a terminal: the table of live CA bundles, each finding, then the totals.
pub fn format(report: &Report, style: Style) -> String {
    let width = style
        .width
        .unwrap_or(DEFAULT_WIDTH)
        .clamp(NARROWEST, WIDEST);
    let handler = handler(style.color, width);
    let mut text = table::format(&report.trust_points, style);
    let groups = groups::by_cause(report.unfixed());
    for group in &groups {
        if group.first.severity < style.least_shown {
            continue;
        }
        let _ = handler.render_report(&mut text, &drawing(group));
        text.truncate(text.trim_end().len());
        text += "\n";
        for (label, line) in details(group) {
            let label = format!("{label:>8}: ");
            text += &wrap(&printable(&line), width, &label, &" ".repeat(label.len()));
            text += "\n";
        }
        text += "\n";
    }
    for change in &report.changes {
        text += &labelled("fixed: ", AnsiColor::Green, change, style.color, width);
    }
    for notice in &report.notices {
        text += &labelled("note: ", AnsiColor::Cyan, notice, style.color, width);
    }
    text + &wrap(&totals(report, &groups, style.least_shown), width, "", "") + "\n"
}

fn handler(color: bool, width: usize) -> GraphicalReportHandler {
    let theme = if color {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    };
    GraphicalReportHandler::new_themed(theme)
        .with_width(width)
        .with_links(false)
        .with_break_words(false)
        .with_word_separator(textwrap::WordSeparator::AsciiSpace)
        .with_word_splitter(textwrap::WordSplitter::NoHyphenation)
}

fn labelled(label: &str, hue: AnsiColor, line: &str, color: bool, width: usize) -> String {
    let wrapped = wrap(&printable(line), width, label, "  ");
    let rest = wrapped.strip_prefix(label).unwrap_or(&wrapped);
    format!("{}{rest}\n", paint(label, hue, color))
}

/// What follows the snippet: where else, what the server says, the certificates, and what to do.
fn details(group: &FindingGroup) -> Vec<(&'static str, String)> {
    let finding = group.first;
    let mut lines = Vec::new();
    if finding.object.is_some() {
        lines.push(("object", subject(finding)));
    }
    if let Some(location) = &finding.location {
        if location.line.is_none() {
            let file = &location.file;
            lines.push(("file", format!("{file} (the line cannot be told)")));
        } else if Line::of(finding).is_none() {
            lines.push(("file", place(location)));
        }
    }
    if let Some(values) = values_key(finding) {
        lines.push(("value", format!("{} in {}", values.key, values.file)));
    }
    if let Some(flags) = helm_flags(finding) {
        lines.push(("with", flags));
    }
    if !group.others.is_empty() {
        lines.push(("also", other_places(group)));
    }
    if let Some(words) = &finding.api_server_error {
        lines.push(("server", words.clone()));
    }
    for facts in &finding.certificates {
        lines.push(("cert", certificate(facts)));
    }
    lines.push(("help", finding.help.clone()));
    lines
}

fn certificate(facts: &Facts) -> String {
    let issuer = if facts.issuer == facts.subject {
        "self-signed".to_owned()
    } else {
        format!("issued by {}", facts.issuer)
    };
    format!(
        "{}: {}, {issuer}, valid {:.10} to {:.10}, SHA-256 {:.16}…",
        facts.role, facts.subject, facts.not_before, facts.not_after, facts.sha256
    )
}

fn other_places(group: &FindingGroup) -> String {
    let shown = group.others.iter().take(MOST_PLACES);
    let shown: Vec<_> = shown.map(|other| short_place(other, group.first)).collect();
    match group.others.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The place of `other`, in the fewest words that distinguish it from `first`.
fn short_place(other: &Finding, first: &Finding) -> String {
    if let (Some(here), Some(there)) = (&other.location, &first.location) {
        if here.file != there.file {
            return place(here);
        }
        if let Some(line) = here.line
            && here.line != there.line
        {
            return format!("line {line}");
        }
    }
    match &other.webhook {
        Some(webhook) if other.object == first.object => webhook.clone(),
        _ => subject(other),
    }
}

/// A group of findings in the form that miette draws.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{diagnostic}")]
#[diagnostic(forward(diagnostic))]
struct Drawing {
    diagnostic: MietteDiagnostic,
    #[source_code]
    line: Option<Line>,
}

fn drawing(group: &FindingGroup) -> Drawing {
    let finding = group.first;
    let mut code = format!("{}[{}]", finding.severity, finding.rule);
    if !group.others.is_empty() {
        code += &format!(" ({} times)", group.others.len() + 1);
    }
    let mut diagnostic = MietteDiagnostic::new(printable(&finding.message))
        .with_code(code)
        .with_severity(match finding.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
            Severity::Note => miette::Severity::Advice,
        });
    let line = Line::of(finding);
    if let Some(line) = &line {
        diagnostic = diagnostic.with_label(LabeledSpan::underline(line.indent..line.text.len()));
    }
    Drawing { diagnostic, line }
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

impl Line {
    fn of(finding: &Finding) -> Option<Self> {
        let location = finding.location.as_ref()?;
        let (number, column) = (location.line? - 1, location.column? - 1);
        let indent = column.min(DEEPEST_INDENT);
        Some(Self {
            file: printable(&location.file),
            number,
            column,
            indent,
            text: " ".repeat(indent) + &printable(location.snippet.as_ref()?),
        })
    }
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
