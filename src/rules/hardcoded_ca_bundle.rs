use super::common::{each_point, unless_guarded, unless_live_bundle_is_kept};
use super::finding::{REMOVAL_WARNING, UNKNOWN_AUTHORITY, date};
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::history::bundle::{field_of, has_unexpired, is_writer_idle};
use crate::history::edits::Recorded;
use crate::history::{ChartChange, Comparison};
use crate::manifest::shell_word;
use crate::pki::{Bundle, BundleState};
use crate::trust::{Graph, TrustPoint, injection};

pub static RULE: Rule = Rule {
    name: "hardcoded-ca-bundle",
    level: Severity::Error,
    summary: "A manifest holds a certificate in a bundle that something else writes at run time",
    explanation: "\
An injector, a Job or a controller sets this bundle once the object exists. The manifest also \
holds a certificate, so each `helm upgrade` puts that one back and calls fail until the writer \
runs again. Under server-side apply the upgrade stops with a conflict instead.

Delete the field from the chart. Helm deletes a live field that has left the manifest, so send \
the next upgrade of each existing release through caulk, which keeps the live value.

It is a warning, and nothing is removed, when a writer is only suspected: an annotation names \
nothing that caulk can find, or the backend may patch the object but could also get its \
certificate in another way.

In a cluster, this rule reads the manifest that Helm has stored. It never reports a live value.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Authority,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    if graph.context.checks_live_objects() {
        each_point(graph, stored)
    } else {
        each_point(graph, |context, point| {
            Some(unless_live_bundle_is_kept(
                context,
                point,
                rendered(context, point)?,
            ))
        })
    }
}

fn rendered<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    if point.bundle.state != BundleState::Pem || point.verifies_serving() {
        return None;
    }
    let help = format!("Delete caBundle and leave it to the writer. {REMOVAL_WARNING}");
    let certain = |evidence: &str| {
        Some(report(context, point, &point.bundle, "the manifest", evidence).help(help))
    };
    if !point.live_certificates().is_empty() {
        return certain(&lost_writing(context, point)?);
    }
    if !point.source.is_writer() || is_writer_idle(context, point) {
        return None;
    }
    if point.has_confirmed_writer() || !has_unexpired(context, &point.bundle.certificates) {
        return certain(&point.evidence);
    }
    let message = format!(
        "the manifest hard-codes a CA, and something may set another at run time ({})",
        point.evidence
    );
    let finding = RULE
        .on_bundle(point, message)
        .at_most(Severity::Warning)
        .showing("in the manifest", &point.bundle.certificates);
    Some(finding.help(
        "If it does, delete caBundle. If the backend's certificate comes from this CA, leave it. \
         Either way, `trust` in .caulk.yaml can say so.",
    ))
}

/// Who wrote the live bundle, if this upgrade would lose a CA of theirs without meaning to.
fn lost_writing<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<String> {
    let field = field_of(context, &point.site);
    let comparison = Comparison::of(&field, field.rendered);
    // Lint has seen the chart do without a CA of its own, under the same injector.
    let is_needless = context.linted_release().is_some()
        && injection::requested(field.object).is_some()
        && field.stored().is_absent();
    let is_meant =
        comparison.chart == ChartChange::Changed && !point.has_confirmed_writer() && !is_needless;
    let keeps_all = point
        .live_certificates()
        .iter()
        .all(|live| live.is_expired(context.now) || point.bundle.certificates.contains(live));
    // caulk has been through this manifest, and has dropped only what has retired.
    let is_decided = matches!(field.record_on(Some(field.object)), Recorded::Field(_));
    if !comparison.is_written || is_meant || keeps_all || is_decided || field.keeps_live_value() {
        return None;
    }
    Some(match field.live.other_owner() {
        _ if point.source.is_writer() => point.evidence.clone(),
        Some(owner) => format!("the field manager {:?} owns the live bundle", owner.name),
        None => "the live bundle is not the one that the chart deployed".to_owned(),
    })
}

fn stored<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    if !point.source.is_writer() {
        return None;
    }
    let field = point.last_field().found()?;
    let stored = Bundle::decode(field.as_str()?);
    // When Helm's value is the live one, it either works or is reported as a mismatch.
    if stored.state != BundleState::Pem || point.site.bundle_field() == Some(field) {
        return None;
    }
    let (namespace, release) = context.release_name(point.site.object)?;
    let help = format!(
        "Run `caulk disown {} -n {}` so that a rollback leaves the bundle alone, and upgrade \
         through caulk.",
        shell_word(release),
        shell_word(namespace)
    );
    let holder = format!("the stored manifest of the release {release}");
    let finding = report(context, point, &stored, &holder, &point.evidence).help(help);
    Some(unless_guarded(context, point, field.as_str()?, finding))
}

fn report(
    context: Context,
    point: &TrustPoint,
    bundle: &Bundle,
    holder: &str,
    evidence: &str,
) -> Finding {
    let expired = match bundle.certificates.iter().map(|it| it.not_after).max() {
        Some(expiry) if expiry < context.now => format!(" that expired on {}", date(expiry)),
        _ => String::new(),
    };
    let message = format!(
        "{holder} hard-codes a CA{expired}, and an upgrade will put it over the one set at run \
         time ({evidence})"
    );
    RULE.on_bundle(point, message)
        .server_says(UNKNOWN_AUTHORITY)
        .showing("in the manifest", &bundle.certificates)
}
