//! The risks of one release, from Helm's records and the live objects alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::advice;
use super::next_upgrade::NextUpgrade;
use super::stored_manifest;
use crate::cluster::{Cluster, ReleaseName, Snapshot, Supposed};
use crate::config::Config;
use crate::context::Mode;
use crate::helm::{Applier, DEPLOYED_BY, Helm, Operation, Record, Release};
use crate::input::Inputs;
use crate::judge::{Forecast, Session, Verdict, applier};
use crate::manifest::{Inventory, Object};
use crate::platform::Clock;
use crate::rules::{refused_upgrade, unchecked_upgrade};

/// What the audit says of one release.
pub struct Row {
    pub release: ReleaseName,
    /// The latest one. `None` when the records cannot be read.
    pub revision: Option<u64>,
    /// Of an upgrade without caulk, with the same chart and values.
    pub plain_upgrade: Forecast,
    /// The same through caulk, if the last one went that way and a plain one is not safe.
    pub with_caulk: Option<Forecast>,
    /// `None` when the last upgrade left no trace either way.
    pub used_caulk: Option<bool>,
    /// Who has applied its objects last.
    pub applier: Applier,
    /// `caulk guard` would keep a bundle that the upgrade overwrites.
    pub needs_guard: bool,
    /// For each stored revision, oldest first.
    pub rollbacks: Vec<Rollback>,
    pub advice: String,
    /// What could not be read.
    pub blind_spots: BTreeSet<String>,
}

impl Row {
    /// Of the next upgrade, if it is made as the last one was.
    pub fn as_deployed(&self) -> &Forecast {
        self.with_caulk.as_ref().unwrap_or(&self.plain_upgrade)
    }
}

/// A rollback to one stored revision.
pub struct Rollback {
    pub revision: u64,
    /// Helm's status of that revision.
    pub status: String,
    pub forecast: Forecast,
}

/// What the audits of all releases share.
pub struct Auditor<'a> {
    pub cluster: &'a Cluster,
    pub helm: Helm,
    /// It is installed.
    pub has_helm: bool,
    /// Helm's flags for the same cluster.
    pub kube_flags: Vec<String>,
    pub config: Arc<Config>,
    pub clock: Clock,
}

