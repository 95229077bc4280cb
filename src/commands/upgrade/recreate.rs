//! `--recreate`: deletes an object whose immutable field changes, for Helm to create it again.
//!
//! A workload's pods stay, and get the new pod labels. A new StatefulSet or DaemonSet adopts them
//! and rolls them. Those of a Deployment go with their ReplicaSets once its successor is ready.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::journal::Journal;
use crate::cli::console::say;
use crate::cluster::{Cluster, Verb, Write};
use crate::history::recreation::{keeps_pods, labels_for};
use crate::judge::Session;
use crate::manifest::{Fields, Inventory, Object};

const PATIENCE: Duration = Duration::from_secs(60);
const RETRIES: usize = 5;
const SERVERS_METADATA: [&str; 7] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
];

/// What a deleted workload leaves running, by name.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Orphans {
    replica_sets: Vec<String>,
    pods: Vec<String>,
}

/// What names `object` in the hidden flag `--recreate-object`.
pub fn id_of(objects: &Inventory, object: &Object) -> String {
    format!(
        "{}/{object}",
        objects.namespace_of(object).unwrap_or_default()
    )
}

/// Deletes the live version of `successor`. The journal can bring it back.
pub fn take_away(journal: Journal, successor: &Object) -> Result<()> {
    let cluster = journal.cluster;
    let Some(old) = live_version(
        cluster,
        successor,
        successor.namespace().or(Some(journal.namespace)),
    )?
    else {
        return Ok(());
    };
    let orphans = if keeps_pods(successor) {
        Orphans::of(cluster, &old)?
    } else {
        Orphans::default()
    };
    journal.save_object(&old, &orphans)?;
    // Without a controller manager, a deletion that orphans would never end.
    let owns_claims =
        old.value["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
    let has_orphans = owns_claims || !orphans.pods.is_empty() || !orphans.replica_sets.is_empty();
    cluster.write(&Write::deleting(
        &old,
        if has_orphans { "Orphan" } else { "Background" },
    ))?;
    ensure!(
        successor_of(cluster, &old)?.is_none(),
        "something else has created {old} again"
    );
    orphans.label_for(cluster, &old, successor)
}

/// Ends what [`take_away`] has begun with `old`, unless its successor is not ready yet: then false.
/// If there is none, `old` comes back when it `is_wanted`.
pub fn finish(cluster: &Cluster, old: &Object, orphans: &Orphans, is_wanted: bool) -> Result<bool> {
    match successor_of(cluster, old)? {
        Some(live) if uid(&live) == uid(old) => {}
        Some(live) if !orphans.replica_sets.is_empty() && !is_ready(&live) => return Ok(false),
        None if is_wanted => {
            say(&format!("creating {old} again, as it was"));
            orphans.label_for(cluster, old, old)?;
            let mut body = old.value.clone();
            if let Value::Object(metadata) = &mut body["metadata"] {
                metadata.retain(|key, _| !SERVERS_METADATA.contains(&key.as_str()));
            }
            // A Job would only run again, under a selector that the server has made.
            if old.kind() != "Job" {
                cluster.write(&Write::of(old, Verb::Create, body))?;
            }
        }
        _ => {
            for name in &orphans.replica_sets {
                // A successor whose selector matches one has adopted it.
                if let Some(set) =
                    get(cluster, "ReplicaSet", old, name)?.filter(|it| owners(it).is_empty())
                {
                    say(&format!("deleting {set} of the old {old}, with its pods"));
                    cluster.write(&Write::deleting(&set, "Background"))?;
                }
            }
        }
    }
    Ok(true)
}

impl Orphans {
    fn of(cluster: &Cluster, workload: &Object) -> Result<Self> {
        let labels = workload.value["spec"]["selector"]["matchLabels"].entries();
        let selector =
            Vec::from_iter(labels.map(|(key, value)| format!("{key}={}", value.text()))).join(",");
        Session::new(Some(cluster))
            .read(|snapshot| {
                let mut owners_so_far = vec![uid(workload).clone()];
                let [replica_sets, pods] = ["ReplicaSet", "Pod"].map(|kind| {
                    let all = snapshot
                        .list(kind, workload.namespace(), &selector)
                        .found()?
                        .objects();
                    let owned: Vec<_> = all
                        .filter(|it| {
                            owners(it)
                                .iter()
                                .any(|owner| owners_so_far.contains(&owner["uid"]))
                        })
                        .collect();
                    owners_so_far.extend(owned.iter().map(|it| uid(it).clone()));
                    Some(owned.iter().map(|it| it.name().to_owned()).collect())
                });
                replica_sets
                    .zip(pods)
                    .map(|(replica_sets, pods)| Self { replica_sets, pods })
            })?
            .with_context(|| {
                format!("replacing {workload} takes the right to list pods and ReplicaSets")
            })
    }

    /// Gives the pods, which are beside `old`, the labels of those of `workload`.
    fn label_for(&self, cluster: &Cluster, old: &Object, workload: &Object) -> Result<()> {
        for name in &self.pods {
            let mut outcome = Ok(());
            // The garbage collector and the kubelet write to the pod too.
            for _ in 0..RETRIES {
                outcome = get(cluster, "Pod", old, name)?.map_or(Ok(()), |pod| {
                    cluster.update(
                        &pod,
                        &[(
                            "/metadata/labels".into(),
                            labels_for(workload, pod.labels()),
                        )],
                    )
                });
                if outcome.is_ok() {
                    break;
                }
            }
            outcome?;
        }
        Ok(())
    }
}

/// The object that has the name of `old`, once any deletion of it has ended.
fn successor_of(cluster: &Cluster, old: &Object) -> Result<Option<Object>> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match live_version(cluster, old, old.namespace())? {
            Some(live) if live.value["metadata"]["deletionTimestamp"].is_string() => {
                ensure!(
                    Instant::now() < deadline,
                    "{old} is still being deleted after 60 s; see its finalizers"
                );
                sleep(Duration::from_millis(100));
            }
            live => return Ok(live),
        }
    }
}

fn is_ready(deployment: &Object) -> bool {
    let status = &deployment.value["status"];
    let wanted = deployment.value["spec"]["replicas"].as_u64().unwrap_or(1);
    status["observedGeneration"] == deployment.value["metadata"]["generation"]
        && ["updatedReplicas", "availableReplicas"]
            .iter()
            .all(|it| status[it].as_u64().unwrap_or(0) >= wanted)
}

fn live_version(
    cluster: &Cluster,
    object: &Object,
    namespace: Option<&str>,
) -> Result<Option<Object>> {
    Session::new(Some(cluster)).read(|it| it.live_version(object, namespace).found().cloned())
}

fn get(cluster: &Cluster, kind: &str, neighbour: &Object, name: &str) -> Result<Option<Object>> {
    Session::new(Some(cluster))
        .read(|it| it.get(kind, neighbour.namespace(), name).found().cloned())
}

fn uid(live: &Object) -> &Value {
    &live.value["metadata"]["uid"]
}

fn owners(live: &Object) -> &[Value] {
    live.value["metadata"]["ownerReferences"].items()
}
