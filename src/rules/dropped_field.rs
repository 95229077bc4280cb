use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity, stale_crd};
use crate::apply::{Method, disambiguated_lists, may_lose_entries, missing_fields};
use crate::cluster::DryRunResult;
use crate::context::Context;
use crate::manifest::{FieldPath, Object};

pub static RULE: Rule = Rule {
    name: "dropped-field",
    level: Severity::Warning,
    summary: "A field that the chart renders never arrives in the cluster",
    explanation: "\
caulk compares each object with what the API server says it would store. Helm reports success, \
although:

- the server prunes a field that the kind's schema lacks, as when its CRD is out of date
- a client-side patch merges two list entries that share a key, such as TCP and UDP on one port. \
`caulk upgrade` writes such ports itself.

For a custom resource or a list entry it is an outage, unless the last revision had lost the field \
too. A built-in kind would drop it at an install as well, so there it is only a warning.

Only `caulk plan` and `caulk upgrade` run this rule.",
    needs: Needs::Forecast,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Later,
    quotes_value: false,
    check: |graph| {
        let objects = graph.context.input.objects();
        objects.flat_map(|it| report(graph.context, it)).collect()
    },
};

fn report<'a>(context: Context<'a>, object: &'a Object) -> Vec<Finding> {
    let Some(DryRunResult::Accepted(stored)) = context.dry_run(object) else {
        return Vec::new();
    };
    let is_merged = may_lose_entries(context, object);
    let missing = missing_fields(&object.value, &stored.value);
    // caulk's model of the patch is not exact for such entries.
    let mut last = context
        .last(object)
        .found()
        .into_iter()
        .filter(|_| is_merged && missing.is_empty());
    if let Some((path, _)) = last.find_map(|it| disambiguated_lists(&object.value, &it.value).pop())
    {
        let message = format!("Helm's patch may mix up two entries of {path} that share a key");
        let finding = RULE.on(object, path, message).help("Use `caulk upgrade`.");
        return vec![finding.causes(Consequence::Unknown)];
    }
    // The dry run has used today's schema.
    let mut crds = context.input.of_kind("CustomResourceDefinition");
    if missing.is_empty() || crds.any(|crd| crd.defines(object)) {
        return Vec::new();
    }
    let is_custom = Method::client_side(object.group()) == Method::TwoWayPatch;
    let findings = missing.into_iter().map(|path| {
        let is_entry = is_merged && path.last_key().is_none();
        let (cause, help) = if is_entry {
            (
                "Helm's patch merges it with another entry", "`caulk upgrade` repairs ports. In another list, first give each entry a key of its own.",
            )
        } else {
            (
                "the API server drops it",
                "Check its spelling, and the version of Kubernetes or of its CRD.",
            )
        };
        let is_new = !is_missing_already(context, object, &path);
        let message = format!("{path} never arrives, because {cause}");
        let mut finding = RULE.on(object, path, message).help(help);
        if is_new && (is_entry || is_custom) {
            finding = finding
                .severity(Severity::Error)
                .causes(Consequence::Outage);
        }
        stale_crd::blamed(context, object, finding)
    });
    findings.collect()
}

fn is_missing_already<'a>(context: Context<'a>, object: &'a Object, path: &FieldPath) -> bool {
    let versions = context
        .last(object)
        .found()
        .zip(context.live(object).found());
    versions.is_some_and(|(last, live)| {
        let mut missing = missing_fields(&last.value, &live.value).into_iter();
        missing.any(|it| it.without_indices() == path.without_indices())
    })
}
