//! The names by which one part of a pod spec refers to another.

use super::RULE;
use crate::manifest::{FieldPath, Fields};
use crate::rules::Finding;
use crate::rules::common::PROBES;
use crate::trust::{Graph, Workload};

/// Reports each mount of a volume, and each probe of a port, that the pod lacks.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let workloads = graph.workloads.iter();
    workloads
        .flat_map(|it| [mounts(it), probes(it)].concat())
        .collect()
}

fn mounts(workload: &Workload) -> Vec<Finding> {
    let claims = workload.object.value["spec"]["volumeClaimTemplates"].items();
    let mut volumes = Vec::from_iter(workload.volumes().iter().map(|it| &it["name"]));
    volumes.extend(claims.iter().map(|it| &it["metadata"]["name"]));
    let mut findings = Vec::new();
    for (path, container) in workload.containers() {
        for (index, mount) in container["volumeMounts"].items().iter().enumerate() {
            if let Some(name) = mount["name"]
                .non_empty()
                .filter(|_| !volumes.contains(&&mount["name"]))
            {
                let path = path.key("volumeMounts").index(index).key("name");
                let finding = RULE.on(
                    workload.object,
                    path,
                    format!("the pod has no volume {name}, so the API server refuses it"),
                );
                findings.push(finding.help("Give the mount and its volume the same name."));
            }
        }
    }
    findings
}

fn probes(workload: &Workload) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (path, container) in workload.containers() {
        let handlers = PROBES.iter().flat_map(|probe| {
            ["httpGet", "tcpSocket"].map(|it| FieldPath::of(probe).key(it).key("port"))
        });
        let mut unknown = handlers.filter_map(|field| {
            let name = field.read(container).non_empty()?;
            let is_known = name.parse::<u16>().is_ok()
                || container["ports"]
                    .items()
                    .iter()
                    .any(|it| it["name"] == name);
            (!is_known).then_some((field, name))
        });
        if let Some((field, name)) = unknown.next() {
            let message =
                format!("the container has no port named {name}, so its probe never succeeds");
            findings.push(
                RULE.on(workload.object, path.join(&field), message)
                    .help("Give its port that name, or probe the number."),
            );
        }
    }
    findings
}
