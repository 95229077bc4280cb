//! The pipeline for tools that cannot run a post-renderer: which fields must they leave alone?

use anyhow::Result;

use super::{Report, Session};
use crate::cluster::Cluster;
use crate::input::InputLoader;
use crate::plan::gitops::{Exemption, exemptions};
use crate::trust::Graph;

pub struct Advice {
    /// For each input, grouped by object.
    pub exemptions: Vec<Vec<Exemption>>,
    /// Whether a chart was rendered, whose object names may depend on the release.
    pub has_chart: bool,
    pub report: Report,
}

/// A patch that suits one set of values fails on another, so only a chart's first is used.
pub fn advise(loader: &InputLoader, cluster: Option<&Cluster>) -> Result<Advice> {
    let (found, problems) = loader.visit(|loaded| {
        let Some(rendering) = loaded.renderings.first() else {
            return Ok((Vec::new(), false));
        };
        let mut session = Session::new(cluster);
        let own = session
            .read(|snapshot| exemptions(&Graph::build(rendering.inputs.context(snapshot))))?;
        Ok((own, loaded.chart.is_some()))
    })?;
    Ok(Advice {
        has_chart: found.iter().any(|&(_, is_chart)| is_chart),
        exemptions: found.into_iter().map(|(own, _)| own).collect(),
        report: problems.into(),
    })
}
