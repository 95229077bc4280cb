//! The annotations that ask an injector to write a bundle.

use crate::context::CaSource;
use crate::manifest::Object;

pub const FROM_SECRET: &str = "cert-manager.io/inject-ca-from-secret";
pub const FROM_CERTIFICATE: &str = "cert-manager.io/inject-ca-from";
pub const API_SERVER_CA: &str = "cert-manager.io/inject-apiserver-ca";
pub const OPENSHIFT: &str = "service.beta.openshift.io/inject-cabundle";
const OPENSHIFT_ALPHA: &str = "service.alpha.openshift.io/inject-cabundle";

/// An annotation that asks an injector for a bundle.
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

/// The request that an injector acts on.
pub fn requested(object: &Object) -> Option<Injection<'_>> {
    let request = |source, annotation| {
        let value = object.annotation(annotation)?;
        let is_well_formed = match annotation {
            FROM_SECRET | FROM_CERTIFICATE => reference(value).is_some(),
            API_SERVER_CA => value == "true",
            OPENSHIFT_ALPHA if object.kind() != "APIService" => false,
            _ => value.eq_ignore_ascii_case("true"),
        };
        is_well_formed.then_some(Injection {
            source,
            annotation,
            value,
        })
    };
    // cainjector reads only the first of these that is present, even if it is empty.
    let annotations = object.value.peek(&["metadata", "annotations"]);
    let mut present = [FROM_SECRET, FROM_CERTIFICATE].into_iter();
    let first = present.find(|key| annotations.get(key).is_some());
    request(CaSource::CertManager, first.unwrap_or(API_SERVER_CA))
        .or_else(|| request(CaSource::Openshift, OPENSHIFT))
        .or_else(|| request(CaSource::Openshift, OPENSHIFT_ALPHA))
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
