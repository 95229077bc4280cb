//! What `caulk plan` prints.

use anstyle::AnsiColor;
use serde::Serialize;

use super::objects::{Action, ObjectChange};
use super::preview::Preview;
use crate::judge::{Forecast, Report, Verdict};
use crate::manifest::shell_word;
use crate::report::text::{self, count, paint, printable, printable_whole};
use crate::report::{Style, json, junit, summary};
use crate::rules::{Consequence, Finding};

/// Keeps the text short enough for a comment on a pull request.
const MOST_REASONS: usize = 5;
const MOST_OBJECTS: usize = 10;

/// The verdicts with their reasons, then the changes and the other findings.
pub fn human(preview: &Preview, style: Style) -> String {
    let Preview {
        release,
        namespace,
        plain,
        with_caulk,
        ..
    } = preview;
    let mut text = printable(&format!("Release {release} in {namespace}"));
    if let Some(revision) = preview.revision {
        text += &format!(", revision {revision}");
    }
    text += "\n\n";
    for (name, forecast, counts) in preview.verdicts() {
        text += &heading(name, forecast, style);
        if !std::ptr::eq(forecast, plain) || reasons(plain, false) != reasons(with_caulk, false) {
            text += &reasons(forecast, counts);
        }
    }
    text.extend(rollback_advice(preview).map(|it| format!("    {}\n", printable(&it))));
    text += &match preview.restarts.as_slice() {
        [] => "restarts    none\n".to_owned(),
        names => format!("restarts    {}\n", printable(&names.join(", "))),
    };
    text += &objects(preview);
    let rest = summary::format(&without_reasons(preview), style.least_shown);
    if !rest.is_empty() {
        text += "\n";
        text += &rest.replace("--report FILE", "--format json");
    }
    text.extend(
        preview
            .next
            .iter()
            .map(|it| format!("\nnext        {}\n", printable_whole(it))),
    );
    text
}

/// How many objects there are of each action, as in `1 to delete, 3 to change`.
pub fn totals(objects: &[ObjectChange]) -> String {
    let runs = objects.chunk_by(|a, b| a.hook == b.hook && (a.hook || a.action == b.action));
    let totals = runs.map(|run| match run[0].action {
        _ if run[0].hook => format!("{} to run", count(run.len(), "hook")),
        Action::Skip => format!("{} in crds/ to skip", run.len()),
        action => format!("{} to {action}", run.len()),
    });
    Some(Vec::from_iter(totals).join(", "))
        .filter(|it| !it.is_empty())
        .unwrap_or("none change".into())
}

/// An object with its action and its first fields.
pub fn line(object: &ObjectChange) -> String {
    let mut line = format!("{:8}{}/{}", object.action, object.kind, object.name);
    if let [first, rest @ ..] = &object.fields[..] {
        line += &format!(": {first}");
        line.extend((!rest.is_empty()).then(|| format!(" and {} more", rest.len())));
    }
    line + if object.hook { " (hook)" } else { "" }
}

/// With diffs, every object. Otherwise as many as fit on a screen.
fn objects(preview: &Preview) -> String {
    if preview.revision.is_none() && preview.controller.is_none() && preview.objects.is_empty() {
        return String::new();
    }
    let mut text = format!("objects     {}\n", totals(&preview.objects));
    let has_diffs = preview.objects.iter().any(|it| it.diff.is_some());
    let objects: Vec<_> = preview
        .objects
        .iter()
        .filter(|it| has_diffs || !it.hook)
        .collect();
    let shown = if has_diffs {
        objects.len()
    } else {
        objects.len().min(MOST_OBJECTS)
    };
    for object in &objects[..shown] {
        text += &format!("  {}\n", printable(&line(object)));
        for changed in object.diff.iter().flat_map(|it| it.lines()) {
            text += &format!("      {}\n", printable(changed));
        }
    }
    if shown < objects.len() {
        text += &format!("  and {} more; --diff lists them\n", objects.len() - shown);
    }
    text
}

/// For a verdict that breaks, the words that say how long that lasts.
pub fn duration(forecast: &Forecast) -> &'static str {
    match forecast.reasons().first().and_then(|it| it.consequence) {
        Some(Consequence::Gap) => " for a while",
        Some(Consequence::Outage) => " until someone acts",
        Some(Consequence::Loss) => " with a loss",
        _ => "",
    }
}

/// What to do about a `helm rollback` that is not safe.
pub fn rollback_advice(preview: &Preview) -> Option<String> {
    let worst = *preview
        .rollback
        .reasons()
        .first()
        .filter(|it| it.object.is_some())?;
    let (release, namespace) = (shell_word(&preview.release), shell_word(&preview.namespace));
    Some(match (worst.consequence?, worst.cure) {
        (Consequence::Unknown, _) => return None,
        (Consequence::Refusal, Some("--recreate")) => {
            "To go back, upgrade to today's chart with --recreate.".into()
        }
        (Consequence::Refusal, _) if worst.path.last_key() != Some("caBundle") => {
            worst.help.clone()
        }
        (Consequence::Loss, _) => "Back it up before the upgrade.".into(),
        _ => format!("To go back, use `caulk rollback {release} -n {namespace}`."),
    })
    .filter(|it| !it.is_empty())
}

/// The JUnit report, with a test for each verdict. Only the one with caulk can fail.
pub fn junit(preview: &Preview) -> String {
    let verdicts = preview
        .verdicts()
        .into_iter()
        .map(|(name, forecast, counts)| junit::Verdict {
            name: format!("{name}: {}{}", forecast.verdict(), duration(forecast)),
            fails: counts && forecast.verdict() != Verdict::Safe,
            reasons: forecast.reasons().into_iter().map(sentence).collect(),
        });
    junit::with_verdicts(&preview.report, &Vec::from_iter(verdicts))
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
    format!(
        "{name:12}{}{}\n",
        painted(forecast.verdict(), 0, style),
        duration(forecast)
    )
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
pub fn without_reasons(preview: &Preview) -> Report {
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
        objects: &preview.objects,
        next: preview.next.as_deref(),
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
    objects: &'a [ObjectChange],
    next: Option<&'a str>,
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
