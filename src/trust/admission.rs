//! Whether a webhook's rules and selectors catch a request.

use serde_json::Value;

use super::Context;
use super::labels::selects;
use crate::manifest::Fields;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub struct Request<'a> {
    pub group: &'static str,
    pub resource: &'static str,
    /// Any one of these is enough.
    pub operations: &'static [&'static str],
    /// `None` for a cluster-scoped object.
    pub namespace: Option<&'a str>,
    pub labels: Value,
}

#[derive(PartialEq, Eq)]
pub enum Catch {
    Certain,
    /// The selector reads a namespace label that something else may set.
    UnlessLabelled,
}

impl Catch {
    pub fn is_certain(&self) -> bool {
        *self == Self::Certain
    }
}

impl Request<'_> {
    pub fn is_caught_by(&self, webhook: &Value, context: Context) -> Option<Catch> {
        if !webhook["rules"]
            .items()
            .iter()
            .any(|rule| self.matches(rule))
            || !selects(&webhook["objectSelector"], &self.labels)
        {
            return None;
        }
        let selector = &webhook["namespaceSelector"];
        let Some(namespace) = self.namespace else {
            return Some(Catch::Certain);
        };
        let expressions = selector["matchExpressions"]
            .items()
            .iter()
            .map(|expression| expression["key"].text());
        let reads_other_labels = selector["matchLabels"]
            .entries()
            .map(|(key, _)| key)
            .chain(expressions)
            .any(|key| key != NAME_LABEL);
        let object = reads_other_labels
            .then(|| context.find("Namespace", None, namespace).found())
            .flatten();

        let mut labels = object
            .and_then(|object| object.labels().as_object().cloned())
            .unwrap_or_default();
        labels.insert(NAME_LABEL.into(), namespace.into());
        selects(selector, &labels.into()).then_some(if reads_other_labels && object.is_none() {
            Catch::UnlessLabelled
        } else {
            Catch::Certain
        })
    }

    fn matches(&self, rule: &Value) -> bool {
        let allows = |field: &str, wanted: &str| {
            rule[field]
                .strings()
                .any(|listed| listed == "*" || listed == wanted)
        };
        let names_resource = |listed: &str| {
            [self.resource, "*"].contains(&listed.strip_suffix("/*").unwrap_or(listed))
        };
        let other_scope = if self.namespace.is_some() {
            "Cluster"
        } else {
            "Namespaced"
        };
        allows("apiGroups", self.group)
            && allows("apiVersions", "v1")
            && self
                .operations
                .iter()
                .any(|operation| allows("operations", operation))
            && rule["resources"].strings().any(names_resource)
            && rule["scope"] != other_scope
    }
}
