//! From the state before, the output and the applier to the object afterwards.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::ownership::Ownership;
use super::request::marked;
use super::schema::{ListType, retains_keys};
use super::{Effect, FieldState, LiveField, Method, effect, guard, is_recreated};
use crate::cluster::{DryRunResult, Seen};
use crate::context::Context;
use crate::helm::Applier;
use crate::manifest::{FieldPath, Fields, Object, Step};
use crate::pki::encode_base64;

/// The parts of `metadata` that a manifest decides. The rest is the server's.
const APPLIED_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// An object once it has been applied.
pub struct After<'a> {
    /// From the server's dry run. Without one it is modelled, and lacks the server's defaults.
    pub value: Value,
    /// The live fields that change, or that conflict.
    pub changes: Vec<FieldChange<'a>>,
    /// The server refuses the object, so the cluster keeps the live one.
    pub is_refused: bool,
}

/// What happens to one live field, or to a list or mapping that is treated as one value.
pub struct FieldChange<'a> {
    /// In the output. For an item that leaves a list, that of the list.
    pub path: FieldPath,
    pub effect: Effect,
    /// The field before the change.
    pub live: LiveField<'a>,
    /// The output differs from the last manifest here.
    pub is_new: bool,
}

/// What becomes of `object` when the operation of `context` applies it.
pub fn apply<'a>(context: Context<'a>, object: &'a Object) -> After<'a> {
    let mut after = modelled(context, object);
    // The server's answer outranks the model's.
    match context.dry_run(object) {
        Some(DryRunResult::Accepted(result)) => {
            after.value = result.value.clone();
            after.changes.retain(|it| it.effect != Effect::Conflict);
        }
        Some(DryRunResult::Refused(_)) => after.is_refused = true,
        _ => after.is_refused = after.changes.iter().any(|it| it.effect == Effect::Conflict),
    }
    after
}

fn modelled<'a>(context: Context<'a>, object: &'a Object) -> After<'a> {
    let mut value = marked(context, object, object.value.clone());
    let mut changes = Vec::new();
    if let Some(live) = context.live(object).found() {
        let whole = Versions {
            method: Method::of(context, object),
            applier: context.operation.applier,
            path: FieldPath::default(),
            stored: context.last(object).and_then(|last| Some(&*last.value)),
            output: Some(&value),
            live: Some(&live.value),
            ownership: Ownership::of(live),
        };
        value = whole.merge_mapping(&mut changes);
        if !object.is_hook() || !is_recreated(object) {
            guard::admit(context, live, &mut value);
        }
    }
    if object.kind() == "Secret" {
        fold_string_data(&mut value, &object.value["stringData"]);
    }
    After {
        value,
        changes,
        is_refused: false,
    }
}

/// The server writes `stringData` over `data`, and does not store it.
fn fold_string_data(secret: &mut Value, string_data: &Value) {
    for (key, text) in string_data.entries() {
        if secret["data"].is_object() || secret["data"].is_null() {
            secret["data"][key] = encode_base64(text.text().as_bytes()).into();
        }
    }
    if let Some(fields) = secret.as_object_mut() {
        fields.shift_remove("stringData");
    }
}

/// One place in an object, in the last manifest, the output and the cluster.
struct Versions<'o, 'a> {
    method: Method,
    applier: Applier,
    path: FieldPath,
    stored: Seen<&'a Value>,
    output: Option<&'o Value>,
    live: Option<&'a Value>,
    ownership: Ownership<'a>,
}

