//! The four verdicts on an upgrade or a rollback, and the reasons for one.

use std::collections::BTreeSet;
use std::fmt;

use crate::manifest::{Object, ObjectName};
use crate::rules::Finding;

/// From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Safe,
    /// Something that decides it is out of sight.
    Unknown,
    /// Helm succeeds, and something stops working or is lost.
    Breaks,
    /// Helm fails.
    Refused,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reason {
    pub outcome: Verdict,
    pub object: Option<ObjectName>,
    /// Holds nothing private.
    pub message: String,
    /// The way out; empty when there is none to name.
    pub help: String,
    /// The rule whose finding this is.
    pub rule: Option<&'static str>,
}

/// Safe until it has a reason not to be.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Forecast {
    reasons: BTreeSet<Reason>,
}

impl Verdict {
    pub fn on(self, object: &Object, message: impl Into<String>) -> Reason {
        Reason {
            object: Some(object.full_name()),
            ..self.because(message)
        }
    }

    pub fn because(self, message: impl Into<String>) -> Reason {
        Reason {
            outcome: self,
            object: None,
            message: message.into(),
            help: String::new(),
            rule: None,
        }
    }

    pub fn of_finding(self, finding: &Finding) -> Reason {
        Reason {
            object: finding.object.clone(),
            help: finding.help.clone(),
            rule: Some(finding.rule.name),
            ..self.because(&finding.message)
        }
    }
}

impl Reason {
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: help.into(),
            ..self
        }
    }
}

impl Forecast {
    pub fn outcome(&self) -> Verdict {
        self.reasons
            .last()
            .map_or(Verdict::Safe, |worst| worst.outcome)
    }

    /// The worst first.
    pub fn reasons(&self) -> Vec<&Reason> {
        let mut reasons: Vec<_> = self.reasons.iter().collect();
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.outcome));
        reasons
    }

    pub fn retain(&mut self, stays: impl FnMut(&Reason) -> bool) {
        self.reasons.retain(stays);
    }
}

impl Extend<Reason> for Forecast {
    fn extend<I: IntoIterator<Item = Reason>>(&mut self, reasons: I) {
        self.reasons.extend(reasons);
    }
}

impl From<Reason> for Forecast {
    fn from(reason: Reason) -> Self {
        Self {
            reasons: [reason].into(),
        }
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

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.object {
            Some(object) => write!(f, "{object}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
