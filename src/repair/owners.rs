//! Who should own a bundle once Helm has applied it server-side, so that plain Helm does no harm.

use std::collections::BTreeMap;

use super::disown;
use super::prepare::Preparation;
use crate::apply::{Field, HELM_MANAGER, managed_also_by, managed_by_alone};
use crate::cluster::FIELD_MANAGER;
use crate::context::Context;
use crate::history::bundle::field_of;
use crate::history::edits::Recorded;
use crate::manifest::{FieldPath, Object, ObjectName};
use crate::trust::{Graph, TrustPoint};

/// The changes of owner that follow from the stored manifest in `graph`, one for each object.
pub fn writes(graph: &Graph) -> Vec<Preparation> {
    let mut changes = BTreeMap::<ObjectName, (&Object, Vec<FieldPath>, Vec<FieldPath>)>::new();
    for point in &graph.points {
        let Some(live) = point.live_bundle() else {
            continue;
        };
        let is_given_up = is_given_up(graph.context, point);
        if is_given_up || is_to_be_shared(graph.context, point) {
            let (object, path) = (live.site.object, live.site.bundle_path());
            let entry = changes.entry(object.full_name());
            let (_, given_up, shared) = entry.or_insert((object, Vec::new(), Vec::new()));
            if is_given_up { given_up } else { shared }.push(path);
        }
    }
    let writes = changes.into_values().map(|(live, given_up, shared)| {
        let managers = managed_by_alone(None, live, &given_up);
        let write = Preparation::of_owners(live, managers, GIVEN_UP.into());
        if shared.is_empty() {
            return write;
        }
        let managers = managed_also_by(FIELD_MANAGER, &write.result(), &shared);
        Preparation::of_owners(live, managers, SHARED.into())
    });
    writes.collect()
}

const GIVEN_UP: &str = "leave caBundle to its writer";
const SHARED: &str =
    "own caBundle beside Helm until its writer's CA retires, so that plain Helm cannot remove that";

/// Whether caulk has put the live bundle into the manifest. Once Helm no longer owns it, server-side
/// apply leaves it alone, so that it can be taken out again.
fn is_given_up<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    disown::is_stored_live_value(context, point)
        && disown::is_helms_alone(context, point)
        && point.rendered.is_none()
}

/// Whether pods may still need the CA of a writer from which caulk has taken the bundle. The writer's
/// ownership had kept a plain rollback from deleting it, so caulk's takes that place.
fn is_to_be_shared<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> bool {
    let field = field_of(context, &point.site);
    let Recorded::Field(record) = field.record_on(Some(field.object)) else {
        return false;
    };
    record.old.iter().any(|it| it.is_taken_over) && disown::is_helms_alone(context, point)
}

/// Whether caulk owns the live bundle, and nobody else but Helm. It steps back for each operation of its own.
pub(super) fn is_shared_now(bundle: &Field) -> bool {
    let mut others = bundle
        .live
        .managers
        .iter()
        .filter(|it| it.name != HELM_MANAGER)
        .peekable();
    others.peek().is_some() && others.all(|it| it.name == FIELD_MANAGER)
}
