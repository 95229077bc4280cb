//! The kinds of object in the tables, and the fields under test in each.

use std::sync::LazyLock;

use caulk::history::accounts::{DEPRECATED, NAME};
use caulk::manifest::FieldPath;
use serde_json::{Value, json};

use crate::model::table::Fields;
use crate::support::certificates::Authority;

const BUNDLE: &str = "caBundle";
const WEBHOOK: &str = "check.caulk.test";

/// Real ones, because the server checks a CRD's bundle.
static CERTIFICATES: LazyLock<[(&str, String); 3]> =
    LazyLock::new(|| ["X", "Y", "Z"].map(|word| (word, Authority::new(word).bundle())));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    ValidatingWebhook,
    MutatingWebhook,
    Crd,
    ApiService,
    Deployment,
    StatefulSet,
    DaemonSet,
    CronJob,
}

impl Kind {
    pub const WITH_BUNDLES: [Self; 4] = [
        Self::ValidatingWebhook,
        Self::MutatingWebhook,
        Self::Crd,
        Self::ApiService,
    ];
    pub const WITH_ACCOUNTS: [Self; 4] = [
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::CronJob,
    ];

    /// The keys under test. The first holds the result.
    pub fn keys(self) -> &'static [&'static str] {
        if Self::WITH_BUNDLES.contains(&self) {
            &[BUNDLE]
        } else {
            &[NAME, DEPRECATED]
        }
    }

    /// The mapping that holds the keys.
    pub fn parent(self) -> FieldPath {
        match self {
            Self::ValidatingWebhook | Self::MutatingWebhook => {
                FieldPath::of("webhooks").index(0).key("clientConfig")
            }
            Self::Crd => FieldPath::of("spec.conversion.webhook.clientConfig"),
            Self::ApiService => FieldPath::of("spec"),
            Self::CronJob => FieldPath::of("spec.jobTemplate.spec.template.spec"),
            Self::Deployment | Self::StatefulSet | Self::DaemonSet => {
                FieldPath::of("spec.template.spec")
            }
        }
    }

    /// The fields that words of a table, such as `X` or `N=foo`, stand for.
    pub fn fields(self, words: &[String]) -> Fields {
        let mut fields = Fields::new();
        for word in words {
            let (key, word) = match word.split_once('=') {
                Some(("N", word)) => (NAME, word),
                Some(("A", word)) => (DEPRECATED, word),
                _ => (self.keys()[0], word.as_str()),
            };
            fields.insert(key.into(), value_of(word));
        }
        fields
    }

    /// An object that catches no request, and whose Service does not exist.
    pub fn object(self, namespace: &str, name: &str, fields: &Fields) -> Value {
        let service = json!({"namespace": namespace, "name": "absent"});
        let mut object = self.header(namespace, name);
        let group = group(namespace, name);
        let selector = json!({"matchLabels": {"app": name}});
        let mut template = json!({
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [{"name": "main", "image": "example"}]},
        });
        match self {
            Self::ValidatingWebhook | Self::MutatingWebhook => {
                object["webhooks"] = json!([{
                    "name": WEBHOOK,
                    "admissionReviewVersions": ["v1"],
                    "sideEffects": "None",
                    "clientConfig": {"service": service},
                }]);
            }
            Self::Crd => object["spec"] = crd_spec(&group, &service),
            Self::ApiService => {
                object["spec"] = json!({
                    "group": group,
                    "version": "v1",
                    "groupPriorityMinimum": 1,
                    "versionPriority": 1,
                    "service": service,
                });
            }
            Self::Deployment | Self::StatefulSet | Self::DaemonSet => {
                object["spec"] = json!({"selector": selector, "template": template});
            }
            Self::CronJob => {
                template["spec"]["restartPolicy"] = "Never".into();
                let job = json!({"spec": {"template": template}});
                object["spec"] = json!({"schedule": "@daily", "jobTemplate": job});
            }
        }
        self.with_fields(object, fields)
    }

    /// What a controller applies server-side: the fields, and no more than it takes to find them.
    pub fn partial_object(self, namespace: &str, name: &str, fields: &Fields) -> Value {
        let mut object = self.header(namespace, name);
        match self {
            Self::ValidatingWebhook | Self::MutatingWebhook => {
                object["webhooks"] = json!([{"name": WEBHOOK, "clientConfig": {}}]);
            }
            Self::Crd => object["spec"]["conversion"]["webhook"]["clientConfig"] = json!({}),
            Self::ApiService => object["spec"] = json!({}),
            _ => panic!("no row applies to a {self:?} server-side"),
        }
        self.with_fields(object, fields)
    }

    pub fn header(self, namespace: &str, name: &str) -> Value {
        let group = group(namespace, name);
        let (api_group, kind, name) = match self {
            Self::ValidatingWebhook => (
                "admissionregistration.k8s.io",
                "ValidatingWebhookConfiguration",
                group,
            ),
            Self::MutatingWebhook => (
                "admissionregistration.k8s.io",
                "MutatingWebhookConfiguration",
                group,
            ),
            Self::Crd => (
                "apiextensions.k8s.io",
                "CustomResourceDefinition",
                format!("widgets.{group}"),
            ),
            Self::ApiService => (
                "apiregistration.k8s.io",
                "APIService",
                format!("v1.{group}"),
            ),
            Self::Deployment => ("apps", "Deployment", name.into()),
            Self::StatefulSet => ("apps", "StatefulSet", name.into()),
            Self::DaemonSet => ("apps", "DaemonSet", name.into()),
            Self::CronJob => ("batch", "CronJob", name.into()),
        };
        let mut object = json!({
            "apiVersion": format!("{api_group}/v1"),
            "kind": kind,
            "metadata": {"name": name},
        });
        if Self::WITH_ACCOUNTS.contains(&self) {
            object["metadata"]["namespace"] = namespace.into();
        }
        object
    }

    fn with_fields(self, mut object: Value, fields: &Fields) -> Value {
        let parent = object.pointer_mut(&self.parent().pointer());
        let parent = parent.and_then(Value::as_object_mut).expect("a mapping");
        parent.extend(fields.clone());
        object
    }
}

fn group(namespace: &str, name: &str) -> String {
    format!("{name}.{namespace}.caulk.test")
}

fn crd_spec(group: &str, service: &Value) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}});
    json!({
        "group": group,
        "scope": "Cluster",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": false, "storage": true, "schema": schema}],
        "conversion": {"strategy": "Webhook", "webhook": webhook},
    })
}

fn value_of(word: &str) -> Value {
    if let Some((_, bundle)) = CERTIFICATES.iter().find(|(name, _)| *name == word) {
        return bundle.as_str().into();
    }
    serde_json::from_str(word).unwrap_or_else(|_| word.into())
}

/// A live value as the tables write it.
pub fn word_for(value: Option<&Value>) -> &str {
    let text = value.and_then(Value::as_str).unwrap_or("-");
    match CERTIFICATES.iter().find(|(_, bundle)| bundle == text) {
        Some((word, _)) => word,
        None => text,
    }
}
