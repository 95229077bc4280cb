//! The three kinds of object that hold a CA bundle.

use caulk::manifest::{FieldPath, Fields};
use serde_json::{Value, json};

use crate::explorer::chart::{Place, object};
use crate::support::calls::Call;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Webhook,
    Conversion,
    ApiService,
    /// Helm and caulk treat it as the validating one, so only the guard's histories have it.
    MutatingWebhook,
}

pub const TARGETS: [Target; 3] = [Target::Webhook, Target::Conversion, Target::ApiService];

impl Target {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Webhook => "ValidatingWebhookConfiguration",
            Self::MutatingWebhook => "MutatingWebhookConfiguration",
            Self::Conversion => "CustomResourceDefinition",
            Self::ApiService => "APIService",
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Webhook | Self::MutatingWebhook => "admissionregistration.k8s.io",
            Self::Conversion => "apiextensions.k8s.io",
            Self::ApiService => "apiregistration.k8s.io",
        }
    }

    pub fn name(self, place: &Place) -> String {
        match self {
            Self::Webhook | Self::MutatingWebhook => place.namespace.clone(),
            Self::Conversion => format!("widgets.{}", served_group(place)),
            Self::ApiService => format!("v1.{}", served_group(place)),
        }
    }

    /// The object. Only a webhook configuration has several `entries`.
    pub fn object(self, place: &Place, entries: &[usize], bundle: Option<&Value>) -> Value {
        let (Place { namespace, port }, group) = (place, served_group(place));
        let mut client = json!({"service": {"name": "hook", "namespace": namespace, "port": port}});
        if let Some(bundle) = bundle {
            client["caBundle"] = bundle.clone();
        }
        let fields = match self {
            Self::Webhook | Self::MutatingWebhook => {
                let webhooks = entries.iter().map(|&it| webhook(it, namespace, &client));
                json!({"webhooks": webhooks.collect::<Vec<_>>()})
            }
            Self::Conversion => json!({"spec": definition(&group, &client)}),
            Self::ApiService => {
                client["group"] = group.into();
                client["version"] = "v1".into();
                client["groupPriorityMinimum"] = 100.into();
                client["versionPriority"] = 100.into();
                json!({"spec": client})
            }
        };
        let api_version = format!("{}/v1", self.group());
        object(&api_version, self.kind(), &self.name(place), fields)
    }

    /// A request for which the API server calls the backend.
    pub fn call(self, place: &Place) -> Call {
        let (namespace, group) = (place.namespace.clone(), served_group(place));
        match self {
            Self::Webhook | Self::MutatingWebhook => Call::Admission { namespace },
            Self::Conversion => Call::Conversion { group },
            Self::ApiService => Call::Aggregation { group },
        }
    }
}

/// Where the bundles of an object are. None for any other kind.
pub fn bundle_paths(object: &Value) -> Vec<FieldPath> {
    match object["kind"].text() {
        "CustomResourceDefinition" => vec![FieldPath::of(
            "spec.conversion.webhook.clientConfig.caBundle",
        )],
        "APIService" => vec![FieldPath::of("spec.caBundle")],
        _ => {
            let entries = 0..object["webhooks"].items().len();
            let webhooks = entries.map(|index| FieldPath::of("webhooks").index(index));
            webhooks
                .map(|it| it.key("clientConfig").key("caBundle"))
                .collect()
        }
    }
}

fn served_group(place: &Place) -> String {
    format!("{}.caulk.test", place.namespace)
}

fn webhook(number: usize, namespace: &str, client: &Value) -> Value {
    json!({
        "name": format!("w{number}.caulk.test"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": client,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "objectSelector": {"matchLabels": {"probe": "true"}},
        "rules": [{
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["configmaps"],
        }],
    })
}

fn definition(group: &str, client: &Value) -> Value {
    let versions = ["v1", "v2"].map(|name| {
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        json!({"name": name, "served": true, "storage": name == "v1", "schema": schema})
    });
    json!({
        "group": group,
        "scope": "Cluster",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": versions,
        "conversion": {
            "strategy": "Webhook",
            "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client},
        },
    })
}
