//! The pipeline on a live cluster.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::scope::Scope;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::context::{Mode, Probe};
use crate::input::Inputs;
use crate::judge::{Repair, Report, Request, Session, analyse};
use crate::manifest::{Action, Inventory, ObjectName};
use crate::pki::Certificate;
use crate::repair::{self, Change};
use crate::rules::Finding;
use crate::trust::Graph;

/// What to check in which cluster, and how.
pub struct ClusterCheck<'a> {
    pub cluster: &'a Cluster,
    pub scope: Scope,
    pub probe: Probe,
    pub config: Arc<Config>,
    pub now: Timestamp,
}

/// What one reading of the cluster showed.
pub struct Diagnosis {
    pub report: Report,
    /// The repairs that the reported findings call for.
    pub changes: Vec<Change>,
    /// Kinds of which the user may list nothing, so that their trust points have no verdict.
    pub unlisted_kinds: Vec<&'static str>,
    objects: Inventory,
}

impl ClusterCheck<'_> {
    /// Reads the cluster and runs the rules. `with_chains` adds what `caulk graph` draws.
    pub fn diagnose(&self, with_chains: bool) -> Result<Diagnosis> {
        let mut session = Session::new(Some(self.cluster));
        let mut selection = session.read(|snapshot| self.scope.select(snapshot))??;
        let objects = std::mem::take(&mut selection.objects);
        let inputs = Inputs::new(
            Mode::Cluster(self.probe),
            Inventory::new(objects, None),
            self.config.clone(),
            self.now,
        );
        let request = Request {
            repair: Repair::LiveObjects,
            with_chains,
            locate: &mut |_| {},
        };
        let analysis = analyse(&mut session, &inputs, request)?;
        let (mut report, repairs) = (analysis.report, analysis.repairs);
        report.narrow(&inputs.objects, |site| {
            self.scope.includes(&selection, site)
        });

        note_unseen(&mut report);
        report
            .notices
            .extend(session.inspect(&inputs, earlier_authorities)?);
        let called_for: HashSet<_> = report.findings.iter().filter_map(|it| it.remedy).collect();
        let changes = repairs.only(|change| called_for.contains(&change)).changes;
        Ok(Diagnosis {
            report,
            changes,
            unlisted_kinds: session.read(|snapshot| self.scope.unlisted_kinds(snapshot))?,
            objects: inputs.objects,
        })
    }

    /// Makes the changes, and reads the cluster again to see which findings they ended.
    pub fn repair(&self, diagnosis: Diagnosis) -> Result<Report> {
        let mut by_object = BTreeMap::<_, Vec<_>>::new();
        for change in &diagnosis.changes {
            by_object.entry(&change.object).or_default().push(change);
        }
        let (mut made, mut errors) = (Vec::new(), Vec::new());
        for (name, changes) in by_object {
            match self.write(&diagnosis.objects, name, &changes) {
                Ok(()) => made.extend(changes),
                Err(error) => errors.push(format!("{error:#}")),
            }
        }

        let mut report = self.diagnose(false)?.report;
        let remaining: HashSet<_> = report.findings.iter().map(Finding::key).collect();
        let mut findings = diagnosis.report.findings;
        findings.retain(|finding| finding.fixable && !remaining.contains(&finding.key()));
        for finding in &mut findings {
            finding.fixed = true;
        }
        findings.append(&mut report.findings);
        Ok(Report {
            findings,
            changes: repair::describe(made),
            errors,
            ..report
        })
    }

    /// Makes the changes to one live object. Fails if it has changed since it was read.
    fn write(&self, objects: &Inventory, name: &ObjectName, changes: &[&Change]) -> Result<()> {
        let Some(object) = objects.find(&name.kind, None, &name.name) else {
            return Ok(());
        };
        let mut fields = Vec::new();
        for edit in changes.iter().flat_map(|change| &change.edits) {
            if let Action::Set(value) = &edit.action {
                fields.push((edit.path.pointer(), value.clone()));
            }
        }
        self.cluster.update_without_owning(object, &fields)
    }
}

fn note_unseen(report: &mut Report) {
    for point in &report.trust_points {
        if let Some(live) = &point.live
            && let Some(why) = &live.unseen
        {
            let notice = format!("could not see what {} serves ({why})", point.backend);
            report.notices.insert(notice);
        }
    }
}

/// A notice for each backend whose bundle still trusts a CA that a namesake has replaced.
fn earlier_authorities(graph: &Graph) -> Vec<String> {
    let notices = graph.points.iter().filter_map(|point| {
        let all = point.live_certificates();
        let has_a_namesake =
            |one: &&Certificate| all.iter().any(|it| it != *one && it.subject == one.subject);
        all.iter().find(has_a_namesake)?;
        let present = point.serving()?.signer(all)?;
        let earlier = all
            .iter()
            .find(|it| **it != present && it.subject == present.subject)?;
        Some(format!(
            "a rotation for {} is unfinished: the earlier CA (SHA-256 {:.16}) is still trusted",
            point.backend.address,
            earlier.fingerprint()
        ))
    });
    notices.collect()
}
