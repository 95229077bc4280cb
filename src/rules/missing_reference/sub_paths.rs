//! The keys of Secrets and ConfigMaps that pods mount one by one, with `subPath`.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{RULE, keys_of};
use crate::history::references::references;
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::Finding;
use crate::trust::Graph;

/// How the pods of a chart use one Secret or ConfigMap.
#[derive(Default)]
struct Uses<'a> {
    /// Each `subPath`, with the object and the field that hold it.
    picks: Vec<(&'a str, &'a Object, FieldPath)>,
    /// The keys that variables and `items` name.
    keys: HashSet<&'a str>,
    is_read_whole: bool,
}

/// Reports a `subPath` that names no key, beside a key that nothing reads. On its own it may stand for
/// a feature that is off: the kubelet mounts an empty folder, and the pod starts.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    for ((kind, namespace, name), uses) in uses_by_holder(graph) {
        let Some(holder) = graph.context.input.find(kind, namespace, name) else {
            continue;
        };
        let is_read =
            |key: &&str| uses.keys.contains(key) || uses.picks.iter().any(|it| it.0 == *key);
        let unread = keys_of(holder).find(|key| !is_read(key));
        let Some(unread) = unread.filter(|_| !uses.is_read_whole) else {
            continue;
        };
        for (key, user, path) in &uses.picks {
            if !keys_of(holder).any(|it| it == *key) {
                let message = format!(
                    "{holder} has no key {key}, so the pod gets an empty folder in its place"
                );
                let finding = RULE.on(user, path.clone(), message);
                findings.push(finding.help(format!("Did you mean {unread}, which nothing reads?")));
            }
        }
    }
    findings
}

/// By kind, namespace and name.
type UsesByHolder<'a> = BTreeMap<(&'a str, Option<&'a str>, &'a str), Uses<'a>>;

fn uses_by_holder<'a>(graph: &Graph<'a>) -> UsesByHolder<'a> {
    let mut all = UsesByHolder::new();
    for workload in &graph.workloads {
        let (user, namespace) = (
            workload.object,
            graph.context.input.namespace_of(workload.object),
        );
        for need in references(user) {
            let uses = all.entry((need.kind, namespace, need.name)).or_default();
            uses.keys.extend(need.key);
            uses.is_read_whole |= ["/envFrom/", "/projected/"]
                .iter()
                .any(|it| need.path.pointer().contains(it));
        }
        for (container, value) in workload.containers() {
            for (index, mount) in value["volumeMounts"].items().iter().enumerate() {
                let mut volumes = workload.volumes().iter();
                let Some((kind, name)) = volumes
                    .find(|it| it["name"] == mount["name"])
                    .and_then(whole_source)
                else {
                    continue;
                };
                let uses = all.entry((kind, namespace, name)).or_default();
                let path = container.key("volumeMounts").index(index).key("subPath");
                match mount["subPath"].non_empty() {
                    Some(key) => uses.picks.push((key, user, path)),
                    None => uses.is_read_whole = true,
                }
            }
        }
    }
    all
}

/// The kind and name of what `volume` shows, if it shows each key under its own name.
fn whole_source(volume: &Value) -> Option<(&'static str, &str)> {
    let sources = [
        ("ConfigMap", "configMap", "name"),
        ("Secret", "secret", "secretName"),
    ];
    sources.into_iter().find_map(|(kind, source, name)| {
        let name = volume[source][name].non_empty()?;
        volume[source]["items"]
            .items()
            .is_empty()
            .then_some((kind, name))
    })
}
