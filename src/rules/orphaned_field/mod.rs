use super::common::kubectl;
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::history::orphans::{self, OrphanedField, Remedy};
use crate::manifest::Object;
use crate::trust::Graph;

mod excluded;
mod injected;
mod secret_keys;
mod variables;

pub static RULE: Rule = Rule {
    name: "orphaned-field",
    level: Severity::Error,
    summary: "A field is left over, or lost, when Helm merges an upgrade",
    explanation: "\
The API server refuses `rollingUpdate` beside the strategy Recreate or OnDelete, and `nodePort` or \
`externalTrafficPolicy` on a ClusterIP Service without `externalIPs`. The upgrade that changes a \
Service's type passes, and the next one fails. A DaemonSet tolerates `rollingUpdate`, so there it \
is a note.

The field may be in the manifest, or only in the cluster, where the server filled it in. `caulk \
render` removes it, or sets it to null where Helm's patch needs that. Under server-side apply no \
manifest can remove a defaulted `rollingUpdate`, and the finding gives the `kubectl patch` to run \
first.

More kinds are reported and not repaired:

- a live `value` or probe handler that someone has added, and that excludes the chart's
- a variable that a container lists twice (a warning). Server-side apply refuses it. A client-side \
upgrade may drop the second value, and the one that removes either entry deletes both.
- a key that leaves a Secret's `stringData`, and stays in the live Secret (a warning)
- a webhook or conversion that the chart drops, while an injector still owns its bundle. \
Server-side apply leaves a stub that the server refuses, and the finding gives the patch to run \
first.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    for object in context.input.objects() {
        for orphan in orphans::find(context, object) {
            findings.push(report(graph.context, object, orphan));
        }
        findings.extend(injected::check(context, object));
    }
    for workload in &graph.workloads {
        findings.extend(variables::check(context, workload));
        findings.extend(excluded::check(context, workload));
    }
    for secret in context.input.of_kind("Secret") {
        findings.extend(secret_keys::check(context, secret));
    }
    findings
}

fn report(context: Context, object: &Object, orphan: OrphanedField) -> Finding {
    let field = orphan.path.last_key().unwrap_or_default();
    let place = if orphan.is_rendered { "" } else { "the live " };
    let finding = RULE.on(
        object,
        orphan.path.clone(),
        format!("{place}{field} does not go with {}", orphan.forbidden_by),
    );
    let finding = match orphan.refusal {
        Some(refusal) => finding.server_says(refusal).causes(Consequence::Refusal),
        None => finding.at_most(Severity::Note),
    };
    match orphan.remedy {
        Remedy::Remove => finding.help("Render it only for the type that uses it."),
        Remedy::SetNull => finding.help("Set it to null, so that Helm deletes the live value."),
        Remedy::Patch { strategy, kind } => finding.help(format!(
            "Under server-side apply no manifest can remove it. Use `caulk upgrade`, or \
             first run `{} --type=merge --field-manager=helm -p '{}'`.",
            kubectl(context, "patch", object),
            serde_json::json!({"spec": {strategy: {"type": kind, "rollingUpdate": null}}})
        )),
    }
}
