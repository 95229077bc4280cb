//! Groups the findings that have one cause. Rules and baselines have a finding for each webhook.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use crate::manifest::ObjectName;
use crate::rules::{Finding, Severity};

/// Findings with one cause, which a report shows once.
pub struct FindingGroup<'a> {
    pub first: &'a Finding,
    /// The findings at the other places.
    pub others: Vec<&'a Finding>,
}

/// What findings with one cause share. A message names the cause, and not the webhook.
fn cause_of(finding: &Finding) -> (&str, Severity, bool, &str, &str) {
    let (rule, severity) = (finding.rule.name, finding.severity);
    (
        rule,
        severity,
        finding.fixed,
        &finding.message,
        &finding.help,
    )
}

/// One group for each cause, the most severe first. For formats that people read.
pub fn by_cause<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<FindingGroup<'a>> {
    let mut groups = gather(findings, cause_of);
    groups.sort_by_key(|group| Reverse(group.first.severity));
    groups
}

/// One group for each cause and object, for tools that file a finding under one object.
pub fn by_object<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<FindingGroup<'a>> {
    #[derive(PartialEq, Eq, Hash)]
    enum Scope<'a> {
        Configuration(&'a ObjectName, Option<&'a str>),
        Alone(*const Finding),
    }
    gather(findings, |finding| {
        let scope = match &finding.object {
            Some(object) if finding.webhook.is_some() => {
                let file = finding.location.as_ref().map(|place| place.file.as_str());
                Scope::Configuration(object, file)
            }
            _ => Scope::Alone(finding),
        };
        (cause_of(finding), finding.fixable, scope)
    })
}

fn gather<'a, Key: Eq + Hash>(
    findings: impl IntoIterator<Item = &'a Finding>,
    key_of: impl Fn(&'a Finding) -> Key,
) -> Vec<FindingGroup<'a>> {
    let mut groups: Vec<FindingGroup> = Vec::new();
    let mut positions = HashMap::new();
    for finding in findings {
        let position = *positions.entry(key_of(finding)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => group.others.push(finding),
            None => groups.push(FindingGroup {
                first: finding,
                others: Vec::new(),
            }),
        }
    }
    groups
}
