//! One field of a rendered object, looked up in the last manifest and in the cluster.

use serde_json::Value;

use super::{Effect, FieldState, LiveField, Method, effect, guard};
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Object, Step};

/// A field of a rendered object, together with its live version.
#[derive(Clone)]
pub struct Field<'a> {
    context: Context<'a>,
    pub object: &'a Object,
    pub path: FieldPath,
    pub rendered: Option<&'a Value>,
    /// Without a value or managers when the cluster lacks the field, or does not show it.
    pub live: LiveField<'a>,
}

impl<'a> Field<'a> {
    /// The field of `object` at `path`.
    pub fn of(context: Context<'a>, object: &'a Object, path: FieldPath) -> Self {
        let mut live = LiveField::absent();
        if let Some(live_object) = context.live(object).found()
            && let Some(live_path) = path.counterpart(&object.value, &live_object.value)
        {
            live = guard::live_field(context, live_object, &live_path, path.get(&object.value));
        }
        Self {
            context,
            object,
            rendered: path.get(&object.value),
            path,
            live,
        }
    }

    /// The value in the cluster, if there is one.
    pub fn live_value(&self) -> Option<&'a Value> {
        Some(self.live.value).filter(|value| !value.is_null())
    }

    /// The field in the last manifest. Asking may cost a request for Helm's records.
    pub fn stored(&self) -> Seen<&'a Value> {
        self.context
            .last(self.object)
            .and_then(|last| self.value_in(last))
    }

    /// The cluster's version of the object.
    pub fn live_object(&self) -> Option<&'a Object> {
        self.context.live(self.object).found()
    }

    /// The last manifest's version of the object.
    pub fn last_object(&self) -> Option<&'a Object> {
        self.context.last(self.object).found()
    }

    /// The path with each item's name for its index, which stays the same when a list is reordered.
    pub fn key(&self) -> String {
        let (mut key, mut value) = (String::new(), &*self.object.value);
        for step in self.path.steps() {
            match step {
                Step::Key(name) => {
                    value = &value[name];
                    key += &format!("{}{name}", if key.is_empty() { "" } else { "." });
                }
                Step::Index(index) => {
                    value = &value[index];
                    key += &format!("[{}]", value["name"].as_str().unwrap_or(&index.to_string()));
                }
            }
        }
        key
    }

    /// Whether the last revision's templates or values spell out `value`. `None` when that cannot
    /// be told.
    pub fn is_in_stored_chart(&self, value: Option<&Value>) -> Option<bool> {
        self.context
            .release(self.object)
            .found()?
            .chart_holds(value?.non_empty()?)
    }

    /// The field in another version of the object.
    fn value_in(&self, other: &'a Object) -> Option<&'a Value> {
        self.path
            .counterpart(&self.object.value, &other.value)?
            .get(&other.value)
    }

    /// All that decides what an output does to the field.
    pub fn state(&self) -> FieldState<'a> {
        FieldState {
            stored: self.stored(),
            live: self.live_value(),
            owners: self.live.owners(self.context.operation.applier),
            method: Method::of(self.context, self.object),
        }
    }

    /// What Helm will do to the live field, given this output.
    pub fn effect(&self, output: Option<&Value>) -> Effect {
        effect(self.state(), output)
    }

    /// Whether the cluster has a value here that the unedited render leaves in place.
    pub fn keeps_live_value(&self) -> bool {
        self.live_value().is_some() && self.effect(self.rendered) == Effect::Untouched
    }
}
