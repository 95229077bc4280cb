//! Makes the writes that must come before Helm's.

use anyhow::{Context as _, Result, bail};

use crate::cluster::Cluster;
use crate::context::Context;
use crate::input::Inputs;
use crate::judge::Session;
use crate::repair::prepare::{self, Preparation};
use crate::repair::{Options, Repairs};
use crate::trust::Graph;

/// An object may need a write of each kind, and one more if its writer has just come back.
const MOST_ROUNDS: usize = 4;

/// Tells `say` of each write before it is made. A dry run only tells.
pub fn prepare(
    cluster: &Cluster,
    inputs: &Inputs,
    options: &Options,
    is_dry_run: bool,
    mut say: impl FnMut(&str),
) -> Result<()> {
    for _ in 0..MOST_ROUNDS {
        let mut session = Session::new(Some(cluster));
        let writes = session.read(|snapshot| writes_for(inputs.context(snapshot), options))??;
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

/// What the output of a render needs.
pub fn writes_for(context: Context, options: &Options) -> Result<Vec<Preparation>> {
    let output = Repairs::make(&Graph::build(context), options)?.applied_to(context.input);
    let graph = Graph::build(Context {
        input: &output,
        ..context
    });
    Ok(prepare::writes(&graph, options))
}
