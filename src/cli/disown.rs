//! `caulk disown`: takes fields that have a writer out of a release's history.
//!
//! A rollback runs no post-renderer, so it would apply whatever an old revision holds.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::common::Common;
use super::console;
use super::scene::{Scene, View};
use crate::cluster::{Cluster, Kubeconfig, Seen};
use crate::config::Config;
use crate::helm::{Record, Storage};
use crate::manifest::Object;
use crate::report::text::{count, printable};
use crate::trust::Deployment;
use crate::{plan, platform};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  caulk disown web -n apps")]
pub struct Args {
    /// The Helm release
    release: String,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Where to save the records first [default: a new file in the current folder]
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

struct Revision {
    stored: Object,
    fields: Vec<String>,
    /// The record's new data.
    rewritten: String,
}

pub fn run(args: &Args) -> Result<()> {
    let flags = args.common.kube_flags()?;
    let storage = Storage::of_driver(flags.driver.as_deref()).with_context(|| {
        format!(
            "HELM_DRIVER is {}: disown works only with releases stored in Secrets or ConfigMaps",
            flags.driver.as_deref().unwrap_or_default()
        )
    })?;
    let namespace = Kubeconfig::read(&flags)?.namespace();
    let mut view = View::new(Some(Cluster::new(flags)));
    let records = read_history(&mut view, storage, &namespace, &args.release)?;

    let config = Arc::new(args.common.config()?);
    let (mut revisions, mut notices) = (Vec::new(), BTreeSet::new());
    for stored in records {
        revisions.extend(plan_revision(&mut view, stored, &namespace, args, &config, &mut notices)?);
    }
    notices.iter().try_for_each(|notice| say(notice))?;
    if revisions.is_empty() {
        return say(&format!("No revision of {} holds a field to take out.", args.release));
    }
    for Revision { stored, fields, .. } in &revisions {
        say(&format!("Revision {} ({}):", Record::revision_of(stored), Record::status_of(stored)))?;
        fields.iter().try_for_each(|field| say(&format!("  {field}")))?;
    }
    if !args.yes && !console::confirm(&format!("Rewrite {}?", count(revisions.len(), "release record")))? {
        return say("Nothing was changed.");
    }

    let backup = back_up(&revisions, args)?;
    say(&format!("Saved the records, which may hold secrets, to {backup}."))?;
    say(&format!("To restore them before the next Helm operation: kubectl replace -f {backup}"))?;
    let cluster = view.cluster.as_ref().context("there is no cluster")?;
    for Revision { stored, rewritten, .. } in &revisions {
        cluster
            .update(stored, &[("/data/release".into(), rewritten.as_str().into())])
            .context("stopped part of the way; it is safe to run disown again")?;
    }
    say(&format!(
        "Rewrote {}. Upgrades still need caulk while the chart renders these fields.",
        count(revisions.len(), "revision")
    ))
}

fn say(line: &str) -> Result<()> {
    console::print(format!("{}\n", printable(line)).as_bytes())
}

/// Newest first: the next upgrade depends on that one, should we be interrupted.
fn read_history(view: &mut View, storage: Storage, namespace: &str, release: &str) -> Result<Vec<Object>> {
    let listed = view.read(|snapshot| {
        snapshot
            .list(storage.kind(), Some(namespace), &Record::selector(release))
            .and_then(|all| Some(all.objects().cloned().collect::<Vec<_>>()))
    })?;
    let mut records = match listed {
        Seen::Found(records) if !records.is_empty() => records,
        Seen::Hidden => bail!("reading Helm's release records in {namespace} is forbidden"),
        _ => bail!("there is no release {release} in the namespace {namespace}"),
    };
    records.sort_by_key(|stored| std::cmp::Reverse(Record::revision_of(stored)));
    let status = Record::status_of(&records[0]);
    if status.starts_with("pending") || status == "uninstalling" {
        bail!("the release {release} has an operation pending ({status}); wait for it to end, or roll it back");
    }
    Ok(records)
}

fn plan_revision(
    view: &mut View,
    stored: Object,
    namespace: &str,
    args: &Args,
    config: &Arc<Config>,
    notices: &mut BTreeSet<String>,
) -> Result<Option<Revision>> {
    let record = Record::decode(&stored)?;
    let manifests = [record.manifest()?, record.hooks()?];
    let scene = Scene {
        deployment: Deployment { release: Some(args.release.clone()), ..Deployment::default() },
        ..Scene::of_manifests(&manifests, Some(namespace), config.clone(), args.common.now())
    };
    let chart_text = record.chart_text();
    let plan = view.analyse(&scene, |graph| plan::disown::plan(graph, &chart_text))?;
    if let Some(blind_spot) = view.snapshot.blind_spots().first() {
        bail!("cannot tell who writes each field: {blind_spot}");
    }
    notices.extend(plan.notices.iter().cloned());
    if plan.changes.is_empty() {
        return Ok(None);
    }
    let rewritten = record.with_manifest(&manifests[0].rewrite(plan.edits(), &[])?)?;
    let fields = plan.changes.iter().map(|change| format!("{}: {}", change.object, change.summary)).collect();
    Ok(Some(Revision { stored, fields, rewritten }))
}

fn back_up(revisions: &[Revision], args: &Args) -> Result<String> {
    let restorable = |revision: &Revision| {
        let mut record = revision.stored.value.clone();
        if let Some(metadata) = record["metadata"].as_object_mut() {
            metadata.retain(|field, _| {
                !["resourceVersion", "uid", "managedFields", "creationTimestamp"].contains(&field.as_str())
            });
        }
        record
    };
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": revisions.iter().map(restorable).collect::<Value>()});
    let default = || {
        format!("caulk-disown-{}-{}.json", args.release, jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f")).into()
    };
    let path: PathBuf = args.backup.clone().unwrap_or_else(default);
    platform::write_private(&path, &serde_json::to_vec_pretty(&list)?)
        .with_context(|| format!("cannot save the records to {}, so nothing was changed", path.display()))?;
    Ok(path.display().to_string())
}
