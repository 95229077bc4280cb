//! Bindings that miss the chart's own role or account.

use std::collections::HashSet;

use super::RULE;
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::Finding;
use crate::rules::common::{MOST_COMPARED, is_similar};
use crate::trust::Graph;

/// Reports each name that the chart lacks, while it has one like it that the binding was meant for.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let input = graph.context.input;
    let bindings = || {
        input
            .of_kind("RoleBinding")
            .chain(input.of_kind("ClusterRoleBinding"))
    };
    let roles: HashSet<_> = bindings()
        .map(|it| it.value["roleRef"]["name"].text())
        .collect();
    let accounts: HashSet<_> = graph
        .workloads
        .iter()
        .filter_map(|it| it.account())
        .collect();
    let mut findings = Vec::new();
    for binding in bindings() {
        let mut report = |path: FieldPath, is_meant: &dyn Fn(&Object, &str) -> bool| {
            let target = path.read(&binding.value);
            let (kind, name) = (target["kind"].text(), target["name"].text());
            let mut others = input.of_kind(kind).take(MOST_COMPARED);
            if input.find(kind, None, name).is_none()
                && let Some(meant) =
                    others.find(|it| is_similar(it.name(), name) && is_meant(it, name))
            {
                let message =
                    format!("nothing creates the {kind} {name}, so no pod gets these rights");
                let finding = RULE.on(binding, path.key("name"), message);
                findings.push(finding.help(format!("Did you mean {}?", meant.name())));
            }
        };
        // A role that others aggregate needs no binding.
        report(FieldPath::of("roleRef"), &|role, _| {
            let mut labels = role.value["metadata"]["labels"].entries();
            !roles.contains(role.name()) && !labels.any(|(key, _)| key.contains("aggregate"))
        });
        let subjects = binding.value["subjects"].items();
        for index in 0..subjects.len() {
            report(FieldPath::of("subjects").index(index), &|account, name| {
                let has_the_account = subjects.iter().any(|it| it["name"] == account.name());
                let is_elsewhere = subjects[index]["namespace"]
                    .non_empty()
                    .is_some_and(|it| Some(it) != input.namespace_of(account));
                accounts.contains(account.name())
                    && !accounts.contains(name)
                    && !has_the_account
                    && !is_elsewhere
            });
        }
    }
    findings
}
