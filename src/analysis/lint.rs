//! The pipeline on charts and files, for `lint` and `graph`.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::{Analysis, Repair, Report, Request, Session, analyse};
use crate::cluster::Cluster;
use crate::config::Baseline;
use crate::fix::{Candidate, Fixes, Rewrite};
use crate::input::{InputLoader, Lines, Loaded, Rendering};
use crate::rules::Finding;
use crate::{plan, platform};

pub struct Linter<'a> {
    pub loader: &'a InputLoader,
    pub cluster: Option<&'a Cluster>,
    pub baseline: Option<Mutex<Baseline>>,
    /// Write the fixes.
    pub fix: bool,
    /// Return the fixes.
    pub diff: bool,
}

/// One rendering, checked.
struct Checked<'a> {
    session: Session<'a>,
    analysis: Analysis,
    lines: Lines,
}

impl Linter<'_> {
    pub fn run(&self) -> Result<(Report, Vec<Rewrite>)> {
        let (outcomes, problems) = self.loader.visit(|loaded| self.lint(loaded))?;
        let (mut report, mut rewrites) = (Report::from(problems), Vec::new());
        for (own_report, own_rewrites) in outcomes {
            report.absorb(own_report);
            rewrites.extend(own_rewrites);
        }
        Ok((report, rewrites))
    }

    fn lint(&self, loaded: &Loaded) -> Result<(Report, Vec<Rewrite>)> {
        let mut checked = Vec::new();
        for rendering in &loaded.renderings {
            checked.push(self.check(loaded, rendering)?);
        }
        let mut excused = HashMap::new();
        self.apply_baseline(&mut checked, &mut excused);

        let candidates: Vec<_> = checked.iter().map(Checked::candidate).collect();
        let mut fixes = Fixes::gather(loaded, &candidates);
        let edits_files = self.fix || self.diff;
        let rewrites = if edits_files {
            fixes.rewrites(self.loader, loaded, &candidates)?
        } else {
            Vec::new()
        };
        let mut report = Report {
            notices: fixes.notices(&candidates, edits_files),
            ..Report::default()
        };
        if self.fix {
            report.changes = plan::describe(fixes.changes(&candidates));
        }

        for (index, (own, rendering)) in checked.iter_mut().zip(&loaded.renderings).enumerate() {
            for finding in &mut own.analysis.report.findings {
                finding.fixable = finding
                    .remedy
                    .is_some_and(|change| fixes.contains(index, change));
            }
            if self.fix {
                let made = own
                    .analysis
                    .plan
                    .only(|change| fixes.contains(index, change));
                own.analysis.record(
                    &mut own.session,
                    &rendering.inputs,
                    &made,
                    &mut |findings| {
                        self.loader.locate(loaded, rendering, findings);
                    },
                )?;
            }
        }
        if self.fix {
            self.apply_baseline(&mut checked, &mut excused);
            for Rewrite { path, after, .. } in &rewrites {
                platform::write_atomically(path, after)
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
        merge(&mut report, checked);
        Ok((report, if self.diff { rewrites } else { Vec::new() }))
    }

    fn check(&self, loaded: &Loaded, rendering: &Rendering) -> Result<Checked<'_>> {
        let (mut session, mut lines) = (Session::new(self.cluster), Lines::new());
        let request = Request {
            repair: Repair::Sources,
            with_chains: false,
            locate: &mut |findings| lines = self.loader.locate(loaded, rendering, findings),
        };
        let analysis = analyse(&mut session, &rendering.inputs, request)?;
        Ok(Checked {
            session,
            analysis,
            lines,
        })
    }

    /// One entry excuses a finding in every rendering, so `excused` remembers each answer.
    fn apply_baseline(&self, checked: &mut [Checked], excused: &mut HashMap<String, bool>) {
        let Some(Ok(mut baseline)) = self.baseline.as_ref().map(Mutex::lock) else {
            return;
        };
        for own in checked {
            let findings = &mut own.analysis.report.findings;
            findings.retain(|finding| {
                !*excused
                    .entry(identity(finding))
                    .or_insert_with(|| baseline.excuses(finding))
            });
        }
    }
}

impl Checked<'_> {
    fn candidate(&self) -> Candidate<'_> {
        Candidate {
            findings: &self.analysis.report.findings,
            plan: &self.analysis.plan,
            lines: &self.lines,
        }
    }
}

/// Adds what each rendering shows that the ones before it did not.
fn merge(report: &mut Report, checked: Vec<Checked>) {
    let (mut seen_findings, mut seen_points) = (HashSet::new(), HashSet::new());
    for (index, own) in checked.into_iter().enumerate() {
        let mut own = own.analysis.report;
        own.findings.sort_by_cached_key(|finding| {
            finding
                .location
                .as_ref()
                .map(|at| (at.file.clone(), at.line))
        });
        own.findings
            .retain(|finding| seen_findings.insert(identity(finding)));
        own.trust_points.retain(|point| {
            let key = (
                point.object.clone(),
                point.webhook.clone(),
                point.bundle.name(),
                point.source,
            );
            seen_points.insert(key) || index == 0
        });
        report.objects_checked = report
            .objects_checked
            .max(std::mem::take(&mut own.objects_checked));
        report.absorb(own);
    }
}

fn identity(finding: &Finding) -> String {
    let place = finding
        .location
        .as_ref()
        .map(|location| (&location.file, location.line, location.column));
    format!(
        "{:?}",
        (
            finding.rule.name,
            finding.severity,
            &finding.object,
            &finding.webhook,
            &finding.path,
            place
        )
    )
}

/// The trust points of each input, with their chains. A chart is drawn for its first set of values.
pub fn chains(loader: &InputLoader, cluster: Option<&Cluster>) -> Result<Report> {
    let (reports, problems) = loader.visit(|loaded| {
        let Some(rendering) = loaded.renderings.first() else {
            return Ok(Report::default());
        };
        let request = Request {
            repair: Repair::Nothing,
            with_chains: true,
            locate: &mut |findings| {
                if rendering.inputs.config.silences_paths() {
                    loader.locate(loaded, rendering, findings);
                }
            },
        };
        Ok(analyse(&mut Session::new(cluster), &rendering.inputs, request)?.report)
    })?;
    let mut report = Report::from(problems);
    for own in reports {
        report.absorb(own);
    }
    Ok(report)
}
