//! What is wrong. One file per rule, with its explanation; no I/O happens here.

pub mod broken_injection;
pub mod ca_mismatch;
pub mod cert_expired;
pub mod cert_expiring;
pub mod cert_name_mismatch;
pub mod cert_unusable;
pub mod conflicting_fields;
pub mod contested_field;
pub mod deprecated_service_account;
pub mod exported_metadata;
mod finding;
pub mod hardcoded_ca_bundle;
pub mod insecure_api_service;
pub mod invalid_ca_bundle;
pub mod missing_service;
pub mod missing_service_account;
pub mod missing_tls_secret;
pub mod no_ca_source;
pub mod orphaned_field;
pub mod placeholder_ca_bundle;
pub mod regenerated_ca;
pub mod removed_api_version;
pub mod stale_service_account;
pub mod unreadable_document;
pub mod webhook_deadlock;

pub use finding::{Finding, Location, REMOVAL_WARNING, Severity, ValuesLocation};

use crate::trust::Graph;

pub struct Rule {
    pub name: &'static str,
    /// The usual severity. A finding that rests on less evidence gets a lower one.
    pub level: Severity,
    pub summary: &'static str,
    /// Markdown, for `caulk explain` and the rule reference.
    pub explanation: &'static str,
    /// False for a fault of manifests, which means nothing on a live object.
    applies_live: bool,
    check: fn(&Graph) -> Vec<Finding>,
}

pub static RULES: [&Rule; 24] = [
    &hardcoded_ca_bundle::RULE,
    &placeholder_ca_bundle::RULE,
    &invalid_ca_bundle::RULE,
    &no_ca_source::RULE,
    &ca_mismatch::RULE,
    &cert_name_mismatch::RULE,
    &cert_expired::RULE,
    &cert_expiring::RULE,
    &cert_unusable::RULE,
    &regenerated_ca::RULE,
    &broken_injection::RULE,
    &insecure_api_service::RULE,
    &missing_service::RULE,
    &missing_tls_secret::RULE,
    &webhook_deadlock::RULE,
    &removed_api_version::RULE,
    &exported_metadata::RULE,
    &contested_field::RULE,
    &deprecated_service_account::RULE,
    &stale_service_account::RULE,
    &missing_service_account::RULE,
    &orphaned_field::RULE,
    &conflicting_fields::RULE,
    &unreadable_document::RULE,
];

pub fn named(name: &str) -> Option<&'static Rule> {
    RULES.into_iter().find(|rule| rule.name == name)
}

/// The findings of every rule, less those that an annotation silences.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let rules = RULES.iter().filter(|rule| rule.applies_live || !graph.world.is_cluster());
    rules.flat_map(|rule| (rule.check)(graph)).filter(|finding| !finding.is_silenced).collect()
}
