//! What a command found and did, before it has a format.

use std::collections::{BTreeSet, HashSet};

use super::PointSummary;
use crate::input::Problems;
use crate::manifest::Inventory;
use crate::rules::{Finding, Severity};
use crate::trust::Site;

/// The findings, changes and notices of one run.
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
    /// How many charts lint has met, and how many of them it has checked whole.
    pub charts: (usize, usize),
}

impl Report {
    /// Adds all of another report.
    pub fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.trust_points.extend(other.trust_points);
        self.changes.extend(other.changes);
        self.notices.extend(other.notices);
        self.errors.extend(other.errors);
        self.objects_checked += other.objects_checked;
    }

    /// Drops what concerns other webhooks of a configuration than those asked about.
    pub fn narrow(&mut self, objects: &Inventory, includes: impl Fn(&Site) -> bool) {
        let mut hidden = HashSet::new();
        for site in objects.objects().flat_map(Site::all_in) {
            if let Some(webhook) = site.webhook_name()
                && !includes(&site)
            {
                hidden.insert((Some(site.object.full_name()), Some(webhook.to_owned())));
            }
        }
        let (points, findings) = (&mut self.trust_points, &mut self.findings);
        points.retain(|it| !hidden.contains(&(Some(it.object.clone()), it.webhook.clone())));
        findings.retain(|it| !hidden.contains(&(it.object.clone(), it.webhook.clone())));
    }

    /// The findings that are still there.
    pub fn unfixed(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.fixed)
    }

    /// Whether one of those is at or above a level.
    pub fn has_unfixed(&self, at_least: Severity) -> bool {
        self.unfixed().any(|finding| finding.severity >= at_least)
    }
}

impl From<Problems> for Report {
    fn from(problems: Problems) -> Self {
        Self {
            errors: problems.errors,
            notices: &problems.notices | &problems.details,
            ..Self::default()
        }
    }
}
