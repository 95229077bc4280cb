use super::common::listed;
use super::{Component, Finding, Impact, Location, Needs, Rule, Severity};
use crate::helm::UnreachedTemplate;
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "unchecked-template",
    level: Severity::Note,
    summary: "No set of values rendered a template",
    explanation: "\
Lint renders a chart with its defaults, with each of its values files, and with the switches that \
it finds around its templates. None of those reached this \
template, so nothing in it was checked.

Give values that render it: with `-f` or `--set`, in a `ci/*-values.yaml`, or under `charts` in \
the configuration.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: false,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    match &graph.context.operation.chart {
        Some(chart) => {
            let (points, others): (Vec<_>, Vec<_>) =
                chart.unreached.iter().partition(|it| it.has_trust_point);
            points
                .into_iter()
                .map(report)
                .chain(on_others(&others))
                .collect()
        }
        None => Vec::new(),
    }
}

/// One finding for all the templates that hold no trust point.
fn on_others(templates: &[&UnreachedTemplate]) -> Option<Finding> {
    let names: Vec<_> = templates
        .iter()
        .filter_map(|it| it.file.rsplit("templates/").next())
        .collect();
    Some(Finding {
        message: format!("no set of values rendered {}", listed(&names)),
        ..report(templates.first()?)
    })
}

fn report(template: &UnreachedTemplate) -> Finding {
    let mut message =
        "no set of values rendered this webhook or APIService, so it was not checked".to_owned();
    if let Some(guard) = &template.guard {
        message += &format!("; it is guarded by `{guard}`");
    }
    let mut finding = RULE
        .finding(message)
        .help("Give values that render it, with -f or --set, or in ci/*-values.yaml.");
    finding.location = Some(Location {
        file: template.file.clone(),
        line: Some(template.line),
        ..Location::default()
    });
    finding
}
