//! Prometheus's text format, for a Pushgateway or node_exporter's textfile collector.

use std::collections::BTreeMap;

use super::text::printable;
use crate::judge::{Health, LiveSummary, PointSummary, Report};

/// A gauge. Its samples are keyed by their labels, since a repeated series fails a whole scrape.
struct Gauge {
    name: &'static str,
    help: &'static str,
    samples: BTreeMap<String, i64>,
}

pub fn format(report: &Report) -> String {
    let mut points = Vec::new();
    for point in &report.trust_points {
        if let Some(live) = &point.live {
            points.push((point, live));
        }
    }
    let gauges = [
        verdicts(&points),
        expiries(&points),
        findings(report),
        Gauge::single(
            "caulk_objects_checked",
            "Objects that were checked.",
            report.objects_checked,
        ),
        Gauge::single(
            "caulk_notices",
            "Things that could not be seen, or were left out.",
            report.notices.len(),
        ),
        Gauge::single(
            "caulk_errors",
            "Things that could not be done.",
            report.errors.len(),
        ),
    ];
    gauges.iter().map(Gauge::text).collect()
}

fn verdicts(points: &[(&PointSummary, &LiveSummary)]) -> Gauge {
    let mut gauge = Gauge::new(
        "caulk_trust_point_verdict",
        "1 for the verdict on a trust point, and 0 for the others.",
    );
    for (point, live) in points {
        for verdict in Health::ALL {
            let labels = format!("{},verdict=\"{verdict}\"", point_labels(point, live));
            *gauge.samples.entry(labels).or_default() |= i64::from(verdict == live.verdict);
        }
    }
    gauge
}

fn expiries(points: &[(&PointSummary, &LiveSummary)]) -> Gauge {
    let mut gauge = Gauge::new(
        "caulk_trust_point_expiry_timestamp_seconds",
        "When the first certificate that a trust point depends on expires.",
    );
    for (point, live) in points {
        if let Some(Ok(time)) = live.expires.as_deref().map(str::parse::<jiff::Timestamp>) {
            let (labels, second) = (point_labels(point, live), time.as_second());
            let earliest = gauge.samples.entry(labels).or_insert(second);
            *earliest = second.min(*earliest);
        }
    }
    gauge
}

fn findings(report: &Report) -> Gauge {
    let mut gauge = Gauge::new(
        "caulk_findings",
        "Findings that are not fixed, by rule and object.",
    );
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
        *gauge.samples.entry(labels).or_default() += 1;
    }
    gauge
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

impl Gauge {
    fn new(name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            help,
            samples: BTreeMap::new(),
        }
    }

    fn single(name: &'static str, help: &'static str, count: usize) -> Self {
        Self {
            samples: [(String::new(), count.try_into().unwrap_or(i64::MAX))].into(),
            ..Self::new(name, help)
        }
    }

    fn text(&self) -> String {
        let Self { name, help, .. } = self;
        let mut text = format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
        for (labels, value) in &self.samples {
            if labels.is_empty() {
                text += &format!("{name} {value}\n");
            } else {
                text += &format!("{name}{{{labels}}} {value}\n");
            }
        }
        text
    }
}
