//! Step two for a bundle: the least output that has the wanted effect.

use std::collections::HashSet;

use serde_json::Value;

use super::wanted::{Trust, Wanted};
use crate::apply::{Effect, FieldState, Method, effect};
use crate::cluster::Seen;
use crate::context::Context;
use crate::history::ChartChange;
use crate::history::bundle::{Inheritance, is_about_to_be_filled};
use crate::pki::{Bundle, BundleState};
use crate::trust::{TrustPoint, bundle_of};

/// What the manifest holds in a `caBundle`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Output {
    AsRendered,
    Omitted,
    /// Byte for byte.
    Live(Value),
    WholeSet(Value),
    /// An empty string, which deletes a live bundle that leaving the field out would not.
    Cleared,
}

impl Output {
    /// The field's value in the output, or `None` if it is left out.
    pub fn value<'v>(&'v self, rendered: Option<&'v Value>) -> Option<&'v Value> {
        static EMPTY: Value = Value::String(String::new());
        match self {
            Self::AsRendered => rendered,
            Self::Omitted => None,
            Self::Live(value) | Self::WholeSet(value) => Some(value),
            Self::Cleared => Some(&EMPTY),
        }
    }

    /// Its name in the debug log.
    pub fn name(&self) -> &'static str {
        match self {
            Self::AsRendered => "as rendered",
            Self::Omitted => "omitted",
            Self::Live(_) => "the live value",
            Self::WholeSet(_) => "the whole set",
            Self::Cleared => "cleared",
        }
    }
}

/// The first output that has the wanted effect without a conflict. Those that store a live value in
/// the release come last, because a rollback would restore it.
pub fn least_output<'a>(
    context: Context<'a>,
    point: &TrustPoint<'a>,
    field: FieldState,
    inherited: &Inheritance,
    wanted: &Wanted,
) -> Output {
    if wanted.certificates.is_empty() {
        return without_trust(context, point, field);
    }
    let rendered = point.site.bundle_field();
    let live_will_work = field.live.is_some()
        && inherited.value == field.live
        && will_work(point, inherited, wanted);
    // Changing a value that Helm does not send would give a rollback something to restore.
    if live_will_work && wanted.facts.is_written && is_never_sent(field, rendered) {
        return Output::AsRendered;
    }

    // A bare post-renderer cannot take a live value out of the release again, where it would undo
    // its writer's next work. That is worse than a gap, if the chart itself stores nothing.
    if !context.operation.is_prepared
        && rendered.is_none()
        && wanted.trust == Trust::Written
        && field.method.is_patch()
        && effect(field, None) == Effect::Deleted
        && is_about_to_be_filled(context, point)
    {
        return Output::AsRendered;
    }

    let mut candidates = vec![Output::AsRendered];
    // An old CA can retire only from a value that Helm holds.
    if wanted.old.is_empty() || effect(field, Output::Cleared.value(None)) == Effect::Conflict {
        candidates.push(Output::Omitted);
    }
    candidates.extend(inherited.value.cloned().map(Output::Live));
    candidates.push(Output::WholeSet(
        Bundle::encode(&wanted.certificates).into(),
    ));
    for output in candidates {
        let value = output.value(rendered);
        if effect(field, value) != Effect::Conflict && covers(field.value_after(value), wanted) {
            return output;
        }
    }
    if live_will_work && effect(field, None) == Effect::Untouched {
        Output::Omitted
    } else {
        Output::AsRendered
    }
}

fn covers(value: Option<&Value>, wanted: &Wanted) -> bool {
    let bundle = bundle_of(value);
    let trusted: HashSet<_> = bundle.certificates.iter().collect();
    bundle.state == BundleState::Pem
        && wanted.certificates.iter().all(|ca| trusted.contains(ca))
        && !wanted.retired.iter().any(|ca| trusted.contains(ca))
}

/// Whether the live bundle can do without the CAs that it lacks. Never when the chart has just
/// brought a CA whose serving certificate caulk has not seen.
fn will_work(point: &TrustPoint, inherited: &Inheritance, wanted: &Wanted) -> bool {
    if wanted.facts.chart == ChartChange::Changed && !wanted.facts.signed_mounted {
        return false;
    }
    !point.is_served_under(&wanted.certificates)
        || point.is_served_under(&inherited.bundle.certificates)
}

fn is_never_sent(field: FieldState, rendered: Option<&Value>) -> bool {
    field.method == Method::TwoWayPatch
        && rendered.is_some_and(|value| field.stored == Seen::Found(value))
}

/// The output when nothing is to be trusted yet: omitted if the rendered value can only do harm.
fn without_trust(context: Context, point: &TrustPoint, field: FieldState) -> Output {
    let is_in_the_way = match point.bundle.state {
        BundleState::Absent => false,
        BundleState::Placeholder => true,
        BundleState::Empty => point.writer.is_some() || !point.backend.is_url(),
        BundleState::Pem | BundleState::Invalid(_) => point.writer.is_some(),
    };
    // Once it is stored, Helm never sends it again. Left out, a plain upgrade would send it.
    let is_sent_only_once = field.method == Method::TwoWayPatch
        && context.cluster.has_cluster()
        && point.live.is_absent();
    if is_in_the_way && !is_sent_only_once && !is_never_sent(field, point.site.bundle_field()) {
        Output::Omitted
    } else {
        Output::AsRendered
    }
}

/// The output beside `insecureSkipTLSVerify`, where the API server refuses even a live bundle.
pub fn insecure_output(point: &TrustPoint, field: FieldState) -> Output {
    let is_stand_in = point.bundle.state == BundleState::Placeholder;
    let output = if is_stand_in || point.source.is_writer() {
        Output::Omitted
    } else {
        Output::AsRendered
    };
    let value = output.value(point.site.bundle_field());
    let leaves_live_bundle =
        field.live.is_some() && value.is_none() && effect(field, None) == Effect::Untouched;
    if leaves_live_bundle && effect(field, Output::Cleared.value(None)) == Effect::Deleted {
        Output::Cleared
    } else {
        output
    }
}
