//! The annotations that ask an injector to write a bundle.

use crate::context::CaSource;
use crate::manifest::Object;

pub const FROM_SECRET: &str = "cert-manager.io/inject-ca-from-secret";
pub const FROM_CERTIFICATE: &str = "cert-manager.io/inject-ca-from";
pub const API_SERVER_CA: &str = "cert-manager.io/inject-apiserver-ca";
pub const OPENSHIFT: &str = "service.beta.openshift.io/inject-cabundle";
const OPENSHIFT_ALPHA: &str = "service.alpha.openshift.io/inject-cabundle";

pub struct Injection<'a> {
    pub source: CaSource,
    pub annotation: &'static str,
    pub value: &'a str,
}

impl std::fmt::Display for Injection<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the annotation {} is {}", self.annotation, self.value)
    }
}

/// The first well-formed request, in the order that the injectors try them.
pub fn requested(object: &Object) -> Option<Injection<'_>> {
    [
        FROM_SECRET,
        FROM_CERTIFICATE,
        API_SERVER_CA,
        OPENSHIFT,
        OPENSHIFT_ALPHA,
    ]
    .into_iter()
    .find_map(|annotation| {
        let value = object.annotation(annotation)?;
        let (source, is_well_formed) = match annotation {
            FROM_SECRET | FROM_CERTIFICATE => (CaSource::CertManager, reference(value).is_some()),
            API_SERVER_CA => (CaSource::CertManager, value == "true"),
            _ => (
                CaSource::Openshift,
                value.eq_ignore_ascii_case("true")
                    && (annotation == OPENSHIFT || object.kind() == "APIService"),
            ),
        };
        is_well_formed.then_some(Injection {
            source,
            annotation,
            value,
        })
    })
}

/// The parts of `namespace/name`.
pub fn reference(value: &str) -> Option<(&str, &str)> {
    value
        .split_once('/')
        .filter(|&(namespace, name)| is_name(namespace) && is_name(name))
}

fn is_name(part: &str) -> bool {
    !part.is_empty()
        && part
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

/// Whether a field manager is one that acts only on annotations.
pub fn is_injector(manager: &str) -> bool {
    manager.contains("cainjector") || manager.contains("service-ca")
}
