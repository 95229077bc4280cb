mod half_done;

use super::common::kubectl;
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::history::deletions::{self, Deletion, Usage};
use crate::manifest::{FieldPath, Object};
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "deleted-in-use",
    level: Severity::Error,
    summary: "An upgrade deletes data, or something that is still in use",
    explanation: "\
Helm deletes each object that leaves the manifest, and reports success. A CRD takes all its \
objects with it, also when it merely moves from `templates/` to `crds/`, and a namespace takes \
all that is in it. A Secret, ConfigMap, key, claim or account may still be needed by a workload, \
in the release or outside it; its pods run on until they are replaced.

A bound claim takes its data with it and a Service its load balancer, and a StatefulSet that is \
renamed starts on new, empty claims. These count even when nothing names the old one afterwards.

Between two versions of a chart, lint also reports a removal that is half done: a Service that a pod \
is still told to call, a CRD that a role still watches, and a workload that leaves its claim, its `subPath` or its account behind.

A common cause is a template that renders an object only while `lookup` finds none.

Keep it in the chart, or annotate the live object with `helm.sh/resource-policy=keep` before the \
upgrade. This rule needs a cluster and the release's name, or `--previous`.",
    needs: Needs::LastManifest,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let deletions = deletions::in_use(graph);
    let findings = deletions.iter().filter_map(|it| report(graph.context, it));
    findings.chain(half_done::check(graph)).collect()
}

fn report(context: Context, deletion: &Deletion) -> Option<Finding> {
    let object = deletion.object;
    let (what, help) = match deletion.key {
        Some(key) => (
            format!("the key {key} of {object}"),
            "Keep the key until nothing reads it.".to_owned(),
        ),
        None => (
            object.to_string(),
            format!(
                "Keep it in the chart, or first run `{} helm.sh/resource-policy=keep`.",
                kubectl(context, "annotate", object)
            ),
        ),
    };
    let finding = match &deletion.usage {
        Usage::Reference(user, path) => {
            let message = format!("this upgrade deletes {what}, which it still uses");
            RULE.on(user, path.clone(), message)
                .causes(Consequence::Outage)
        }
        Usage::Content(content) => {
            let example = content.name();
            on_deleted(
                object,
                format!("this upgrade deletes it with all its objects, such as {example}"),
            )
        }
        Usage::Irreplaceable(what) => {
            on_deleted(object, format!("this upgrade deletes it with {what}"))
        }
        Usage::Unknown if object.kind() == "CustomResourceDefinition" => {
            let message = "this upgrade deletes it with any objects that it has".to_owned();
            match half_done::watcher_of(context, object) {
                Some(role) => on_deleted(
                    object,
                    format!("{message}, while {role} still watches them"),
                ),
                None => on_deleted(object, message).at_most(Severity::Warning),
            }
        }
        Usage::Unknown => return None,
    };
    let finding = finding.help(help);
    Some(if deletion.is_loss() {
        finding.causes(Consequence::Loss)
    } else {
        finding
    })
}

/// A finding on an object that is not in the input.
fn on_deleted(object: &Object, message: String) -> Finding {
    Finding {
        origin: None,
        ..RULE.on(object, FieldPath::default(), message)
    }
}
