//! What a new version of a chart takes away in one place, and still relies on in another.
//!
//! Only lint asks, since it compares two versions under the same values. In a real upgrade the user may
//! have switched a feature off, whose idle settings stay behind.

use serde_json::Value;

use super::RULE;
use crate::context::Context;
use crate::history::deletions::deleted;
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::Finding;
use crate::rules::common::allows;
use crate::trust::{Graph, Workload};

/// Reports the deleted Services that are still called, and the workloads that lose their data or account.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    if context.linted_release().is_none() {
        return findings;
    }
    let gone = deleted(context);
    for service in gone.iter().filter(|it| it.kind() == "Service") {
        let workloads = graph.workloads.iter().map(|it| it.object);
        let mut callers = workloads.chain(context.input.of_kind("ConfigMap"));
        findings.extend(callers.find_map(|caller| {
            let message = format!("this upgrade deletes {service}, whose address it still holds");
            let finding = RULE.on(caller, address_in(caller, service)?, message);
            Some(finding.help("Compute the Service's name in one helper."))
        }));
    }
    for workload in graph.workloads.iter().filter(|it| !it.is_job()) {
        if let Some(last) = context.last(workload.object).found().and_then(Workload::of) {
            findings.extend(abandoned_data(workload, &last, &gone));
            findings.extend(lost_account(context, workload, &last));
        }
    }
    findings
}

/// A role of the new chart that may watch the objects of `crd`, as their controller does.
pub fn watcher_of<'a>(context: Context<'a>, crd: &Object) -> Option<&'a Object> {
    context.linted_release()?;
    let spec = &crd.value["spec"];
    let watches = |rule: &Value| {
        rule["apiGroups"].items().contains(&spec["group"])
            && allows(rule, &["watch"], &[spec["names"]["plural"].text()])
    };
    let mut roles = context.input.roles();
    roles.find(|it| it.value["rules"].items().iter().any(watches))
}

/// The first field of `object` that has the name of `service` as a host: in a URL, or with its namespace.
fn address_in(object: &Object, service: &Object) -> Option<FieldPath> {
    let (name, mut found) = (service.name(), None);
    let domain = format!(".{}", service.namespace()?);
    let is_of_name = |it: char| it.is_alphanumeric() || it == '-';
    FieldPath::for_each_scalar(&object.value, &mut |path, value| {
        let text = value.text();
        let is_host = |(at, _): (usize, _)| {
            let (before, after) = (&text[..at], &text[at + name.len()..]);
            after.starts_with(&domain) && !before.ends_with(is_of_name)
                || before.ends_with("//") && !after.starts_with(|it| is_of_name(it) || it == '.')
        };
        if found.is_none() && text.match_indices(name).any(is_host) {
            found = Some(path.clone());
        }
    });
    found
}

/// Reports a workload whose pods no longer find their data: its claim is another or is not mounted, or
/// another folder of it is. The deletion of a claim has a finding of its own.
fn abandoned_data<'a>(
    workload: &Workload<'a>,
    last: &Workload<'a>,
    gone: &[&Object],
) -> Option<Finding> {
    let now = claim_mounts(workload);
    let is_gone = |claim| {
        gone.iter()
            .any(|it| it.kind() == "PersistentVolumeClaim" && it.name() == claim)
    };
    let is_shifted = |claim, then: &Value| {
        let mut same_place = now
            .iter()
            .filter(|it| it.0 == claim && it.1["mountPath"] == then["mountPath"])
            .peekable();
        same_place.peek().is_some()
            && same_place.all(|it| it.1["subPath"].text() != then["subPath"].text())
    };
    let message = claim_mounts(last).into_iter().find_map(|(claim, mount)| {
        if now.iter().all(|it| it.0 != claim) && !is_gone(claim) {
            Some(format!(
                "after this upgrade it no longer mounts the claim {claim}"
            ))
        } else {
            is_shifted(claim, mount)
                .then(|| format!("this upgrade changes the subPath of the claim {claim}"))
        }
    })?;
    let finding = RULE.on(
        workload.object,
        workload.spec_path(),
        message + ", so its pods start without their data",
    );
    Some(finding.help("Keep the claim's name and subPath, or move the data first."))
}

/// Each volume mount or device of a claim, with the name of that claim or of its template.
fn claim_mounts<'a>(workload: &Workload<'a>) -> Vec<(&'a str, &'a Value)> {
    let templates = workload.object.value["spec"]["volumeClaimTemplates"]
        .items()
        .iter();
    let mut claims = Vec::from_iter(templates.map(|it| [&it["metadata"]["name"]; 2]));
    claims.extend(
        workload
            .volumes()
            .iter()
            .map(|it| [&it["name"], &it["persistentVolumeClaim"]["claimName"]]),
    );
    let uses = workload
        .containers()
        .flat_map(|(_, it)| [&it["volumeMounts"], &it["volumeDevices"]]);
    let mounts = uses.flat_map(Fields::items).filter_map(|mount| {
        let [_, claim] = claims
            .iter()
            .find(|[volume, _]| **volume == mount["name"])?;
        Some((claim.non_empty()?, mount))
    });
    mounts.collect()
}

/// Reports a workload whose account the chart used to create, and that now names one which it does not.
fn lost_account<'a>(
    context: Context<'a>,
    workload: &Workload<'a>,
    last: &Workload<'a>,
) -> Option<Finding> {
    let (name, namespace) = (
        workload.account()?,
        context.input.namespace_of(workload.object),
    );
    let before = context.last_manifest(workload.object).found()?;
    let own = before.find("ServiceAccount", namespace, last.account()?)?;
    let is_missing = name != own.name()
        && name != "default"
        && context
            .input
            .find("ServiceAccount", namespace, name)
            .is_none();
    let message =
        format!("it goes from the chart's own {own} to the account {name}, which nothing creates");
    let finding = RULE.on(
        workload.object,
        workload.spec_path().key("serviceAccountName"),
        message,
    );
    is_missing.then(|| finding.help("Create the account, or keep the old one."))
}
