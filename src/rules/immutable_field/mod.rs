pub mod live;

use serde_json::Value;

use super::common::{last_version, second_render};
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::cluster::Seen;
use crate::context::Context;
use crate::history::recreation;
use crate::manifest::{FieldPath, Fields, Object};
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "immutable-field",
    level: Severity::Error,
    summary: "An upgrade changes a field that the API server holds fixed",
    explanation: "\
These cannot change: a workload's selector; a StatefulSet's claim templates, `serviceName` and \
`podManagementPolicy`; a Job's pod template; a binding's `roleRef`; a Secret's type; and the data \
of an immutable Secret or ConfigMap. The upgrade fails after other objects have been updated.

With a cluster or `--previous`, caulk compares them with the last manifest. A cluster or an earlier chart also shows a \
stored version that a CRD drops, a claim that shrinks, and a change to a Service's `clusterIP`, a claim or a \
StorageClass. From a chart alone it reports one that holds the chart's version or a random value, as \
the next upgrade will then fail.

Keep versions out of selectors and claim templates. Make a Job a hook, or put the revision in its \
name. To get past a change, pin the old value, or use `caulk upgrade --recreate`.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Later,
    quotes_value: false,
    check,
};

/// Fields that the server fills in, so that writing or dropping one may change nothing.
const DEFAULTED: [&str; 16] = [
    "apiGroup",
    "apiVersion",
    "defaultMode",
    "dnsPolicy",
    "imagePullPolicy",
    "kind",
    "phase",
    "podManagementPolicy",
    "protocol",
    "schedulerName",
    "serviceAccount",
    "serviceAccountName",
    "terminationGracePeriodSeconds",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "volumeMode",
];
/// The labels in which Helm's starter chart puts its versions.
const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    for object in context.input.objects().filter(|it| !it.is_hook()) {
        findings.extend(live::check(context, object));
        for field in immutable_fields(object) {
            let field = FieldPath::of(field);
            findings.extend(
                changed(context, object, &field).or_else(|| doomed(context, object, &field)),
            );
        }
    }
    findings
}

fn immutable_fields(object: &Object) -> &'static [&'static str] {
    let is_frozen = *object.value.peek(&["immutable"]) == true;
    match (object.group(), object.kind()) {
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") => &["spec.selector"],
        ("apps", "StatefulSet") => &[
            "spec.selector",
            "spec.volumeClaimTemplates",
            "spec.serviceName",
            "spec.podManagementPolicy",
        ],
        ("batch", "Job") if !is_replaced(object) => &["spec.template"],
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => &["roleRef"],
        ("", "Secret") if is_frozen => &["type", "data"],
        ("", "Secret") => &["type"],
        ("", "ConfigMap") if is_frozen => &["data", "binaryData"],
        _ => &[],
    }
}

/// Whether Argo CD or Flux is told to make the Job anew.
fn is_replaced(job: &Object) -> bool {
    let options = job.annotation("argocd.argoproj.io/sync-options");
    job.annotation("argocd.argoproj.io/hook").is_some()
        || job
            .annotation("kustomize.toolkit.fluxcd.io/force")
            .is_some()
        || options.is_some_and(|options| options.contains("Force=true"))
}

/// Reports a field that differs from the last manifest.
fn changed<'a>(context: Context<'a>, object: &'a Object, field: &FieldPath) -> Option<Finding> {
    let last = last_version(context, object)?;
    // The flag counts from the upgrade after the one that sets it.
    if matches!(field.last_key(), Some("data" | "binaryData")) && last.value["immutable"] != true {
        return None;
    }
    let mut changes = differences(field, object, last);
    if changes.is_empty() {
        return None;
    }
    let live = context.live(object);
    match live {
        Seen::Found(live) => changes.retain(|path| differs_at(path, object, live)),
        Seen::Absent | Seen::Pending => return None,
        Seen::Hidden => {}
    }
    let may_be_gone = object.kind() == "Job" && !live.is_known();
    let path = changes.into_iter().next()?;
    let message = format!("this upgrade changes {path}, and {field} is immutable");
    let finding = RULE
        .on(object, path, message)
        .server_says(format!("{field}: Invalid value: field is immutable"));
    let finding = with_way_out(context, object, finding);
    if may_be_gone {
        Some(finding.at_most(Severity::Warning))
    } else {
        Some(finding.causes(Consequence::Refusal))
    }
}

fn with_way_out<'a>(context: Context<'a>, object: &'a Object, finding: Finding) -> Finding {
    if !recreation::is_possible(context, object) {
        return finding
            .help("Keep the old value, or add an object with another name and move the data.");
    }
    let how = match object.kind() {
        "Job" => "runs the Job again",
        _ if recreation::keeps_pods(object) => "replaces the object while its pods go on serving",
        _ => "replaces the object",
    };
    let help = format!("Keep the old value, or use `caulk upgrade --recreate`, which {how}.");
    finding.help(help).cured_by("--recreate")
}

