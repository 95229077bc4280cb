//! Any field that server-side apply will refuse.

use std::collections::HashSet;

use super::is_worth_a_request;
use super::owned::{Difference, differences};
use crate::apply::{Effect, FieldState, Method, Owners, effect};
use crate::cluster::Seen;
use crate::manifest::{FieldPath, Object};
use crate::rules::apply_conflict::RULE;
use crate::rules::{Consequence, Finding};
use crate::trust::Graph;

/// Adds the conflicts that `findings` lacks.
pub fn add(graph: &Graph, findings: &mut Vec<Finding>) {
    let context = graph.context;
    let mut known: HashSet<_> = findings
        .iter()
        .map(|finding| (finding.origin.clone(), finding.path.clone()))
        .collect();
    for object in context.input.objects() {
        if !is_worth_a_request(context, object) || Method::of(context, object) != Method::ServerSide
        {
            continue;
        }
        let Some(live) = context.live(object).found() else {
            continue;
        };
        for difference in differences(object, live) {
            let path = &difference.path;
            // The rule reports the two spellings of an account as one.
            if conflicts(&difference)
                && path.last_key() != Some("serviceAccount")
                && known.insert((object.origin.clone(), path.clone()))
            {
                let name = path.to_string();
                findings.push(report(object, path.clone(), &name, difference.owner));
            }
        }
    }
}

pub(super) fn report(object: &Object, path: FieldPath, name: &str, owner: &str) -> Finding {
    let message =
        format!("the upgrade will fail: {name} differs from the live value, which {owner:?} owns");
    RULE.on(object, path, message)
        .server_says(format!("Apply failed: conflict with {owner:?}"))
        .help(format!(
            "Render the live value, or leave the field out so that it stays with {owner:?}. \
             To replace it, upgrade with --force-conflicts."
        ))
        .harm(Consequence::Refused)
}

fn conflicts(difference: &Difference) -> bool {
    let field = FieldState {
        stored: Seen::Hidden,
        live: Some(difference.live),
        owners: Owners {
            helm: false,
            others: true,
        },
        method: Method::ServerSide,
    };
    effect(field, Some(difference.rendered)) == Effect::Conflict
}
