use std::collections::HashMap;

use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use super::{apply_conflict, immutable_field, stale_crd};
use crate::apply::guard;
use crate::cluster::{DryRunResult, Refusal};
use crate::context::Context;
use crate::history::bundle::field_of;
use crate::manifest::{FieldPath, Fields, Object};
use crate::pki::{BundleState, decode_base64};
use crate::trust::{Graph, TrustPoint, bundle_of};

pub static RULE: Rule = Rule {
    name: "refused-upgrade",
    level: Severity::Error,
    summary: "Helm or the API server will refuse the upgrade",
    explanation: "\
This covers each refusal that no other rule explains: a chart that fails to render, flags that \
Helm does not take together, an API that is no longer served, a `caBundle` or a Secret's value \
that the API server rejects, and whatever its dry run \
turns down, such as an object that breaks an admission policy.

This rule needs an upgrade: one that is planned, or that lint plays.",
    needs: Needs::Forecast,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: false,
    check,
};

/// The way out when a stored manifest uses an API that has been removed.
pub const UNSERVED_API_HELP: &str = "Helm must be able to read the last manifest: serve that API \
    again, or rewrite the record with the mapkubeapis plugin.";

/// A refusal that is about no one object.
pub fn because(message: impl Into<String>) -> Finding {
    RULE.finding(message).causes(Consequence::Refusal)
}

fn check(graph: &Graph) -> Vec<Finding> {
    let context = graph.context;
    let mut findings = Vec::from_iter(on_flags(context));
    let member = context.input.objects().next();
    let last = member.and_then(|member| context.last_manifest(member).found());
    // Helm reads the last manifest as well as the new one.
    for manifest in [Some(context.input), last].into_iter().flatten() {
        let mut objects = manifest.objects().filter(|object| !object.is_hook());
        if let Some(object) = objects.find(|object| context.cluster.lacks_api_of(object)) {
            let message = format!(
                "the cluster does not serve {} for {object}",
                object.api_version()
            );
            findings.push(because(message).help(UNSERVED_API_HELP));
        }
    }
    for secret in context.input.of_kind("Secret") {
        let mut entries = secret.value["data"].entries();
        if let Some((key, _)) = entries.find(|(_, it)| it.as_str().is_some_and(is_not_base64))
            && secret.group().is_empty()
            && context.is_applied(secret)
        {
            let message = format!("{key} is not base64");
            let finding = RULE.on(secret, FieldPath::of("data").key(key), message);
            let finding = finding.help("Encode it with `b64enc`, or move it to `stringData`.");
            findings.push(finding.causes(Consequence::Refusal));
        }
    }
    for point in &graph.points {
        if context.is_applied(point.site.object)
            && let Some(message) = on_bundle(context, point)
        {
            findings.push(RULE.on_bundle(point, message).causes(Consequence::Refusal));
        }
    }
    findings
}

fn is_not_base64(text: &str) -> bool {
    decode_base64(text.as_bytes()).is_none()
}

/// Helm 4 checks these only when it updates objects, which its own dry run never does.
fn on_flags(context: Context) -> Option<Finding> {
    let operation = context.operation;
    let (message, help) = match operation.server_side? {
        true if operation.replaces => (
            "Helm cannot use server-side apply and --force-replace together",
            "Add --server-side=false, or use --force-conflicts instead.",
        ),
        false if operation.forces_conflicts => (
            "Helm takes --force-conflicts only with server-side apply",
            "Add --server-side=true, or drop the flag.",
        ),
        _ => return None,
    };
    let mut objects = context.input.objects().filter(|object| !object.is_hook());
    let updates = objects
        .any(|it| context.live(it).found().is_some() || context.release(it).found().is_some());
    updates.then(|| because(message).help(help))
}

/// Why the API server will not take the bundle that Helm leaves.
fn on_bundle<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<&'static str> {
    let field = field_of(context, &point.site);
    let value = field.state().value_after(field.rendered);
    let value = value.filter(|value| !value.is_null() && *value != "")?;
    if !value.is_string() || is_not_base64(value.text()) {
        return Some("caBundle is not base64");
    }
    if point.site.is_insecure() {
        return Some("a caBundle is not allowed together with insecureSkipTLSVerify");
    }
    let spoils_a_crd = point.site.object.kind() == "CustomResourceDefinition"
        && !point.live_certificates().is_empty()
        && bundle_of(Some(value)).state != BundleState::Pem
        && !guard::protects(context, field.live_object()?, &field.path, value.text());
    spoils_a_crd.then_some("a CRD's valid caBundle may not be replaced by an invalid one")
}

/// The `findings` of all rules, with each refusal reported once, by the rule that explains it best,
/// and with the API server's dry runs outranking the model.
pub(super) fn reconciled(context: Context, findings: Vec<Finding>) -> Vec<Finding> {
    if !RULE.runs_in(context) {
        return findings;
    }
    let (mut reconciled, mut refusals) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for finding in findings {
        match (finding.consequence, finding.origin.clone()) {
            (Some(Consequence::Refusal), Some(at)) => refusals.entry(at).or_default().push(finding),
            _ => reconciled.push(finding),
        }
    }
    for object in context.input.objects() {
        let foreseen = object.origin.as_ref().and_then(|at| refusals.remove(at));
        let mut foreseen = foreseen.unwrap_or_default();
        if foreseen.iter().any(|it| it.rule.name != RULE.name) {
            foreseen.retain(|it| it.rule.name != RULE.name);
        }
        match context.dry_run(object) {
            Some(DryRunResult::Accepted(_)) => continue,
            Some(DryRunResult::Refused(causes)) => {
                let new = causes.iter().filter(|it| !is_foreseen(it, &foreseen));
                reconciled.extend(new.map(|cause| of_dry_run(context, object, cause)));
            }
            _ => {}
        }
        reconciled.extend(foreseen);
    }
    reconciled
}

fn is_foreseen(cause: &Refusal, findings: &[Finding]) -> bool {
    let field = cause.field.split('[').next().unwrap_or_default();
    findings.iter().any(|finding| {
        let words = finding.api_server_error.as_deref().unwrap_or_default();
        cause.concerns(&finding.path) || words.starts_with(&format!("{field}:"))
    })
}

fn of_dry_run<'a>(context: Context<'a>, object: &'a Object, cause: &Refusal) -> Finding {
    let words = format!("{}: {}", cause.field, cause.words);
    let (path, words) = (cause.path_in(object), words.trim_start_matches(": "));
    let finding = match &cause.owner {
        Some(owner) => apply_conflict::report(object, path, owner),
        None if cause.is_immutability() && path != FieldPath::default() => {
            immutable_field::live::report(context, object, path, &cause.field)
        }
        None => stale_crd::blamed(
            context,
            object,
            RULE.on(object, path, format!("the API server refuses it: {words}")),
        ),
    };
    finding.server_says(words).causes(Consequence::Refusal)
}