/// The gap that replacing `object` causes, if it does.
pub fn on_recreation<'a>(context: Context<'a>, object: &'a Object) -> Option<Finding> {
    let service = recreation::interrupted_service(context, object)?;
    let message = format!("while it is replaced, {service} has no pod to send calls to");
    let finding = RULE.on(object, FieldPath::default(), message);
    Some(finding.at_most(Severity::Warning).causes(Consequence::Gap))
}

/// The scalars under `field` in which two versions of an object differ.
fn differences(field: &FieldPath, object: &Object, other: &Object) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    if field.read(&object.value) == field.read(&other.value) {
        return paths;
    }
    for version in [object, other] {
        FieldPath::for_each_scalar(field.read(&version.value), &mut |inner, _| {
            let path = field.join(inner);
            if differs_at(&path, object, other) {
                paths.push(path);
            }
        });
    }
    paths
}

fn differs_at(path: &FieldPath, object: &Object, other: &Object) -> bool {
    match (stored_form(path, object), stored_form(path, other)) {
        (Some(ours), Some(theirs)) => ours != theirs,
        (None, None) => false,
        _ => !path.last_key().is_some_and(|key| DEFAULTED.contains(&key)),
    }
}

/// A scalar as text, so that `1` and `"1"` agree. `None` for what the server does not store.
fn stored_form(path: &FieldPath, object: &Object) -> Option<String> {
    let text = match path.read(&object.value) {
        Value::Null | Value::Bool(false) => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    if !text.is_empty() {
        Some(text)
    } else if object.kind() == "Secret" && *path == FieldPath::of("type") {
        Some("Opaque".into())
    } else {
        None
    }
}

/// Reports a field that holds something which the next upgrade will change.
fn doomed(context: Context, object: &Object, field: &FieldPath) -> Option<Finding> {
    if object.kind() == "Secret" || object.kind() == "Job" && is_made_anew(object) {
        return None;
    }
    if let Some(again) = second_render(context) {
        let namespace = context.input.namespace_of(object);
        // An object with a random name is a new one each time.
        let other = again.find(object.kind(), namespace, object.name())?;
        if let Some(path) = differences(field, object, other).into_iter().next() {
            let message = format!("{field} is immutable, and differs at each render");
            return Some(foreseen(context, object, path, message));
        }
    }
    let mut versions = versions(context, object);
    versions.retain(|version| version.contains('.'));
    if versions.iter().any(|version| is_named_for(object, version)) {
        return None;
    }
    let mut first = None;
    FieldPath::for_each_scalar(field.read(&object.value), &mut |inner, value| {
        if first.is_none() && versions.iter().any(|it| holds_version(value.text(), it)) {
            first = Some(field.join(inner));
        }
    });
    let message = format!(
        "{field} is immutable and holds a version of the chart, \
         so the upgrade to the next one fails"
    );
    Some(foreseen(context, object, first?, message))
}

fn foreseen(context: Context, object: &Object, path: FieldPath, message: String) -> Finding {
    let help = match object.kind() {
        "Job" => "Make the Job a hook, or put `.Release.Revision` in its name.",
        _ => "Take that value out, or pin it to what existing releases have.",
    };
    // With a cluster, this is about the upgrade after the one at hand. An image may never change.
    let is_certain = context.operation.chart.is_some()
        && !context.cluster.has_cluster()
        && path.last_key() != Some("image");
    let finding = RULE.on(object, path, message).help(help);
    if is_certain {
        finding
    } else {
        finding.at_most(Severity::Warning)
    }
}

/// Whether a Job deletes itself, or has a revision or a digest in its name.
fn is_made_anew(job: &Object) -> bool {
    let mut words = job.name().split(['-', '.']).skip(1);
    job.value["spec"]["ttlSecondsAfterFinished"].is_number() || words.any(is_number_or_digest)
}

fn is_number_or_digest(word: &str) -> bool {
    let number = word.trim_start_matches(['r', 'v']);
    number.parse::<u64>().is_ok()
        || word.len() >= 5 && word.bytes().all(|it| it.is_ascii_hexdigit())
}

/// The chart's versions. Without the chart, those that the object's own labels tell.
fn versions<'a>(context: Context<'a>, object: &'a Object) -> Vec<&'a str> {
    match &context.operation.chart {
        Some(chart) => chart.versions.iter().map(String::as_str).collect(),
        None if object.labels()["app.kubernetes.io/managed-by"] == "Helm" => {
            let labels = VERSION_LABELS.iter();
            labels
                .filter_map(|key| object.labels()[key].non_empty())
                .collect()
        }
        None => Vec::new(),
    }
}

fn is_named_for(object: &Object, version: &str) -> bool {
    let name = object.name().replace('.', "-");
    name.contains(&version.trim_start_matches('v').replace('.', "-"))
}

/// Whether `text` is the version, or ends with it as a chart label and an image do.
fn holds_version(text: &str, version: &str) -> bool {
    // A label cannot hold the plus sign.
    let (text, version) = (text.replace('+', "_"), version.replace('+', "_"));
    let Some(start) = text.strip_suffix(&version) else {
        return false;
    };
    let start = start.strip_suffix('v').unwrap_or(start);
    start.is_empty() || start.ends_with(['-', ':', '_'])
}
