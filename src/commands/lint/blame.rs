//! Makes notes of the findings that the change under review is not to blame for.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use crate::input::{InputLoader, Loaded};
use crate::manifest::{FieldPath, ObjectName};
use crate::rules::{Finding, Severity};

/// What a finding has in common with the same one before the change, wherever its line has moved.
type Fault = (
    &'static str,
    Option<ObjectName>,
    Option<String>,
    FieldPath,
    String,
);

/// Lowers the `findings` on `loaded` that documentation has, or that were there before the change.
/// `lint` gives the findings on another loader's inputs, and `failing` is the level that fails.
pub fn excuse(
    loaded: &Loaded,
    mut findings: Vec<&mut Finding>,
    failing: Severity,
    lint: impl FnOnce(&InputLoader) -> Result<Vec<Finding>>,
) -> Result<()> {
    let loader = loaded.loader;
    findings.retain(|it| it.severity > Severity::Note);
    if loaded.is_documentation() {
        findings.into_iter().for_each(|it| {
            lower(
                it,
                "It is among documentation, archives or test data; name its folder to fail for it.",
            )
        });
        return Ok(());
    }
    if !loader.has_revision() {
        findings.retain(|it| {
            loader.is_untouched(Path::new(it.location.as_ref().map_or("", |it| &it.file)))
        });
        // Linting the last commit too is worth the wait only for what would stop this one.
        let milder = findings.extract_if(.., |it| it.severity < failing);
        milder.for_each(|it| lower(it, "The commit does not touch this file."));
    }
    if findings.is_empty() {
        return Ok(());
    }
    let Some(before) = loaded.before_the_change()? else {
        if !loader.has_revision() && loaded.chart.is_none() {
            findings
                .into_iter()
                .for_each(|it| lower(it, "The commit does not touch this file."));
        }
        return Ok(());
    };
    let mut known = HashMap::new();
    for old in lint(&before)? {
        let level = known.entry(fault_of(&old)).or_insert(old.severity);
        *level = old.severity.max(*level);
    }
    for finding in findings {
        if known
            .get(&fault_of(finding))
            .is_some_and(|&level| level >= finding.severity)
        {
            lower(finding, "It was there before this change.");
        }
    }
    Ok(())
}

fn fault_of(it: &Finding) -> Fault {
    (
        it.rule.name,
        it.object.clone(),
        it.webhook.clone(),
        it.path.without_indices(),
        it.message.clone(),
    )
}

fn lower(finding: &mut Finding, why: &str) {
    (finding.severity, finding.help) = (Severity::Note, format!("{} {why}", finding.help));
}
