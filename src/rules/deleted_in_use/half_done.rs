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
use crate::trust::{Graph, Workload};

/// Reports the deleted Services that are still called, and the claims that are no longer mounted.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    if context.linted_release().is_none() {
        return findings;
    }
    for service in deleted(context).iter().filter(|it| it.kind() == "Service") {
        let workloads = graph.workloads.iter().map(|it| it.object);
        let mut callers = workloads.chain(context.input.of_kind("ConfigMap"));
        findings.extend(callers.find_map(|caller| {
            let message = format!("this upgrade deletes {service}, whose address it still holds");
            let finding = RULE.on(caller, address_in(caller, service)?, message);
            Some(finding.help("Compute the Service's name in one helper."))
        }));
    }
    findings.extend(
        graph
            .workloads
            .iter()
            .filter_map(|it| unmounted_claim(context, it)),
    );
    findings
}

/// A role of the new chart that may watch the objects of `crd`, as their controller does.
pub fn watcher_of<'a>(context: Context<'a>, crd: &Object) -> Option<&'a Object> {
    let (spec, _) = (&crd.value["spec"], context.linted_release()?);
    let watches = |rule: &Value| {
        rule["apiGroups"].items().contains(&spec["group"])
            && rule["resources"].items().contains(&spec["names"]["plural"])
            && rule["verbs"]
                .strings()
                .any(|it| matches!(it, "watch" | "*"))
    };
    let mut roles = context
        .input
        .of_kind("ClusterRole")
        .chain(context.input.of_kind("Role"));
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

fn unmounted_claim<'a>(context: Context<'a>, set: &Workload<'a>) -> Option<Finding> {
    let (path, last) = (
        FieldPath::of("spec.volumeClaimTemplates"),
        context.last(set.object).found()?,
    );
    let (claims, last) = (path.read(&set.object.value).items(), Workload::of(last)?);
    let index = claims
        .iter()
        .position(|it| mounts(&last, it) && !mounts(set, it))?;
    let name = claims[index]["metadata"]["name"].text();
    let message = format!(
        "after this upgrade no container mounts the claim {name}, so the pods start without its data"
    );
    let finding = RULE.on(set.object, path.index(index), message);
    Some(finding.help("Give the volume mount the name of the claim template."))
}

fn mounts(workload: &Workload, claim: &Value) -> bool {
    let uses = workload
        .containers()
        .flat_map(|(_, it)| [&it["volumeMounts"], &it["volumeDevices"]]);
    uses.flat_map(Fields::items)
        .any(|it| it["name"] == claim["metadata"]["name"])
}
