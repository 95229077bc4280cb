use super::finding::{REMOVAL_WARNING, UNKNOWN_AUTHORITY, UNPARSABLE_BUNDLE, restart_command};
use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::Fields;
use crate::pki::{Bundle, BundleState};
use crate::trust::{CaSource, Graph, TrustPoint};

pub static RULE: Rule = Rule {
    name: "placeholder-ca-bundle",
    level: Severity::Error,
    summary: "A bundle is empty or holds a stand-in such as `Cg==`",
    explanation: "\
`\"\"`, `null`, `Cg==` and `${CA_BUNDLE}` look like no value, but Helm applies them like any other: an upgrade \
erases the working bundle, or conflicts with its writer. A CRD with `Cg==` is never established, and a value that \
is not base64 is refused outright.

Leave the field out. Patch Jobs and injectors do not need it to be there. An empty bundle beside a `url` means the \
system's roots, and is not reported.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::Authority,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let is_faulty = |point: &&TrustPoint| match point.bundle.state {
        BundleState::Empty => !matches!(point.source, CaSource::SystemRoots | CaSource::Insecure),
        state => state == BundleState::Placeholder,
    };
    let report = |point: &TrustPoint| {
        let text = point.site.bundle_field().map_or("", Fields::text);
        let (what, refusal) = match point.bundle.state {
            BundleState::Empty => ("is empty", UNKNOWN_AUTHORITY),
            _ if Bundle::is_storable(text) && !text.is_empty() => {
                ("is a placeholder", UNPARSABLE_BUNDLE)
            }
            _ => (
                "is a variable that nothing has replaced",
                "illegal base64 data",
            ),
        };
        let finding = if graph.context.checks_live_objects() {
            let help = format!(
                "If the backend writes the bundle when it starts, run `{}`. Then upgrade through caulk.",
                restart_command(point)
            );
            RULE.on_bundle(point, format!("the live caBundle {what}"))
                .help(help)
        } else if point.source.is_writer() {
            RULE.on_bundle(
                point,
                format!(
                    "caBundle {what}, and an upgrade will put it over the CA set at run time ({})",
                    point.evidence
                ),
            )
            .help(format!(
                "Delete caBundle; the writer does not need it to exist. {REMOVAL_WARNING}"
            ))
        } else {
            RULE.on_bundle(point, format!("caBundle {what}"))
                .help(format!("Set it to the CA, or delete it. {REMOVAL_WARNING}"))
        };
        finding.server_says(refusal)
    };
    graph.points.iter().filter(is_faulty).map(report).collect()
}
