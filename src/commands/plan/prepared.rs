//! The writes of `--prepare`. No dry run keeps a write, so the model judges what follows them.

use std::sync::Arc;

use crate::cluster::Supposed;
use crate::context::Context;
use crate::judge::forecast::Judgement;
use crate::manifest::{Action, Edit};
use crate::repair::prepare::Preparation;

pub fn judge(context: Context, writes: &[Preparation]) -> Judgement {
    if writes.is_empty() {
        return Judgement::of(context);
    }
    let mut changes = Vec::new();
    for write in writes {
        let mut value = write.live.value.clone();
        let edit = Edit {
            path: write.path.clone(),
            action: Action::Set(write.value.clone()),
        };
        edit.apply_to(&mut value);
        changes.push(Supposed {
            object: &write.live,
            namespace: write.live.namespace(),
            after: Some(Arc::new(write.live.with_value(value))),
        });
    }
    context.cluster.supposing(&changes, None, |cluster| {
        Judgement::of(Context { cluster, ..context })
    })
}

pub fn notices(writes: &[Preparation]) -> impl Iterator<Item = String> {
    writes.iter().map(|Preparation { live, summary, .. }| {
        format!("for {live}, `caulk upgrade --prepare` would first {summary}")
    })
}