impl<'a> Versions<'_, 'a> {
    /// The value here afterwards. What changes is added to `changes`.
    fn merge(&self, changes: &mut Vec<FieldChange<'a>>) -> Option<Value> {
        let Some(live) = self.live else {
            return self.merge_as_one(changes);
        };
        if self.output == self.live || self.is_the_servers() {
            return Some(live.clone());
        }
        let is_server_side = self.method.is_server_side();
        let has_parts = match self.output {
            Some(Value::Object(_)) => live.is_object(),
            Some(Value::Array(_)) => live.is_array(),
            // Server-side apply takes Helm's parts out of a value that it shares with others.
            None | Some(Value::Null) => {
                is_server_side && self.ownership.owners(self.applier).others
            }
            Some(_) => false,
        };
        let is_atomic_mapping = is_server_side && self.ownership.is_atomic_mapping(&self.path);
        if has_parts && live.is_object() && !is_atomic_mapping {
            Some(self.merge_mapping(changes))
        } else if has_parts && live.is_array() && self.list_type() != ListType::Atomic {
            Some(self.merge_list(changes))
        } else {
            self.merge_as_one(changes)
        }
    }

    fn merge_as_one(&self, changes: &mut Vec<FieldChange<'a>>) -> Option<Value> {
        let state = FieldState {
            stored: self.stored,
            live: self.live,
            owners: self.ownership.owners(self.applier),
            method: self.method,
        };
        let effect = effect(state, self.output);
        if effect != Effect::Untouched {
            changes.push(FieldChange {
                path: self.path.clone(),
                effect,
                live: self.ownership.field(self.live.unwrap_or(&Value::Null)),
                is_new: self.stored.found() != self.output,
            });
        }
        let value = state.value_after(self.output);
        value.filter(|value| !value.is_null()).cloned()
    }

    fn merge_mapping(&self, changes: &mut Vec<FieldChange<'a>>) -> Value {
        let [output, live] = [self.output, self.live].map(|it| it.unwrap_or(&Value::Null));
        let added = output.entries().filter(|(key, _)| live.get(key).is_none());
        let (mut merged, changes_before) = (Map::new(), changes.len());
        for (key, _) in live.entries().chain(added) {
            let field = Versions {
                method: self.method,
                applier: self.applier,
                path: self.path.key(key),
                stored: self.stored.and_then(|stored| stored.get(key)),
                output: output.get(key),
                live: self
                    .live
                    .and_then(|live| live.get(key))
                    .filter(|it| !it.is_null()),
                ownership: self.ownership.enter(&format!("f:{key}")),
            };
            merged.extend(field.merge(changes).map(|value| (key.to_owned(), value)));
        }
        let is_patched = self.method == Method::ThreeWayPatch && changes.len() > changes_before;
        if is_patched && retains_keys(&self.path) {
            merged.retain(|key, _| output.get(key).is_some());
        }
        if merged.contains_key("containers") {
            mirror_service_account(&mut merged);
        }
        merged.into()
    }

    fn merge_list(&self, changes: &mut Vec<FieldChange<'a>>) -> Value {
        let list_type = self.list_type();
        let mut stored = by_member(&list_type, self.stored.found());
        let mut live = by_member(&list_type, self.live);
        let mut item = |path, member: String, output| {
            let stored_item = stored.get_mut(&member).and_then(Vec::pop);
            Versions {
                method: self.method,
                applier: self.applier,
                path,
                stored: self.stored.and_then(|_| stored_item),
                output,
                live: live.get_mut(&member).and_then(Vec::pop),
                ownership: self.ownership.enter(&member),
            }
        };
        let mut merged = Vec::new();
        for (index, output) in self
            .output
            .map_or(&[][..], Fields::items)
            .iter()
            .enumerate()
        {
            let member = list_type.member(output);
            merged.extend(item(self.path.index(index), member, Some(output)).merge(changes));
        }
        for old in self.live.map_or(&[][..], Fields::items) {
            let mut omitted = item(self.path.clone(), list_type.member(old), None);
            // An item goes with all its fields, unless another manager owns its key too.
            if let ListType::Map(keys) = &list_type
                && let Some(key) = keys.first()
            {
                omitted.ownership = omitted.ownership.enter(&format!("f:{key}"));
            }
            merged.extend(omitted.merge_as_one(changes));
        }
        merged.into()
    }

    fn list_type(&self) -> ListType {
        match self.method {
            Method::TwoWayPatch | Method::EmptyPatch => ListType::Atomic,
            Method::ThreeWayPatch => ListType::built_in(&self.path),
            _ => self.ownership.list_type(&self.path),
        }
    }

    /// Whether no manifest can change the field here.
    fn is_the_servers(&self) -> bool {
        match self.path.steps() {
            [Step::Key(key)] => matches!(key.as_str(), "apiVersion" | "status"),
            [Step::Key(first), Step::Key(key)] if first == "metadata" => {
                !APPLIED_METADATA.contains(&key.as_str())
            }
            _ => false,
        }
    }
}

/// The items of a list by what identifies them, the last first: namesakes are paired in order.
fn by_member<'a>(list_type: &ListType, list: Option<&'a Value>) -> HashMap<String, Vec<&'a Value>> {
    let mut items = HashMap::<_, Vec<_>>::new();
    for item in list.map_or(&[][..], Fields::items).iter().rev() {
        items.entry(list_type.member(item)).or_default().push(item);
    }
    items
}

/// The server keeps `serviceAccountName` and the deprecated `serviceAccount` of a pod alike.
fn mirror_service_account(pod: &mut Map<String, Value>) {
    const SPELLINGS: [&str; 2] = ["serviceAccountName", "serviceAccount"];
    let mut accounts = SPELLINGS
        .iter()
        .filter_map(|key| pod.get(*key)?.non_empty());
    if let Some(account) = accounts.next().map(Value::from) {
        pod.extend(SPELLINGS.map(|key| (key.to_owned(), account.clone())));
    }
}
