use super::finding::{UNKNOWN_AUTHORITY, restart_command};
use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::pki::BundleState;
use crate::trust::{CaSource, Context, Graph, TrustPoint};

pub static RULE: Rule = Rule {
    name: "no-ca-source",
    level: Severity::Error,
    summary: "Nothing supplies the CA, or no certificate matches the bundle",
    explanation: "\
No Secret, injection annotation or writer explains where this trust point gets its CA, so the API server cannot \
verify the backend. With `failurePolicy: Ignore` the webhook is silently skipped.

It is a warning when the answer may be out of sight: the backend is in another release, or Helm 3 hides the \
chart's hooks from its post-renderer. It is a note when the bundle holds a CA whose certificate comes from outside \
the input, which caulk can only check in a cluster.

Add an injection annotation, supply the CA with `--ca-file`, or let `--ca generate` make one. If a writer exists \
that caulk cannot see, name it under `trust` in `.caulk.yaml`.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::Authority,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let context = graph.context;
    graph
        .points
        .iter()
        .filter_map(|point| {
            if context.checks_live_objects() {
                live(point)
            } else {
                rendered(context, point)
            }
        })
        .collect()
}

fn live(point: &TrustPoint) -> Option<Finding> {
    let needs_bundle = !point.backend.is_url() && !point.site.is_insecure();
    if point.bundle.state != BundleState::Absent
        || !needs_bundle
        || !point.observations().is_empty()
    {
        return None;
    }
    let finding = match point.source {
        CaSource::CertManager | CaSource::Openshift => RULE
            .on_bundle(
                point,
                format!("there is no caBundle, although {}", point.evidence),
            )
            .help("Check that the injector is running, and read its log."),
        _ => RULE
            .on_bundle(
                point,
                "there is no caBundle, and no Secret shows what it should be",
            )
            .help(format!(
                "If the backend writes the bundle when it starts, run `{}`.",
                restart_command(point)
            )),
    };
    Some(finding.server_says(UNKNOWN_AUTHORITY))
}

fn rendered(context: Context, point: &TrustPoint) -> Option<Finding> {
    let certificates = &point.bundle.intended;
    let has_another_finding = matches!(point.bundle.state, BundleState::Invalid(_))
        || point.source == CaSource::None
            && super::broken_injection::is_malformed(point.site.object)
        || !certificates.is_empty()
            && certificates
                .iter()
                .all(|certificate| certificate.is_expired(context.now));
    if !matches!(point.source, CaSource::External | CaSource::None)
        || has_another_finding
        || !point.observations().is_empty()
    {
        return None;
    }
    if point.source == CaSource::External {
        let finding = RULE.on_bundle(
            point,
            format!("caulk cannot check this bundle: {}", point.evidence),
        );
        return Some(
            finding
                .severity(Severity::Note)
                .help("Keep the two in step. `caulk doctor` checks them in a cluster."),
        );
    }
    let problem = if certificates.is_empty() {
        "nothing supplies a CA"
    } else {
        "no serving certificate matches the bundle"
    };
    let blind_spot = if point.backend.workloads.is_empty()
        && !point.backend.is_url()
        && !super::missing_service::is_misnamed(context, point)
    {
        Some("its backend is not in the input")
    } else if context.operation.hides_hooks {
        Some("Helm 3 hides hooks from a post-renderer")
    } else if !point.live_certificates().is_empty() {
        Some("the live bundle was set by hand")
    } else {
        point
            .backend
            .untraced_source(certificates)
            .filter(|_| !certificates.is_empty())
    };
    let help = "Add an injection annotation or a CA, or use `--ca generate`. \
         If a controller writes the bundle, say so under `trust` in .caulk.yaml.";
    let finding = match blind_spot {
        Some(reason) => RULE
            .on_bundle(
                point,
                format!("{problem}, as far as caulk can see: {reason}"),
            )
            .at_most(Severity::Warning),
        None => RULE.on_bundle(
            point,
            format!("{problem}: there is no Secret, injector or writer for it"),
        ),
    };
    Some(
        finding
            .server_says(UNKNOWN_AUTHORITY)
            .showing("in the bundle", certificates)
            .help(help),
    )
}
