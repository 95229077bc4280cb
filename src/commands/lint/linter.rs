//! Checks each input, applies the baseline and the fixes, and merges the findings.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::excuses::Excuses;
use super::fix::{Candidate, Fixes, Rewrite};
use super::merge::{self, Identity};
use super::{Args, blame};
use crate::cluster::Cluster;
use crate::input::{InputLoader, Inputs, Lines, Loaded, Recipe, Rendering};
use crate::judge::{
    Analysis, Repair, Report, Request, Session, analyse, applier, locate_and_silence, played,
};
use crate::rules::{Finding, Location, Severity};
use crate::{platform, repair};

/// More remarks on single files and charts would bury the findings.
const MOST_DETAILS: usize = 3;

/// Lints one input.
struct Linter<'a> {
    loaded: &'a Loaded<'a>,
    cluster: Option<&'a Cluster>,
    args: &'a Args,
    excuses: &'a Mutex<Excuses>,
}

/// One rendering, checked.
struct Checked<'a> {
    rendering: &'a Rendering,
    /// Those of the rendering, with the applier that the cluster shows.
    inputs: Cow<'a, Inputs>,
    session: Session<'a>,
    analysis: Analysis,
    lines: Lines,
    /// What the played upgrades add. No fix ends these.
    played: Vec<Finding>,
}

/// One input, linted. Its findings are merged with those of the others at the end.
#[derive(Default)]
struct Linted {
    report: Report,
    findings: Vec<(Identity, Finding)>,
    rewrites: Vec<Rewrite>,
}

/// Lints every input. Returns the report, and for `--diff` the files as `--fix` would write them.
pub fn run(
    loader: &InputLoader,
    cluster: Option<&Cluster>,
    args: &Args,
) -> Result<(Report, Vec<Rewrite>)> {
    let excuses = &Mutex::new(Excuses::default());
    if let Some(path) = &args.baseline {
        // Load it first, so that a bad baseline fails the run once and not for each input.
        lock(excuses).consider(path, [])?;
    }
    let (all_linted, mut problems) = loader.visit(|loaded| {
        Linter {
            loaded,
            cluster,
            args,
            excuses,
        }
        .lint()
    })?;
    if args.output.is_brief() && problems.details.len() > MOST_DETAILS {
        let number = std::mem::take(&mut problems.details).len();
        problems.notices.insert(format!(
            "--verbose shows {number} remarks on what was left out or made up"
        ));
    }
    let charts = if loader.is_hook() {
        (0, 0)
    } else {
        (problems.charts, problems.whole_charts)
    };
    let mut report = Report {
        charts,
        ..problems.into()
    };
    let (mut findings, mut rewrites) = (Vec::new(), Vec::new());
    for linted in all_linted {
        report.absorb(linted.report);
        findings.extend(linted.findings);
        rewrites.extend(linted.rewrites);
    }
    let excused = &lock(excuses).excused;
    findings.retain(|(identity, _)| !excused.contains(identity));
    report.findings = merge::merged(findings);
    Ok((report, rewrites))
}

impl<'a> Linter<'a> {
    fn lint(&self) -> Result<Linted> {
        let mut checked = self.check_all(&self.loaded.renderings)?;
        let mut identities = self.excuse(&mut checked)?;
        let mut linted = Linted::default();
        let mut fixes = Fixes::gather(self.loaded, &candidates(&checked), self.args.is_unsafe);
        // Only a fix that has been proved is promised, and the hook has no time to render for that.
        if self.args.fix
            || self.args.diff
            || !self.loaded.loader.is_hook()
            || self.loaded.chart.is_none()
        {
            self.make_fixes(&checked, &mut fixes, &mut linted)?;
        } else {
            fixes = Fixes::default();
        }
        for (index, own) in checked.iter_mut().enumerate() {
            let is_fixed = |change| fixes.contains(index, change);
            if self.args.fix {
                self.check_again(own, is_fixed)?;
            }
            for finding in &mut own.analysis.report.findings {
                if !finding.fixed {
                    finding.fixable = finding.remedy.is_some_and(is_fixed);
                }
            }
        }
        if self.args.fix {
            identities = self.excuse(&mut checked)?;
        }
        linted.absorb(checked, identities);
        let findings = linted
            .findings
            .iter_mut()
            .map(|(_, finding)| finding)
            .collect();
        let failing = self.args.output.threshold().unwrap_or(Severity::Error);
        blame::excuse(self.loaded, findings, failing, |before| {
            self.findings_of(before)
        })?;
        Ok(linted)
    }

