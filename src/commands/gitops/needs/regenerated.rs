//! The fields that a chart makes anew at each render. Either all of a group are ignored, or none.

use std::collections::{BTreeSet, HashSet};

use super::changes::{self, Change};
use super::groups::{self, Group};
use super::settings::{Draft, spellings};
use super::{Chart, Level, Treatment};
use crate::context::Context;
use crate::input::Tool;
use crate::manifest::{FieldPath, Fields, Object};
use crate::repair::embedded::decode_text;
use crate::repair::is_opted_out;
use crate::rules::is_rendered_again;
use crate::trust::{Graph, Workload};

/// Adds the entries and remarks for the fields that differ at each render.
pub(super) fn add(draft: &mut Draft, graph: &Graph, tool: Tool, chart: Option<&Chart>) {
    let context = graph.context;
    let changes = match chart {
        Some(chart) => changes::between(context.input.shared_objects(), &chart.again),
        None => {
            remark_on_single_render(draft, graph);
            changes::of_fresh_certificates(context)
        }
    };
    let (triggers, values): (Vec<_>, Vec<_>) = changes.into_iter().partition(restarts_pods);
    let groups = groups::of(values);
    match tool {
        Tool::Argocd => add_for_argocd(draft, &groups, &triggers),
        Tool::Flux => {
            for group in &groups {
                remark_for_flux(draft, context, group);
            }
        }
    }
}

/// Whether it is in a pod's own metadata, as a checksum is.
fn restarts_pods(change: &Change) -> bool {
    Workload::of(change.object).is_some_and(|workload| {
        let metadata = workload.template.key("metadata");
        change.path.steps().starts_with(metadata.steps())
    })
}

fn add_for_argocd(draft: &mut Draft, groups: &[Group], triggers: &[Change]) {
    let mut changing = HashSet::new();
    for group in groups {
        let deployed: Vec<_> = deployed_by(Tool::Argocd, group).collect();
        let Some(obstacle) = deployed.iter().find_map(|change| obstacle_in(change)) else {
            for change in &deployed {
                freeze(draft, change);
            }
            if group.has_certificate && !deployed.is_empty() {
                draft.remark(
                    Level::Note,
                    "The chart makes new certificates at each render, and the entries keep the \
                     first. If they expire, or the chart adds a webhook or Secret that uses them, \
                     sync once without the entries and restart the pods.",
                );
            }
            continue;
        };
        tracing::debug!("{} are not frozen, since {obstacle}", names_in(group));
        for change in &deployed {
            changing.insert(change.object.name());
            keep_synced(draft, change);
        }
        if deployed.iter().any(|change| is_lasting(change.object)) {
            let text = format!(
                "Ignoring cannot keep what each render makes anew in {}, because {obstacle}. \
                 Each sync replaces it, and running pods keep the old one. {}",
                names_in(group),
                cure_for(group)
            );
            draft.remark(Level::Warning, text);
        }
    }
    for trigger in triggers.iter().filter(|own| obstacle_in(own).is_none()) {
        if Tool::Argocd.treatment_of(trigger.object) != Treatment::Patched {
            continue;
        }
        // Keep the checksum synced, so that the pods restart to load a value that still changes.
        if mentions_any(trigger.object, &changing) {
            keep_synced(draft, trigger);
        } else {
            freeze(draft, trigger);
            let text = format!(
                "{} gets a new pod template at each render. With the entry, a change to what its \
                 checksum covers no longer restarts the pods.",
                trigger.object
            );
            draft.remark(Level::Note, text);
        }
    }
}

fn deployed_by<'g, 'a>(tool: Tool, group: &'g Group<'a>) -> impl Iterator<Item = &'g Change<'a>> {
    let changes = group.changes.iter();
    changes.filter(move |change| tool.treatment_of(change.object) != Treatment::Skipped)
}

/// Why Argo CD cannot keep the live value, if it cannot.
fn obstacle_in(change: &Change) -> Option<String> {
    let object = change.object;
    if Tool::Argocd.treatment_of(object) == Treatment::Remade {
        Some(format!("{} is a hook", shown_name(change)))
    } else if change.is_of_name() {
        Some(format!("a {} gets a new name each time", object.kind()))
    } else if is_opted_out(object) {
        Some(format!("{object} is annotated caulk/keep"))
    } else {
        None
    }
}

/// False for a hook that only does its work, such as a Job with a random name.
fn is_lasting(object: &Object) -> bool {
    Workload::of(object).is_none() || Tool::Argocd.treatment_of(object) == Treatment::Patched
}

