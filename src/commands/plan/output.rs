//! What `caulk plan` prints.

use anstyle::AnsiColor;
use serde::Serialize;

use super::preview::Preview;
use crate::judge::{Forecast, Report, Verdict};
use crate::report::text::{self, paint, printable};
use crate::report::{Style, json, summary};
use crate::rules::{Consequence, Finding};

/// Keeps the text short enough for a comment on a pull request.
const MOST_REASONS: usize = 5;

/// The verdicts with their reasons, then the changes and the other findings.
pub fn human(preview: &Preview, style: Style) -> String {
    let Preview {
        release,
        namespace,
        plain,
        with_caulk,
        rollback,
        ..
    } = preview;
    let mut text = printable(&format!("Release {release} in {namespace}"));
    if let Some(revision) = preview.revision {
        text += &format!(", revision {revision}");
    }
    text += "\n\n";
    text += &heading("plain Helm", plain, style);
    if reasons(plain, false) != reasons(with_caulk, false) {
        text += &reasons(plain, false);
    }
    text += &heading("with caulk", with_caulk, style);
    text += &reasons(with_caulk, true);
    text += &heading("rollback", rollback, style);
    text += &reasons(rollback, false);
    text += &match preview.restarts.as_slice() {
        [] => "restarts    none\n".to_owned(),
        names => format!("restarts    {}\n", printable(&names.join(", "))),
    };
    let rest = summary::format(&without_reasons(preview), style.least_shown);
    if !rest.is_empty() {
        text += "\n";
        text += &rest.replace("--report FILE", "--format json");
    }
    text
}

/// A verdict in its colour, padded to `width`.
pub fn painted(verdict: Verdict, width: usize, style: Style) -> String {
    let color = match verdict {
        Verdict::Safe => AnsiColor::Green,
        Verdict::Unknown => AnsiColor::Yellow,
        Verdict::Breaks | Verdict::Refused => AnsiColor::Red,
    };
    paint(&format!("{verdict:width$}"), color, style.color)
}

fn heading(name: &str, forecast: &Forecast, style: Style) -> String {
    format!("{name:12}{}\n", painted(forecast.verdict(), 0, style))
}

/// A reason, with the object that it is about.
pub fn sentence(reason: &Finding) -> String {
    match &reason.object {
        Some(object) => format!("{object}: {}", reason.message),
        None => reason.message.clone(),
    }
}

fn reasons(forecast: &Forecast, with_help: bool) -> String {
    let (all, mut text) = (forecast.reasons(), String::new());
    for reason in all.iter().take(MOST_REASONS) {
        text += &format!("  - {} [{}]\n", printable(&sentence(reason)), reason.rule);
        if with_help && !reason.help.is_empty() {
            text += &format!("    {}\n", printable(&reason.help));
        }
    }
    if all.len() > MOST_REASONS {
        let more = all.len() - MOST_REASONS;
        text += &format!("  - and {more} more; --format json lists them\n");
    }
    text
}

/// The report, less the findings that are printed above as reasons.
fn without_reasons(preview: &Preview) -> Report {
    let (report, reasons) = (&preview.report, preview.with_caulk.reasons());
    let mut findings = report.findings.clone();
    findings.retain(|finding| {
        !reasons
            .iter()
            .any(|reason| reason.object == finding.object && reason.message == finding.message)
    });
    Report {
        findings,
        changes: report.changes.clone(),
        notices: report.notices.clone(),
        ..Report::default()
    }
}

/// The JSON report, with the verdicts and their reasons added.
pub fn json(preview: &Preview) -> String {
    text::json(&Json {
        report: json::Report::from(&preview.report),
        outcome: JsonOutcome {
            plain: preview.plain.verdict().to_string(),
            with_caulk: preview.with_caulk.verdict().to_string(),
            rollback: preview.rollback.verdict().to_string(),
            restarts: &preview.restarts,
            stops: preview.stops,
        },
        reasons: JsonReasons {
            plain: JsonReason::all(&preview.plain),
            with_caulk: JsonReason::all(&preview.with_caulk),
            rollback: JsonReason::all(&preview.rollback),
        },
        judged_by_server: preview.is_judged_by_server,
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Json<'a> {
    #[serde(flatten)]
    report: json::Report<'a>,
    outcome: JsonOutcome<'a>,
    reasons: JsonReasons<'a>,
    judged_by_server: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonOutcome<'a> {
    plain: String,
    with_caulk: String,
    rollback: String,
    restarts: &'a [String],
    stops: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonReasons<'a> {
    plain: Vec<JsonReason<'a>>,
    with_caulk: Vec<JsonReason<'a>>,
    rollback: Vec<JsonReason<'a>>,
}

/// One reason for a verdict, in the JSON of `plan` and `audit`.
#[derive(Serialize)]
pub struct JsonReason<'a> {
    verdict: String,
    /// Null when the verdict is `unknown`.
    consequence: Option<Consequence>,
    object: Option<String>,
    rule: &'a str,
    message: &'a str,
    help: &'a str,
}

impl<'a> JsonReason<'a> {
    /// The reasons of `forecast`, the worst first.
    pub fn all(forecast: &'a Forecast) -> Vec<Self> {
        forecast.reasons().into_iter().map(Self::of).collect()
    }

    fn of(reason: &'a Finding) -> Self {
        Self {
            verdict: Verdict::of(reason.consequence).to_string(),
            consequence: reason.consequence.filter(|it| *it != Consequence::Unknown),
            object: reason.object.as_ref().map(ToString::to_string),
            rule: reason.rule.name,
            message: &reason.message,
            help: &reason.help,
        }
    }
}
