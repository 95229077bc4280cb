use std::collections::HashSet;

use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::manifest::{FieldPath, Fields};
use crate::trust::{Graph, Workload};

pub static RULE: Rule = Rule {
    name: "unused-service-account",
    level: Severity::Warning,
    summary: "An account has rights that no pod gets, while a workload runs as `default`",
    explanation: "\
The chart creates an account and binds a role to it, but nothing names the account. A workload beside \
it has no `serviceAccountName`, so its pods get none of those rights. It is an error when the two have \
the same name.

Give the workload its `serviceAccountName`, or drop the account and its bindings. This rule needs a chart.",
    needs: Needs::Chart,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let input = graph.context.input;
    let mut bare: Vec<_> = graph
        .workloads
        .iter()
        .filter(|it| it.account().is_none() && !it.object.is_hook())
        .collect();
    bare.retain(|it| it.spec()["automountServiceAccountToken"] != false);
    if bare.is_empty() {
        return Vec::new();
    }
    // A custom resource or a program's settings may name an account too.
    let mut named = HashSet::new();
    for object in input
        .objects()
        .filter(|it| it.kind() != "CustomResourceDefinition")
    {
        FieldPath::for_each_scalar(&object.value["spec"], &mut |path, value| {
            if path
                .pointer()
                .to_ascii_lowercase()
                .contains("serviceaccount")
            {
                named.insert(value.text().to_owned());
            }
        });
    }
    let settings = graph
        .workloads
        .iter()
        .flat_map(Workload::settings)
        .filter(|it| it.to_ascii_lowercase().contains("account"));
    named.extend(settings.filter_map(|it| Some(it.split_once('=')?.1.to_owned())));
    let bindings = input
        .of_kind("RoleBinding")
        .chain(input.of_kind("ClusterRoleBinding"));
    let subjects = bindings.flat_map(|it| it.value["subjects"].items());
    let bound: HashSet<_> = subjects.map(|it| it["name"].text()).collect();

    let accounts = input
        .of_kind("ServiceAccount")
        .filter(|it| !it.is_hook() && it.name() != "default");
    let unused = accounts.filter(|it| bound.contains(it.name()) && !named.contains(it.name()));
    let findings = unused.filter_map(|account| {
        let namesake = bare.iter().find(|it| it.object.name() == account.name());
        let workload = namesake.or(bare.first().filter(|_| {
            graph
                .workloads
                .iter()
                .all(|it| it.account().is_none() || it.object.is_hook())
        }))?;
        let message =
            format!("nothing uses {account}, which has rights, and these pods run as default");
        let finding = RULE.on(
            workload.object,
            workload.spec_path().key("serviceAccountName"),
            message,
        );
        let finding = finding.help(format!(
            "Set serviceAccountName to {}, or drop the account.",
            account.name()
        ));
        Some(finding.severity(if namesake.is_some() {
            Severity::Error
        } else {
            RULE.level
        }))
    });
    findings.collect()
}
