//! Weakens the findings that rest on a guess, or on something that caulk could not see.

use std::collections::HashSet;

use serde_json::Value;

use super::Inputs;
use super::locate_in_files::by_origin;
use super::unknowns::Unknowns;
use crate::manifest::{Fields, Inventory, Object, Origin, Step};
use crate::pki::{Bundle, BundleState};
use crate::rules::{Component, Finding, Severity, immutable_field, missing_reference};
use crate::trust::{Site, injection};

/// How a rendering differs from what will be deployed.
#[derive(Debug, Clone, Default)]
pub struct Caveats {
    /// caulk chose its values, so perhaps nobody deploys it.
    pub is_explored: bool,
    /// Switches that may exclude each other were thrown together, to reach just these objects.
    pub focus: Option<HashSet<Origin>>,
    /// A HelmRelease or an Application named the release.
    pub is_installed: bool,
    /// The chart has an option for a CA, which whoever chooses this mode may be meant to set.
    pub may_await_ca: bool,
    /// A dependency, a template or some values were left out.
    pub is_incomplete: bool,
    /// It is a part that a kustomization completes and patches.
    pub is_fragment: bool,
    pub unknowns: Unknowns,
}

impl Caveats {
    /// Whether caulk's choices may have changed the names of the objects.
    pub fn has_guessed_values(&self) -> bool {
        self.is_explored || self.unknowns.stand_ins
    }

    /// Whether a fault of the chart's other renderings may show here under another name.
    pub fn may_rename_objects(&self) -> bool {
        self.is_installed || self.has_guessed_values()
    }

    /// Weakens those of `findings` that rest on a guess, or on something that is not in `inputs`.
    pub fn apply(&self, findings: &mut [Finding], inputs: &Inputs) {
        if findings.is_empty() {
            return;
        }
        let by_origin = by_origin(inputs.objects.shared_objects());
        let unknown_parts = self.unknown_parts(&inputs.objects);
        let mut withdrawn = HashSet::new();
        for finding in findings {
            let is_aside =
                |focus: &HashSet<_>| finding.origin.as_ref().is_none_or(|it| !focus.contains(it));
            if self.focus.as_ref().is_some_and(is_aside)
                || self.is_explored && is_only_unseen(finding)
            {
                finding.severity = Severity::Note;
            } else if self.is_explored {
                finding.severity = finding.severity.min(Severity::Warning);
            }
            let Some(object) = by_origin.get(&finding.origin) else {
                continue;
            };
            if self.rests_on_unknown(finding, object, &unknown_parts)
                || self.may_await_ca && awaits_ca(finding, object)
            {
                self.withdraw(finding);
                // One note for each field is enough, whatever the rules.
                finding.is_silenced |= !withdrawn.insert((&object.origin, finding.path.clone()));
            } else if shows_in_its_field(finding, object) {
                continue;
            } else if self.is_fragment {
                finding.severity = Severity::Note;
                "This is a part of a build, which may supply the rest. Check the whole build."
                    .clone_into(&mut finding.help);
            } else if self.is_incomplete && is_only_unseen(finding) {
                finding.severity = Severity::Note;
                "What caulk had to leave out may create it.".clone_into(&mut finding.help);
            } else if self.is_incomplete {
                finding.severity = finding.severity.min(Severity::Warning);
            }
        }
    }

    /// Turns a finding into a note that says why it cannot be checked.
    fn withdraw(&self, finding: &mut Finding) {
        if self.unknowns.stand_ins || self.may_await_ca {
            finding.withdraw(
                "a value that the chart expects",
                "Give it with -f or --set.",
            );
        } else {
            finding.withdraw(
                "a variable",
                "Pipe the finished manifests to `caulk lint -`.",
            );
        }
    }

    fn rests_on_unknown(
        &self,
        finding: &Finding,
        object: &Object,
        parts: &HashSet<Component>,
    ) -> bool {
        let unknowns = self.unknowns;
        if !unknowns.are_possible() {
            return false;
        }
        let value = finding.path.read(&object.value);
        let is_on_trust_point = Site::can_be_in(object);
        // A pod's `$(NAME)` is the kubelet's own, so elsewhere only the field itself counts.
        if (is_scalar(value) || finding.path.last_key() == Some("caBundle"))
            && unknowns.are_in(value)
        {
            return true;
        }
        if is_scalar(value) && finding.remedy.is_some() && finding.certificates.is_empty() {
            return false;
        }
        let is_about_trust = is_on_trust_point && finding.path.steps().len() > 1;
        unknowns.are_in_prose(&finding.message)
            || is_about_trust && has_unknown_trust(unknowns, finding, object)
            || is_about_trust && parts.contains(&finding.rule.component)
            || !is_on_trust_point && has_unknown_link(unknowns, object)
    }

