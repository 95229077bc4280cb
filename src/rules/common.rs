//! Questions and phrases that several rules share.

use std::collections::HashSet;

use serde_json::Value;

use super::{Finding, Severity};
use crate::apply::guard;
use crate::context::{Context, Mode};
use crate::manifest::{FieldPath, Fields, Inventory, Object, shell_word};
use crate::trust::{Graph, LiveBundle, Site, TlsSecret, TrustPoint, Workload};

/// Bounds a search for the object that was meant. An input with more of one kind is many releases,
/// where a similar name proves nothing.
pub const MOST_COMPARED: usize = 200;
pub const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];
pub const PROBE_HANDLERS: [&str; 4] = ["exec", "httpGet", "tcpSocket", "grpc"];
pub const EXPIRED: &str = "x509: certificate has expired or is not yet valid";

/// The findings of a check that looks at one trust point at a time.
pub fn each_point<'a>(
    graph: &Graph<'a>,
    check: impl Fn(Context<'a>, &TrustPoint<'a>) -> Option<Finding>,
) -> Vec<Finding> {
    let points = graph.points.iter();
    points.filter_map(|it| check(graph.context, it)).collect()
}

/// The trust points whose backend must work.
pub fn called_points<'g, 'a>(graph: &'g Graph<'a>) -> impl Iterator<Item = &'g TrustPoint<'a>> {
    graph.points.iter().filter(|point| point.is_called())
}

/// Lowers a finding on a conversion webhook that nothing calls until its CRD gains a version.
pub fn unless_dormant(point: &TrustPoint, mut finding: Finding) -> Finding {
    if !point.site.is_ever_called() {
        finding.message += ", which will matter once the CRD has a second version";
        finding.severity = Severity::Note;
    }
    finding
}

/// Whether Helm will apply the input, by its own account or by the marks on `object`.
pub fn is_deployed_by_helm(context: Context, object: &Object) -> bool {
    let operation = context.operation;
    operation.chart.is_some()
        || operation.lookups.is_some()
        || operation.release.is_some()
        || object.is_hook()
        || object.labels()["app.kubernetes.io/managed-by"] == "Helm"
}

/// Whether to read the live version of `object`. A post-renderer reads only the objects that it
/// has other reasons to read.
pub fn is_worth_a_request(context: Context, object: &Object) -> bool {
    context.mode == Mode::Forecast
        || context.operation.chart.is_some()
        || Site::can_be_in(object)
        || Workload::of(object).is_some()
}

/// The last manifest's version of an object, if that takes no request beyond one for the record.
pub fn last_version<'a>(context: Context<'a>, object: &'a Object) -> Option<&'a Object> {
    let is_at_hand = context.previous.is_some() || context.operation.release.is_some();
    if !is_at_hand || object.is_hook() {
        return None;
    }
    context.last(object).found()
}

/// The chart's second render, which shows what differs each time.
pub fn second_render(context: Context<'_>) -> Option<&Inventory> {
    let chart = context.operation.chart.as_ref()?;
    chart.second_render.as_deref()
}

/// Whether the second render holds the same data in `secret`, as it does when `lookup` keeps that.
/// `None` without one.
pub fn is_rendered_again(context: Context, secret: &Object) -> Option<bool> {
    let again =
        second_render(context)?.find("Secret", context.input.namespace_of(secret), secret.name());
    let now = TlsSecret::read(secret);
    // A chart that looks a Secret up may leave it out, and have Helm keep it.
    Some(again.map(TlsSecret::read).is_none_or(|again| {
        now.entries
            .iter()
            .all(|it| now.bytes_of(it.key) == again.bytes_of(it.key))
    }))
}

/// Whether the chart's upgrade renders the CA that a writer has set, in place of its own bundle.
fn looks_up_bundle(context: Context, point: &TrustPoint) -> bool {
    let object = point.site.object;
    let again = second_render(context).and_then(|it| it.find(object.kind(), None, object.name()));
    let bundle = again
        .and_then(|it| point.site.counterpart(it))
        .map(|it| it.bundle().certificates);
    let is_writers = |ca| !point.bundle.certificates.contains(ca) && !context.is_fresh(ca);
    bundle
        .as_ref()
        .is_some_and(|all| all.iter().any(is_writers))
}

/// Lowers a finding on a bundle that the chart keeps with `lookup`.
pub fn unless_live_bundle_is_kept(
    context: Context,
    point: &TrustPoint,
    mut finding: Finding,
) -> Finding {
    if looks_up_bundle(context, point) {
        finding.message = "caBundle is the live one only where `lookup` finds it".into();
        finding = finding
            .severity(Severity::Note)
            .help("That holds under Helm and Flux, but not under Argo CD.");
    }
    unless_guarded(
        context,
        point,
        point.site.bundle_field().map_or("", Fields::text),
        finding,
    )
}

/// Makes a note of a `finding` that a deployer will put `bundle` over the live one, if the guard will
/// not let it. A render still repairs the field, since the guard may be deleted.
pub fn unless_guarded(
    context: Context,
    point: &TrustPoint,
    bundle: &str,
    finding: Finding,
) -> Finding {
    let is_kept = |live: &LiveBundle| {
        guard::protects(context, live.site.object, &live.site.bundle_path(), bundle)
    };
    let is_repairing = context.operation.is_render && context.mode != Mode::Forecast;
    if is_repairing || point.site.object.is_hook() || !point.live_bundle().is_some_and(is_kept) {
        return finding;
    }
    finding
        .at_most(Severity::Note)
        .help("`caulk guard` keeps the live CA in this cluster.")
}

/// Whether a `keep` entry of the configuration names this field.
pub fn is_kept(context: Context, object: &Object, field: &FieldPath) -> bool {
    let mut entries = context.kept_fields.iter();
    entries.any(|kept| kept.field == *field && kept.object.is_match(object.to_string()))
}

/// Leaves one of the findings that several trust points have led to.
pub fn without_repeats(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.key()));
    findings
}

/// `kubectl [-n NAMESPACE] VERB KIND/NAME`, for pasting.
pub fn kubectl(context: Context, verb: &str, object: &Object) -> String {
    let target = format!("{}/{}", object.kind().to_lowercase(), object.name());
    let target = shell_word(&target);
    match context.input.namespace_of(object) {
        Some(namespace) => format!("kubectl -n {} {verb} {target}", shell_word(namespace)),
        None => format!("kubectl {verb} {target}"),
    }
}

/// `a`, `a and b`, or `a, b and c`.
pub fn listed(items: &[&str]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}

/// Whether one name may be a slip for the other: it extends that, or differs in its last word.
pub fn is_similar(one: &str, other: &str) -> bool {
    let [stem, other_stem] = [one, other].map(|it| it.rsplit_once('-').map_or(it, |it| it.0));
    one.starts_with(other) || other.starts_with(one) || stem == other_stem
}

/// Whether an RBAC `rule` allows one of `verbs` on one of `resources`, as it names them.
pub fn allows(rule: &Value, verbs: &[&str], resources: &[&str]) -> bool {
    let mut allowed = rule["verbs"].strings();
    rule["resources"]
        .strings()
        .any(|it| resources.contains(&it))
        && allowed.any(|it| it == "*" || verbs.contains(&it))
}
