//! What is wrong. One file per rule, with its explanation; no I/O happens here.

mod apply_conflict;
mod broken_injection;
mod broken_issuance;
mod ca_mismatch;
mod cert_expired;
mod cert_expiring;
mod cert_name_mismatch;
mod cert_unusable;
mod conflicting_fields;
mod contested_field;
pub mod deleted_in_use;
mod deprecated_service_account;
mod dropped_field;
mod exported_metadata;
pub mod failing_calls;
pub mod hardcoded_ca_bundle;
pub mod immutable_field;
mod insecure_api_service;
mod install_order;
mod invalid_ca_bundle;
mod leftover;
pub mod missing_reference;
mod missing_service;
mod missing_service_account;
mod missing_tls_secret;
mod no_ca_source;
mod orphaned_field;
pub mod overwritten_field;
mod placeholder_ca_bundle;
pub mod refused_upgrade;
pub mod regenerated_ca;
pub mod regenerated_value;
mod removed_api_version;
pub mod stale_crd;
mod stale_service_account;
mod unchecked_template;
pub mod unchecked_upgrade;
mod unreachable_backend;
mod unreadable_document;
mod unused_service_account;
mod webhook_deadlock;

// What the rules share.
mod admission;
mod common;
mod finding;
mod rule;
mod stage;

pub use common::is_rendered_again;
pub use finding::{
    Consequence, Finding, Location, REMOVAL_WARNING, RenderedWith, Severity, ValuesLocation,
};
pub use rule::{Component, Impact, Needs, Rule};

use crate::trust::Graph;

/// Every rule, in the order of the reference.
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
    &broken_issuance::RULE,
    &insecure_api_service::RULE,
    &missing_service::RULE,
    &unreachable_backend::RULE,
    &missing_tls_secret::RULE,
    &missing_reference::RULE,
    &webhook_deadlock::RULE,
    &install_order::RULE,
    &removed_api_version::RULE,
    &exported_metadata::RULE,
    &contested_field::RULE,
    &apply_conflict::RULE,
    &overwritten_field::RULE,
    &immutable_field::RULE,
    &regenerated_value::RULE,
    &deleted_in_use::RULE,
    &deprecated_service_account::RULE,
    &stale_service_account::RULE,
    &missing_service_account::RULE,
    &unused_service_account::RULE,
    &orphaned_field::RULE,
    &conflicting_fields::RULE,
    &dropped_field::RULE,
    &leftover::RULE,
    &stale_crd::RULE,
    &failing_calls::RULE,
    &refused_upgrade::RULE,
    &unchecked_upgrade::RULE,
    &unreadable_document::RULE,
    &unchecked_template::RULE,
];

/// The rule of this name.
pub fn named(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.name == name)
}

/// The findings of every rule, less those that an annotation silences.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let mut findings = check_despite_annotations(graph);
    findings.retain(|finding| !finding.is_silenced);
    findings
}

/// Every finding. An annotation silences a report, but does not change what an upgrade does.
pub fn check_despite_annotations(graph: &Graph) -> Vec<Finding> {
    let rules = RULES.iter().filter(|rule| rule.runs_in(graph.context));
    let findings = rules.flat_map(|rule| (rule.check)(graph)).collect();
    refused_upgrade::reconciled(graph.context, findings)
}
