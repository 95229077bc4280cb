use super::finding::{REMOVAL_WARNING, UNKNOWN_AUTHORITY, date};
use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::pki::{Bundle, BundleState};
use crate::trust::{Context, Graph, TrustPoint};

pub static RULE: Rule = Rule {
    name: "hardcoded-ca-bundle",
    level: Severity::Error,
    summary: "A manifest holds a certificate in a bundle that something else writes at run time",
    explanation: "\
An injector, a Job or a controller sets this bundle once the object exists. The manifest also holds a certificate, \
so each `helm upgrade` puts that one back and calls fail until the writer runs again. Under server-side apply the \
upgrade stops with a conflict instead.

Delete the field from the chart. Helm deletes a live field that has left the manifest, so send the next upgrade of \
each existing release through caulk, which keeps the live value.

In a cluster, this rule reads the manifest that Helm has stored. It never reports a live value.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::Authority,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let context = graph.context;
    let written = graph.points.iter().filter(|point| point.source.is_writer());
    written
        .filter_map(|point| {
            if context.checks_live_objects() {
                stored(context, point)
            } else {
                rendered(context, point)
            }
        })
        .collect()
}

fn rendered(context: Context, point: &TrustPoint) -> Option<Finding> {
    if point.bundle.state != BundleState::Pem || point.is_live_value() || point.verifies_serving() {
        return None;
    }
    let help = format!("Delete caBundle and leave it to the writer. {REMOVAL_WARNING}");
    Some(report(context, point, &point.bundle, "the manifest").help(help))
}

fn stored<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    let field = point.last_field().found()?;
    let stored = Bundle::decode(field.as_str()?);
    // When Helm's value is the live one, it either works or is reported as a mismatch.
    if stored.state != BundleState::Pem || point.site.bundle_field() == Some(field) {
        return None;
    }
    let (namespace, release) = context.release_name(point.site.object)?;
    let help = format!(
        "Run `caulk disown {release} -n {namespace}` so that a rollback leaves the bundle alone, \
             and upgrade through caulk."
    );
    Some(
        report(
            context,
            point,
            &stored,
            &format!("the stored manifest of the release {release}"),
        )
        .help(help),
    )
}

fn report(context: Context, point: &TrustPoint, bundle: &Bundle, holder: &str) -> Finding {
    let expiry = bundle
        .certificates
        .iter()
        .map(|certificate| certificate.not_after)
        .max()
        .filter(|&last| last < context.now);
    let expired = expiry
        .map(|expiry| format!(" that expired on {}", date(expiry)))
        .unwrap_or_default();
    let message = format!(
        "{holder} hard-codes a CA{expired}, and an upgrade will put it over the one set at run time ({})",
        point.evidence
    );
    RULE.on_bundle(point, message)
        .server_says(UNKNOWN_AUTHORITY)
        .showing("in the manifest", &bundle.certificates)
}
