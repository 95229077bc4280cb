use super::common::{each_point, unless_live_bundle_is_kept};
use super::finding::{REMOVAL_WARNING, UNKNOWN_AUTHORITY, UNPARSABLE_BUNDLE, restart_command};
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::{CaSource, Context};
use crate::history::bundle::live_bundle_stays;
use crate::manifest::Fields;
use crate::pki::{Bundle, BundleState};
use crate::trust::TrustPoint;

pub static RULE: Rule = Rule {
    name: "placeholder-ca-bundle",
    level: Severity::Error,
    summary: "A bundle is empty or holds a stand-in such as `Cg==`",
    explanation: "\
`\"\"`, `null`, `Cg==` and `${CA_BUNDLE}` look like no value, but Helm applies them like any \
other: an upgrade erases the working bundle, or conflicts with its writer. A CRD with `Cg==` is \
never established, and a value that is not base64 is refused outright.

Leave the field out. Patch Jobs and injectors do not need it to be there. An empty bundle beside \
a `url` means the system's roots, and is not reported.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Authority,
    impact: Impact::Now,
    quotes_value: true,
    check: |graph| {
        each_point(graph, |context, point| {
            is_faulty(context, point)
                .then(|| unless_live_bundle_is_kept(context, point, report(context, point)))
        })
    },
};

fn is_faulty<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    let is_stand_in = match point.bundle.state {
        BundleState::Empty => point.source != CaSource::SystemRoots && point.is_verified(),
        BundleState::Placeholder => point.source != CaSource::ApiServer || !is_storable(point),
        _ => false,
    };
    // Helm does not send a field of an APIService that has not changed.
    is_stand_in && !live_bundle_stays(context, point)
}

fn is_storable(point: &TrustPoint) -> bool {
    let text = point.site.bundle_field().map_or("", Fields::text);
    !text.is_empty() && Bundle::is_storable(text)
}

fn report(context: Context, point: &TrustPoint) -> Finding {
    let (what, refusal) = match point.bundle.state {
        BundleState::Empty => ("is empty", UNKNOWN_AUTHORITY),
        _ if is_storable(point) => ("is a placeholder", UNPARSABLE_BUNDLE),
        _ => (
            "is a variable that nothing has replaced",
            "illegal base64 data",
        ),
    };
    let (message, help) = if context.checks_live_objects() {
        let help = format!(
            "If the backend writes the bundle when it starts, run `{}`. Then upgrade through \
             caulk.",
            restart_command(point)
        );
        (format!("the live caBundle {what}"), help)
    } else if point.source.is_writer() {
        let message = format!(
            "caBundle {what}, and an upgrade will put it over the CA set at run time ({})",
            point.evidence
        );
        (
            message,
            format!("Delete caBundle; the writer does not need it to exist. {REMOVAL_WARNING}"),
        )
    } else {
        (
            format!("caBundle {what}"),
            format!("Set it to the CA, or delete it. {REMOVAL_WARNING}"),
        )
    };
    RULE.on_bundle(point, message)
        .server_says(refusal)
        .help(help)
}
