//! The values of a HelmRelease, as Flux composes them.

use serde_json::{Value, json};

use super::{FindValues, Installation};
use crate::chart::values::{add_layer, set_value, settings_in, string_settings_in, value_at};
use crate::manifest::{self, Fields, Object};
use crate::pki::decode_base64;

/// Helm's own limit on an index in `--set`.
const LARGEST_INDEX: usize = 65536;

/// `found`, with the values of this `spec`.
pub fn with_values(mut found: Installation, spec: &Value, find: FindValues) -> Installation {
    let source = &spec["chart"]["spec"];
    let is_packaged = source["sourceRef"]["kind"] == "HelmRepository";
    let folder = if is_packaged {
        found.chart.clone()
    } else {
        found.root.clone()
    };
    // Flux puts these in place of the chart's own values, which Helm cannot be told to leave out.
    let files = Vec::from_iter(source["valuesFiles"].strings());
    found.lacks_values |= !files.is_empty() && !files.iter().any(|it| it.ends_with("values.yaml"));
    for name in files {
        let path = folder.join(name.trim_start_matches('/'));
        found.add_file(&path, source["ignoreMissingValuesFiles"] == true);
    }
    let mut inline = spec["values"].clone();
    for reference in spec["valuesFrom"].items() {
        let holder = find(reference["kind"].text(), reference["name"].text());
        let key = reference["valuesKey"].non_empty().unwrap_or("values.yaml");
        let is_added = match holder.and_then(|it| content_of(it, key)) {
            Some(text) if reference["targetPath"].non_empty().is_some() => {
                set_target(&mut found.values, &mut inline, reference, &text);
                true
            }
            Some(text) => {
                let values = manifest::read_value(text.as_bytes());
                values
                    .inspect(|it| add_layer(&mut found.values, it))
                    .is_some()
                    || text.trim().is_empty()
            }
            None => reference["optional"] == true,
        };
        found.lacks_values |= !is_added;
    }
    add_layer(&mut found.values, &inline);
    found
}

fn content_of(holder: &Object, key: &str) -> Option<String> {
    let stored = holder.value["data"][key].as_str();
    match (holder.value["stringData"][key].as_str(), holder.kind()) {
        (Some(text), _) => Some(text.to_owned()),
        (None, "Secret") => String::from_utf8(decode_base64(stored?.as_bytes())?).ok(),
        (None, _) => stored.map(str::to_owned),
    }
}

/// Sets the `targetPath` of `reference` to `text`, as `--set` would, or `--set-string` if it is quoted.
///
/// Flux lays the `inline` values over the result both before and afterwards. But a mapping that only
/// they have is shared and not copied, so there the target is written into them, and wins.
fn set_target(values: &mut Value, inline: &mut Value, reference: &Value, text: &str) {
    let (path, quotes) = (reference["targetPath"].text(), ['"', '\'']);
    let settings = if reference["literal"] == true {
        let keys = settings_in(&format!("{path}=")).into_iter();
        keys.map(|(keys, _)| (keys, text.into())).collect()
    } else if quotes
        .iter()
        .any(|&it| text.starts_with(it) && text.ends_with(it))
    {
        string_settings_in(&format!("{path}={}", text.trim_matches(quotes)))
    } else {
        settings_in(&format!("{path}={text}"))
    };
    let before = values.clone();
    add_layer(values, inline);
    for (keys, value) in settings {
        let is_shared = (1..keys.len()).any(|end| {
            value_at(inline, &keys[..end]).is_object()
                && !value_at(&before, &keys[..end]).is_object()
        });
        // A list is never copied.
        let is_in_list = keys.iter().any(|key| key.ends_with(']'));
        set_in_lists(values, &keys, value);
        let end = keys
            .iter()
            .position(|key| key.ends_with(']'))
            .map_or(keys.len(), |it| it + 1);
        let root = Vec::from_iter(
            keys[..end]
                .iter()
                .map(|it| it.split('[').next().unwrap_or(it).to_owned()),
        );
        if is_shared || is_in_list && value_at(inline, &root).is_array() {
            set_value(inline, &root, value_at(values, &root).clone());
        }
    }
}

/// Sets the value at `keys`, each of which may end in indices, as in `hosts[0]`.
fn set_in_lists(mut place: &mut Value, keys: &[String], value: Value) {
    for key in keys {
        let mut parts = key.split('[');
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[parts.next().unwrap_or_default()];
        let indices = parts.filter_map(|it| it.strip_suffix(']')?.parse::<usize>().ok());
        for index in indices.filter(|&it| it <= LARGEST_INDEX) {
            let mut items = place.items().to_vec();
            items.resize(items.len().max(index + 1), Value::Null);
            *place = items.into();
            place = &mut place[index];
        }
    }
    *place = value;
}