impl Auditor<'_> {
    /// `None` for a release that has been uninstalled. Fails only when the records cannot be had.
    pub fn audit(&self, release: &ReleaseName) -> Result<Option<Row>> {
        let mut row = Row {
            release: release.clone(),
            revision: None,
            plain_upgrade: Forecast::default(),
            with_caulk: None,
            used_caulk: None,
            applier: Applier::Helm,
            needs_guard: false,
            rollbacks: Vec::new(),
            advice: String::new(),
            blind_spots: BTreeSet::new(),
        };
        let history = self.cluster.history(release)?;
        let history = history
            .as_ref()
            .map(|all| Vec::from_iter(all.iter().map(Arc::as_ref)));
        let result = match history {
            Some(history) if is_uninstalled(&history) => return Ok(None),
            Some(history) => self.fill(&mut row, &history),
            None => Err(anyhow::anyhow!("reading its records is forbidden")),
        };
        // One broken record or API must not hide the other releases.
        if let Err(error) = result {
            row.plain_upgrade
                .findings
                .push(unchecked_upgrade::because(format!("{error:#}")));
        }
        row.advice = advice::for_release(&row);
        Ok(Some(row))
    }

    fn fill(&self, row: &mut Row, history: &[&Object]) -> Result<()> {
        let (name, latest) = (&row.release.name, &history[history.len() - 1..]);
        row.revision = Some(Record::revision_of(latest[0]));
        let base = Release::current(history)?.context("it has been uninstalled")?;
        // Under Flux, the objects may be in another namespace than the records.
        let namespace = base.objects.namespace().unwrap_or_default().to_owned();
        let objects = Inventory::new(base.objects.shared_objects().to_vec(), Some(&namespace));
        let mut stored = Inputs {
            operation: Operation::next_upgrade(Some(name.clone())),
            ..Inputs::new(
                Mode::Manifests,
                objects,
                self.config.clone(),
                self.clock.now(),
            )
        };
        let is_signed = |it: &&Object| {
            Record::revision_of(it) == base.revision && it.annotation(DEPLOYED_BY).is_some()
        };
        let is_wrapped = history.iter().any(is_signed);
        let by_manifest = Session::new(None).inspect(&stored, stored_manifest::used_caulk)?;
        row.used_caulk = if is_wrapped { Some(true) } else { by_manifest };

        let has_failed = base.has_failed;
        let mut records = history
            .iter()
            .rev()
            .skip_while(|it| Record::revision_of(it) > base.revision);
        let record = records.next().context("it has been uninstalled")?;
        let earlier = records.next().and_then(|it| Record::decode(it).ok());
        let earlier_objects = earlier.as_ref().and_then(|it| it.objects().ok());
        let snapshot = Snapshot::live().with_release(&namespace, name, base, earlier_objects);
        let mut session = Session::starting_from(Some(self.cluster), snapshot);
        applier::follow_live_objects(&mut session, &mut stored)?;
        row.applier = stored.operation.applier;
        let upgrade = NextUpgrade {
            auditor: self,
            release: &row.release,
            stored: &stored,
            record,
            earlier,
            through_caulk: (row.used_caulk == Some(true) && row.applier == Applier::Helm)
                .then_some(is_wrapped),
        };
        row.plain_upgrade = if Record::status_of(latest[0]).starts_with("pending") {
            let reason = refused_upgrade::because("another operation is in progress");
            reason
                .help("Wait for it. If it was interrupted, run `caulk rollback`.")
                .into()
        } else {
            let plain;
            (plain, row.with_caulk) = upgrade.forecast(&mut session)?;
            plain.only_reasons()
        };
        if row.with_caulk.is_some() {
            row.used_caulk = Some(true);
        }

        if row.as_deployed().verdict() == Verdict::Breaks {
            row.needs_guard = session.inspect(&stored, |graph| {
                advice::needs_guard(graph, &row.plain_upgrade)
            })?;
        }

        // A rollback starts from the latest revision, even a failed one.
        if has_failed && let Some(latest) = Release::current(latest)? {
            session.suppose([Supposed::release(&namespace, name, latest)]);
        }
        for record in history {
            row.rollbacks
                .push(rollback_to(record, &stored, &mut session)?);
        }
        row.blind_spots = session
            .blind_spots()
            .into_iter()
            .map(str::to_owned)
            .collect();
        if !self.has_helm {
            let notice = "Helm cannot be run, so the stored charts were not rendered again";
            row.blind_spots.insert(notice.to_owned());
        }
        Ok(())
    }
}

fn rollback_to(record: &Object, stored: &Inputs, session: &mut Session) -> Result<Rollback> {
    let target = Record::decode(record).and_then(|it| Ok((it.objects()?, it.is_server_side())));
    let mut forecast = match target {
        Ok((objects, server_side)) => {
            session.read(|it| Forecast::of_rollback(stored.context(it), &objects, server_side))?
        }
        Err(error) => unchecked_upgrade::because(format!("{error:#}")).into(),
    };
    let status = Record::status_of(record);
    if !matches!(status, "deployed" | "superseded") {
        let message = format!("this revision is {status}, and has never been seen to work");
        forecast.findings.push(unchecked_upgrade::because(message));
    }
    Ok(Rollback {
        revision: Record::revision_of(record),
        status: status.to_owned(),
        forecast: forecast.only_reasons(),
    })
}

fn is_uninstalled(history: &[&Object]) -> bool {
    let latest = history.last();
    latest.is_none_or(|latest| Record::status_of(latest) == "uninstalled")
}
