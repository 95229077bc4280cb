//! Trust points that each upgrade makes anew, while their writer runs only at install.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::RULE;
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::common::called_points;
use crate::rules::finding::UNKNOWN_AUTHORITY;
use crate::rules::stage::Stage;
use crate::rules::{Finding, Severity};
use crate::trust::Graph;

/// Reports the hooks that an upgrade recreates without a bundle, and that no Job fills afterwards.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let (mut findings, last_chance) = (Vec::new(), OnceCell::new());
    for point in called_points(graph) {
        let object = point.site.object;
        if object.is_hook()
            && point.bundle.certificates.is_empty()
            && let Some(remade) = Stage::last_at_upgrade(object)
            && let Some(job) = point.writer.as_ref().and_then(|it| it.workload.as_ref())
            && job.object.is_hook()
            && Stage::last_at_upgrade(job.object) < Some(remade)
            && *last_chance.get_or_init(|| last_privileged_job(graph)) <= Some(remade)
        {
            findings.push(report(object, job.object));
        }
    }
    findings
}

/// The last stage of an upgrade with a Job that holds any right in the whole cluster. A chart may
/// have one writer for installs and another for upgrades.
fn last_privileged_job(graph: &Graph) -> Option<Stage> {
    let mut accounts = HashSet::new();
    for binding in graph.context.input.of_kind("ClusterRoleBinding") {
        let subjects = binding.value["subjects"].items().iter();
        accounts.extend(subjects.map(|subject| subject["name"].text()));
    }
    let mut last = None;
    for job in graph.workloads.iter().filter(|it| it.is_job()) {
        if accounts.contains(job.account().unwrap_or("default")) {
            last = last.max(Stage::last_at_upgrade(job.object));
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
