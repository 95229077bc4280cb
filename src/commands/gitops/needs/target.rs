//! The objects that an entry applies to, matched as each tool matches them.

use globset::Glob;
use regex::Regex;
use serde_json::{Value, json};

use crate::manifest::{Fields, Object};

/// The `group`, `version`, `kind`, `name`, `namespace` and selectors of an entry.
pub(super) struct Target {
    parts: Value,
    matching: Matching,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Matching {
    /// Globs for the group and kind, where an empty one is no wildcard. The rest is exact.
    ArgoCd,
    /// Whole regular expressions, and selectors.
    DriftRule,
    /// The same, on an object as it is rendered: without a namespace, kustomize puts it in `default`.
    Patch,
}

impl Target {
    /// Of an entry of `ignoreDifferences`.
    pub fn of_argocd(entry: &Value) -> Self {
        Self {
            parts: entry.clone(),
            matching: Matching::ArgoCd,
        }
    }

    /// The `target` of an entry of `driftDetection.ignore`.
    pub fn of_drift_rule(target: &Value) -> Self {
        Self {
            parts: target.clone(),
            matching: Matching::DriftRule,
        }
    }

    /// The `target` of a kustomize patch.
    pub fn of_patch(target: &Value) -> Self {
        Self {
            parts: target.clone(),
            matching: Matching::Patch,
        }
    }

    /// The object that a patch without a target names in its `body`.
    pub fn of_patched_object(body: &Value) -> Self {
        let object = Object::live(body.clone());
        let [kind, name] = [object.kind(), object.name()].map(regex::escape);
        Self::of_patch(&json!({"kind": kind, "name": name, "namespace": object.namespace()}))
    }

    /// Whether it selects `object`, which goes into `namespace` unless it is cluster-scoped.
    pub fn fits(&self, object: &Object, namespace: Option<&str>) -> bool {
        let part = |key: &str| self.parts[key].text();
        if self.matching == Matching::ArgoCd {
            let is_glob = |key, text: &str| {
                Glob::new(part(key)).is_ok_and(|it| it.compile_matcher().is_match(text))
            };
            let is_exact = |key, text: &str| part(key).is_empty() || part(key) == text;
            return is_exact("name", object.name())
                && is_exact("namespace", namespace.unwrap_or_default())
                && is_glob("kind", object.kind())
                && is_glob("group", object.group());
        }
        let namespace = match self.matching {
            Matching::Patch => namespace.map(|_| object.namespace().unwrap_or("default")),
            _ => namespace,
        };
        let version = object.api_version().rsplit('/').next().unwrap_or_default();
        let texts = [
            ("name", object.name()),
            ("kind", object.kind()),
            ("group", object.group()),
            ("version", version),
            ("namespace", namespace.unwrap_or_default()),
        ];
        texts
            .into_iter()
            .all(|(key, text)| is_whole_match(part(key), text))
            && selects(part("labelSelector"), object.labels())
            && selects(
                part("annotationSelector"),
                &object.value["metadata"]["annotations"],
            )
    }

    /// `Kind/name`, unless it may fit several objects.
    pub fn single_object(&self) -> Option<String> {
        let [kind, name] = ["kind", "name"].map(|key| self.parts[key].text());
        let is_plain =
            |part: &str| !part.is_empty() && !part.contains(['*', '|', '(', '[', '?', '+', '{']);
        let is_single = is_plain(kind)
            && (is_plain(name) || self.matching == Matching::ArgoCd && !name.is_empty());
        is_single.then(|| format!("{kind}/{}", name.replace('\\', "")))
    }
}

fn is_whole_match(pattern: &str, text: &str) -> bool {
    pattern.is_empty() || Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|it| it.is_match(text))
}

/// Whether `labels` meet a selector as kubectl spells it, such as `a=b,c in (d,e),!f`.
fn selects(selector: &str, labels: &Value) -> bool {
    let mut is_in_list = false;
    let mut terms = selector.split(|letter| {
        is_in_list = letter == '(' || is_in_list && letter != ')';
        letter == ',' && !is_in_list
    });
    terms.all(|term| {
        let words = term
            .split([' ', '=', '!', '(', ')', ','])
            .filter(|it| !it.is_empty());
        let has_one_of = |key: &str, values: &[&str]| {
            labels[key].as_str().is_some_and(|it| values.contains(&it))
        };
        match Vec::from_iter(words)[..] {
            [] => true,
            [key, "in", ref values @ ..] if term.contains('(') => has_one_of(key, values),
            [key, "notin", ref values @ ..] if term.contains('(') => !has_one_of(key, values),
            [key] if !term.contains('=') => labels.get(key).is_some() != term.contains('!'),
            [key, ref value @ ..] => has_one_of(key, &[&value.concat()]) != term.contains('!'),
        }
    })
}
