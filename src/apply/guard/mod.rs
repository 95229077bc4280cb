//! The guard: a MutatingAdmissionPolicy with which the API server keeps a working CA bundle.
//!
//! [`policy`] spells it in CEL, and [`admit`] is the model of that. For the same Service:
//!
//! - a blank bundle or a placeholder leaves the old one
//! - so does a deployer's known stale bundle, over one that has a writer
//! - any other bundle from a deployer is added to the writer's, since the chart may mean it
//!
//! For a new webhook, the old bundle is that of another webhook with the same backend.

mod policy;

use std::collections::BTreeMap;

use serde_json::Value;

pub use policy::{is_current, manifests};

use super::{LiveField, Manager};
use crate::context::Context;
use crate::manifest::{Action, Edit, FieldPath, Fields, Object};

/// `\n# added by caulk guard\n` in base64. In a bundle, the writer's CAs come before it.
const MARK: &str = "CiMgYWRkZWQgYnkgY2F1bGsgZ3VhcmQK";
/// No certificate fits into fewer letters of base64.
const SHORTEST_BUNDLE: usize = 256;
/// Counted from the end of a bundle: a part of the last signature.
const FINGERPRINT: (usize, usize) = (68, 44);
/// The annotation of an object whose bundle caulk has decided.
const EDITS: &str = "caulk/edits";

/// What the policy is told of the cluster's objects, each by its [`key_of`].
#[derive(Default)]
pub struct Roster {
    /// The field manager of each writer. It is empty for one that has left.
    pub writers: BTreeMap<String, String>,
    /// The [`fingerprint`]s of the bundles that the deployer is known to bring.
    pub stale: BTreeMap<String, Vec<String>>,
}

/// `Kind/name`.
pub fn key_of(object: &Object) -> String {
    format!("{}/{}", object.kind(), object.name())
}

/// Tells one bundle from another, since CEL has no digest. `None` for a placeholder.
pub fn fingerprint(bundle: &str) -> Option<String> {
    let size = Some(bundle.len()).filter(|&it| it >= SHORTEST_BUNDLE)?;
    Some(format!(
        "{size}{}",
        bundle.get(size - FINGERPRINT.0..size - FINGERPRINT.1)?
    ))
}

/// The deployer's part of a `bundle` to which the guard has added one.
pub fn added_part(bundle: &str) -> Option<&str> {
    Some(bundle.split_once(MARK)?.1)
}

/// The writer of `live`, as the installed `policy` knows it.
pub fn listed_writer<'a>(policy: &'a Object, live: &Object) -> Option<&'a str> {
    let rest = policy::variable(policy, "writers")
        .split_once(&format!("{}:\"", Value::from(key_of(live))))?
        .1;
    rest.split('"').next()
}

/// The field of `live` at `path`. A bundle other than the `rendered` one gets back the writer whose
/// ownership a deployer's write has ended, although the guard has kept the value.
pub fn live_field<'a>(
    context: Context<'a>,
    live: &'a Object,
    path: &FieldPath,
    rendered: Option<&Value>,
) -> LiveField<'a> {
    let mut field = LiveField::read(live, path);
    let bundle = field.value.text();
    if path.last_key() == Some("caBundle")
        && bundle.len() >= SHORTEST_BUNDLE
        && rendered != Some(field.value)
        && field.writer().is_none()
    {
        let listed = context
            .cluster
            .guard()
            .and_then(|it| listed_writer(it, live));
        let name = listed.or(added_part(bundle).map(|_| "a writer under caulk guard"));
        field
            .managers
            .extend(name.filter(|it| !it.is_empty()).map(|name| Manager {
                name,
                time: None,
                is_helm: false,
                is_installer: false,
                is_deployer: false,
                is_owner: false,
            }));
    }
    field
}

/// Whether an installed guard keeps the CAs at `path` in `live` when a deployer brings `bundle`.
pub fn protects(context: Context, live: &Object, path: &FieldPath, bundle: &str) -> bool {
    admitted(context, live, path, bundle, false).is_some()
}

/// Does to `after`, which a deployer makes of `live`, what an installed guard does.
pub(super) fn admit(context: Context, live: &Object, after: &mut Value) {
    let is_decided = after["metadata"]["annotations"].get(EDITS).is_some();
    for new_config in client_configs(live.kind(), after) {
        let same = new_config.counterpart(after, &live.value);
        let Some(config) = same.or_else(|| sibling(live, &new_config.read(after)["service"]))
        else {
            continue;
        };
        let (old, new) = (config.read(&live.value), new_config.read(after));
        let has_same_service = ["name", "namespace"]
            .iter()
            .all(|key| old["service"][key] == new["service"][key]);
        if has_same_service
            && new["insecureSkipTLSVerify"] != true
            && let Some(bundle) = admitted(
                context,
                live,
                &config.key("caBundle"),
                new["caBundle"].text(),
                is_decided,
            )
        {
            let (path, action) = (new_config.key("caBundle"), Action::Set(bundle.into()));
            Edit { path, action }.apply_to(after);
        }
    }
}

/// The first client config of `live` that has a bundle for the same port of `service`.
fn sibling(live: &Object, service: &Value) -> Option<FieldPath> {
    let backend = |it: &Value| {
        let port = it["port"].as_u64().unwrap_or(443);
        (it["name"].clone(), it["namespace"].clone(), port)
    };
    client_configs(live.kind(), &live.value)
        .into_iter()
        .find(|it| {
            let config = it.read(&live.value);
            config["caBundle"].text().len() >= SHORTEST_BUNDLE
                && backend(&config["service"]) == backend(service)
        })
}

fn client_configs(kind: &str, object: &Value) -> Vec<FieldPath> {
    match kind {
        "APIService" => vec![FieldPath::of("spec")],
        "CustomResourceDefinition" => vec![FieldPath::of("spec.conversion.webhook.clientConfig")],
        _ => {
            let webhooks = 0..object["webhooks"].items().len();
            webhooks
                .map(|it| FieldPath::of("webhooks").index(it).key("clientConfig"))
                .collect()
        }
    }
}

/// The bundle that the guard stores in place of `new`. `None` when it stays out of the way.
fn admitted(
    context: Context,
    live: &Object,
    path: &FieldPath,
    new: &str,
    is_decided: bool,
) -> Option<String> {
    let old = path.read(&live.value).text();
    let has_service = client_configs(live.kind(), &live.value)
        .iter()
        .any(|it| it.key("caBundle") == *path && it.read(&live.value)["service"].is_object());
    if old == new || old.len() < SHORTEST_BUNDLE || !has_service {
        return None;
    }
    let policy = context
        .cluster
        .guard()
        .filter(|it| policy::has_todays_logic(it))?;
    let Some(print) = fingerprint(new) else {
        return Some(old.to_owned());
    };
    let is_written = match listed_writer(policy, live) {
        Some(writer) => !writer.is_empty(),
        None => old.contains(MARK) || LiveField::read(live, path).writer().is_some(),
    };
    let stale: Value = serde_json::from_str(policy::variable(policy, "stale")).unwrap_or_default();
    if !is_written || is_decided {
        None
    } else if stale[key_of(live)].strings().any(|it| it == print) {
        Some(old.to_owned())
    } else {
        Some(
            old.split(MARK)
                .next()?
                .replace("==", "oK")
                .replace('=', "K")
                + MARK
                + new,
        )
    }
}
