//! The pipeline on charts, kustomizations and files, for `lint` and `graph`.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::excuses::{BaselineChoice, Excuses};
use super::fix::{Candidate, Fixes, Rewrite};
use super::merge::{self, Identity};
use crate::cluster::Cluster;
use crate::input::{InputLoader, Lines, Loaded, Recipe, Rendering};
use crate::judge::{Analysis, Repair, Report, Request, Session, analyse};
use crate::rules::Finding;
use crate::{platform, repair};

pub struct Linter<'a> {
    pub loader: &'a InputLoader,
    pub cluster: Option<&'a Cluster>,
    pub baseline: BaselineChoice,
    /// Write the fixes.
    pub fix: bool,
    /// Return the fixes.
    pub diff: bool,
}

/// One rendering, checked.
struct Checked<'a> {
    rendering: &'a Rendering,
    session: Session<'a>,
    analysis: Analysis,
    lines: Lines,
}

/// One input, linted. Its findings are merged with those of the others at the end.
#[derive(Default)]
struct Linted {
    report: Report,
    findings: Vec<(Identity, Finding)>,
    rewrites: Vec<Rewrite>,
}

impl<'a> Linter<'a> {
    pub fn run(&self) -> Result<(Report, Vec<Rewrite>)> {
        let excuses = Mutex::new(Excuses::new(&self.baseline)?);
        let (all_linted, problems) = self.loader.visit(|loaded| self.lint(loaded, &excuses))?;
        let (mut report, mut findings, mut rewrites) =
            (Report::from(problems), Vec::new(), Vec::new());
        for linted in all_linted {
            report.absorb(linted.report);
            findings.extend(linted.findings);
            rewrites.extend(linted.rewrites);
        }
        let excuses = lock(&excuses);
        findings.retain(|(identity, _)| !excuses.contains(identity));
        report.findings = merge::merged(findings.into_iter());
        Ok((report, rewrites))
    }

    fn lint(&self, loaded: &Loaded, excuses: &Mutex<Excuses>) -> Result<Linted> {
        let mut checked = self.check_all(loaded, &loaded.renderings)?;
        let mut identities = excuse(loaded, &mut checked, excuses)?;
        let mut linted = Linted::default();
        let mut fixes = Fixes::gather(self.loader, loaded, &candidates(&checked));
        if self.fix || self.diff {
            self.make_fixes(loaded, &checked, &mut fixes, &mut linted)?;
        }
        for (index, own) in checked.iter_mut().enumerate() {
            if self.fix {
                self.judge_again(loaded, own, |change| fixes.contains(index, change))?;
            }
            for finding in own
                .analysis
                .report
                .findings
                .iter_mut()
                .filter(|own| !own.fixed)
            {
                finding.fixable = finding.remedy.is_some_and(|own| fixes.contains(index, own));
            }
        }
        if self.fix {
            identities = excuse(loaded, &mut checked, excuses)?;
        }
        linted.absorb(checked, identities);
        Ok(linted)
    }

