//! Prometheus's text format, for a Pushgateway or node_exporter's textfile collector.

use std::collections::BTreeMap;

use super::text::printable;
use crate::judge::{Health, LiveSummary, PointSummary, Report};

/// The values of a gauge by their labels, since a repeated series fails a whole scrape.
type Samples = BTreeMap<String, i64>;

/// The report as gauges.
pub fn format(report: &Report) -> String {
    let (mut verdicts, mut expiries) = (Samples::new(), Samples::new());
    for point in &report.trust_points {
        let Some(live) = &point.live else { continue };
        let labels = point_labels(point, live);
        for verdict in Health::ALL {
            let labels = format!("{labels},verdict=\"{verdict}\"");
            *verdicts.entry(labels).or_default() |= i64::from(verdict == live.verdict);
        }
        if let Some(Ok(time)) = live.expires.as_deref().map(str::parse::<jiff::Timestamp>) {
            let earliest = expiries.entry(labels).or_insert(i64::MAX);
            *earliest = time.as_second().min(*earliest);
        }
    }
    let gauges = [
        gauge(
            "caulk_trust_point_verdict",
            "1 for the verdict on a CA bundle, and 0 for the others.",
            verdicts,
        ),
        gauge(
            "caulk_trust_point_expiry_timestamp_seconds",
            "When the first certificate that a webhook or APIService depends on expires.",
            expiries,
        ),
        gauge(
            "caulk_findings",
            "Findings that are not fixed, by rule and object.",
            findings(report),
        ),
        gauge(
            "caulk_objects_checked",
            "Objects that were checked.",
            unlabelled(report.objects_checked),
        ),
        gauge(
            "caulk_notices",
            "Things that could not be seen, or were left out.",
            unlabelled(report.notices.len()),
        ),
        gauge(
            "caulk_errors",
            "Things that could not be done.",
            unlabelled(report.errors.len()),
        ),
    ];
    gauges.concat()
}

fn findings(report: &Report) -> Samples {
    let mut samples = Samples::new();
    for finding in report.unfixed() {
        let object = finding.object.as_ref();
        let namespace = object.and_then(|it| it.namespace.as_deref());
        let labels = labels(&[
            ("rule", finding.rule.name),
            // `severity` is the label by which alerts are routed, and `namespace` the scraper's.
            ("level", &finding.severity.to_string()),
            ("kind", object.map_or("", |it| &it.kind)),
            ("object_namespace", namespace.unwrap_or_default()),
            ("name", object.map_or("", |it| &it.name)),
        ]);
        *samples.entry(labels).or_default() += 1;
    }
    samples
}

fn point_labels(point: &PointSummary, live: &LiveSummary) -> String {
    labels(&[
        ("kind", &point.object.kind),
        ("name", &point.object.name),
        ("webhook", point.webhook.as_deref().unwrap_or_default()),
        ("backend", &point.backend),
        ("release", live.release.as_deref().unwrap_or_default()),
    ])
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let mut written = Vec::new();
    for (name, value) in pairs {
        let escaped = printable(value).replace('\\', r"\\").replace('"', "\\\"");
        written.push(format!("{name}=\"{escaped}\""));
    }
    written.join(",")
}

fn unlabelled(count: usize) -> Samples {
    [(String::new(), count.try_into().unwrap_or(i64::MAX))].into()
}

fn gauge(name: &str, help: &str, samples: Samples) -> String {
    let mut text = format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
    for (labels, value) in samples {
        if labels.is_empty() {
            text += &format!("{name} {value}\n");
        } else {
            text += &format!("{name}{{{labels}}} {value}\n");
        }
    }
    text
}
