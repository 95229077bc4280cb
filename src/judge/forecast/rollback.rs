//! What `helm rollback` would do. It applies a stored manifest, and runs no post-renderer.

use super::{Forecast, Judgement, Verdict};
use crate::context::Context;
use crate::helm::{ChartFacts, Operation};
use crate::manifest::{Inventory, Object};

/// `server_side` is how the `target` revision was applied, which a rollback follows.
pub fn to(context: Context, target: &Inventory, server_side: bool) -> Forecast {
    let mut objects = target.shared_objects().to_vec();
    let skips_hooks = !target.objects().any(runs_at_rollback);
    // Hooks that do not run still show who writes a bundle, unless they would count as running.
    objects.retain(|object| skips_hooks || !object.is_hook() || runs_at_rollback(object));
    let input = Inventory::new(objects, target.namespace());
    let operation = Operation {
        release: context.operation.release.clone(),
        is_helm4: server_side,
        server_side: Some(server_side),
        is_render: true,
        skips_hooks,
        chart: Some(ChartFacts::default()),
        ..Operation::default()
    };
    let context = Context {
        input: &input,
        unreadable: &[],
        operation: &operation,
        kept_fields: &[],
        ..context
    };
    let mut forecast = Judgement::of(context).forecast;
    for object in input.objects().filter(|object| !object.is_hook()) {
        if context.last(object).is_absent() && context.live(object).found().is_some() {
            let message = "it exists outside the current manifest, which some Helm versions refuse";
            forecast.extend([Verdict::Unknown.on(object, message)]);
        }
    }
    forecast
}

fn runs_at_rollback(hook: &Object) -> bool {
    hook.hook_events().any(|event| event.ends_with("-rollback"))
}
