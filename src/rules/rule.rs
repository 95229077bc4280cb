//! All that is known of a rule. No field has a default, and no other file lists rules by name.

use std::fmt;

use super::{Finding, Severity};
use crate::context::{Context, Mode};
use crate::trust::Graph;

/// A rule: its name, its text, where it runs, and its check.
pub struct Rule {
    pub name: &'static str,
    /// The usual severity. A finding that rests on less evidence gets a lower one.
    pub level: Severity,
    pub summary: &'static str,
    /// Markdown, for `caulk explain` and the rule reference.
    pub explanation: &'static str,
    pub needs: Needs,
    /// False for a fault of manifests, which means nothing on a live object.
    pub runs_in_doctor: bool,
    /// The link that `caulk graph` marks as broken.
    pub component: Component,
    pub impact: Impact,
    /// Whether a report may show the value that a finding points at.
    pub quotes_value: bool,
    pub(super) check: fn(&Graph) -> Vec<Finding>,
}

/// What a rule must have, besides the objects, in order to say anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// From the cluster, or from `--previous`.
    LastManifest,
    Cluster,
    /// A whole chart that lint has rendered, and no cluster.
    Chart,
    /// A cluster, and all that one operation applies to it.
    Forecast,
}

/// A link in the chain from a trust point to its CA, in that order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Component {
    TrustPoint,
    Service,
    Workload,
    Secret,
    Certificate,
    Authority,
}

/// When an error makes calls fail, which tells doctor's `broken` from `at-risk`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Impact {
    Now,
    Later,
}

impl Rule {
    /// Whether the rule applies to this input, and has what it needs.
    pub(super) fn runs_in(&self, context: Context) -> bool {
        let has_what_it_needs = match self.needs {
            Needs::Nothing => true,
            Needs::LastManifest => context.cluster.has_cluster() || context.previous.is_some(),
            Needs::Cluster => context.cluster.has_cluster(),
            Needs::Chart => context.operation.chart.is_some() && !context.cluster.has_cluster(),
            Needs::Forecast => context.mode == Mode::Forecast,
        };
        has_what_it_needs && (self.runs_in_doctor || !context.checks_live_objects())
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
