//! The steps of an install or upgrade, up to the end of Helm's run.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;

use super::journal::Journal;
use super::{Afterwards, Launch};
use crate::cli::FINDINGS;
use crate::cli::console::{self, say};
use crate::cluster::Cluster;
use crate::commands::plan::output::sentence;
use crate::commands::plan::planned::{HandOver, Planned, Request, WithCaulk};
use crate::commands::render::{self, namespace_of};
use crate::helm::{DryRun, HelmCommand, HelmFailure};
use crate::rules::Consequence;

/// One `caulk install` or `caulk upgrade`.
pub struct Deployment<'a> {
    pub launch: Launch<'a>,
    pub command: HelmCommand,
    pub renderer: render::Args,
    /// The same flags, as words.
    pub arguments: Vec<OsString>,
    pub prepares: bool,
    pub verifies: bool,
}

impl Deployment<'_> {
    /// Runs all steps, and returns the exit status.
    pub fn run(mut self) -> Result<ExitCode> {
        let Some(release) = self.command.release.clone() else {
            return self.launch.with_caulk(&self.arguments).map(ExitCode::from);
        };
        if self.command.dry_run {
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
            prepared: None,
        };
        if self.renderer.is_offline() {
            let status = self.launch.with_caulk(&self.arguments)?;
            return afterwards.verify_if_asked(status, self.launch.interruption()?);
        }
        if self.prepares {
            afterwards.catch_up();
        }
        let status = match self.plan(&cluster)? {
            // Helm says what is wrong. And an install may succeed all the same, since a dry run
            // lacks the CRDs of `crds/`.
            None => self.launch.with_caulk(&self.arguments),
            // The post-renderer says so itself, and writes its report.
            Some((_, plan)) if plan.fails => self.launch.with_caulk(&self.arguments),
            Some((planned, plan)) => {
                if !self.may_go_on(&plan)? {
                    return Ok(ExitCode::from(FINDINGS));
                }
                self.deploy(&planned, &plan, &mut afterwards)
            }
        };
        afterwards.run(status, self.launch.interruption()?)
    }

    /// `None` when Helm's dry run fails.
    fn plan<'c>(&self, cluster: &'c Cluster) -> Result<Option<(Planned<'c>, WithCaulk)>> {
        let arguments = &self.launch.words.after(self.launch.verb)[1..];
        // The real run validates before it changes anything.
        let dry_run = DryRun::new(self.launch.verb, arguments)?.without_validation();
        let request = Request {
            dry_run: &dry_run,
            renderer: &self.renderer,
            settings: self.renderer.settings()?,
            prepares: self.prepares,
            is_wrapped: true,
        };
        let mut planned = match Planned::render(&self.launch.helm, cluster, &request) {
            Err(error) if error.is::<HelmFailure>() => return Ok(None),
            planned => planned?,
        };
        let plan = planned.with_caulk(&request)?;
        Ok(Some((planned, plan)))
    }

    /// Prints what is in doubt, and stops for damage unless a person at the terminal accepts it.
    fn may_go_on(&mut self, plan: &WithCaulk) -> Result<bool> {
        if let Some(stop) = &plan.stop {
            console::print_error(&stop.reasons());
            if !is_accepted_at_the_terminal()? {
                say(&stop.conclusion(""));
                return Ok(false);
            }
            for acceptance in stop.acceptances() {
                self.arguments
                    .extend(["--accept".into(), acceptance.into()]);
            }
        }
        for reason in plan.forecast.reasons() {
            match reason.consequence {
                _ if self.renderer.is_quiet() => {}
                Some(Consequence::Gap) => say(&format!("for a while: {}", sentence(reason))),
                Some(Consequence::Unknown) => say(&format!("unknown: {}", sentence(reason))),
                _ => {}
            }
        }
        Ok(true)
    }

    /// Hands fields over and runs Helm. With nothing to repair, caulk stays out of its way.
    fn deploy(
        &mut self,
        planned: &Planned,
        plan: &WithCaulk,
        afterwards: &mut Afterwards,
    ) -> Result<u8> {
        if !plan.intervenes && !self.renderer.writes_a_report() {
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
