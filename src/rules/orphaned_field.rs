use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::Object;
use crate::trust::Graph;
use crate::upgrade::orphans::{self, OrphanedField, Remedy};

pub static RULE: Rule = Rule {
    name: "orphaned-field",
    level: Severity::Error,
    summary: "A field is left over from another strategy or Service type",
    explanation: "\
The API server refuses `rollingUpdate` beside the strategy Recreate or OnDelete, and `nodePort` or \
`externalTrafficPolicy` on a ClusterIP Service without `externalIPs`. The upgrade that changes a Service's type \
passes, and the next one fails. A DaemonSet tolerates `rollingUpdate`, so there it is a note.

The field may be in the manifest, or only in the cluster, where the server filled it in. `caulk render` removes it, \
or sets it to null where Helm's patch needs that. Under server-side apply no manifest can remove a defaulted \
`rollingUpdate`, and the finding gives the `kubectl patch` to run first.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    part: Part::Workload,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let context = graph.context;
    context
        .input
        .objects()
        .flat_map(|object| {
            orphans::find(context, object)
                .into_iter()
                .map(|orphan| report(object, orphan))
        })
        .collect()
}

fn report(object: &Object, orphan: OrphanedField) -> Finding {
    let field = orphan.path.last_key().unwrap_or_default();
    let place = if orphan.is_rendered { "" } else { "the live " };
    let finding = RULE.on(
        object,
        orphan.path.clone(),
        format!("{place}{field} does not go with {}", orphan.forbidden_by),
    );
    let finding = match orphan.refusal {
        Some(refusal) => finding.server_says(refusal),
        None => finding.at_most(Severity::Note),
    };
    match orphan.remedy {
        Remedy::Remove => finding.help("Render it only for the type that uses it."),
        Remedy::SetNull => finding.help("Set it to null, so that Helm deletes the live value."),
        Remedy::Patch(command) => finding.help(format!(
            "Under server-side apply no manifest can remove it. First run `{command}`."
        )),
    }
}
