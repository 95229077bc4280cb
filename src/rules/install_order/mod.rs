use super::common::without_repeats;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::trust::Graph;

mod absent_backend;
mod early_object;
mod idle_writer;
mod late_dependency;

pub static RULE: Rule = Rule {
    name: "install-order",
    level: Severity::Warning,
    summary: "Helm creates something before what it needs, or without it",
    explanation: "\
Helm runs the `pre-` hooks by weight, creates the release's objects by kind without waiting for \
any, and then runs the `post-` hooks. caulk reports:

- an object that meets the release's own fail-closed webhook before the backend can run. The first \
install fails, unless it outruns the API server's notice of the webhook. Make the object a \
`post-install` hook and pass `--wait`, or move it to another release.
- in a plan, an object that is changed while the rollout has taken all pods of such a webhook away
- a pod whose Secret, ConfigMap or account comes later. `--wait` never ends when that is a \
`post-install` hook. A hook that needs something later never starts, which is an error.
- a webhook configuration, CRD or APIService that is a hook, and so is made anew at each upgrade, \
  while the Job that writes its bundle runs only at install, or one that an install creates after that Job (errors)

With a cluster, what exists already is not reported.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let mut findings = early_object::check(graph);
    findings.extend(absent_backend::check(graph));
    findings.extend(late_dependency::check(graph));
    findings.extend(idle_writer::check(graph));
    without_repeats(findings)
}
