//! The certificates and keys that a rotator keeps in a Secret of the chart.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{ContestedField, Kind};
use crate::apply::{Effect, Field};
use crate::cluster::Seen;
use crate::context::{CaSource, Context};
use crate::history::edits::{FieldRecord, Recorded};
use crate::history::{ChartChange, Comparison, live_in_release};
use crate::manifest::{FieldPath, Fields, Object};
use crate::pki::{Bundle, encode_base64};
use crate::trust::{Graph, TlsSecret, TrustPoint, accepts, looks_like_tls};

/// How a Secret stands to the backends of the input.
#[derive(Clone, Copy, Default)]
struct Ties {
    is_mounted: bool,
    /// A backend whose bundle has a writer mounts it.
    is_writers: bool,
    /// A rotator may fill it through the API, without mounting it.
    is_near_writer: bool,
}

/// The keys of rendered Secrets that a rotator has filled or replaced, or is expected to.
pub fn secret_keys<'a>(graph: &Graph<'a>) -> Vec<ContestedField<'a>> {
    let context = graph.context;
    let mut ties = HashMap::<*const Object, Ties>::new();
    let mut writers_namespaces = HashSet::new();
    let mut contested = Vec::new();
    let mut replaced = HashSet::new();
    for point in &graph.points {
        for secret in point.backend.rendered_secrets() {
            let ties = ties.entry(secret).or_default();
            ties.is_mounted = true;
            ties.is_writers |= point.source.is_writer();
        }
        if matches!(point.source, CaSource::Controller | CaSource::Job) {
            writers_namespaces.extend([point.backend.namespace(), None]);
        }
        if let Some(serving) = &point.rendered
            && replaced.insert(std::ptr::from_ref(serving.secret.object))
        {
            contested.extend(replaced_pair(context, point).unwrap_or_default());
        }
    }
    for secret in context.input.of_kind("Secret") {
        let mut ties = ties.remove(&std::ptr::from_ref(secret)).unwrap_or_default();
        ties.is_near_writer = writers_namespaces.contains(&context.input.namespace_of(secret));
        if may_be_filled(context, secret, ties) {
            contested.extend(empty_keys(context, secret, ties));
            contested.extend(unrendered_keys(context, secret, ties));
        }
    }
    contested
}

/// The cheap conditions that make reading the live Secret worth a request.
fn may_be_filled(context: Context, secret: &Object, ties: Ties) -> bool {
    let mut entries = secret.value["data"]
        .entries()
        .chain(secret.value["stringData"].entries())
        .peekable();
    let is_bare = entries.peek().is_none();
    ties.is_writers
        || is_bare && (ties.is_mounted || ties.is_near_writer && context.operation.replaces)
        || entries.any(|(key, value)| is_blank(value) && looks_like_tls(key))
}

fn is_blank(value: &Value) -> bool {
    matches!(value.text().trim(), "" | "Cg==")
}

fn data_field<'a>(context: Context<'a>, secret: &'a Object, key: &str) -> Field<'a> {
    Field::of(context, secret, FieldPath::of("data").key(key))
}

/// Whether someone else has put a certificate or its key under `key`.
fn is_filled(live: &TlsSecret, field: &Field, key: &str, ties: Ties) -> bool {
    let holds_pki = live
        .entry(key)
        .is_some_and(|entry| !entry.is_empty() && (looks_like_tls(key) || entry.holds_pem()));
    // A hook Job that Helm 3 hides may have used kubectl.
    let owner = if ties.is_mounted {
        field.live.other_owner()
    } else {
        field.live.writer()
    };
    holds_pki && owner.is_some()
}

fn empty_keys<'a>(context: Context<'a>, secret: &'a Object, ties: Ties) -> Vec<ContestedField<'a>> {
    let rendered = TlsSecret::read(secret);
    let live = live_in_release(context, secret, secret).map(TlsSecret::read);
    let awaits_a_writer = ties.is_writers
        || ties.is_near_writer && rendered.entries.iter().all(|entry| entry.is_empty());
    let mut contested = Vec::new();
    for entry in rendered.entries.iter().filter(|entry| entry.is_empty()) {
        let field = data_field(context, secret, entry.key);
        let is_written = live
            .as_ref()
            .is_some_and(|live| is_filled(live, &field, entry.key, ties));
        if is_written || awaits_a_writer && looks_like_tls(entry.key) {
            let kind = Kind::SecretKey(entry.key);
            contested.push(ContestedField {
                field,
                path: entry.path.clone(),
                kind,
                is_written,
                record: Some(blank_record()),
            });
        }
    }
    contested
}

