//! Label selectors, and an index that keeps matching linear.

use std::collections::HashMap;

use serde_json::Value;

use crate::manifest::Fields;

/// Whether a `matchLabels` and `matchExpressions` selector takes `labels`. An empty one takes all.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    let mut expressions = selector["matchExpressions"].items().iter();
    has_all(&selector["matchLabels"], labels)
        && expressions.all(|expression| satisfies(labels, expression))
}

fn satisfies(labels: &Value, expression: &Value) -> bool {
    let label = labels.get(expression["key"].text());
    let is_listed = label.is_some_and(|label| expression["values"].items().contains(label));
    match expression["operator"].text() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => label.is_some(),
        "DoesNotExist" => label.is_none(),
        _ => false,
    }
}

/// Whether `labels` has every key of `wanted`, with the same value.
pub fn has_all(wanted: &Value, labels: &Value) -> bool {
    wanted
        .entries()
        .all(|(key, value)| labels.get(key) == Some(value))
}

/// Finds items by their labels within a namespace.
pub struct LabelIndex<'a, T> {
    items: Vec<(&'a Value, T)>,
    by_label: HashMap<(Option<&'a str>, &'a str, &'a str), Vec<usize>>,
}

impl<'a, T> LabelIndex<'a, T> {
    /// Indexes items, each given with its namespace and labels.
    pub fn new(entries: impl IntoIterator<Item = (Option<&'a str>, &'a Value, T)>) -> Self {
        let (mut items, mut by_label) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (namespace, labels, item) in entries {
            for (key, value) in labels.entries() {
                let labelled = by_label.entry((namespace, key, value.text())).or_default();
                labelled.push(items.len());
            }
            items.push((labels, item));
        }
        Self { items, by_label }
    }

    /// The items that have all of `wanted`. None, if it is empty.
    pub fn matching(
        &self,
        namespace: Option<&'a str>,
        wanted: &'a Value,
    ) -> impl Iterator<Item = &T> {
        let smallest = wanted
            .entries()
            .map(|(key, value)| self.with_label(namespace, key, value.text()))
            .min_by_key(|indices| indices.len())
            .unwrap_or_default();
        smallest
            .iter()
            .map(|&index| &self.items[index])
            .filter(move |(labels, _)| has_all(wanted, labels))
            .map(|(_, item)| item)
    }

    fn with_label(&self, namespace: Option<&'a str>, key: &'a str, value: &'a str) -> &[usize] {
        self.by_label
            .get(&(namespace, key, value))
            .map_or(&[], Vec::as_slice)
    }
}
