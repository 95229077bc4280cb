//! What is wrong. One file per rule, with its explanation; no I/O happens here.

mod apply_conflict;
mod broken_injection;
mod ca_mismatch;
mod cert_expired;
mod cert_expiring;
mod cert_name_mismatch;
mod cert_unusable;
mod conflicting_fields;
mod contested_field;
mod deprecated_service_account;
mod exported_metadata;
mod finding;
mod hardcoded_ca_bundle;
mod insecure_api_service;
mod invalid_ca_bundle;
mod missing_service;
mod missing_service_account;
mod missing_tls_secret;
mod no_ca_source;
mod orphaned_field;
mod placeholder_ca_bundle;
mod regenerated_ca;
mod removed_api_version;
mod rule;
mod stale_service_account;
mod unreadable_document;
mod webhook_deadlock;

pub use finding::{Finding, Location, REMOVAL_WARNING, RenderedWith, Severity, ValuesLocation};
pub use rule::{Impact, Needs, Part, Rule};

use crate::trust::Graph;

pub static RULES: &[&Rule] = &[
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
    &apply_conflict::RULE,
    &deprecated_service_account::RULE,
    &stale_service_account::RULE,
    &missing_service_account::RULE,
    &orphaned_field::RULE,
    &conflicting_fields::RULE,
    &unreadable_document::RULE,
];

pub fn named(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.name == name)
}

/// The findings of every rule, less those that an annotation silences.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let rules = RULES.iter().filter(|rule| rule.runs_in(graph.context));
    rules
        .flat_map(|rule| (rule.check)(graph))
        .filter(|finding| !finding.is_silenced)
        .collect()
}
