use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::helm::StaleCrd;
use crate::manifest::{FieldPath, Object};

pub static RULE: Rule = Rule {
    name: "stale-crd",
    level: Severity::Warning,
    summary: "A CRD in `crds/` differs from the cluster, and an upgrade does not apply it",
    explanation: "\
Helm applies `crds/` at an install only. After an upgrade the cluster still has the old schema, so \
the API server drops or refuses the fields that the new version of the chart brings.

`caulk upgrade --crds` applies them first. It keeps a live conversion bundle, and refuses a CRD that \
drops a stored version or a field that an object uses, or that belongs to another release.

Only `caulk plan` and `caulk upgrade` run this rule.",
    needs: Needs::Forecast,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: false,
    check: |graph| {
        let (crds, applies) = (graph.context.stale_crds(), graph.context.operation.applies_crds);
        crds.iter().filter_map(|crd| report(crd, applies)).collect()
    },
};

/// The finding on `crd`, unless `--crds` is given, which `applies` says, and can apply it.
pub fn report(crd: &StaleCrd, applies: bool) -> Option<Finding> {
    let state = if crd.is_new {
        "the cluster lacks it"
    } else {
        "the cluster has another version"
    };
    let message = format!("{state}, and an upgrade applies nothing from crds/");
    // It is in no manifest.
    let on = |message| Finding {
        origin: None,
        ..RULE.on(&crd.object, FieldPath::default(), message)
    };
    Some(match &crd.obstacle {
        None if applies => return None,
        None => on(message)
            .help("Add --crds to `caulk upgrade`.")
            .cured_by("--crds"),
        Some(obstacle) if applies => on(format!("--crds cannot apply it, because {obstacle}"))
            .severity(Severity::Error)
            .causes(Consequence::Refusal),
        Some(obstacle) => on(format!("{message}; nor can --crds, because {obstacle}")),
    })
}

/// A `finding` on a custom resource, with the way out if its CRD is stale.
pub(super) fn blamed(context: Context, object: &Object, finding: Finding) -> Finding {
    match context.stale_crd_of(object) {
        Some(crd) if crd.obstacle.is_none() => finding
            .help("Its CRD in crds/ is newer than the cluster's. `caulk upgrade --crds` applies that first.")
            .cured_by("--crds"),
        _ => finding,
    }
}