    /// The links of a chain of trust that some object with an unknown in it may supply.
    fn unknown_parts(&self, objects: &Inventory) -> HashSet<Component> {
        let mut parts = HashSet::new();
        if !self.unknowns.are_possible() {
            return parts;
        }
        let has_unknown = |kind| {
            let mut of_kind = objects.of_kind(kind);
            of_kind.any(|object| has_unknown_link(self.unknowns, object))
        };
        if has_unknown("Service") {
            parts.insert(Component::Service);
        }
        if has_unknown("Secret") || has_unknown("Certificate") {
            parts.extend([
                Component::Secret,
                Component::Certificate,
                Component::Authority,
            ]);
        }
        parts
    }
}

/// Whether the finding is only that a bundle or its certificate has not been filled in.
fn awaits_ca(finding: &Finding, object: &Object) -> bool {
    let location = finding.location.as_ref();
    let snippet = location.and_then(|own| own.snippet.as_deref());
    let is_literal = snippet.is_some_and(|own| own.starts_with("caBundle") && !own.contains("{{"));
    let is_about_ca = finding.path.last_key() == Some("caBundle")
        || object.kind() == "Secret" && finding.rule.component == Component::Certificate;
    is_about_ca
        && !is_literal
        && finding.certificates.is_empty()
        && injection::requested(object).is_none()
}

/// Whether the trust point of `finding`, or its request for injection, has an unknown.
fn has_unknown_trust(unknowns: Unknowns, finding: &Finding, object: &Object) -> bool {
    let mut annotations = object.value["metadata"]["annotations"].entries();
    if annotations.any(|(key, value)| key.contains("inject") && unknowns.are_in(value)) {
        return true;
    }
    match finding.path.steps() {
        [Step::Key(key), Step::Index(index), ..] if key == "webhooks" => {
            let webhook = &object.value[key][index];
            [
                "clientConfig",
                "failurePolicy",
                "namespaceSelector",
                "objectSelector",
            ]
            .iter()
            .any(|key| unknowns.are_in(&webhook[key]))
        }
        _ if object.kind() == "APIService" => unknowns.are_in(&object.value["spec"]),
        _ => unknowns.are_in(&object.value["spec"]["conversion"]),
    }
}

/// Whether an unknown is in what connects `object` to others, or in a certificate that it holds.
fn has_unknown_link(unknowns: Unknowns, object: &Object) -> bool {
    let (metadata, spec) = (&object.value["metadata"], &object.value["spec"]);
    let mut links = vec![&metadata["name"], &metadata["namespace"]];
    match object.kind() {
        "Service" => links.extend([&spec["selector"], &spec["ports"], &spec["type"]]),
        "Certificate" => links.extend([&spec["secretName"], &spec["dnsNames"], &spec["issuerRef"]]),
        "Secret" => {
            let entries = ["data", "stringData"].map(|field| object.value[field].entries());
            let certificates = entries.into_iter().flatten().filter(|(key, _)| {
                ["crt", "cert", "pem", "tls."]
                    .iter()
                    .any(|word| key.contains(word))
            });
            // The name of any other Secret has no bearing on trust.
            let certificates: Vec<_> = certificates.map(|(_, value)| value).collect();
            if certificates.is_empty() {
                return false;
            }
            links.extend(certificates);
        }
        _ => {}
    }
    links.into_iter().any(|link| unknowns.are_in(link))
}

/// Whether `finding` says no more than that the input lacks an object.
fn is_only_unseen(finding: &Finding) -> bool {
    finding.rule.name == missing_reference::RULE.name && finding.severity == Severity::Warning
}

/// Whether the fault is in what the field holds, so that no other object could excuse it.
fn shows_in_its_field(finding: &Finding, object: &Object) -> bool {
    let Some(value) = finding.path.get(&object.value) else {
        return finding.rule.name == immutable_field::RULE.name;
    };
    let is_bad_bundle = finding.path.last_key() == Some("caBundle")
        && matches!(Bundle::decode(value.text()).state, BundleState::Invalid(_));
    finding.remedy.is_some()
        || finding.rule.name == immutable_field::RULE.name
        || is_bad_bundle
        || finding.rule.component == Component::Certificate && !finding.certificates.is_empty()
        || finding.path.steps().len() == 1 && is_scalar(value)
}

fn is_scalar(value: &Value) -> bool {
    value.is_string() || value.is_number() || value.is_boolean()
}
