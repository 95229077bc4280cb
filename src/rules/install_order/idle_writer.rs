//! Trust points that Helm makes once their writer has run.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::RULE;
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::common::called_points;
use crate::rules::finding::UNKNOWN_AUTHORITY;
use crate::rules::stage::Stage;
use crate::rules::{Finding, Severity};
use crate::trust::Graph;

/// Reports the objects that Helm makes without a bundle, and that no Job fills afterwards.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let (mut findings, last_chance) = (Vec::new(), OnceCell::new());
    let last_at_install = OnceCell::new();
    for point in called_points(graph) {
        let object = point.site.object;
        if object.is_hook()
            && point.bundle.certificates.is_empty()
            && let Some(remade) = Stage::last_at_upgrade(object)
            && let Some(job) = point.writer.as_ref().and_then(|it| it.workload.as_ref())
            && job.object.is_hook()
            && Stage::last_at_upgrade(job.object) < Some(remade)
            && *last_chance.get_or_init(|| last_privileged_job(graph, Stage::last_at_upgrade))
                <= Some(remade)
        {
            findings.push(report(object, job.object));
        } else if graph.context.linted_release().is_some()
            && point.bundle.certificates.is_empty()
            && let Some(writer) = point.writer.as_ref().filter(|it| it.is_confirmed)
            && let Some(job) = writer.workload.as_ref().filter(|it| it.is_job())
            && let Some(last) =
                *last_at_install.get_or_init(|| last_privileged_job(graph, Stage::last_at_install))
            && Stage::at_install(object) > Some(last)
        {
            let message = format!(
                "an install creates it only after its writer {} has run",
                job.object
            );
            let finding = RULE
                .on(object, FieldPath::default(), message)
                .severity(Severity::Error);
            findings
                .push(finding.help("Run the Job and its RBAC at post-install and post-upgrade."));
        }
    }
    findings
}

/// The last stage, by `stage_of`, with a Job that holds any right in the whole cluster. A chart may
/// have one writer for installs and another for upgrades.
fn last_privileged_job(graph: &Graph, stage_of: fn(&Object) -> Option<Stage>) -> Option<Stage> {
    let mut accounts = HashSet::new();
    for binding in graph.context.input.of_kind("ClusterRoleBinding") {
        let subjects = binding.value["subjects"].items().iter();
        accounts.extend(subjects.map(|subject| subject["name"].text()));
    }
    let mut last = None;
    for job in graph.workloads.iter().filter(|it| it.is_job()) {
        if accounts.contains(job.account().unwrap_or("default")) {
            last = last.max(stage_of(job.object));
        }
    }
    last
}

fn report(object: &Object, job: &Object) -> Finding {
    let when = match Stage::at_upgrade(job) {
        Some(_) => "has run by then",
        None => "runs only at install",
    };
    let message = format!(
        "this hook is made anew at each upgrade, without a bundle, and its writer {job} {when}"
    );
    let path = FieldPath::of("metadata.annotations").key("helm.sh/hook");
    RULE.on(object, path, message)
        .severity(Severity::Error)
        .server_says(UNKNOWN_AUTHORITY)
        .help("Run the Job and its RBAC at post-upgrade too, or make this an ordinary object.")
}
