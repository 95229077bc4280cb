//! Whether a webhook's rules and selectors catch a request.

use serde_json::Value;

use crate::context::Context;
use crate::manifest::Fields;
use crate::trust::{Site, selects};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// An entry of a webhook configuration.
#[derive(Clone, Copy)]
pub struct Webhook<'a> {
    entry: &'a Value,
    /// `v1beta1` has other defaults.
    is_beta: bool,
}

/// A request to the API server, as far as rules and selectors look at it.
pub struct Request<'a> {
    pub api_version: &'a str,
    /// The plural, or `PLURAL/SUBRESOURCE`.
    pub resource: &'a str,
    /// Any one of these is enough.
    pub operations: &'static [&'static str],
    /// `None` for a cluster-scoped object.
    pub namespace: Option<&'a str>,
    pub labels: &'a Value,
}

/// How certain it is that a webhook is called for a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Catch {
    Certain,
    /// The selector reads a namespace label that something else may set.
    UnlessLabelled,
}

impl<'a> Webhook<'a> {
    /// The webhook at `site`. `None` for a CRD or an APIService.
    pub fn at(site: &Site<'a>) -> Option<Self> {
        Some(Self {
            entry: site.webhook.as_ref()?.0,
            is_beta: site.object.api_version().ends_with("/v1beta1"),
        })
    }

    /// Whether its `failurePolicy` is Fail, also by default.
    pub fn fails_closed(self) -> bool {
        match self.entry["failurePolicy"].non_empty() {
            Some(policy) => policy == "Fail",
            None => !self.is_beta,
        }
    }

    /// Its `timeoutSeconds`, or the default of its API version.
    pub fn timeout_seconds(self) -> u64 {
        let default = if self.is_beta { 30 } else { 10 };
        self.entry["timeoutSeconds"].as_u64().unwrap_or(default)
    }

    /// Whether it has `matchConditions`, which caulk does not evaluate.
    pub fn is_conditional(self) -> bool {
        !self.entry["matchConditions"].items().is_empty()
    }

    /// The operations and resources that it asks to be called for.
    pub fn rules(self) -> &'a [Value] {
        self.entry["rules"].items()
    }

    /// Whether the API server would call it for `request`.
    pub fn catches(self, request: &Request, context: Context) -> Option<Catch> {
        if !self.rules().iter().any(|rule| request.matches(rule))
            || !selects(&self.entry["objectSelector"], request.labels)
        {
            return None;
        }
        let Some(namespace) = request.namespace else {
            return Some(Catch::Certain);
        };
        let selector = &self.entry["namespaceSelector"];
        let (mut labels, mut catch) = (serde_json::Map::new(), Catch::Certain);
        if reads_more_than_the_name(selector) {
            match context.find("Namespace", None, namespace).found() {
                Some(found) => labels = found.labels().as_object().cloned().unwrap_or_default(),
                None => catch = Catch::UnlessLabelled,
            }
        }
        labels.insert(NAME_LABEL.into(), namespace.into());
        selects(selector, &labels.into()).then_some(catch)
    }
}

impl Request<'_> {
    fn matches(&self, rule: &Value) -> bool {
        let (group, version) = self
            .api_version
            .split_once('/')
            .unwrap_or(("", self.api_version));
        let other_scope = match self.namespace {
            Some(_) => "Cluster",
            None => "Namespaced",
        };
        let mut operations = self.operations.iter();
        let mut resources = rule["resources"].strings();
        lists(&rule["apiGroups"], group)
            && lists(&rule["apiVersions"], version)
            && operations.any(|operation| lists(&rule["operations"], operation))
            && resources.any(|listed| covers(listed, self.resource))
            && rule["scope"] != other_scope
    }
}

fn lists(list: &Value, wanted: &str) -> bool {
    list.strings().any(|item| item == "*" || item == wanted)
}

/// `*` alone covers no subresource, while `pods/*` covers pods too.
fn covers(listed: &str, resource: &str) -> bool {
    let (listed, listed_part) = listed.split_once('/').unwrap_or((listed, ""));
    let (resource, part) = resource.split_once('/').unwrap_or((resource, ""));
    (listed == "*" || listed == resource) && (listed_part == "*" || listed_part == part)
}

fn reads_more_than_the_name(selector: &Value) -> bool {
    let mut labels = selector["matchLabels"].entries();
    let mut expressions = selector["matchExpressions"].items().iter();
    labels.any(|(key, _)| key != NAME_LABEL)
        || expressions.any(|expression| expression["key"] != NAME_LABEL)
}
