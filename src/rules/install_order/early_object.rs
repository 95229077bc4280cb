//! Objects that meet the release's own webhook before its backend can run.

use std::collections::HashMap;

use super::RULE;
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Inventory, Object};
use crate::rules::admission::{Request, Webhook};
use crate::rules::common::is_deployed_by_helm;
use crate::rules::stage::{self, Stage};
use crate::rules::{Finding, Severity};
use crate::trust::{Graph, Site, TrustPoint};

/// Bounds the work for one rule of a webhook. A few objects are enough to show the fault.
const MOST_TRIED: usize = 64;
/// The cluster-scoped kinds that charts hold, and that the inventory takes for namespaced ones.
const CLUSTER_KINDS: [&str; 5] = [
    "ClusterIssuer",
    "IngressClass",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
];

/// The creation of an object of the input.
pub(super) struct Creation<'a> {
    pub object: &'a Object,
    pub resource: String,
    pub namespace: Option<&'a str>,
}

/// Reports the objects that a first install sends to its own fail-closed webhook.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let context = graph.context;
    let mut gates = Vec::new();
    for point in &graph.points {
        if let Some(webhook) = Webhook::at(&point.site)
            && webhook.fails_closed()
            && starts_with_its_backend(point)
        {
            gates.push((point, webhook));
        }
    }
    if gates.is_empty() {
        return Vec::new();
    }
    let creations = Creation::all_in(context.input);
    let mut by_resource = HashMap::<&str, Vec<&Creation>>::new();
    for creation in &creations {
        for name in [&creation.resource, "*"] {
            by_resource.entry(name).or_default().push(creation);
        }
    }

    let mut findings = Vec::new();
    for (point, webhook) in gates {
        let rules = webhook.rules().iter();
        for listed in rules.flat_map(|rule| rule["resources"].strings()) {
            let name = listed.strip_suffix("/*").unwrap_or(listed);
            for creation in by_resource.get(name).into_iter().flatten().take(MOST_TRIED) {
                findings.extend(report(context, point, webhook, creation));
            }
        }
    }
    findings
}

/// Whether this is the webhook's first install, and its backend is no earlier hook.
fn starts_with_its_backend(point: &TrustPoint) -> bool {
    let is_new = point.live_bundle().is_none() && !point.live.is_pending();
    let workloads = &point.backend.workloads;
    is_new
        && !workloads.is_empty()
        && workloads
            .iter()
            .all(|workload| workload.object.origin.is_some() && !workload.object.is_hook())
}

fn report(
    context: Context,
    point: &TrustPoint,
    webhook: Webhook,
    creation: &Creation,
) -> Option<Finding> {
    let (object, configuration) = (creation.object, point.site.object);
    if !comes_too_soon(context, object, configuration) {
        return None;
    }
    let request = Request {
        api_version: object.api_version(),
        resource: &creation.resource,
        operations: &["CREATE"],
        namespace: creation.namespace,
        labels: object.labels(),
    };
    webhook.catches(&request, context)?;
    let mut message = format!(
        "at the first install, this object meets the fail-closed {configuration} \
         before its backend can run"
    );
    let mut severity = RULE.level;
    if webhook.is_conditional() {
        message += ", unless matchConditions exempt it";
        severity = Severity::Note;
    }
    let help = if configuration.is_hook() {
        "Make the configuration an ordinary object, or exempt the release's own objects."
    } else if is_deployed_by_helm(context, configuration) {
        "Make it a post-install hook and pass --wait, move it to another release, or exempt it."
    } else {
        "Apply it once the backend is ready, or exempt it."
    };
    let finding = RULE
        .on(object, FieldPath::of("kind"), message)
        .server_says("Internal error occurred: failed calling webhook");
    Some(finding.severity(severity).help(help))
}

/// Whether `object` is created after the configuration, with no wait for the backend between.
fn comes_too_soon(context: Context, object: &Object, configuration: &Object) -> bool {
    // Argo CD waits until each wave is healthy.
    if sync_wave(object) > sync_wave(configuration) {
        return false;
    }
    match (Stage::at_install(configuration), Stage::at_install(object)) {
        (Some(Stage::Release), Some(Stage::Release)) => {
            if is_deployed_by_helm(context, configuration) {
                !stage::precedes_webhooks(object)
            } else {
                follows_in_one_file(object, configuration)
            }
        }
        (Some(gate @ Stage::Before(_)), Some(stage)) => gate < stage && stage <= Stage::Release,
        _ => false,
    }
}

fn sync_wave(object: &Object) -> i64 {
    let written = object.annotation("argocd.argoproj.io/sync-wave");
    written.unwrap_or_default().parse().unwrap_or(0)
}

fn follows_in_one_file(object: &Object, earlier: &Object) -> bool {
    match (&object.origin, &earlier.origin) {
        (Some(ours), Some(theirs)) => ours.file == theirs.file && ours > theirs,
        _ => false,
    }
}

impl<'a> Creation<'a> {
    /// Webhook configurations never meet a webhook. The kinds that come last are listed first.
    pub fn all_in(input: &'a Inventory) -> Vec<Self> {
        let mut definitions = HashMap::new();
        for definition in input.of_kind("CustomResourceDefinition") {
            let spec = &definition.value["spec"];
            definitions.insert((spec["group"].text(), spec["names"]["kind"].text()), spec);
        }
        let mut creations = Vec::new();
        for object in input.objects() {
            if object.group() == "admissionregistration.k8s.io" || Site::can_be_in(object) {
                continue;
            }
            let (resource, is_cluster_scoped) =
                match definitions.get(&(object.group(), object.kind())) {
                    Some(spec) => (
                        spec["names"]["plural"].text().to_owned(),
                        spec["scope"] == "Cluster",
                    ),
                    None => (
                        plural(object.kind()),
                        CLUSTER_KINDS.contains(&object.kind()),
                    ),
                };
            let namespace = if is_cluster_scoped {
                None
            } else {
                input.namespace_of(object)
            };
            creations.push(Self {
                object,
                resource,
                namespace,
            });
        }
        creations.sort_by_key(|creation| stage::precedes_webhooks(creation.object));
        creations
    }
}

/// The usual plural of a kind whose definition is not in the input.
fn plural(kind: &str) -> String {
    let singular = kind.to_ascii_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if singular.ends_with(['s', 'x']) => format!("{singular}es"),
        _ => format!("{singular}s"),
    }
}
