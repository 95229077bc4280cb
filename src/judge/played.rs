//! What the upgrades that lint has played add to the findings on a chart's install.

use std::collections::{HashMap, HashSet};

use super::Forecast;
use crate::cluster::Snapshot;
use crate::context::Context;
use crate::helm::{ChartFacts, Operation};
use crate::input::{Inputs, Upgrade};
use crate::manifest::{Inventory, ObjectName};
use crate::rules::{
    Component, Consequence, Finding, Severity, failing_calls, hardcoded_ca_bundle, refused_upgrade,
    regenerated_value,
};
use crate::trust::{Graph, Workload};

/// The findings on `upgrades`, each at its object in `install`.
pub fn findings(install: &Inputs, upgrades: &[Upgrade]) -> Vec<Finding> {
    let origins: HashMap<_, _> = install
        .objects
        .objects()
        .map(|it| (it.full_name(), &it.origin))
        .collect();
    let (mut all, mut seen) = (Vec::new(), HashMap::new());
    for upgrade in upgrades {
        for mut finding in of_upgrade(install, upgrade) {
            finding.origin = finding
                .object
                .as_ref()
                .and_then(|it| (*origins.get(it)?).clone());
            // The first upgrade is the chart's own, and the next adds only what the change brings.
            let consequence = finding.consequence;
            let is_new = seen
                .insert(finding.key(), consequence)
                .is_none_or(|known| known < consequence);
            let least = if upgrade.is_from_previous {
                Severity::Warning
            } else {
                Severity::Error
            };
            if is_new && (consequence.is_some() || finding.severity >= least) {
                all.push(finding);
            }
        }
    }
    all
}

fn of_upgrade(install: &Inputs, upgrade: &Upgrade) -> Vec<Finding> {
    let input = match &upgrade.render {
        Ok(render) => render,
        // Many charts refuse on purpose, until they are told that a migration is done.
        Err(error) => {
            let finding = refused_upgrade::because(format!("an upgrade does not render: {error}"));
            return vec![
                finding
                    .severity(Severity::Warning)
                    .help("Make sure that the chart means to refuse it."),
            ];
        }
    };
    let facts = install.operation.chart.clone().unwrap_or_default();
    let operation = Operation {
        release: Some(facts.release.clone()),
        rendered_since: Some(upgrade.started),
        chart: Some(ChartFacts {
            // Beside the upgrade, the install shows what is made anew.
            second_render: (!upgrade.is_from_previous).then(|| install.objects.clone().into()),
            unreached: Vec::new(),
            ..facts
        }),
        ..Operation::default()
    };
    let cluster = upgrade.installed.snapshot(input);
    let context = Context {
        input,
        operation: &operation,
        previous: None,
        other_render: Some(&install.objects),
        ..install.context(&cluster)
    };
    let mut findings = Forecast::of(context).findings;
    findings.retain(|it| it.consequence != Some(Consequence::Unknown));
    // In a Secret that it has found, a chart may have derived the value from a live one.
    let is_doubtful_value = |it: &Finding| {
        let is_found = |secret: &ObjectName| {
            upgrade
                .installed
                .live
                .iter()
                .any(|it| it.kind() == "Secret" && it.name() == secret.name)
        };
        it.rule.name == regenerated_value::RULE.name
            && (it.consequence.is_none() || it.object.as_ref().is_some_and(is_found))
    };
    findings.retain(|it| !(upgrade.is_from_previous && is_doubtful_value(it)));
    without_doubtful_calls(install, &mut findings);
    let may_be_cleared = has_job_that_deletes(input);
    for finding in &mut findings {
        finding.severity = match finding.consequence {
            None => finding.severity,
            Some(Consequence::Refusal) if may_be_cleared => Severity::Warning,
            Some(Consequence::Gap) => Severity::Warning,
            Some(_) => Severity::Error,
        };
        // The chart may look in the release's namespace, and expect its own to be that.
        let namespace = finding
            .object
            .as_ref()
            .and_then(|it| it.namespace.as_deref());
        let may_be_kept = finding.rule.name == regenerated_value::RULE.name
            && namespace.is_some_and(|it| Some(it) != input.namespace());
        if upgrade.is_in_doubt || may_be_kept {
            finding.severity = finding.severity.min(Severity::Warning);
        }
    }
    findings
}

/// Drops what rests on the stand-in for a writer's CA, which the install's own findings cover, and
/// the failing calls whose cause has a finding.
fn without_doubtful_calls(install: &Inputs, findings: &mut Vec<Finding>) {
    let offline = Snapshot::offline();
    let points = Graph::build(install.context(&offline)).points;
    let written: HashSet<_> = points
        .iter()
        .filter(|it| it.source.is_writer())
        .map(|it| Some(it.site.object.full_name()))
        .collect();
    let is_of_calls = |it: &Finding| it.rule.name == failing_calls::RULE.name;
    let causes = findings
        .iter()
        .filter(|it| !is_of_calls(it) && it.severity > Severity::Note);
    let explained: HashSet<_> = causes.map(|it| it.object.clone()).collect();
    findings.retain(|it| {
        let is_of_trust =
            it.rule.component >= Component::Secret || it.path.last_key() == Some("caBundle");
        let is_of_trust = is_of_trust && it.rule.name != hardcoded_ca_bundle::RULE.name;
        !(is_of_trust && written.contains(&it.object)
            || is_of_calls(it) && explained.contains(&it.object))
    });
}

/// Whether a pre-upgrade Job may delete an object, to get past its immutable field.
fn has_job_that_deletes(input: &Inventory) -> bool {
    let jobs = input
        .of_kind("Job")
        .filter(|it| it.hook_events().any(|event| event == "pre-upgrade"));
    jobs.filter_map(Workload::of)
        .any(|job| job.settings().iter().any(|it| it.contains("delete")))
}

/// Keeps those of `played` that say more than the findings on the `install` do.
pub fn retain_news(played: &mut Vec<Finding>, install: &[Finding]) {
    let known: HashMap<_, _> = install.iter().map(|it| (it.key(), it)).collect();
    played.retain(|new| {
        known.get(&new.key()).is_none_or(|old| {
            let is_certain =
                new.consequence == Some(Consequence::Refusal) && new.message != old.message;
            !old.fixable
                && old.severity > Severity::Note
                && (new.severity > old.severity || is_certain)
        })
    });
}

/// Adds `played` to `findings`, each in place of one about the same field.
pub fn merge(findings: &mut Vec<Finding>, played: &[Finding]) {
    let keys: HashSet<_> = played.iter().map(Finding::key).collect();
    findings.retain(|it| !keys.contains(&it.key()));
    findings.extend_from_slice(played);
}
