//! The pairs and Secrets that `--ca generate` makes, and how a later upgrade knows them again.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::key_names::Keys;
use super::{Change, Repairer};
use crate::apply::Field;
use crate::history::Comparison;
use crate::history::edits::Recorded;
use crate::manifest::{Action, FieldPath, Fields, Object};
use crate::pki::{Certificate, Issued, encode_base64};
use crate::trust::{Address, TlsSecret, TrustPoint, accepting_root};

const TLS_TYPE: &str = "kubernetes.io/tls";
const TLS_KEYS: [&str; 2] = ["tls.crt", "tls.key"];

/// The names of a certificate for these points. The first is its common name.
pub fn dns_names(points: &[&TrustPoint]) -> Vec<String> {
    let mut names = Vec::new();
    for backend in points.iter().map(|point| &point.backend) {
        if let Address::Service {
            namespace, name, ..
        } = backend.address
            && !names.contains(&backend.host)
        {
            names.extend(spellings(name, namespace));
        }
    }
    names
}

fn spellings(service: &str, namespace: &str) -> [String; 4] {
    let host = format!("{service}.{namespace}.svc");
    [
        host.clone(),
        format!("{host}.cluster.local"),
        format!("{service}.{namespace}"),
        service.to_owned(),
    ]
}

/// Whether a Secret holds a certificate with exactly the names and usage that caulk gives one,
/// whichever CA signed it.
pub fn holds_generated_pair(secret: &Object) -> bool {
    TlsSecret::read(secret).certificates().any(|certificate| {
        let names = &certificate.dns_names;
        let mut labels = names.first().map_or("", String::as_str).split('.');
        let (Some(service), Some(namespace)) = (labels.next(), labels.next()) else {
            return false;
        };
        names.starts_with(&spellings(service, namespace))
            && names[0].starts_with(&certificate.common_name)
            && !certificate.has_server_and_client_usage()
    })
}

/// The pair in a Secret, if it covers `names` and one of `roots` verifies it.
pub fn sound_pair(
    secret: &TlsSecret,
    keys: &Keys,
    names: &[String],
    roots: &[Certificate],
    now: Timestamp,
) -> Option<Issued> {
    let certificate = secret.entry(&keys.certificate)?.certificates.first()?;
    let private_keys = secret.entry(&keys.key)?.private_keys();
    let key = private_keys.iter().find(|it| it.belongs_to(certificate))?;
    let authority = accepting_root(std::slice::from_ref(certificate), roots, now)?;
    if !names.iter().all(|name| certificate.covers(name)) {
        return None;
    }
    Some(Issued {
        authority,
        certificate: certificate.clone(),
        key_pem: key.pem(),
    })
}

/// A Secret's `data` for the certificate, its key and its CA.
pub fn secret_data(keys: &Keys, pair: &Issued) -> Map<String, Value> {
    let data = [
        (&keys.certificate, pair.certificate.pem()),
        (&keys.key, pair.key_pem.clone()),
        (&keys.authority, pair.authority.pem()),
    ];
    data.into_iter()
        .map(|(key, pem)| (key.clone(), encode_base64(pem.as_bytes()).into()))
        .collect()
}

/// The manifest of a Secret that the render lacks.
pub fn new_secret(
    name: &str,
    namespace: Option<&str>,
    live: Option<&Object>,
    data: Map<String, Value>,
) -> Value {
    let natural = if TLS_KEYS.iter().all(|key| data.contains_key(*key)) {
        TLS_TYPE
    } else {
        "Opaque"
    };
    // A Secret's type is immutable.
    let kind = live
        .and_then(|live| live.value["type"].as_str())
        .unwrap_or(natural);
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace},
        "type": kind,
        "data": data,
    })
}

impl<'a> Repairer<'_, 'a> {
    /// Keeps the type of a Secret that caulk added and the chart takes over, since it is immutable.
    pub(super) fn keep_generated_type(&mut self, secret: &'a Object) {
        let Some(last) = self.context.last(secret).found() else {
            return;
        };
        if type_of(last) == type_of(secret) || !self.may_edit(secret) {
            return;
        }
        let field = Field::of(self.context, secret, FieldPath::of("type"));
        let is_caulks =
            holds_generated_pair(last) || matches!(field.record_on(Some(last)), Recorded::Field(_));
        if !is_caulks || field.live.value != type_of(last) {
            return;
        }
        let summary = "kept the type that caulk gave it, which cannot change";
        let mut change = Change::set(secret, field.path.clone(), type_of(last), summary);
        for key in TLS_KEYS {
            if type_of(last) == TLS_TYPE && TlsSecret::read(secret).entry(key).is_none() {
                // The type requires these keys, but lets them be empty.
                change = change.and(FieldPath::of("data").key(key), Action::Set("".into()));
            }
        }
        self.add(secret, change);
        self.record(&field, Comparison::record(field.rendered, false));
    }
}

fn type_of(secret: &Object) -> &str {
    secret.value["type"].non_empty().unwrap_or("Opaque")
}
