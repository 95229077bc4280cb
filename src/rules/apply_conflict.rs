use serde_json::Value;

use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::apply::{Effect, Field, Method};
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Object};
use crate::trust::{Graph, TrustPoint, Workload};

pub static RULE: Rule = Rule {
    name: "apply-conflict",
    level: Severity::Error,
    summary: "Server-side apply will refuse a field that another manager owns",
    explanation: "\
Helm 4 applies server-side, and the API server refuses an object that changes a field of another \
manager. The upgrade fails after the release's other objects have been updated, and \
`--dry-run=server` does not predict it.

caulk checks every field; as a post-renderer, those of workloads and trust points. The server \
compares before it fills in defaults, so `rules` conflicts even when the chart only leaves out \
`scope`.

Leave the field to its owner, render the value that the cluster has, or take the field over with \
`--force-conflicts`. This rule needs a cluster.",
    needs: Needs::Cluster,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

const WEBHOOK_FIELDS: [&str; 4] = [
    "failurePolicy",
    "rules",
    "namespaceSelector",
    "objectSelector",
];
const ACCOUNT_FIELDS: [&str; 2] = ["serviceAccountName", "serviceAccount"];

fn check(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !graph.context.operation.is_helm4 {
        return findings;
    }
    for point in &graph.points {
        findings.extend(on_trust_point(graph.context, point));
    }
    for workload in &graph.workloads {
        findings.extend(on_account(graph.context, workload));
    }
    super::live::conflicts::add(graph, &mut findings);
    findings
}

fn on_trust_point<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Vec<Finding> {
    let mut paths = vec![point.site.bundle_path()];
    if let Some((_, webhook)) = &point.site.webhook {
        paths.extend(WEBHOOK_FIELDS.map(|field| webhook.key(field)));
    }
    let mut findings = Vec::new();
    for path in paths {
        if let Some(conflict) = Conflict::at(context, point.site.object, path) {
            let finding = RULE.on_point(point, conflict.field.path.clone(), conflict.message());
            findings.push(conflict.explain(finding));
        }
    }
    findings
}

/// The server keeps the two spellings alike, so a conflict in both is one finding.
fn on_account<'a>(context: Context<'a>, workload: &Workload<'a>) -> Option<Finding> {
    let conflict = ACCOUNT_FIELDS
        .iter()
        .find_map(|name| Conflict::at(context, workload.object, workload.spec_path().key(name)))?;
    let path = conflict.field.path.clone();
    let finding = RULE.on(workload.object, path, conflict.message());
    Some(conflict.explain(finding))
}

struct Conflict<'a> {
    field: Field<'a>,
    owner: &'a str,
}

impl<'a> Conflict<'a> {
    fn at(context: Context<'a>, object: &'a Object, path: FieldPath) -> Option<Self> {
        // Reading the live object costs a request, so it comes last.
        path.get(&object.value)?;
        if Method::of(context, object) != Method::ServerSide {
            return None;
        }
        let field = Field::of(context, object, path);
        if field.effect(field.rendered) != Effect::Conflict {
            return None;
        }
        let live = &field.live;
        let owner = live.other_owner().or_else(|| {
            let mut managers = live.managers.iter();
            managers.find(|manager| manager.name != "helm")
        })?;
        Some(Self {
            owner: owner.name,
            field,
        })
    }

    fn name(&self) -> &str {
        self.field.path.last_key().unwrap_or_default()
    }

    fn message(&self) -> String {
        let (name, owner) = (self.name(), self.owner);
        format!("the upgrade will fail: {name} differs from the live value, which {owner:?} owns")
    }

    fn explain(&self, finding: Finding) -> Finding {
        let owner = self.owner;
        let help = if self.lacks_only_scope() {
            "Write `scope` in each rule, as the server has filled it in: \"*\".".to_owned()
        } else {
            format!(
                "Render the live value, or leave {} out so that it stays with {owner:?}. \
                 To replace it, upgrade with --force-conflicts.",
                self.name()
            )
        };
        finding
            .server_says(format!("Apply failed: conflict with {owner:?}"))
            .harm(Consequence::Refused)
            .help(help)
    }

    fn lacks_only_scope(&self) -> bool {
        let Some(rendered) = self.field.rendered else {
            return false;
        };
        let mut rules = rendered.items().to_vec();
        for rule in rules.iter_mut().filter_map(Value::as_object_mut) {
            rule.entry("scope").or_insert_with(|| "*".into());
        }
        self.name() == "rules" && rules == self.field.live.value.items()
    }
}
