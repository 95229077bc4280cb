//! Tells a Secret value that the chart makes anew from one that the user has changed.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::Session;
use crate::context::Context;
use crate::helm::RenderedRelease;
use crate::history::deletions::has_claims;
use crate::input::Inputs;
use crate::manifest::{FieldPath, Fields, Inventory, Object};
use crate::pki::encode_base64;
use crate::rules::{Finding, unchecked_upgrade};
use crate::trust::TlsSecret;

/// Adds a second render to `inputs`, which are those of the `first`, if a value changes for no
/// visible reason: a render is most of the run time. Returns the doubts that remain without one.
pub fn add_if_needed(
    session: &mut Session,
    inputs: &mut Inputs,
    first: &RenderedRelease,
    render: impl FnOnce() -> Result<RenderedRelease>,
) -> Result<Vec<Finding>> {
    let mut given = HashSet::new();
    FieldPath::for_each_scalar(first.values(), &mut |_, value| {
        given.insert(encode_base64(value.text().as_bytes()));
    });
    let doubts = session.read(|snapshot| {
        let (context, mut doubts) = (inputs.context(snapshot), Vec::new());
        for secret in inputs.objects.of_kind("Secret") {
            if changes_unasked(context, secret, &given) {
                let message = "a value changes, and a second render to tell why was not possible";
                doubts.push(unchecked_upgrade::on(secret, message));
            }
        }
        doubts
    })?;
    if doubts.is_empty() {
        return Ok(doubts);
    }
    tracing::debug!("a Secret's value changes, so the chart is rendered again");
    match render() {
        Ok(second) => {
            let manifests = second.manifests()?.into_iter();
            let objects = manifests.flat_map(|manifest| manifest.objects).collect();
            let objects = Inventory::new(objects, inputs.objects.namespace());
            inputs.operation.chart.get_or_insert_default().second_render = Some(Arc::new(objects));
            Ok(Vec::new())
        }
        Err(_) => Ok(doubts),
    }
}

/// Whether a live value, other than a certificate or its key, is replaced by one that is not `given`.
fn changes_unasked<'a>(context: Context<'a>, secret: &'a Object, given: &HashSet<String>) -> bool {
    let live = context
        .live(secret)
        .found()
        .map_or(&Value::Null, |it| &it.value["data"]);
    let contents = TlsSecret::read(secret);
    let has_certificate = contents.certificates().next().is_some();
    for entry in &contents.entries {
        let text = entry.path.read(&secret.value).text();
        let value = match secret.value["stringData"].get(entry.key) {
            Some(_) => encode_base64(text.as_bytes()),
            None => text.to_owned(),
        };
        let changes = match live[entry.key].non_empty() {
            Some(old) => old != value,
            // It may take the place of a key or a Secret that has been renamed.
            None => {
                context.release(secret).found().is_some() && context.input.objects().any(has_claims)
            }
        };
        if changes && !(has_certificate && entry.holds_pem()) && !given.contains(&value) {
            return context.is_applied(secret);
        }
    }
    false
}
