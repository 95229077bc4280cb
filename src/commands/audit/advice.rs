//! What to do about a release, in a sentence or two.

use super::auditor::Row;
use crate::judge::Verdict;
use crate::manifest::shell_word;

/// The advice for `row`; empty when nothing needs doing.
pub fn for_release(row: &Row) -> String {
    let mut advice = Vec::new();
    let plan = format!(
        "`caulk plan {} CHART -n {}`",
        shell_word(&row.release.name),
        shell_word(&row.release.namespace)
    );
    match row.plain_upgrade.reasons().first() {
        None => {}
        Some(worst) if !worst.help.is_empty() => advice.push(worst.help.clone()),
        Some(worst) if Verdict::of(worst.consequence) == Verdict::Unknown => {
            advice.push(format!("Run {plan} before the next upgrade."));
        }
        Some(_) => advice.push(format!("Use `caulk upgrade`; {plan} shows the result.")),
    }
    let mut earlier = row.rollbacks.iter().rev().skip(1);
    if earlier.any(|rollback| rollback.forecast.verdict() != Verdict::Safe) {
        let words = "Not every rollback is safe; `caulk rollback` protects webhooks and accounts.";
        advice.push(words.to_owned());
    }
    advice.join(" ")
}
