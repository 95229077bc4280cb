use std::collections::BTreeMap;

use super::common::listed;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::apply::{LiveField, apply, was_edited_by_hand};
use crate::context::Context;
use crate::history::failures::{failed_manifests, left_fields, left_objects};
use crate::manifest::{FieldPath, Fields, Object, differences};
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "leftover",
    level: Severity::Warning,
    summary: "Something stays in the cluster that a fresh install would not have",
    explanation: "\
Helm compares the new manifest with the last one that was deployed. So an upgrade leaves in place \
the objects that only a failed revision has had and, under client-side apply, the fields that it has \
added. A field that someone has set by hand stays too.

`caulk upgrade` removes what the release's own revisions have left, except data, custom resources \
and whatever is still in use. It only names the rest.

Only `caulk plan`, `caulk upgrade` and `caulk audit` run this rule.",
    needs: Needs::Forecast,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Later,
    quotes_value: false,
    check,
};

const MOST_NAMED: usize = 5;
const KUBECTLS_OWN: &str = "kubectl.kubernetes.io/";

fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    let failed = failed_manifests(context);
    for left in left_objects(graph, &failed) {
        if !(left.is_removable && context.operation.is_prepared) {
            let finding = RULE.on(
                left.live,
                FieldPath::default(),
                "a failed revision has created it, and it stays",
            );
            findings.push(finding.help("Delete it, if nothing needs it."));
        }
    }
    for object in context.input.objects().filter(|it| !it.is_hook()) {
        if let Some(left) = left_fields(context, &failed, object) {
            findings.push(report(object, "a failed revision", &left.paths));
        }
        for (manager, paths) in hand_edits(context, object) {
            findings.push(report(object, manager, &paths));
        }
    }
    findings
}

fn report(object: &Object, who: &str, paths: &[FieldPath]) -> Finding {
    let mut names: Vec<_> = paths
        .iter()
        .take(MOST_NAMED)
        .map(ToString::to_string)
        .collect();
    names.extend((paths.len() > MOST_NAMED).then(|| "more".to_owned()));
    let names = listed(&Vec::from_iter(names.iter().map(String::as_str)));
    let message = format!("{who} has set {names}, which the upgrade leaves in place");
    let finding = RULE.on(object, paths[0].clone(), message);
    finding.help("Remove it from the live object, or put it into the chart.")
}

/// The fields in which the object will differ from its manifest, by the tool that has set them.
fn hand_edits<'a>(context: Context<'a>, object: &'a Object) -> BTreeMap<&'a str, Vec<FieldPath>> {
    let mut edits = BTreeMap::<_, Vec<_>>::new();
    let Some(live) = context
        .live(object)
        .found()
        .filter(|it| was_edited_by_hand(it))
    else {
        return edits;
    };
    let after = apply(context, object).value;
    for path in differences(&object.value, &after) {
        let value = path.read(&after);
        let is_bookkeeping = match path.last_key() {
            Some("annotations") => value
                .entries()
                .all(|(key, _)| key.starts_with(KUBECTLS_OWN) || key.starts_with("meta.helm.sh/")),
            key => key.is_some_and(|key| {
                key.starts_with(KUBECTLS_OWN) || matches!(key, "caBundle" | "status")
            }),
        };
        if !is_bookkeeping
            && !value.is_null()
            && let Some(live_path) = path.counterpart(&after, &live.value)
            && let Some(owner) = LiveField::read(live, &live_path)
                .other_owner()
                .filter(|it| it.is_deployer)
        {
            edits.entry(owner.name).or_default().push(path);
        }
    }
    edits
}
