//! Gathers the findings that show one fault. Rules and baselines have one for each webhook.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use crate::manifest::ObjectName;
use crate::rules::{Finding, Severity};

pub struct FindingGroup<'a> {
    pub first: &'a Finding,
    /// The other places that show it.
    pub others: Vec<&'a Finding>,
}

/// A message names the cause and not the webhook, so findings with one cause read alike.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey<'a> {
    rule: &'a str,
    severity: Severity,
    fixed: bool,
    message: &'a str,
    help: &'a str,
}

impl<'a> GroupKey<'a> {
    fn of(finding: &'a Finding) -> Self {
        Self {
            rule: finding.rule.name,
            severity: finding.severity,
            fixed: finding.fixed,
            message: &finding.message,
            help: &finding.help,
        }
    }
}

/// For people: one fault for each cause, the gravest first.
pub fn by_cause<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<FindingGroup<'a>> {
    let mut faults = gather(findings, GroupKey::of);
    faults.sort_by_key(|fault| Reverse(fault.first.severity));
    faults
}

/// For tools, which file a finding under one object: the webhooks of a configuration share a fault.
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
        (GroupKey::of(finding), finding.fixable, scope)
    })
}

fn gather<'a, Key: Eq + Hash>(
    findings: impl IntoIterator<Item = &'a Finding>,
    key_of: impl Fn(&'a Finding) -> Key,
) -> Vec<FindingGroup<'a>> {
    let mut faults: Vec<FindingGroup> = Vec::new();
    let mut positions = HashMap::new();
    for finding in findings {
        let position = *positions.entry(key_of(finding)).or_insert(faults.len());
        match faults.get_mut(position) {
            Some(fault) => fault.others.push(finding),
            None => faults.push(FindingGroup {
                first: finding,
                others: Vec::new(),
            }),
        }
    }
    faults
}
