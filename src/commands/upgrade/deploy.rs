//! The steps of an install or upgrade, up to the end of Helm's run.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::journal::Journal;
use super::{Afterwards, Cures, Launch, recreate};
use crate::cli::FINDINGS;
use crate::cli::console::{self, say};
use crate::cluster::Cluster;
use crate::commands::plan::crds::Crds;
use crate::commands::plan::hand_over::HandOver;
use crate::commands::plan::output::sentence;
use crate::commands::plan::planned::{Planned, Request, WithCaulk};
use crate::commands::render::{self, namespace_of};
use crate::helm::{DryRun, HelmCommand, HelmFailure};
use crate::judge::Report;
use crate::rules::{Consequence, Needs, stale_crd};

/// An error when Helm's dry run fails.
type Plan<'c> = Result<(Planned<'c>, WithCaulk), HelmFailure>;

/// One `caulk install` or `caulk upgrade`.
pub struct Deployment<'a> {
    pub launch: Launch<'a>,
    pub command: HelmCommand,
    pub renderer: render::Args,
    /// The same flags, as words.
    pub arguments: Vec<OsString>,
    pub prepares: bool,
    pub cures: Cures,
    pub verifies: bool,
}

impl Deployment<'_> {
    /// Runs all steps, and returns the exit status.
    pub fn run(mut self) -> Result<ExitCode> {
        let Some(release) = self.command.release.clone() else {
            return self.launch.with_caulk(&self.arguments).map(ExitCode::from);
        };
        if self.command.dry_run {
            if !self.renderer.is_quiet() {
                say(
                    "note: this is only Helm's render; `caulk plan` says what the real run does, and whether it stops",
                );
            }
            self.arguments
                .extend(self.prepares.then(|| "--prepare".into()));
            return self.launch.with_caulk(&self.arguments).map(ExitCode::from);
        }
        let kube = self.command.kube.clone();
        let (namespace, cluster) = (namespace_of(&kube), Cluster::new(kube));
        let mut afterwards = Afterwards {
            cluster: &cluster,
            namespace: &namespace,
            release: &release,
            settings: self.renderer.settings()?,
            words: self.launch.words.clone(),
            verifies: self.verifies,
            signs: false,
            prepared: None,
            removals: Vec::new(),
        };
        if self.renderer.is_offline() {
            let status = self.launch.with_caulk(&self.arguments)?;
            return afterwards.verify_if_asked(status, self.launch.interruption()?);
        }
        if self.prepares {
            afterwards.catch_up();
        }
        let mut plan = self.plan(&cluster)?;
        if !self.may_go_on(&plan)? {
            return Ok(ExitCode::from(FINDINGS));
        }
        // Only afterwards can a dry run judge the objects of those kinds.
        if self.cures.crds && self.apply_crds(&cluster, &plan)? {
            plan = self.plan(&cluster)?;
            if !self.may_go_on(&plan)? {
                return Ok(ExitCode::from(FINDINGS));
            }
        }
        let status = match plan {
            Err(failure) if failure.is_too_old() => {
                say(&format!(
                    "warning: {}, so it stops only for a loss",
                    failure.0
                ));
                self.launch.with_caulk(&self.arguments)
            }
            // Helm says what is wrong. And an install may succeed all the same, since a dry run
            // lacks the CRDs of `crds/`.
            Err(_) => self.launch.with_caulk(&self.arguments),
            // The post-renderer says so itself, and writes its report.
            Ok((_, plan)) if plan.fails => self.launch.with_caulk(&self.arguments),
            Ok((planned, plan)) => {
                self.announce(&planned, &plan);
                let status = self.deploy(&planned, &plan, &mut afterwards);
                if plan.has_misleading_notes && matches!(status, Ok(0)) {
                    say(
                        "warning: the chart's notes show a value that was not deployed; the Secret keeps its live one",
                    );
                }
                status
            }
        };
        afterwards.signs = self.prepares && matches!(status, Ok(0));
        afterwards.run(status, self.launch.interruption()?)
    }

    fn dry_run(&self) -> Result<DryRun> {
        let arguments = &self.launch.words.after(self.launch.verb)[1..];
        // The real run validates before it changes anything.
        Ok(DryRun::new(self.launch.verb, arguments)?.without_validation())
    }

    /// Returns whether there were any to apply.
    fn apply_crds(&self, cluster: &Cluster, plan: &Plan) -> Result<bool> {
        match plan {
            Ok((planned, plan)) if !plan.fails => planned.crds.apply(cluster),
            Err(failure) if failure.is_unknown_kind() => {
                let crds = Crds::compare(&self.launch.helm, cluster, &self.dry_run()?, None)?;
                let mut obstacles = crds
                    .stale
                    .iter()
                    .filter_map(|it| stale_crd::report(it, true));
                if let Some(obstacle) = obstacles.next() {
                    bail!("{}; nothing was changed", sentence(&obstacle));
                }
                crds.apply(cluster)
            }
            _ => Ok(false),
        }
    }

    fn plan<'c>(&self, cluster: &'c Cluster) -> Result<Plan<'c>> {
        let dry_run = self.dry_run()?;
        let request = Request {
            dry_run: &dry_run,
            renderer: &self.renderer,
            settings: self.renderer.settings()?,
            prepares: self.prepares,
            is_wrapped: true,
            cures: self.cures,
        };
        let mut planned = match Planned::render(&self.launch.helm, cluster, &request) {
            Ok(planned) => planned,
            Err(error) => return error.downcast().map(Err),
        };
        _ = self.launch.is_helm4.set(planned.rendered.is_from_helm4());
        let plan = planned.with_caulk(&request)?;
        Ok(Ok((planned, plan)))
    }

    /// Stops for damage unless a person at the terminal accepts it.
    fn may_go_on(&mut self, plan: &Plan) -> Result<bool> {
        if let Ok((_, plan)) = plan
            && !plan.fails
            && let Some(stop) = &plan.stop
        {
            console::print_error(&stop.reasons());
            if stop.is_curable() || !is_accepted_at_the_terminal()? {
                say(&stop.conclusion(""));
                return Ok(false);
            }
            for acceptance in stop.acceptances() {
                self.arguments
                    .extend(["--accept".into(), acceptance.into()]);
            }
            self.renderer = render::Args::of_words(&self.arguments)?;
        }
        Ok(true)
    }

    /// Prints what the plan has found and the post-renderer cannot.
    fn announce(&self, planned: &Planned, plan: &WithCaulk) {
        if self.renderer.is_quiet() {
            return;
        }
        let mut findings = plan.forecast.findings.clone();
        findings.retain(|it| {
            it.rule.needs == Needs::Forecast && it.consequence.is_none() && !it.is_silenced
        });
        let findings = findings
            .into_iter()
            .filter_map(|it| planned.inputs.config.apply(it))
            .collect();
        let report = Report {
            findings,
            notices: planned.notices.clone(),
            ..Report::default()
        };
        console::print_error(&self.renderer.summary(&report));
        for reason in plan.forecast.reasons() {
            match reason.consequence {
                Some(Consequence::Gap) => say(&format!(
                    "warning: this breaks for a while: {}",
                    sentence(reason)
                )),
                Some(Consequence::Unknown) => say(&format!(
                    "note: this could not be checked: {}",
                    sentence(reason)
                )),
                _ => {}
            }
        }
    }

    /// Hands fields over and runs Helm. With nothing to repair, caulk stays out of its way.
    fn deploy(
        &mut self,
        planned: &Planned,
        plan: &WithCaulk,
        afterwards: &mut Afterwards,
    ) -> Result<u8> {
        afterwards.removals.clone_from(&plan.removals);
        let objects = &planned.inputs.objects;
        for object in objects.objects().filter(|it| plan.prepared.recreates(it)) {
            self.arguments.extend([
                "--recreate-object".into(),
                recreate::id_of(objects, object).into(),
            ]);
        }
        if !plan.intervenes
            && plan.prepared.recreated.is_empty()
            && !self.renderer.writes_a_report()
        {
            console::print_error(&self.renderer.summary(&plan.report));
            return self.launch.without_caulk();
        }
        self.arguments
            .extend(self.launch.showing_plain_render(&planned.text())?);
        if self.prepares {
            self.launch.interruption()?;
            let revision = planned.rendered.revision();
            self.arguments.push("--prepare".into());
            afterwards.prepared = Some((planned.base.unwrap_or(revision), revision));
            // The post-renderer reads the record again, and stores the live value if it must.
            if let Some((journal, hand_over)) = afterwards.journal().zip(plan.hand_over.as_ref())
                && let Err(error) = hand_over_in(journal, hand_over, revision)
            {
                say(&format!(
                    "note: the last revision stays as it is: {error:#}"
                ));
            }
        }
        self.launch.with_caulk(&self.arguments)
    }
}

fn is_accepted_at_the_terminal() -> Result<bool> {
    Ok(io::stdin().is_terminal() && io::stderr().is_terminal() && console::confirm("Go ahead?")?)
}

/// Helm's own rollback of a failed `revision` copies the edited manifest into the next one.
fn hand_over_in(journal: Journal, hand_over: &HandOver, revision: u64) -> Result<()> {
    for change in &hand_over.changes {
        say(&format!("preparing {change}"));
    }
    journal.rewrite(&hand_over.record, &hand_over.manifest, Some(revision + 1))
}
