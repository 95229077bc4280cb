//! The cert-manager Certificates of the input, by namespace and by the Secret that each produces.

use std::collections::HashMap;

use crate::manifest::{Fields, Inventory, Object};

/// An index of cert-manager Certificates. One without a namespace matches any namespace.
#[derive(Default)]
pub struct CertificateRequests<'a> {
    by_secret: HashMap<(Option<&'a str>, &'a str), &'a Object>,
    first_in: HashMap<Option<&'a str>, &'a Object>,
}

impl<'a> CertificateRequests<'a> {
    /// Indexes the Certificates in `input`.
    pub(super) fn of(input: &'a Inventory) -> Self {
        let mut requests = Self::default();
        for request in input.of_kind("Certificate") {
            let namespace = input.namespace_of(request);
            let secret = request.value["spec"]["secretName"].text();
            requests.by_secret.insert((namespace, secret), request);
            requests.first_in.entry(namespace).or_insert(request);
        }
        requests
    }

    /// The Certificate whose `secretName` is `secret`.
    pub fn producing(&self, namespace: Option<&str>, secret: &str) -> Option<&'a Object> {
        [namespace, None]
            .into_iter()
            .find_map(|namespace| self.by_secret.get(&(namespace, secret)).copied())
    }

    /// The first Certificate in `namespace`.
    pub fn any_in(&self, namespace: &str) -> Option<&'a Object> {
        [Some(namespace), None]
            .into_iter()
            .find_map(|namespace| self.first_in.get(&namespace).copied())
    }
}
