//! The places in an object where the API server is given a CA bundle.

use serde_json::Value;

use super::Address;
use crate::manifest::{FieldPath, Fields, Object};
use crate::pki::{Bundle, BundleState, Defect};

const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";

/// The kinds that hold CA bundles, each with its API group.
pub const TRUST_KINDS: [(&str, &str); 4] = [
    ("ValidatingWebhookConfiguration", ADMISSION_GROUP),
    ("MutatingWebhookConfiguration", ADMISSION_GROUP),
    ("CustomResourceDefinition", "apiextensions.k8s.io"),
    ("APIService", "apiregistration.k8s.io"),
];

/// Where in its object a webhook, conversion webhook or APIService has its client config.
#[derive(Clone)]
pub struct Site<'a> {
    pub object: &'a Object,
    /// The entry of a webhook configuration, with its path.
    pub webhook: Option<(&'a Value, FieldPath)>,
    /// The mapping that holds `caBundle` and `service`.
    pub config: FieldPath,
}

impl<'a> Site<'a> {
    /// Whether `object` is of one of the [`TRUST_KINDS`].
    pub fn can_be_in(object: &Object) -> bool {
        TRUST_KINDS.contains(&(object.kind(), object.group()))
    }

    /// The sites of `object` that have a client config. A local APIService has none.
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
        let path = path.counterpart(&self.object.value, &other.value)?;
        Some(Site::of_webhook(other, path))
    }

    /// The name of the admission webhook; `None` for a CRD or APIService.
    pub fn webhook_name(&self) -> Option<&'a str> {
        let (webhook, _) = self.webhook.as_ref()?;
        Some(webhook["name"].text())
    }

    /// The mapping that holds `caBundle` and `service`.
    pub fn config(&self) -> &'a Value {
        self.config.read(&self.object.value)
    }

    /// The path of `caBundle`, whether or not the field is present.
    pub fn bundle_path(&self) -> FieldPath {
        self.config.key("caBundle")
    }

    /// The value of `caBundle`, if the field is present.
    pub fn bundle_field(&self) -> Option<&'a Value> {
        self.config().get("caBundle")
    }

    /// The decoded `caBundle`.
    pub fn bundle(&self) -> Bundle {
        bundle_of(self.bundle_field())
    }

    /// False for the conversion webhook of a CRD with one version, which has nothing to convert.
    pub fn is_ever_called(&self) -> bool {
        self.object.version_count() != Some(1)
    }

    /// Whether this is an APIService with `insecureSkipTLSVerify`.
    pub fn is_insecure(&self) -> bool {
        self.object.kind() == "APIService" && self.config()["insecureSkipTLSVerify"] == true
    }

    /// The Service or URL that the API server dials.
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
