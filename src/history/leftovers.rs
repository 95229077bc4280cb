//! Webhooks and conversions that the chart drops, and that stay as a stub around a writer's bundle.

use std::collections::HashSet;

use crate::apply::{LiveField, Method};
use crate::context::Context;
use crate::manifest::{FieldPath, Object};
use crate::trust::Site;

/// A live site that server-side apply cannot remove, and whose remains the server refuses.
pub struct Leftover<'a> {
    pub site: Site<'a>,
    pub owner: &'a str,
}

/// The leftovers of `object`, whose version in the last manifest is `last`.
pub fn find<'a>(context: Context<'a>, object: &'a Object, last: &'a Object) -> Vec<Leftover<'a>> {
    let mut leftovers = Vec::new();
    let kept: HashSet<_> = Site::all_in(object)
        .iter()
        .map(Site::webhook_name)
        .collect();
    for dropped in Site::all_in(last) {
        if !kept.contains(&dropped.webhook_name())
            && Method::of(context, object).is_server_side()
            && let Some(live) = context.live(object).found()
            && let Some(site) = dropped.counterpart(live)
            && let Some(owner) = LiveField::read(live, &anchor(&site)).other_owner()
        {
            leftovers.push(Leftover {
                site,
                owner: owner.name,
            });
        }
    }
    leftovers
}

/// Whether `object` is worth a look at its last version, which may cost a request.
pub fn may_be_in(context: Context, object: &Object) -> bool {
    context.operation.is_helm4 && Site::can_be_in(object) && object.kind() != "APIService"
}

/// The field whose owner keeps a site from being removed. An entry of a list goes with all its
/// fields, unless another manager has applied the entry itself.
fn anchor(site: &Site) -> FieldPath {
    match &site.webhook {
        Some((_, entry)) => entry.key("name"),
        None => site.bundle_path(),
    }
}
