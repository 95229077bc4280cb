//! What to do about a release, in a sentence or two.

use super::auditor::Row;
use crate::helm::Applier;
use crate::judge::{Forecast, Verdict};
use crate::manifest::shell_word;
use crate::rules::failing_calls;
use crate::trust::Graph;

/// The advice for `row`; empty when nothing needs doing.
pub fn for_release(row: &Row) -> String {
    let mut advice = Vec::new();
    let plan = format!(
        "`caulk plan {} CHART -n {}`",
        shell_word(&row.release.name),
        shell_word(&row.release.namespace)
    );
    match row.as_deployed().reasons().first() {
        None => {}
        Some(_) if row.needs_guard && row.applier != Applier::Helm => {}
        Some(worst) if !worst.help.is_empty() => advice.push(worst.help.clone()),
        Some(worst) if Verdict::of(worst.consequence) == Verdict::Unknown => {
            advice.push(format!("Run {plan} before the next upgrade."));
        }
        Some(_) => advice.push(format!("Use `caulk upgrade`; {plan} shows the result.")),
    }
    if row.needs_guard {
        advice.push("`caulk guard` would keep the bundle, whoever deploys.".to_owned());
    }
    let mut earlier = row.rollbacks.iter().rev().skip(1);
    if earlier.any(|rollback| rollback.forecast.verdict() != Verdict::Safe) {
        let words = "Not every rollback is safe; `caulk rollback` protects webhooks and accounts.";
        advice.push(words.to_owned());
    }
    advice.join(" ")
}

/// Whether `forecast` has calls fail because a bundle that has a writer is overwritten.
pub fn needs_guard(graph: &Graph, forecast: &Forecast) -> bool {
    let mut written = graph
        .points
        .iter()
        .filter(|it| it.active_writer().is_some() && !it.site.object.is_hook());
    written.any(|point| {
        let mut reasons = forecast
            .findings
            .iter()
            .filter(|it| it.rule.name == failing_calls::RULE.name);
        reasons.any(|it| it.object == Some(point.site.object.full_name()))
    })
}
