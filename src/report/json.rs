//! The JSON report, version 1. Scripts depend on these structs, and on no others.
//! A field may be added; none may be renamed or removed.

use serde::Serialize;

use super::groups::{self, FindingGroup};
use crate::manifest::ObjectName;
use crate::{judge, pki, rules};

const VERSION: u32 = 1;

/// The top-level object of `--format json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    version: u32,
    findings: Vec<Finding<'a>>,
    trust_points: Vec<TrustPoint<'a>>,
    changes: &'a [String],
    notices: Vec<&'a String>,
    errors: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding<'a> {
    rule: &'a str,
    severity: String,
    message: &'a str,
    help: &'a str,
    object: Option<Object<'a>>,
    path: String,
    location: Option<Location<'a>>,
    fixable: bool,
    fixed: bool,
    webhook: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_server_error: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    certificates: Vec<Certificate<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rendered_with: Option<RenderedWith<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    also_at: Vec<OtherWebhook<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RenderedWith<'a> {
    values: &'a [String],
    set: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    installed_by: Option<&'a str>,
}

#[derive(Serialize)]
struct OtherWebhook<'a> {
    webhook: Option<&'a str>,
    path: String,
    location: Option<Location<'a>>,
}

#[derive(Serialize)]
struct Object<'a> {
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
}

#[derive(Serialize)]
struct Location<'a> {
    file: &'a str,
    line: Option<usize>,
    column: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<ValuesKey<'a>>,
}

#[derive(Serialize)]
struct ValuesKey<'a> {
    file: &'a str,
    key: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Certificate<'a> {
    role: &'a str,
    subject: &'a str,
    issuer: &'a str,
    not_before: &'a str,
    not_after: &'a str,
    sha256: &'a str,
}

#[derive(Serialize)]
struct TrustPoint<'a> {
    object: Object<'a>,
    webhook: Option<&'a str>,
    bundle: &'a str,
    source: String,
    evidence: &'a str,
    backend: &'a str,
    #[serde(flatten)]
    live: Option<Live<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Live<'a> {
    release: Option<&'a str>,
    last_writer: Option<&'a str>,
    last_written: Option<&'a str>,
    expires: Option<&'a str>,
    verdict: String,
    unseen: Option<&'a str>,
}

impl<'a> From<&'a judge::Report> for Report<'a> {
    fn from(report: &'a judge::Report) -> Self {
        let faults = groups::by_object(&report.findings);
        Self {
            version: VERSION,
            findings: faults.into_iter().map(Finding::from).collect(),
            trust_points: report.trust_points.iter().map(TrustPoint::from).collect(),
            changes: &report.changes,
            notices: report.notices.iter().collect(),
            errors: &report.errors,
        }
    }
}

impl<'a> From<FindingGroup<'a>> for Finding<'a> {
    fn from(fault: FindingGroup<'a>) -> Self {
        let finding = fault.first;
        Self {
            rule: finding.rule.name,
            severity: finding.severity.to_string(),
            message: &finding.message,
            help: &finding.help,
            object: finding.object.as_ref().map(Object::from),
            path: finding.path.to_string(),
            location: finding.location.as_ref().map(Location::from),
            fixable: finding.fixable,
            fixed: finding.fixed,
            webhook: finding.webhook.as_deref(),
            api_server_error: finding.api_server_error.as_deref(),
            certificates: finding.certificates.iter().map(Certificate::from).collect(),
            rendered_with: finding.rendered_with.as_ref().map(RenderedWith::from),
            also_at: fault.others.into_iter().map(OtherWebhook::from).collect(),
        }
    }
}

impl<'a> From<&'a rules::RenderedWith> for RenderedWith<'a> {
    fn from(flags: &'a rules::RenderedWith) -> Self {
        Self {
            values: &flags.values,
            set: &flags.set,
            installed_by: flags.installed_by.as_deref(),
        }
    }
}

impl<'a> From<&'a rules::Finding> for OtherWebhook<'a> {
    fn from(finding: &'a rules::Finding) -> Self {
        Self {
            webhook: finding.webhook.as_deref(),
            path: finding.path.to_string(),
            location: finding.location.as_ref().map(Location::from),
        }
    }
}

impl<'a> From<&'a ObjectName> for Object<'a> {
    fn from(name: &'a ObjectName) -> Self {
        Self {
            kind: &name.kind,
            namespace: name.namespace.as_deref(),
            name: &name.name,
        }
    }
}

impl<'a> From<&'a rules::Location> for Location<'a> {
    fn from(location: &'a rules::Location) -> Self {
        Self {
            file: &location.file,
            line: location.line,
            column: location.column,
            values: location.values.as_ref().map(|values| ValuesKey {
                file: &values.file,
                key: values.key.to_string(),
            }),
        }
    }
}

impl<'a> From<&'a pki::Facts> for Certificate<'a> {
    fn from(facts: &'a pki::Facts) -> Self {
        Self {
            role: facts.role,
            subject: &facts.subject,
            issuer: &facts.issuer,
            not_before: &facts.not_before,
            not_after: &facts.not_after,
            sha256: &facts.sha256,
        }
    }
}

impl<'a> From<&'a judge::PointSummary> for TrustPoint<'a> {
    fn from(point: &'a judge::PointSummary) -> Self {
        Self {
            object: Object::from(&point.object),
            webhook: point.webhook.as_deref(),
            bundle: point.bundle.name(),
            source: point.source.to_string(),
            evidence: &point.evidence,
            backend: &point.backend,
            live: point.live.as_ref().map(Live::from),
        }
    }
}

impl<'a> From<&'a judge::LiveSummary> for Live<'a> {
    fn from(live: &'a judge::LiveSummary) -> Self {
        Self {
            release: live.release.as_deref(),
            last_writer: live.last_writer.as_deref(),
            last_written: live.last_written.as_deref(),
            expires: live.expires.as_deref(),
            verdict: live.verdict.to_string(),
            unseen: live.unseen.as_deref(),
        }
    }
}
