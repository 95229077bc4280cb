//! The fields that something in the cluster sets.

use super::settings::{Draft, live_path, spellings};
use super::{Chart, Level, Treatment};
use crate::context::{CaSource, Context};
use crate::history::contested::{self, ContestedField, Kind};
use crate::input::Tool;
use crate::manifest::Fields;
use crate::repair::is_opted_out;
use crate::trust::{Graph, TrustPoint};

/// Older releases of cert-manager use the shorter name.
const CAINJECTOR: [&str; 2] = ["cert-manager-cainjector", "cainjector"];

/// Adds the entries and remarks for the CA bundles and other fields that are set at run time.
pub(super) fn add(draft: &mut Draft, graph: &Graph, tool: Tool, chart: Option<&Chart>) {
    for point in &graph.points {
        let object = point.site.object;
        if is_opted_out(object) {
            continue;
        }
        match tool.treatment_of(object) {
            Treatment::Patched if is_written(point) => {
                add_bundle(draft, graph.context, point, tool);
                if tool == Tool::Flux {
                    add_removal(draft, graph.context, point, chart);
                }
            }
            Treatment::Patched => add_charts_bundle(draft, graph.context, point),
            Treatment::Remade if is_written(point) => warn_of_hook(draft, point, tool),
            Treatment::Remade | Treatment::Skipped => {}
        }
    }
    for field in contested::find(graph) {
        let object = field.field.object;
        if field.kind != Kind::Defaulted
            && !is_opted_out(object)
            && tool.treatment_of(object) == Treatment::Patched
        {
            add_contested(draft, &field, tool);
        }
    }
}

fn is_written(point: &TrustPoint) -> bool {
    point.source.is_writer() || point.active_writer().is_some() || is_placeholder(point)
}

/// Whether the bundle is a placeholder. Something must replace it, even if not in the input.
fn is_placeholder(point: &TrustPoint) -> bool {
    point.site.bundle_field().is_some()
        && point.bundle.intended.is_empty()
        && point.is_verified()
        && point.source != CaSource::SystemRoots
}

/// Whether the chart's own bundle may be the one that works, despite signs of a writer.
fn may_be_the_charts(context: Context, point: &TrustPoint) -> bool {
    let is_overwritten = point.has_confirmed_writer() || point.active_writer().is_some();
    let mut certificates = point.bundle.intended.iter();
    let is_usable = certificates.any(|certificate| !certificate.is_expired(context.now));
    is_usable && (point.source == CaSource::Secret || !is_overwritten)
}

fn add_bundle(draft: &mut Draft, context: Context, point: &TrustPoint, tool: Tool) {
    let (object, path) = (point.site.object, point.site.bundle_path());
    let mut managers = Vec::from_iter(point.active_writer().map(|writer| writer.name));
    if point.source == CaSource::CertManager {
        managers.extend(CAINJECTOR);
    }
    let is_in_doubt = may_be_the_charts(context, point);
    let own = draft.of(object);
    own.managers
        .extend(managers.iter().copied().map(str::to_owned));
    if is_in_doubt && !managers.is_empty() {
        // If the suspected writer never writes, the chart can still change its CA.
        own.yielded.insert(path);
    } else {
        own.ignored.insert(path);
    }

    if is_in_doubt && (tool == Tool::Flux || managers.is_empty()) {
        let outcome = match tool {
            Tool::Argocd => "If nothing does, the entry keeps a new CA of the chart from arriving",
            Tool::Flux => "If so, each upgrade overwrites it",
        };
        let text = format!(
            "{object} has a bundle of its own, and something may also write one. {outcome}. \
             Pass --live, or give its `source` in the configuration, to settle that."
        );
        draft.remark(Level::Warning, text);
    }
}

fn add_removal(draft: &mut Draft, context: Context, point: &TrustPoint, chart: Option<&Chart>) {
    let object = point.site.object;
    if point.site.bundle_field().is_none() || may_be_the_charts(context, point) {
        return;
    }
    if object.kind() == "CustomResourceDefinition"
        && chart.is_some_and(|chart| chart.plain_crds.contains(object.name()))
    {
        let text = format!(
            "{object} is in crds/, which no patch reaches. Leave `upgrade.crds` at Skip or Create, \
             or each upgrade overwrites its bundle."
        );
        return draft.remark(Level::Warning, text);
    }
    draft.of(object).removed.insert(point.site.bundle_path());
}

/// Keeps a bundle that nothing overwrites in sync with the chart, along with its Secret.
fn add_charts_bundle(draft: &mut Draft, context: Context, point: &TrustPoint) {
    let object = point.site.object;
    if point.bundle.intended.is_empty() {
        return;
    }
    draft.of(object).synced.insert(point.site.bundle_path());
    if let Some(serving) = &point.rendered {
        let secret = serving.secret.object;
        let pair = serving.secret.entries.iter();
        for entry in pair.filter(|entry| entry.holds_pem()) {
            let paths = spellings(secret, &entry.path);
            draft.of(secret).synced.extend(paths);
        }
    } else if point.live_bundle().is_none()
        && !point.backend.is_url()
        && context
            .hint_for(object)
            .is_none_or(|hint| hint.source.is_none())
    {
        let text = format!(
            "{object} has a bundle whose certificate is not in the input. If something in the \
             cluster overwrites it, pass --live, or give its `source` in the configuration."
        );
        draft.remark(Level::Note, text);
    }
}

fn warn_of_hook(draft: &mut Draft, point: &TrustPoint, tool: Tool) {
    if point.writer.as_ref().is_some_and(|own| own.is_about_to_run) {
        return;
    }
    let object = point.site.object;
    let operation = if tool == Tool::Argocd {
        "sync"
    } else {
        "upgrade"
    };
    let text = format!(
        "{object} is a hook, so each {operation} makes it anew without the live bundle, and \
         ignoring cannot help. Make it an ordinary object, or restart its writer each time."
    );
    draft.remark(Level::Warning, text);
}

fn add_contested(draft: &mut Draft, field: &ContestedField, tool: Tool) {
    let (object, path) = (field.field.object, &field.path);
    let own = draft.of(object);
    if tool == Tool::Argocd {
        return own.ignored.extend(spellings(object, path));
    }
    own.ignored.insert(live_path(object, path));
    let Some(rendered) = path.get(&object.value) else {
        return;
    };
    match field.kind {
        Kind::FailurePolicy => _ = own.removed.insert(path.clone()),
        // A pair that the chart ships comes back whole at an upgrade, along with its bundle.
        Kind::SecretKey(_) if !matches!(rendered.text().trim(), "" | "Cg==") => {}
        Kind::SecretKey("tls.crt" | "tls.key") if object.value["type"] == "kubernetes.io/tls" => {
            let text = format!(
                "{object} cannot be created without its keys, so each upgrade empties them until \
                 they are filled again. To stop that, take the Secret out of the chart."
            );
            draft.remark(Level::Warning, text);
        }
        Kind::SecretKey(_) => _ = own.removed.insert(path.clone()),
        // These are never removed: without its rules or selector, a webhook matches other requests.
        Kind::Atomic | Kind::Defaulted | Kind::Replicas | Kind::Kept => {}
    }
}
