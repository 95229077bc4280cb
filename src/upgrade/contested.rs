//! Fields that both the chart and something in the cluster set.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::cluster::Seen;
use crate::manifest::{FieldPath, Fields, Object};
use crate::trust::{
    CaSource, Context, Graph, LiveField, Site, TlsSecret, TrustPoint, looks_like_tls,
};

/// The labels by which AKS keeps webhooks out of its own namespaces.
const AKS_LABELS: [&str; 2] = ["control-plane", "kubernetes.azure.com/managedby"];

pub struct ContestedField<'a> {
    pub object: &'a Object,
    pub path: FieldPath,
    pub kind: Kind<'a>,
    /// `None` while the cluster has no value to protect.
    pub live: Option<LiveField<'a>>,
    /// The field in the last manifest.
    pub last: Seen<&'a Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind<'a> {
    SecretKey(&'a str),
    FailurePolicy,
    NamespaceSelector,
}

/// How a Secret stands to the backends of the input.
#[derive(Clone, Copy)]
struct Ties {
    is_mounted: bool,
    is_writers: bool,
    /// A rotator may fill it through the API, without mounting it.
    is_near_writer: bool,
}

pub fn find<'a>(graph: &Graph<'a>) -> Vec<ContestedField<'a>> {
    let mut mounted = HashMap::<*const Object, bool>::new();
    let mut writers_namespaces = HashSet::new();
    for point in &graph.points {
        let (backend, has_writer) = (&point.backend, point.source.is_writer());
        for secret in backend.rendered_secrets() {
            *mounted.entry(secret).or_default() |= has_writer;
        }
        if matches!(point.source, CaSource::Controller | CaSource::Job) {
            writers_namespaces.extend([backend.namespace(), None]);
        }
    }
    let input = graph.context.input;
    let ties = |secret: &Object| {
        let mount = mounted.get(&std::ptr::from_ref(secret));
        Ties {
            is_mounted: mount.is_some(),
            is_writers: mount == Some(&true),
            is_near_writer: writers_namespaces.contains(&input.namespace_of(secret)),
        }
    };
    let keys = input
        .of_kind("Secret")
        .flat_map(|secret| secret_keys(graph.context, secret, ties(secret)));
    keys.chain(
        graph
            .points
            .iter()
            .flat_map(|point| webhook_fields(graph.context, point)),
    )
    .collect()
}

fn secret_keys<'a>(
    context: Context<'a>,
    secret: &'a Object,
    Ties {
        is_mounted,
        is_writers,
        is_near_writer,
    }: Ties,
) -> Vec<ContestedField<'a>> {
    let is_blank = |value: &Value| matches!(value.text().trim(), "" | "Cg==");
    let entries = || {
        ["data", "stringData"]
            .into_iter()
            .flat_map(|section| secret.value[section].entries())
    };
    if !is_writers && !entries().any(|(key, value)| is_blank(value) && looks_like_tls(key)) {
        return Vec::new();
    }
    let rendered = TlsSecret::read(secret);
    let live = context
        .live(secret)
        .found()
        .filter(|live| context.is_in_release_of(secret, live));
    let live_field = |key: &str| {
        let field = LiveField::read(live?, &FieldPath::of("data").key(key));
        // A hook Job that Helm 3 hides may have used kubectl.
        let is_written = if is_writers || is_mounted && looks_like_tls(key) {
            field.other_owner()
        } else {
            field.writer()
        }
        .is_some();
        (is_written && !is_blank(field.value)).then_some(field)
    };
    let last = |key: &str| {
        context
            .last(secret)
            .and_then(|last| last.value["data"].get(key))
    };

    let is_all_empty = rendered.entries.iter().all(|entry| entry.is_empty());
    let mut contested = Vec::new();
    for entry in rendered.entries.iter().filter(|entry| entry.is_empty()) {
        let (key, live) = (entry.key, live_field(entry.key));

        if live.is_some() || looks_like_tls(key) && (is_writers || is_near_writer && is_all_empty) {
            let last = if live.is_some() {
                last(key)
            } else {
                Seen::Hidden
            };
            contested.push(ContestedField {
                object: secret,
                path: entry.path.clone(),
                kind: Kind::SecretKey(key),
                live,
                last,
            });
        }
    }
    // Helm also deletes a key that the chart has just dropped.
    for (key, _) in live
        .into_iter()
        .flat_map(|live| live.value["data"].entries())
        .filter(|(key, _)| rendered.entry(key).is_none())
    {
        if let (Some(live), last @ Seen::Found(_)) = (live_field(key), last(key)) {
            contested.push(ContestedField {
                object: secret,
                path: FieldPath::of("data").key(key),
                kind: Kind::SecretKey(key),
                live: Some(live),
                last,
            });
        }
    }
    contested
}

fn webhook_fields<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Vec<ContestedField<'a>> {
    let (
        Some((rendered, path)),
        Some(Site {
            object: live,
            webhook: Some((_, live_path)),
            ..
        }),
    ) = (
        &point.site.webhook,
        point.live_bundle().map(|live| &live.site),
    )
    else {
        return Vec::new();
    };
    let object = point.site.object;
    let contest = |(field, kind): (&str, Kind<'a>)| {
        let live = LiveField::read(live, &live_path.key(field));
        let is_contested = live.writer().is_some()
            && match kind {
                // Never the other way: a weaker policy must not outlast the chart's.
                Kind::FailurePolicy => rendered[field] == "Ignore" && live.value == "Fail",
                _ => rendered
                    .get(field)
                    .is_some_and(|rendered| is_extended_by_aks(rendered, live.value)),
            };
        let last = || {
            context
                .last(object)
                .and_then(|last| point.site.counterpart(last)?.webhook?.0.get(field))
        };
        is_contested.then(|| ContestedField {
            object,
            path: path.key(field),
            kind,
            live: Some(live),
            last: last(),
        })
    };
    [
        ("failurePolicy", Kind::FailurePolicy),
        ("namespaceSelector", Kind::NamespaceSelector),
    ]
    .into_iter()
    .filter_map(contest)
    .collect()
}

/// Whether `live` is the chart's selector plus AKS's exclusions, and nothing else.
fn is_extended_by_aks(rendered: &Value, live: &Value) -> bool {
    let own = rendered["matchExpressions"].items();
    let (kept, added): (Vec<_>, Vec<_>) = live["matchExpressions"]
        .items()
        .iter()
        .partition(|expression| own.contains(expression));
    let labels = |selector: &Value| {
        selector["matchLabels"]
            .as_object()
            .cloned()
            .unwrap_or_default()
    };
    kept.len() == own.len()
        && labels(rendered) == labels(live)
        && !added.is_empty()
        && added
            .iter()
            .all(|expression| AKS_LABELS.contains(&expression["key"].text()))
}