    fn check_all<'r>(
        &self,
        loaded: &Loaded,
        renderings: &'r [Rendering],
    ) -> Result<Vec<Checked<'r>>>
    where
        'a: 'r,
    {
        let all = renderings.par_iter();
        all.map(|rendering| self.check(loaded, rendering)).collect()
    }

    fn check<'r>(&self, loaded: &Loaded, rendering: &'r Rendering) -> Result<Checked<'r>>
    where
        'a: 'r,
    {
        let (mut session, mut lines) = (Session::new(self.cluster), Lines::new());
        let request = Request {
            repair: Repair::Sources,
            with_chains: false,
            locate: &mut |findings| lines = self.loader.locate(loaded, rendering, findings),
        };
        let analysis = analyse(&mut session, &rendering.inputs, request)?;
        let mut checked = Checked {
            rendering,
            session,
            analysis,
            lines,
        };
        checked.apply_caveats();
        Ok(checked)
    }

    /// Keeps the fixes that are right in every use of their files, and writes them if asked to.
    fn make_fixes(
        &self,
        loaded: &Loaded,
        checked: &[Checked],
        fixes: &mut Fixes,
        linted: &mut Linted,
    ) -> Result<()> {
        let other_uses = fixes.other_uses(self.loader, loaded);
        let witnesses = self.check_all(loaded, &other_uses)?;
        let mut all = candidates(checked);
        all.extend(candidates(&witnesses));
        for rewrite in fixes.verify(self.loader, loaded, &all)? {
            if self.fix
                && let Err(error) = self.write(&rewrite)
            {
                linted.report.errors.push(format!("{error:#}"));
                fixes.forget(&rewrite);
            } else if self.diff {
                linted.rewrites.push(rewrite);
            }
        }
        linted.report.notices = fixes.notices(&all);
        if self.fix {
            linted.report.changes = repair::describe(fixes.changes(&all));
        }
        Ok(())
    }

    fn write(&self, rewrite: &Rewrite) -> Result<()> {
        let Rewrite { path, .. } = rewrite;
        let failure = format!("cannot write {}", path.display());
        let tree = self.loader.tree_of(path).context(failure.clone())?;
        platform::rewrite_source(path, tree, &rewrite.before, &rewrite.after).context(failure)
    }

    /// Runs the rules on the objects as they are with the changes that were made.
    fn judge_again(
        &self,
        loaded: &Loaded,
        checked: &mut Checked,
        is_made: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (made, rendering) = (checked.analysis.repairs.only(is_made), checked.rendering);
        let mut locate = |findings: &mut [Finding]| {
            self.loader.locate(loaded, rendering, findings);
        };
        let Checked {
            session, analysis, ..
        } = checked;
        analysis.record(session, &rendering.inputs, &made, &mut locate)?;
        checked.apply_caveats();
        Ok(())
    }
}

impl Checked<'_> {
    fn apply_caveats(&mut self) {
        let Rendering {
            caveats, inputs, ..
        } = self.rendering;
        caveats.apply(&mut self.analysis.report.findings, &inputs.objects);
    }
}

fn candidates<'a>(checked: &'a [Checked]) -> Vec<Candidate<'a>> {
    let candidates = checked.iter().map(|own| Candidate {
        rendering: own.rendering,
        findings: &own.analysis.report.findings,
        plan: &own.analysis.repairs,
        lines: &own.lines,
    });
    candidates.collect()
}

/// Holds the findings against the baseline, and takes the remedy from each that it excuses.
/// Returns their identities.
fn excuse(
    loaded: &Loaded,
    checked: &mut [Checked],
    excuses: &Mutex<Excuses>,
) -> Result<Vec<Vec<Identity>>> {
    let renderings: Vec<_> = checked
        .iter()
        .map(|own| {
            (
                &own.analysis.report.findings[..],
                own.rendering.caveats.may_rename_objects(),
            )
        })
        .collect();
    let identities = merge::identities(&renderings);
    let findings = renderings.iter().flat_map(|(findings, _)| *findings);
    let mut excuses = lock(excuses);
    excuses.consider(&loaded.config, identities.iter().flatten().zip(findings))?;
    let findings = checked
        .iter_mut()
        .flat_map(|own| &mut own.analysis.report.findings);
    for (identity, finding) in identities.iter().flatten().zip(findings) {
        if excuses.contains(identity) {
            finding.remedy = None;
        }
    }
    Ok(identities)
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
            let mut findings: Vec<_> = identities
                .into_iter()
                .zip(report.findings.drain(..))
                .collect();
            findings.sort_by_cached_key(|(_, finding)| {
                finding
                    .location
                    .as_ref()
                    .map(|at| (at.file.clone(), at.line))
            });
            findings.retain(|(_, finding)| !finding.is_silenced);
            if let Recipe::Kustomize(built) = &own.rendering.recipe {
                for (_, finding) in &mut findings {
                    let build = built.shown().display();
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
