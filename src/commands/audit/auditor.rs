//! `caulk audit`: the risks of each release, from Helm's records and the live objects alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use jiff::Timestamp;

use super::{advice, next_render};
use crate::cluster::{Cluster, ReleaseName, Snapshot};
use crate::config::Config;
use crate::context::{Context, Mode};
use crate::helm::{ChartFacts, Operation, Record, Release};
use crate::input::Inputs;
use crate::judge::forecast::{Forecast, Judgement, Verdict, rollback};
use crate::manifest::{Inventory, Object};

pub struct Row {
    pub release: ReleaseName,
    /// The latest one. `None` when the records cannot be read.
    pub revision: Option<u64>,
    /// Of an upgrade without caulk, with the same chart and values.
    pub plain_upgrade: Forecast,
    /// `None` when the last upgrade left no trace either way.
    pub used_caulk: Option<bool>,
    /// For each stored revision, oldest first.
    pub rollbacks: Vec<(u64, Forecast)>,
    pub advice: String,
    /// What could not be read.
    pub blind_spots: BTreeSet<String>,
}

pub struct Auditor<'a> {
    pub cluster: &'a Cluster,
    pub config: Arc<Config>,
    pub now: Timestamp,
}

impl Auditor<'_> {
    /// `None` for a release that has been uninstalled. Fails only when the records cannot be had.
    pub fn audit(&self, release: &ReleaseName) -> Result<Option<Row>> {
        let mut row = Row {
            release: release.clone(),
            revision: None,
            plain_upgrade: Forecast::default(),
            used_caulk: None,
            rollbacks: Vec::new(),
            advice: String::new(),
            blind_spots: BTreeSet::new(),
        };
        match self.cluster.history(release)? {
            Some(history) if is_uninstalled(&history) => return Ok(None),
            // One broken record or API must not hide the other releases.
            Some(history) => {
                if let Err(error) = self.fill(&mut row, &history) {
                    row.give_up(&format!("{error:#}"));
                }
            }
            None => row.give_up("reading its records is forbidden"),
        }
        row.advice = advice::for_release(&row);
        Ok(Some(row))
    }

    fn fill(&self, row: &mut Row, history: &[Arc<Object>]) -> Result<()> {
        let history: Vec<_> = history.iter().map(Arc::as_ref).collect();
        row.revision = history.last().map(|latest| Record::revision_of(latest));
        let stored = Stored::read(&history)?;
        let (name, namespace) = (row.release.name.clone(), stored.namespace.clone());
        let inputs = self.inputs(&name, &stored.base);
        let next = next_render::of(&inputs.objects, &stored.base, stored.earlier.as_ref());
        row.used_caulk = next_render::used_caulk(inputs.context(&Snapshot::offline()));

        let mut snapshot =
            Snapshot::live().with_release(&namespace, &name, stored.base, stored.earlier);
        row.plain_upgrade = self.cluster.fetch_until_complete(&mut snapshot, |it| {
            let context = Context {
                input: &next.objects,
                kept_fields: &[],
                ..inputs.context(it)
            };
            Judgement::of(context).forecast
        })?;
        row.plain_upgrade.extend(next.reasons);
        if stored.is_pending {
            let reason = Verdict::Refused.because("another operation is in progress");
            let help = "Wait for it. If it was interrupted, run `caulk rollback`.";
            row.plain_upgrade.extend([reason.help(help)]);
        }

        // A rollback starts from the latest revision, even a failed one.
        if let Some(latest) = stored.failed_latest {
            snapshot = snapshot.with_release(&namespace, &name, latest, None);
        }
        for record in history {
            let forecast = self.rollback_to(record, &inputs, &mut snapshot)?;
            row.rollbacks.push((Record::revision_of(record), forecast));
        }
        row.blind_spots
            .extend(snapshot.blind_spots().into_iter().map(str::to_owned));
        Ok(())
    }

    fn rollback_to(
        &self,
        stored: &Object,
        inputs: &Inputs,
        snapshot: &mut Snapshot,
    ) -> Result<Forecast> {
        let target = Record::decode(stored).and_then(|it| Ok((it.objects()?, it.is_server_side())));
        match target {
            Ok((objects, server_side)) => self.cluster.fetch_until_complete(snapshot, |it| {
                rollback::to(inputs.context(it), &objects, server_side)
            }),
            Err(error) => Ok(Verdict::Unknown.because(format!("{error:#}")).into()),
        }
    }

    fn inputs(&self, name: &str, base: &Release) -> Inputs {
        let stored = &base.objects;
        let objects = Inventory::new(stored.shared_objects().to_vec(), stored.namespace());
        Inputs {
            operation: Operation {
                release: Some(name.to_owned()),
                is_helm4: base.server_side,
                server_side: Some(base.server_side),
                is_render: true,
                chart: Some(ChartFacts::default()),
                ..Operation::default()
            },
            ..Inputs::new(Mode::Manifests, objects, self.config.clone(), self.now)
        }
    }
}

impl Row {
    fn give_up(&mut self, why: &str) {
        self.plain_upgrade.extend([Verdict::Unknown.because(why)]);
    }
}

fn is_uninstalled(history: &[Arc<Object>]) -> bool {
    let latest = history.last();
    latest.is_none_or(|latest| Record::status_of(latest) == "uninstalled")
}

/// What the records say.
struct Stored {
    /// Where the objects are, which under Flux is not where the records are.
    namespace: String,
    base: Release,
    /// The revision before `base`.
    earlier: Option<Inventory>,
    failed_latest: Option<Release>,
    is_pending: bool,
}

impl Stored {
    fn read(history: &[&Object]) -> Result<Self> {
        let base = Release::current(history)?.context("it has been uninstalled")?;
        let latest = &history[history.len() - 1..];
        let earlier = history
            .iter()
            .rfind(|record| Record::revision_of(record) < base.revision)
            .and_then(|record| Record::decode(record).ok()?.objects().ok());
        Ok(Self {
            namespace: base.objects.namespace().unwrap_or_default().to_owned(),
            failed_latest: if base.has_failed {
                Release::current(latest)?
            } else {
                None
            },
            is_pending: Record::status_of(latest[0]).starts_with("pending"),
            base,
            earlier,
        })
    }
}
