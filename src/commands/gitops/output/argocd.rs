//! The `spec` of an Argo CD Application.

use serde_json::{Value, json};

use super::{distinct, target};
use crate::commands::gitops::needs::{ObjectSettings, RESPECT_IGNORED, Settings};
use crate::manifest::{FieldPath, Step};

/// The `ignoreDifferences` and sync option for `settings`.
pub fn spec(settings: &Settings) -> Value {
    let objects = settings.objects.iter().filter(|own| own.has_entry());
    json!({
        "ignoreDifferences": distinct(objects.map(entry)),
        "syncPolicy": {"syncOptions": [RESPECT_IGNORED]},
    })
}

fn entry(own: &ObjectSettings) -> Value {
    let mut entry = target(&own.object, own.namespace.as_deref());
    if !own.managers.is_empty() {
        entry["managedFieldsManagers"] = json!(own.managers);
    }
    if !own.ignored.is_empty() {
        let paths = own.ignored.iter();
        entry["jqPathExpressions"] = paths.map(|path| jq_path(path, &own.object.value)).collect();
    }
    entry
}

/// `path` in jq. A list item is selected by its name, because a controller may reorder the list.
fn jq_path(path: &FieldPath, mut value: &Value) -> String {
    let mut expression = String::new();
    for step in path.steps() {
        match step {
            Step::Key(key) => {
                value = &value[key];
                if !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphabetic()) {
                    expression += &format!(".{key}");
                } else if expression.is_empty() || expression.ends_with(' ') {
                    // A bare `["key"]` would be a list.
                    expression += &format!(".[{}]", json!(key));
                } else {
                    expression += &format!("[{}]", json!(key));
                }
            }
            Step::Index(index) => {
                value = &value[index];
                expression += &format!("[]? | select(.name == {}) | ", value["name"]);
            }
        }
    }
    expression.trim_end_matches(" | ").to_owned()
}