    /// All findings on the inputs of another loader, with no baseline and no fix.
    fn findings_of(&self, loader: &InputLoader) -> Result<Vec<Finding>> {
        let (all, _) = loader.visit(|loaded| {
            let checked = Linter { loaded, ..*self }.check_all(&loaded.renderings)?;
            Ok(Vec::from_iter(
                checked
                    .into_iter()
                    .flat_map(|it| it.analysis.report.findings),
            ))
        })?;
        Ok(all.concat())
    }

    fn check_all(&self, renderings: &'a [Rendering]) -> Result<Vec<Checked<'a>>> {
        renderings.par_iter().map(|own| self.check(own)).collect()
    }

    fn check(&self, rendering: &'a Rendering) -> Result<Checked<'a>> {
        let (mut session, mut lines) = (Session::new(self.cluster), Lines::new());
        let request = Request {
            repair: Repair::Sources,
            with_chains: false,
            locate: &mut |findings| lines = self.loaded.locate(rendering, findings),
        };
        let mut inputs = Cow::Borrowed(&rendering.inputs);
        if self.cluster.is_some() {
            applier::follow_live_objects(&mut session, inputs.to_mut())?;
        }
        let mut analysis = analyse(&mut session, &inputs, request)?;
        let findings = &mut analysis.report.findings;
        rendering.caveats.apply(findings, &rendering.inputs);
        let played = self.play(rendering, findings);
        played::merge(findings, &played);
        Ok(Checked {
            played,
            inputs,
            rendering,
            session,
            analysis,
            lines,
        })
    }

    /// What the upgrades of `rendering` add to the findings on its `install`. A real cluster shows more.
    fn play(&self, rendering: &Rendering, install: &[Finding]) -> Vec<Finding> {
        let upgrades = if self.cluster.is_some() {
            &[][..]
        } else {
            &rendering.upgrades
        };
        let mut findings = played::findings(&rendering.inputs, upgrades);
        played::retain_news(&mut findings, install);
        let mut findings = locate_and_silence(findings, &rendering.inputs, &mut |findings| {
            self.loaded.locate(rendering, findings);
            // An object that the chart no longer has is in none of its templates.
            let file = self.loaded.input.path().display().to_string();
            for finding in findings {
                finding.location.get_or_insert_with(|| Location {
                    file: file.clone(),
                    ..Location::default()
                });
            }
        });
        rendering.caveats.apply(&mut findings, &rendering.inputs);
        played::retain_news(&mut findings, install);
        findings
    }

    /// Runs the rules on the objects as they are with the changes that were made.
    fn check_again(&self, checked: &mut Checked, is_made: impl Fn(usize) -> bool) -> Result<()> {
        let (rendering, analysis) = (checked.rendering, &mut checked.analysis);
        let made = analysis.repairs.only(is_made);
        let mut locate = |findings: &mut [Finding]| _ = self.loaded.locate(rendering, findings);
        analysis.record(&mut checked.session, &checked.inputs, &made, &mut locate)?;
        let findings = &mut analysis.report.findings;
        rendering.caveats.apply(findings, &rendering.inputs);
        played::merge(findings, &checked.played);
        Ok(())
    }

    /// Keeps the fixes that are right in every use of their files, and writes them if asked to.
    fn make_fixes(
        &self,
        checked: &[Checked],
        fixes: &mut Fixes,
        linted: &mut Linted,
    ) -> Result<()> {
        let other_uses = fixes.other_uses(self.loaded);
        let others = self.check_all(&other_uses)?;
        let mut all = candidates(checked);
        all.extend(candidates(&others));
        for rewrite in fixes.verify(self.loaded, &all)? {
            if self.args.fix
                && let Err(error) = self.write(&rewrite)
            {
                linted.report.errors.push(format!("{error:#}"));
                fixes.forget(&rewrite);
            } else if self.args.diff {
                linted.rewrites.push(rewrite);
            }
        }
        if self.args.fix || self.args.diff {
            linted.report.notices = fixes.notices(&all);
        }
        if self.args.fix {
            linted.report.changes = repair::describe(fixes.changes(&all));
        }
        Ok(())
    }

    fn write(&self, rewrite: &Rewrite) -> Result<()> {
        let Rewrite { path, .. } = rewrite;
        let failure = format!("cannot write {}", path.display());
        let tree = self.loaded.loader.tree_of(path).context(failure.clone())?;
        platform::rewrite_source(path, tree, &rewrite.before, &rewrite.after).context(failure)
    }

    /// Takes the remedy from each finding that the baseline excuses. Returns every identity.
    fn excuse(&self, checked: &mut [Checked]) -> Result<Vec<Vec<Identity>>> {
        let renderings = candidates(checked);
        let identities = merge::identities(&renderings);
        let baseline = match (&self.args.baseline, &self.args.write_baseline) {
            (None, None) => &self.loaded.config.baseline,
            (given, _) => given,
        };
        let mut excuses = lock(self.excuses);
        if let Some(path) = baseline {
            let findings = renderings.iter().flat_map(|own| own.findings);
            excuses.consider(path, identities.iter().flatten().zip(findings))?;
        }
        let findings = checked
            .iter_mut()
            .flat_map(|own| &mut own.analysis.report.findings);
        for (identity, finding) in identities.iter().flatten().zip(findings) {
            if excuses.excused.contains(identity) {
                finding.remedy = None;
            }
        }
        Ok(identities)
    }
}

fn candidates<'a>(checked: &'a [Checked]) -> Vec<Candidate<'a>> {
    let candidates = checked.iter().map(|own| Candidate {
        rendering: own.rendering,
        findings: &own.analysis.report.findings,
        repairs: &own.analysis.repairs,
        lines: &own.lines,
    });
    candidates.collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Linted {
    /// Adds each rendering's findings, and the trust points that the ones before it lack.
    fn absorb(&mut self, checked: Vec<Checked>, identities: Vec<Vec<Identity>>) {
        let (mut seen_points, mut guessed) = (HashSet::new(), Vec::new());
        for (index, (own, identities)) in checked.into_iter().zip(identities).enumerate() {
            let mut report = own.analysis.report;
            let findings = report.findings.drain(..);
            let mut findings: Vec<_> = identities.into_iter().zip(findings).collect();
            findings.sort_by_cached_key(|(_, finding)| {
                let location = finding.location.as_ref();
                location.map(|at| (at.file.clone(), at.line))
            });
            findings.retain(|(_, finding)| !finding.is_silenced);
            if let Recipe::Kustomize(built) = &own.rendering.recipe {
                for (_, finding) in &mut findings {
                    let build = built.build.shown.display();
                    finding.help = format!("{} Seen in the build of {build}.", finding.help);
                }
            }
            if own.rendering.caveats.has_guessed_values() {
                guessed.extend(findings);
            } else {
                self.findings.extend(findings);
            }
            report.trust_points.retain(|point| {
                let names = (point.object.clone(), point.webhook.clone());
                seen_points.insert((names, point.bundle.name(), point.source)) || index == 0
            });
            let objects = std::mem::take(&mut report.objects_checked);
            self.report.objects_checked = self.report.objects_checked.max(objects);
            self.report.absorb(report);
        }
        // The first of a fault's findings is kept, and the user's own values show it best.
        self.findings.extend(guessed);
    }
}
