//! What `helm rollback` would do. It applies a stored manifest, and runs no post-renderer.

use super::{Forecast, Judgement, Outcome};
use crate::manifest::Inventory;
use crate::trust::{ChartFacts, Context, HelmOperation};

/// `server_side` is how the `target` revision was applied, which a rollback follows.
pub fn to(context: Context, target: &Inventory, server_side: bool) -> Forecast {
    let mut objects = target.shared_objects().to_vec();
    objects.retain(|object| {
        !object.is_hook() || object.hook_events().any(|it| it.ends_with("-rollback"))
    });
    let input = Inventory::new(objects, target.namespace());
    let operation = HelmOperation {
        release: context.operation.release.clone(),
        is_helm4: server_side,
        server_side: Some(server_side),
        is_render: true,
        chart: Some(ChartFacts::default()),
        ..HelmOperation::default()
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
            forecast.extend([Outcome::Unknown.on(object, message)]);
        }
    }
    forecast
}
