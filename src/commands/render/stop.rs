//! When caulk stops Helm, and what it then says.

use std::collections::BTreeSet;
use std::fmt;

use crate::cli::common::FailOn;
use crate::config::Acceptance;
use crate::judge::Report;
use crate::manifest::shell_word;
use crate::report::{summary, text::printable};
use crate::rules::{Consequence, Finding, Severity};

/// What the user has said about stopping.
#[derive(Clone)]
pub struct StopPolicy {
    pub fail_on: Option<FailOn>,
    pub accepted: Vec<Acceptance>,
}

/// The findings for which caulk stops.
pub struct Stop {
    pub findings: Vec<Finding>,
    /// The level of `--fail-on`, when that is the cause. Otherwise the findings are damage.
    pub level: Option<Severity>,
}

impl StopPolicy {
    /// The stop for unfixed findings at the level of `--fail-on`.
    pub fn for_level(&self, report: &Report) -> Option<Stop> {
        let level = self.fail_on?.threshold()?;
        Stop::unless_empty(
            report.unfixed().filter(|it| it.severity >= level),
            Some(level),
        )
    }

    /// The stop for those `findings` whose consequence is among `feared`, and is not accepted.
    pub fn for_damage<'f>(
        &self,
        findings: impl Iterator<Item = &'f Finding>,
        feared: &[Consequence],
    ) -> Option<Stop> {
        let damage = findings.filter(|finding| {
            self.fail_on != Some(FailOn::Never)
                && finding.consequence.is_some_and(|it| feared.contains(&it))
                && !self.accepted.iter().any(|it| it.covers(finding))
        });
        Stop::unless_empty(damage, None)
    }
}

impl Stop {
    fn unless_empty<'f>(
        findings: impl Iterator<Item = &'f Finding>,
        level: Option<Severity>,
    ) -> Option<Self> {
        let findings: Vec<_> = findings.cloned().collect();
        (!findings.is_empty()).then_some(Self { findings, level })
    }

    /// The values of `--accept` that let the damage through.
    pub fn acceptances(&self) -> BTreeSet<String> {
        let all = self.findings.iter().map(Acceptance::of);
        all.map(|it| it.to_string()).collect()
    }

    /// Whether a flag other than `--accept` ends each of the findings.
    pub fn is_curable(&self) -> bool {
        self.findings.iter().all(|it| it.cure.is_some())
    }

    /// The flags that end the damage or let it through, for a shell and each after `prefix`.
    pub fn flags(&self, prefix: &str) -> String {
        let flags = self.findings.iter().map(|finding| match finding.cure {
            Some(cure) => cure.to_owned(),
            None => format!(
                "{prefix}--accept={}",
                shell_word(&Acceptance::of(finding).to_string())
            ),
        });
        Vec::from_iter(BTreeSet::from_iter(flags)).join(" ")
    }

    /// The findings, one line each.
    pub fn reasons(&self) -> String {
        let mut findings = self.findings.clone();
        if self.level.is_none() {
            findings = findings
                .into_iter()
                .map(|it| it.severity(Severity::Error))
                .collect();
        }
        summary::format(
            &Report {
                findings,
                ..Report::default()
            },
            Severity::Note,
        )
    }

    /// The last line. Each flag comes after `prefix`.
    pub fn conclusion(&self, prefix: &str) -> String {
        if let Some(level) = self.level {
            return format!("stopped, because of --fail-on {level}");
        }
        let flags = self.flags(prefix);
        format!("stopped before Helm has changed anything. To go ahead, add {flags}")
    }
}

/// As a post-renderer says it, whose flags go through Helm.
impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conclusion = printable(&self.conclusion("--post-renderer-args="));
        writeln!(f, "{}caulk: {conclusion}", self.reasons())
    }
}