/// Tells the next upgrade that the chart had no value of its own here.
fn blank_record() -> FieldRecord {
    Comparison::record(None, true)
}

/// The filled keys that Helm would delete: those just dropped and, under `--force`, all that the
/// chart lacks.
fn unrendered_keys<'a>(
    context: Context<'a>,
    secret: &'a Object,
    ties: Ties,
) -> Vec<ContestedField<'a>> {
    let Some(live) = live_in_release(context, secret, secret).map(TlsSecret::read) else {
        return Vec::new();
    };
    let mut contested = Vec::new();
    let keys = live.entries.iter().map(|entry| entry.key);
    for key in keys.filter(|key| stored_value(secret, key).is_none()) {
        let field = data_field(context, secret, key);
        if is_filled(&live, &field, key, ties) && field.effect(None) == Effect::Deleted {
            let record = Some(blank_record());
            contested.push(ContestedField::written(field, Kind::SecretKey(key), record));
        }
    }
    contested
}

/// The keys of a pair that the chart ships to start with, and that a rotator has since replaced
/// along with the bundle.
fn replaced_pair<'a>(
    context: Context<'a>,
    point: &TrustPoint<'a>,
) -> Option<Vec<ContestedField<'a>>> {
    let serving = point.rendered.as_ref()?;
    let secret = serving.secret.object;
    let live = live_in_release(context, secret, secret).map(TlsSecret::read)?;
    let chain = &live.entry(serving.key)?.certificates;
    if *chain == serving.chain || !accepts(chain, point.live_certificates(), context.now) {
        return None;
    }
    let rendered = stored_value(secret, serving.key);
    let last = context.last(secret);
    let last_value = last.found().and_then(|it| stored_value(it, serving.key));
    let stored = last.and_then(|_| last_value.as_ref());
    let field = data_field(context, secret, serving.key);
    // A file may hold the key beside the certificate, so a record is of the certificates alone.
    let certificates = Some(Value::from(Bundle::encode(&serving.chain)));
    let is_recorded = [field.last_object(), field.live_object()]
        .into_iter()
        .any(|version| matches!(field.record_on(version), Recorded::Field(_)));
    let compared = if is_recorded {
        &certificates
    } else {
        &rendered
    };
    let comparison = Comparison::with_stored(&field, compared.as_ref(), stored);
    let was_shipped = match field.record_on(field.last_object()) {
        Recorded::Field(record) => record.is_regenerated(),
        Recorded::Nothing | Recorded::Unreadable => match stored {
            Seen::Found(stored) => stored != "" && Some(stored) != field.live_value(),
            Seen::Absent => false,
            Seen::Hidden | Seen::Pending => true,
        },
    };
    let is_regenerated =
        was_shipped && context.is_fresh(serving.leaf()) && !context.may_look_up(secret);
    if !comparison.is_written || comparison.chart == ChartChange::Changed && !is_regenerated {
        return None;
    }

    let record = if is_regenerated {
        FieldRecord::regenerated(true)
    } else {
        Comparison::record(certificates.as_ref(), true)
    };
    let mut contested = Vec::new();
    let entries = serving.secret.entries.iter();
    for entry in entries.filter(|entry| entry.holds_pem() && live.entry(entry.key).is_some()) {
        contested.push(ContestedField {
            field: data_field(context, secret, entry.key),
            path: entry.path.clone(),
            kind: Kind::SecretKey(entry.key),
            is_written: true,
            // Record only the certificate; never hash a private key.
            record: (entry.key == serving.key).then(|| record.clone()),
        });
    }
    Some(contested)
}

/// A key's value as the server would store it.
fn stored_value(secret: &Object, key: &str) -> Option<Value> {
    match secret.value["stringData"].get(key) {
        Some(text) => Some(encode_base64(text.text().as_bytes()).into()),
        None => secret.value["data"].get(key).cloned(),
    }
}
