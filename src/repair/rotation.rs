//! `--rotate` rotates, or fails.

use anyhow::{Result, ensure};

use super::{Options, Repairs};
use crate::context::Context;
use crate::history::live_in_release;
use crate::manifest::shell_word;
use crate::trust::{Graph, TlsSecret, TrustPoint};

/// Fails if `--rotate` is given and the output of `repairs` leaves a live key in use.
pub fn insist(graph: &Graph, options: &Options, repairs: &mut Repairs) -> Result<()> {
    let member = graph
        .context
        .input
        .objects()
        .next()
        .filter(|_| options.rotate);
    let Some(member) = member.filter(|it| graph.context.release(it).found().is_some()) else {
        return Ok(());
    };
    let (namespace, release) = graph.context.release_name(member).unwrap_or_default();
    let command = format!(
        "`caulk rotate {} -n {}`",
        shell_word(release),
        shell_word(namespace)
    );
    let input = &repairs.applied_to(graph.context.input);
    let output = Graph::build(Context {
        input,
        ..graph.context
    });
    let points = output
        .points
        .iter()
        .filter(|it| options.may_edit(it.site.object));
    let changes: Vec<_> = points
        .filter_map(|it| gets_a_new_key(output.context, it))
        .collect();
    ensure!(
        !changes.is_empty() && !changes.contains(&false),
        "--rotate would leave the live key in use, since this upgrade brings no new one; \
         {command} replaces it, or says what does"
    );
    repairs.notices.insert(format!(
        "the old CA stays trusted until an upgrade after this rollout; {command} does both halves at once"
    ));
    Ok(())
}

/// `None` when the pair is not the release's to supply.
fn gets_a_new_key<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<bool> {
    let Some(serving) = &point.rendered else {
        // Helm 3 may hide its Secret.
        let is_new = |it| context.is_fresh(it) && !point.live_certificates().contains(it);
        return point.bundle.intended.iter().any(is_new).then_some(true);
    };
    let secret = serving.secret.object;
    let live = live_in_release(context, secret, secret).map(TlsSecret::read);
    Some(context.is_applied(secret) && live.is_none_or(|it| it.key_of(serving.leaf()).is_none()))
}