fn freeze(draft: &mut Draft, change: &Change) {
    let paths = spellings(change.object, &change.path);
    draft.of(change.object).ignored.extend(paths);
    if has_fixed_part(change) {
        let text = format!(
            "Only a part of {} in {} is random. With the entry, changes to the rest are not \
             synced either.",
            change.path, change.object
        );
        draft.remark(Level::Warning, text);
    }
}

fn keep_synced(draft: &mut Draft, change: &Change) {
    let paths = spellings(change.object, &change.path);
    draft.of(change.object).synced.extend(paths);
}

/// Whether the value is a list, a mapping or a file, of which some part is unchanged.
fn has_fixed_part(change: &Change) -> bool {
    let Some(text) = change.value().as_str() else {
        return change.value().is_array() || change.value().is_object();
    };
    let again = change.again.text();
    let (text, again) = match (decode_text(text), decode_text(again)) {
        (Some(text), Some(again)) => (text, again),
        _ => (text.to_owned(), again.to_owned()),
    };
    let fixed: HashSet<_> = again.lines().collect();
    !text.trim_start().starts_with("-----BEGIN ")
        && text
            .lines()
            .any(|line| !line.trim().is_empty() && fixed.contains(line))
}

fn mentions_any(workload: &Object, names: &HashSet<&str>) -> bool {
    let Some(workload) = Workload::of(workload) else {
        return false;
    };
    let mut is_mentioned = false;
    FieldPath::for_each_scalar(workload.spec(), &mut |path, value| {
        is_mentioned |= is_reference(path) && names.contains(value.text());
    });
    is_mentioned
}

/// Whether a pod's field names a Secret or a ConfigMap, in a volume or a variable.
fn is_reference(path: &FieldPath) -> bool {
    let pointer = path.pointer().to_lowercase();
    pointer.ends_with("name") && (pointer.contains("/secret") || pointer.contains("/configmap"))
}

/// Warns of a group under Flux, where no entry helps: drift detection compares with the stored
/// manifest, and an upgrade writes these fields whatever is ignored.
fn remark_for_flux(draft: &mut Draft, context: Context, group: &Group) {
    let all = group.changes.iter().map(|change| change.object);
    let secrets: Vec<_> = all.filter(|object| object.kind() == "Secret").collect();
    if deployed_by(Tool::Flux, group).next().is_none()
        || secrets.is_empty() && !group.has_certificate
    {
        return;
    }
    let is_kept = secrets
        .iter()
        .any(|it| is_rendered_again(context, it) == Some(true));
    let names = names_in(group);
    if is_kept {
        let text = format!(
            "Without a cluster, each render makes new values in {names}. The chart's \
             `lookup` keeps them under Flux."
        );
        draft.remark(Level::Note, text);
    } else {
        let text = format!(
            "Each upgrade replaces what the chart generates in {names}, and ignoring cannot \
             help. {} Or have the chart reuse the live value with `lookup`.",
            cure_for(group)
        );
        draft.remark(Level::Warning, text);
    }
}

fn cure_for(group: &Group) -> &'static str {
    if group.has_certificate {
        "Give the chart a certificate through its values, or have cert-manager issue one."
    } else {
        "Give the chart a fixed value, or a Secret of your own, through its values."
    }
}

fn names_in(group: &Group) -> String {
    let renamed: HashSet<_> = (group.changes.iter())
        .filter(|change| change.is_of_name())
        .map(|change| std::ptr::from_ref(change.object))
        .collect();
    let mut names = BTreeSet::new();
    for change in &group.changes {
        if change.is_of_name() || !renamed.contains(&std::ptr::from_ref(change.object)) {
            names.insert(shown_name(change));
        }
    }
    Vec::from_iter(names).join(", ")
}

/// The object of `change`, but only its kind if the name is random, so that output is repeatable.
fn shown_name(change: &Change) -> String {
    if change.is_of_name() {
        format!("a {}", change.object.kind())
    } else {
        change.object.to_string()
    }
}

/// Remarks that one render cannot show which of its values are random.
fn remark_on_single_render(draft: &mut Draft, graph: &Graph) {
    for serving in graph.points.iter().filter_map(|own| own.rendered.as_ref()) {
        let leaf = serving.leaf();
        if leaf.has_server_and_client_usage() && !graph.context.is_fresh(leaf) {
            let text = format!(
                "The certificate in {} looks like the work of `genCA`, which makes another at \
                 each render. Give caulk the chart, so that it can tell.",
                serving.secret.object
            );
            draft.remark(Level::Warning, text);
        }
    }
    draft.remark(
        Level::Note,
        "These are finished manifests. If a chart made them, give caulk the chart: passwords, \
         certificates and checksums that differ at each render do not show in one.",
    );
}
