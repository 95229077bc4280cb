//! The parts of other rules that compare any field with its live version.

pub(super) mod conflicts;
pub mod owned;
mod refused;

pub use refused::finding_for;

use super::{Finding, RULES};
use crate::context::Context;
use crate::manifest::Object;
use crate::trust::{Graph, Site, Workload};

/// Every finding. An annotation silences a report, but does not change what an upgrade does.
pub fn check_despite_annotations(graph: &Graph) -> Vec<Finding> {
    let rules = RULES.iter().filter(|rule| rule.runs_in(graph.context));
    rules.flat_map(|rule| (rule.check)(graph)).collect()
}

/// A post-renderer reads only the objects that it has other reasons to read.
pub fn is_worth_a_request(context: Context, object: &Object) -> bool {
    context.operation.chart.is_some() || Site::can_be_in(object) || Workload::of(object).is_some()
}
