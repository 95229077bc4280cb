//! The fields in which two versions of an object differ.

use std::collections::HashMap;

use serde_json::Value;

use super::{FieldPath, Fields};

/// The outermost fields that are new, gone or changed in `after`. Items with a `name` are matched
/// by it; a list that loses one, or whose other items change in number, counts as a whole.
pub fn differences(before: &Value, after: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    compare(FieldPath::default(), before, after, &mut found);
    found
}

fn compare(path: FieldPath, before: &Value, after: &Value, found: &mut Vec<FieldPath>) {
    if before == after {
        return;
    }
    if before.is_object() && after.is_object() {
        let gone = before.entries().filter(|(key, _)| after.get(key).is_none());
        for (key, _) in after.entries().chain(gone) {
            compare(path.key(key), &before[key], &after[key], found);
        }
        return;
    }
    let count = found.len();
    for (index, old) in earlier_items(before, after)
        .into_iter()
        .flatten()
        .enumerate()
    {
        compare(path.index(index), old, &after[index], found);
    }
    // A list may differ in its order alone.
    if found.len() == count {
        found.push(path);
    }
}

/// For each item of the list `after`, its version in `before`, or null.
fn earlier_items<'v>(before: &'v Value, after: &Value) -> Option<Vec<&'v Value>> {
    let (old, new) = (before.as_array()?, after.as_array()?);
    let named = old
        .iter()
        .filter_map(|item| Some((item["name"].as_str()?, item)));
    let mut named: HashMap<_, _> = named.collect();
    if named.len() < old.len() {
        return (old.len() == new.len()).then(|| old.iter().collect());
    }
    let earlier = new
        .iter()
        .map(|item| named.remove(item["name"].text()).unwrap_or(&Value::Null));
    let earlier = earlier.collect();
    named.is_empty().then_some(earlier)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn named_items_are_followed_to_their_new_place() {
        let before =
            json!({"a": 1, "gone": {"x": 1}, "env": [{"name": "A", "value": "1"}], "args": [1]});
        let after =
            json!({"a": 1, "env": [{"name": "B"}, {"name": "A", "value": "2"}], "args": [1, 2]});
        let paths = differences(&before, &after)
            .into_iter()
            .map(|it| it.to_string());
        assert_eq!(
            Vec::from_iter(paths),
            ["env[0]", "env[1].value", "args", "gone"]
        );
    }
}
