//! Makes the writes that must come before Helm's.

use anyhow::{Context as _, Result, bail};

use crate::cluster::{Cluster, Supposed};
use crate::input::Inputs;
use crate::judge::{self, Session};
use crate::repair::Options;
use crate::repair::prepare::Preparation;

/// An object may need a write of each kind, and one more if its writer has just come back.
const MOST_ROUNDS: usize = 4;

/// Makes the writes, and tells `say` of each before it is made. A dry run only tells.
pub fn prepare(
    cluster: &Cluster,
    inputs: &Inputs,
    options: &Options,
    is_dry_run: bool,
    mut say: impl FnMut(&str),
) -> Result<()> {
    for _ in 0..MOST_ROUNDS {
        let writes = judge::preparations(&mut Session::new(Some(cluster)), inputs, options)?;
        for Preparation {
            live,
            path,
            value,
            summary,
        } in &writes
        {
            if is_dry_run {
                say(&format!("the real run will prepare {live}: {summary}"));
                continue;
            }
            say(&format!("preparing {live}: {summary}"));
            cluster
                .update_without_owning(live, &[(path.pointer(), value.clone())])
                .context("Helm has changed nothing yet; it is safe to run the command again")?;
        }
        if writes.is_empty() || is_dry_run {
            return Ok(());
        }
    }
    bail!("something keeps undoing these writes; Helm has changed nothing yet")
}

/// Returns the same writes, and has `session` see the cluster as they would leave it.
pub fn suppose(
    session: &mut Session,
    inputs: &Inputs,
    options: &Options,
) -> Result<Vec<Preparation>> {
    let mut all = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let writes = judge::preparations(session, inputs, options)?;
        if writes.is_empty() {
            break;
        }
        session.suppose(writes.iter().map(|write| {
            let after = Some(write.result().into());
            Supposed::object(&write.live, write.live.namespace(), after)
        }));
        all.extend(writes);
    }
    Ok(all)
}
