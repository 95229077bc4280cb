use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::apply::Effect;
use crate::context::Context;
use crate::history::contested::{self, ContestedField, Kind};
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "contested-field",
    level: Severity::Warning,
    summary: "The chart sets a field that something in the cluster also sets",
    explanation: "\
Each upgrade undoes the other writer's work, or conflicts with it under server-side apply. \
caulk knows these cases:

- the keys of a Secret that a certificate rotator fills or replaces
- `failurePolicy: Ignore` that has been raised to Fail, as controllers do once they are ready
- a webhook's rules or selectors that a controller has changed, as AKS does

But for empty keys, they show only in a cluster. There `caulk render` leaves the live value in \
place while the chart's own is unchanged, but never a weaker policy.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let fields = contested::find(graph);
    fields
        .iter()
        .filter_map(|it| report(graph.context, it))
        .collect()
}

fn report<'a>(context: Context<'a>, contested: &ContestedField<'a>) -> Option<Finding> {
    let (field, object, path) = (&contested.field, contested.field.object, &contested.path);
    if contested.is_written && !contested.is_at_risk() {
        return None;
    }
    let owner = match contested.field.live.other_owner() {
        Some(owner) => format!("{:?}", owner.name),
        None if contested.is_written => "someone else".to_owned(),
        None => "the certificate's writer".to_owned(),
    };
    let (message, help) = match contested.kind {
        Kind::SecretKey(_) => (
            format!("an upgrade will erase what {owner} stores under a key of {object}"),
            "Ship the Secret without data, as type Opaque, or upgrade through caulk.",
        ),
        Kind::FailurePolicy => (
            format!("an upgrade will lower the failurePolicy that {owner} has raised to Fail"),
            "Set it on install only (`.Release.IsInstall`), or upgrade through caulk.",
        ),
        Kind::Atomic => (
            format!(
                "an upgrade will undo what {owner} has done to {}",
                path.last_key()?
            ),
            "Make the same change in the chart, or upgrade through caulk.",
        ),
        Kind::Defaulted | Kind::Replicas | Kind::Kept => return None,
    };
    let finding = RULE.on(object, path.clone(), message).help(help);
    // A conflict is for `apply-conflict` to report.
    let is_undone = contested.is_written
        && context.is_applied(object)
        && field.effect(field.rendered) != Effect::Conflict;
    Some(if is_undone {
        finding.causes(Consequence::Outage)
    } else {
        finding
    })
}
