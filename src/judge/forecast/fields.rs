//! Whether the fields that a certificate's writer sets beside the bundle survive.

use super::{Reason, Verdict};
use crate::apply::Effect;
use crate::history::contested::{self, Kind};
use crate::trust::Graph;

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
            reasons.push(Verdict::Refused.on(field.object, message));
        } else if contested.kind != Kind::Defaulted {
            let message = format!("{name} loses the value that was set at run time");
            reasons.push(Verdict::Breaks.on(field.object, message));
        }
    }
    reasons
}
