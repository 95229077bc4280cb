//! The verdict on an upgrade or a rollback: the worst consequence among the findings on it.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use crate::context::{Context, Mode};
use crate::helm::{Applier, ChartFacts, Operation};
use crate::manifest::{Inventory, Object, ObjectName};
use crate::rules::{self, Component, Consequence, Finding, Impact, Severity, unchecked_upgrade};
use crate::trust::Graph;

/// From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Safe,
    /// Something that decides it could not be seen.
    Unknown,
    /// Helm succeeds, and something stops working or is lost.
    Breaks,
    /// Helm fails.
    Refused,
}

/// The findings on one operation, silenced ones too.
#[derive(Debug, Clone, Default)]
pub struct Forecast {
    pub findings: Vec<Finding>,
}

impl Verdict {
    /// The verdict that a finding with this consequence leads to.
    pub fn of(consequence: Option<Consequence>) -> Self {
        match consequence {
            None => Self::Safe,
            Some(Consequence::Unknown) => Self::Unknown,
            Some(Consequence::Gap | Consequence::Outage | Consequence::Loss) => Self::Breaks,
            Some(Consequence::Refusal) => Self::Refused,
        }
    }
}

impl Forecast {
    /// Of applying the input exactly as it is.
    pub fn of(context: Context) -> Self {
        let mode = Mode::Forecast;
        let mut findings = check(Context { mode, ..context });
        let mut known = None;
        for finding in findings.iter_mut().filter(|it| stops_a_backend(it)) {
            let known = known.get_or_insert_with(|| faults_of_last_manifest(context));
            if !known.contains(&identity(finding)) {
                finding.consequence = Some(Consequence::Outage);
            }
        }
        Self { findings }
    }

    /// Of `helm rollback`, which applies the stored `target` as it was applied before, `server_side`
    /// or not, and runs no post-renderer.
    pub fn of_rollback(context: Context, target: &Inventory, server_side: bool) -> Self {
        let mut objects = target.shared_objects().to_vec();
        let skips_hooks = !target.objects().any(runs_at_rollback);
        // Hooks that do not run still show who writes a bundle, unless they would count as running.
        objects.retain(|object| skips_hooks || !object.is_hook() || runs_at_rollback(object));
        let mut rollback = Operation::rollback(context.operation.release.clone(), server_side);
        if context.operation.applier == Applier::Flux {
            rollback = rollback.by(Applier::Flux, server_side);
        }
        let context = Context {
            input: &Inventory::new(objects, target.namespace()),
            unreadable: &[],
            dry_runs: None,
            operation: &Operation {
                skips_hooks,
                chart: Some(ChartFacts::default()),
                ..rollback
            },
            kept_fields: &[],
            ..context
        };
        let mut forecast = Self::of(context);
        for object in context.input.objects().filter(|object| !object.is_hook()) {
            if context.last(object).is_absent() && context.live(object).found().is_some() {
                let doubt =
                    "it exists outside the current manifest, which some Helm versions refuse";
                forecast.findings.push(unchecked_upgrade::on(object, doubt));
            }
        }
        forecast
    }

    /// The verdict of the worst consequence.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.findings.iter().filter_map(|it| it.consequence).max())
    }

    /// The findings that have a consequence, the worst first, and one for each object and cause.
    pub fn reasons(&self) -> Vec<&Finding> {
        let mut reasons: Vec<_> = self.findings.iter().collect();
        reasons.retain(|finding| finding.consequence.is_some());
        reasons.sort_by_key(|it| (Reverse(it.consequence), &it.object, &it.message));
        reasons.dedup_by_key(|it| (&it.object, &it.message));
        reasons
    }

    /// Without the findings that do not bear on the verdict.
    pub fn only_reasons(&self) -> Self {
        let findings = self.reasons().into_iter().cloned().collect();
        Self { findings }
    }
}

fn check(context: Context) -> Vec<Finding> {
    rules::check_despite_annotations(&Graph::build(context))
}

/// Whether an error that has no consequence of its own means that pods or calls fail. Bundles are
/// left out: `failing-calls` judges the value that Helm leaves in the cluster.
fn stops_a_backend(finding: &Finding) -> bool {
    finding.consequence.is_none()
        && !finding.is_preexisting
        && finding.severity == Severity::Error
        && finding.rule.impact == Impact::Now
        && finding.rule.component != Component::Authority
}

/// What a finding on the output has in common with the same one on the last manifest.
type Identity = (&'static str, Option<ObjectName>, String);

fn identity(finding: &Finding) -> Identity {
    let message = finding.message.clone();
    (finding.rule.name, finding.object.clone(), message)
}

/// The faults that the release has already, which this upgrade does not cause.
fn faults_of_last_manifest(context: Context) -> HashSet<Identity> {
    let member = context.input.objects().next();
    let Some(input) = member.and_then(|member| context.last_manifest(member).found()) else {
        return HashSet::new();
    };
    let findings = check(Context { input, ..context });
    findings.iter().map(identity).collect()
}

fn runs_at_rollback(hook: &Object) -> bool {
    hook.hook_events().any(|event| event.ends_with("-rollback"))
}

impl From<Finding> for Forecast {
    fn from(reason: Finding) -> Self {
        let findings = vec![reason];
        Self { findings }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Safe => "safe",
            Self::Unknown => "unknown",
            Self::Breaks => "breaks",
            Self::Refused => "refused",
        })
    }
}
