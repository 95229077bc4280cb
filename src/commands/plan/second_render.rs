//! Tells a Secret value that the chart makes anew from one that the user has changed.

use std::sync::Arc;

use anyhow::Result;

use super::preview::Request;
use crate::context::Context;
use crate::helm::{Helm, RenderedRelease};
use crate::input::Inputs;
use crate::judge::Session;
use crate::judge::forecast::{Reason, Verdict};
use crate::manifest::{FieldPath, Fields, Inventory, Object};
use crate::pki::encode_base64;
use crate::trust::TlsSecret;

#[derive(Default)]
pub struct SecondRender {
    pub objects: Option<Arc<Inventory>>,
    /// Why one was needed, when it could not be had.
    pub doubts: Vec<Reason>,
}

/// A render is most of the run time, so there is none unless a value changes for no visible reason.
pub fn if_needed(
    helm: &Helm,
    session: &mut Session,
    request: &Request,
    first: &RenderedRelease,
    inputs: &Inputs,
) -> Result<SecondRender> {
    let mut given = Vec::new();
    FieldPath::for_each_scalar(first.values(), &mut |_, value| {
        given.push(encode_base64(value.text().as_bytes()));
    });
    let doubts = session.read(|snapshot| {
        let (context, mut doubts) = (inputs.context(snapshot), Vec::new());
        for secret in inputs.objects.of_kind("Secret") {
            if changes_unasked(context, secret, &given) {
                let message = "a value changes, and a second render to tell why was not possible";
                doubts.push(Verdict::Unknown.on(secret, message));
            }
        }
        doubts
    })?;
    if doubts.is_empty() {
        return Ok(SecondRender::default());
    }
    tracing::debug!("a Secret's value changes, so the chart is rendered again");
    match request.dry_run.run(helm) {
        // Values from a pipe can be read only once.
        Ok(second) if second.values() == first.values() => {
            let manifests = second.manifests()?.into_iter();
            let objects = manifests.flat_map(|manifest| manifest.objects).collect();
            let objects = Inventory::new(objects, inputs.objects.namespace());
            Ok(SecondRender {
                objects: Some(Arc::new(objects)),
                doubts: Vec::new(),
            })
        }
        _ => Ok(SecondRender {
            objects: None,
            doubts,
        }),
    }
}

/// Whether a live value, other than a certificate or its key, gives way to one that is not `given`.
fn changes_unasked<'a>(context: Context<'a>, secret: &'a Object, given: &[String]) -> bool {
    let Some(live) = context.live(secret).found() else {
        return false;
    };
    let contents = TlsSecret::read(secret);
    let has_certificate = contents.certificates().next().is_some();
    for entry in &contents.entries {
        let text = entry.path.read(&secret.value).text();
        let value = match secret.value["stringData"].get(entry.key) {
            Some(_) => encode_base64(text.as_bytes()),
            None => text.to_owned(),
        };
        let changes = live.value["data"][entry.key]
            .non_empty()
            .is_some_and(|old| old != value);
        if changes && !(has_certificate && entry.holds_pem()) && !given.contains(&value) {
            return context.is_applied(secret);
        }
    }
    false
}
