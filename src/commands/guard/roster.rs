//! Which of the cluster's CA bundles have a writer.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use serde_json::Value;

use crate::apply::guard::{self, Roster};
use crate::config::Config;
use crate::context::{Context, Mode, Probe};
use crate::input::Inputs;
use crate::judge::{Session, applier};
use crate::manifest::{Fields, Inventory};
use crate::pki::{Bundle, decode_base64, encode_base64};
use crate::trust::{Graph, Site, TRUST_KINDS, TrustPoint, accepts, injection};

/// The API server takes 100,000 letters in one expression. An object that does not fit is still
/// guarded by who owns its bundle.
const LONGEST_LIST: usize = 90_000;

/// The roster for the cluster of `session`. Fails if it may not list one of the kinds.
pub fn survey(session: &mut Session, config: Arc<Config>, now: Timestamp) -> Result<Roster> {
    let lists = session.read(|snapshot| {
        TRUST_KINDS.map(|(kind, _)| {
            let all = snapshot
                .list(kind, None, "")
                .found()
                .with_context(|| format!("listing each {kind} is forbidden"))?;
            anyhow::Ok(all.shared_objects().to_vec())
        })
    })?;
    let mut objects = lists.into_iter().collect::<Result<Vec<_>>>()?.concat();
    objects.retain(|it| !Site::all_in(it).is_empty());
    let inputs = Inputs::new(
        Mode::Cluster(Probe::None),
        Inventory::new(objects, None),
        config,
        now,
    );
    session.inspect(&inputs, roster_of)
}

fn roster_of(graph: &Graph) -> Roster {
    let (mut roster, mut room) = (Roster::default(), LONGEST_LIST);
    for points in graph
        .points
        .chunk_by(|a, b| std::ptr::eq(a.site.object, b.site.object))
    {
        let key = guard::key_of(points[0].site.object);
        let Some(writer) = points
            .iter()
            .filter_map(|it| writer_of(graph.context, it))
            .max()
        else {
            continue;
        };
        let mut stale = Vec::from_iter(points.iter().filter_map(stale_bundle));
        stale.sort();
        stale.dedup();
        let size = Value::from(&*key).to_string().len()
            + Value::from(writer).to_string().len().max(stale.len() * 34)
            + 4;
        if let Some(left) = room.checked_sub(size) {
            room = left;
            roster
                .stale
                .extend((!stale.is_empty()).then(|| (key.clone(), stale)));
            roster.writers.insert(key, writer.to_owned());
        }
    }
    roster
}

/// The field manager that has written the bundle. It is empty if the backend has since moved to the
/// CA that the guard has added, so that the next deployment ends the old one.
fn writer_of<'p>(context: Context, point: &'p TrustPoint) -> Option<&'p str> {
    let live = point.live_bundle()?;
    let added = guard::added_part(live.field.value.text()).map(Bundle::decode);
    let has_moved = added.is_some_and(|added| {
        point
            .serving()
            .is_some_and(|it| accepts(&it.chain, &added.certificates, context.now))
    });
    let writer = live.field.writer().map(|it| it.name);
    let is_idle = |name: &&str| {
        injection::is_injector(name) && injection::requested(point.site.object).is_none()
    };
    if has_moved {
        Some("")
    } else {
        writer.filter(|it| !is_idle(it))
    }
}

/// The fingerprint of the bundle that was deployed last, if it is not the one that works.
fn stale_bundle(point: &TrustPoint) -> Option<String> {
    let applied = applier::last_applied(point.site.object);
    let applied = point
        .site
        .counterpart(&applied)
        .and_then(|it| it.bundle_field());
    let text = applied.or_else(|| point.last_field().found())?.text();
    let bundle = encode_base64(&decode_base64(text.as_bytes())?);
    let live = point.site.bundle_field()?.text();
    guard::fingerprint(&bundle)
        .filter(|_| bundle != live && guard::added_part(live) != Some(&bundle))
}
