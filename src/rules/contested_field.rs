use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::trust::Graph;
use crate::upgrade::contested::{self, ContestedField, Kind};

pub static RULE: Rule = Rule {
    name: "contested-field",
    level: Severity::Warning,
    summary: "The chart sets a field that something in the cluster also sets",
    explanation: "\
Each upgrade undoes the other writer's work, or conflicts with it under server-side apply. caulk knows three cases:

- empty keys in a Secret that a certificate rotator fills
- `failurePolicy: Ignore` that a controller has raised to Fail once it was ready
- a `namespaceSelector` to which AKS has added its own exclusions

The last two show only in a cluster. There `caulk render` leaves the live value in place, but never a weaker policy \
or one set by hand.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    part: Part::TrustPoint,
    impact: Impact::Later,
    quotes_value: true,
    check: |graph: &Graph| contested::find(graph).iter().filter_map(report).collect(),
};

fn report(contest: &ContestedField) -> Option<Finding> {
    contest.path.get(&contest.object.value)?;
    let owner = contest
        .live
        .as_ref()
        .and_then(|live| live.other_owner())
        .map_or("the certificate's writer".to_owned(), |owner| {
            format!("{:?}", owner.name)
        });
    let (message, help) = match contest.kind {
        Kind::SecretKey(_) => (
            format!(
                "an upgrade will erase what {owner} stores under an empty key of {}",
                contest.object
            ),
            "Ship the Secret without data, as type Opaque, or upgrade through caulk.",
        ),
        Kind::FailurePolicy => (
            format!("an upgrade will lower the failurePolicy that {owner} has raised to Fail"),
            "Set it on install only (`.Release.IsInstall`), or upgrade through caulk.",
        ),
        Kind::NamespaceSelector => (
            format!(
                "an upgrade will drop the exclusions that {owner} has added to namespaceSelector"
            ),
            "Add the same expressions to the chart, or upgrade through caulk.",
        ),
    };
    Some(
        RULE.on(contest.object, contest.path.clone(), message)
            .help(help),
    )
}
