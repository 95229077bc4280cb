mod bindings;
mod names;
mod settings;
mod sub_paths;
mod within_pod;

use std::cell::LazyCell;

use super::common::{is_similar, without_repeats};
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::history::references::{Reference, references};
use crate::manifest::{Fields, Object};
use crate::trust::{Graph, looks_like_tls};
use names::Names;

pub static RULE: Rule = Rule {
    name: "missing-reference",
    level: Severity::Error,
    summary: "A pod needs, or a writer is told, a name that nothing in the chart creates",
    explanation: "\
A pod does not start while a Secret, a ConfigMap, a key, a claim or a volume that it needs is missing, nor pass a probe of a port that it lacks. A Job or \
controller that is told another name than the webhook configuration's, the Service's or the Secret's \
leaves calls failing. A binding to a misnamed role or account leaves pods without their rights.

It is an error when the chart creates something like it that nothing uses, as after a rename in one \
template. Otherwise a name that holds the release's is a warning, and for a Secret a note, since the \
user may be meant to create it. A name that a program or a custom resource is told, and so may create, is not reported.

Compute the name in one helper. This rule needs a chart.",
    needs: Needs::Chart,
    runs_in_doctor: false,
    component: Component::Secret,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let (context, names) = (graph.context, LazyCell::new(|| Names::of(graph)));
    let mut findings = [
        settings::check,
        bindings::check,
        sub_paths::check,
        within_pod::check,
    ]
    .map(|check| check(graph))
    .concat();
    for workload in &graph.workloads {
        let user = workload.object;
        if user.hook_events().any(|event| event.starts_with("test")) {
            continue;
        }
        let needs = references(user);
        for need in needs.iter().filter(|it| {
            it.kind != "ServiceAccount" && !it.path.pointer().contains("/imagePullSecrets/")
        }) {
            let namespace = context.input.namespace_of(user);
            findings.extend(
                match (
                    context.input.find(need.kind, namespace, need.name),
                    need.key,
                ) {
                    (Some(holder), Some(key)) if !keys_of(holder).any(|it| it == key) => {
                        on_key(user, need, holder, &names)
                    }
                    (None, None) if graph.requests.producing(namespace, need.name).is_none() => {
                        on_object(context, user, need, &needs, &names)
                    }
                    _ => None,
                },
            );
        }
    }
    without_repeats(findings)
}

fn keys_of(holder: &Object) -> impl Iterator<Item = &str> {
    let sections = ["data", "stringData", "binaryData"].into_iter();
    sections
        .flat_map(|it| holder.value[it].entries())
        .map(|(key, _)| key)
}

fn on_key(user: &Object, need: &Reference, holder: &Object, names: &Names) -> Option<Finding> {
    // An empty one is there for a controller to fill.
    if keys_of(holder).next().is_none() || names.may_be_written(holder.name()) {
        return None;
    }
    let message = format!("{holder} has no key {}, so the pod cannot start", need.key?);
    let finding = RULE.on(user, need.path.clone(), message);
    Some(
        match keys_of(holder).find(|key| !names.is_picked(holder, key)) {
            Some(unread) => finding.help(format!("Did you mean {unread}?")),
            None => finding
                .at_most(Severity::Warning)
                .help("Add the key, or mark it as optional."),
        },
    )
}

fn on_object(
    context: Context,
    user: &Object,
    need: &Reference,
    needs: &[Reference],
    names: &Names,
) -> Option<Finding> {
    let Reference { kind, name, .. } = *need;
    if names.may_be_created(name) {
        return None;
    }
    let finding = RULE.on(
        user,
        need.path.clone(),
        format!("nothing creates the {kind} {name}, so the pod cannot start"),
    );
    let keys: Vec<_> = needs
        .iter()
        .filter(|it| (it.kind, it.name) == (kind, name))
        .filter_map(|it| it.key)
        .collect();
    let is_meant = |other: &&str| {
        let holder = context.input.find(kind, None, other);
        let has_the_keys =
            holder.is_some_and(|it| keys.iter().all(|key| keys_of(it).any(|own| own == *key)));
        let is_similar = is_similar(name, other);
        looks_like_tls(name) && looks_like_tls(other)
            || (holder.is_none() || has_the_keys)
                && (is_similar || holder.is_some() && !keys.is_empty())
    };
    if let Some(meant) = names.unused(kind).find(is_meant) {
        return Some(finding.help(format!("Did you mean {meant}, which nothing uses?")));
    }
    let is_computed = name.contains(context.linted_release()?);
    // Users and operators commonly supply a Secret.
    let level = if kind == "Secret" {
        Severity::Note
    } else {
        Severity::Warning
    };
    is_computed.then(|| {
        finding
            .at_most(level)
            .help("Create it, or say in the chart's README that the user must.")
    })
}
