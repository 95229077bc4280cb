//! Whether the fields that a certificate's writer sets beside the bundle survive.

use super::{Outcome, Reason};
use crate::trust::Graph;
use crate::upgrade::Effect;
use crate::upgrade::contested::{self, Kind};

pub fn reasons(graph: &Graph) -> Vec<Reason> {
    let mut reasons = Vec::new();
    for contested in contested::find(graph) {
        let field = &contested.field;
        if !contested.is_written
            || !contested.is_at_risk()
            || !graph.context.is_applied(field.object)
        {
            continue;
        }
        let name = field.key();
        if field.effect(field.rendered) == Effect::Conflict {
            let message = format!("{name} conflicts with the value of another manager");
            reasons.push(Outcome::Refused.on(field.object, message));
        } else if contested.kind != Kind::Defaulted {
            let message = format!("{name} loses the value that was set at run time");
            reasons.push(Outcome::Breaks.on(field.object, message));
        }
    }
    reasons
}
