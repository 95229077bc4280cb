//! The places in an object where the API server is told whom to trust.

use serde_json::Value;

use super::Address;
use crate::manifest::{FieldPath, Fields, Object};
use crate::pki::{Bundle, BundleState, Defect};

/// The kinds that hold trust points, each with its API group.
pub const TRUST_KINDS: [(&str, &str); 4] = [
    (
        "ValidatingWebhookConfiguration",
        "admissionregistration.k8s.io",
    ),
    (
        "MutatingWebhookConfiguration",
        "admissionregistration.k8s.io",
    ),
    ("CustomResourceDefinition", "apiextensions.k8s.io"),
    ("APIService", "apiregistration.k8s.io"),
];

#[derive(Clone)]
pub struct Site<'a> {
    pub object: &'a Object,
    /// The entry of a webhook configuration, with its path.
    pub webhook: Option<(&'a Value, FieldPath)>,
    /// The mapping that holds `caBundle` and `service`.
    pub config: FieldPath,
}

impl<'a> Site<'a> {
    pub fn can_be_in(object: &Object) -> bool {
        TRUST_KINDS.contains(&(object.kind(), object.group()))
    }

    pub fn all_in(object: &'a Object) -> Vec<Self> {
        if !Self::can_be_in(object) {
            return Vec::new();
        }
        let mut sites = match object.kind() {
            "APIService" if object.value["spec"]["service"].is_object() => {
                vec![Self::at(object, "spec")]
            }
            "APIService" => Vec::new(),
            "CustomResourceDefinition" if object.api_version().ends_with("/v1beta1") => {
                vec![Self::at(object, "spec.conversion.webhookClientConfig")]
            }
            "CustomResourceDefinition" => {
                vec![Self::at(object, "spec.conversion.webhook.clientConfig")]
            }
            _ => (0..object.value["webhooks"].items().len())
                .map(|index| Self::of_webhook(object, FieldPath::of("webhooks").index(index)))
                .collect(),
        };
        sites.retain(|site| site.config().is_object());
        sites
    }

    fn at(object: &'a Object, config: &str) -> Self {
        Self {
            object,
            webhook: None,
            config: FieldPath::of(config),
        }
    }

    fn of_webhook(object: &'a Object, path: FieldPath) -> Self {
        Self {
            object,
            config: path.key("clientConfig"),
            webhook: Some((path.read(&object.value), path)),
        }
    }

    /// The same site in another version of the object, where webhooks may have moved.
    pub fn counterpart<'b>(&self, other: &'b Object) -> Option<Site<'b>> {
        let Some((_, path)) = &self.webhook else {
            return Site::all_in(other).pop();
        };
        Some(Site::of_webhook(
            other,
            path.counterpart(&self.object.value, &other.value)?,
        ))
    }

    pub fn webhook_name(&self) -> Option<&'a str> {
        self.webhook
            .as_ref()
            .map(|(webhook, _)| webhook["name"].text())
    }

    pub fn config(&self) -> &'a Value {
        self.config.read(&self.object.value)
    }

    pub fn bundle_path(&self) -> FieldPath {
        self.config.key("caBundle")
    }

    pub fn bundle_field(&self) -> Option<&'a Value> {
        self.config().get("caBundle")
    }

    pub fn bundle(&self) -> Bundle {
        bundle_of(self.bundle_field())
    }

    /// False for the conversion webhook of a CRD with one version, which has nothing to convert.
    pub fn is_ever_called(&self) -> bool {
        self.object.version_count() != Some(1)
    }

    pub fn is_api_service(&self) -> bool {
        self.object.kind() == "APIService"
    }

    pub fn is_insecure(&self) -> bool {
        self.is_api_service() && self.config()["insecureSkipTLSVerify"] == true
    }

    pub fn address(&self) -> Address<'a> {
        let service = &self.config()["service"];
        if !service.is_object() {
            return self.config()["url"]
                .non_empty()
                .map_or(Address::Nowhere, Address::Url);
        }
        Address::Service {
            namespace: service["namespace"].text(),
            name: service["name"].text(),
            port: service["port"].as_i64().unwrap_or(443),
        }
    }
}

/// What a `caBundle` field holds, if there is one.
pub fn bundle_of(field: Option<&Value>) -> Bundle {
    Bundle::without_certificates(match field {
        None => BundleState::Absent,
        Some(Value::Null) => BundleState::Empty,
        Some(Value::String(text)) => return Bundle::decode(text),
        // An unexpanded `{{ CA }}` reads as a mapping.
        Some(Value::Object(_)) => BundleState::Placeholder,
        Some(_) => BundleState::Invalid(Defect::NotBase64),
    })
}
