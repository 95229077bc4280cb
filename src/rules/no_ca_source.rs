use super::common::each_point;
use super::finding::{UNKNOWN_AUTHORITY, restart_command};
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::{CaSource, Context};
use crate::history::bundle::{has_unexpired, live_bundle_stays};
use crate::pki::BundleState;
use crate::trust::TrustPoint;

pub static RULE: Rule = Rule {
    name: "no-ca-source",
    level: Severity::Error,
    summary: "Nothing supplies the CA, or no certificate matches the bundle",
    explanation: "\
No Secret, injection annotation or writer explains where the CA for this bundle comes from, so \
the API server cannot verify the backend. With `failurePolicy: Ignore` the webhook is silently \
skipped.

It is a warning when the source may not be in the input: the backend is in another release, or \
Helm 3 hides the chart's hooks from its post-renderer. It is a note when the bundle holds a CA \
whose certificate comes from outside the input, which caulk can only check in a cluster.

Add an injection annotation, supply the CA with `--ca-file`, or let `--ca generate` make one. If \
a writer exists that caulk cannot see, name it under `trust` in `.caulk.yaml`.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Authority,
    impact: Impact::Now,
    quotes_value: true,
    check: |graph| each_point(graph, report),
};

fn report<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    if !point.is_verified() {
        None
    } else if context.checks_live_objects() {
        live(point)
    } else {
        rendered(context, point)
    }
}

fn live(point: &TrustPoint) -> Option<Finding> {
    if point.bundle.state != BundleState::Absent
        || point.backend.is_url()
        || !point.observations().is_empty()
    {
        return None;
    }
    let finding = if matches!(point.source, CaSource::CertManager | CaSource::Openshift) {
        let message = format!("there is no caBundle, although {}", point.evidence);
        RULE.on_bundle(point, message)
            .help("Check that the injector is running, and read its log.")
    } else {
        let message = "there is no caBundle, and no Secret shows what it should be";
        let restart = restart_command(point);
        let help = format!("If the backend writes the bundle when it starts, run `{restart}`.");
        RULE.on_bundle(point, message).help(help)
    };
    Some(finding.server_says(UNKNOWN_AUTHORITY))
}

fn rendered<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    let has_no_source = matches!(point.source, CaSource::External | CaSource::None);
    if !has_no_source || has_another_finding(context, point) || !point.observations().is_empty() {
        return None;
    }
    if point.source == CaSource::External {
        return Some(unchecked(point, &point.evidence));
    }
    if goes_on_as_it_is(context, point) {
        return Some(unchecked(
            point,
            "it keeps the live CA, whose certificate is in no Secret",
        ));
    }
    let certificates = &point.bundle.intended;
    let problem = if certificates.is_empty() {
        "nothing supplies a CA"
    } else {
        "no serving certificate matches the bundle"
    };
    let finding = if let Some(reason) = blind_spot(context, point) {
        let message = format!("{problem}, as far as caulk can see: {reason}");
        RULE.on_bundle(point, message).at_most(Severity::Warning)
    } else {
        let message = format!("{problem}: there is no Secret, injector or writer for it");
        RULE.on_bundle(point, message)
    };
    Some(
        finding
            .server_says(UNKNOWN_AUTHORITY)
            .showing("in the bundle", certificates)
            .help(
                "Add an injection annotation or a CA, or use `--ca generate`. \
         If a controller writes the bundle, say so under `trust` in .caulk.yaml.",
            ),
    )
}

fn unchecked(point: &TrustPoint, why: &str) -> Finding {
    RULE.on_bundle(point, format!("caulk cannot check this bundle: {why}"))
        .severity(Severity::Note)
        .help("Keep the two in step. `caulk doctor` checks them in a cluster.")
}

fn has_another_finding(context: Context, point: &TrustPoint) -> bool {
    let certificates = &point.bundle.intended;
    matches!(point.bundle.state, BundleState::Invalid(_))
        || point.source == CaSource::None
            && super::broken_injection::is_malformed(point.site.object)
        || !certificates.is_empty() && !has_unexpired(context, certificates)
}

/// Whether the upgrade leaves everything trusted that is trusted today.
fn goes_on_as_it_is<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    let live = point.live_certificates();
    !live.is_empty() && live.iter().all(|ca| point.bundle.certificates.contains(ca))
        || live_bundle_stays(context, point)
}

/// Why a CA source may exist that caulk cannot see.
fn blind_spot(context: Context, point: &TrustPoint) -> Option<&'static str> {
    let backend = &point.backend;
    if backend.workloads.is_empty()
        && !backend.is_url()
        && !super::missing_service::is_misnamed(context, point)
    {
        Some("its backend is not in the input")
    } else if context.operation.hides_hooks {
        Some("Helm 3 hides hooks from a post-renderer")
    } else if !point.live_certificates().is_empty() {
        Some("the live bundle is another one")
    } else if point.bundle.intended.is_empty() {
        None
    } else {
        backend.untraced_source(&point.bundle.intended)
    }
}
