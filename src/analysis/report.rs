//! What a command found and did, before it has a format.

use std::collections::BTreeSet;

use super::PointSummary;
use crate::input::Problems;
use crate::rules::{Finding, Severity};

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub trust_points: Vec<PointSummary>,
    /// What was changed, in words.
    pub changes: Vec<String>,
    pub notices: BTreeSet<String>,
    /// What caulk could not do.
    pub errors: Vec<String>,
    pub objects_checked: usize,
}

impl Report {
    pub fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.trust_points.extend(other.trust_points);
        self.changes.extend(other.changes);
        self.notices.extend(other.notices);
        self.errors.extend(other.errors);
        self.objects_checked += other.objects_checked;
    }

    pub fn unfixed(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.fixed)
    }

    pub fn has_unfixed(&self, at_least: Severity) -> bool {
        self.unfixed().any(|finding| finding.severity >= at_least)
    }
}

impl From<Problems> for Report {
    fn from(Problems { errors, notices }: Problems) -> Self {
        Self {
            errors,
            notices,
            ..Self::default()
        }
    }
}
